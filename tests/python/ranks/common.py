import os

import numpy as np
import pytest
import scipy.sparse
from mpi4py import MPI

import spmx

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
IS_LAST = RANK == SIZE - 1

several_ranks = pytest.mark.skipif(SIZE == 1, reason="needs several ranks")


def mine(rows):
    """Uneven shards, of which the middle one is empty."""
    bounds = [0, rows] if SIZE == 1 else [0, *[rows // 4] * (SIZE - 1), rows]
    return slice(bounds[RANK], bounds[RANK + 1])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def matrix(rows, columns, seed=0):
    """Its first rows are much fuller than the others, and some are empty."""
    kept = np.random.default_rng(seed).random((rows, columns)) < 1 / (1 + np.arange(rows))[:, None]
    return scipy.sparse.csr_matrix(normal(rows, columns, seed=seed) * kept)


def refused(message):
    return pytest.raises(spmx.Error, match=message)


def identity(declaration, **options):
    """A function that gives its input back."""
    function = spmx.compile(f"input x: {declaration}\noutput x", **options)
    return lambda value: function(x=value)["x"]


def resident_bytes():
    with open("/proc/self/statm") as figures:
        return int(figures.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
