# SPDX-License-Identifier: MIT
"""Times one case, for atomicq and for each of its peers."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from .cases import Case
from .data import DTYPES, SLOTS, Work, is_right, make_index, make_values
from .peer import Call, Contestant, ours, peers_of

# Counts are tried in steps, so that a run that would take too long is foreseen.
PROBE_FACTOR = 16
PROBE_ELEMENTS = 1 << 10  # times that factor
LIMIT_SECONDS = 0.4
# Runs are repeated for this long, within these bounds.
REPEAT_SECONDS = 0.01
MIN_RUNS, MAX_RUNS = 3, 101
# A target of 1 means level, within this.
LEVEL = 0.95
# A mode that promises less may be 10% slower than one that promises more.
NEVER_SLOWER = 1 / 1.1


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
    shape: str = ""
    goal: str = ""  # the results of one are summed up together
    mean_target: float | None = None  # for those
    stricter: str = ""  # the fastest mode that promises more than this work's does
    stricter_rate: float = 0
    peak_bytes: int = 0  # where atomicq must not need more than the peer
    peer_peak_bytes: int = 0

    @property
    def ratio(self) -> float:
        return self.rate / self.peer_rate

    @property
    def missed(self) -> bool:
        slow = self.ratio < (LEVEL if self.target == 1 else self.target or 0)
        return slow or self.peak_bytes > self.peer_peak_bytes

    @property
    def slower(self) -> bool:
        return self.rate < self.stricter_rate * NEVER_SLOWER


def now(device: str) -> float:
    """Once the device has done all its work."""
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(call: Call, target: torch.Tensor, initial: float) -> float:
    target.fill_(initial)
    start = now(target.device.type)
    call()
    return time.perf_counter() - start


def median_seconds(call: Call, target: torch.Tensor, initial: float) -> float:
    """Of a call that has run before."""
    times: list[float] = []
    end = time.perf_counter() + REPEAT_SECONDS
    while len(times) < MIN_RUNS or (time.perf_counter() < end and len(times) < MAX_RUNS):
        times.append(seconds_of(call, target, initial))
    return statistics.median(times)


@dataclass
class Trial:
    work: Work
    target: torch.Tensor
    initial: float
    count: int  # of indices
    arrays: Callable[[int], tuple[torch.Tensor, torch.Tensor]]  # that many indices, and operands
    factor: int = PROBE_FACTOR

    def rate(self, contestant: Contestant, limit: float | None) -> tuple[float, int]:
        """G elements a second, and on how many elements: fewer, if all would pass the limit."""
        share, row = 1, self.work.row
        while (
            limit
            and share * self.factor <= self.count
            and self.count // share * row >= PROBE_ELEMENTS * self.factor**2
        ):
            share *= self.factor
        while True:
            count = self.count // share
            call = contestant(self.work, self.target, *self.arrays(count))
            # The first run may have paid for loading code, or for scratch.
            times = (seconds_of(call, self.target, self.initial) for _ in range(1 + (share > 1)))
            if all(each * self.factor > (limit or 0) for each in times) or share == 1:
                break
            share //= self.factor
        return count * row / median_seconds(call, self.target, self.initial) * 1e-9, count * row


def measure(case: Case, device: str) -> Result:
    work = case.work
    row_shape = (work.row,) if work.row > 1 else ()
    target = torch.empty(SLOTS[case.pattern], *row_shape, dtype=DTYPES[work.type], device=device)

    def arrays(count: int) -> tuple[torch.Tensor, torch.Tensor]:
        values = make_values(work, case.elements, device)[: count * work.row]
        return make_index(case.pattern, count, device), values.view(count, *row_shape)

    trial = Trial(work, target, work.initial, case.elements // work.row, arrays)
    rate, count = trial.rate(ours, LIMIT_SECONDS)
    correct = is_right(work, target, *arrays(count // work.row))

    peers = []
    for name, contestant in peers_of(case.work, case.suite, device).items():
        torch.use_deterministic_algorithms(device == "cuda" and case.work.mode != "unordered")
        peers.append((*trial.rate(contestant, LIMIT_SECONDS), name))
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
