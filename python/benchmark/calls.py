# SPDX-License-Identifier: MIT
"""The cost of a small call, on arrays that no call has seen before."""

import statistics
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import atomicq

from .contest import Filter
from .data import Work
from .measure import Result, now

ELEMENTS, CALLS, ROUNDS = 1000, 100, 101

Batch = list[tuple[Any, Any, Any]]


def _index_add(batch: Batch) -> None:
    for target, index, values in batch:
        target.index_add_(0, index, values)


def _add_at(batch: Batch) -> None:
    for target, index, values in batch:
        np.add.at(target, index, values)


def _queued(batch: Batch) -> None:
    for target, index, values in batch:
        atomicq.scatter(target, index, values, mode="unordered", bounds="drop")


def _ordered(batch: Batch) -> None:
    for target, index, values in batch:
        atomicq.scatter(target, index, values)


def _time(loop: Callable[[Batch], None], device: str) -> tuple[float, torch.Tensor]:
    """Seconds for each call, with the GPU's work done, and the targets."""
    torch.manual_seed(1)
    index = torch.randint(ELEMENTS, (CALLS, ELEMENTS), device=device)
    values = torch.randint_like(index, 1, 9).float()
    targets = torch.zeros_like(values)
    arrays: list[Any] = [x if device == "cuda" else x.numpy() for x in (targets, index, values)]
    batch = list(zip(*arrays, strict=True))
    start = now(device)
    loop(batch)
    return (now(device) - start) / CALLS, targets


def calls_suite(wanted: Filter, device: str, elements: int) -> Iterator[Result]:
    mode, loops, peer, allowed = {
        "cuda": ("unordered", (_queued, _index_add), "index_add_", 1.1),
        "cpu": ("ordered", (_ordered, _add_at), "NumPy", 1.2),
    }[device]
    work = Work("add", "f32", mode)
    if not wanted("calls", work, "uniform"):
        return
    times, right = [], True
    for _ in range(ROUNDS):
        seconds, targets = zip(*(_time(loop, device) for loop in loops), strict=True)
        times.append(seconds)
        right &= torch.equal(*targets)
    ours, theirs = (statistics.median(each) for each in zip(*times, strict=True))
    yield Result(
        suite="calls",
        work=str(work),
        pattern="uniform",
        count=ELEMENTS,
        rate=ELEMENTS / ours * 1e-9,
        peer=peer,
        peer_count=ELEMENTS,
        peer_rate=ELEMENTS / theirs * 1e-9,
        target=1 / allowed,
        correct=right,
        shape=f"{ours * 1e6:.2f} us against {theirs * 1e6:.2f}",
    )
