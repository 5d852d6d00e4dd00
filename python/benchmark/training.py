# SPDX-License-Identifier: MIT
"""Training steps of two-layer graph networks, which aggregate rows of 47 and of 64."""

import functools
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import torch

import atomicq.torch

from .contest import EDGES, NODES, Filter, shrunk
from .data import Work
from .measure import Result, now
from .shapes import Shape, make_index

WIDTH, HIDDEN = 47, 64
STEPS = 6  # the first is not timed
SPREADS = ("zipf", "uniform")
MODELS: dict[str, tuple[str, dict[str, str]]] = {
    "gcn": ("GCN", {}),
    "sage-mean": ("GraphSAGE", {"aggr": "mean"}),
    "sage-max": ("GraphSAGE", {"aggr": "max"}),
    "gat": ("GAT", {}),
}


class Run(NamedTuple):
    seconds: float  # for a step
    peak_bytes: int
    change: torch.Tensor  # of all the weights


def _edges(spread: str, device: str, elements: int) -> tuple[torch.Tensor, int]:
    """A row of sources and one of destinations, and the number of nodes."""
    shape = Shape("f32", shrunk(EDGES, elements), shrunk(NODES, elements), 1, spread, 0.75)
    return torch.stack([make_index(replace(shape, seed=n), device) for n in (2, 1)]), shape.rows


def _train(make: Callable[[], Any], forward: Callable[..., Any], nodes: int, device: str) -> Run:
    torch.manual_seed(1)
    model = make().to(device)
    start = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    times = []
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    for _ in range(STEPS):
        features = torch.randn(nodes, WIDTH, device=device)
        before = now(device)
        optimizer.zero_grad()
        forward(model, features).square().mean().backward()
        optimizer.step()
        times.append(now(device) - before)
    change = torch.nn.utils.parameters_to_vector(model.parameters()).detach() - start
    peak = torch.cuda.max_memory_allocated() if device == "cuda" else 0
    return Run(statistics.median(times[1:]), peak, change)


def _result(
    suite: str, work: Work, spread: str, edges: int, runs: list[Run], peer: str, theirs: Run
) -> Result:
    """Right means the same bits on each of atomicq's runs, and close to the peer's."""
    ours, again = runs
    near = bool((ours.change - theirs.change).norm() < theirs.change.norm() / 100)
    repeats = torch.equal(ours.change, again.change)
    return Result(
        suite=suite,
        work=str(work),
        pattern=spread,
        count=edges,
        rate=edges / ours.seconds * 1e-9,
        peer=peer,
        peer_count=edges,
        peer_rate=edges / theirs.seconds * 1e-9,
        target=1,
        correct=near and repeats,
        shape=f"{ours.seconds * 1e3:.1f} ms against {theirs.seconds * 1e3:.1f}",
    )


def _unmodified(work: Work, spread: str, device: str, elements: int) -> Result:
    from torch_geometric.nn import models

    name, options = MODELS[work.op]
    edges, nodes = _edges(spread, device, elements)
    make = functools.partial(getattr(models, name), WIDTH, HIDDEN, 2, WIDTH, **options)
    train = functools.partial(_train, make, lambda model, x: model(x, edges.clone()), nodes, device)
    theirs = train()
    with atomicq.torch.enable():
        runs = [train(), train()]
    return _result("training", work, spread, edges.shape[1], runs, "PyTorch", theirs)


def training_suite(wanted: Filter, device: str, elements: int) -> Iterator[Result]:
    for spread in SPREADS:
        for model in MODELS:
            if wanted("training", work := Work(model, "f32", "exact"), spread):
                yield _unmodified(work, spread, device, elements)


def _sorted_graph(spread: str, device: str, elements: int) -> tuple[Any, Any, Any, int]:
    """With 32-bit indices and no repeated edge, as CSR has them, and a GCN's weights."""
    edges, nodes = _edges(spread, device, elements)
    keys = (edges[1] * nodes + edges[0]).unique()
    index, source = keys // nodes, keys % nodes
    scales = [(each.bincount(minlength=nodes) + 1).rsqrt()[each] for each in (index, source)]
    return index.int(), source.int(), scales[0] * scales[1], nodes


def _fused(work: Work, spread: str, device: str, elements: int) -> Result:
    """Each side's peak includes its own form of the graph, and not the other's."""
    index, source, weight, nodes = _sorted_graph(spread, device, elements)

    def train(propagate: Callable[[Any], Any]) -> Run:
        def make() -> Any:
            layers = torch.nn.Linear(WIDTH, HIDDEN), torch.nn.Linear(HIDDEN, WIDTH)
            return torch.nn.ModuleList(layers)

        def forward(layers: Any, x: Any) -> Any:
            return propagate(layers[1](propagate(layers[0](x)).relu()))

        return _train(make, forward, nodes, device)

    fused = functools.partial(
        atomicq.torch.aggregate, index=index, size=nodes, source=source, weight=weight
    )
    runs = [train(fused), train(fused)]
    starts = torch.searchsorted(index, torch.arange(nodes + 1, device=device).int()).int()
    del fused, index
    matrix = torch.sparse_csr_tensor(starts, source, weight, (nodes, nodes), check_invariants=False)
    theirs = train(functools.partial(torch.sparse.mm, matrix))
    result = _result("aggregate", work, spread, len(source), runs, "sparse.mm", theirs)
    return replace(result, peak_bytes=runs[0].peak_bytes, peer_peak_bytes=theirs.peak_bytes)


def aggregate_suite(wanted: Filter, device: str, elements: int) -> Iterator[Result]:
    for spread in SPREADS:
        if wanted("aggregate", work := Work("gcn", "f32", "exact"), spread):
            yield _fused(work, spread, device, elements)
