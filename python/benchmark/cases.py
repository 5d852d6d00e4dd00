# SPDX-License-Identifier: MIT
"""What is measured, and the targets: multiples of the fastest peer."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from .data import SLOTS, Work

SMALLEST_SIZE = 1 << 10

# For the first five patterns.
_COMBINING = (100, 20, 5, 1, 1.8)
_GPU_TARGETS: dict[Work, tuple[float, ...]] = {
    **{Work("add", each): _COMBINING for each in ("i32", "i64", "f32", "f64", "f16", "bf16")},
    Work("max", "i32"): _COMBINING,
    **{Work("maximum", each): (100, 20, 5, 2.5, 1.8) for each in ("f32", "bf16")},
    **dict.fromkeys((Work("add", "i8"), Work("mul", "f32")), (1000, 1000, 1000, 1, 1.5)),
    **{Work("add", each, "ordered"): (20, 20, 20, 5, 6) for each in ("f32", "bf16")},
    **{Work("add", each, "exact"): (500, 10, 30, 3, 3) for each in ("f32", "bf16")},
}


class Case(NamedTuple):
    suite: str
    work: Work
    pattern: str
    elements: int
    target: float | None


def gpu_cases(elements: int) -> Iterator[Case]:
    for work, targets in _GPU_TARGETS.items():
        for pattern, target in zip_longest(SLOTS, targets):
            yield Case("scatter", work, pattern, elements, target)
    for mode in ("unordered", "ordered"):
        for each in ("f32", "bf16"):
            for pattern in ("zipf1M", "uniform1M"):
                yield Case("rows", Work("add", each, mode, row=128), pattern, elements, 2)
    for mode in ("unordered", "ordered"):
        for pattern in ("bins256", "uniform1M"):
            size = SMALLEST_SIZE
            while size <= elements:
                yield Case("sizes", Work("add", "f32", mode), pattern, size, 1 / 1.1)
                size *= 4


def cpu_cases(elements: int) -> Iterator[Case]:
    for each in ("i32", "f32", "f16", "bf16"):
        for pattern in SLOTS:
            yield Case("scatter", Work("add", each, "ordered"), pattern, elements, 1)
