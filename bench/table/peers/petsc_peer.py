"""PETSc, through its C interface: MPIAIJ times MPIDENSE, with the symbolic product and the result reused."""

import atexit
import ctypes
import ctypes.util
from collections.abc import Iterator
from ctypes import byref, c_double, c_void_p
from typing import Any

import numpy as np

from ..data import Array, aligned
from ..native import address
from ..timing import Method, looped
from . import own_rows

petsc = ctypes.CDLL(ctypes.util.find_library("petsc_real"), ctypes.RTLD_GLOBAL)
INITIAL_MATRIX, REUSE_MATRIX, DEFAULT_FILL = 0, 1, c_double(-2)


def call(name: str, *arguments: Any) -> None:
    if status := getattr(petsc, name)(*arguments):
        raise RuntimeError(f"{name} failed with {status}")


call("PetscInitializeNoArguments")
atexit.register(call, "PetscFinalize")
WORLD = c_void_p.in_dll(petsc, "PETSC_COMM_WORLD")


def spmm(a: Array, b: Array) -> Iterator[Method]:
    rows, by_column = own_rows(a), aligned(own_rows(b).T)
    held, left, right, c = by_column.shape[1], c_void_p(), c_void_p(), c_void_p()
    arrays = map(address, (rows.indptr.astype(np.int32), rows.indices.astype(np.int32), rows.data))
    call("MatCreateMPIAIJWithArrays", WORLD, rows.shape[0], held, *a.shape, *arrays, byref(left))
    call("MatCreateDense", WORLD, held, -1, *b.shape, address(by_column), byref(right))
    call("MatMatMult", left, right, INITIAL_MATRIX, DEFAULT_FILL, byref(c))

    def result() -> Array:
        values = ctypes.POINTER(c_double)()
        call("MatDenseGetArrayRead", c, byref(values))
        copy = np.ctypeslib.as_array(values, (len(by_column), rows.shape[0])).T.copy()
        call("MatDenseRestoreArrayRead", c, byref(values))
        return copy

    run = looped(lambda: call("MatMatMult", left, right, REUSE_MATRIX, DEFAULT_FILL, byref(c)))
    yield Method(run, result)
