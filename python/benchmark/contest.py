# SPDX-License-Identifier: MIT
"""The suites that set atomicq against the fastest racy PyTorch or CUDA call, and their targets."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch

import atomicq

from .data import DTYPES, Work
from .measure import Result, Trial, median_seconds, seconds_of
from .peer import Call, awaited, ours, plain_cuda_peers, pytorch_peers
from .reference import Reference
from .shapes import Shape, draw_shape, make_index, make_values

# Whether the filters keep a suite, a work and a pattern.
Filter = Callable[[str, Work, str], bool]

# What is only there to be compared with runs on fewer indices, if all would take longer.
RIVAL_SECONDS = 0.02
RIVAL_FACTOR = 4
# The sizes below are for this many elements, and shrink with --log2.
FULL_SIZE = 1 << 26
EDGES, NODES = 20_000_000, 1_000_000


class Goal(NamedTuple):
    name: str
    target: float
    mean_target: float | None = None


RACY = Goal("unordered add, max and min", 0.9, 1.5)
EXACT_SINGLE = Goal("exact, single elements", 0.7)
EXACT_NARROW = Goal("exact, rows of under 32", 0.6)
EXACT_WIDE = Goal("exact, rows of 32 or more", 0.9)
GRAPH = Goal("exact, a graph's skewed rows", 1.5)
SPARSE = Goal("exact mad with a source", 1)
EMBEDDING = Goal("exact, an embedding's gradient", 2)


class Timing(NamedTuple):
    rate: float
    elements: int
    name: str
    right: bool = True


class Contest:
    """One shape. Its arrays are made when they are first needed."""

    def __init__(self, suite: str, name: str, shape: Shape, device: str) -> None:
        self.suite, self.name, self.shape, self.device = suite, name, shape, device
        self._references: dict[int, Reference] = {}
        self._expected: dict[tuple[str, int], torch.Tensor] = {}

    @functools.cached_property
    def index(self) -> torch.Tensor:
        return make_index(self.shape, self.device)

    @functools.cached_property
    def values(self) -> torch.Tensor:
        return make_values(self.shape, len(self.index), self.device)

    @functools.cached_property
    def target(self) -> torch.Tensor:
        size = self.shape.sized(self.shape.rows)
        # The peer's packed atomics may touch one element past the end.
        padded = torch.empty(math.prod(size) + 1, dtype=DTYPES[self.shape.type], device=self.device)
        return padded[:-1].view(size)

    def work(self, op: str, mode: str) -> Work:
        return Work(op, self.shape.type, mode, self.shape.row)

    def initial(self, op: str) -> float:
        limits = {"max": -(1 << 31), "min": (1 << 31) - 1}
        return {"maximum": -math.inf, "minimum": math.inf, **limits}.get(op, 0)

    def trial(self, work: Work) -> Trial:
        def arrays(count: int) -> tuple[torch.Tensor, torch.Tensor]:
            return self.index[:count], self.values[:count]

        return Trial(
            work, self.target, self.initial(work.op), self.shape.count, arrays, RIVAL_FACTOR
        )

    def reference(self, count: int) -> Reference:
        if count not in self._references:
            self._references[count] = Reference(self.index[:count], self.target)
        return self._references[count]

    def is_right(self, work: Work, count: int) -> bool:
        reference, values, key = self.reference(count), self.values[:count], (work.op, count)
        rounds = work.op == "add" and values.is_floating_point()
        if key not in self._expected:
            if rounds:
                self._expected[key] = reference.float_sums(lambda part: values[part])
            elif work.op == "add":
                self._expected[key] = reference.integer_sums(values)
            else:
                self._expected[key] = reference.extremes(work.op, values)
        if not rounds or work.mode == "exact":
            return reference.equals(self._expected[key], self.initial(work.op))
        if not reference.is_near(self._expected[key]):
            return False
        # That bound is loose, so the same shape runs again on operands that nothing rounds.
        signs = reference.signs(values)
        seconds_of(ours(work, self.target, self.index[:count], signs), self.target, 0)
        return reference.equals(reference.integer_sums(signs))

    def time_ours(self, work: Work, limit: float | None = None) -> Timing:
        rate, elements = self.trial(work).rate(ours, limit)
        return Timing(rate, elements, work.mode, self.is_right(work, elements // work.row))

    def time_peers(self, op: str) -> Timing:
        trial = self.trial(self.work(op, "unordered"))
        limit = RIVAL_SECONDS if self.suite == "random" else None
        peers = pytorch_peers(op)
        if self.device == "cuda":
            peers.update(plain_cuda_peers(trial.work))
        return max(Timing(*trial.rate(peer, limit), name) for name, peer in peers.items())

    def time_call(self, name: str, call: Call) -> Timing:
        elements = self.shape.count * self.shape.row
        # The target is left full of what no right result holds.
        seconds_of(call, self.target, math.nan)
        return Timing(elements / median_seconds(call, self.target, math.nan) * 1e-9, elements, name)

    def result(self, work: Work, goal: Goal, timing: Timing, peer: Timing) -> Result:
        return Result(
            suite=self.suite,
            work=str(work),
            pattern=self.name,
            count=timing.elements,
            rate=timing.rate,
            peer=peer.name,
            peer_count=peer.elements,
            peer_rate=peer.rate,
            target=goal.target,
            correct=timing.right,
            shape=str(self.shape),
            goal=goal.name,
            mean_target=goal.mean_target,
        )


def _random_op(contest: Contest, op: str, wanted: Filter) -> Iterator[Result]:
    racy, exact = contest.work(op, "unordered"), contest.work(op, "exact")
    rounds = op == "add" and contest.shape.type != "i32"
    with_racy = wanted(contest.suite, racy, contest.name)
    with_exact = rounds and wanted(contest.suite, exact, contest.name)
    if not with_racy and not with_exact:
        return
    peer = contest.time_peers(op)
    stricter = [contest.time_ours(exact, None if with_exact else RIVAL_SECONDS)] if rounds else []
    if with_racy:
        result = contest.result(racy, RACY, contest.time_ours(racy), peer)
        stricter.append(contest.time_ours(contest.work(op, "ordered"), RIVAL_SECONDS))
        result.correct &= all(each.right for each in stricter[with_exact:])
        result.stricter_rate, _, result.stricter, _ = max(stricter)
        yield result
    if with_exact:
        goal = EXACT_SINGLE if exact.row == 1 else EXACT_NARROW if exact.row < 32 else EXACT_WIDE
        yield contest.result(exact, goal, stricter[0], peer)


def random_suite(
    wanted: Filter, device: str, elements: int, seed: int, shapes: int
) -> Iterator[Result]:
    for number in range(shapes):
        shape = draw_shape(seed, number, elements)
        contest = Contest("random", f"{shape.spread}#{number}", shape, device)
        for op in ("add", "max", "min") if shape.type == "i32" else ("add", "maximum", "minimum"):
            yield from _random_op(contest, op, wanted)


def shrunk(size: int, elements: int) -> int:
    return max(size * elements // FULL_SIZE, 1)


def _graph(suite: str, row: int, device: str, elements: int) -> Contest:
    shape = Shape("f32", shrunk(EDGES, elements), shrunk(NODES, elements), row, "zipf", 0.75)
    return Contest(suite, f"row{row}", shape, device)


def graph_suite(wanted: Filter, device: str, elements: int) -> Iterator[Result]:
    for row in (47, 64, 256):
        contest = _graph("graph", row, device, elements)
        work = contest.work("add", "exact")
        if wanted(contest.suite, work, contest.name):
            yield contest.result(work, GRAPH, contest.time_ours(work), contest.time_peers("add"))


def _sparse_product(contest: Contest, work: Work) -> Result:
    """With 32-bit indices, since the peer takes them."""
    nodes, target = contest.shape.rows, contest.target
    columns = make_index(replace(contest.shape, seed=2), contest.device)
    # As in any CSR matrix, each row's columns are in order.
    edges = (contest.index * nodes + columns).sort().values
    index, source = (edges // nodes).int(), (edges % nodes).int()
    dense = make_values(contest.shape, nodes, contest.device)
    weights = torch.rand(len(index), 1, device=contest.device) * 0.75 + 0.25

    def multiply() -> None:
        target.zero_()
        atomicq.scatter(target, index, dense, weights, op="mad", mode="exact", source=source)

    timing, reference = contest.time_call("exact", multiply), Reference(index, target)
    right = reference.equals(reference.float_sums(lambda part: dense[source[part]] * weights[part]))

    starts = torch.searchsorted(index, torch.arange(nodes + 1, device=contest.device).int()).int()
    matrix = torch.sparse_csr_tensor(
        starts, source, weights[:, 0], (nodes, nodes), check_invariants=False
    )
    peer = contest.time_call("sparse.mm", awaited(target, torch.sparse.mm, matrix, dense))
    return contest.result(work, SPARSE, timing._replace(right=right), peer)


def sparse_suite(wanted: Filter, device: str, elements: int) -> Iterator[Result]:
    for row in (16, 47, 64, 128, 256):
        contest = _graph("sparse", row, device, elements)
        work = contest.work("mad", "exact")
        if wanted(contest.suite, work, contest.name):
            yield _sparse_product(contest, work)


def embedding_suite(wanted: Filter, device: str, elements: int) -> Iterator[Result]:
    shape = Shape("bf16", shrunk(64_000, elements), shrunk(50_000, elements), 768, "zipf", 1)
    contest = Contest("embedding", "zipf", shape, device)
    work = contest.work("add", "exact")
    if not wanted(contest.suite, work, contest.name):
        return
    target, index, values = contest.target, contest.index, contest.values
    scatter = ours(work, target, index, values)
    timing = contest.time_call("exact", lambda: (target.zero_(), scatter()))
    timing = timing._replace(right=contest.is_right(work, shape.count))
    backward = torch.ops.aten.embedding_dense_backward.default
    peer = awaited(target, backward, values, index, shape.rows, -1, False)
    yield contest.result(work, EMBEDDING, timing, contest.time_call("dense_backward", peer))
