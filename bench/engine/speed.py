"""One training step, on one core: the lookup, the gradients of the table and Adagrad."""

import importlib.util
import itertools
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from bench.engine.binding import Engine
from bench.engine.workload import ACCUMULATOR, BAG, RATE, ROWS, SAMPLES, TABLES, WIDTH, batches

WARM_STEPS, STEPS, TARGET = 2, 7, 2
OFFSETS = np.arange(SAMPLES + 1) * BAG

Floats = NDArray[np.float32]
# Takes a step on [tables, ids], and returns the activations of the last table.
Step = Callable[[NDArray[np.int64]], Floats]
# A step, and what gives the last table.
Contender = tuple[Step, Callable[[], Floats]]


def spmx(engine: Engine, gradients: Floats) -> Contender:
    activations = torch.empty(gradients.shape).numpy()

    def step(ids: NDArray[np.int64]) -> Floats:
        engine.step(ids, OFFSETS, activations, gradients)
        return np.asarray(activations[-1])

    return step, lambda: engine.weights(TABLES - 1)


def pytorch(engine: Engine, gradients: Floats) -> Contender:
    options = {"freeze": False, "mode": "sum", "sparse": True, "include_last_offset": True}
    tables = [torch.from_numpy(engine.weights(t)) for t in range(TABLES)]
    bags = [torch.nn.EmbeddingBag.from_pretrained(table, **options) for table in tables]
    optimizer = torch.optim.Adagrad(
        [bag.weight for bag in bags], lr=RATE, initial_accumulator_value=ACCUMULATOR
    )

    def step(ids: NDArray[np.int64]) -> Floats:
        sums = [bag(torch.from_numpy(i), torch.from_numpy(OFFSETS)) for bag, i in zip(bags, ids, strict=True)]
        optimizer.zero_grad()
        torch.autograd.backward(sums, list(torch.from_numpy(gradients)))
        optimizer.step()
        return np.asarray(sums[-1].detach())

    return step, lambda: np.asarray(bags[-1].weight.detach())


def fbgemm(engine: Engine, gradients: Floats) -> Contender:
    tbe = importlib.import_module("fbgemm_gpu.split_table_batched_embeddings_ops_training")
    specs = [(ROWS, WIDTH, tbe.EmbeddingLocation.HOST, tbe.ComputeDevice.CPU)] * TABLES
    tables = tbe.SplitTableBatchedEmbeddingBagsCodegen(
        specs, optimizer=tbe.OptimType.EXACT_ADAGRAD, learning_rate=RATE, eps=1e-10
    )
    for t, weights in enumerate(tables.split_embedding_weights()):
        weights.copy_(torch.from_numpy(engine.weights(t)))
        tables.split_optimizer_states()[t][0].fill_(ACCUMULATOR)
    offsets, side_by_side = (
        torch.arange(TABLES * SAMPLES + 1) * BAG,
        torch.from_numpy(np.hstack(list(gradients))),
    )

    def step(ids: NDArray[np.int64]) -> Floats:
        sums = tables(torch.from_numpy(ids.ravel()), offsets)
        sums.backward(side_by_side)
        return np.asarray(sums.detach()[:, -WIDTH:])

    return step, lambda: np.asarray(tables.split_embedding_weights()[-1])


def run() -> bool:
    gradients = torch.randn(TABLES, SAMPLES, WIDTH, generator=torch.Generator().manual_seed(0)).numpy()
    engine = Engine(TABLES, ROWS, WIDTH, RATE, ACCUMULATOR)
    makers = {"spmx": spmx, "PyTorch": pytorch} | (
        {"FBGEMM": fbgemm} if importlib.util.find_spec("fbgemm_gpu") else {}
    )
    contenders = {name: make(engine, gradients) for name, make in makers.items()}
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for ids in itertools.islice(batches(), WARM_STEPS + STEPS):
        for name, (step, _) in contenders.items():
            start = time.perf_counter()
            results[name] = step(ids)
            seconds[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(times[WARM_STEPS:]) for name, times in seconds.items()}
    print(
        f"{TABLES} tables of {ROWS} by {WIDTH}, {SAMPLES} bags of {BAG} Zipf ids; torch {torch.__version__}"
    )
    print(f"spmx: {1e3 * medians['spmx']:.1f} ms a step")
    right, table = True, engine.weights(TABLES - 1)
    for name in list(contenders)[1:]:
        same = np.allclose(contenders[name][1](), table, atol=1e-4) and np.allclose(
            results[name], results["spmx"], atol=1e-3
        )
        ratio, verdict = medians[name] / medians["spmx"], "the same" if same else "ANOTHER"
        print(f"{name}: {1e3 * medians[name]:.1f} ms, {ratio:.1f} times as long, with {verdict} result")
        right &= same
    return right and medians["PyTorch"] >= TARGET * medians["spmx"]
