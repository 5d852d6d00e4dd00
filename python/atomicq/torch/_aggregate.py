# SPDX-License-Identifier: MIT
"""aggregate(), from a count, and three ops whose gradients are made of the same three.

In these, an index or a source of None means 0, 1, 2 and so on. So the transpose of a sum
is the same sum, with its index and its source exchanged.
"""

from numbers import Integral
from typing import Any, Literal

import torch
from torch import Tensor

from ._launch import count, divide, extreme, poll, scatter

# The weights' gradient needs two rows for each edge, so it takes this many elements at a time.
_CHUNK = 1 << 24


@torch.library.custom_op("atomicq::_sum", mutates_args=())
def _sum(
    values: Tensor, index: Tensor | None, size: int, source: Tensor | None, weight: Tensor | None
) -> Tensor:
    poll()
    out = values.new_zeros(size, *values.shape[1:])
    scatter(
        out,
        () if index is None else (index,),
        *((values,) if weight is None else (values, weight)),
        op="add" if weight is None else "mad",
        mode="exact" if values.is_floating_point() and index is not None else "ordered",
        source=source,
    )
    return out


def _gather(rows: Tensor, source: Tensor | None) -> Tensor:
    """Unlike rows[source], this survives a bad index."""
    return rows if source is None else _sum(rows, None, source.shape[0], source, None)


@torch.library.custom_op("atomicq::_count", mutates_args=())
def _count(index: Tensor, size: int) -> Tensor:
    return count((size,), (index,))


@_count.register_fake
def _(index: Tensor, size: int) -> Tensor:
    return index.new_empty(size, dtype=torch.int32)


@torch.library.custom_op("atomicq::_extremes", mutates_args=())
def _extremes(values: Tensor, index: Tensor, size: int, source: Tensor | None, kind: str) -> Tensor:
    poll()
    op, identity = extreme(kind, values.dtype)
    out = values.new_full((size, *values.shape[1:]), identity)
    scatter(out, (index,), values, op=op, source=source)
    return out.masked_fill_(_per_row(count((size,), (index,)) == 0, out), 0)


@torch.library.custom_op("atomicq::_products", mutates_args=())
def _products(
    a: Tensor, a_index: Tensor | None, b: Tensor, b_index: Tensor | None, shape: list[int]
) -> Tensor:
    """For each edge, a row of `a` times one of `b`, summed down to `shape`."""
    out = a.new_empty(shape)
    step = max(_CHUNK // max(a.shape[1:].numel(), 1), 1)
    for start in range(0, shape[0], step):
        part = slice(start, start + step)
        rows = [
            x[part] if i is None else _gather(x, i[part]) for x, i in ((a, a_index), (b, b_index))
        ]
        out[part] = (rows[0] * rows[1]).sum_to_size(out[part].shape)
    return out


@_sum.register_fake
@_extremes.register_fake
def _(values: Tensor, index: Tensor | None, size: int, *_: object) -> Tensor:
    return values.new_empty(size, *values.shape[1:])


@_products.register_fake
def _(a: Tensor, a_index: object, b: object, b_index: object, shape: list[int]) -> Tensor:
    return a.new_empty(shape)


def _per_row(vector: Tensor, like: Tensor) -> Tensor:
    return vector.view(vector.shape[0], *[1] * (like.ndim - 1))


def _refuse_transforms(*tensors: Tensor | None) -> None:
    """PyTorch would silently give a custom op a tangent of zero."""
    for tensor in tensors:
        if tensor is not None and (
            torch._C._functorch.is_gradtrackingtensor(tensor)
            or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
        ):
            raise NotImplementedError(
                "atomicq's aggregate() has no forward mode, and no gradient under torch.func; "
                "use torch.autograd.grad(), or PyTorch's own ops under enable()"
            )


def _save_sum(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    values, index, _, source, weight = inputs
    ctx.rows = values.shape[0]
    needed = weight is not None and weight.requires_grad
    ctx.save_for_backward(values if needed else None, index, source, weight)


def _sum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    _refuse_transforms(grad)
    values, index, source, weight = ctx.saved_tensors
    of_values = _sum(grad, source, ctx.rows, index, weight) if ctx.needs_input_grad[0] else None
    of_weight = None if values is None else _products(grad, index, values, source, weight.shape)
    return of_values, None, None, None, of_weight


def _save_extremes(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0], inputs[1], inputs[3], output)


def _extremes_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """Terms that tie share the gradient evenly."""
    _refuse_transforms(grad)
    values, index, source, out = ctx.saved_tensors
    terms = _gather(values.detach(), source)
    chosen = (terms == _gather(out.detach(), index)) | terms.isnan()
    del terms
    ties = _sum(chosen.int(), index, out.shape[0], None, None).clamp(min=1)
    of_terms = torch.where(chosen, _gather(divide(grad, ties), index), 0)
    of_values = of_terms if source is None else _sum(of_terms, source, values.shape[0], None, None)
    return of_values, None, None, None, None


def _save_products(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])


def _products_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    _refuse_transforms(grad)
    a, a_index, b, b_index = ctx.saved_tensors
    of_a = _sum(b, a_index, a.shape[0], b_index, grad)
    return of_a, None, _sum(a, b_index, b.shape[0], a_index, grad), None, None


_sum.register_autograd(_sum_backward, setup_context=_save_sum)
_extremes.register_autograd(_extremes_backward, setup_context=_save_extremes)
_products.register_autograd(_products_backward, setup_context=_save_products)


def _check(values: Tensor, index: Tensor, source: Tensor | None, weight: Tensor | None) -> None:
    if not values.ndim:
        raise ValueError("values needs at least one axis")
    if values.is_complex() or (weight is not None and weight.is_complex()):
        raise TypeError("values and weight must be real; use torch.view_as_real()")
    for name, each in (("index", index), ("source", source)):
        if each is None:
            continue
        if each.is_floating_point() or each.is_complex() or each.dtype == torch.bool:
            raise TypeError(f"{name} must hold integers, not {each.dtype}")
        if each.ndim != 1:
            raise ValueError(f"{name} must have one axis, not {each.ndim}; flatten it")
    name, edges = ("values", values) if source is None else ("source", source)
    if edges.shape[0] != index.shape[0]:
        raise ValueError(f"index has {index.shape[0]} entries, but {name} has {edges.shape[0]}")
    if weight is None:
        return
    wanted = (index.shape[0], *values.shape[1:])
    if (
        not 0 < weight.ndim <= values.ndim
        or weight.shape[0] != wanted[0]
        or any(size != 1 and size != want for size, want in zip(weight.shape, wanted, strict=False))
    ):
        raise ValueError(
            f"weight has shape {tuple(weight.shape)}; it must have one or more "
            f"of the first axes of {wanted}"
        )


def _aggregate(
    values: Tensor,
    index: Tensor,
    size: int,
    source: Tensor | None = None,
    weight: Tensor | None = None,
    reduce: str = "sum",
) -> Tensor:
    if reduce not in ("sum", "mean", "max", "min"):
        raise ValueError(f'reduce must be "sum", "mean", "max" or "min", not {reduce!r}')
    _check(values, index, source, weight)
    _refuse_transforms(values, weight)
    if weight is not None:
        dtype = torch.promote_types(values.dtype, weight.dtype)
        weight = weight.to(dtype)[(..., *[None] * (values.ndim - weight.ndim))]
        values = values.to(dtype)
    if values.dtype == torch.bool and reduce in ("sum", "mean"):
        raise TypeError(f"the {reduce} of bools is no bool; convert values with long() or float()")
    if reduce == "sum":
        return _sum(values, index, size, source, weight)
    if reduce == "mean":
        # A sum may pass its type's range where the mean does not.
        wide = torch.float32 if values.dtype == torch.float16 else values.dtype
        wide = wide if wide.is_floating_point else torch.int64
        sums = _sum(
            values.to(wide), index, size, source, None if weight is None else weight.to(wide)
        )
        counts = _count(index, size).clamp(min=1)
        return divide(sums, _per_row(counts, sums)).to(values.dtype)
    if weight is not None:
        values, source = _sum(values, None, index.shape[0], source, weight), None
    return _extremes(values, index, size, source, reduce)


_library = torch.library.Library("atomicq", "FRAGMENT")
_library.define(
    "aggregate(Tensor values, Tensor index, SymInt size, Tensor? source=None, "
    'Tensor? weight=None, str reduce="sum") -> Tensor'
)
_library.impl("aggregate", _aggregate, "CompositeImplicitAutograd")


def aggregate(
    values: Tensor,
    index: Tensor,
    size: int,
    source: Tensor | None = None,
    weight: Tensor | None = None,
    reduce: Literal["sum", "mean", "max", "min"] = "sum",
) -> Tensor:
    """Row r of the result reduces values[source[i]] * weight[i], over each i with index[i] == r.

    The result has `size` rows, and those that no index names are 0. Float sums are exact, and so
    are those of the gradient for `values`. Without a source, position i takes values[i].
    """
    given = {"values": values, "index": index, "source": source, "weight": weight}
    for name, each in given.items():
        if each is not None and not isinstance(each, Tensor):
            raise TypeError(f"{name} must be a tensor, not a {type(each).__name__}")
        if each is not None and each.layout != torch.strided:
            raise TypeError(f"{name} must be dense; use to_dense()")
    if not isinstance(size, (Integral, torch.SymInt, Tensor)):
        raise TypeError(f"size must be the number of rows in the result, not {size!r}")
    return torch.ops.atomicq.aggregate(values, index, size, source, weight, reduce)
