"""As much of spmx/embedding.h as the benchmarks call, in the library of the build folder SPMX_BUILD."""

import ctypes as c
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MPI = c.CDLL("libmpi.so", c.RTLD_GLOBAL)
SPMX = c.CDLL(os.environ.get("SPMX_BUILD", "build") + "/.libs/libspmx.so")
SPMX.spmx_error_message.restype = c.c_char_p
I64, ADAGRAD = 3, 1


def members(**types: Any) -> list[tuple[str, Any]]:
    return list(types.items())


class ContextOptions(c.Structure):
    _fields_ = members(struct_size=c.c_size_t, mesh=c.c_char_p, threads=c.c_int, scheduling=c.c_int)


class Table(c.Structure):
    _fields_ = [
        *members(struct_size=c.c_size_t, name=c.c_char_p, rows=c.c_int64, width=c.c_int64),
        *members(initializer=c.c_char_p, dtype=c.c_int, hash=c.c_int, learning_rate=c.c_double),
        *members(epsilon=c.c_double, initial_accumulator=c.c_double, beta1=c.c_double, beta2=c.c_double),
        *members(optimizer=c.c_int, sharding=c.c_int),
    ]


class Options(c.Structure):
    _fields_ = [
        *members(struct_size=c.c_size_t, tables=c.POINTER(Table), feature_tables=c.c_void_p),
        *members(table_count=c.c_int, feature_count=c.c_int),
    ]


class Array(c.Structure):
    _fields_ = members(dtype=c.c_int, count=c.c_int64, values=c.c_void_p)


class List(c.Structure):
    _fields_ = members(arrays=c.POINTER(Array), count=c.c_int)


class Batch(c.Structure):
    _fields_ = [
        *members(struct_size=c.c_size_t, state=c.c_void_p, samples=c.c_int64, sample_indices=List),
        *members(embedding_indices=List, aggregation_weights=List, offsets=c.c_bool, inference=c.c_bool),
    ]


class Range(c.Structure):
    _fields_ = members(table=c.c_int, part=c.c_int, first_row=c.c_int64, rows=c.c_int64)


def check(status: int) -> None:
    if status:
        raise RuntimeError(SPMX.spmx_error_message().decode())


def create_context(threads: int) -> c.c_void_p:
    context, options = c.c_void_p(), ContextOptions(c.sizeof(ContextOptions), threads=threads)
    world = c.byref(c.c_char.in_dll(MPI, "ompi_mpi_comm_world"))
    check(SPMX.spmx_context_create(world, c.byref(options), c.byref(context)))
    return context


def list_of(arrays: Sequence[NDArray[np.int64]]) -> List:
    return List((Array * len(arrays))(*[Array(I64, a.size, a.ctypes.data) for a in arrays]), len(arrays))


def pointers(arrays: NDArray[np.float32]) -> Any:
    return (c.c_void_p * len(arrays))(*[a.ctypes.data for a in arrays])


class Engine:
    """Equal f32 tables under Adagrad, each with one feature, whose bags are summed."""

    def __init__(self, count: int, rows: int, width: int, rate: float, accumulator: float) -> None:
        self.count, self.shape = count, (rows, width)
        self.context, self.engine, self.state = create_context(threads=1), c.c_void_p(), c.c_void_p()
        training = {"optimizer": ADAGRAD, "learning_rate": rate, "initial_accumulator": accumulator}
        tables = [Table(c.sizeof(Table), b"t%d" % t, rows, width, **training) for t in range(count)]
        options = Options(c.sizeof(Options), (Table * count)(*tables), None, count)
        check(SPMX.spmx_embedding_create(self.context, c.byref(options), c.byref(self.engine)))
        check(SPMX.spmx_embedding_initialize(self.engine))
        check(SPMX.spmx_embedding_batch_state_create((c.c_int * count)(), count, c.byref(self.state)))

    def close(self) -> None:
        SPMX.spmx_embedding_batch_state_destroy(self.state)
        SPMX.spmx_embedding_destroy(self.engine)
        SPMX.spmx_context_destroy(self.context)

    def weights(self, table: int) -> NDArray[np.float32]:
        values = np.empty(self.shape, np.float32)
        whole = Range(table, 0, 0, len(values))
        check(SPMX.spmx_embedding_read(self.engine, c.byref(whole), c.c_void_p(values.ctypes.data)))
        return values

    def step(
        self,
        ids: NDArray[np.int64],
        offsets: NDArray[np.int64],
        activations: NDArray[np.float32],
        gradients: NDArray[np.float32],
    ) -> None:
        samples, lists = c.c_int64(len(offsets) - 1), (list_of([offsets] * self.count), list_of(list(ids)))
        batch = Batch(c.sizeof(Batch), self.state, samples, *lists, offsets=True)
        check(SPMX.spmx_embedding_enqueue(self.engine, c.byref(batch)))
        check(SPMX.spmx_embedding_receive(self.engine, samples, pointers(activations), self.count))
        check(SPMX.spmx_embedding_send_gradients(self.engine, samples, pointers(gradients), self.count, None))
