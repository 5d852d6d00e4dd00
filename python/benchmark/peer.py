# SPDX-License-Identifier: MIT
"""The contestants. Each call returns once its scatter has ended."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import atomicq
from atomicq._library import Names, lookup

from .data import Work

Contestant = Callable[[Work, torch.Tensor, torch.Tensor, torch.Tensor], None]

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "maximum": "amax"}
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
def _plain_cuda_scatter() -> Any:
    name = "libatomicq-bench.so"
    library = os.environ.get("ATOMICQ_LIBRARY")
    try:
        peers = ctypes.CDLL(str(Path(library).with_name(name)) if library else name)
    except OSError as error:
        print(f"no plain CUDA to compare with: {error}")
        return None
    # It is the first member of struct peer_cuda.
    address = ctypes.c_void_p.in_dll(peers, "atomicq_bench_peer").value or 0
    return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(address)


def plain_cuda(work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> None:
    scatter = _PeerScatter(
        lookup(Names.OP, work.op),
        lookup(Names.TYPE, work.type),
        index.element_size(),
        work.row,
        len(index),
        target.data_ptr(),
        index.data_ptr(),
        values.data_ptr(),
    )
    if _plain_cuda_scatter()(ctypes.byref(scatter)):
        raise RuntimeError(f"the plain CUDA kernel failed on {work}")


@functools.cache
def _stream() -> Any:
    """Waiting on it is some microseconds quicker than torch.cuda.synchronize()."""
    return torch.cuda.current_stream()


def pytorch(work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> None:
    if work.row > 1:
        target.index_add_(0, index, values)
    else:
        target.scatter_reduce_(0, index, values, _REDUCTIONS[work.op])
    if target.is_cuda:
        _stream().synchronize()


def numpy(work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> None:
    np.add.at(target.numpy(), index.numpy(), values.numpy())


def ours(work: Work, target: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> None:
    mode: Any = work.mode
    atomicq.scatter(target, index, values, op=work.op, mode=mode)


def peers_of(work: Work, suite: str, device: str) -> dict[str, Contestant]:
    if device == "cpu":
        return {"NumPy": numpy} if work.type in ("i32", "f32") else {"PyTorch": pytorch}
    peers: dict[str, Contestant] = {"PyTorch": pytorch}
    has_instruction = work.mode == "unordered" and f"{work.op}.{work.type}" in _HAS_AN_INSTRUCTION
    if suite == "scatter" and has_instruction and _plain_cuda_scatter():
        peers["plain CUDA"] = plain_cuda
    return peers
