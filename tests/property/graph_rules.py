"""How to make a legal call of each op on graphs, and expressions under a mask. See rules.py."""

from collections.abc import Callable
from functools import partial

from builder import Builder, Shape
from program import BATCHES
from reference import Unfit
from rules import COMPUTING, NOT_ZERO, REAL, WHOLE, bag, ids_below, smaller


def aggregate(reduce: str, b: Builder) -> None:
    combine, sparse = b.random.choice(["mul", "add", "second"]), b.chance(0.3)
    dtypes = REAL if reduce == "mean" else COMPUTING
    a = b.some(dtypes, True, [2])
    rows, inner = b.tensors[a].shape
    dtype = b.random.choice(dtypes) if combine == "second" else b.tensors[a].dtype
    columns = b.shape(sparse or b.chance(0.7))
    b.afford(rows, inner, *(size // 8 for size in columns))
    options = {} if sparse or b.chance(0.5) else {"empty": b.random.choice(NOT_ZERO)}
    right = b.exactly(dtype, [inner, *columns], sparse)
    b.assign("aggregate", a, right, reduce=reduce, combine=combine, **options)


def from_coords(b: Builder) -> None:
    values, shape = b.some(COMPUTING, False, [1]), b.shape(b.random.choice([2, 2, 2, 3, 5]))
    (count,), dtype = b.tensors[values].shape, b.random.choice(WHOLE)
    kind = "const" if count != BATCHES[0] and b.chance(0.5) else "input"
    columns = [b.declare(dtype, [count, 1], among=[-1, *list(range(n)) * 3], kind=kind) for n in shape]
    b.assign("from_coords", b.assign("concat", *columns, axis=1), values, shape=shape)


def index_of(b: Builder) -> None:
    dtypes = ["str"] if b.chance(0.4) else [*WHOLE, "i8", "u8"]
    keys = b.some(dtypes, b.chance(0.4))
    vocabulary = b.some(dtypes, False, [1])
    if not b.tensors[keys].sparse and b.chance(0.5):  # Some keys are then sure to be found.
        vocabulary = b.assign("reshape", keys, shape=[b.tensors[keys].values.size])
    b.assign("index_of", vocabulary, keys)


def sample_neighbours(b: Builder) -> None:
    """The reference draws other samples, so only what all samples have in common may be read."""
    a, shape = b.some(COMPUTING, True, [2]), b.shape(b.random.choice([0, 1, 1, 2]))
    rows, columns = b.tensors[a].shape
    ids, k = ids_below(b, rows, shape, False), b.random.randint(1, 4)
    b.afford(*shape, columns, k)
    with b.private():  # All the neighbours, sorted.
        most = max(columns, *BATCHES) + 1
        b.assign("top_k", b.assign("sample_neighbours", a, ids, k=most), k=most)
    with b.private():  # How many neighbours are drawn just once.
        drawn = b.assign("one_hot", b.assign("sample_neighbours", a, ids, k=k), n=columns, dtype="i32")
        once = b.assign("equal", b.assign("reduce_sum", drawn, axis=-2), 1)
        stored = b.assign("to_dense", b.assign("cast", b.assign("pattern", a), dtype="i32"))
        b.assign("reduce_sum", b.assign("mul", once, b.assign("take", stored, ids, axis=0)), axis=-1)


def bytes_table(b: Builder) -> None:
    if b.smooth:  # The table is always f32.
        raise Unfit
    packed = b.assign("quantize_rows", b.some(["f32"], False, [2]))
    with b.private():  # What only lookups read is never made.
        table, batch = b.assign("dequantize_rows", packed), b.shape(b.random.choice([1, 1, 2]))
        rows, width = b.tensors[table].shape
        b.afford(*batch, width)
        if b.chance(0.6):
            bag(b, table, ids_below(b, rows, [*batch, b.size()], b.chance(0.5)))
        elif b.chance(0.5):
            b.assign("embedding_lookup", table, ids_below(b, rows, batch, False))
        elif b.chance(0.7):
            b.assign("take", table, ids_below(b, rows, batch, False), axis=0)


def part(b: Builder, op: str, *operands: str, **options: object) -> str:
    """A part of a masked expression. No other part may take it as a factor, which would need all of it."""
    name = b.assign(op, *operands, **options)
    b.hidden.add(name)
    return name


def expression(b: Builder, dtype: str, shape: Shape, depth: int) -> str:
    """Something of that shape that a mask passes through. It would often fall back without one."""
    *batch, rows, columns = shape
    inner = partial(expression, b, dtype, depth=depth - 1)
    form = b.random.choice(["unary", "unary", "binary", "binary", "transpose"] if depth else ["leaf"])
    if form == "unary":
        ops = ["exp", "sigmoid", "softplus", "tanh", "elu"] * (dtype in REAL) + ["relu", "neg", "to_dense"]
        return part(b, b.random.choice(ops), inner(shape))
    if form == "binary":
        one = inner(shape)
        other = inner(shape) if b.chance(0.5) else b.exactly(dtype, smaller(b, shape))
        other = part(b, "relu", one) if b.chance(0.15) else other
        ops = ["add", "sub", "mul", "maximum", "less"] if dtype in REAL else ["mul"]
        return part(b, b.random.choice(ops), *b.random.sample([one, other], 2))
    if form == "transpose":
        perm = b.random.sample(range(len(shape)), len(shape))
        return part(b, "transpose", inner([shape[perm.index(d)] for d in range(len(shape))]), perm=perm)
    if b.chance(0.3):
        return b.exactly(dtype, shape, b.chance(0.7))
    if b.chance(0.4):
        return part(b, "add", b.exactly(dtype, [*batch, rows, 1]), b.exactly(dtype, [columns]))
    size, sparse = b.size(), [not batch and b.chance(0.4) for _ in range(2)]
    left = b.exactly(dtype, [*batch, rows, size], sparse[0])
    return part(b, "matmul", left, b.exactly(dtype, [size, columns], sparse[1]))


def masked(b: Builder, mask: str) -> str:
    x = b.tensors[mask]
    value = expression(b, x.dtype, x.shape, b.random.randint(0, 3))
    if x.dtype in REAL and b.chance(0.2):
        return b.assign("div", mask, b.assign("add", b.assign("abs", value), 0.5))
    return b.assign("mul", *b.random.sample([mask, value], 2))


def mask(b: Builder) -> None:
    name = b.some(COMPUTING, True, [2, 2, 2, 3, 4])
    with b.private():
        masked(b, name)


def attention(b: Builder) -> None:
    """Several heads on one pattern."""
    name, heads, width = b.some(REAL, True, [2]), b.random.choice([1, 2, 3]), b.size()
    x = b.tensors[name]
    b.afford(heads, *x.shape)
    with b.private():
        scores = masked(b, b.assign("broadcast_to", name, shape=[heads, *x.shape]))
        if b.chance(0.7):
            scores = b.assign("sparse_softmax", scores)
        if b.chance(0.7):
            b.assign("matmul", scores, b.exactly(x.dtype, [heads, x.shape[1], width]))
        elif b.chance(0.5):
            b.assign("reduce_sum", scores, axis=b.axis(scores))


RULES: list[Callable[[Builder], object]] = [
    *(partial(aggregate, reduce) for reduce in ("sum", "mean", "max", "min")),
    *(from_coords, index_of, sample_neighbours, bytes_table, mask, mask, mask, attention),
]
