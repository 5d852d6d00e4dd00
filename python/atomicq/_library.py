# SPDX-License-Identifier: MIT
"""The part of atomicq.h that the package uses."""

import ctypes
import enum
import errno
import os
from ctypes import Structure, c_char_p, c_int, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

MAX_AXES = 4
ZERO = 1 << 63


class Error(OSError):
    """libatomicq could not run the job, through no fault of the arguments."""


class Names(enum.IntEnum):
    TYPE = 0
    OP = 1
    MODE = 2
    BOUNDS = 5
    DIM = 6
    BACKEND = 7


class DeviceDesc(Structure):
    _fields_ = (
        ("backend", c_int),
        ("needs", c_uint32),
        ("engine", c_int),
        ("cuda_device", c_uint32),
        ("cuda_context", c_void_p),
        ("reserved", c_uint64 * 4),
    )


class Array(Structure):
    _fields_ = (
        ("buffer", c_void_p),
        ("offset", c_uint64),
        ("stride", c_uint64),
        ("step", c_uint64),
    )


class Image(Structure):
    _fields_ = (("dim", c_int), ("size", c_uint64 * MAX_AXES), ("stride", c_uint64 * MAX_AXES))


class Scatter(Structure):
    _fields_ = (
        ("op", c_int),
        ("type", c_int),
        ("mode", c_int),
        ("scope", c_int),
        ("order", c_int),
        ("bounds", c_int),
        ("count", c_uint64),
        ("row", c_uint64),
        ("target", Array),
        ("rows", c_uint64),
        ("image", Image),
        ("index", Array * MAX_AXES),
        ("index_type", c_int * MAX_AXES),
        ("operand", Array * 2),
        ("constant", c_uint64 * 2 * 2),
        ("old", Array),
        ("mask", Array),
        ("source", Array),
        ("source_rows", c_uint64),
        ("source_type", c_int),
        ("unused", c_uint32 * 5),
    )


_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "last_error": (c_char_p,),
    "version": (c_char_p,),
    "lookup": (c_int, c_int, c_char_p),
    "op_operands": (c_int, c_int, c_int),
    "device_open": (c_int, c_void_p, c_void_p),
    "buffer_wrap": (c_int, c_void_p, c_void_p, c_uint64, c_void_p),
    "buffer_destroy": (None, c_void_p),
    "cmdbuf_create": (c_int, c_void_p, c_void_p),
    "cmdbuf_destroy": (None, c_void_p),
    "cmdbuf_scatter": (c_int, c_void_p, c_void_p),
    "queue_create": (c_int, c_void_p, c_void_p),
    "queue_create_on_stream": (c_int, c_void_p, c_void_p, c_void_p),
    "queue_submit": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "queue_run": (c_int, c_void_p, c_void_p, c_void_p),
}


def _load() -> ctypes.CDLL:
    bundled = Path(__file__).with_name("libatomicq.so")
    path = os.environ.get("ATOMICQ_LIBRARY") or (bundled if bundled.exists() else "libatomicq.so.1")
    try:
        library = ctypes.CDLL(os.fspath(path))
    except OSError as error:
        raise ImportError(
            f"cannot load libatomicq ({error}); install it, or name it in ATOMICQ_LIBRARY"
        ) from None
    for name, (result, *arguments) in _PROTOTYPES.items():
        function = getattr(library, f"atomicq_{name}")
        function.restype, function.argtypes = result, arguments
    return library


lib = _load()


def check(result: int) -> int:
    if result >= 0:
        return result
    message = lib.atomicq_last_error().decode(errors="replace").removeprefix("command 0: ")
    if result == -errno.ERANGE:
        raise IndexError(message)
    if result == -errno.ENOMEM:
        raise MemoryError(message)
    if result in (-errno.EINVAL, -errno.E2BIG, -errno.EOVERFLOW):
        raise ValueError(message)
    raise Error(-result, message)


def lookup(names: Names, name: str) -> int:
    return check(lib.atomicq_lookup(names, name.encode()))


def create(function: Any, *arguments: object) -> c_void_p:
    """Calls a function whose last argument receives a new object."""
    handle = c_void_p()
    check(function(*arguments, ctypes.byref(handle)))
    return handle
