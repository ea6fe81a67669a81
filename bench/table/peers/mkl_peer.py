"""Intel MKL's inspector-executor routines, which may rebuild a matrix for the product that is announced.

Python's share is taken to be the time of the same call on one element."""

import ctypes as c
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Array, aligned_zeros, compact
from ..native import address
from ..timing import Method, looped

mkl = c.CDLL(str(max(Path(sys.prefix).glob("lib/libmkl_rt.so*"))))
PLAIN, GENERAL, ROW_MAJOR, AGGRESSIVE, EXPECTED_CALLS = 10, 20, 101, 81, 10**6
ONE, ZERO = c.c_float(1), c.c_float(0)


class Description(c.Structure):
    _fields_ = [("type", c.c_int), ("mode", c.c_int), ("diagonal", c.c_int)]


def call(name: str, *arguments: Any) -> None:
    if status := getattr(mkl, f"mkl_sparse_{name}")(*arguments):
        raise RuntimeError(f"mkl_sparse_{name} failed with {status}")


class Matrix:
    """Optimized for products with so many columns."""

    def __init__(self, a: Array, width: int) -> None:
        self.width, self.kind, self._as_parameter_ = width, Description(GENERAL), c.c_void_p()
        self.arrays = [address(x) for x in (a.indptr, a.indptr[1:], a.indices, a.data)]
        call("s_create_csr", c.byref(self._as_parameter_), 0, *a.shape, *self.arrays)
        if width == 1:
            call("set_mv_hint", self, PLAIN, self.kind, EXPECTED_CALLS)
        else:
            call("set_mm_hint", self, PLAIN, self.kind, ROW_MAJOR, width, EXPECTED_CALLS)
        call("set_memory_hint", self, AGGRESSIVE)
        call("optimize", self)

    def __del__(self) -> None:
        mkl.mkl_sparse_destroy(self)

    def product(self, b: Array, y: Array) -> Callable[[], None]:
        left, width = (PLAIN, ONE, self, self.kind), self.width
        if width == 1:
            return functools.partial(call, "s_mv", *left, address(b), ZERO, address(y))
        right = (ROW_MAJOR, address(b), width, width, ZERO, address(y), width)
        return functools.partial(call, "s_mm", *left, *right)


def spmm(a: Array, b: Array) -> Iterator[Method]:
    width = b.shape[1]
    y = aligned_zeros((a.shape[0], width), b.dtype)
    least = Matrix(compact(np.ones((1, 1), b.dtype)), width).product(b, y[:1].copy())
    yield Method(looped(Matrix(a, width).product(b, y)), lambda: y, looped(least))


def propagate(a: Array, h: Array) -> Iterator[Method]:
    matrix, pair = Matrix(a, h.shape[1]), [h, aligned_zeros(h.shape, h.dtype)]

    def step() -> None:
        matrix.product(*pair)()
        pair.reverse()
        np.maximum(pair[0], 0, out=pair[0])

    yield Method(looped(step), lambda: pair[0])
