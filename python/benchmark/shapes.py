# SPDX-License-Identifier: MIT
"""The seeded shapes of tools/bench/shapes.c, with data of the same distributions."""

import math
from dataclasses import dataclass

import torch

from .data import DTYPES, SCRAMBLE

TYPES = ("f32", "bf16", "f16", "i32")
SPREADS = ("uniform", "zipf", "hot", "sorted", "strided")
# No operand is smaller, but for zeros. The check's sums are exact because of it.
LEAST_OPERAND = 2.0**-20


@dataclass(frozen=True)
class Shape:
    type: str
    count: int  # of indices
    rows: int
    row: int
    spread: str
    parameter: float = 0
    run: int = 1
    zeros: float = 0
    seed: int = 1

    def __str__(self) -> str:
        return (
            f"{self.count} into {self.rows}x{self.row}"
            + f", {self.spread} {self.parameter:.4g}" * bool(self.parameter)
            + f", runs of {self.run}" * (self.run > 1)
            + f", {self.zeros:.0%} zeros" * bool(self.zeros)
        )

    def sized(self, length: int) -> tuple[int, ...]:
        return (length, self.row) if self.row > 1 else (length,)


class _Stream:
    """SplitMix64, as in cli_random()."""

    def __init__(self, state: int) -> None:
        self.state = state

    def next(self) -> int:
        x = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    def uniform(self, least: float, most: float) -> float:
        return least + (most - least) * math.ldexp(self.next() >> 11, -53)

    def log_uniform(self, least: float, most: float) -> int:
        return round(math.pow(2, self.uniform(math.log2(least), math.log2(most))))


def draw_shape(seed: int, number: int, most: int) -> Shape:
    seed = _Stream(_Stream(seed).next() + number).next()
    draw = _Stream(seed)
    elements = draw.log_uniform(max(most / 1024, 1024), most)
    table = draw.log_uniform(1, min(most * 16, 1 << 30))
    element = TYPES[draw.next() % len(TYPES)]
    row = draw.log_uniform(2, min(4096, elements // 4))
    row = (1, 1, row, 1 << round(math.log2(row)))[draw.next() % 4]
    spread = SPREADS[draw.next() % len(SPREADS)]
    parameter = 0.0
    if spread == "zipf":
        parameter = draw.uniform(0.5, 1.5)
    elif spread == "hot":
        parameter = draw.uniform(0.01, 0.9)
    elif spread == "strided":
        parameter = 1 if draw.next() % 2 else draw.log_uniform(2, 1024)
    run = 1 if draw.next() % 4 else draw.log_uniform(2, 1024)
    zeros = 0 if draw.next() % 4 else draw.uniform(0.1, 0.9)
    rows = max(table // row, 1)
    return Shape(element, elements // row, rows, row, spread, parameter, run, zeros, seed)


def make_index(shape: Shape, device: str) -> torch.Tensor:
    torch.manual_seed(shape.seed)
    runs, rows, power = -(-shape.count // shape.run), shape.rows, 1 - shape.parameter
    index = torch.randint(0, rows, (runs,), device=device)
    u = torch.rand(runs, dtype=torch.float64, device=device)
    if shape.spread == "zipf":
        ranks = (1 + u * ((rows + 1) ** power - 1)) ** (1 / power) if power else (rows + 1.0) ** u
        index = ranks.long() * SCRAMBLE % rows
    elif shape.spread == "hot":
        index.masked_fill_(u < shape.parameter, SCRAMBLE % rows)
    elif shape.spread == "sorted":
        index = (torch.arange(runs, device=device) * rows + index) // runs
    elif shape.spread == "strided":
        index = torch.arange(runs, device=device) * int(shape.parameter) % rows
    return index.repeat_interleave(shape.run)[: shape.count]


def make_values(shape: Shape, length: int, device: str) -> torch.Tensor:
    values = torch.empty(shape.sized(length), dtype=DTYPES[shape.type], device=device)
    for part in values.view(-1).split(1 << 28):
        if values.is_floating_point():
            part.normal_().masked_fill_(part.abs() < LEAST_OPERAND, LEAST_OPERAND)
        else:
            part.random_(-(1 << 31), 1 << 31)
        if shape.zeros:
            part.masked_fill_(torch.rand(len(part), device=device) < shape.zeros, 0)
    return values
