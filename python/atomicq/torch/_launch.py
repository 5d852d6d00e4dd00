# SPDX-License-Identifier: MIT
"""Scatters below autograd. On a GPU they do not wait, so a later call reports a bad index."""

import atexit
import os
import sys
import threading

import torch
from torch import Tensor

from .. import _native, _tensors
from .._copying import Call

_tensors.bind()
_gpus: set[int] = set()
_reported = 0
_reporting = threading.Lock()


class BadIndexError(IndexError, RuntimeError):
    """An index was out of range. PyTorch's own kernels raise either of the two for that."""


def poll() -> None:
    """Raises what the GPUs have found so far. An op calls this before it changes anything."""
    global _reported
    if _native.deferred_bad_indices() == _reported:
        return
    with _reporting:
        count, _reported = _reported, _native.deferred_bad_indices()
        count = _reported - count
    if count:
        raise BadIndexError(
            f"atomicq: an earlier scatter on the GPU skipped indices that were out of range "
            f"({count} so far). To find it, call atomicq.torch.check() after each op"
        )


def check() -> None:
    """Waits for the GPUs, and raises BadIndexError if an index was bad since the last report."""
    for gpu in list(_gpus):
        torch.cuda.synchronize(gpu)
    poll()


@atexit.register
def _check_at_exit() -> None:
    try:
        check()
    except BadIndexError as error:
        print(f"BadIndexError: {error}", file=sys.stderr)


os.register_at_fork(after_in_child=_gpus.clear)


def scatter(
    target: Tensor,
    indices: tuple[Tensor, ...],
    *operands: Tensor | float,
    op: str,
    mode: str = "unordered",
    old: Tensor | None = None,
    source: Tensor | None = None,
    bounds: str = "error",
) -> None:
    if target.is_cuda:
        _gpus.add(target.get_device())
    call = Call(target, indices, operands, old, None, source, op, mode, bounds)
    # The library's quick strategies take one index.
    if len(indices) > 1:
        call.flatten()
    report = _native.REPORT_DEFERRED if bounds == "error" else _native.REPORT_BY_BOUNDS
    try:
        call.run(_tensors.export, _tensors.allocate, _tensors.stream_of(target), report)
    except IndexError as error:
        call.write_back()
        raise BadIndexError(f"atomicq: {error}") from None
    call.write_back()


def extreme(reduce: str, dtype: torch.dtype) -> tuple[str, float]:
    """The op for "max" or "min" that passes on a NaN, as PyTorch's do, and its identity."""
    if dtype.is_floating_point:
        return ("maximum", -torch.inf) if reduce == "max" else ("minimum", torch.inf)
    if dtype == torch.bool:
        return reduce, reduce == "min"
    return reduce, torch.iinfo(dtype).min if reduce == "max" else torch.iinfo(dtype).max


def count(shape: tuple[int, ...], indices: tuple[Tensor, ...]) -> Tensor:
    """How often each place is named. Bad indices are left for the op's own scatter to report."""
    counts = torch.zeros(shape, dtype=torch.int32, device=indices[0].device)
    scatter(counts, indices, 1, op="add", bounds="drop")
    return counts


def divide(sums: Tensor, counts: Tensor) -> Tensor:
    """A 16-bit float would round a count, and the largest would make it infinite."""
    if not sums.is_floating_point():
        return sums.long().div(counts, rounding_mode="floor").to(sums.dtype)
    return (sums / counts.to(torch.promote_types(sums.dtype, torch.float32))).to(sums.dtype)
