"""Operands and results as arrays, in the forms that the peers take."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

Array = Any  # of NumPy, or a CSR matrix of SciPy


class Disagreement(Exception):
    """spmx and a peer have different results."""


class Refusal(Exception):
    """spmx has given an error."""


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Starts on a cache line, as spmx's buffers do."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    skip = -room.ctypes.data % 64
    return room[skip : skip + size].view(dtype).reshape(shape)


def aligned(array: Array) -> Array:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[...] = array
    return copy


def compact(matrix: Array) -> Array:
    """Sorted CSR with 32-bit indices, the form that the peers are fastest on."""
    matrix = scipy.sparse.csr_array(matrix)
    matrix.sort_indices()
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix


def view(path: Path) -> Array:
    return compact(scipy.sparse.load_npz(path)) if path.suffix == ".npz" else np.load(path, mmap_mode="r")


def load(path: Path) -> Array:
    array = view(path)
    return array if scipy.sparse.issparse(array) else aligned(array)


def disagreement(ours: Array, theirs: Array, tolerance: float = 0) -> str | None:
    """How two results differ by more than rounding, or than a share of the largest value, if they do."""
    if ours.shape != theirs.shape:
        return f"shapes {ours.shape} and {theirs.shape}"
    if ours.dtype.kind != "f":
        return None if np.array_equal(ours, theirs) else "unequal integers"
    error, scale = abs(ours - theirs).max(), abs(theirs).max()
    allowed = max(500 * np.finfo(ours.dtype).eps, tolerance) * scale
    return None if error <= allowed else f"an error of {error:.3g} among values up to {scale:.3g}"
