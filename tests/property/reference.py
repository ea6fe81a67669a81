"""What every op means, on one process, in NumPy. Nothing here is shared with spmx but the hash libraries."""

import ctypes
import ctypes.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FLOATS = {"f32": np.float32, "f64": np.float64, "f16": np.float16, "bf16": np.float32}
INTEGERS = {"i32": np.int32, "i64": np.int64, "i8": np.int8, "u8": np.uint8}


class Unfit(Exception):
    """The operands are an error, or give a result that rounding could change by much."""


@dataclass(frozen=True)
class Tensor:
    dtype: str
    values: Array  # floats as float64 and strings as objects; zero or empty where absent
    stored: Array | None = None  # None if dense
    error: float = 0  # how far a correct result may lie from `values`

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def sparse(self) -> bool:
        return self.stored is not None

    @property
    def mask(self) -> Array:
        return np.ones(self.shape, bool) if self.stored is None else self.stored


def make(dtype: str, values: Any, stored: Array | None = None) -> Tensor:
    if stored is not None:
        values = np.where(stored, values, np.array(b"", object) if dtype == "str" else 0)
    kind = object if dtype == "str" else INTEGERS.get(dtype, np.float64)
    return Tensor(dtype, np.asarray(values).astype(kind), stored)


def moved(move: Callable[[Array], Array], x: Tensor) -> Tensor:
    return make(x.dtype, move(x.values), move(x.mask) if x.sparse else None)


def on_entries(function: Callable[[Array], Array]) -> Callable[..., Tensor]:
    return lambda x: make(x.dtype, function(x.values), x.stored)


def as_dense(function: Callable[..., Any]) -> Callable[..., Tensor]:
    return lambda *xs, **options: make(xs[0].dtype, function(*(x.values for x in xs), **options))


def on_union(function: Callable[[Array, Array], Array]) -> Callable[..., Tensor]:
    def op(*xs: Tensor) -> Tensor:
        stored = np.any([x.mask for x in xs], axis=0) if all(x.sparse for x in xs) else None
        return make(xs[0].dtype, reduce(function, (x.values for x in xs)), stored)

    return op


def mul(a: Tensor, b: Tensor) -> Tensor:
    return make(a.dtype, a.values * b.values, a.mask & b.mask if a.sparse or b.sparse else None)


def divided(function: Callable[[Array, Array], Array]) -> Callable[..., Tensor]:
    def op(a: Tensor, b: Tensor) -> Tensor:
        if (a.mask & (np.abs(b.values) <= 16 * b.error)).any():
            raise Unfit
        return make(a.dtype, function(a.values, b.values), a.stored)

    return op


def matmul(a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    def product(left: Array, right: Array) -> Any:
        return (left.swapaxes(-1, -2) if transpose_a else left) @ (
            right.swapaxes(-1, -2) if transpose_b else right
        )

    stored = product(a.mask * 1, b.mask * 1) > 0 if a.sparse and b.sparse else None
    return make(a.dtype, product(a.values, b.values), stored)


def log_softmax(x: Array, axis: int = -1) -> Any:
    x = x - x.max(axis, keepdims=True, initial=-np.inf)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def sparse_softmax(x: Tensor) -> Tensor:
    return make(x.dtype, np.exp(log_softmax(np.where(x.mask, x.values, -np.inf))), x.stored)


def reduction(function: Callable[..., Any], needs_elements: bool) -> Callable[..., Tensor]:
    def op(x: Tensor, axis: int | list[int] | None = None, **options: bool) -> Tensor:
        axes = tuple(axis) if isinstance(axis, list) else axis
        if needs_elements and not x.values.size:
            raise Unfit
        return make("i64" if function is np.argmax else x.dtype, function(x.values, axis=axes, **options))

    return op


def concat(*xs: Tensor, axis: int) -> Tensor:
    stored = np.concatenate([x.mask for x in xs], axis) if all(x.sparse for x in xs) else None
    return make(xs[0].dtype, np.concatenate([x.values for x in xs], axis), stored)


def cast(x: Tensor, dtype: str) -> Tensor:
    if dtype in INTEGERS:
        whole = x.values if x.dtype in INTEGERS else np.trunc(x.values)
        if not (whole.astype(INTEGERS[dtype]) == whole).all():
            raise Unfit
        return make(dtype, whole, x.stored)
    if dtype == "bf16":
        fraction, exponent = np.frexp(x.values.astype(np.float64))
        return make(dtype, np.ldexp(np.rint(fraction * 256) / 256, exponent), x.stored)
    return make(dtype, x.values.astype(FLOATS[dtype]), x.stored)


def embedding_lookup(table: Tensor, ids: Tensor) -> Tensor:
    if ((ids.values < -1) | (ids.values >= table.shape[0]))[ids.mask].any():
        raise Unfit
    padded = np.concatenate([table.values, np.zeros((1, table.shape[1]), table.values.dtype)])
    return make("f32" if table.dtype in ("f16", "bf16") else table.dtype, padded[ids.values])


def embedding_bag(
    table: Tensor, ids: Tensor, weights: Tensor | None = None, combiner: str = "mean"
) -> Tensor:
    rows = embedding_lookup(table, ids)
    counts = (ids.mask & (ids.values != -1))[..., None]
    if combiner == "max":
        largest = np.where(counts, rows.values, -np.inf).max(-2, initial=-np.inf)
        return make(rows.dtype, np.where(counts.any(-2), largest, 0))
    if weights and weights.error and combiner != "sum":
        raise Unfit
    w = counts * (weights.values[..., None] if weights else 1.0)
    divisor = {"sum": np.ones(1), "mean": w.sum(-2), "sqrtn": np.sqrt((w * w).sum(-2))}[combiner]
    if combiner == "mean" and ((divisor != 0) & (np.abs(divisor) < 0.1)).any():  # The weights nearly cancel.
        raise Unfit
    return make(rows.dtype, np.where(divisor == 0, 0, (w * rows.values).sum(-2) / divisor))


def scatter_add(x: Tensor, ids: Tensor, rows: Tensor) -> Tensor:
    if ids.values.max(initial=-1) >= x.shape[0]:
        raise Unfit
    values, counts = x.values.copy(), ids.values != -1
    np.add.at(values, ids.values[counts], rows.values[counts])
    return make(x.dtype, values)


def hash_function(library: str, symbol: str) -> Any:
    prototype = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t)
    return prototype((symbol, ctypes.CDLL(ctypes.util.find_library(library))))


HASHES = {"xxh3": hash_function("xxhash", "XXH3_64bits")}
if os.environ.get("SPMX_FARMHASH") != "no":
    HASHES["farmhash"] = hash_function("farmhash", "_ZN4util13Fingerprint64EPKcm")


def hash_bucket(s: Tensor, buckets: int, hash: str = "xxh3") -> Tensor:
    ids = [HASHES[hash](text, len(text)) % buckets if text else -1 for text in s.values.flat]
    return make("i64", np.array(ids, np.int64).reshape(s.shape), s.stored)


def split(s: Tensor, sep: str, width: int = 12) -> Tensor:
    """The default width is not spmx's, so such a result can only go into a bag."""
    rows = [[piece for piece in text.split(sep.encode()) if piece] for text in s.values]
    if max(map(len, rows), default=0) > width:
        raise Unfit
    values = np.full((len(rows), width), b"", object)
    for i, pieces in enumerate(rows):
        values[i, : len(pieces)] = pieces
    return make("str", values, values.astype(bool))


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    if not logits.shape[-1] or labels.values.max(initial=-1) >= logits.shape[-1]:
        raise Unfit
    counts = labels.values != -1
    picked = np.take_along_axis(log_softmax(logits.values), labels.values[..., None], -1)[..., 0]
    return make(logits.dtype, -(picked * counts).sum() / max(counts.sum(), 1))


def binary_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    if not logits.values.size:
        raise Unfit
    return make(logits.dtype, (np.logaddexp(0, logits.values) - logits.values * targets.values).mean())


def take(x: Tensor, ids: Tensor, axis: int) -> Tensor:
    def padded(values: Array) -> Any:
        shape = list(values.shape)
        shape[axis] = 1
        nothing = np.full(shape, b"" if values.dtype == object else 0, values.dtype)
        return np.take(np.concatenate([values, nothing], axis), ids.values, axis)

    if ids.values.max(initial=-1) >= x.shape[axis]:
        raise Unfit
    return moved(padded, x)


def one_hot(ids: Tensor, n: int, dtype: str) -> Tensor:
    if ids.values.max(initial=-1) >= n:
        raise Unfit
    return make(dtype, ids.values[..., None] == np.arange(n))


def argtop_k(x: Tensor, k: int) -> Tensor:
    if k > x.shape[-1]:
        raise Unfit
    return make("i64", np.argsort(-x.values.astype(np.longdouble), kind="stable")[..., :k])


def aggregate(a: Tensor, b: Tensor, reduce: str, combine: str, empty: float = 0) -> Tensor:
    values = np.full((a.shape[0], *b.shape[1:]), empty, b.values.dtype)
    stored = np.zeros(values.shape, bool)
    for i, row in enumerate(a.mask):
        left, right, both = a.values[i, row].reshape(-1, *[1] * (values.ndim - 1)), b.values[row], b.mask[row]
        stored[i] = both.any(0)
        if stored[i].any():
            terms = np.ma.array(
                {"mul": left * right, "add": left + right, "second": right}[combine], mask=~both
            )
            values[i] = np.ma.filled(getattr(terms, reduce)(0), empty)
    return make(b.dtype, values, stored if b.sparse else None)


def from_coords(coords: Tensor, values: Tensor, shape: list[int]) -> Tensor:
    kept = (coords.values != -1).all(1)
    sums, stored = np.zeros(shape, values.values.dtype), np.zeros(shape, bool)
    np.add.at(sums, tuple(coords.values[kept].T), values.values[kept])
    stored[tuple(coords.values[kept].T)] = True
    return make(values.dtype, sums, stored)


def index_of(vocabulary: Tensor, keys: Tensor) -> Tensor:
    places = {word: i for i, word in reversed(list(enumerate(vocabulary.values.tolist())))}
    found = [places.get(key, -1) for key in keys.values.ravel().tolist()]
    return make("i64", np.reshape(found, keys.shape), keys.stored)


def sample_neighbours(a: Tensor, ids: Tensor, k: int) -> Tensor:
    """One of the possible samples: the first neighbours."""
    samples = np.full((*ids.shape, k), -1)
    for at in np.ndindex(ids.shape):
        columns = np.flatnonzero(a.mask[ids.values[at]])[:k] if ids.values[at] != -1 else []
        samples[at][: len(columns)] = columns
    return make("i64", samples)


def quantize_rows(t: Tensor) -> Tensor:
    if not t.shape[1]:
        raise Unfit
    rows = t.values.astype(np.float32)
    least, span = rows.min(1, keepdims=True), np.ptp(rows, 1, keepdims=True)
    levels = np.rint((rows - least) * (np.float32(255) / (span + np.float32(1e-8))))
    scales = np.ascontiguousarray(np.hstack([span / np.float32(255), least]))
    return make("u8", np.hstack([levels, scales.view(np.uint8)]))


def dequantize_rows(q: Tensor) -> Tensor:
    step, least = q.values[:, -8:].copy().view(np.float32).T.astype(np.float64)
    return make("f32", q.values[:, :-8] * step[:, None] + least[:, None])


COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")

OPS: dict[str, Callable[..., Tensor]] = {
    "matmul": matmul,
    "sampled_matmul": lambda mask, a, b, **options: mul(mask, matmul(a, b, **options)),
    "einsum": as_dense(lambda *xs, equation: np.einsum(equation, *xs)),
    "add": on_union(np.add),
    "sub": on_union(np.subtract),
    "add_n": on_union(np.add),
    "mul": mul,
    "div": divided(np.divide),
    "floormod": divided(np.mod),
    "maximum": as_dense(np.maximum),
    "neg": on_entries(np.negative),
    "relu": on_entries(lambda x: np.maximum(x, 0)),
    "sqrt": on_entries(np.sqrt),
    "zeros_like": on_entries(np.zeros_like),
    "pattern": on_entries(np.ones_like),
    "eye": lambda n, dtype: make(dtype, np.eye(n), np.eye(n, dtype=bool)),
    "sigmoid": as_dense(lambda x: 1 / (1 + np.exp(-x))),
    "exp": as_dense(np.exp),
    "log": as_dense(np.log),
    "rsqrt": as_dense(lambda x: 1 / np.sqrt(x)),
    "softmax": as_dense(lambda x, axis: np.exp(log_softmax(x, axis))),
    "log_softmax": as_dense(log_softmax),
    "sparse_softmax": sparse_softmax,
    "reduce_sum": reduction(np.sum, False),
    "reduce_mean": reduction(np.mean, True),
    "reduce_max": reduction(np.max, True),
    "argmax": reduction(np.argmax, True),
    "transpose": lambda x, perm=None: moved(lambda v: v.transpose(perm), x),
    "slice": lambda x, axis, start, stop: moved(
        lambda v: v.swapaxes(0, axis)[start:stop].swapaxes(0, axis), x
    ),
    "reshape": as_dense(lambda x, shape: x.reshape(shape)),
    "concat": concat,
    "cast": cast,
    "to_dense": as_dense(lambda x: x),
    "to_sparse": lambda x: make(x.dtype, x.values, x.values.astype(bool)),
    "embedding_lookup": embedding_lookup,
    "embedding_bag": embedding_bag,
    "scatter_add": scatter_add,
    "hash_bucket": hash_bucket,
    "split": split,
    **{name: as_dense(getattr(np, name)) for name in (*COMPARISONS, "minimum")},
    "where": lambda test, a, b: make(a.dtype, np.where(test.values, a.values, b.values)),
    "pow": as_dense(np.power),
    "abs": on_entries(np.abs),
    "floor": on_entries(np.floor),
    "tanh": on_entries(np.tanh),
    "log1p": on_entries(np.log1p),
    "leaky_relu": lambda x, slope: on_entries(lambda v: np.where(v > 0, v, slope * v))(x),
    "elu": on_entries(lambda x: np.where(x > 0, x, np.expm1(x))),
    "softplus": as_dense(lambda x: np.logaddexp(0, x)),
    "stop_gradient": lambda x: x,
    "reduce_min": reduction(np.min, True),
    "cross_entropy": cross_entropy,
    "binary_cross_entropy": binary_cross_entropy,
    "take": take,
    "broadcast_to": lambda x, shape: moved(lambda v: np.broadcast_to(v, shape), x),
    "arange": lambda n, dtype: make(dtype, np.arange(n)),
    "one_hot": one_hot,
    "top_k": lambda x, k: make(x.dtype, np.take_along_axis(x.values, argtop_k(x, k).values, -1)),
    "argtop_k": argtop_k,
    "aggregate": aggregate,
    "from_coords": from_coords,
    "index_of": index_of,
    "sample_neighbours": sample_neighbours,
    "quantize_rows": quantize_rows,
    "dequantize_rows": dequantize_rows,
}
