# SPDX-License-Identifier: MIT
import contextlib
import functools

import pytest
from devices import needs_gpu, on_each_device, torch
from torch.autograd import forward_ad

import atomicq.torch
from atomicq.torch import _aggregate, aggregate

NODES, EDGES, SIZE = 5, 12, 7
for_each_reduction = pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def arguments(device, sourced=True, weight=(EDGES,), row=(2, 3), dtype=torch.float64):
    torch.manual_seed(1)
    index, source = torch.randint(SIZE - 1, (EDGES,)), torch.randint(NODES, (EDGES,)).int()
    values = torch.randn(NODES if sourced else EDGES, *row).to(device, dtype).requires_grad_()
    weight = weight and torch.randn(weight).to(device, dtype).requires_grad_()
    return values, index.to(device), SIZE, source.to(device) if sourced else None, weight


def unfused(values, index, size, source, weight, reduce):
    terms = values if source is None else values[source]
    if weight is not None:
        terms = terms * weight.view(*weight.shape, *[1] * (terms.ndim - weight.ndim))
    index = index.view(-1, *[1] * (terms.ndim - 1)).expand_as(terms)
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    out = terms.new_zeros(size, *terms.shape[1:])
    return out.scatter_reduce(0, index, terms, reduce, include_self=False)


def with_gradients(function, args, reduce):
    out = function(*args, reduce)
    leaves = [each for each in (args[0], args[4]) if each is not None]
    grad = torch.arange(out.numel(), device=out.device).to(out).view(out.shape)
    return out, torch.autograd.grad(out, leaves, grad)


@on_each_device
@for_each_reduction
@pytest.mark.parametrize("sourced", [False, True])
@pytest.mark.parametrize(
    ("row", "weight"), [((), None), ((), (EDGES,)), ((3,), (EDGES,)), ((2, 3), (EDGES, 2))]
)
def test_it_equals_the_unfused_form(device, reduce, sourced, row, weight, monkeypatch):
    monkeypatch.setattr(_aggregate, "_CHUNK", 16)
    args = arguments(device, sourced, weight, row)
    torch.testing.assert_close(*(with_gradients(f, args, reduce) for f in (aggregate, unfused)))
    function = functools.partial(aggregate, reduce=reduce)
    assert torch.autograd.gradcheck(function, args, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, args, fast_mode=True)


@on_each_device
@for_each_reduction
def test_opcheck(device, reduce):
    torch.library.opcheck(torch.ops.atomicq.aggregate.default, (*arguments(device), reduce))


@on_each_device
def test_opcheck_of_its_parts(device):
    values, index, size, source, _ = arguments(device)
    torch.library.opcheck(_aggregate._sum, (values, index, size, source, None))
    torch.library.opcheck(_aggregate._count, (index, size))
    torch.library.opcheck(_aggregate._extremes, (values, index, size, source, "min"))
    torch.library.opcheck(_aggregate._products, (values, source, values, source, [EDGES, 2, 1]))


@on_each_device
@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_it_compiles_whole(device, reduce):
    # On the CPU, the default backend would spend a minute in the C++ compiler.
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(aggregate, fullgraph=True, dynamic=True, backend=backend)
    args = arguments(device, dtype=torch.float32)
    torch.testing.assert_close(*(with_gradients(f, args, reduce) for f in (compiled, aggregate)))


@on_each_device
@for_each_reduction
def test_autocast(device, reduce):
    values, *rest, weight = arguments(device, row=(3,), dtype=torch.float32)
    with torch.autocast(device, torch.bfloat16):
        narrow = values @ torch.eye(3, device=device)
        assert aggregate(narrow, *rest, reduce=reduce).dtype == narrow.dtype == torch.bfloat16
        results = [with_gradients(f, (narrow, *rest, weight), reduce) for f in (aggregate, unfused)]
    assert results[0][0].dtype == torch.float32
    torch.testing.assert_close(*results, rtol=0.02, atol=0.1)


@needs_gpu
@for_each_reduction
def test_a_graph_can_capture_it(reduce):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        args = arguments("cuda", dtype=torch.float32)
        with_gradients(aggregate, args, reduce)
    with torch.cuda.graph(graph, stream=stream):
        captured = with_gradients(aggregate, args, reduce)
    with torch.cuda.stream(stream):
        args[1].copy_(args[1].flip(0))
        graph.replay()
        torch.testing.assert_close(
            captured, with_gradients(aggregate, args, reduce), rtol=0, atol=0
        )


@on_each_device
def test_corners(device):
    def tensor(values, dtype=None):
        return torch.tensor(values, dtype=dtype, device=device)

    index, none = tensor([1, 1, 1]), tensor([], torch.int64)
    assert aggregate(tensor([1e30, 1, -1e30]), index, 2).tolist() == [0, 1]
    assert aggregate(tensor([6e4] * 3, torch.half), index, 2, reduce="mean").tolist() == [0, 6e4]
    assert aggregate(tensor([-99, -99, -98], torch.int8), index, 2, reduce="mean")[1] == -99
    assert aggregate(tensor([False, True, False]), index, 2, reduce="max").tolist() == [0, 1]
    assert aggregate(tensor([-3, -4, -3]), index, 2, reduce="max").tolist() == [0, -3]
    assert aggregate(tensor([-torch.inf] * 3), index, 2, reduce="max").tolist() == [0, -torch.inf]
    assert aggregate(tensor([1, torch.nan, 2]), index, 2, reduce="min")[1].isnan()
    assert aggregate(tensor([1.0]), none, 1, none, reduce="max").tolist() == [0]
    tied = tensor([2.0, 1, 2]).requires_grad_()
    aggregate(tied, index, 2, reduce="max").sum().backward()
    assert tied.grad.tolist() == [0.5, 0, 0.5]


@on_each_device
@for_each_reduction
@pytest.mark.parametrize("place", [1, 3])
def test_a_bad_index_is_reported(device, reduce, place):
    def step():
        with_gradients(aggregate, args, reduce)
        atomicq.torch.check()

    args = arguments(device)
    args[place][3] = 99
    with pytest.raises(IndexError, match="out of range"):
        step()
    # The scatters that were already queued have met it too.
    with contextlib.suppress(IndexError):
        atomicq.torch.check()
    args[place][3] = 0
    step()


@needs_gpu
@for_each_reduction
def test_a_bad_index_is_counted_once(reduce):
    values, index, *rest = arguments("cuda")
    index[3] = 99
    aggregate(values, index, *rest, reduce)
    with pytest.raises(IndexError, match=r"\(1 so far\)"):
        atomicq.torch.check()


def test_no_tangent_is_lost():
    x, index = torch.ones(3), torch.tensor([0, 0, 1])

    def sums(x):
        return aggregate(x, index, 2)

    def forward_over_reverse():
        leaf = x.clone().requires_grad_()
        torch.autograd.grad(sums(leaf), leaf, forward_ad.make_dual(x[:2], x[:2]))

    for attempt in (
        lambda: torch.func.jacfwd(sums)(x),
        lambda: torch.func.jacrev(sums)(x),
        lambda: torch.func.jvp(torch.vmap(sums), (x[None],), (x[None],)),
    ):
        with pytest.raises(NotImplementedError, match="aggregate"):
            attempt()
    for attempt in (
        lambda: sums(forward_ad.make_dual(x, x)),
        lambda: aggregate(x, index, 2, weight=forward_ad.make_dual(x, x)),
        forward_over_reverse,
    ):
        with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="aggregate"):
            attempt()


def test_mistakes():
    values, index, size, source, weight = arguments("cpu")
    for kind, cause, args in (
        (ValueError, "reduce must be", (values, index, size, source, None, "add")),
        (ValueError, "but values has 5", (values, index, size)),
        (ValueError, "but source has 1", (values, index, size, source[:1])),
        (ValueError, "weight has shape", (values, index, size, source, weight[:1])),
        (ValueError, "index must have one axis", (values, index[None], size, source)),
        (TypeError, "source must be a tensor", (values, index, size, "mean")),
        (TypeError, "size must be the number", (values, index, None, source)),
        (TypeError, "values must be dense", (values.detach().to_sparse(), index, size, source)),
        (TypeError, "sum of bools", (values > 0, index, size, source)),
        (TypeError, "mean of bools", (values > 0, index, size, source, None, "mean")),
        (TypeError, "source must hold integers", (values, index, size, source.float())),
    ):
        with pytest.raises(kind, match=cause):
            aggregate(*args)
