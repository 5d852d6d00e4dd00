# SPDX-License-Identifier: MIT
import doctest
import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import atomicq
from atomicq._once import made_once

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
    if shape[1:] in ((1, 2), (3, 1)):
        with pytest.raises(ValueError, match="not evenly strided"):
            atomicq.scatter(whole[1::3, 1:], index, values)
        return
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


def test_mistakes_change_nothing() -> None:
    target, index = np.zeros(4, "i1"), np.arange(4)
    mistakes: list[tuple[type[Exception], str, tuple[Any, ...], dict[str, Any]]] = [
        (TypeError, "supports DLPack, not list", (target, [0], 1), {}),
        (TypeError, "integers, not f64", (target, np.zeros(4), 1), {}),
        (TypeError, "integers, not bool", (target, np.zeros(4, bool), 1), {}),
        (TypeError, "holds i8, but an array has i64", (target, index, index), {}),
        (TypeError, "1.5 cannot be an operand", (target, index, 1.5), {}),
        (TypeError, "takes 1 operand", (target, index), {}),
        (TypeError, "the mask must hold bools", (target, index, 1), {"mask": index}),
        (TypeError, "elements must be", (np.zeros(4, complex), index, 1), {}),
        (OverflowError, "128 is out of range", (target, index, 128), {}),
        (ValueError, "plus", (target, index, 1), {"op": "plus"}),
        (ValueError, "float add only", (target, index, 1), {"mode": "exact"}),
        (ValueError, "does not broadcast", (target, index, np.ones(3, "i1")), {}),
        (ValueError, "negative stride", (target, index[::-1], 1), {}),
        (ValueError, "must have one axis", (target, index.reshape(2, 2), 1), {}),
        (ValueError, "one for each", (target, (index, index), 1), {}),
        (ValueError, "read-only", (np.broadcast_to(target, 4), index, 1), {}),
        (ValueError, "of shape", (target, index, 1), {"old": np.ones(3, "i1")}),
        (ValueError, "overlaps", (target, index, target), {}),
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
    assert sys.getrefcount(target) == references


def test_threads_lose_nothing() -> None:
    target = np.zeros(8, int)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: atomicq.scatter(target, None, n), range(1000)))
    assert target.tolist() == [sum(range(1000))] * 8


def test_racing_threads_make_one_object() -> None:
    @made_once
    def slowly(_: int) -> object:
        time.sleep(0.05)
        return object()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(slowly, [0] * 4))) == 1


def test_constants_that_print_alike() -> None:
    target = np.zeros(1)
    with np.printoptions(legacy="1.21"):
        for constant in (0.1, np.float32(0.1)):
            atomicq.scatter(target, None, constant, op="exchange")  # type: ignore[arg-type]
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


def test_the_manual() -> None:
    page = Path(__file__).parents[2] / "docs/python.md"
    if not page.exists():
        pytest.skip("these tests were copied without the manual")
    outcome = doctest.testfile(str(page), module_relative=False)
    assert outcome.attempted
    assert not outcome.failed
