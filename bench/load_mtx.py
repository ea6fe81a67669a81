"""Loads Matrix Market files of 10 million entries on one rank and on two, against SciPy on one thread."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray

from bench.table.operands import SPMX

FOLDER = Path("build/bench/load_mtx")
ENTRIES, ROWS, REPEATS = 10**7, 10**6, 3
LEAST_AGAINST_SCIPY, LEAST_ON_TWO = 1.0, 1.5
ORDERS = ["by-column", "shuffled"]
PROGRAM = """
input a: sparse f64[n, n]
input x: f64[n, 1]
y = a @ x
output y
"""


def make_file(order: str) -> Path:
    path = FOLDER / f"{order}.mtx"
    if not path.exists():
        rng = np.random.default_rng(0)
        rows, columns = rng.integers(0, ROWS, (2, ENTRIES))
        matrix = scipy.sparse.coo_array((rng.standard_normal(ENTRIES), (rows, columns)), (ROWS, ROWS))
        scipy.io.mmwrite(FOLDER / "partial.mtx", matrix.tocsc() if order == "by-column" else matrix)
        (FOLDER / "partial.mtx").rename(path)
    return path


def time_spmx(path: Path, ranks: int, wanted: NDArray[np.float64]) -> float:
    command = ["mpirun", "-n", str(ranks), str(SPMX), "run", "program.spmx"]
    command += [f"a={path.name}", "x=x.npy", "-o", "y=y.npy", "--threads", "1", "--stats", "stats.json"]
    subprocess.run(command, cwd=FOLDER, check=True, stdout=subprocess.DEVNULL)
    np.testing.assert_allclose(np.load(FOLDER / "y.npy"), wanted, atol=1e-12)
    return float(json.loads((FOLDER / "stats.json").read_text())["load_seconds"])


def measure(order: str) -> bool:
    path, x = make_file(order), np.load(FOLDER / "x.npy")
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        matrix = scipy.io.mmread(path).tocsr()
        seconds = time.perf_counter() - start
        times.append([seconds, *(time_spmx(path, ranks, matrix @ x) for ranks in (1, 2))])
    peer, one, two = np.median(times, axis=0)
    print(f"{order:10} {peer:9.3f} {one:10.3f} {two:11.3f} {peer / one:15.2f} {one / two:17.2f}")
    return bool(peer / one >= LEAST_AGAINST_SCIPY and one / two >= LEAST_ON_TWO)


def main() -> int:
    scipy.io._fast_matrix_market.PARALLELISM = 1
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "program.spmx").write_text(PROGRAM)
    np.save(FOLDER / "x.npy", np.random.default_rng(1).random((ROWS, 1)))
    print(f"The median of {REPEATS}, against mmread and tocsr of SciPy {scipy.__version__}")
    print("order      SciPy (s) 1 rank (s) 2 ranks (s)  SciPy / 1 rank  1 rank / 2 ranks")
    passed = all([measure(order) for order in ORDERS])
    print(f"The bounds are {LEAST_AGAINST_SCIPY} and {LEAST_ON_TWO}:", "met" if passed else "missed")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
