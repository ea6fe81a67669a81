"""PyTorch. The loops that are timed run in TorchScript, with a result made once where an op allows."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch.nn.functional import cross_entropy, dropout

from ..data import Array, aligned, compact
from ..timing import Method, looped
from . import own_rows, rank_and_size
from .torch_training import normalized, parameter, rows_summing_to_one, training


def tensor(x: Array) -> Any:
    if not scipy.sparse.issparse(x):
        return torch.from_numpy(x)
    return torch.sparse_csr_tensor(*map(torch.from_numpy, (x.indptr, x.indices, x.data)), x.shape)


def array(x: Any) -> Array:
    if x.layout == torch.strided:
        return x.numpy()
    parts = (x.values(), x.col_indices(), x.crow_indices())
    return scipy.sparse.csr_array(tuple(part.numpy() for part in parts), x.shape)


def method(*statements: str, name: str = "", **operands: Array) -> Method:
    """The statements leave their result in y."""
    header = [f"def run(times: int, {', '.join(operands)}):", "  for _ in range(times):"]
    source = "\n".join([*header, *(f"    {statement}" for statement in statements), "  return y\n"])
    script, tensors = torch.jit.CompilationUnit(source).run, [tensor(x) for x in operands.values()]

    def run(times: int) -> Any:
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            return script(times, *tensors)

    return Method(run, lambda: array(run(1)), name=name)


def zeros(*shape: int, dtype: Any = np.float32) -> Array:
    return aligned(np.zeros(shape, dtype))


def as_bags(a: Array, name: str) -> tuple[str, dict[str, Array]]:
    """The product of `a` and {} as FBGEMM's embedding bags, and the operands that this expression names.

    Values that are all 1 are dropped, as spmx drops them."""
    weights = "None" if (a.data == 1).all() else f"{name}_values"
    call = f"torch.embedding_bag({{}}, {name}_columns, {name}_starts, False, 0, False, {weights}, True)[0]"
    return call, {f"{name}_columns": a.indices, f"{name}_starts": a.indptr, f"{name}_values": a.data}


def spmm(a: Array, b: Array) -> Iterator[Method]:
    (rows, _), width, (product, parts) = a.shape, b.shape[1], as_bags(a, "a")
    yield method(f"y = {product.format('b')}", name="embedding_bag", b=b, y=zeros(), **parts)
    if width == 1:
        product = "torch.addmv(y[:, 0], a, b, beta=0, alpha=1, out=y[:, 0])"
        yield method(product, name="addmv", a=a, b=b[:, 0], y=zeros(rows, 1))
    else:
        product = "torch.addmm(y, a, b, beta=0, alpha=1, out=y)"
        yield method(product, name="addmm", a=a, b=b, y=zeros(rows, width))
        yield method("y = torch.ops.aten._sparse_mm(a, b, 'sum')", name="sparse.mm", a=a, b=b, y=zeros())


def bags_of(b: Any, columns: Any, starts: Any, values: Any) -> Any:
    return torch.embedding_bag(b.detach(), columns, starts, False, 0, False, values, True)[0]


def propagate(a: Array, h: Array) -> Iterator[Method]:
    columns, starts, values, state = tensor(a.indices), tensor(a.indptr), tensor(a.data), [tensor(h)]

    def step() -> None:
        state[0] = bags_of(state[0], columns, starts, values).relu_()

    yield Method(looped(step), lambda: array(state[0]), name="embedding_bag")


def sampled(mask: Array, a: Array, b: Array) -> Iterator[Method]:
    product = "torch.ops.aten.sparse_sampled_addmm(y, a, b.t(), beta=0, alpha=1, out=y)"
    scaling = "y.values().mul_(mask.values())"
    yield method(product, scaling, name="sampled_addmm", mask=mask, a=a, b=b, y=mask.copy())
    # The gradient of embedding bags by their weights is the same product.
    product = "torch.ops.aten._embedding_bag_per_sample_weights_backward(a, b, columns, starts, rows, 0)"
    entries = {"rows": mask.tocoo().row, "columns": mask.indices, "starts": mask.indptr, "values": mask.data}
    dots = method(f"y = {product}.mul_(values)", name="embedding_bag", a=a, b=b, y=zeros(), **entries)
    yield replace(
        dots, result=lambda: scipy.sparse.csr_array((dots.result(), mask.indices, mask.indptr), mask.shape)
    )


def spgemm(a: Array, b: Array) -> Iterator[Method]:
    yield method("y = torch.mm(a, b)", a=a, b=b, y=zeros())


def bags(table: Array, ids: Array) -> Iterator[Method]:
    offsets = np.arange(0, ids.size + 1, ids.shape[1])
    bag = "y = torch.embedding_bag(table, ids, offsets, False, 0, False, None, True)[0]"
    yield method(bag, table=table, ids=ids.ravel(), offsets=offsets, y=zeros())


def sharded_bags(table: Array, ids: Array) -> Iterator[Method]:
    """Ids go to the ranks that hold their rows, which send back one partial sum for each bag."""
    (rank, size), group = rank_and_size(), torch.distributed
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    meeting = f"{tempfile.gettempdir()}/spmx-bench-{os.getppid()}"
    group.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=size)
    shard, batch = tensor(own_rows(table)), tensor(own_rows(ids))
    rows, count = len(shard), len(batch)

    def exchange(sent: Any, *splits: list[int]) -> Any:
        received = sent.new_empty(sum(splits[0])) if splits else torch.empty_like(sent)
        group.all_to_all_single(received, sent, *splits)
        return received

    def step() -> Any:
        owned = [(batch >= owner * rows) & (batch < (owner + 1) * rows) for owner in range(size)]
        lengths = torch.stack([mask.sum(1) for mask in owned])
        asked = exchange(lengths)
        outgoing = torch.cat([batch.masked_select(mask) for mask in owned]).int()
        wanted = exchange(outgoing, asked.sum(1).tolist(), lengths.sum(1).tolist()) - rank * rows
        offsets = (asked.flatten().cumsum(0) - asked.flatten()).int()
        partial = torch.nn.functional.embedding_bag(wanted, shard, offsets, mode="sum")
        return exchange(partial).view(size, count, -1).sum(0)

    yield Method(looped(step), lambda: array(step()))


def matmul(a: Array, b: Array) -> Iterator[Method]:
    product = f"torch.{'mm' if a.ndim == 2 else 'bmm'}(a, b, out=y)"
    yield method(product, a=a, b=b, y=zeros(*a.shape[:-1], b.shape[-1]))


def scores(a: Array, b: Array) -> Iterator[Method]:
    yield method("y = torch.einsum('bh,bsh->bs', a, b)", name="einsum", a=a, b=b, y=zeros())
    yield method("y = torch.bmm(b, a.unsqueeze(2)).squeeze(2)", name="bmm", a=a, b=b, y=zeros())


def mix(a: Array, b: Array) -> Iterator[Method]:
    yield method("y = torch.einsum('bs,bsh->bh', a, b)", a=a, b=b, y=zeros())


def concat(*parts: Array) -> Iterator[Method]:
    named = {f"x{i}": part for i, part in enumerate(parts)}
    y = zeros(len(parts[0]), sum(part.shape[1] for part in parts), dtype=parts[0].dtype)
    yield method(f"torch.cat([{', '.join(named)}], 1, out=y)", y=y, **named)


def softmax(x: Array) -> Iterator[Method]:
    yield method("torch._softmax(x, -1, False, out=y)", x=x, y=zeros(*x.shape))


def sigmoid(x: Array) -> Iterator[Method]:
    yield method("torch.sigmoid(x, out=y)", x=x, y=zeros(*x.shape))


def gcn(adj: Array, w1: Array, w2: Array, words: Array) -> Iterator[Method]:
    """The self loops and both scalings are folded into the constant matrix beforehand."""
    a, ones = normalized(adj), np.ones(words.shape[1], np.float32)
    (of_a, a_parts), (of_words, words_parts) = as_bags(a, "a"), as_bags(words, "words")
    for name, a_times, words_times in [
        ("embedding_bag", of_a, of_words),
        ("mm", "torch.mm(a, {})", "torch.mm(words, {})"),
        ("sparse.mm", *(f"torch.ops.aten._sparse_mm({x}, {{}}, 'sum')" for x in ("a", "words"))),
    ]:
        yield method(
            f"first = {words_times.format('w1')}.div_(torch.mv(words, ones).unsqueeze(1))",
            f"second = torch.mm({a_times.format('first')}.relu_(), w2)",
            f"y = torch.softmax({a_times.format('second')}, 1)",
            name=name,
            **{"a": a, "w1": w1, "w2": w2, "words": words, "ones": ones, "y": zeros()},
            **a_parts | words_parts,
        )


class Product(torch.autograd.Function):  # type: ignore[misc]
    """A sparse matrix times b. The matrix and its transpose each come as the operands of `bags_of`."""

    @staticmethod
    def forward(context: Any, b: Any, matrix: Any, transposed: Any) -> Any:
        context.transposed = transposed
        return bags_of(b, *matrix)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return bags_of(gradient.contiguous(), *context.transposed), None, None


def both_ways(a: Array) -> list[list[Any]]:
    return [[tensor(part) for part in (x.indices, x.indptr, x.data)] for x in (a, compact(a.T))]


def gcn_training(links: Array, feat: Array, labels: Array, w1: Array, w2: Array) -> Iterator[Method]:
    adj, x, wanted = both_ways(normalized(links)), tensor(feat), tensor(labels)
    first, second = parameter(w1), parameter(w2)

    def loss() -> Any:
        hidden = Product.apply(x @ first, *adj).relu_()
        return cross_entropy(Product.apply(hidden @ second, *adj), wanted)

    yield training(loss, [first, second], "embedding_bag", lr=0.01)


def gcn_dropout(
    links: Array, feat: Array, labels: Array, train: Array, w1: Array, w2: Array
) -> Iterator[Method]:
    """The features stay sparse, and only their entries are dropped."""
    adj, x = both_ways(normalized(links)), rows_summing_to_one(feat)
    (*rows, values), (*columns, _) = both_ways(x)
    by_column = tensor(np.argsort(x.indices, kind="stable"))
    seen, wanted, first, second = tensor(train), tensor(labels[train]), parameter(w1), parameter(w2)

    def loss() -> Any:
        kept = dropout(values, 0.5)
        projected = Product.apply(first, [*rows, kept], [*columns, kept.index_select(0, by_column)])
        hidden = Product.apply(projected, *adj).relu_()
        return cross_entropy(Product.apply(dropout(hidden, 0.5) @ second, *adj)[seen], wanted)

    yield training(loss, [first, second], "embedding_bag", lr=0.01, weight_decay=5e-4)
