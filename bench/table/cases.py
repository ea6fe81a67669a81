"""What is measured, against whom, and the ratio that each case aims for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from .operands import PUBLIC, Operand

SPARSE_PEERS = ("eigen", "scipy", "graphblas", "pytorch")
DENSE_PEERS = ("eigen", "scipy", "pytorch", "tensorflow")
ONE_CORE = "spmx-1-core"  # as a peer: the same case on one rank and one thread


@dataclass(frozen=True)
class Case:
    name: str
    target: float  # the best peer's time over ours
    work: str  # the function of each peer that does it, given the operands in order
    operands: dict[str, Operand]
    result: str  # an expression
    peers: tuple[str, ...]
    steps: tuple[str, ...] = ()  # assignments before it
    sparse_result: bool = False
    ranks: int = 1
    threads: int = 1
    group: str = ""  # cases whose geometric mean is reported

    @property
    def program(self) -> str:
        layout = " on [x, _]" if self.ranks > 1 else ""
        declarations = [f"{x.role} {name}: {x.declared}{layout}" for name, x in self.operands.items()]
        return "\n".join([*declarations, *self.steps, f"y = {self.result}{layout}", "output y", ""])


def dense(*shape: int | str, seed: int = 1, dtype: str = "f32", limits: str = "") -> Operand:
    return Operand("input", f"{dtype}[{', '.join(map(str, shape))}]", f"random:seed={seed}{limits}")


def square(rows: int, source: str, dtype: str = "f32", role: str = "const") -> Operand:
    return Operand(role, f"sparse {dtype}[{rows}, {rows}]", source)


def spmm(name: str, target: float, rows: int, source: str, dtype: str = "f32") -> Case:
    operands = {"a": square(rows, source, dtype), "b": dense(rows, 64, dtype=dtype)}
    return Case(name, target, "spmm", operands, "a @ b", (*SPARSE_PEERS, "tensorflow"))


def generated_products() -> Iterator[Case]:
    rmat = spmm("spmm-rmat", 3, 2**18, "rmat:degree=16")
    yield rmat
    yield spmm("spmm-stencil", 2, 64**3, "stencil:points=27")
    yield spmm("spmm-random", 2.2, 2048, "random:density=0.1")
    yield replace(spmm("ranks-petsc", 4, 2**18, "rmat:degree=16", "f64"), peers=("petsc",), ranks=2)
    yield replace(rmat, name="ranks-2", target=1.6, peers=(ONE_CORE,), ranks=2)
    yield replace(rmat, name="threads-2", target=1.6, peers=(ONE_CORE,), threads=2)


def other_products() -> Iterator[Case]:
    rows = 2**14
    a, b, c = square(rows, "rmat:degree=16"), dense(rows, 64), dense(rows, 64, seed=2)
    base = Case("", 1, "", {}, "", SPARSE_PEERS, group="products")
    yield replace(
        base,
        name="transposed",
        work="spmm_transposed",
        operands={"a": a, "b": b},
        result="matmul(a, b, transpose_a=true)",
    )
    yield replace(
        base,
        name="sampled",
        work="sampled",
        operands={"mask": a, "a": b, "b": c},
        result="sampled_matmul(mask, a, b, transpose_b=true)",
        peers=("graphblas", "pytorch"),
        sparse_result=True,
    )
    operands = {"a": a, "b": square(rows, "rmat:degree=16,seed=1", role="input")}
    yield replace(base, name="spgemm", work="spgemm", operands=operands, result="a @ b", sparse_result=True)
    for path in sorted(PUBLIC.glob("matrices/*.mtx")):
        with path.open() as lines:
            m, k, _ = next(line for line in lines if not line.startswith("%")).split()
        for width in (1, 16, 64, 256):
            operands = {"a": Operand("const", f"sparse f32[{m}, {k}]", str(path)), "b": dense(k, width)}
            name = f"matrix-{path.stem}-{width}"
            yield replace(base, name=name, work="spmm", operands=operands, result="a @ b")


def bags() -> Iterator[Case]:
    rows = 2_000_000
    table = replace(dense(rows, 64), role="const")
    zipf = Operand("input", "i64[8192, 32]", f"zipf:high={rows}")
    uniform = replace(zipf, source=f"random:high={rows}")
    bag = 'embedding_bag(table, ids, combiner="sum")'
    peers = ("pytorch", "tensorflow")
    yield Case("bags-zipf", 1.6, "bags", {"table": table, "ids": zipf}, bag, peers)
    yield Case("bags-uniform", 1.1, "bags", {"table": table, "ids": uniform}, bag, peers)
    yield Case("ranks-bags", 2.5, "sharded_bags", {"table": table, "ids": zipf}, bag, ("pytorch",), ranks=2)
    operands = {"table": table, "words": replace(zipf, as_words=True)}
    hashing = f'ids = hash_bucket(words, {rows}, hash="farmhash")'
    yield Case("strings", 3, "hashed_bags", operands, bag, ("tensorflow",), (hashing,))


def dense_products() -> Iterator[Case]:
    single = [(79, 1570, 256), (79, 1570, 128), (4480, 32, 16), (64, 256, 128), (128, 592, 128)]
    shapes: list[tuple[int, ...]] = [*single, (64, 64, 256, 256), (64, 32, 64, 64)]
    for shape in shapes:
        *batch, m, k, n = shape
        operands = {"a": dense(*batch, m, k), "b": dense(*batch, k, n, seed=2)}
        yield Case("matmul-" + "x".join(map(str, shape)), 0.95, "matmul", operands, "a @ b", DENSE_PEERS)
    for work, formula, a, b in [
        ("scores", "bh,bsh->bs", dense(128, 256), dense(128, 512, 256, seed=2)),
        ("mix", "bs,bsh->bh", dense(128, 512), dense(128, 512, 128, seed=2)),
    ]:
        yield Case(f"einsum-{work}", 2, work, {"a": a, "b": b}, f'einsum("{formula}", a, b)', ("tensorflow",))


def concats() -> Iterator[Case]:
    for name, widths in [
        ("2-wide", [1510, 60]),
        ("6-medium", [64, 128, 32, 256, 16, 96]),
        ("18-mixed", [1, 8, 16, 4, 32, 1, 64, 12, 3, 128, 24, 1, 50, 7, 300, 16, 2, 80]),
        ("18-narrow", [1, 1, 2, 1, 4, 1, 1, 3, 1, 8, 1, 1, 2, 1, 1, 5, 1, 1]),
    ]:
        for dtype in ("f32", "i32"):
            operands = {
                f"x{i}": dense(128, width, seed=i, dtype=dtype, limits=",high=1000")
                for i, width in enumerate(widths)
            }
            result = f"concat({', '.join(operands)}, axis=1)"
            yield Case(f"concat-{name}-{dtype}", 1.05, "concat", operands, result, DENSE_PEERS[1:])


def elementwise() -> Iterator[Case]:
    logits = ",low=-8,high=8"
    yield Case("softmax", 1.4, "softmax", {"a": dense(64, 64, 128, limits=logits)}, "softmax(a)", DENSE_PEERS)
    yield Case(
        "sigmoid", 1.3, "sigmoid", {"a": dense(128, 64, 128, limits=logits)}, "sigmoid(a)", DENSE_PEERS
    )
    count = 10**6
    ids = dense(count, dtype="i64", limits=f",low={-(2**62)},high={2**62}")
    reals = dense(count, limits=",low=-1000,high=1000")
    for name, target, a, b in [
        ("i64-scalar", 8, ids, Operand("input", "i64[]", "fill:1000003")),
        ("i64-tensor", 1.25, ids, dense(count, seed=2, dtype="i64", limits=",low=1,high=1000000")),
        ("f32", 2.5, reals, dense(count, seed=2, limits=",low=0.5,high=10")),
    ]:
        yield Case(f"floormod-{name}", target, "floormod", {"a": a, "b": b}, "a % b", ("tensorflow",))


def programs() -> Iterator[Case]:
    cora = PUBLIC / "cora"
    if cora.exists():
        operands = {
            "adj": Operand("const", "sparse f32[n, n]", f"{cora}/adjacency.mtx"),
            "w1": Operand("const", "f32[f, h]", f"{cora}/gcn.safetensors:w1"),
            "w2": Operand("const", "f32[h, c]", f"{cora}/gcn.safetensors:w2"),
            "words": Operand("input", "sparse f32[n, f]", f"{cora}/features.mtx"),
        }
        layers = (
            "scale = rsqrt(reduce_sum(adj, axis=1, keepdims=true) + 1)",
            "first = scale * (words @ w1) / reduce_sum(words, axis=1, keepdims=true)",
            "hidden = relu(scale * (adj @ first + first))",
            "second = scale * (hidden @ w2)",
        )
        yield Case(
            "gcn", 2, "gcn", operands, "softmax(scale * (adj @ second + second))", ("pytorch",), layers
        )
    links = tuple(f"x{i + 1} = softmax(x{i} @ w)" for i in range(50))
    operands = {"x0": dense(4, 4), "w": dense(4, 4, seed=2, limits=",low=-8,high=8")}
    yield Case("chain", 5, "chain", operands, "x50", ("tensorflow", "tensorflow-plain"), links)


def all_cases() -> dict[str, Case]:
    families = (generated_products, other_products, bags, dense_products, concats, elementwise, programs)
    return {case.name: case for family in families for case in family()}
