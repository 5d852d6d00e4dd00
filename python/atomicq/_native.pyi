# SPDX-License-Identifier: MIT
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")

REPORT_BY_BOUNDS: int
REPORT_WAITING: int
REPORT_DEFERRED: int

class Error(OSError): ...

def load(path: bytes, /) -> str:
    """Loads libatomicq, and returns its version."""

def scatter(
    target: object,
    index: object,
    operands: tuple[object, ...],
    old: object,
    mask: object,
    source: object,
    op: str,
    mode: str,
    bounds: str,
    export: Callable[[object], object] = ...,
    allocate: Callable[[int, int], tuple[object, int]] | None = ...,
    stream: int = ...,
    report: int = ...,
    axes: int = ...,
    /,
) -> tuple[int, tuple[int, ...] | None] | None:
    """Runs a scatter and returns None, or changes nothing and asks for one of two things.

    (slot, shape) asks for that argument as a contiguous copy, broadcast to that shape.
    (slot, None) asks for one index in place of the tuple, with `axes` as the tuple's length.

    The last five arguments come together. Without them, the arrays must be all NumPy's or all
    plain tensors.
    """

def bind_torch(
    tensor_type: type,
    exchange_api: object,
    allocate: Callable[[int, int], tuple[object, int]],
    increment_version: Callable[..., None],
    is_tracing: Callable[[], bool],
    count_dispatch_modes: Callable[[], int],
    forward_ad: object,
    /,
) -> None:
    """Lets scatter() take plain tensors with no `export`, unless something traces them."""

def call_locked(function: Callable[[], _T], /) -> _T:
    """No other thread scatters on the CPU during the call."""

def deferred_bad_indices() -> int:
    """How many the GPUs have met so far, under REPORT_DEFERRED."""
