"""A DLRM whose tables spmx shards and trains, and whose dense part is PyTorch's, data-parallel on Gloo.

    [mpirun -n P] python dlrm.py

Gloo's ranks meet at MASTER_ADDR and MASTER_PORT. Across nodes, set the first to the node of rank 0.
"""

import itertools
import os
from collections.abc import Sequence

import torch

import spmx.torch

TABLES, ROWS, WIDTH, NUMBERS, BAG, SAMPLES = 4, 200, 16, 3, 2, 768


def perceptron(*sizes: int) -> torch.nn.Sequential:
    layers = [
        layer for pair in itertools.pairwise(sizes) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())
    ]
    return torch.nn.Sequential(*layers[:-1])


class DenseModel(torch.nn.Module):
    """The logit of a click, from a sample's numbers and the dot products of all pairs of its vectors."""

    def __init__(self, bottom: Sequence[int], tables: int, top: Sequence[int]) -> None:
        super().__init__()
        rows, columns = torch.tril_indices(tables + 1, tables + 1, -1)
        self.pairs = rows * (tables + 1) + columns
        self.bottom = perceptron(*bottom).append(torch.nn.ReLU())
        self.top = perceptron(bottom[-1] + len(self.pairs), *top, 1)

    def forward(self, numbers: torch.Tensor, bags: Sequence[torch.Tensor]) -> torch.Tensor:
        own = self.bottom(numbers)
        vectors = torch.stack([own, *bags], dim=1)
        products = (vectors @ vectors.transpose(1, 2)).flatten(1).index_select(1, self.pairs)
        return self.top(torch.cat([own, products], dim=1)).squeeze(1)


def make_batch(samples: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Ids as [tables, samples, bag]. Even ids make a click likely, which only the tables can learn."""
    numbers, ids = torch.randn(samples, NUMBERS), torch.randint(ROWS, (TABLES, samples, BAG))
    return numbers, ids, (numbers[:, 0] / 2 + (0.5 - ids % 2).sum((0, 2)) > 0).float()


def main() -> None:
    bags = spmx.torch.EmbeddingBags(
        [(ROWS, WIDTH)] * TABLES, combiner="sum", optimizer="adagrad", rate=0.1, average_gradients=True
    )
    torch.manual_seed(spmx.rank())
    dense: torch.nn.Module = DenseModel([NUMBERS, 32, WIDTH], TABLES, [32])
    if spmx.size() > 1:
        os.environ.setdefault("MASTER_ADDR", "localhost")
        os.environ.setdefault("MASTER_PORT", "29500")
        torch.distributed.init_process_group("gloo", rank=spmx.rank(), world_size=spmx.size())
        dense = torch.nn.parallel.DistributedDataParallel(dense)
    optimizer = torch.optim.Adam(dense.parameters(), lr=0.01)
    for _ in range(60):
        numbers, ids, clicks = make_batch(SAMPLES // spmx.size())
        loss = torch.nn.functional.binary_cross_entropy_with_logits(dense(numbers, bags(ids)), clicks)
        optimizer.zero_grad()
        loss.backward()  # The tables take their step here.
        optimizer.step()
    with torch.no_grad():
        numbers, ids, clicks = make_batch(2000)
        accuracy = ((dense(numbers, bags(ids)) > 0) == clicks).float().mean()
    if spmx.rank() == 0:
        print(f"accuracy: {accuracy:.3f}")
    if spmx.size() > 1:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
