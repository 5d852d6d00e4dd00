# SPDX-License-Identifier: MIT
"""scatter(). Calls on NumPy arrays alone, or plain tensors alone, go straight to the library."""

import functools
import sys
from collections.abc import Callable
from typing import Any, Literal

from . import _native, _tensors
from ._copying import scatter_anything


@functools.cache
def _uncompiled() -> Callable[..., None]:
    """torch.compile would trace the general way piece by piece, and can lose its writes."""
    return sys.modules["torch._dynamo"].disable(scatter_anything)


def scatter(
    target: Any,
    index: Any,
    *operands: Any,
    op: str = "add",
    mode: Literal["ordered", "unordered", "exact"] = "ordered",
    old: Any = None,
    mask: Any = None,
    source: Any = None,
    bounds: Literal["error", "drop"] = "error",
) -> None:
    """For each i, in place: target[index[i]] = op(target[index[i]], *operands[i]).

    Args:
        target: An array. The axes that no index names make a row.
        index: Integers, of any shape; a tuple of such indices for the target's first axes,
            which broadcast together; or None for 0, 1, 2 and so on.
        operands: As many as the op takes: numbers, or arrays of the target's type that
            broadcast to a row for each index.
        op: Such as "add", "mad", "maximum", "exchange", "cmpswap" or "load".
        mode: "ordered" gives the bits of a plain loop. "unordered" allows any order, and
            regrouped float sums. "exact" rounds each float sum only once.
        old: Receives the value that each element of the scatter found.
        mask: A bool for each index. Where it is false, the index is left out.
        source: Indices of the first operand's rows: position i takes operands[0][source[i]].
        bounds: A negative or too large index is skipped. With "error", IndexError is raised
            once the rest have run, so the call waits for the GPU. With "drop" it is not, and
            a call on PyTorch's CUDA tensors only queues work on the current stream.
    """
    try:
        if not _native.scatter(target, index, operands, old, mask, source, op, mode, bounds):
            return
    except TypeError:
        # Nothing has run. If converting the arguments does not help, it is raised again.
        pass
    if _tensors.plain_type is None and "torch" in sys.modules:
        _tensors.bind()
    general = _uncompiled() if "torch._dynamo" in sys.modules else scatter_anything
    general(target, index, operands, old, mask, source, op, mode, bounds)
