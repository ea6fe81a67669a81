"""The reference that the engine's tests trust, against PyTorch's EmbeddingBag and optimizers."""

import ctypes as c
import subprocess
import tempfile
from typing import Any

import numpy as np
import torch

ROWS, WIDTH, SAMPLES, IDS, STEPS, LIMIT = 200, 7, 12, 40, 20, 1e-12
SUM, MEAN = 0, 1
# The reference's number for it, PyTorch's class, its epsilon, and its slots.
OPTIMIZERS: dict[str, tuple[int, Any, float, list[str]]] = {
    "SGD": (0, torch.optim.SGD, 0, []),
    "Adagrad": (1, torch.optim.Adagrad, 1e-10, ["sum"]),
    "SparseAdam": (3, torch.optim.SparseAdam, 1e-8, ["exp_avg", "exp_avg_sq"]),
}


class Table(c.Structure):
    _fields_ = [
        *[(name, c.c_int64) for name in ("rows", "width", "optimizer", "step")],
        *[(name, c.c_double) for name in ("epsilon", "beta1", "beta2")],
        *[(name, c.c_void_p) for name in ("weights", "first", "second", "gradient", "touched")],
    ]


class Bags(c.Structure):
    _fields_ = [
        *[(name, c.c_int64) for name in ("samples", "count", "combiner")],
        *[(name, c.c_void_p) for name in ("sample", "id", "weight")],
    ]


def difference(reference: c.CDLL, name: str, combiner: int) -> float:
    """The largest, over the activations of all steps and the table and slots after the last."""
    number, make_optimizer, epsilon, slots = OPTIMIZERS[name]
    random = np.random.default_rng(number)
    parts = np.zeros((5, ROWS, WIDTH))
    parts[0] = random.normal(size=(ROWS, WIDTH))
    table = Table(ROWS, WIDTH, number, 0, epsilon, 0.9, 0.999, *[part.ctypes.data for part in parts])
    mode = "sum" if combiner == SUM else "mean"
    bag = torch.nn.EmbeddingBag.from_pretrained(torch.tensor(parts[0]), freeze=False, mode=mode, sparse=True)
    optimizer, largest = make_optimizer(bag.parameters(), lr=1), 0.0
    for step in range(STEPS):
        samples, ids = np.sort(random.integers(SAMPLES, size=IDS)), random.zipf(1.3, IDS) % ROWS
        weights = random.normal(size=IDS) if combiner == SUM else np.ones(IDS)  # PyTorch weighs sums only.
        activations, gradients = np.empty((SAMPLES, WIDTH)), random.normal(size=(SAMPLES, WIDTH))
        rate = optimizer.param_groups[0]["lr"] = 0.1 / (1 + step)
        bags = Bags(SAMPLES, IDS, combiner, samples.ctypes.data, ids.ctypes.data, weights.ctypes.data)
        reference.reference_forward(c.byref(table), c.byref(bags), c.c_void_p(activations.ctypes.data))
        reference.reference_backward(c.byref(table), c.byref(bags), c.c_void_p(gradients.ctypes.data))
        reference.reference_step(c.byref(table), c.c_double(rate))
        offsets = torch.tensor(np.searchsorted(samples, np.arange(SAMPLES)))
        theirs = bag(torch.tensor(ids), offsets, torch.tensor(weights) if combiner == SUM else None)
        optimizer.zero_grad()
        theirs.backward(torch.tensor(gradients))
        optimizer.step()
        largest = np.maximum(largest, np.abs(theirs.detach().numpy() - activations).max())
    state = np.stack([bag.weight.detach().numpy(), *[optimizer.state[bag.weight][s].numpy() for s in slots]])
    return float(np.maximum(largest, np.abs(state - parts[: len(state)]).max()))


def run() -> bool:
    torch.sparse.check_sparse_tensor_invariants.disable()  # as by default, but without a warning
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/reference.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-I.", "tests/embedding/reference.c", "-lm", "-o", library], check=True
        )
        reference = c.CDLL(library)
    agrees = True
    for name in OPTIMIZERS:
        sums, means = difference(reference, name, SUM), difference(reference, name, MEAN)
        print(f"the reference is within {sums:.1e} of PyTorch's {name} for sums, and {means:.1e} for means")
        agrees &= sums <= LIMIT and means <= LIMIT
    return agrees
