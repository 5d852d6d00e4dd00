# SPDX-License-Identifier: MIT
"""Finds where an array's elements lie, through DLPack."""

import ctypes
import math
import sys
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_READ_ONLY, _COPIED = 1, 2
_LEGACY_DEFAULT_STREAM = 1
_TYPES = {
    **{(0, bits): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits): f"u{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits): f"f{bits}" for bits in (16, 32, 64)},
    (4, 16): "bf16",
    (6, 8): "bool",
}


class View(NamedTuple):
    address: int
    gpu: int | None
    type: str
    width: int  # in bytes, like the strides
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    writable: bool


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _export(array: Any) -> object:
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        # The job goes on PyTorch's own stream, so __dlpack__'s handshake would only cost time.
        if array.is_neg():
            raise ValueError("a tensor has a lazy negation; call resolve_neg() on it")
        return torch.utils.dlpack.to_dlpack(array)
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"expected an array that supports DLPack, not {type(array).__name__}")

    on_gpu = array.__dlpack_device__()[0] in (_CUDA, _CUDA_MANAGED)
    stream = _LEGACY_DEFAULT_STREAM if on_gpu else None
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=stream)


def view_of(array: Any) -> View:
    """The capsule is only read, and frees itself: the caller's reference keeps the memory."""
    capsule = _export(array)
    name = _capsule_name(capsule)
    if name == b"dltensor_versioned":
        versioned = _Versioned.from_address(_capsule_pointer(capsule, name))
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor, flags = _Tensor.from_address(_capsule_pointer(capsule, name)), 0

    if flags & _COPIED:
        raise TypeError("the array can be exported only as a copy")
    if tensor.device_type not in (_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED):
        raise TypeError("arrays must be in the CPU's memory or a CUDA GPU's")
    element = _TYPES.get((tensor.code, tensor.bits))
    if not element or tensor.lanes != 1:
        raise TypeError("elements must be bools, integers, or floats of 16 to 64 bits")

    width = tensor.bits // 8
    shape = tuple(tensor.shape[: tensor.ndim]) if tensor.ndim else ()
    if tensor.strides:
        strides = tuple([stride * width for stride in tensor.strides[: tensor.ndim]])
    else:
        strides = tuple([math.prod(shape[axis + 1 :]) * width for axis in range(len(shape))])
    gpu = tensor.device_id if tensor.device_type in (_CUDA, _CUDA_MANAGED) else None
    address = (tensor.data or 0) + tensor.byte_offset
    return View(address, gpu, element, width, shape, strides, not flags & _READ_ONLY)
