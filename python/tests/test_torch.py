# SPDX-License-Identifier: MIT
import pytest

import atomicq

torch = pytest.importorskip("torch")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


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


def test_a_lazy_negation_is_refused() -> None:
    target, index, z = torch.zeros(2), torch.tensor([0, 1]), torch.tensor([1j, 2j])
    atomicq.scatter(target, index, z.imag)
    with pytest.raises(ValueError, match="negation"):
        atomicq.scatter(target, index, z.conj().imag)
    assert target.tolist() == [1, 2]


def test_gradients_are_not_lost_silently() -> None:
    weights = torch.zeros(2, requires_grad=True)
    with torch.no_grad():
        atomicq.scatter(weights, None, 1)
    with pytest.raises(ValueError, match="no gradients"):
        atomicq.scatter(weights, None, 1)
    with pytest.raises(ValueError, match="no gradients"):
        atomicq.scatter(torch.zeros(2), torch.tensor([0, 1]), weights)
    assert weights.tolist() == [1, 1]


@needs_gpu
def test_devices_cannot_be_mixed() -> None:
    with pytest.raises(ValueError, match="another device"):
        atomicq.scatter(torch.zeros(2, device="cuda"), torch.tensor([0]), 1)


@needs_gpu
def test_it_queues_on_the_current_stream() -> None:
    target = torch.zeros(4, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        atomicq.scatter(target, None, 2, op="mul", bounds="drop")
        torch.cuda._sleep(100_000_000)
        target += 3
        atomicq.scatter(target, None, 2, op="mul", bounds="drop")
        assert not torch.cuda.current_stream().query()
        assert target.tolist() == [6] * 4


@needs_gpu
def test_a_graph_can_capture_it() -> None:
    target, index = torch.zeros(4, device="cuda"), torch.tensor([3, 3, 0], device="cuda")
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        atomicq.scatter(target, index, 1, bounds="drop")
    with torch.cuda.graph(graph, stream=stream):
        atomicq.scatter(target, index, 1, bounds="drop")
    index[2] = 1
    graph.replay()
    graph.replay()
    assert target.tolist() == [1, 2, 0, 6]
