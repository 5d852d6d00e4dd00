# SPDX-License-Identifier: MIT
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import atomicq

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
FLOATS = ["f2", "f4", "f8"]


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(1)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_ordered_is_numpys_loop(rng: np.random.Generator, dtype: str) -> None:
    ufuncs: dict[str, Any] = {"add": np.add, "sub": np.subtract, "max": np.maximum}
    for index_type in ("u4", "i4", "u8", "i8"):
        index = rng.integers(0, 50, 2000).astype(index_type)
        values = (rng.random(2000) * 100).astype(dtype)
        for op, ufunc in ufuncs.items():
            target, expected = np.ones(50, dtype), np.ones(50, dtype)
            atomicq.scatter(target, index, values, op=op)
            ufunc.at(expected, index, values)
            assert target.tobytes() == expected.tobytes()


def test_mad_with_a_source_is_a_sparse_product(rng: np.random.Generator) -> None:
    index, source = rng.integers(0, 50, 2000), rng.integers(0, 7, 2000).astype("i4")
    dense, weights = rng.random((7, 19), "f"), rng.random((2000, 1), "f")
    target, expected = np.ones((50, 19), "f"), np.ones((50, 19), "f")
    atomicq.scatter(target, index, dense, weights, op="mad", source=source)
    np.add.at(expected, index, dense[source] * weights)
    assert target.tobytes() == expected.tobytes()

    for rows in (6, 0):
        with pytest.raises(IndexError, match="the index or source at position"):
            atomicq.scatter(target, index, dense[:rows], source=source)
    with pytest.raises(TypeError, match="an array as the first operand"):
        atomicq.scatter(target, index, 1, source=source)
    with pytest.raises(ValueError, match="needs 2 axes"):
        atomicq.scatter(target, index, dense[0], source=source)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
def test_narrow_indices_and_sources_keep_their_sign(dtype: str) -> None:
    rows = np.iinfo(dtype).max - np.iinfo(dtype).min + 1
    index, source = np.array([1, -1, 2]).astype(dtype), np.array([3, 4, -1]).astype(dtype)
    target, expected = np.zeros(rows, int), np.zeros(rows, int)
    atomicq.scatter(target, index, np.arange(rows), source=source, bounds="drop")
    good = (index >= 0) & (source >= 0)
    expected[index[good]] = source[good]
    assert_array_equal(target, expected)


def test_exact_rounds_once(rng: np.random.Generator) -> None:
    values = rng.standard_normal(1000) * 10.0 ** rng.integers(-20, 20, 1000)
    target = np.zeros(1)
    atomicq.scatter(target, np.zeros(1000, int), values, mode="exact")
    assert target[0] == math.fsum(values)


@pytest.mark.parametrize("shape", [(7, 3, 2), (7, 1, 2), (1, 3, 1), (1, 1, 1)])
def test_rows_slices_and_broadcasts(rng: np.random.Generator, shape: tuple[int, ...]) -> None:
    index = rng.integers(0, 3, 14)[::2]
    values = rng.integers(0, 99, shape)
    whole, expected = np.zeros((8, 4, 2), int), np.zeros((8, 4, 2), int)
    atomicq.scatter(whole[1::3, 1:], index, values)
    np.add.at(expected[1::3, 1:], index, values)
    assert_array_equal(whole, expected)


def test_transposed_operand_and_target(rng: np.random.Generator) -> None:
    index, values = rng.integers(0, 4, 9), rng.integers(0, 99, (5, 9)).T
    target, expected = np.zeros((5, 4), int).T, np.zeros((4, 5), int)
    atomicq.scatter(target, index, values)
    np.add.at(expected, index, values)
    assert_array_equal(target, expected)


@pytest.mark.parametrize("shape", [(3, 4), (2, 1, 4), (2, 3, 4, 5)])
def test_an_index_for_each_axis(rng: np.random.Generator, shape: tuple[int, ...]) -> None:
    index = tuple(rng.integers(0, size, 100) for size in shape)
    target, expected = np.zeros(shape, int), np.zeros(shape, int)
    atomicq.scatter(target, index, 1)
    np.add.at(expected, index, 1)
    assert_array_equal(target, expected)


def test_cmpswap_with_old_values_and_a_mask() -> None:
    table, old = np.zeros(3, int), np.full(4, -1)
    index, mask = np.array([1, 99, 1, 2]), np.array([True, False, True, True])
    atomicq.scatter(table, index, 0, np.arange(5, 9), op="cmpswap", old=old, mask=mask)
    assert (table.tolist(), old.tolist()) == ([0, 5, 8], [0, -1, 5, 0])


def test_gather_from_read_only_memory() -> None:
    old = np.zeros(2, "u1")
    atomicq.scatter(np.frombuffer(b"abc", "u1"), np.array([2, 0]), op="load", old=old)
    assert old.tobytes() == b"ca"


def test_bool_add_is_or() -> None:
    seen = np.zeros(3, bool)
    atomicq.scatter(seen, np.array([2, 2, 0]), True)
    assert seen.tobytes() == b"\1\0\1"


@pytest.mark.parametrize("dtype", FLOATS)
def test_constants_round_as_numpy_does(rng: np.random.Generator, dtype: str) -> None:
    edges = [0.0, -0.0, math.inf, -1e300, 5e-324, 2.0**-25, 1 + 2.0**-11, 65520, 3]
    target = np.zeros(1, dtype)
    for number in [*edges, *(rng.standard_normal(300) * 10.0 ** rng.integers(-46, 9, 300))]:
        atomicq.scatter(target, None, number, op="exchange")
        with np.errstate(over="ignore"):
            assert target.tobytes() == np.array(number, dtype).tobytes()


def test_bad_indices_are_skipped() -> None:
    target, index = np.zeros(2, int), np.array([0, -1, 2, 1])
    with pytest.raises(IndexError, match="position 1"):
        atomicq.scatter(target, index, 1)
    atomicq.scatter(target, index, 1, bounds="drop")
    assert target.tolist() == [2, 2]


def test_empty_arrays() -> None:
    target = np.ones(2)
    atomicq.scatter(target, np.zeros(0, int), np.zeros(0))
    assert target.tolist() == [1, 1]
    with pytest.raises(IndexError):
        atomicq.scatter(np.zeros(0), np.zeros(1, int), 1)


def test_a_tuple_on_an_empty_target() -> None:
    atomicq.scatter(np.zeros((0, 3)), ([0], [0]), 1.0, bounds="drop")
    with pytest.raises(IndexError):
        atomicq.scatter(np.zeros((0, 3)), ([0], [0]), 1.0)


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 2)])
def test_each_index_of_a_tuple_has_its_own_bounds(shape):
    target = np.zeros(shape, int)[::-1]
    with pytest.raises(IndexError, match=r"position 1 .*3 skipped"):
        atomicq.scatter(target, ([1, 0, 1, 1 << 62], [2, 3, -1, 0]), 1)
    assert target[1, 2].all()
    assert target.sum() == target[1, 2].size


def test_lists_and_numpys_scalars():
    seen, sums = np.zeros(2, bool), np.zeros((2, 2), "f")
    atomicq.scatter(seen, 1, np.True_)
    atomicq.scatter(sums, [[0, 1], [1, 1]], [1, 2.5], mask=[True, False])
    atomicq.scatter(sums, range(1), np.int8(3))
    atomicq.scatter(sums, [], [1, 1], mask=[])
    atomicq.scatter(sums, np.int64(1), np.array([1, 2], "i2"))
    assert (seen.tolist(), sums.tolist()) == ([False, True], [[4, 5.5], [2, 4.5]])


def test_files_that_are_mapped_read_only(tmp_path):
    np.save(tmp_path / "index.npy", np.array([1, 0, 1]))
    index = np.load(tmp_path / "index.npy", mmap_mode="r")
    sums, got = np.zeros(2, int), np.zeros(3, int)
    atomicq.scatter(sums, index, index)
    atomicq.scatter(index[::-1], index, op="load", old=got)
    assert (sums.tolist(), got.tolist()) == ([0, 2], [0, 1, 0])


@pytest.mark.parametrize("kinds", ["i8,i8,i8,i8", "u1,>i4,>i4,>i4", "u1,i4,i4,i4"])
def test_the_columns_of_one_table(kinds):
    table = np.array([(0, 1, 10, 7), (0, 2, 20, 7), (1, 3, 30, 7)], kinds)
    atomicq.scatter(table["f2"], table["f0"], table["f1"], old=table["f3"])
    assert table.tolist() == [(0, 1, 13, 10), (0, 2, 23, 11), (1, 3, 30, 20)]


def test_an_input_is_read_as_it_was_before_the_call():
    target = np.array([1, 2, 0])
    atomicq.scatter(target, target, target)
    assert target.tolist() == [1, 3, 2]
    atomicq.scatter(target, [2, 0, 1], op="load", old=target)
    assert target.tolist() == [2, 1, 3]


def test_bfloat16():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    target = np.zeros((2, 2), bfloat16)[:, ::-1]
    atomicq.scatter(target, [0, 0, 0], np.array([[256], [1], [1]], bfloat16), mode="exact")
    atomicq.scatter(target, [1], [0.5, 3])
    atomicq.scatter(target, [1], bfloat16(1))
    assert target.tolist() == [[258, 258], [1.5, 4]]


def test_jax_arrays_are_only_read():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        ones, target = jax.numpy.ones(2), np.zeros((2, 2, 2), "f")
        with pytest.raises(TypeError, match="the target is an immutable jax"):
            atomicq.scatter(ones, [0], 1.0)
        with pytest.raises(TypeError, match="old is an immutable jax"):
            atomicq.scatter(np.ones(2, "f"), None, 1.0, old=ones)
        atomicq.scatter(target, [1], ones)
        # JAX's own integers have 32 bits. Untouched pages take no memory.
        large = np.zeros((65537, 65536, 1), "u1")
        atomicq.scatter(large, (jax.numpy.array([65536]), 5), 1)
    assert large[[0, 65536], 5, 0].tolist() == [0, 1]
    assert (ones.tolist(), target.sum(axis=(1, 2)).tolist()) == ([1, 1], [0, 4])


def test_any_dlpack_producer():
    class Producer:
        def __init__(self, array):
            self.array, self.__dlpack_device__ = array, array.__dlpack_device__

        def __dlpack__(self, stream):
            return self.array.__dlpack__(stream=stream)

    target, index = np.zeros(2, int), np.array([1, 1, 0])
    atomicq.scatter(Producer(target), Producer(index), 2)
    with pytest.raises(TypeError, match="an index needs a copy"):
        atomicq.scatter(target, Producer(index[::-1]), 2)
    assert target.tolist() == [2, 4]


def test_calls_at_exit():
    program = """if True:
        import atexit, numpy, atomicq
        targets = numpy.zeros((50, 1), int)
        atexit.register(lambda: print(targets.sum()))
        atexit.register(lambda: [atomicq.scatter(t, None, 1) for t in targets])
        [atomicq.scatter(t, None, 1) for t in targets[:20]]
    """
    assert subprocess.check_output([sys.executable, "-c", program]) == b"70\n"


@pytest.mark.parametrize("library", ["/nowhere/libatomicq.so", "libm.so.6"])
def test_a_wrong_library_is_named(library):
    environment = {**os.environ, "ATOMICQ_LIBRARY": library}
    command = [sys.executable, "-c", "import atomicq"]
    error = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert "ImportError: cannot load libatomicq" in error
    assert library in error


def test_mistakes_change_nothing() -> None:
    target, index = np.zeros(4, "i1"), np.arange(4)
    mistakes: list[tuple[type[Exception], str, tuple[Any, ...], dict[str, Any]]] = [
        (TypeError, "the target must be an array, not a list", ([0], index, 1), {}),
        (TypeError, "old must be an array", (target, index, 1), {"old": [0] * 4}),
        (TypeError, "an index must be an array or hold real .* a view", (target, slice(2), 1), {}),
        (TypeError, "an index cannot be made an array", (target, [[0], [0, 1]], 1), {}),
        (TypeError, "first operand must be an array or hold", (target, index, None), {}),
        (TypeError, "first operand must be an array or hold", (target, index, 1j), {}),
        (TypeError, "first operand must be an array or hold", (target, index, "1"), {}),
        (TypeError, "first operand has floats", (target, [0], [1.5]), {}),
        (TypeError, "op must be a str", (target, index, 1), {"op": np.add}),
        (TypeError, "at most 2 operands", (target, index, 1, 1, 1), {}),
        (TypeError, "elements must be", (np.zeros(4, "m8[s]"), index, 1), {}),
        (TypeError, "elements must be", (np.zeros(4, "V2"), index, 1), {}),
        (OverflowError, "out of range for int8", (target, [0], [128]), {}),
        (OverflowError, "out of range for u64", (np.zeros(4, "u8"), index, -1), {}),
        (OverflowError, "out of range for i64", (np.zeros(4, "i8"), index, 1 << 63), {}),
        (OverflowError, "out of range for bool", (np.zeros(4, bool), index, 2), {}),
        (ValueError, "sub is not defined on bool", (np.zeros(4, bool), index, 1), {"op": "sub"}),
        (ValueError, "at least one axis", (np.zeros(()), None, 1), {}),
        (ValueError, "do not broadcast", (target.reshape(2, 2, 1), ([0, 1], [0, 1, 1]), 1), {}),
        (ValueError, "does not broadcast", (target.reshape(2, 2), ([0, 1], [0, 1, 1]), 1), {}),
        (ValueError, "elements that overlap", (as_strided(target, (2, 3), (1, 1)), [0], 1), {}),
        (TypeError, "integers, not f64", (target, np.zeros(4), 1), {}),
        (TypeError, "integers, not bool", (target, np.zeros(4, bool), 1), {}),
        (TypeError, "holds i8, but the first operand has i64", (target, index, index), {}),
        (TypeError, "1.5 cannot be an operand", (target, index, 1.5), {}),
        (TypeError, "takes 1 operand", (target, index), {}),
        (TypeError, "the mask must hold bools", (target, index, 1), {"mask": index}),
        (TypeError, "elements must be", (np.zeros(4, complex), index, 1), {}),
        (OverflowError, "128 is out of range", (target, index, 128), {}),
        (ValueError, "plus", (target, index, 1), {"op": "plus"}),
        (ValueError, "float add only", (target, index, 1), {"mode": "exact"}),
        (ValueError, "does not broadcast", (target, index, np.ones(3, "i1")), {}),
        (ValueError, "one for each", (target, (index, index), 1), {}),
        (ValueError, "read-only", (np.broadcast_to(target, 4), index, 1), {}),
        (ValueError, "of shape", (target, index, 1), {"old": np.ones(3, "i1")}),
        (ValueError, "overlaps", (target[::-1], index, 1), {"old": target}),
        (ValueError, "overlaps", (target[:3], index[:3], 1), {"old": target[1:]}),
    ]
    for kind, cause, arguments, keywords in mistakes:
        with pytest.raises(kind, match=cause):
            atomicq.scatter(*arguments, **keywords)
    assert not target.any()


def test_arrays_are_not_kept_alive() -> None:
    target = np.zeros(4)
    references = sys.getrefcount(target)
    atomicq.scatter(target, None, 1)
    atomicq.scatter(target, [0, 0, 0, 0], target)
    with pytest.raises(ValueError, match="plus"):
        atomicq.scatter(target, None, 1, op="plus")
    assert sys.getrefcount(target) == references


@pytest.mark.parametrize("size", [8, 50_000])
def test_threads_lose_nothing(size: int) -> None:
    target = np.zeros(size, int)
    with ThreadPoolExecutor(4) as pool:
        views = (target, target, target[::-1])
        list(pool.map(lambda n: atomicq.scatter(views[n % 3], None, n), range(600)))
    assert (target == sum(range(600))).all()


def test_constants_that_print_alike() -> None:
    target = np.zeros(1)
    with np.printoptions(legacy="1.21"):
        for constant in (0.1, np.float32(0.1)):
            atomicq.scatter(target, None, constant, op="exchange")
            assert target[0] == float(constant)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork() -> None:
    target = np.zeros(1, int)
    atomicq.scatter(target, None, 1)
    if not (child := os.fork()):
        try:
            atomicq.scatter(target, None, 1)
        finally:
            os._exit(int(target[0]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
