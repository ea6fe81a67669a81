"""How near a case comes to this machine's measured bandwidth or FMA peak."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from .cases import Case
from .data import Array, aligned, view
from .native import address, library
from .timing import seconds_of

MOST_BYTES, LEAST_BYTES_TIMED = 2**28, 2**22


@functools.cache
def native() -> tuple[Any, Any]:
    """The probes, and the memory that they use."""
    return library("limits.cpp"), address(aligned(np.ones(MOST_BYTES + 4096, np.uint8)))


def peak_flops() -> float:
    """Of one core, in f32."""
    probes, state = native()[0], address(np.array([0.5, 0], np.float32))
    return 20e6 / min(seconds_of(lambda times: probes.multiply_add(times, state), 20) for _ in range(8))


def bandwidth(size: int) -> float:
    """The most that one core reaches when it reads, or reads and writes, `size` bytes again and again."""
    (probes, data), lines = native(), max(min(size, MOST_BYTES) // 512, 1) * 8
    times = max(LEAST_BYTES_TIMED // (lines * 64), 1)

    def seconds(probe: Any, way: int) -> float:
        return seconds_of(lambda times: probe(times, data, lines, way), times)

    ways = [(probes.read_lines, streams) for streams in (1, 4, 8)]
    ways += [(probes.copy_lines, streaming) for streaming in (0, 1)]
    return times * lines * 64 / min(seconds(*way) for way in ways for _ in range(2))


def size_of(x: Array) -> int:
    return int(x.data.nbytes + x.indices.nbytes + x.indptr.nbytes if scipy.sparse.issparse(x) else x.nbytes)


def least_bytes(case: Case, operands: list[Array], result: Array) -> int:
    """Every operand and the result once; of a table, only the rows that are named. Of a constant matrix only
    the values count, unless all are 1, since its pattern can be compressed."""
    sizes = [size_of(x) for x in operands]
    for i, (declared, x) in enumerate(zip(case.operands.values(), operands, strict=True)):
        if declared.role == "const" and scipy.sparse.issparse(x):
            sizes[i] = int(x.data.nbytes * (x.data != 1).any())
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


class Limits:
    """A limit is a bound, so the best rate that any probe has reached counts, and not a typical one.

    Another program may slow the core down for all of a case's turns. So the probes of earlier cases count
    too: all of the peak, and those of the bandwidth that had at least as many bytes."""

    peaks: ClassVar[list[float]] = []
    bandwidths: ClassVar[list[tuple[int, float]]] = []

    def __init__(self, case: Case, our_result: Path) -> None:
        self.amounts: dict[str, float] = {}  # for each core
        self.rates = {"bandwidth": 0.0, "FMA peak": 0.0}
        # The bytes and the arithmetic of a whole model depend on how it is compiled.
        if not case.has_variables:
            operands, result = [view(x.path) for x in case.operands.values()], view(our_result)
            cores = case.ranks * case.threads
            self.amounts["bandwidth"] = least_bytes(case, operands, result) / cores
            self.amounts["FMA peak"] = flops(case, operands, result) / cores

    def probe(self) -> None:
        """Bandwidth is probed on half the bytes. Near a cache's size it falls steeply, by how much depends on
        where the pages lie, and a step may find in the cache what a probe of all its bytes does not."""
        if self.amounts:
            size = int(self.amounts["bandwidth"] / 2)
            self.bandwidths.append((size, bandwidth(size)))
            self.peaks.append(peak_flops())
            self.rates["bandwidth"] = max(rate for probed, rate in self.bandwidths if probed >= size)
            self.rates["FMA peak"] = max(self.peaks)

    def nearest(self, seconds: float) -> dict[str, Any] | None:
        """The limit that binds, its rate for one core, and the share of it that `seconds` reaches."""
        shares = {name: amount / self.rates[name] / seconds for name, amount in self.amounts.items()}
        name = max(shares, key=shares.__getitem__, default=None)
        return {"name": name, "per_second": self.rates[name], "share": shares[name]} if name else None
