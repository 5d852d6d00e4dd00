# SPDX-License-Identifier: MIT
"""scatter() on PyTorch's tensors."""

import doctest
from pathlib import Path

import numpy as np
import pytest
from devices import on_each_device, torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

import atomicq


@on_each_device
@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "bfloat16", "float32", "float64"])
def test_ordered_is_a_plain_loop(device: str, dtype: str) -> None:
    torch.manual_seed(1)
    index = torch.randint(0, 20, (5000,))
    values = (torch.randn(5000) * 10).to(getattr(torch, dtype))
    expected = torch.zeros(20, dtype=values.dtype)
    target = expected.to(device, copy=True)
    atomicq.scatter(target, index.to(device), values.to(device))
    for slot, value in zip(index.tolist(), values, strict=True):
        expected[slot] += value
    assert torch.equal(target.cpu(), expected)


@on_each_device
def test_rows_of_a_slice(device: str) -> None:
    index = torch.tensor([2, 0, 2], dtype=torch.int32, device=device)
    values = torch.arange(12.0, device=device).reshape(4, 3).T
    whole, expected = torch.zeros(3, 6, device=device), torch.zeros(3, 6, device=device)
    atomicq.scatter(whole[:, 1:5], index, values, mode="unordered")
    expected[:, 1:5].index_add_(0, index, values)
    assert torch.equal(whole, expected)


@on_each_device
def test_a_bad_index_leaves_the_device_usable(device: str) -> None:
    target = torch.zeros(2, dtype=torch.bfloat16, device=device)
    with pytest.raises(IndexError, match="position 1"):
        atomicq.scatter(target, torch.tensor([1, 2], device=device), 1.5)
    assert (target + 1).tolist() == [1, 2.5]


@on_each_device
def test_views_of_one_address_are_told_apart(device: str) -> None:
    target, values = torch.zeros(4, device=device), torch.arange(1.0, 5.0, device=device)
    index = torch.tensor([0, 1, 1, 3], device=device)
    atomicq.scatter(target, index[:2], values[:2])
    atomicq.scatter(target, index[:2], values[::2])
    atomicq.scatter(target[::2], index[:2], values[:2])
    atomicq.scatter(target, index[:3], values[:3])
    atomicq.scatter(target, index.view(torch.int32)[:2], values[:2])
    atomicq.scatter(target, index[::3], values[:2])
    assert target.tolist() == [8, 10, 2, 2]
    with pytest.raises(TypeError):
        atomicq.scatter(target.view(torch.int32), index[:2], values[:2])


@on_each_device
def test_tensors_that_need_a_copy(device):
    target = torch.zeros(2, 2, 3, 2, device=device).permute(0, 1, 3, 2)
    expected, values = target.clone(), torch.arange(3.0, device=device)
    index = (torch.tensor([[0], [1]], device=device), torch.tensor([1, 1], device=device))
    atomicq.scatter(target, index, values)
    atomicq.scatter(target, [[1], [0]], [[1], [2]])
    expected.index_put_(index, values, accumulate=True)
    assert torch.equal(target, expected + torch.tensor([[1], [2]], device=device))


def test_a_lazy_negation_counts():
    target, index, z = torch.zeros(2), torch.tensor([0, 1]), torch.tensor([1j, 2j])
    atomicq.scatter(target, index, z.conj().imag)
    atomicq.scatter(z.conj().imag, index, 5)
    assert (target.tolist(), z.tolist()) == ([-1, -2], [-4j, -3j])


def test_subclasses():
    class Plain(torch.Tensor):
        pass

    target, index = torch.zeros(2), torch.tensor([1, 1])
    atomicq.scatter(target.as_subclass(Plain), index.as_subclass(Plain), np.ones(2, "f"))
    assert target.tolist() == [0, 2]
    pair = TwoTensor(torch.zeros(2), torch.ones(2))
    with pytest.raises(TypeError, match="the target is a TwoTensor"):
        atomicq.scatter(pair, index, 1)


@on_each_device
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_edge_index(device):
    edges = pytest.importorskip("torch_geometric").EdgeIndex([[0, 1, 2], [1, 2, 1]], device=device)
    degrees = torch.zeros(3, device=device)
    atomicq.scatter(degrees, edges[1], 1)
    assert degrees.tolist() == [0, 2, 1]


def test_tensors_with_no_dense_memory_are_refused():
    target = torch.zeros(2)
    zero = torch._efficientzerotensor(4)
    freed = torch.ones(1 << 20)[-2:]
    freed.untyped_storage().resize_(0)
    for values in (target.to_sparse(), target.to("meta"), zero[:2], zero[2:], freed):
        with pytest.raises(TypeError, match="pass a plain"):
            atomicq.scatter(target, None, values)
    with pytest.raises(TypeError, match="pass a plain"):
        torch.vmap(lambda x: atomicq.scatter(target, None, x) or x)(torch.ones(3, 2))
    with pytest.raises(TypeError, match="pass a plain"):
        torch.func.functionalize(lambda x: atomicq.scatter(x[1:], None, 1))(target)
    assert not target.any()


@pytest.mark.parametrize("kind", ["target", "old", "bad index", "list"])
def test_autograd_notices_a_change(kind):
    weights, saved = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (weights * saved).sum()
    atomicq.scatter(saved, None, op="load", old=torch.empty(2))
    loss.backward(retain_graph=True)
    if kind == "old":
        atomicq.scatter(torch.zeros(2), None, 1, old=saved)
    elif kind == "bad index":
        with pytest.raises(IndexError):
            atomicq.scatter(saved, torch.tensor([0, 2]), 1)
    else:
        atomicq.scatter(saved, [0] if kind == "list" else None, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def counted(index):
    counts = torch.zeros(2)
    atomicq.scatter(counts, index, 1)
    return counts


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_no_trace_leaves_it_out():
    index = torch.tensor([0, 1])
    for trace in (lambda: torch.jit.trace(counted, index), lambda: make_fx(counted)(index)):
        with pytest.raises(ValueError, match="a trace cannot record atomicq"):
            trace()
    compiled = torch.compile(counted, backend="aot_eager")
    assert [compiled(each).tolist() for each in (index, index * 0)] == [[1, 1], [2, 0]]


def test_dynamo_does_not_see_the_copies():
    graphs = []
    target = torch.zeros(2, 2, 2).transpose(1, 2)
    scatter = torch.compile(atomicq.scatter, backend=lambda graph, _: graphs.append(graph) or graph)
    scatter(target, ([1], [0]), 1)
    assert (target.sum(), graphs) == (2, [])


def test_gradients_are_not_lost_silently() -> None:
    weights = torch.zeros(2, requires_grad=True)
    with torch.no_grad():
        atomicq.scatter(weights, None, 1)
    with pytest.raises(ValueError, match="no gradients"):
        atomicq.scatter(weights, None, 1)
    with pytest.raises(ValueError, match="no gradients"):
        atomicq.scatter(torch.zeros(2), torch.tensor([0, 1]), weights)
    with forward_ad.dual_level(), pytest.raises(ValueError, match="no gradients"):
        atomicq.scatter(torch.zeros(2), None, forward_ad.make_dual(torch.ones(2), torch.ones(2)))
    assert weights.tolist() == [1, 1]


def test_the_manual():
    page = Path(__file__).parents[2] / "docs/python.md"
    if not page.exists():
        pytest.skip("these tests were copied without the manual")
    outcome = doctest.testfile(str(page), module_relative=False)
    assert outcome.attempted
    assert not outcome.failed
