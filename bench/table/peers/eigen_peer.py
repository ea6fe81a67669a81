"""Eigen, built with -O3 -march=native. The loops that are timed are in eigen.cpp."""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from ..data import Array, aligned_zeros
from ..native import address, library
from ..timing import Method

eigen = library("peers/eigen.cpp")


class Csr(ctypes.Structure):
    _fields_ = [
        ("rows", ctypes.c_int),
        ("columns", ctypes.c_int),
        ("start", ctypes.POINTER(ctypes.c_int)),
        ("column", ctypes.POINTER(ctypes.c_int)),
        ("values", ctypes.POINTER(ctypes.c_float)),
    ]


def csr(a: Array) -> Any:
    return ctypes.pointer(Csr(*a.shape, *map(np.ctypeslib.as_ctypes, (a.indptr, a.indices, a.data))))


def method(function: Any, result: Array, *arguments: Any) -> Method:
    passed = [address(x) if isinstance(x, np.ndarray) else x for x in arguments]
    return Method(lambda times: function(times, *passed), lambda: result)


def spmm(a: Array, b: Array) -> Iterator[Method]:
    c = aligned_zeros((a.shape[0], b.shape[1]), b.dtype)
    yield method(eigen.spmm, c, csr(a), b, c, b.shape[1])


def spgemm(a: Array, b: Array) -> Iterator[Method]:
    left, right, c = csr(a), csr(b), Csr()

    def result() -> Array:
        start = np.ctypeslib.as_array(c.start, (c.rows + 1,))
        values, column = (np.ctypeslib.as_array(x, (start[-1],)) for x in (c.values, c.column))
        return scipy.sparse.csr_array((values, column, start), (c.rows, c.columns))

    yield Method(lambda times: eigen.spgemm(times, left, right, ctypes.byref(c)), result)


def matmul(a: Array, b: Array) -> Iterator[Method]:
    (m, k), n = a.shape[-2:], b.shape[-1]
    c = aligned_zeros((*a.shape[:-1], n), a.dtype)
    yield method(eigen.matmul, c, a, b, c, a.size // (m * k), m, k, n)


def softmax(x: Array) -> Iterator[Method]:
    y = aligned_zeros(x.shape, x.dtype)
    yield method(eigen.softmax, y, x, y, x.size // x.shape[-1], x.shape[-1])


def sigmoid(x: Array) -> Iterator[Method]:
    y = aligned_zeros(x.shape, x.dtype)
    yield method(eigen.sigmoid, y, x, y, x.size)
