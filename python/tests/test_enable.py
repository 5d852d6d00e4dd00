# SPDX-License-Identifier: MIT
import subprocess
import sys

import pytest
from devices import needs_gpu, on_each_device, torch

import atomicq.torch

BIG = 2.0**60


@pytest.fixture(autouse=True)
def _disabled_afterwards():
    atomicq.torch.fallbacks.clear()
    yield
    atomicq.torch.disable()


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def gradient(read):
    def sums(zeros, index, values):
        zeros.requires_grad_()
        return torch.autograd.grad(read(zeros, index), zeros, values)[0]

    return sums


SUMS = {
    "index_add": lambda t, i, v: t.index_add(0, i, v),
    "index_add_ on axis 1": lambda t, i, v: t.T.index_add_(1, i, v.T).T,
    "scatter_add_": lambda t, i, v: t.scatter_add_(0, i[:, None].expand_as(v), v),
    "scatter_add of elements": lambda t, i, v: t.scatter_add(0, i[:, None].repeat(1, 2), v),
    "scatter_reduce": lambda t, i, v: t.scatter_reduce(0, i[:, None].expand_as(v), v, "sum"),
    "index_put_": lambda t, i, v: t.index_put_((i,), v, accumulate=True),
    "embedding": gradient(lambda t, i: torch.nn.functional.embedding(i, t)),
    "index_select": gradient(lambda t, i: t.index_select(0, i)),
    "gather": gradient(lambda t, i: t.gather(0, i[:, None].expand(-1, 2))),
    "indexing": gradient(lambda t, i: t[i]),
}


def cancelling_sum(name="index_add", device="cpu", index=(1, 1, 1)):
    values = torch.tensor([[BIG] * 2, [1] * 2, [-BIG] * 2], device=device)
    target, index = torch.zeros(2, 2, device=device), torch.tensor(index, device=device)
    return SUMS[name](target, index, values).sum().item() / 2


@on_each_device
@pytest.mark.parametrize("name", SUMS)
def test_sums_are_exact(device, name):
    with atomicq.torch.enable():
        assert cancelling_sum(name, device) == 1
    assert not atomicq.torch.fallbacks


def test_switching():
    assert cancelling_sum() == 0
    atomicq.torch.enable()
    atomicq.torch.enable()
    with atomicq.torch.enable("ordered"):
        assert cancelling_sum() == 0
    assert cancelling_sum() == 1
    atomicq.torch.disable()
    assert cancelling_sum() == 0
    with pytest.raises(ValueError, match="mode must be"):
        atomicq.torch.enable("fast")


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
def test_another_override_is_put_back():
    with torch.library._scoped_library("aten", "IMPL") as theirs:
        theirs.impl("index_add", lambda target, *_: target + 7, "CPU")
        with atomicq.torch.enable():
            assert cancelling_sum() == 1
        assert cancelling_sum() == 14


def test_dynamo_does_not_see_the_kernels():
    graphs = []

    @torch.compiler.disable(recursive=False)
    def eager(target, index):
        return target.index_add(0, index, target)

    compiled = torch.compile(lambda *x: eager(*x), backend=lambda g, _: graphs.append(g) or g)
    with atomicq.torch.enable():
        assert compiled(torch.ones(2), torch.tensor([1, 1])).tolist() == [1, 3]
    assert not graphs


def test_targets_that_overlap():
    x, index = torch.arange(1.0, 5.0), torch.tensor([1, 2, 2])
    woven = torch.zeros(20).as_strided((3, 2), (2, 3))
    with atomicq.torch.enable():
        x[:3].scatter_reduce_(0, index, x[1:], "sum", include_self=False)
        woven.index_add_(0, index, torch.ones(3, 2))
    assert (x.tolist(), woven.tolist()) == ([1, 2, 7, 4], [[0, 0], [1, 1], [2, 2]])


@on_each_device
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax"])
def test_the_good_indices_are_applied(device, reduce):
    target = torch.full((2, 3, 4), 7, dtype=torch.float16, device=device)
    index = torch.tensor([0, 9, 0], device=device)[:, None].expand(2, 3, 4)
    with pytest.raises(IndexError, match=r"\(1 "), atomicq.torch.enable():
        target.scatter_reduce_(1, index, torch.full_like(target, 3), reduce, include_self=False)
    assert (target[:, 0] == {"sum": 6, "prod": 9}.get(reduce, 3)).all()
    assert (target[:, 1:] == 7).all()


def test_deterministic_mode_is_never_unordered(deterministic):
    with atomicq.torch.enable("unordered"):
        assert cancelling_sum() == 1


@needs_gpu
@pytest.mark.parametrize("name", ["index_add", "scatter_add_", "index_put_"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_compiled_model_in_deterministic_mode(deterministic, name, monkeypatch):
    monkeypatch.setitem(SUMS, name, torch.compile(SUMS[name], fullgraph=True))
    with atomicq.torch.enable():
        assert cancelling_sum(name, "cuda") == 1


def test_other_forms_are_counted():
    target, index = torch.ones(2, dtype=torch.complex64), torch.tensor([1, 1])
    with atomicq.torch.enable():
        target[index] = 2j
        assert target.scatter_reduce(0, index, target, "prod").tolist() == [1, -4]
    assert atomicq.torch.fallbacks == {("scatter_reduce.two", "torch.complex64"): 1}


@on_each_device
def test_index_put_places_axes_as_pytorch_does(device):
    torch.manual_seed(1)
    target = torch.zeros(3, 4, 5, 2, device=device)
    i, j = torch.randint(-3, 3, (2, 1)), torch.randint(-2, 2, (6,), device=device)
    mask = torch.rand(4, 5, device=device) < 0.5
    for indices in (
        [None, i, j],
        [i, None, j],
        [None, None, j],
        [None, mask],
        [j[:1], mask],
        [i[0, 0]],
    ):
        shape = torch.ops.aten.index(target, indices).shape
        for values in (torch.randint(9, shape).to(target), torch.tensor(2.0)):
            expected = torch.ops.aten.index_put(target, indices, values, True)
            with atomicq.torch.enable():
                assert torch.equal(
                    torch.ops.aten.index_put(target, indices, values, True), expected
                )
    assert not atomicq.torch.fallbacks


@on_each_device
def test_a_mean_counts_past_its_types_precision(device):
    values = torch.full((70_000,), 0.5, dtype=torch.float16, device=device)
    index = torch.zeros_like(values, dtype=torch.int64)
    with atomicq.torch.enable():
        mean = values.new_ones(2).scatter_reduce(0, index, values, "mean", include_self=False)
    assert mean.tolist() == [0.5, 1]


@on_each_device
def test_a_product_may_pass_its_types_range_on_the_way(device):
    values = torch.tensor([1024, 1024, 1 / 1024], dtype=torch.float16, device=device)
    with atomicq.torch.enable():
        assert values.new_ones(1).scatter_reduce(0, (values < 0).long(), values, "prod") == 1024


@on_each_device
@pytest.mark.parametrize("name", list(SUMS)[:6])
@pytest.mark.parametrize("bad", [2, -3, 1 << 62])
def test_a_bad_index_is_reported_once(device, name, bad):
    with pytest.raises(atomicq.torch.BadIndexError, match="out of range"), atomicq.torch.enable():
        cancelling_sum(name, device, (0, bad, 1))
    with atomicq.torch.enable():
        assert cancelling_sum(name, device) == 1


@needs_gpu
def test_a_later_call_reports_a_bad_index_and_none_waits():
    target, index = torch.zeros(2, device="cuda"), torch.tensor([0, 2], device="cuda")
    ones, good = torch.ones(2, device="cuda"), index // 2
    atomicq.torch.enable()
    target.index_add_(0, good, ones)
    torch.cuda._sleep(200_000_000)
    target.index_add_(0, index, ones)
    assert not torch.cuda.current_stream().query()
    assert target.tolist() == [2, 1]
    with pytest.raises(IndexError, match="an earlier scatter"):
        target.index_add_(0, good, ones)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), atomicq.torch.enable():
        target.index_add_(0, index, ones)
    atomicq.torch.check()
    graph.replay()
    with pytest.raises(IndexError):
        atomicq.torch.check()
    assert target.tolist() == [3, 1]


@needs_gpu
def test_a_bad_index_in_the_last_call_is_reported_at_exit():
    program = """if True:
        import atomicq, torch
        atomicq.torch.enable()
        ones = torch.ones(1, device="cuda")
        torch.zeros_like(ones).index_add_(0, ones.long(), ones)
    """
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "BadIndexError" in result.stderr


@on_each_device
@pytest.mark.parametrize("layer", ["GCNConv", "SAGEConv", "GATConv"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_graph_network_trains_alike(device, layer, scatters):
    layers = pytest.importorskip("torch_geometric").nn

    def train():
        torch.manual_seed(1)
        model = getattr(layers, layer)(8, 5).to(device)
        x, edges = torch.randn(300, 8).to(device), torch.randint(300, (2, 20_000)).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(x, edges).square().mean().backward()
            optimizer.step()
        return torch.cat([each.detach().flatten() for each in model.parameters()])

    expected = train()
    with atomicq.torch.enable():
        first, second = train(), train()
    torch.testing.assert_close(first, expected)
    assert torch.equal(first, second)
    assert scatters
    assert not atomicq.torch.fallbacks
