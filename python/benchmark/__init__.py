# SPDX-License-Identifier: MIT
"""atomicq beside PyTorch, NumPy and plain CUDA, on PyTorch's own tensors."""
