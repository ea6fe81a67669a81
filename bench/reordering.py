"""What reordering a shuffled 27-point stencil gains in a step, and what it costs against serial METIS."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from bench import metis
from bench.table.operands import SPMX

PROGRAM = "const a: sparse f32[n, n]\nvar h: f32[n, w]\nupdate h = relu(a @ h)\noutput h\n"
RUNS, RANKS, STEPS = 3, 2, 100
MOST_STEP, MOST_TIME, MOST_MEMORY, MOST_GROWTH = 1.2, 3, 2, 13


def stencil(side: int, shuffled: bool) -> scipy.sparse.csr_array:
    line = scipy.sparse.diags([1 / 3] * 3, [-1, 0, 1], (side, side), dtype=np.float32)
    matrix = scipy.sparse.csr_array(scipy.sparse.kron(scipy.sparse.kron(line, line, "csr"), line, "csr"))
    order = np.random.default_rng(0).permutation(side**3) if shuffled else np.arange(side**3)
    return matrix[order][:, order].sorted_indices()


def run(folder: Path, ranks: int, options: str) -> dict[str, Any]:
    command = f"mpirun -n {ranks} {SPMX} run step.spmx h=random:low=0 --stats stats.json {options}"
    subprocess.run(command.split(), check=True, cwd=folder, stdout=subprocess.DEVNULL)
    stats: dict[str, Any] = json.loads((folder / "stats.json").read_text())
    return stats


def step_ratio(folder: Path) -> float:
    for name in "ordered", "shuffled":
        scipy.sparse.save_npz(folder / f"{name}.npz", stencil(64, name == "shuffled"), compressed=False)
    cases = [
        "a=ordered.npz --reorder never",
        "a=shuffled.npz --reorder always",
        "a=shuffled.npz --reorder never",
    ]
    runs = [
        [
            statistics.median(run(folder, 1, f"{case} --dim w=64 --steps {STEPS}")["step_seconds"])
            for case in cases
        ]
        for _ in range(RUNS)
    ]
    for case, times in zip(cases, zip(*runs, strict=True), strict=True):
        print(f"64^3, {case}: a step takes {1e3 * statistics.median(times):.1f} ms")
    return float(statistics.median(reordered / ordered for ordered, reordered, _ in runs))


def cost(folder: Path, side: int) -> tuple[float, float, float]:
    """The seconds of reordering, those over serial METIS's, and its added memory over the matrix's."""
    matrix = stencil(side, True)
    scipy.sparse.save_npz(folder / "a.npz", matrix, compressed=False)
    seconds, memory = [], []
    for _ in range(RUNS):
        never, always = (
            run(folder, RANKS, f"a=a.npz --dim w=1 --reorder {how}") for how in ("never", "always")
        )
        seconds.append(always["compile_seconds"])
        memory.append(sum(always["peak_rss_bytes"]) - sum(never["peak_rss_bytes"]))
    peer = statistics.median(metis.partition(matrix, RANKS)[1] for _ in range(RUNS))
    own, added, held = statistics.median(seconds), statistics.median(memory), 12 * matrix.nnz + 16 * side**3
    print(
        f"{matrix.nnz} entries in {held / 1e6:.0f} MB: {own:.2f} s and {added / 1e6:.0f} MB more; "
        f"METIS takes {peer:.2f} s"
    )
    return own, own / peer, added / held


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "step.spmx").write_text(PROGRAM)
        step, small, (large, time, memory) = step_ratio(folder), cost(folder, 34)[0], cost(folder, 73)
    checks = [
        ("a reordered step over an ordered one", step, MOST_STEP),
        ("reordering over serial METIS", time, MOST_TIME),
        ("its memory over the matrix's", memory, MOST_MEMORY),
        ("its time for ten times the entries", large / small, MOST_GROWTH),
    ]
    for what, ratio, most in checks:
        print(f"{what}: {ratio:.2f}, and at most {most}")
    return 0 if all(ratio <= most for _, ratio, most in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
