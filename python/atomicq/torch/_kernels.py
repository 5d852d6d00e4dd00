# SPDX-License-Identifier: MIT
"""ATen's accumulating ops, as scatters.

Each function checks its arguments and returns the work to do. What PyTorch would refuse is
declined like anything else, so that its own kernel gives its own error.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ._launch import count, divide, extreme, scatter

# Updates a tensor that holds the values of `self`, with float sums in the given mode.
Update = Callable[[Tensor, str], None]

_INDEX_TYPES = (torch.int64, torch.int32)
_REAL_TYPES = {
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
}
_SUM_TYPES = {*_REAL_TYPES, torch.complex32, torch.complex64, torch.complex128}
_MAX_COUNT = (1 << 31) - 1


class UnsupportedError(Exception):
    """The call goes to PyTorch's own kernel, for the reason given."""


def require(condition: object, reason: str = "arguments that PyTorch refuses") -> None:
    if not condition:
        raise UnsupportedError(reason)


def _check(self: Tensor, index: Tensor, values: Tensor, types: set[torch.dtype]) -> None:
    require(self.dtype == values.dtype and index.dtype in _INDEX_TYPES)
    require(self.device == index.device == values.device)
    if self.dtype not in types:
        raise UnsupportedError(str(self.dtype))


def _axis(dim: int, tensor: Tensor) -> int:
    axes = max(tensor.ndim, 1)
    require(-axes <= dim < axes)
    return dim % axes


def _vector(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim else tensor[None]


def _add(target: Tensor, indices: tuple[Tensor, ...], values: Tensor, mode: str) -> None:
    if target.is_complex():
        target, values = torch.view_as_real(target), torch.view_as_real(values)
    scatter(
        target, indices, values, op="add", mode=mode if target.is_floating_point() else "ordered"
    )


def _multiply(target: Tensor, indices: tuple[Tensor, ...], values: Tensor, mode: str) -> None:
    """No product is exact, but an ordered one repeats too. 16-bit floats are taken in f32."""
    wide = target.float() if target.dtype in (torch.float16, torch.bfloat16) else target
    mode = "unordered" if mode == "unordered" else "ordered"
    try:
        scatter(wide, indices, values.to(wide.dtype), op="mul", mode=mode)
    finally:
        target.copy_(wide)


def index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Update:
    _check(self, index, source, _SUM_TYPES)
    dim, index = _axis(dim, self), _vector(index)
    require(index.ndim == 1 and self.ndim == source.ndim)
    shape = list(_vector(self).shape)
    shape[dim] = len(index)
    require(list(_vector(source).shape) == shape)
    require(len(index) <= _MAX_COUNT, "2^31 indices or more")
    require(self.numel(), "an empty target")
    if alpha != 1:
        if self.is_floating_point() or self.is_complex():
            require(abs(alpha) <= torch.finfo(self.dtype).max, "alpha")
            require(self.is_complex() or not isinstance(alpha, complex), "alpha")
        else:
            require(not isinstance(alpha, complex) and float(alpha).is_integer(), "alpha")
        source = source * torch.tensor(alpha, dtype=self.dtype)
    values = _vector(source).movedim(dim, 0)
    return lambda out, mode: _add(_vector(out).movedim(dim, 0), (index,), values, mode)


class _Rows:
    """An index for each element, as indices of rows: an axis that it only repeats along is a row's.

    torch_geometric's repeats along every axis but `dim`, and so costs no more than index_add's.
    """

    def __init__(self, self_: Tensor, dim: int, index: Tensor, src: Tensor) -> None:
        self_, index, src = _vector(self_), _vector(index), _vector(src)
        dim, axes = _axis(dim, self_), range(self_.ndim)
        require(self_.ndim == index.ndim == src.ndim)
        require(all(index.shape[a] <= src.shape[a] for a in axes))
        require(all(index.shape[a] <= self_.shape[a] for a in axes if a != dim))
        require(index.numel() and self_.numel(), "an empty index or target")
        in_row = [a != dim and (index.shape[a] == 1 or not index.stride(a)) for a in axes]
        named = [a for a in axes if not in_row[a]]

        self._order = sorted(axes, key=in_row.__getitem__)
        self._part = tuple(slice(None if a == dim else index.shape[a]) for a in axes)
        self.values = src[tuple(map(slice, index.shape))].permute(self._order)
        index = index[tuple(0 if each else slice(None) for each in in_row)]
        require(index.numel() <= _MAX_COUNT, "2^31 indices or more")
        self.indices = tuple(
            index if a == dim else _coordinates(index, n) for n, a in enumerate(named)
        )

    def target(self, out: Tensor) -> Tensor:
        return _vector(out)[self._part].permute(self._order)


def _coordinates(index: Tensor, axis: int) -> Tensor:
    steps = torch.arange(index.shape[axis], device=index.device)
    return steps.view(-1, *[1] * (index.ndim - axis - 1))


def scatter_add(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Update:
    _check(self, index, src, _SUM_TYPES)
    rows = _Rows(self, dim, index, src)
    return lambda out, mode: _add(rows.target(out), rows.indices, rows.values, mode)


def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Update:
    require(reduce in ("sum", "prod", "mean", "amax", "amin"), f"reduce={reduce!r}")
    _check(self, index, src, _SUM_TYPES if reduce == "sum" else _REAL_TYPES)
    require(reduce != "mean" or self.dtype != torch.bool, "a mean of bools")
    rows = _Rows(self, dim, index, src)
    op, identity = "add", 0.0
    if reduce != "sum" and reduce != "mean":
        op, identity = ("mul", 1) if reduce == "prod" else extreme(reduce[1:], self.dtype)

    def update(out: Tensor, mode: str) -> None:
        target, axes = rows.target(out), len(rows.indices)
        if reduce == "mean" or not include_self:
            counts = count(target.shape[:axes], rows.indices)
            counts = counts.view(*counts.shape, *[1] * (target.ndim - axes))
        if not include_self:
            target.masked_fill_(counts > 0, identity)
        try:
            if op == "add":
                _add(target, rows.indices, rows.values, mode)
            elif op == "mul":
                _multiply(target, rows.indices, rows.values, mode)
            else:
                scatter(target, rows.indices, rows.values, op=op)
        finally:
            # On the CPU a bad index is raised, with the others applied.
            if reduce == "mean":
                target.copy_(divide(target, (counts + include_self).clamp_(min=1)))

    return update


def _integer_indices(self: Tensor, given: Sequence[Tensor | None]) -> dict[int, Tensor]:
    """By the axis that each names. A mask names several, and a negative one counts from the end."""
    indices: dict[int, Tensor] = {}
    axis = 0
    for index in given:
        if index is not None:
            require(index.device == self.device or index.is_cpu)
        if index is not None and index.dtype == torch.bool:
            require(index.ndim, "a mask with no axes")
            require(index.shape == self.shape[axis : axis + index.ndim])
            indices.update(enumerate(index.to(self.device).nonzero(as_tuple=True), axis))
            axis += index.ndim
            continue
        require(axis < self.ndim)
        if index is not None:
            require(index.dtype in _INDEX_TYPES, f"an index of {index.dtype}")
            index = index.to(self.device, torch.int64)
            indices[axis] = torch.where(index < 0, index + self.shape[axis], index)
        axis += 1
    return indices


def index_put(self: Tensor, given: Sequence[Tensor | None], values: Tensor) -> Update:
    require(self.dtype == values.dtype and (values.device == self.device or not values.ndim))
    require(self.dtype in _SUM_TYPES, str(self.dtype))
    require(self.numel(), "an empty target")
    indices = _integer_indices(self, given)
    named = list(indices)
    require(named, "no index")
    others = [axis for axis in range(self.ndim) if axis not in indices]
    # As in NumPy, the indices' axes stand where the named ones did, if those are adjacent.
    at = named[0] if named[-1] - named[0] < len(named) else 0
    row = [self.shape[axis] for axis in others]
    try:
        shape = torch.broadcast_shapes(*(index.shape for index in indices.values()))
        values = values.to(self.device).expand(row[:at] + list(shape) + row[at:])
    except RuntimeError:
        raise UnsupportedError("shapes that do not broadcast") from None
    require(shape.numel() <= _MAX_COUNT, "2^31 indices or more")
    values = values.movedim(tuple(range(at, at + len(shape))), tuple(range(len(shape))))
    return lambda out, mode: _add(out.permute(named + others), (*indices.values(),), values, mode)


def embedding_backward(
    grad: Tensor, index: Tensor, rows: int, padding: int, scale_by_frequency: bool, *, mode: str
) -> Tensor:
    _check(grad, index, grad, _SUM_TYPES)
    require(grad.ndim and grad.numel() == index.numel() * grad.shape[-1] and rows >= 0)
    require(index.numel() <= _MAX_COUNT, "2^31 indices or more")
    index, grad = index.reshape(-1), grad.reshape(index.numel(), grad.shape[-1])
    if scale_by_frequency:
        require(grad.is_floating_point(), str(grad.dtype))
        counts = torch.empty_like(index, dtype=torch.int32)
        scatter(count((rows,), (index,)), (index,), op="load", old=counts, bounds="drop")
        grad = divide(grad, counts[:, None])
    out = grad.new_zeros(rows, grad.shape[1])
    _add(out, (index,), grad, mode)
    if 0 <= padding < rows:
        out[padding].zero_()
    return out
