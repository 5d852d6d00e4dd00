# SPDX-License-Identifier: MIT
"""Puts atomicq's kernels in the place of ATen's, and takes them out again."""

import functools
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

import torch
from torch import Tensor

from . import _kernels
from ._kernels import UnsupportedError, Update, require
from ._launch import check, poll

Kernel = Callable[..., Any]

fallbacks: Counter[tuple[str, str]] = Counter()
"""The calls that went to PyTorch's own kernel, by op and reason."""

_library: Any = None
_mode: str | None = None


def _require_apart(out: Tensor, inputs: tuple[object, ...]) -> None:
    """PyTorch refuses these overlaps, or warns of them."""
    extent = 1
    for stride, size in (
        () if out.is_contiguous() else sorted(zip(out.stride(), out.shape, strict=True))
    ):
        require(size == 1 or stride >= extent, "a target whose elements may overlap")
        extent += (size - 1) * stride
    for each in inputs:
        if isinstance(each, Tensor) and each.numel() and each.is_set_to(out):
            raise UnsupportedError("an input that is the target")


def _shares_storage(a: object, b: Tensor) -> bool:
    return isinstance(a, Tensor) and a.untyped_storage() is b.untyped_storage()


def _new(prepare: Callable[..., Update], self: Tensor, *args: Any, mode: str, **kw: Any) -> Tensor:
    update = prepare(self, *args, **kw)
    out = self.clone(memory_format=torch.contiguous_format)
    update(out, mode)
    return out


def _in_place(
    prepare: Callable[..., Update], self: Tensor, *args: Any, mode: str, **kw: Any
) -> Tensor:
    _require_apart(self, args)
    # The target may change in several steps, before which an input must have been read.
    apart = [each.clone() if _shares_storage(each, self) else each for each in args]
    prepare(self, *apart, **kw)(self, mode)
    return self


def _into(
    prepare: Callable[..., Update], self: Tensor, *args: Any, out: Tensor, mode: str, **kw: Any
) -> Tensor:
    require(out.dtype == self.dtype and out.device == self.device)
    require(out.shape == self.shape or not out.numel(), "an out of another shape")
    _require_apart(out, args)
    return out.resize_(self.shape).copy_(_new(prepare, self, *args, mode=mode, **kw))


def _index_put(
    self: Tensor, indices: Any, values: Tensor, accumulate: bool, unsafe: bool = False, *, mode: str
) -> Tensor:
    return _in_place(_kernels.index_put, self, indices, values, mode=mode)


def _replacements() -> Iterator[tuple[str, Kernel]]:
    families: dict[str, Callable[..., Update]] = {
        "index_add index_add_ index_add.out": _kernels.index_add,
        "scatter_add scatter_add_ scatter_add.out": _kernels.scatter_add,
        "scatter_reduce.two scatter_reduce_.two scatter_reduce.two_out": _kernels.scatter_reduce,
    }
    variants: tuple[Kernel, ...] = (_new, _in_place, _into)
    for names, prepare in families.items():
        for name, variant in zip(names.split(), variants, strict=True):
            yield name, functools.partial(variant, prepare)
    yield "_index_put_impl_", _index_put
    yield "embedding_dense_backward", _kernels.embedding_backward


def _with_fallback(name: str, ours: Kernel, original: Any, mode: str) -> Kernel:
    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        # PyTorch leaves out an argument that has its default, as `accumulate` does when false.
        if name != "_index_put_impl_" or any(args[3:4]):
            poll()
            racy = mode == "unordered" and torch.are_deterministic_algorithms_enabled()
            try:
                return ours(*args, mode="exact" if racy else mode, **kwargs)
            except UnsupportedError as reason:
                fallbacks[name, str(reason)] += 1
        return original.call_boxed(keys, *args, **kwargs)

    # It may be reached from a compiled function, which would otherwise compile it too.
    return torch.compiler.disable(kernel)


def _install(library: Any, mode: str) -> None:
    """Whatever was there before, another program's kernel too, becomes the fallback."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for key in ("CPU", "CUDA") if torch.backends.cuda.is_built() else ("CPU",):
            for name, ours in _replacements():
                original = torch.library.get_kernel(f"aten::{name}", key)
                kernel = _with_fallback(name, ours, original, mode)
                library.impl(name, kernel, key, with_keyset=True, allow_override=True)


def _switch(mode: str | None) -> None:
    global _library, _mode
    if mode == _mode and mode:
        return
    if _library:
        _library._destroy()
    _library = _mode = None
    if mode:
        _library = torch.library.Library("aten", "IMPL")
        _install(_library, mode)
        _mode = mode


class _Enabled:
    def __init__(self, before: str | None) -> None:
        self._before = before

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _switch(self._before)
        if kind is None and not (torch.cuda.is_initialized() and _is_capturing()):
            check()


def _is_capturing() -> bool:
    return bool(torch.cuda.is_current_stream_capturing())


def enable(mode: Literal["exact", "ordered", "unordered"] = "exact") -> _Enabled:
    """Runs PyTorch's accumulating scatters on atomicq, in every thread, with float sums in `mode`.

    That lasts until disable(), or in a `with` statement until the block ends.
    """
    if mode not in ("exact", "ordered", "unordered"):
        raise ValueError(f'mode must be "exact", "ordered" or "unordered", not {mode!r}')
    if not hasattr(torch.library, "get_kernel"):
        raise RuntimeError("atomicq.torch.enable() needs PyTorch 2.9 or later")
    before = _mode
    _switch(mode)
    return _Enabled(before)


def disable() -> None:
    """Gives PyTorch its own kernels back, and then calls check()."""
    _Enabled(None).__exit__(None)
