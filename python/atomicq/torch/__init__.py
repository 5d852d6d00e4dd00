# SPDX-License-Identifier: MIT
"""Reproducible scatters for PyTorch: under an unmodified model, and as one fused op."""

from ._aggregate import aggregate
from ._launch import BadIndexError, check
from ._switch import disable, enable, fallbacks

__all__ = ["BadIndexError", "aggregate", "check", "disable", "enable", "fallbacks"]
