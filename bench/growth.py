"""Ten times the entries of a constant matrix: about ten times the memory and preparation time at most."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.table.operands import SPMX

PROGRAM = (
    "const a: sparse f32[n, n] on [x, _]\ninput b: f32[n, 16] on [x, _]\ny = a @ b on [x, _]\noutput y\n"
)
SMALL, RUNS = 50_000, 3
MOST = 13  # the larger matrix has left the caches


def measure(folder: Path, ranks: int, rows: int) -> dict[str, float]:
    command = ["mpirun", "-n", str(ranks), str(SPMX), "run", str(folder / "product.spmx")]
    command += ["a=rmat:degree=16", "b=random", f"--dim=n={rows}", f"--stats={folder}/stats.json"]
    runs = []
    for _ in range(RUNS):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        runs.append(json.loads((folder / "stats.json").read_text()))
    return {
        "peak MiB": statistics.median(sum(run["peak_rss_bytes"]) for run in runs) / 2**20,
        "load ms": statistics.median(run["load_seconds"] for run in runs) * 1e3,
        "preparation ms": statistics.median(run["compile_seconds"] for run in runs) * 1e3,
    }


def main() -> int:
    worst = 0.0
    with tempfile.TemporaryDirectory() as name:
        Path(name, "product.spmx").write_text(PROGRAM)
        print(f"R-MAT of degree 16, with {SMALL} and {10 * SMALL} rows")
        for ranks in (1, 2):
            idle, small, large = (measure(Path(name), ranks, rows) for rows in (16, SMALL, 10 * SMALL))
            for figures in (small, large):
                figures["peak MiB"] -= idle["peak MiB"]
            for what in small:
                factor = large[what] / small[what]
                print(f"{ranks} rank(s), {what}: {small[what]:.1f} and {large[what]:.1f}, {factor:.1f} times")
                worst = max(worst, factor)
    return 0 if worst <= MOST else 1


if __name__ == "__main__":
    sys.exit(main())
