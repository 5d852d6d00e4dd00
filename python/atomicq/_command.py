# SPDX-License-Identifier: MIT
"""Turns arrays into a command buffer that holds one scatter."""

import ctypes
import math
import numbers
import weakref
from collections.abc import Sequence
from typing import Any

from ._dlpack import View
from ._library import ZERO, Array, DeviceDesc, Names, Scatter, check, create, lib, lookup
from ._once import made_once

_INDEX_TYPES = ("u32", "i32", "u64", "i64", "u8", "i8", "u16", "i16")
_DIMS = {2: "2d", 3: "3d", 4: "2darraymsaa"}
_FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}
# The ops that leave a bool 0 or 1, with NumPy's and PyTorch's meanings for add and mul.
_BOOL_OPS = {"add": "or", "mul": "and"} | {
    op: op for op in ("load", "exchange", "cmpswap", "min", "max", "and", "or", "xor")
}


@made_once
def open_device(gpu: int | None) -> ctypes.c_void_p:
    backend = lookup(Names.BACKEND, "cpu" if gpu is None else "cuda")
    desc = DeviceDesc(backend=backend, cuda_device=gpu or 0)
    return create(lib.atomicq_device_open, ctypes.byref(desc))


def _float_bits(number: float, bits: int, fraction: int) -> int:
    """Rounds once, to nearest."""
    sign = 1 << (bits - 1)
    infinity = sign - (1 << fraction)
    if math.isnan(number):
        return sign - 1
    if math.isinf(number) or not number:
        magnitude = infinity if number else 0
    else:
        least = 1 - (infinity >> fraction) // 2 - fraction
        unit = max(math.frexp(number)[1] - 1 - fraction, least)
        magnitude = ((unit - least) << fraction) + round(math.ldexp(abs(number), -unit))
    return min(magnitude, infinity) | (sign if math.copysign(1, number) < 0 else 0)


def _constant_bits(number: Any, target: View) -> int:
    bits = 8 * target.width
    if target.type in _FRACTION_BITS and isinstance(number, numbers.Real):
        return _float_bits(float(number), bits, _FRACTION_BITS[target.type])
    if not isinstance(number, numbers.Integral):
        raise TypeError(f"{number!r} cannot be an operand for a target of {target.type}")
    lowest = -(1 << (bits - 1)) if target.type.startswith("i") else 0
    if not lowest <= int(number) < lowest + (2 if target.type == "bool" else 1 << bits):
        raise OverflowError(f"{number} is out of range for {target.type}")
    return int(number) % (1 << bits)


def _broadcast(view: View, shape: tuple[int, ...], what: str) -> tuple[int, ...]:
    """The strides under which the array has that shape."""
    missing = len(shape) - len(view.shape)
    sizes, strides = (1,) * missing + view.shape, (0,) * missing + view.strides
    if missing < 0 or any(size not in (1, want) for size, want in zip(sizes, shape, strict=True)):
        raise ValueError(f"{what} has shape {view.shape}, which does not broadcast to {shape}")
    return tuple(0 if size == 1 else stride for size, stride in zip(sizes, strides, strict=True))


def _step(shape: tuple[int, ...], strides: tuple[int, ...], what: str) -> int | None:
    """The one stride that walks all these axes, or None if they hold a single element."""
    step, walked = None, 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size > 1:
            step = stride if step is None else step
            if stride != step * walked:
                raise ValueError(f"the rows of {what} are not evenly strided; make it contiguous")
            walked *= size
    return step


def _index_type(index: View, what: str) -> int:
    if index.type not in _INDEX_TYPES:
        raise TypeError(f"{what} must hold integers, not {index.type}")
    return _INDEX_TYPES.index(index.type)


class Command:
    """A scatter on the memory that some arrays have now. It does not keep them alive."""

    def __init__(
        self,
        target: View,
        indices: Sequence[View],
        operands: Sequence[object],
        old: View | None,
        mask: View | None,
        source: View | None,
        *,
        op: str,
        mode: str,
        bounds: str,
    ) -> None:
        self.gpu = target.gpu
        self.handle = create(lib.atomicq_cmdbuf_create, open_device(self.gpu))
        self._buffers: list[ctypes.c_void_p] = []
        weakref.finalize(self, self._destroy, self.handle, self._buffers)

        if target.type == "bool" and op not in _BOOL_OPS:
            raise ValueError(f"{op} is not defined on bool")
        self._scatter = Scatter(
            op=lookup(Names.OP, _BOOL_OPS[op] if target.type == "bool" else op),
            type=lookup(Names.TYPE, "u8" if target.type == "bool" else target.type),
            mode=lookup(Names.MODE, mode),
            bounds=lookup(Names.BOUNDS, bounds),
        )
        wanted = check(lib.atomicq_op_operands(self._scatter.op, self._scatter.type))
        if len(operands) != wanted:
            raise TypeError(f"{op} takes {wanted} operand(s), not {len(operands)}")

        shape = self._set_target(target, indices)
        self._set_indices(indices, mask, shape[0])
        if source:
            self._set_source(source, operands, shape)
        self._set_values(target, operands, old, shape)
        if math.prod(shape):
            check(lib.atomicq_cmdbuf_scatter(self.handle, ctypes.byref(self._scatter)))

    @staticmethod
    def _destroy(handle: ctypes.c_void_p, buffers: list[ctypes.c_void_p]) -> None:
        lib.atomicq_cmdbuf_destroy(handle)
        for buffer in buffers:
            lib.atomicq_buffer_destroy(buffer)

    def _wrap(self, view: View, what: str) -> ctypes.c_void_p:
        if view.gpu != self.gpu:
            raise ValueError(f"{what} is on another device than the target")
        reaches = [(size - 1) * by for size, by in zip(view.shape, view.strides, strict=True)]
        if all(view.shape) and min(reaches, default=0) < 0:
            raise ValueError(f"{what} has a negative stride; copy it")
        size = sum(reaches) + view.width if all(view.shape) else 0
        self._buffers.append(
            create(lib.atomicq_buffer_wrap, open_device(self.gpu), view.address, size)
        )
        return self._buffers[-1]

    def _array(self, view: View, shape: tuple[int, ...], what: str) -> Array:
        """In an Array, 0 asks for the default, which is right for an axis of one element."""
        strides = _broadcast(view, shape, what)
        step = _step(shape[1:], strides[1:], what)
        return Array(
            buffer=self._wrap(view, what),
            stride=(strides[0] or ZERO) if shape[0] > 1 else 0,
            step=0 if step is None else step or ZERO,
        )

    def _set_target(self, target: View, indices: Sequence[View]) -> tuple[int, ...]:
        """Returns the shape of the operands."""
        scatter, axes = self._scatter, len(indices)
        if not target.shape:
            raise ValueError("the target needs at least one axis")
        if not target.writable and scatter.op != lookup(Names.OP, "load"):
            raise ValueError("the target is read-only")
        if any(len(index.shape) != 1 for index in indices):
            raise ValueError("an index must have one axis")
        scatter.count = count = indices[0].shape[0] if indices else target.shape[0]

        if axes <= 1:
            scatter.target = self._array(target, target.shape, "the target")
            scatter.rows = target.shape[0] or ZERO
            scatter.row = math.prod(target.shape[1:])
            return (count, *target.shape[1:])
        if axes != len(target.shape) or axes not in _DIMS:
            raise ValueError("give one index, or one for each of the target's axes, up to four")
        scatter.target.buffer = self._wrap(target, "the target")
        scatter.image.dim = lookup(Names.DIM, _DIMS[axes])
        for axis, (size, stride) in enumerate(zip(target.shape, target.strides, strict=True)):
            scatter.image.size[axis] = size
            scatter.image.stride[axis] = (stride or ZERO) if size > 1 else target.width
        return (count,)

    def _set_indices(self, indices: Sequence[View], mask: View | None, count: int) -> None:
        for axis, index in enumerate(indices):
            self._scatter.index_type[axis] = _index_type(index, "an index")
            self._scatter.index[axis] = self._array(index, (count,), "an index")
        if mask:
            if mask.width != 1:
                raise TypeError(f"the mask must hold bools or bytes, not {mask.type}")
            self._scatter.mask = self._array(mask, (count,), "the mask")

    def _set_source(self, source: View, operands: Sequence[object], shape: tuple[int, ...]) -> None:
        if not operands or not isinstance(operands[0], View):
            raise TypeError("a source needs an array as the first operand")
        if len(operands[0].shape) != len(shape):
            raise ValueError(f"with a source, the first operand needs {len(shape)} axes")
        self._scatter.source_type = _index_type(source, "the source")
        self._scatter.source = self._array(source, shape[:1], "the source")
        self._scatter.source_rows = operands[0].shape[0] or ZERO

    def _set_values(
        self, target: View, operands: Sequence[object], old: View | None, shape: tuple[int, ...]
    ) -> None:
        for view in (*operands, old):
            if isinstance(view, View) and view.type != target.type:
                raise TypeError(f"the target holds {target.type}, but an array has {view.type}")
        for n, operand in enumerate(operands):
            if isinstance(operand, View):
                rows = operand.shape[0] if n == 0 and self._scatter.source.buffer else shape[0]
                self._scatter.operand[n] = self._array(operand, (rows, *shape[1:]), "an operand")
            else:
                self._scatter.constant[n][0] = _constant_bits(operand, target)
        if old:
            if old.shape != shape or not old.writable:
                raise ValueError(f"old must be writable, and of shape {shape}")
            self._scatter.old = self._array(old, shape, "old")
