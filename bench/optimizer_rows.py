"""An Adagrad step on 4,096 ids takes at most 1.5 times as long on a table of 10^7 rows as on one of 10^6."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# Each step draws new ids, so that no row is in a cache from the step before.
PROGRAM = """var table: f32[n, 32] on [x, _] = 0.5
ids = uniform([4096], 0, n, dtype="i64") on [x]
loss = reduce_mean(embedding_lookup(table, ids) ** 2)
minimize loss with adagrad(rate=0.01, initial=0.1)
"""
SIZES, STEPS, REPEATS = (10**6, 10**7), 2000, 3
MOST = 1.5


def measure(folder: Path, ranks: int, size: int) -> float:
    command = [
        "mpirun",
        "-n",
        str(ranks),
        f"{os.environ.get('SPMX_BUILD', 'build')}/spmx",
        "run",
        "--threads=1",
    ]
    command += [f"{folder}/train.spmx", f"--dim=n={size}", f"--steps={STEPS}", f"--stats={folder}/stats.json"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return float(statistics.median(json.loads((folder / "stats.json").read_text())["step_seconds"]))


def time_reading(size: int) -> float:
    """What the machine takes to read as many rows. A step reaches a row three times: it reads it, and then
    changes it and its slot. In a virtual machine, translating addresses can cost more in a larger table."""
    table, random, seconds = np.ones((size, 32), np.float32), np.random.default_rng(0), []
    for ids in random.integers(size, size=(STEPS // 10, 4096)):
        start = time.perf_counter()
        table.take(ids, axis=0)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def report(what: str, small: float, large: float) -> None:
    print(f"{what}: {small * 1e6:.1f} us, then {large * 1e6:.1f} us: {large / small:.2f} times")


def main() -> int:
    worst = 0.0
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "train.spmx").write_text(PROGRAM)
        for ranks in (1, 2):
            runs = [[measure(Path(name), ranks, size) for size in SIZES] for _ in range(REPEATS)]
            small, large = (statistics.median(times) for times in zip(*runs, strict=True))
            worst = max(worst, large / small)
            report(f"-n {ranks}", small, large)
    report("NumPy's take of the rows", *map(time_reading, SIZES))
    return 0 if worst <= MOST else 1


if __name__ == "__main__":
    sys.exit(main())
