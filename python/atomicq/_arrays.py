# SPDX-License-Identifier: MIT
"""Converts, copies and exports an array, with the help of the library that it belongs to."""

import importlib
import math
import numbers
import sys
from collections.abc import Sequence
from typing import Any

from . import _tensors

_CUDA_DEVICES = (2, 13)  # as DLPack numbers them
_LEGACY_DEFAULT_STREAM = 1
# What they export may not say that it is read-only.
_IMMUTABLE = ("jax", "jaxlib", "pyarrow", "tensorflow")


def _package(array: object) -> str:
    return type(array).__module__.partition(".")[0]


def _is_numpy(array: object, kind: str = "ndarray") -> bool:
    return isinstance(array, getattr(sys.modules.get("numpy"), kind, ()))


def is_array(array: object) -> bool:
    return hasattr(array, "__dlpack__") and not _is_numpy(array, "generic")


def is_foreign(array: object) -> bool:
    return is_array(array) and not _is_numpy(array) and not _tensors.is_tensor(array)


def library_of(array: Any, name: str) -> Any:
    """A module with NumPy's broadcast_to(), where() and asarray()."""
    if _tensors.is_tensor(array):
        return _tensors.torch
    if _is_numpy(array) or _package(array) == "cupy":
        return sys.modules["numpy" if _is_numpy(array) else "cupy"]
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    raise TypeError(
        f"{name} needs a copy, which atomicq cannot make of a {type(array).__name__}; "
        "pass a contiguous array of its full shape"
    )


def refuse_if_unwritable(array: object, name: str) -> None:
    if _tensors.is_tensor(array) and _tensors.is_wrapper(array):
        raise TypeError(f"{name} is a {type(array).__name__}, a wrapper; pass the tensor inside")
    if _package(array) in _IMMUTABLE:
        raise TypeError(f"{name} is an immutable {_package(array)} array; pass a writable copy")


def contiguous(array: Any, shape: Sequence[int], name: str) -> Any:
    """A new plain array, aligned, and in this machine's byte order."""
    library = library_of(array, name)
    if _is_numpy(array):
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
        return library.array(library.broadcast_to(array, shape), dtype, order="C")
    if not _tensors.is_tensor(array):
        return library.asarray(library.broadcast_to(array, shape).flatten(), copy=True).reshape(
            shape
        )
    try:
        copy = library.empty(shape, dtype=array.dtype, device=array.device)
        copy.copy_(array.detach())
        if not _tensors.is_wrapper(copy):
            return copy
    except (AssertionError, NotImplementedError, RuntimeError) as error:
        if isinstance(error, library.cuda.OutOfMemoryError):
            raise
    raise TypeError(f"{name} is a {type(array).__name__} that cannot be read; pass a plain tensor")


def write_back(array: Any, copy: Any) -> None:
    if _tensors.is_tensor(array):
        array.copy_(copy)
    elif _is_numpy(array):
        # A subclass's own assignment may do more, as a masked array's does.
        array.view(sys.modules["numpy"].ndarray)[...] = copy
    else:
        array[...] = copy


def _dtype_name(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.")


def _from_sequence(values: object, target: Any, name: str, is_operand: bool) -> Any:
    """On the target's device. An operand takes the target's type, as a number does."""
    numpy = importlib.import_module("numpy")
    try:
        array = numpy.asarray(values)
    except (RuntimeError, TypeError, ValueError) as error:
        raise TypeError(f"{name} cannot be made an array ({error}); pass one") from None
    if array.dtype.kind not in "biuf":
        cure = "; index a view of the target instead" * isinstance(values, slice | type(...))
        raise TypeError(f"{name} must be an array or hold real numbers, not {values!r:.40}{cure}")
    if not array.size and not hasattr(values, "dtype"):
        array = array.astype(bool if name == "the mask" else int)

    dtype = _dtype_name(target)
    if is_operand and ("int" in dtype or dtype == "bool"):
        if array.dtype.kind == "f":
            raise TypeError(f"{name} has floats, and the target holds {dtype}; round them")
        if (array.astype(dtype) != array).any():
            raise OverflowError(f"{name} has a number that is out of range for {dtype}")
    library = library_of(target, name)
    device = {"device": target.device} if _tensors.is_tensor(target) else {}
    array = array.astype(array.dtype.newbyteorder("="), order="C")
    return library.asarray(array, dtype=target.dtype if is_operand else None, **device)


def as_index(index: object, target: object, name: str) -> Any:
    """For a mask and a source too."""
    return index if is_array(index) else _from_sequence(index, target, name, is_operand=False)


def as_operand(operand: Any, target: Any, name: str) -> Any:
    if _is_numpy(operand, "generic") and operand.dtype.kind not in "mM":
        operand = operand.item()
    if isinstance(operand, numbers.Real):
        return int(operand) if isinstance(operand, numbers.Integral) else float(operand)
    if not is_array(operand):
        return _from_sequence(operand, target, name, is_operand=True)
    both_numpy = _is_numpy(operand) and _is_numpy(target)
    # Only where ufunc.at() would convert the operand, and not the target.
    if both_numpy and sys.modules["numpy"].can_cast(operand.dtype, target.dtype):
        return operand.astype(target.dtype, copy=False)
    return operand


def flat_index(indices: Sequence[Any], target: Any) -> Any:
    """Numbers the places that a tuple names, in C order, with -1 for those out of range."""
    library, sizes = library_of(target, "the target"), target.shape
    if _package(target) in _IMMUTABLE and math.prod(sizes[: len(indices)]) >> 31:
        raise ValueError("the target's library may lack 64-bit indices; give just one index")
    try:
        indices = [
            index if library_of(index, "an index") is library else library.from_dlpack(index)
            for index in indices
        ]
    except BufferError as error:
        raise TypeError(f"an index cannot be read ({error}); use the target's library") from None
    try:
        library.broadcast_shapes(*(index.shape for index in indices))
    except (RuntimeError, ValueError):
        shapes = ", ".join(str(tuple(index.shape)) for index in indices)
        raise ValueError(f"the indices have shapes {shapes}, which do not broadcast") from None
    flat, valid = 0, True
    # The small ones come first, so that few steps are as large as the result.
    for axis in sorted(range(len(indices)), key=lambda axis: math.prod(indices[axis].shape)):
        index, weight = indices[axis], math.prod(sizes[axis + 1 : len(indices)])
        wide = index.long() if _tensors.is_tensor(index) else index.astype("int64")
        flat = flat + (wide if weight == 1 else wide * weight)
        valid = valid & (wide >= 0) & (wide < sizes[axis])
    return library.where(valid, flat, -1)


def export(array: Any, stream: int) -> object:
    """A producer on a GPU makes the stream wait for its own work on the array."""
    if _is_numpy(array):
        return array
    try:
        if _tensors.is_tensor(array):
            return _tensors.export(array)
        on_gpu = array.__dlpack_device__()[0] in _CUDA_DEVICES
        consumer = (stream or _LEGACY_DEFAULT_STREAM) if on_gpu else None
        try:
            return array.__dlpack__(stream=consumer, max_version=(1, 0))
        except TypeError:
            return array.__dlpack__(stream=consumer)
    except (BufferError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise TypeError(
            f"this {type(array).__name__} cannot be read ({cause}); pass a plain, dense array"
        ) from None


def allocate_from_cupy(size: int, gpu: int) -> tuple[object, int]:
    cuda = sys.modules["cupy"].cuda
    with cuda.Device(gpu):
        memory = cuda.alloc(size)
    return memory, memory.ptr
