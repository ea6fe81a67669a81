"""What is measured, against whom, and the ratio that each case aims for."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bench.engine.workload import ALPHA, BAG, ROWS, SAMPLES, TABLES, WIDTH

from .operands import PUBLIC, Operand, spell_out, transpose, weigh

MKL = ("mkl",) if platform.machine() == "x86_64" else ()
FASTEST_SPARSE_PEERS = ("pytorch", *MKL)
SPARSE_PEERS = (*FASTEST_SPARSE_PEERS, "eigen", "scipy", "graphblas")
DENSE_PEERS = ("eigen", "scipy", "pytorch", "tensorflow")
GROUP_TARGETS = {"SuiteSparse products": 1.5}  # for the geometric mean
DLRM_TABLE_RATE = 0.002


@dataclass(frozen=True)
class Case:
    name: str
    target: float | None  # the best peer's time over ours
    work: str  # the function of each peer that does it, given the operands in order
    operands: dict[str, Operand]
    result: str  # an expression, or nothing if the steps give y its value
    peers: tuple[str, ...]
    steps: tuple[str, ...] = ()  # statements before it
    sparse_result: bool = False
    ranks: int = 1
    threads: int = 1
    group: str = ""  # cases whose geometric mean has a target
    baseline: "Case | None" = None  # what spmx runs as its own peer
    checked_steps: int = 1  # the results are compared after so many steps
    tolerance: float = 0  # where they may differ by more than rounding, as a share
    memory: bool = False  # peak memory is compared, and not time

    @property
    def has_variables(self) -> bool:
        return any(x.role == "var" for x in self.operands.values())

    @property
    def program(self) -> str:
        layout = " on [x, _]" if self.ranks > 1 and self.result else ""
        declarations = [f"{x.role} {name}: {x.declared}{layout}" for name, x in self.operands.items()]
        result = [f"y = {self.result}{layout}"] if self.result else []
        return "\n".join([*declarations, *self.steps, *result, "output y", ""])


def dense(*shape: int | str, seed: int = 1, dtype: str = "f32", limits: str = "") -> Operand:
    return Operand("input", f"{dtype}[{', '.join(map(str, shape))}]", f"random:seed={seed}{limits}")


def square(rows: int, source: str, dtype: str = "f32", role: str = "const") -> Operand:
    return Operand(role, f"sparse {dtype}[{rows}, {rows}]", source, (weigh,) * source.startswith("rmat"))


def spmm(name: str, target: float, rows: int, source: str, dtype: str = "f32") -> Case:
    operands = {"a": square(rows, source, dtype), "b": dense(rows, 64, dtype=dtype)}
    return Case(name, target, "spmm", operands, "a @ b", FASTEST_SPARSE_PEERS)


def on_two_cores(case: Case, name: str, target: float, ranks: int = 1, threads: int = 1) -> Case:
    peers = ("spmx-1-core",)
    return replace(case, name=name, target=target, peers=peers, baseline=case, ranks=ranks, threads=threads)


def generated_products() -> Iterator[Case]:
    rmat = spmm("spmm-rmat", 1.8, 2**18, "rmat:degree=16")
    a, b = rmat.operands.values()
    yield rmat
    yield replace(
        rmat,
        name="spmm-update",
        target=2.3,
        work="propagate",
        operands={"a": a, "y": replace(b, role="var")},
        steps=("update y = relu(a @ y)",),
        result="",
        checked_steps=2,
    )
    yield spmm("spmm-stencil", 1.8, 64**3, "stencil:points=27")
    yield spmm("spmm-random", 1.2, 2048, "random:density=0.1")
    yield replace(spmm("ranks-petsc", 4, 2**18, "rmat:degree=16", "f64"), peers=("petsc",), ranks=2)
    yield on_two_cores(rmat, "ranks-2", 1.6, ranks=2)
    yield on_two_cores(rmat, "threads-2", 1.6, threads=2)
    plain = replace(rmat, operands={"a": replace(a, role="input"), "b": b})
    yield on_two_cores(plain, "input-ranks-2", 1.3, ranks=2)
    yield replace(
        plain,
        name="input-transposed",
        target=0.67,
        operands={"a": replace(a, role="input", changes=(weigh, transpose)), "b": b},
        result="transpose(a) @ b",
        peers=("spmx-plain",),
        baseline=plain,
    )


def other_products() -> Iterator[Case]:
    rows = 2**14
    a, b, c = square(rows, "rmat:degree=16"), dense(rows, 64), dense(rows, 64, seed=2)
    base = Case("", 1, "", {}, "", SPARSE_PEERS)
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
    peers = ("eigen", "scipy", "graphblas", "pytorch")
    yield Case("spgemm", 1, "spgemm", operands, "a @ b", peers, sparse_result=True)
    for path in sorted(PUBLIC.glob("matrices/*.mtx")):
        with path.open() as lines:
            m, k, _ = next(line for line in lines if not line.startswith("%")).split()
        for width in (1, 16, 64, 256):
            operands = {"a": Operand("const", f"sparse f32[{m}, {k}]", str(path)), "b": dense(k, width)}
            name = f"matrix-{path.stem}-{width}"
            yield Case(name, 0.95, "spmm", operands, "a @ b", SPARSE_PEERS, group="SuiteSparse products")


def bags() -> Iterator[Case]:
    rows = 2_000_000
    table = replace(dense(rows, 64), role="const")
    zipf = Operand("input", "i64[8192, 32]", f"zipf:high={rows}")
    uniform = replace(zipf, source=f"random:high={rows}")
    bag = 'embedding_bag(table, ids, combiner="sum")'
    peers = ("pytorch", "tensorflow")
    yield Case("bags-zipf", 1.2, "bags", {"table": table, "ids": zipf}, bag, peers)
    yield Case("bags-uniform", 1.1, "bags", {"table": table, "ids": uniform}, bag, peers)
    yield Case("ranks-bags", 2.5, "sharded_bags", {"table": table, "ids": zipf}, bag, ("pytorch",), ranks=2)
    operands = {"table": table, "words": replace(zipf, changes=(spell_out,))}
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
        result = f'einsum("{formula}", a, b)'
        yield Case(f"einsum-{work}", 2, work, {"a": a, "b": b}, result, ("pytorch", "tensorflow"))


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
            target = None if (name, dtype) == ("2-wide", "f32") else 1.05
            yield Case(f"concat-{name}-{dtype}", target, "concat", operands, result, DENSE_PEERS[1:])


def elementwise() -> Iterator[Case]:
    logits = ",low=-8,high=8"
    yield Case("softmax", 1.4, "softmax", {"a": dense(64, 64, 128, limits=logits)}, "softmax(a)", DENSE_PEERS)
    yield Case(
        "sigmoid", None, "sigmoid", {"a": dense(128, 64, 128, limits=logits)}, "sigmoid(a)", DENSE_PEERS
    )
    count = 10**6
    ids = dense(count, dtype="i64", limits=f",low={-(2**62)},high={2**62}")
    reals = dense(count, limits=",low=-1000,high=1000")
    for name, target, a, b in [
        ("i64-scalar", None, ids, Operand("input", "i64[]", "fill:1000003")),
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


def weights(bound: float = 0.2, **shapes: tuple[int, ...]) -> dict[str, Operand]:
    """Variables that start from the same values in spmx and in its peers."""
    limits = f",low={-bound},high={bound}"
    return {
        name: replace(dense(*shape, seed=seed, limits=limits), role="var")
        for seed, (name, shape) in enumerate(shapes.items(), 10)
    }


def training(name: str, target: float, work: str, operands: dict[str, Operand], *steps: str) -> Case:
    """y is the loss. That of the second step depends on the first one's gradients and update."""
    return Case(name, target, work, operands, "", ("pyg", "pytorch"), steps, checked_steps=2)


GCN_MATRIX = (
    "edges = pattern(links + eye(n))",
    "scale = rsqrt(reduce_sum(edges, axis=1, keepdims=true))",
    "adj = edges * scale * transpose(scale)",
)


def graph_training() -> Iterator[Case]:
    nodes, features, classes = 2**17, 128, 40
    graph = {
        "links": Operand("const", f"sparse f32[{nodes}, {nodes}]", "rmat:degree=16"),
        "feat": replace(dense(nodes, features), role="const"),
        "labels": Operand("const", f"i64[{nodes}]", f"random:high={classes}"),
    }
    size = f"dim n = {nodes}"
    gcn = {
        hidden: training(
            f"gcn-training-{hidden}",
            target,
            "gcn_training",
            graph | weights(w1=(features, hidden), w2=(hidden, classes)),
            size,
            *GCN_MATRIX,
            "hidden = relu(adj @ (feat @ w1))",
            "y = cross_entropy(adj @ (hidden @ w2), labels)",
            "minimize y with adam(rate=0.01)",
        )
        for hidden, target in ((64, 4), (256, 3))
    }
    yield from gcn.values()
    yield on_two_cores(gcn[64], "gcn-ranks-2", 1.8, ranks=2)
    yield on_two_cores(gcn[64], "gcn-threads-2", 1.8, threads=2)
    yield replace(gcn[64], name="gcn-memory", target=2, memory=True)
    first = {"w1": (features, 64), "near1": (8, 8, 1), "far1": (8, 8, 1)}
    second = {"w2": (64, classes), "near2": (classes, 1), "far2": (classes, 1)}
    gat = training(
        "gat-training",
        5,
        "gat_training",
        graph | weights(0.2, **first, **second),
        size,
        GCN_MATRIX[0],
        "def attend(mask, column, row, z):",
        "    return sparse_softmax(mask * leaky_relu(column + row, slope=0.2)) @ z",
        "z1 = transpose(reshape(feat @ w1, [n, 8, 8]), [1, 0, 2])",
        "heads = attend(broadcast_to(edges, [8, n, n]), z1 @ near1, transpose(z1 @ far1, [0, 2, 1]), z1)",
        "z2 = elu(reshape(transpose(heads, [1, 0, 2]), [n, 64])) @ w2",
        "y = cross_entropy(attend(edges, z2 @ near2, transpose(z2 @ far2), z2), labels)",
        "minimize y with adam(rate=0.005)",
    )
    yield replace(gat, peers=("pyg",))


def cora_training() -> Iterator[Case]:
    """Each library draws its own dropout, so the losses agree only roughly, once they have halved."""
    cora = PUBLIC / "cora"
    if cora.exists():
        graph = {
            "links": Operand("const", "sparse f32[n, n]", f"{cora}/adjacency.mtx"),
            "feat": Operand("const", "sparse f32[n, f]", f"{cora}/features.mtx"),
            "labels": Operand("const", "i64[n]", f"{cora}/labels.npy"),
            "train": Operand("const", "i64[a]", f"{cora}/train_idx.npy"),
        }
        case = training(
            "gcn-training-cora",
            20,
            "gcn_dropout",
            graph | weights(w1=(1433, 16), w2=(16, 7)),
            *GCN_MATRIX,
            "x = feat / reduce_sum(feat, axis=1, keepdims=true)",
            "hidden = relu(adj @ (dropout(x, 0.5) @ w1))",
            "y = cross_entropy(take(adj @ (dropout(hidden, 0.5) @ w2), train), take(labels, train))",
            "minimize y with adam(rate=0.01, weight_decay=5e-4)",
        )
        yield replace(case, checked_steps=80, tolerance=0.2)


def dlrm_training() -> Iterator[Case]:
    """The network of examples/dlrm.spmx, on the tables and bags of the engine's bench."""
    pairs = (TABLES + 1) ** 2
    operands = weights(0.05, table=(TABLES * ROWS, WIDTH)) | {
        "ids": Operand("input", f"i64[{SAMPLES}, {TABLES}, {BAG}]", f"zipf:alpha={ALPHA},high={ROWS}"),
        "counts": dense(SAMPLES, 13),
        "clicked": dense(SAMPLES, limits=",low=0"),
    }
    case = training(
        "dlrm-training",
        2,
        "dlrm_training",
        operands | weights(0.05, w1=(13, WIDTH), b1=(WIDTH,), w2=(WIDTH + pairs, 64), b2=(64,), w3=(64,)),
        f'bags = embedding_bag(table, ids + {ROWS} * reshape(arange({TABLES}), [-1, 1]), combiner="sum")',
        "bottom = relu(counts @ w1 + b1)",
        f"vectors = concat(reshape(bottom, [-1, 1, {WIDTH}]), bags, axis=1)",
        f"pairs = reshape(vectors @ transpose(vectors, [0, 2, 1]), [-1, {pairs}])",
        "y = binary_cross_entropy(relu(concat(bottom, pairs, axis=1) @ w2 + b2) @ w3, clicked)",
        f"minimize y over table with adagrad(rate={DLRM_TABLE_RATE})",
        "minimize y with adam(rate=0.002)",
    )
    yield replace(case, peers=("fbgemm",))


def all_cases() -> dict[str, Case]:
    families = (generated_products, other_products, bags, dense_products, concats, elementwise, programs)
    models = (graph_training, cora_training, dlrm_training)
    return {case.name: case for family in (*families, *models) for case in family()}
