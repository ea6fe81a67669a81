"""How near a case comes to this machine's measured bandwidth or FMA peak."""

import functools
import statistics
from pathlib import Path

import numpy as np
import scipy.sparse

from .cases import Case
from .data import Array, aligned, view
from .native import address, library
from .timing import Method, sample


@functools.cache
def peak_flops() -> float:
    """Of one core, in f32."""
    multiply_add, state = library("limits.cpp").multiply_add, address(np.array([0.5, 0], np.float32))
    return 1e6 / min(sample(Method(lambda times: multiply_add(times, state), list), 0.05))


def bandwidth(size: int) -> float:
    """Of one core that reads `size` bytes again and again, from whichever cache holds them."""
    lines = max(size // 256, 1) * 4
    read_lines, data = library("limits.cpp").read_lines, address(aligned(np.ones(lines * 64, np.uint8)))
    method = Method(lambda times: read_lines(times, data, lines), list)
    return lines * 64 / statistics.median(sample(method, 0.03))


def size_of(x: Array) -> int:
    return int(x.data.nbytes + x.indices.nbytes + x.indptr.nbytes if scipy.sparse.issparse(x) else x.nbytes)


def least_bytes(case: Case, operands: list[Array], result: Array) -> int:
    """Every operand and the result once; of a table, only the rows that are named."""
    sizes = [size_of(x) for x in operands]
    if case.work.endswith("bags"):
        sizes[0] = len(np.unique(operands[1])) * operands[0][0].nbytes
    return sum(sizes) + size_of(result)


def flops(case: Case, operands: list[Array], result: Array) -> int:
    """Of the products, with f64 counted twice. Other work is measured by its bytes alone."""
    a, b = operands[0], operands[-1]
    if case.work in ("spmm", "spmm_transposed", "sampled"):
        pairs = a.nnz * b.shape[1]
    elif case.work == "spgemm":
        pairs = np.diff(b.indptr)[a.indices].sum()
    else:
        pairs = result.size * a.shape[-1] if case.work in ("matmul", "scores", "mix") else 0
    return int(2 * pairs * result.dtype.itemsize // 4)


def nearest_limit(case: Case, our_result: Path, seconds: float) -> tuple[str, float, float]:
    """The limit that binds, its rate for one core, and the share of it that `seconds` reaches."""
    operands, result = [view(x.path) for x in case.operands.values()], view(our_result)
    size, core_seconds = least_bytes(case, operands, result), seconds * case.ranks * case.threads
    limits = [("bandwidth", bandwidth(size), size), ("FMA peak", peak_flops(), flops(case, operands, result))]
    name, rate, amount = max(limits, key=lambda limit: limit[2] / limit[1])
    return name, rate, amount / rate / core_seconds
