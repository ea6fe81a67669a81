"""What the peers that train under PyTorch share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import scipy.sparse
import torch

from ..data import Array, compact
from ..timing import Method, looped

torch.set_num_threads(1)


def parameter(x: Array) -> Any:
    return torch.nn.Parameter(torch.tensor(x))


def with_self_loops(links: Array) -> Array:
    edges = compact(links + scipy.sparse.eye_array(links.shape[0], dtype=np.float32))
    edges.data[:] = 1
    return edges


def normalized(links: Array) -> Array:
    """The matrix of a GCN."""
    edges = with_self_loops(links)
    scale = scipy.sparse.diags_array(edges.sum(axis=1) ** -0.5)
    return compact((scale @ edges @ scale).astype(np.float32))


def rows_summing_to_one(x: Array) -> Array:
    return compact((scipy.sparse.diags_array(1 / x.sum(axis=1)) @ x).astype(np.float32))


def training(
    loss_of_step: Callable[[], Any], weights: Iterable[Any], name: str = "", **adam: float
) -> Method:
    """Steps of the fused Adam. The result is the last step's loss."""
    torch.manual_seed(0)
    optimizer, last = torch.optim.Adam(weights, fused=True, **adam), np.zeros((), np.float32)

    def step() -> None:
        optimizer.zero_grad()
        loss = loss_of_step()
        loss.backward()
        optimizer.step()
        last[...] = loss.item()

    return Method(looped(step), lambda: last, name=name)


# The first optimizer imports much of PyTorch, which must not count as a model's memory.
torch.optim.Adam([parameter(np.zeros(1))])
