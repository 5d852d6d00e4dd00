# SPDX-License-Identifier: MIT
"""scatter(). Recording a command costs more than a small job, so commands are kept for reuse."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable, Hashable
from typing import Any, Literal, Protocol

from ._command import Command, open_device
from ._dlpack import view_of
from ._library import check, create, lib
from ._once import made_once

_MAX_COMMANDS = 256

_commands: dict[Hashable, Command] = {}


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


@made_once
def _queue(gpu: int | None, stream: int) -> ctypes.c_void_p:
    if gpu is None:
        return create(lib.atomicq_queue_create, open_device(None))
    return create(lib.atomicq_queue_create_on_stream, open_device(gpu), stream)


# The library's objects do not survive a fork, as in a data loader's workers.
os.register_at_fork(after_in_child=_commands.clear)


def _identify(arguments: tuple[Any, ...], torch: Any) -> tuple[Hashable, ...]:
    """All that a command takes from the arguments."""
    tensor = torch.Tensor if torch else ()
    facts: list[Hashable] = []
    for each in arguments:
        if each is None:
            facts.append(None)
        elif isinstance(each, tensor):
            if each.requires_grad and torch.is_grad_enabled():
                raise ValueError("atomicq records no gradients; use detach() or no_grad()")
            facts.append((each.data_ptr(), each.shape, each.stride(), each.dtype, each.is_neg()))
        elif hasattr(each, "__dlpack__"):
            facts.append(view_of(each))
        else:
            # Unlike ==, this tells 0.0 from -0.0. NumPy 1 prints a float32 as it does a float.
            facts.append((type(each), repr(each)))
    return tuple(facts)


def _identify_three(target: Any, index: Any, values: Any) -> tuple[Hashable, ...] | None:
    """The same for the commonest call, with no loop. Much of a small job's time goes on this."""
    if target.requires_grad or values.requires_grad:
        return None
    return (
        target.data_ptr(), target.shape, target.stride(), target.dtype, target.is_neg(),
        values.data_ptr(), values.shape, values.stride(), values.dtype, values.is_neg(),
        index.data_ptr(), index.shape, index.stride(), index.dtype, index.is_neg(),
    )  # fmt: skip


@functools.cache
def _stream_getter(torch: Any) -> Callable[[int], int]:
    # The documented call builds a Stream object, which takes about as long as a launch.
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return raw or (lambda gpu: torch.cuda.current_stream(gpu).cuda_stream)


def scatter(
    target: SupportsDLPack,
    index: SupportsDLPack | tuple[SupportsDLPack, ...] | None,
    *operands: SupportsDLPack | float,
    op: str = "add",
    mode: Literal["ordered", "unordered", "exact"] = "ordered",
    old: SupportsDLPack | None = None,
    mask: SupportsDLPack | None = None,
    source: SupportsDLPack | None = None,
    bounds: Literal["error", "drop"] = "error",
) -> None:
    """For each i, in place: target[index[i]] = op(target[index[i]], *operands[i]).

    Args:
        target: If it has more than one axis, an index names a whole row.
        index: One axis of integers; a tuple, one for each of the target's axes;
            or None for 0, 1, 2 and so on.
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
    torch = sys.modules.get("torch")
    tensor = torch.Tensor if torch else ()
    indices = index if isinstance(index, tuple) else () if index is None else (index,)
    facts = None
    if (
        old is None
        and mask is None
        and source is None
        and len(operands) == 1
        and type(target) is type(index) is type(operands[0]) is tensor
    ):
        facts = _identify_three(target, index, operands[0])
    facts = facts or _identify((target, old, mask, source, *indices, *operands), torch)
    key = (op, mode, bounds, len(indices), facts)

    command = _commands.get(key)
    if command is None:
        command = Command(
            view_of(target),
            [view_of(each) for each in indices],
            [view_of(each) if hasattr(each, "__dlpack__") else each for each in operands],
            None if old is None else view_of(old),
            None if mask is None else view_of(mask),
            None if source is None else view_of(source),
            op=op,
            mode=mode,
            bounds=bounds,
        )
        if len(_commands) >= _MAX_COMMANDS:
            _commands.clear()
        _commands[key] = command

    gpu, stream, wait = command.gpu, 0, True
    if gpu is not None and isinstance(target, tensor):
        stream, wait = _stream_getter(torch)(gpu), bounds != "drop"
    if wait:
        check(lib.atomicq_queue_run(_queue(gpu, stream), command.handle, None))
    else:
        check(lib.atomicq_queue_submit(_queue(gpu, stream), command.handle, None, None))
