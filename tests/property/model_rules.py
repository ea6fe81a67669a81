"""How to make a legal call of each op that picks, masks or scores. See rules.py."""

from collections.abc import Callable
from functools import partial

from builder import Builder
from rules import ANY, COMPUTING, NUMERIC, RANKED, REAL, ids_below, smaller


def where(b: Builder) -> None:
    name = b.some(COMPUTING, False)
    x = b.tensors[name]
    test = b.declare(b.random.choice(COMPUTING), smaller(b, x.shape), among=[0, 0, 1, -2])
    b.assign("where", test, *b.random.sample([name, b.exactly(x.dtype, smaller(b, x.shape))], 2))


def power(b: Builder) -> None:
    x = b.some(REAL, False)
    if b.chance(0.5):
        b.assign("pow", x, b.random.choice([1, 2, 3]))
        return
    base = b.assign("add", b.assign("abs", x), 0.5)
    exponent = b.declare(b.tensors[x].dtype, smaller(b, b.tensors[x].shape))
    b.assign("pow", base, exponent if b.chance(0.5) else b.random.choice([0.5, -1, 1.5]))


def cross_entropy(b: Builder) -> None:
    logits = b.some(REAL, False, [2])
    rows, classes = b.tensors[logits].shape
    b.assign("cross_entropy", logits, ids_below(b, classes, [rows], False))


def binary_cross_entropy(b: Builder) -> None:
    logits = b.some(REAL, False)
    x = b.tensors[logits]
    b.assign("binary_cross_entropy", logits, b.declare(x.dtype, x.shape, among=[0, 0.25, 1]))


def take(b: Builder) -> None:
    sparse = b.chance(0.4)
    x = b.some(COMPUTING, True, [2]) if sparse else b.some(ANY, False, [1, 1, 2, 2, 3])
    axis, shape = b.axis(x), b.shape(1 if sparse else b.random.choice([0, 1, 1, 2]))
    b.afford(*shape, b.tensors[x].values.size // max(b.tensors[x].shape[axis], 1))
    b.assign("take", x, ids_below(b, b.tensors[x].shape[axis], shape, False), axis=axis)


def broadcast_to(b: Builder) -> None:
    name = b.some(ANY, b.chance(0.5), [0, 1, 2, 2, 3])
    x = b.tensors[name]
    shape = b.shape(b.random.randint(0, 2)) + [b.size() if n == 1 and not x.sparse else n for n in x.shape]
    b.afford(*shape)
    b.assign("broadcast_to", name, shape=shape)


def one_hot(b: Builder) -> None:
    n, shape = b.size(), b.shape(b.random.randint(0, 2))
    b.afford(n, *shape)
    b.assign("one_hot", ids_below(b, n, shape, False), n=n, dtype=b.random.choice(NUMERIC))


def top(op: str, b: Builder) -> None:
    x = b.some(REAL, True) if b.may_fall_back() else b.some(COMPUTING, False, RANKED)
    most = b.tensors[x].shape[-1]
    b.assign(op, x, k=min(b.random.choice([0, 1, 2, 3, most]), most))


def vector_product(b: Builder) -> None:
    name, on_the_left = b.some(COMPUTING, b.chance(0.5), [1, 2, 2, 3]), b.chance(0.5)
    x = b.tensors[name]
    vector = b.exactly(x.dtype, [x.shape[-2 if on_the_left and len(x.shape) > 1 else -1]])
    b.assign("matmul", *((vector, name) if on_the_left else (name, vector)))


RULES: list[Callable[[Builder], object]] = [
    *(where, power, cross_entropy, binary_cross_entropy, take, take, broadcast_to, one_hot, vector_product),
    *(partial(top, op) for op in ("top_k", "argtop_k")),
    lambda b: b.assign("leaky_relu", b.some(REAL, b.chance(0.5)), slope=b.random.choice([0.25, 0.01, -2])),
    lambda b: b.assign("arange", n=b.size(), dtype=b.random.choice(COMPUTING)),
]
