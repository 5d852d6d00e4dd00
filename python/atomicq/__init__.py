# SPDX-License-Identifier: MIT
"""In-place scatters on NumPy arrays and PyTorch tensors, with the same bits on GPU and CPU."""

from ._library import Error, lib
from ._scatter import scatter

__all__ = ["Error", "scatter"]
__version__: str = lib.atomicq_version().decode()
