"""Bytes that each exchange strategy moves for R-MAT 2^16 on 4 ranks, against SciPy's minimum vertex cover."""

import json
import subprocess
import sys
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from bench.table.operands import SPMX

ROWS, WIDTH, RANKS, MOST = 2**16, 64, 4, 1.1
PROGRAM = f"""const a: sparse f32[{ROWS}, {ROWS}] on [x, _]
input b: f32[{ROWS}, {WIDTH}] on [x, _]
y = a @ b on [x, _]
output y, a, b
"""


def run(folder: Path, options: list[str]) -> float:
    """The rows' worth of bytes that a step moves."""
    command = ["mpirun", "-n", str(RANKS), str(SPMX)]
    command += [
        "run",
        "p.spmx",
        "a=rmat:degree=16",
        "b=random",
        "--stats=stats.json",
        "-o",
        "y=y.npy",
        *options,
    ]
    subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)
    return float(json.loads((folder / "stats.json").read_text())["bytes_exchanged"]) / (4 * WIDTH)


def least_rows(matrix: scipy.sparse.csr_array) -> int:
    """By König's theorem, a block's minimum cover is as large as its maximum matching."""
    parts = [slice(ROWS * rank // RANKS, ROWS * (rank + 1) // RANKS) for rank in range(RANKS)]
    return sum(
        int((maximum_bipartite_matching(matrix[rows, columns]) >= 0).sum())
        for rows, columns in permutations(parts, 2)
    )


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "p.spmx").write_text(PROGRAM)
        moved = {"default": run(folder, ["-o", "a=a.npz", "-o", "b=b.npy"])}
        matrix = scipy.sparse.csr_array(scipy.sparse.load_npz(folder / "a.npz"))
        right = np.allclose(
            np.load(folder / "y.npy"), matrix @ np.load(folder / "b.npy").astype(float), atol=1e-3
        )
        moved |= {
            strategy: run(folder, [f"--exchange={strategy}"]) for strategy in ("pull", "push", "gather")
        }
    least = least_rows(matrix)
    print(f"minimum vertex cover: {least} rows; the product is {'right' if right else 'WRONG'}")
    for strategy, rows in moved.items():
        print(f"{strategy:8}{rows:12.1f} rows, {rows / least:.4f} of the minimum")
    return 0 if right and moved["default"] <= MOST * least else 1


if __name__ == "__main__":
    sys.exit(main())
