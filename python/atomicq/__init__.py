# SPDX-License-Identifier: MIT
"""In-place scatters on NumPy arrays and PyTorch tensors, with the same bits on GPU and CPU."""

import importlib
import os
from pathlib import Path
from types import ModuleType

from . import _native
from ._native import Error
from ._scatter import scatter

__all__ = ["Error", "scatter"]


def _library() -> str | Path:
    bundled = Path(__file__).with_name("libatomicq.so")
    return os.environ.get("ATOMICQ_LIBRARY") or (bundled if bundled.exists() else "libatomicq.so.1")


__version__: str = _native.load(os.fsencode(_library()))


def __getattr__(name: str) -> ModuleType:
    """atomicq.torch imports PyTorch, so it waits until it is used."""
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
