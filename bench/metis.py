"""Serial METIS, as the peer of spmx's partitioner."""

import ctypes
import ctypes.util
import time

import numpy as np
import numpy.typing as npt
import scipy.sparse

from bench.table.native import address


def partition(matrix: scipy.sparse.csr_array, parts: int) -> tuple[npt.NDArray[np.int32], float]:
    """The part of each row of a square matrix, balanced by entries, and the seconds that METIS took."""
    pattern = scipy.sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    upper = scipy.sparse.triu(pattern + pattern.T, 1)
    graph = scipy.sparse.csr_array(upper + upper.T)
    start, neighbours, loads = (
        x.astype(np.int32) for x in (graph.indptr, graph.indices, np.diff(matrix.indptr) + 1)
    )
    found = np.zeros(len(loads), np.int32)
    rows, constraints, count, cut = (ctypes.byref(ctypes.c_int32(x)) for x in (len(loads), 1, parts, 0))
    library = ctypes.CDLL(ctypes.util.find_library("metis"))
    began = time.perf_counter()
    status = library.METIS_PartGraphKway(
        rows,
        constraints,
        address(start),
        address(neighbours),
        address(loads),
        None,
        None,
        count,
        None,
        None,
        None,
        cut,
        address(found),
    )
    if status != 1:
        raise RuntimeError(f"METIS failed with status {status}")
    return found, time.perf_counter() - began
