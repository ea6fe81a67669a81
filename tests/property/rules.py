"""How to make a legal call of each op of arithmetic, shapes and tables.

A rule that raises Unfit is simply not counted.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from builder import Builder, Shape
from program import Operand
from reference import COMPARISONS, HASHES, Unfit

REAL = ["f32", "f32", "f64"]
WHOLE = ["i32", "i64"]
COMPUTING = REAL * 2 + WHOLE
NUMERIC = COMPUTING + ["f16", "bf16", "i8", "u8"]
ANY = NUMERIC + ["str"]
RANKED = (1, 2, 2, 2, 3, 3, 4, 5)
NOT_ZERO = [-3, -2, -1, 1, 2, 4, 5]


def smaller(b: Builder, shape: Shape) -> list[int]:
    """A shape that broadcasts to `shape`."""
    if b.chance(0.4):
        return list(shape)
    return [1 if b.chance(0.3) else size for size in shape[b.random.randint(0, len(shape)) * b.chance(0.5) :]]


def unary(op: str, dtypes: list[str], stays_sparse: bool, b: Builder) -> None:
    x = b.some(dtypes, b.chance(0.5) if stays_sparse else b.may_fall_back())
    if op in ("sqrt", "log", "rsqrt", "log1p"):
        x = b.assign("mul", x, x)
        if op in ("log", "rsqrt"):
            x = b.assign("add", x, 0.5)
        elif b.smooth:  # The root has no slope at 0.
            x = b.assign("add", x, b.assign("pattern", x) if b.tensors[x].sparse else 0.5)
    b.assign(op, x)


def binary(op: str, b: Builder) -> None:
    dtypes, falls_back = REAL if op == "div" else COMPUTING, op in ("maximum", "minimum", *COMPARISONS)
    name = b.some(dtypes, b.may_fall_back() if falls_back else b.chance(0.6))
    x = b.tensors[name]
    fills_in = x.sparse and x.dtype in WHOLE and (falls_back or op in ("add", "sub"))
    other: Operand
    if falls_back and fills_in:
        raise Unfit
    if x.sparse and op in ("add", "sub", "mul") and (fills_in or b.chance(0.5)):
        other = b.exactly(x.dtype, x.shape, True)
    elif b.chance(0.25):
        other = b.random.choice(NOT_ZERO + [0.5, -0.25] * (x.dtype in REAL))
    elif op in ("div", "floormod") and b.chance(0.8):
        other = b.declare(x.dtype, smaller(b, x.shape), among=NOT_ZERO)
    elif b.chance(0.8) or (x.sparse and op not in ("add", "sub")):
        other = b.exactly(x.dtype, smaller(b, x.shape))
    else:
        other = b.exactly(x.dtype, [b.size(), *(b.size() if n == 1 else n for n in x.shape)])
    b.afford(*np.broadcast_shapes(x.shape, b.tensors[other].shape if isinstance(other, str) else ()))
    swapped = b.chance(0.5) and not (x.sparse and op in ("div", "floormod"))
    left, right = (other, name) if swapped else (name, other)
    if op == "floormod" and b.smooth and isinstance(right, str):
        right = b.assign("stop_gradient", right)
    b.assign(op, left, right)


def add_n(b: Builder) -> None:
    name = b.some(COMPUTING, b.chance(0.6))
    x = b.tensors[name]
    mixed = x.sparse and x.dtype in REAL and b.chance(0.3)
    count = b.random.randint(0, 3)
    b.assign(
        "add_n",
        name,
        *(b.exactly(x.dtype, x.shape, b.chance(0.5) if mixed else x.sparse) for _ in range(count)),
    )


def product(sparse_left: bool, sparse_right: bool, masked: bool, b: Builder) -> None:
    only_matrices = (sparse_left and sparse_right) or b.chance(0.6)
    left = b.some(COMPUTING, sparse_left, [2] if only_matrices else [2, 3, 3, 4, 5])
    x, options = b.tensors[left], {key: True for key in ("transpose_a", "transpose_b") if b.chance(0.35)}
    matrix = [x.shape[-2 if "transpose_a" in options else -1], b.size()][
        :: -1 if "transpose_b" in options else 1
    ]
    batch = (
        []
        if only_matrices
        else [b.size() if n == 1 else n for n in smaller(b, x.shape[:-2]) or [1] * (len(x.shape) == 2)]
    )
    if any(n != m and 1 not in (n, m) for n, m in zip(batch[::-1], x.shape[-3::-1], strict=False)):
        raise Unfit
    rows, columns = x.shape[-1 if "transpose_a" in options else -2], matrix["transpose_b" not in options]
    b.afford(*np.broadcast_shapes(batch, x.shape[:-2]), rows, columns)
    right = b.exactly(x.dtype, batch + matrix, sparse_right)
    if len(x.shape) == 2 and options.pop("transpose_a", False):
        if b.chance(0.3):
            left = b.assign("transpose", left)
        else:
            options["transpose_a"] = True
    if not masked:
        b.assign("matmul", left, right, **options)
        return
    shape = [*np.broadcast_shapes(batch, x.shape[:-2]), rows, columns]
    mask = b.exactly(x.dtype, shape, True) if b.chance(0.8) else b.exactly(x.dtype, smaller(b, shape))
    b.assign("sampled_matmul", mask, left, right, **options)
    with b.private():
        b.assign("mul", *b.random.sample([mask, b.assign("matmul", left, right, **options)], 2))


def einsum(b: Builder) -> None:
    names = [b.some(COMPUTING, b.chance(0.5))]
    x = b.tensors[names[0]]
    sizes = dict(zip("abcdefgh", x.shape, strict=False))
    terms = ["".join(sizes)]
    if b.chance(0.75):
        sizes |= {"y": b.size(), "z": b.size()}
        terms.append("".join(b.random.sample(list(sizes), b.random.randint(0, min(len(sizes), 4)))))
        names.append(b.exactly(x.dtype, [sizes[letter] for letter in terms[1]]))
    if b.chance(0.5):
        names.reverse()
        terms.reverse()
    letters = sorted(set("".join(terms)))
    result = "".join(b.random.sample(letters, b.random.randint(0, min(len(letters), 4))))
    b.afford(*(sizes[letter] for letter in letters))
    b.assign("einsum", *names, equation=f"{','.join(terms)}->{result}")


def along_axis(op: str, dtypes: list[str], b: Builder) -> None:
    x = b.some(REAL, True) if b.may_fall_back() else b.some(dtypes, False, RANKED)
    b.assign(op, x, axis=b.axis(x))


def reduction(op: str, b: Builder) -> None:
    falls_back = op in ("reduce_max", "reduce_min")
    sparse = b.may_fall_back() if falls_back else b.chance(0.5)
    x = b.some(REAL if op == "reduce_mean" or (falls_back and sparse) else COMPUTING, sparse, RANKED)
    rank = len(b.tensors[x].shape)
    axes = [axis - rank * b.chance(0.3) for axis in b.random.sample(range(rank), b.random.randint(1, rank))]
    options: list[dict[str, object]] = [{}, {"axis": axes}, {"axis": axes[0]}, {"axis": axes[0]}]
    b.assign(op, x, **b.random.choice(options), keepdims=b.chance(0.4))


def transpose(b: Builder) -> None:
    x = b.some(ANY, b.chance(0.6), RANKED)
    rank = len(b.tensors[x].shape)
    b.assign("transpose", x, **({"perm": b.random.sample(range(rank), rank)} if b.chance(0.6) else {}))


def slice_(b: Builder) -> None:
    x = b.some(COMPUTING + ["str"], b.chance(0.6), RANKED)
    axis = b.axis(x)
    size = b.tensors[x].shape[axis]
    start, stop = sorted(b.random.randint(0, size + 1) for _ in range(2))
    b.assign("slice", x, axis=axis, start=start - size * b.chance(0.3), stop=stop + 1 - size * b.chance(0.2))


def reshape(b: Builder) -> None:
    x = b.some(REAL, True) if b.may_fall_back() else b.some(ANY, False)
    shape = [*b.tensors[x].shape, 1]
    if b.chance(0.5):
        b.random.shuffle(shape)
    first, end = sorted(b.random.sample(range(len(shape) + 1), 2))
    shape[first:end] = [-1 if math.prod(shape) and b.chance(0.4) else math.prod(shape[first:end])]
    if len(shape) > 6:
        raise Unfit
    b.assign("reshape", x, shape=shape)


def concat(b: Builder) -> None:
    names = [b.some(ANY, b.chance(0.6), RANKED)]
    x, axis = b.tensors[names[0]], b.axis(names[0])
    mixed = x.dtype in REAL and len(x.shape) > 1 and b.chance(0.4)
    for _ in range(b.random.randint(0, 3)):
        shape = list(x.shape)
        shape[axis] = b.size() if b.chance(0.6) else shape[axis]
        names.append(b.exactly(x.dtype, shape, b.chance(0.5) if mixed else x.sparse))
    b.assign("concat", *b.random.sample(names, len(names)), axis=axis)


def ids_below(b: Builder, rows: int, shape: Shape, sparse: bool) -> str:
    dtype = b.random.choice(WHOLE)
    if rows and b.chance(0.3):
        return b.assign("floormod", b.exactly(dtype, shape, sparse), rows)
    return b.declare(dtype, shape, sparse, among=range(-1, rows))


def bag(b: Builder, table: str, ids: str) -> str:
    combiner, x = b.random.choice(["sum", "mean", "sqrtn", "max"]), b.tensors[ids]
    b.afford(*x.shape, b.tensors[table].shape[1] // 8)
    if combiner == "max" or b.chance(0.5):
        return b.assign("embedding_bag", table, ids, combiner=combiner)
    dtype = "f64" if b.tensors[table].dtype == "f64" else "f32"
    weights = b.exactly(dtype, x.shape)
    if x.sparse:
        weights = b.assign("mul", b.assign("cast", b.assign("pattern", ids), dtype=dtype), weights)
    return b.assign("embedding_bag", table, ids, weights, combiner=combiner)


def embeddings(b: Builder) -> None:
    """Bags and lookups of one batch, often side by side as in a click model."""
    batch, results = b.shape(b.random.choice([0, 1, 1, 1, 2, 3])), []
    dtypes = b.random.choice([["f32", "f32", "f16", "bf16"], ["f32"], ["f64"]])
    for _ in range(b.random.randint(1, 3)):
        table = b.some(dtypes, b.chance(0.25), [2])
        rows = b.tensors[table].shape[0]
        b.afford(*batch, b.tensors[table].shape[1])
        if b.chance(0.3):
            results.append(b.assign("embedding_lookup", table, ids_below(b, rows, batch, False)))
        else:
            sparse = bool(batch) and b.chance(0.5)
            results.append(bag(b, table, ids_below(b, rows, [*batch, b.size()], sparse)))
    if b.chance(0.6):
        b.assign("concat", *results, axis=-1)


def scatter_add(b: Builder, name: str = "") -> str:
    name = name or b.some(COMPUTING, False, [1, 2, 2, 2, 3])
    x, batch = b.tensors[name], b.shape(b.random.choice([0, 1, 1, 1, 2]))
    ids = ids_below(b, x.shape[0], batch, False)
    rows = [*batch, *x.shape[1:]]
    return b.assign(
        "scatter_add", name, ids, b.exactly(x.dtype, rows, len(rows) > 1 and b.may_fall_back(x.dtype))
    )


def strings(b: Builder) -> None:
    table, text = b.some(REAL + ["f16"], False, [2]), b.some(["str"], False, [1])
    hashing = {"buckets": b.tensors[table].shape[0] or 1, "hash": b.random.choice(list(HASHES))}
    bag(b, table, b.assign("hash_bucket", b.some(["str"], b.chance(0.5), RANKED), **hashing))
    separator = b.random.choice(["|", "|", ",|"])
    bag(b, table, b.assign("hash_bucket", b.assign("split", text, sep=separator, width=12), **hashing))
    # What only a bag reads is never stored.
    with b.private():
        source = b.assign("split", text, sep=separator) if b.chance(0.5) else b.some(["str"], False, RANKED)
        ids = b.assign("hash_bucket", source, **hashing)
        b.afford(*b.tensors[ids].shape, b.tensors[table].shape[1] // 8)
        b.assign("embedding_bag", table, ids, combiner=b.random.choice(["sum", "mean", "sqrtn", "max"]))


def update(b: Builder, name: str) -> None:
    x = b.tensors[name]
    if x.shape and b.chance(0.6):
        b.program.updates[name] = scatter_add(b, name)
    else:
        other = b.exactly(x.dtype, x.shape)
        b.program.updates[name] = (
            other if b.chance(0.4) else b.assign(b.random.choice(["add", "sub"]), name, other)
        )


RULES: list[Callable[[Builder], object]] = [
    *(partial(unary, op, COMPUTING, True) for op in ("neg", "relu", "zeros_like", "abs", "stop_gradient")),
    *(partial(unary, op, REAL, True) for op in ("sqrt", "floor", "tanh", "log1p", "elu")),
    *(partial(unary, op, REAL, False) for op in ("sigmoid", "exp", "log", "rsqrt", "softplus")),
    *(partial(binary, op) for op in ("minimum", *COMPARISONS)),
    *(partial(binary, op) for op in ("add", "sub", "mul", "div", "floormod", "maximum") + ("add", "mul") * 2),
    *(partial(product, left, right, False) for left in (False, True) for right in (False, True)),
    partial(product, True, False, False),
    *(partial(product, False, False, True) for _ in range(2)),
    lambda b: product(b.chance(0.5), b.chance(0.5), True, b),
    *(partial(along_axis, op, REAL) for op in ("softmax", "log_softmax")),
    partial(along_axis, "argmax", COMPUTING),
    *(
        partial(reduction, op)
        for op in ("reduce_sum", "reduce_sum", "reduce_mean", "reduce_max", "reduce_min")
    ),
    *(add_n, einsum, einsum, transpose, transpose, slice_, reshape, concat, concat),
    *(embeddings, embeddings, scatter_add, strings),
    lambda b: b.assign("pattern", b.some(COMPUTING, True)),
    lambda b: b.assign("sparse_softmax", b.some(REAL, True)),
    lambda b: b.assign("eye", n=b.size(), dtype=b.random.choice(COMPUTING)),
    lambda b: b.assign("cast", b.some(NUMERIC, b.chance(0.5)), dtype=b.random.choice(NUMERIC)),
    lambda b: b.assign("to_dense", b.some(ANY, b.chance(0.9))),
    lambda b: b.assign("to_sparse", b.some(ANY, b.chance(0.2), [2, 2, 3, 4, 5])),
]
