# SPDX-License-Identifier: MIT
"""The contestants. Each prepares a call, which returns once its scatter has ended."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import atomicq

from .data import REDUCTIONS, Work

Call = Callable[[], object]
Contestant = Callable[[Work, torch.Tensor, torch.Tensor, torch.Tensor], Call]

_NAMES_TYPE, _NAMES_OP = 0, 1  # of enum atomicq_names
_HAS_AN_INSTRUCTION = {"add.i32", "add.i64", "add.f16", "add.bf16", "add.f32", "add.f64", "max.i32"}


class _PeerScatter(ctypes.Structure):
    """struct peer_scatter, of tools/bench/peer.h."""

    _fields_ = (
        ("op", ctypes.c_int),
        ("type", ctypes.c_int),
        ("index_size", ctypes.c_uint32),
        ("row", ctypes.c_uint32),
        ("count", ctypes.c_uint64),
        *((name, ctypes.c_void_p) for name in ("target", "index", "v", "w", "old")),
        ("packed", ctypes.c_bool),
    )


@functools.cache
def _load(name: str) -> ctypes.CDLL:
    """From beside the library that the package uses, if that has a path."""
    library = Path(atomicq._library())
    return ctypes.CDLL(str(library.resolve().with_name(name)) if library.parent.name else name)


@functools.cache
def _plain_cuda_scatter() -> Any:
    try:
        peers = _load("libatomicq-bench.so")
    except OSError as error:
        print(f"no plain CUDA to compare with: {error}")
        return None
    # It is the first member of struct peer_cuda.
    address = ctypes.c_void_p.in_dll(peers, "atomicq_bench_peer").value or 0
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(address)


def plain_cuda(
    work: Work,
    target: torch.Tensor,
    index: torch.Tensor,
    values: torch.Tensor,
    packed: bool = False,
) -> Call:
    # The operands have no NaN, so max and min do the work of maximum and minimum.
    op = {"maximum": "max", "minimum": "min"}.get(work.op, work.op)
    # The kernel numbers its elements in 32 bits.
    step = (1 << 32) // work.row
    lookup = _load("libatomicq.so.1").atomicq_lookup
    scatters = [
        _PeerScatter(
            lookup(_NAMES_OP, op.encode()),
            lookup(_NAMES_TYPE, work.type.encode()),
            index.element_size(),
            work.row,
            min(step, len(index) - start),
            target.data_ptr(),
            index[start:].data_ptr(),
            values[start:].data_ptr(),
            packed=packed,
        )
        for start in range(0, len(index), step)
    ]

    def call() -> None:
        for scatter in scatters:
            if _plain_cuda_scatter()(ctypes.byref(scatter)):
                raise RuntimeError(f"the plain CUDA kernel failed on {work}")

    return call


def awaited(target: torch.Tensor, function: Callable[..., object], *arguments: object) -> Call:
    """Waiting on the stream is some microseconds quicker than torch.cuda.synchronize()."""
    wait = torch.cuda.current_stream().synchronize if target.is_cuda else lambda: None
    return lambda: (function(*arguments), wait())


def _expanded(index: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    return index[:, None].expand_as(values) if values.ndim > 1 else index


def scatter_reduce(
    work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor
) -> Call:
    index = _expanded(index, values)
    return awaited(target, target.scatter_reduce_, 0, index, values, REDUCTIONS[work.op])


def scatter_add(
    work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor
) -> Call:
    return awaited(target, target.scatter_add_, 0, _expanded(index, values), values)


def index_add(work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> Call:
    return awaited(target, target.index_add_, 0, index, values)


def numpy(work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> Call:
    return lambda: np.add.at(target.numpy(), index.numpy(), values.numpy())


def ours(work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> Call:
    mode: Any = work.mode
    return lambda: atomicq.scatter(target, index, values, op=work.op, mode=mode)


def pytorch_peers(op: str) -> dict[str, Contestant]:
    sums = {"index_add_": index_add, "scatter_add_": scatter_add} if op == "add" else {}
    return {"scatter_reduce_": scatter_reduce, **sums}


def plain_cuda_peers(work: Work) -> dict[str, Contestant]:
    """For the ops and types of the shapes, all of which the kernel has."""
    if not _plain_cuda_scatter():
        return {}
    peers: dict[str, Contestant] = {"plain CUDA": plain_cuda}
    if work.op == "add" and work.type in ("f16", "bf16"):
        peers["packed CUDA"] = functools.partial(plain_cuda, packed=True)
    return peers


def peers_of(work: Work, suite: str, device: str) -> dict[str, Contestant]:
    if device == "cpu" and work.type in ("i32", "f32"):
        return {"NumPy": numpy}
    if suite == "rows":
        return {"index_add_": index_add, "scatter_add_": scatter_add}
    peers: dict[str, Contestant] = {"scatter_reduce_": scatter_reduce}
    has_instruction = work.mode == "unordered" and f"{work.op}.{work.type}" in _HAS_AN_INSTRUCTION
    if suite == "scatter" and has_instruction and _plain_cuda_scatter():
        peers["plain CUDA"] = plain_cuda
    return peers
