# SPDX-License-Identifier: MIT
"""Times one case, for atomicq and for each of its peers."""

import statistics
import time
from dataclasses import dataclass

import torch

from .cases import Case
from .data import DTYPES, SLOTS, is_right, make_index, make_values
from .peer import Contestant, ours, peers_of

# Counts are tried in steps, so that a run that would take too long is foreseen.
PROBE_FACTOR = 16
PROBE_ELEMENTS = 1 << 14
LIMIT_SECONDS = 0.4
# Runs are repeated for this long, within these bounds.
REPEAT_SECONDS = 0.01
MIN_RUNS, MAX_RUNS = 3, 101
# A target of 1 means level, within this.
LEVEL = 0.95


@dataclass
class Result:
    suite: str
    work: str
    pattern: str
    count: int
    rate: float  # in G elements a second
    peer: str  # the fastest
    peer_count: int
    peer_rate: float
    target: float | None
    correct: bool

    @property
    def ratio(self) -> float:
        return self.rate / self.peer_rate

    @property
    def missed(self) -> bool:
        return self.ratio < (LEVEL if self.target == 1 else self.target or 0)


class Trial:
    def __init__(self, case: Case, device: str) -> None:
        self.case, self.device = case, device
        self.row_shape = (case.work.row,) if case.work.row > 1 else ()
        shape = (SLOTS[case.pattern], *self.row_shape)
        self.target = torch.empty(shape, dtype=DTYPES[case.work.type], device=device)
        self.resize(case.elements)

    def resize(self, elements: int) -> None:
        work, count = self.case.work, elements // self.case.work.row
        values = make_values(work, self.case.elements, self.device)
        self.values = values[: count * work.row].view(count, *self.row_shape)
        self.index = make_index(self.case.pattern, count, self.device)

    def run(self, contestant: Contestant) -> float:
        self.target.fill_(self.case.work.initial)
        if self.target.is_cuda:
            torch.cuda.synchronize()
        start = time.perf_counter()
        contestant(self.case.work, self.target, self.index, self.values)
        return time.perf_counter() - start

    def rate(self, contestant: Contestant) -> tuple[float, int]:
        """G elements a second, and how many elements that was measured on."""
        share = 1
        while self.case.elements // share // PROBE_FACTOR >= PROBE_ELEMENTS:
            share *= PROBE_FACTOR
        while True:
            self.resize(self.case.elements // share)
            # The first run may have paid for loading code, or for scratch.
            first = self.run(contestant)
            if share == 1 or (
                first * PROBE_FACTOR > LIMIT_SECONDS
                and self.run(contestant) * PROBE_FACTOR > LIMIT_SECONDS
            ):
                break
            share //= PROBE_FACTOR

        times: list[float] = []
        while len(times) < MIN_RUNS or (sum(times) < REPEAT_SECONDS and len(times) < MAX_RUNS):
            times.append(self.run(contestant))
        return self.values.numel() / statistics.median(times) * 1e-9, self.values.numel()


def measure(case: Case, device: str) -> Result:
    trial = Trial(case, device)
    rate, count = trial.rate(ours)
    correct = is_right(case.work, trial.target, trial.index, trial.values)

    peers = []
    for name, contestant in peers_of(case.work, case.suite, device).items():
        torch.use_deterministic_algorithms(device == "cuda" and case.work.mode != "unordered")
        peers.append((*trial.rate(contestant), name))
        torch.use_deterministic_algorithms(False)
    peer_rate, peer_count, peer = max(peers)
    return Result(
        suite=case.suite,
        work=str(case.work),
        pattern=case.pattern,
        count=count,
        rate=rate,
        peer=peer,
        peer_count=peer_count,
        peer_rate=peer_rate,
        target=case.target,
        correct=correct,
    )
