"""SuiteSparse:GraphBLAS, through its C interface, with matrices held by row."""

import ctypes
import ctypes.util
from collections.abc import Callable, Iterator
from ctypes import byref, c_bool, c_float, c_uint64, c_void_p
from typing import Any

import numpy as np
import scipy.sparse

from ..data import Array
from ..native import address
from ..timing import Method, looped

graphblas = ctypes.CDLL(ctypes.util.find_library("graphblas"))
libc = ctypes.CDLL(None)
libc.aligned_alloc.restype = c_void_p
NONBLOCKING, MATERIALIZE = 0, 1


def call(name: str, *arguments: Any) -> None:
    if status := getattr(graphblas, name)(*arguments):
        raise RuntimeError(f"{name} failed with {status}")


call("GrB_init", NONBLOCKING)
FP32, PLUS, TIMES, PLUS_TIMES, ALL, MASKED_BY_TRANSPOSE = (
    c_void_p.in_dll(graphblas, f"GrB_{name}")
    for name in ("FP32", "PLUS_FP32", "TIMES_FP32", "PLUS_TIMES_SEMIRING_FP32", "ALL", "DESC_RST1")
)


class Matrix:
    def __init__(self, rows: int, columns: int) -> None:
        self.shape, self._as_parameter_ = (rows, columns), c_void_p()
        call("GrB_Matrix_new", byref(self._as_parameter_), FP32, c_uint64(rows), c_uint64(columns))

    def __del__(self) -> None:
        graphblas.GrB_Matrix_free(byref(self._as_parameter_))

    def to_scipy(self) -> Array:
        count = c_uint64()
        call("GrB_Matrix_nvals", byref(count), self)
        rows, columns, values = (np.empty(count.value, dtype) for dtype in (np.int64, np.int64, np.float32))
        call("GrB_Matrix_extractTuples_FP32", *map(address, (rows, columns, values)), byref(count), self)
        return scipy.sparse.coo_array((values, (rows, columns)), self.shape)


def sparse(a: Array) -> Matrix:
    made, entries = Matrix(*a.shape), a.tocoo()
    arrays = (entries.row.astype(np.uint64), entries.col.astype(np.uint64), entries.data)
    call("GrB_Matrix_build_FP32", made, *map(address, arrays), c_uint64(a.nnz), PLUS)
    call("GrB_Matrix_wait", made, MATERIALIZE)
    return made


def full(b: Array) -> Matrix:
    made, values = Matrix(*b.shape), c_void_p(libc.aligned_alloc(c_uint64(64), c_uint64(b.nbytes)))
    ctypes.memmove(values, address(b), b.nbytes)
    layout = "FullC" if b.shape[1] == 1 else "FullR"  # one column is a vector
    call(f"GxB_Matrix_pack_{layout}", made, byref(values), c_uint64(b.nbytes), c_bool(False), None)
    return made


def method(c: Matrix, work: Callable[[], None], dense: bool) -> Method:
    def finished() -> None:
        work()
        call("GrB_Matrix_wait", c, MATERIALIZE)

    def idle() -> None:
        for _ in range(3):
            call("GrB_Matrix_wait", c, MATERIALIZE)

    return Method(looped(finished), lambda: c.to_scipy().toarray() if dense else c.to_scipy(), looped(idle))


def spmm(a: Array, b: Array) -> Iterator[Method]:
    """Adding to a full result takes GraphBLAS's kernels for dense operands."""
    left, right, c = sparse(a), full(b), Matrix(a.shape[0], b.shape[1])
    rows, columns = map(c_uint64, c.shape)

    def accumulate() -> None:
        call("GrB_Matrix_assign_FP32", c, None, None, c_float(0), ALL, rows, ALL, columns, None)
        call("GrB_mxm", c, None, PLUS, PLUS_TIMES, left, right, None)

    yield method(c, accumulate, dense=True)


def sampled(mask: Array, a: Array, b: Array) -> Iterator[Method]:
    pattern, left, right, c = sparse(mask), full(a), full(b), Matrix(*mask.shape)

    def work() -> None:
        call("GrB_mxm", c, pattern, None, PLUS_TIMES, left, right, MASKED_BY_TRANSPOSE)
        call("GrB_Matrix_eWiseMult_BinaryOp", c, None, None, TIMES, c, pattern, None)

    yield method(c, work, dense=False)


def spgemm(a: Array, b: Array) -> Iterator[Method]:
    left, right, c = sparse(a), sparse(b), Matrix(a.shape[0], b.shape[1])
    yield method(c, lambda: call("GrB_mxm", c, None, None, PLUS_TIMES, left, right, None), dense=False)
