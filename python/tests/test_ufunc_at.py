# SPDX-License-Identifier: MIT
"""Hypothesis draws shapes, layouts and values, and NumPy's ufunc.at says what is right."""

import math

import numpy as np
import pytest

import atomicq

pytest.importorskip("hypothesis")
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
ON_INTEGERS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "xor": np.bitwise_xor}
ON_INTEGERS |= {"min": np.minimum, "max": np.maximum, "and": np.bitwise_and, "or": np.bitwise_or}
UFUNCS = {
    "b": {"add": np.add, "mul": np.multiply, "xor": np.logical_xor},
    "u": ON_INTEGERS,
    "i": ON_INTEGERS,
    "f": {"add": np.add, "sub": np.subtract, "mul": np.multiply, "maximum": np.maximum},
}

many = settings(max_examples=600, deadline=None, derandomize=True, database=None)


@st.composite
def laid_out(draw, array):
    """The same values, with any order of axes, steps, alignment and byte order."""
    order = draw(st.permutations(range(array.ndim)))
    steps = [draw(st.sampled_from([1, 1, 2, -1])) for _ in order]
    shape = [array.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    dtype = array.dtype.newbyteorder(draw(st.sampled_from("===>")))
    offset = draw(st.sampled_from([0, 0, 0, 1]))
    memory = np.zeros(offset + math.prod(shape) * dtype.itemsize, "u1")
    whole = np.ndarray(shape, dtype, memory, offset)
    view = whole[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))
    view[...] = array
    return view


@st.composite
def shrunk(draw, shape):
    """A shape that broadcasts to this one."""
    return tuple(
        draw(st.sampled_from([n, n, 1])) for n in shape[draw(st.integers(0, len(shape))) :]
    )


@st.composite
def scatters(draw):
    dtype = np.dtype(draw(st.sampled_from([*INTEGERS, "?", "f2", "f4", "f8"])))
    target = draw(arrays.arrays(dtype, arrays.array_shapes(max_dims=5, max_side=3)))
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4))
    indices = []
    for size in target.shape[: draw(st.integers(1, target.ndim))]:
        own = draw(st.one_of(st.just(shape), shrunk(shape)))
        index = arrays.arrays(st.sampled_from(INTEGERS), own, elements=st.integers(0, size - 1))
        indices.append(draw(index.flatmap(laid_out)))
    return draw(laid_out(target)), tuple(indices)


def operand(data, like, shape):
    return data.draw(arrays.arrays(like.dtype.newbyteorder("="), shape).flatmap(laid_out))


def native(array):
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def at(ufunc, target, indices, values):
    """NumPy's own quick way has had faults with operands that broadcast, so it gets none."""
    indices = tuple(index.astype(int) for index in indices)
    with np.errstate(all="ignore"):
        ufunc.at(target, indices, native(np.broadcast_to(values, target[indices].shape)))


@many
@given(scatters(), st.data())
def test_any_scatter(scatter, data):
    target, indices = scatter
    op, ufunc = data.draw(st.sampled_from([*UFUNCS[target.dtype.kind].items()]))
    values = operand(data, target, data.draw(shrunk(np.shape(target[indices]))))
    expected = native(target)
    at(ufunc, expected, indices, values)
    atomicq.scatter(target, indices, values, op=op)
    np.testing.assert_array_equal(target, expected)


@many
@given(scatters(), st.data())
def test_a_mask_a_source_and_old_values(scatter, data):
    target, indices = scatter
    shape, row = np.broadcast_shapes(*map(np.shape, indices)), target.shape[len(indices) :]
    mask = data.draw(arrays.arrays(bool, shrunk(shape)).flatmap(laid_out))
    source = data.draw(arrays.arrays("i2", shrunk(shape), elements=st.integers(0, 2)))
    values, old = operand(data, target, (3, *row)), operand(data, target, shape + row)

    expected, expected_old = native(target), native(old)
    *places, kept, rows = np.broadcast_arrays(*indices, mask, source)
    for position in filter(kept.__getitem__, np.ndindex(shape)):
        place = tuple(each[position] for each in places)
        expected_old[position] = expected[place]
        at(np.add, expected, [np.array([each]) for each in place], values[rows[position]])
    atomicq.scatter(target, indices, values, old=old, mask=mask, source=source)
    np.testing.assert_array_equal(target, expected)
    np.testing.assert_array_equal(old, expected_old)
