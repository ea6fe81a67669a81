"""Distributed sparse tensors over MPI.

The same script runs under `python` and under `mpirun -n P python`. What a docstring calls collective must be
called by every rank, in the same order. If it fails on one rank, it raises `Error` on all.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from spmx import _library
from spmx._context import load_plugin, rank, size
from spmx._function import Function, Variables, compile
from spmx._library import Error, Warning
from spmx._tensor import Tensor
from spmx._values import Shard, shard

if TYPE_CHECKING:
    from spmx import torch as torch

__all__ = [
    "Error",
    "Function",
    "Shard",
    "Tensor",
    "Variables",
    "Warning",
    "compile",
    "load_plugin",
    "rank",
    "shard",
    "size",
]
__version__ = _library.text(_library.lib.spmx_version())


def __getattr__(name: str) -> ModuleType:
    if name == "torch":  # PyTorch is optional, and slow to import.
        return importlib.import_module("spmx.torch")
    raise AttributeError(f"module 'spmx' has no attribute '{name}'")
