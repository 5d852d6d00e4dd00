# SPDX-License-Identifier: MIT
"""Checks every element of a result, with memory only for the rows that are named."""

from collections.abc import Callable

import torch

from .data import REDUCTIONS

# A random walk strays this many standard deviations about once in 10^15.
DEVIATIONS = 8
# Terms are multiples of 2^-47. Cut at this bit, up to 2^26 of either part add exactly in f64.
SPLIT = 2.0**-20
PART_ELEMENTS = 1 << 26


def _round(high: torch.Tensor, low: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """high + low, rounded once. What their f64 sum leaves out can only matter at a tie."""
    total = high + low
    from_low = total - high
    error = (high - (total - from_low)) + (low - from_low)
    binade = (total.view(torch.int64) & 0x7FF << 52).view(torch.float64)
    unit = binade.clamp(min=torch.finfo(dtype).tiny) * torch.finfo(dtype).eps
    units = total / unit
    units += (units.frac().abs() == 0.5) * error.sign() / 4
    return (units.round() * unit).to(dtype)


class Reference:
    def __init__(self, index: torch.Tensor, result: torch.Tensor) -> None:
        """The checks look at what `result` holds when they are called."""
        self.result = result
        self.rows, self.places, counts = index.unique(return_inverse=True, return_counts=True)
        self.counts = counts.view(-1, *[1] * (result.ndim - 1))
        self.size = (len(self.rows), *result.shape[1:])

    def _named(self, initial: float) -> torch.Tensor | None:
        """The rows that are named; or None, if another has changed."""
        named = self.result[self.rows]
        changed = [int((each != initial).count_nonzero()) for each in (self.result, named)]
        return named if changed[0] == changed[1] else None

    def _sum(self, terms: torch.Tensor) -> torch.Tensor:
        return terms.new_zeros(self.size).index_add_(0, self.places, terms)

    def equals(self, expected: torch.Tensor, initial: float = 0) -> bool:
        named = self._named(initial)
        return named is not None and bool(torch.equal(named, expected))

    def integer_sums(self, values: torch.Tensor) -> torch.Tensor:
        return self._sum(values.int()).to(self.result.dtype)

    def float_sums(self, terms: Callable[[slice], torch.Tensor]) -> torch.Tensor:
        """Rounded once. The terms are asked for in parts, since all may not fit."""
        high, low = (self.result.new_zeros(self.size, dtype=torch.float64) for _ in range(2))
        step = max(PART_ELEMENTS // high[0].numel(), 1)
        for start in range(0, len(self.places), step):
            part = slice(start, start + step)
            wide = terms(part).double()
            upper = (wide / SPLIT).round_().mul_(SPLIT)
            high.index_add_(0, self.places[part], upper)
            low.index_add_(0, self.places[part], wide.sub_(upper))
        return _round(high, low, self.result.dtype)

    def extremes(self, op: str, values: torch.Tensor) -> torch.Tensor:
        wide = values.float() if values.is_floating_point() else values
        places = self.places.view(-1, *[1] * (wide.ndim - 1)).expand_as(wide)
        found = wide.new_zeros(self.size)
        found.scatter_reduce_(0, places, wide, REDUCTIONS[op], include_self=False)
        return found.to(values.dtype)

    def is_near(self, sums: torch.Tensor) -> bool:
        """Each add may round a partial sum. Both those sums and the errors are random walks."""
        named, walk = self._named(0), DEVIATIONS * self.counts.sqrt()
        slack = walk * walk.minimum(self.counts) * torch.finfo(sums.dtype).eps
        return named is not None and bool(((named.float() - sums.float()).abs() <= slack).all())

    def signs(self, like: torch.Tensor) -> torch.Tensor:
        """Operands of 1, -1 and as many zeros as keep every grouping of their sums exact."""
        most = (1 / torch.finfo(like.dtype).eps / DEVIATIONS) ** 2
        draw = torch.rand_like(like, dtype=torch.float32) * 2 - 1
        return (draw.sign() * (draw.abs() < (most / self.counts)[self.places])).to(like.dtype)
