"""FBGEMM's batched tables, whose backward pass also takes Adagrad's step, under a network in PyTorch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from fbgemm_gpu import split_table_batched_embeddings_ops_training as tbe
from torch.nn.functional import binary_cross_entropy_with_logits

from ..cases import DLRM_TABLE_RATE
from ..data import Array
from ..timing import Method
from .torch_training import parameter, training


def dlrm_training(table: Array, ids: Array, counts: Array, clicked: Array, *dense: Array) -> Iterator[Method]:
    (batch, count, bag), width = ids.shape, table.shape[1]
    specs = [(len(table) // count, width, tbe.EmbeddingLocation.HOST, tbe.ComputeDevice.CPU)] * count
    tables = tbe.SplitTableBatchedEmbeddingBagsCodegen(
        specs, optimizer=tbe.OptimType.EXACT_ADAGRAD, learning_rate=DLRM_TABLE_RATE, eps=1e-10
    )
    for weights, rows in zip(tables.split_embedding_weights(), np.split(table, count), strict=True):
        weights.copy_(torch.from_numpy(rows))
    by_table, offsets = torch.from_numpy(ids.swapaxes(0, 1).ravel()), torch.arange(count * batch + 1) * bag
    x, wanted = torch.from_numpy(counts), torch.from_numpy(clicked)
    w1, b1, w2, b2, w3 = network = [parameter(w) for w in dense]

    def loss() -> Any:
        bottom = torch.addmm(b1, x, w1).relu_()
        vectors = torch.cat([bottom, tables(by_table, offsets)], 1).view(batch, count + 1, width)
        pairs = torch.bmm(vectors, vectors.mT).flatten(1)
        logits = torch.addmm(b2, torch.cat([bottom, pairs], 1), w2).relu_() @ w3
        return binary_cross_entropy_with_logits(logits, wanted)

    yield training(loss, network, lr=0.002)
