"""PyTorch Geometric's own layers. Self loops and scalings are put into the graph beforehand."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy, dropout, elu
from torch_geometric.nn import GATConv, GCNConv

from ..data import Array
from ..timing import Method
from .pytorch_peer import tensor
from .torch_training import normalized, parameter, rows_summing_to_one, training, with_self_loops


def convolution(w: Array) -> Any:
    layer = GCNConv(*w.shape, normalize=False, bias=False)
    layer.lin.weight = parameter(w.T.copy())
    return layer


def gcn_training(links: Array, feat: Array, labels: Array, w1: Array, w2: Array) -> Iterator[Method]:
    """On a CSR matrix, which is faster than a list of edges."""
    adj, x, wanted = tensor(normalized(links)), tensor(feat), tensor(labels)
    first, second = convolution(w1), convolution(w2)

    def loss() -> Any:
        return cross_entropy(second(first(x, adj).relu_(), adj), wanted)

    yield training(loss, [first.lin.weight, second.lin.weight], lr=0.01)


def gcn_dropout(
    links: Array, feat: Array, labels: Array, train: Array, w1: Array, w2: Array
) -> Iterator[Method]:
    """With dense features, as PyTorch Geometric's data set has them."""
    adj, x = tensor(normalized(links)), tensor(rows_summing_to_one(feat).toarray())
    seen, wanted, first, second = tensor(train), tensor(labels[train]), convolution(w1), convolution(w2)

    def loss() -> Any:
        hidden = first(dropout(x, 0.5), adj).relu_()
        return cross_entropy(second(dropout(hidden, 0.5), adj)[seen], wanted)

    yield training(loss, [first.lin.weight, second.lin.weight], lr=0.01, weight_decay=5e-4)


def attention(w: Array, near: Array, far: Array) -> Any:
    width = near.shape[-2]
    layer = GATConv(len(w), width, heads=near.size // width, add_self_loops=False, bias=False)
    layer.lin.weight = parameter(w.T.copy())
    layer.att_dst, layer.att_src = (parameter(x.reshape(1, -1, width)) for x in (near, far))
    return layer


def gat_training(links: Array, feat: Array, labels: Array, *weights: Array) -> Iterator[Method]:
    """The edges are sorted by the node that they lead to."""
    targets, sources = with_self_loops(links).tocoo().coords
    edges, x, wanted = tensor(np.stack([sources, targets]).astype(np.int64)), tensor(feat), tensor(labels)
    first, second = attention(*weights[:3]), attention(*weights[3:])

    def loss() -> Any:
        return cross_entropy(second(elu(first(x, edges)), edges), wanted)

    yield training(loss, torch.nn.ModuleList([first, second]).parameters(), lr=0.005)
