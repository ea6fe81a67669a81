"""PyTorch modules that run in spmx, on the CPU. Calling one is collective, and so is its backward pass."""

from spmx.torch._bags import EmbeddingBags, Table
from spmx.torch._module import Module

__all__ = ["EmbeddingBags", "Module", "Table"]
