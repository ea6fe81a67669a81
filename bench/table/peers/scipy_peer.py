"""SciPy, and NumPy beneath it. Python's share is taken to be the time of the same call on one element."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse
import scipy.special

from ..data import Array, aligned_zeros
from ..timing import Method, looped


def corner(x: Array) -> Array:
    return x[(slice(1),) * x.ndim].copy()


def method(work: Callable[..., Array], *operands: Array) -> Method:
    corners = [corner(x) for x in operands]
    return Method(looped(lambda: work(*operands)), lambda: work(*operands), looped(lambda: work(*corners)))


def spmm(a: Array, b: Array) -> Iterator[Method]:
    yield method(lambda a, b: a @ b, a, b)


spgemm = spmm


def matmul(a: Array, b: Array) -> Iterator[Method]:
    yield method(np.matmul, a, b, aligned_zeros((*a.shape[:-1], b.shape[-1]), a.dtype))


def concat(*parts: Array) -> Iterator[Method]:
    yield method(lambda *parts: np.concatenate(parts, axis=1), *parts)


def softmax(x: Array) -> Iterator[Method]:
    yield method(lambda x: scipy.special.softmax(x, axis=-1), x)


def sigmoid(x: Array) -> Iterator[Method]:
    yield method(scipy.special.expit, x, aligned_zeros(x.shape, x.dtype))
