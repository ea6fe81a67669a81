"""8-bit bags are at least as fast as PyTorch's embedding_bag_byte_rowwise_offsets, on one core."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

PROGRAM = """const q: u8[r, w]
input ids: i64[b, l]
y = embedding_bag(dequantize_rows(q), ids, combiner="sum")
output y
"""
# Rows, width, bags, and the ids in a bag.
CASES = [
    (10**4, 64, 2048, 32),
    (10**6, 16, 2048, 32),
    (10**6, 64, 2048, 32),
    (10**6, 128, 2048, 32),
    (10**6, 256, 2048, 32),
    (10**6, 64, 16384, 1),
    (4 * 10**6, 64, 4096, 100),
]
STEPS, REPEATS = 100, 5


def time_spmx(folder: Path) -> float:
    command = [
        Path(os.environ.get("SPMX_BUILD", "build")).resolve() / "spmx",
        "run",
        "bags.spmx",
        "--threads=1",
    ]
    arguments = ["q=q.npy", "ids=ids.npy", "-o", "y=y.npy", f"--steps={STEPS}", "--stats=stats.json"]
    subprocess.run([str(part) for part in command] + arguments, cwd=folder, check=True)
    return float(statistics.median(json.loads((folder / "stats.json").read_text())["step_seconds"]))


def time_pytorch(table: torch.Tensor, ids: torch.Tensor) -> tuple[float, torch.Tensor]:
    flat, offsets = ids.ravel(), torch.arange(0, ids.numel() + 1, ids.shape[1])
    bags, seconds = torch.ops.quantized.embedding_bag_byte_rowwise_offsets.default, []
    for _ in range(STEPS):
        start = time.perf_counter()
        result = bags(table, flat, offsets, include_last_offset=True)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def compare(folder: Path, rows: int, width: int, bags: int, length: int) -> bool:
    table = torch.ops.quantized.embedding_bag_byte_prepack(torch.randn(rows, width))
    ids = torch.randint(rows, (bags, length))
    np.save(folder / "q.npy", table.numpy())
    np.save(folder / "ids.npy", ids.numpy())
    runs = [(time_spmx(folder), *time_pytorch(table, ids)) for _ in range(REPEATS)]
    ours, theirs = statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)
    same = np.allclose(np.load(folder / "y.npy"), runs[-1][2].numpy(), atol=1e-3)
    print(
        f"{rows} by {width}, {bags} bags of {length}: "
        f"spmx {ours * 1e6:.0f} us, PyTorch {theirs * 1e6:.0f} us, "
        f"{theirs / ours:.2f} times as long, with {'the same' if same else 'ANOTHER'} result"
    )
    return same and ours <= theirs


def main() -> int:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "bags.spmx").write_text(PROGRAM)
        verdicts = [compare(Path(name), *case) for case in CASES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
