"""A whole training step of a DLRM on one core, with spmx.torch.EmbeddingBags and in plain PyTorch.

The tables and ids are those of bench/embedding.py. The dense part has the layers of DLRM's Kaggle model, for
tables of this width, and is the same code on both sides.
"""

import copy
import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence

import torch

import spmx.torch
from bench.engine.workload import ACCUMULATOR, BAG, RATE, ROWS, SAMPLES, TABLES, WIDTH, batches
from examples.python.dlrm import DenseModel

WARM_STEPS, STEPS, TARGET, NUMBERS = 2, 9, 2, 13

Lookup = Callable[[torch.Tensor], Sequence[torch.Tensor]]


def trainer(look_up: Lookup, tables: list[torch.Tensor], dense: DenseModel) -> Callable[..., float]:
    optimizer = torch.optim.Adagrad(
        [*dense.parameters(), *tables], lr=RATE, initial_accumulator_value=ACCUMULATOR
    )

    def step(numbers: torch.Tensor, ids: torch.Tensor, clicks: torch.Tensor) -> float:
        loss = torch.nn.functional.binary_cross_entropy_with_logits(dense(numbers, look_up(ids)), clicks)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return float(loss.detach())

    return step


def main() -> int:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.manual_seed(0)
    offsets, dense = torch.arange(SAMPLES) * BAG, DenseModel([NUMBERS, 512, 256, WIDTH], TABLES, [512, 256])
    ours = spmx.torch.EmbeddingBags(
        [(ROWS, WIDTH)] * TABLES,
        combiner="sum",
        optimizer="adagrad",
        rate=RATE,
        initial_accumulator=ACCUMULATOR,
        threads=1,
    )
    first = [values for key, values in ours.state_dict().items() if key.endswith(".weights")]
    theirs = [torch.nn.EmbeddingBag.from_pretrained(t, freeze=False, mode="sum", sparse=True) for t in first]
    untrained = first[-1].clone()
    steps = {
        "spmx": trainer(lambda ids: ours(ids, offsets), [], copy.deepcopy(dense)),
        "PyTorch": trainer(
            lambda ids: [bag(own, offsets) for bag, own in zip(theirs, ids, strict=True)],
            [bag.weight for bag in theirs],
            dense,
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in steps}
    losses = {}
    for ids in itertools.islice(batches(), WARM_STEPS + STEPS):
        batch = (
            torch.randn(SAMPLES, NUMBERS),
            torch.from_numpy(ids),
            torch.from_numpy(ids[0, ::BAG] % 2).float(),
        )
        for name, step in steps.items():
            start = time.process_time()
            losses[name] = step(*batch)
            seconds[name].append(time.process_time() - start)
    medians = {name: statistics.median(times[WARM_STEPS:]) for name, times in seconds.items()}
    trained = theirs[-1].weight.detach()
    error = (ours.state_dict()[f"{TABLES - 1}.weights"] - trained).norm() / (trained - untrained).norm()
    ratio, same = medians["PyTorch"] / medians["spmx"], bool(error < 0.01)
    print(
        f"{TABLES} tables of {ROWS} by {WIDTH}, {SAMPLES} bags of {BAG} Zipf ids; torch {torch.__version__}"
    )
    for name, median in medians.items():
        print(f"{name}: {1e3 * median:.0f} ms a step, and a last loss of {losses[name]:.5f}")
    print(
        f"{ratio:.2f} times as fast, with {'the same' if same else 'ANOTHER'} result; the target is {TARGET}"
    )
    return 0 if same and ratio >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
