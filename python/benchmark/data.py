# SPDX-License-Identifier: MIT
"""Indices and operands, made on the device, and the check of a result."""

import functools
import math
from dataclasses import dataclass

import torch

import atomicq

MEBI = 1 << 20
SCRAMBLE = 2654435761
HOT_SLOT = SCRAMBLE % MEBI

SLOTS = {
    "one": 1,
    "bins256": 256,
    "zipf1M": MEBI,
    "uniform1M": MEBI,
    "uniform256M": 256 * MEBI,
    "sorted": MEBI,
    "latehot": MEBI,
    "halfhot": MEBI,
}
DTYPES = {
    "i8": torch.int8,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
REDUCTIONS = {
    "add": "sum",
    "mul": "prod",
    "max": "amax",
    "maximum": "amax",
    "min": "amin",
    "minimum": "amin",
}


@dataclass(frozen=True)
class Work:
    op: str
    type: str
    mode: str = "unordered"
    row: int = 1

    def __str__(self) -> str:
        return f"{self.op}.{self.type}/{self.mode}"

    @property
    def initial(self) -> int:
        return {"mul": 1, "maximum": -1}.get(self.op, 0)


@functools.cache
def make_index(pattern: str, count: int, device: str) -> torch.Tensor:
    torch.manual_seed(1)
    index = torch.randint(0, SLOTS[pattern], (count,), device=device)
    if pattern == "zipf1M":
        ranks = torch.exp2(20 * torch.rand(count, dtype=torch.float64, device=device))
        index = ranks.long() * SCRAMBLE % MEBI
    elif pattern == "sorted":
        index = index.sort().values
    elif pattern == "latehot":
        index[count - count // 8 :] = HOT_SLOT
    elif pattern == "halfhot":
        index.masked_fill_(torch.rand(count, device=device) < 0.5, HOT_SLOT)
    return index


@functools.lru_cache(1)
def make_values(work: Work, elements: int, device: str) -> torch.Tensor:
    """As varied as they can be while the result can still be checked."""
    torch.manual_seed(2)
    dtype = DTYPES[work.type]
    if not dtype.is_floating_point:
        return torch.randint(-(1 << 31), 1 << 31, (elements,), device=device).to(dtype)
    if work.mode == "unordered" and work.op != "maximum":
        signs = (torch.randint(0, 2, (elements,), device=device) * 2 - 1).to(dtype)
        if work.op == "add":
            return signs
        # So near 1 that no product leaves the range. On 1 itself, swap loops would seldom retry.
        return signs * torch.exp((torch.rand(elements, device=device) - 0.5) / 512)
    # On this grid, sums are exact in f64, and bf16's also in the f32 that they round through.
    grid = 128 if work.type == "bf16" and work.mode == "exact" else 1 << 24
    return (torch.randint(-grid, grid + 1, (elements,), device=device) / grid).to(dtype)


def _matches_a_loop(result: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> bool:
    """A serial loop is too slow to run, but its steps can all be checked at once.

    atomicq's old values only propose the running sums. PyTorch's own add confirms each.
    """
    index, order = index.sort(stable=True)
    values = values[order]
    before = torch.empty_like(values)
    atomicq.scatter(torch.zeros_like(result), index, values, old=before)
    after = before + values

    last = torch.ones_like(index, dtype=torch.bool)
    last[:-1] = index[:-1] != index[1:]
    expected = torch.zeros_like(result)
    expected[index[last]] = after[last]
    after[last] = 0
    return bool(torch.equal(before, after.roll(1, 0)) and torch.equal(result, expected))


def _counts_a_sample(result: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> bool:
    """A long 16-bit sum may round to almost anything, so the same shape runs once more.

    About 64 operands for each slot are 1 and the rest are 0, which no grouping can round.
    """
    share = 64 / torch.bincount(index)[index].view(-1, *[1] * (values.ndim - 1))
    ones = torch.rand_like(values, dtype=torch.float32) < share
    counted = torch.zeros_like(result)
    atomicq.scatter(counted, index, ones.to(values.dtype), mode="unordered")
    expected = torch.zeros_like(result, dtype=torch.int32).index_add_(0, index, ones.int())
    return bool(torch.equal(counted, expected.to(result.dtype)))


def is_right(work: Work, result: torch.Tensor, index: torch.Tensor, values: torch.Tensor) -> bool:
    def sums(terms: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(result, dtype=terms.dtype).index_add_(0, index, terms)

    if work.op in ("max", "maximum"):
        wide = values.float() if values.is_floating_point() else values
        expected = torch.full_like(result, work.initial, dtype=wide.dtype)
        expected.scatter_reduce_(0, index, wide, "amax")
    elif work.op == "mul":
        # The sign is exact. The roundings are a random walk, allowed 8 standard deviations,
        # with a slight drift because floats are spaced differently on the two sides of 1.
        expected = (1 - sums((values < 0).int()) % 2 * 2) * sums(values.double().abs().log()).exp()
        factors = sums(torch.ones_like(values, dtype=torch.int32))
        slack = torch.finfo(result.dtype).eps * (8 * factors.sqrt() + factors / 128)
        return bool(((result / expected - 1).abs() <= slack).all())
    elif not values.is_floating_point():
        expected = sums(values.long())
    elif work.mode == "ordered":
        return _matches_a_loop(result, index, values)
    elif work.mode == "exact":
        expected = sums(values.double())
    else:
        # Sums of 1 and -1 are exact in any grouping, until the walk outgrows the precision.
        # It strays 8 standard deviations about once in 10^15.
        exact_up_to = 2 / torch.finfo(result.dtype).eps
        expected = sums(values.int())
        if 8 * math.sqrt(len(index)) >= exact_up_to:
            reach = 8 * sums(torch.ones_like(values, dtype=torch.int32)).sqrt()
            slack = reach * (reach >= exact_up_to)
            near = ((result.float() - expected).abs() <= slack).all()
            return bool(near) and (not slack.any() or _counts_a_sample(result, index, values))
    return bool(torch.equal(result, expected.to(result.dtype)))
