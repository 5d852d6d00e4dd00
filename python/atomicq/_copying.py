# SPDX-License-Identifier: MIT
"""A scatter on any arrays: those that the library cannot describe are copied, until it can."""

import functools
from collections.abc import Callable
from typing import Any

from . import _arrays, _native, _tensors

# The slots of a call, as the compiled module numbers them. The indices come last.
TARGET, OLD, MASK, SOURCE, OPERAND, INDEX = 0, 1, 2, 3, 4, 6
_NAMES = ("the target", "old", "the mask", "the source", "the first operand", "the second operand")


def _name(slot: int) -> str:
    return _NAMES[slot] if slot < INDEX else "an index"


class Call:
    def __init__(
        self,
        target: object,
        indices: tuple[object, ...],
        operands: tuple[object, ...],
        old: object,
        mask: object,
        source: object,
        op: str,
        mode: str,
        bounds: str,
    ) -> None:
        if len(operands) > INDEX - OPERAND:
            raise TypeError(f"an op takes at most 2 operands, not {len(operands)}")
        absent = (None,) * (INDEX - OPERAND - len(operands))
        self.slots: list[Any] = [target, old, mask, source, *operands, *absent, *indices]
        self.nr_operands, self.axes = len(operands), len(indices)
        self.names = (op, mode, bounds)
        self.written = (OLD,) if str(op).lower() == "load" else (TARGET, OLD)
        # The caller's arrays, in the slots whose results go to a copy first.
        self.originals: dict[int, Any] = {}

    def copy(self, slot: int, shape: tuple[int, ...]) -> None:
        if slot in self.written:
            self.originals.setdefault(slot, self.slots[slot])
        self.slots[slot] = _arrays.contiguous(self.slots[slot], shape, _name(slot))

    def flatten(self) -> None:
        self.slots[INDEX:] = [_arrays.flat_index(self.slots[INDEX:], self.slots[TARGET])]

    def run(self, export: Callable[[Any], object], allocate: Any, stream: int, report: int) -> None:
        slots = self.slots
        while request := _native.scatter(
            slots[TARGET],
            tuple(slots[INDEX:]),
            tuple(slots[OPERAND : OPERAND + self.nr_operands]),
            slots[OLD], slots[MASK], slots[SOURCE],
            *self.names, export, allocate, stream, report, self.axes,
        ):  # fmt: skip
            slot, shape = request
            if shape is None:
                self.flatten()
            else:
                self.copy(slot, shape)

    def write_back(self) -> None:
        for slot, original in self.originals.items():
            _arrays.write_back(original, self.slots[slot])


def _convert(call: Call) -> None:
    target = call.slots[TARGET]
    for slot, given in enumerate(call.slots):
        name = _name(slot)
        if given is None and (OLD <= slot <= SOURCE or OPERAND + call.nr_operands <= slot < INDEX):
            continue
        if slot <= OLD and not _arrays.is_array(given):
            raise TypeError(f"{name} must be an array, not a {type(given).__name__}; make it one")
        if slot in call.written:
            _arrays.refuse_if_unwritable(given, name)
        convert = _arrays.as_operand if OPERAND <= slot < INDEX else _arrays.as_index
        call.slots[slot] = array = convert(given, target, name)
        if _tensors.is_tensor(array):
            _tensors.refuse_if_traced()
            _tensors.refuse_gradients(array, name)
            if array.is_neg() or _tensors.is_wrapper(array):
                call.copy(slot, array.shape)


def _convert_and_run(call: Call) -> None:
    target, old = call.slots[TARGET], call.slots[OLD]
    _convert(call)

    # The stream is chosen first, so that every other library can be told of it.
    tensor = next(filter(_tensors.is_tensor, call.slots), None)
    stream, allocate = 0, None
    if tensor is not None:
        stream, allocate = _tensors.stream_of(tensor), _tensors.allocate
    elif type(target).__module__ == "cupy":
        allocate = _arrays.allocate_from_cupy
    # Only PyTorch is known to keep memory for work that is queued on that stream.
    waits = any(map(_arrays.is_foreign, call.slots))
    report = _native.REPORT_WAITING if waits else _native.REPORT_BY_BOUNDS

    def finish() -> None:
        call.write_back()
        _tensors.mark_written(target, old, call.names[0])

    try:
        call.run(functools.partial(_arrays.export, stream=stream), allocate, stream, report)
    except IndexError:
        finish()
        raise
    finish()


def scatter_anything(target: Any, index: object, *rest: Any) -> None:
    call = Call(target, index if isinstance(index, tuple) else (index,)[: index is not None], *rest)
    if getattr(target, "is_cuda", False) or _arrays.is_foreign(target):
        _convert_and_run(call)
    else:
        # Another thread's scatter would be lost between a copy of the target and its return.
        _native.call_locked(functools.partial(_convert_and_run, call))
