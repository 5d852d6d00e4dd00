# SPDX-License-Identifier: MIT
"""scatter() with streams, graphs, allocators, and other libraries' arrays."""

import ctypes
import mmap
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from devices import needs_gpu, torch

import atomicq

pytestmark = needs_gpu


def test_devices_cannot_be_mixed() -> None:
    with pytest.raises(ValueError, match="another device"):
        atomicq.scatter(torch.zeros(2, device="cuda"), torch.tensor([0]), 1)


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


def test_a_graph_can_capture_it() -> None:
    target, index = torch.zeros(4, device="cuda"), torch.tensor([3, 3, 0], device="cuda")
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        atomicq.scatter(target, index, 1, bounds="drop")
    with torch.cuda.graph(graph, stream=stream):
        with pytest.raises(ValueError, match="cannot wait"):
            atomicq.scatter(target, index, 1)
        atomicq.scatter(target, index, 1, bounds="drop")
    index[2] = 1
    graph.replay()
    graph.replay()
    assert target.tolist() == [1, 2, 0, 6]


def test_graphs_replay_side_by_side():
    def capture():
        index = torch.randint(1 << 16, (1 << 20,), device="cuda")
        values = torch.randint(8, index.shape, device="cuda").float()
        expected = torch.zeros(1 << 16, device="cuda").index_add_(0, index, values)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            target = torch.zeros_like(expected)
            atomicq.scatter(target, index, values, bounds="drop")
        return graph, torch.cuda.Stream(), target, expected, index, values

    captures = [capture(), capture()]
    for _ in range(50):
        for graph, stream, *_ in captures:
            with torch.cuda.stream(stream):
                torch.cuda._sleep(200_000)
                graph.replay()
        torch.cuda.synchronize()
        assert all(torch.equal(each[2], each[3]) for each in captures)


class Producer:
    """Another library's array, which is ready once its own stream has got that far."""

    def __init__(self, tensor, stream):
        self.tensor, self.stream = tensor, stream
        self.__dlpack_device__ = tensor.__dlpack_device__

    def __dlpack__(self, stream):
        consumer = torch.cuda.default_stream() if stream == 1 else torch.cuda.ExternalStream(stream)
        consumer.wait_stream(self.stream)
        return torch.utils.dlpack.to_dlpack(self.tensor)


@pytest.mark.parametrize("foreign", ["target", "values", "target and values"])
def test_each_library_is_told_the_stream(foreign):
    current, other = torch.cuda.Stream(), torch.cuda.Stream()
    target, values = torch.zeros(1, device="cuda"), torch.zeros(1, device="cuda")
    index = torch.zeros(1, dtype=torch.int32, device="cuda")
    # The first round loads the kernels, which may wait for the whole GPU.
    for number in (0, 1):
        torch.cuda.synchronize()
        with torch.cuda.stream(other if "values" in foreign else current):
            torch.cuda._sleep(200_000_000 * number + 1)
            values.fill_(number)
        with torch.cuda.stream(current):
            atomicq.scatter(
                *(Producer(x, other) if "target" in foreign else x for x in (target, index)),
                Producer(values, other) if "values" in foreign else values,
                bounds="drop",
            )
        assert current.query()
    assert target.tolist() == [1]


def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        target, values = cupy.zeros((3, 2, 2), "f"), cupy.arange(4, dtype="f")
        atomicq.scatter(target[::-1], cupy.array([0, 0]), values[:2], mode="exact")
        atomicq.scatter(target, ([0], [1]), values[::-2])
        with pytest.raises(IndexError, match="position 1"):
            atomicq.scatter(target, [1, 3], 7)
        assert target.reshape(3, 4).tolist() == [[0, 0, 3, 1], [7] * 4, [0, 2, 0, 2]]


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX finds no GPU")
    target, values = torch.zeros(2, 2, 2, device="cuda"), jax.numpy.arange(2.0)
    atomicq.scatter(target, jax.numpy.array([1, 1]), values)
    with pytest.raises(TypeError, match="immutable"):
        atomicq.scatter(values, None, 1)
    assert target.flatten().tolist() == [0, 0, 0, 0, 0, 2, 0, 2]


def test_an_address_that_the_gpu_has_given_up():
    size = 1 << 26
    target = torch.zeros(size, dtype=torch.uint8, device="cuda")
    atomicq.scatter(target, None, 1)
    address = target.data_ptr()
    del target
    torch.cuda.empty_cache()
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_void_p
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    mapped = libc.mmap(ctypes.c_void_p(address), size, 3, flags, -1, ctypes.c_long(0))
    target = torch.frombuffer((ctypes.c_uint8 * size).from_address(mapped), dtype=torch.uint8)
    atomicq.scatter(target, None, 1)
    assert target.min() == target.max() == 1


def test_threads_get_their_own_errors():
    def skipped(bad):
        with torch.cuda.stream(torch.cuda.Stream()), pytest.raises(IndexError) as error:
            atomicq.scatter(torch.zeros(1, device="cuda"), torch.arange(bad + 1).cuda(), 1)
        return f"({bad} skipped" in str(error.value)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(skipped, range(1, 200)))


def test_scratch_is_pytorchs():
    target = torch.zeros(1 << 20, device="cuda")
    index = torch.randint(1 << 20, (1 << 24,), device="cuda")
    held = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    atomicq.scatter(target, index, 1)
    assert torch.cuda.max_memory_allocated() > held + len(index)
    assert torch.cuda.memory_allocated() == held


@pytest.mark.parametrize("allocator", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_the_other_allocators(allocator):
    program = """if True:
        import atomicq, torch
        def count():
            target = torch.zeros(1 << 24, device="cuda")
            index = torch.arange(1 << 16, device="cuda")
            atomicq.scatter(target, index * 7919 % len(target), 1, bounds="drop")
            return target.sum()
        eager, graph = count(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            captured = count()
        graph.replay()
        assert eager == captured == 1 << 16
    """
    environment = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": allocator}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
