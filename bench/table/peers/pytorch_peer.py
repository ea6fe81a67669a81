"""PyTorch. The loops that are timed run in TorchScript, with a result made once where an op allows."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
import torch

from ..data import Array, aligned, compact
from ..timing import Method, looped
from . import own_rows, rank_and_size

torch.set_num_threads(1)
torch.set_grad_enabled(False)


def tensor(x: Array) -> Any:
    if not scipy.sparse.issparse(x):
        return torch.from_numpy(x)
    return torch.sparse_csr_tensor(*map(torch.from_numpy, (x.indptr, x.indices, x.data)), x.shape)


def array(x: Any) -> Array:
    if x.layout == torch.strided:
        return x.numpy()
    parts = (x.values(), x.col_indices(), x.crow_indices())
    return scipy.sparse.csr_array(tuple(part.numpy() for part in parts), x.shape)


def method(*statements: str, **operands: Array) -> Method:
    """The statements leave their result in y."""
    header = [f"def run(times: int, {', '.join(operands)}):", "  for _ in range(times):"]
    source = "\n".join([*header, *(f"    {statement}" for statement in statements), "  return y\n"])
    script, tensors = torch.jit.CompilationUnit(source).run, [tensor(x) for x in operands.values()]

    def run(times: int) -> Any:
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            return script(times, *tensors)

    return Method(run, lambda: array(run(1)))


def zeros(*shape: int, dtype: Any = np.float32) -> Array:
    return aligned(np.zeros(shape, dtype))


def spmm(a: Array, b: Array) -> Iterator[Method]:
    rows, width = a.shape[0], b.shape[1]
    yield method("torch.addmm(y, a, b, beta=0, alpha=1, out=y)", a=a, b=b, y=zeros(rows, width))
    if width == 1:
        product = "torch.addmv(y[:, 0], a, b, beta=0, alpha=1, out=y[:, 0])"
        yield method(product, a=a, b=b[:, 0], y=zeros(rows, 1))
    else:
        yield method("y = torch.ops.aten._sparse_mm(a, b, 'sum')", a=a, b=b, y=zeros())


def sampled(mask: Array, a: Array, b: Array) -> Iterator[Method]:
    product = "torch.ops.aten.sparse_sampled_addmm(y, a, b.t(), beta=0, alpha=1, out=y)"
    yield method(product, "y.values().mul_(mask.values())", mask=mask, a=a, b=b, y=mask.copy())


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

    def slowest(seconds: float) -> float:
        value = torch.tensor(seconds)
        group.all_reduce(value, group.ReduceOp.MAX)
        return float(value)

    yield Method(looped(step), lambda: array(step()), slowest=slowest)


def matmul(a: Array, b: Array) -> Iterator[Method]:
    product = f"torch.{'mm' if a.ndim == 2 else 'bmm'}(a, b, out=y)"
    yield method(product, a=a, b=b, y=zeros(*a.shape[:-1], b.shape[-1]))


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
    scale = scipy.sparse.diags_array((adj.sum(axis=1) + 1) ** -0.5)
    a = compact((scale @ (adj + scipy.sparse.eye_array(adj.shape[0])) @ scale).astype(np.float32))
    ones = np.ones(words.shape[1], np.float32)
    for product in ("torch.mm({}, {})", "torch.ops.aten._sparse_mm({}, {}, 'sum')"):
        yield method(
            f"first = {product.format('words', 'w1')}.div_(torch.mv(words, ones).unsqueeze(1))",
            f"second = torch.mm({product.format('a', 'first')}.relu_(), w2)",
            f"y = torch.softmax({product.format('a', 'second')}, 1)",
            **{"a": a, "w1": w1, "w2": w2, "words": words, "ones": ones, "y": zeros()},
        )
