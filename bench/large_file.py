"""Writes and reads files of more than 2^31 bytes, and compares one with a file a tenth of its size."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.table.operands import SPMX

ENTRIES, ENTRIES_IN_ROW = 10**8, 10
MOST_GROWTH = 13
DENSE_SHAPE = (2**21 + 5, 256)
SPARSE = """
input a: sparse f64[n, n]
input x: f64[n, 1]
y = a @ x
output y
"""
DENSE = """
input a: f32[n, k]
y = reduce_max(a, 1)
output y
"""


def run(folder: Path, program: str, *arguments: str) -> tuple[float, int]:
    """Returns the seconds that loading took on two ranks, and the peak memory of both."""
    (folder / "program.spmx").write_text(program)
    command = ["mpirun", "-n", "2", str(SPMX), "run", "program.spmx", "--stats", "stats.json", *arguments]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    stats = json.loads((folder / "stats.json").read_text())
    return stats["load_seconds"], sum(stats["peak_rss_bytes"])


def write_sparse(folder: Path, entries: int) -> None:
    rows = entries // ENTRIES_IN_ROW
    source = f"a=random:density={ENTRIES_IN_ROW / rows}"
    outputs = [f"-oa={entries}.mtx", f"-oy={entries}.npy"]
    run(folder, SPARSE + "output a", source, "x=random:", f"--dim=n={rows}", *outputs)


def measure_sparse(folder: Path, entries: int) -> tuple[float, int]:
    runs = [run(folder, SPARSE, f"a={entries}.mtx", "x=random:", "-oy=y.npy") for _ in range(3)]
    seconds, memory = sorted(runs)[1]
    np.testing.assert_allclose(np.load(folder / "y.npy"), np.load(folder / f"{entries}.npy"), atol=1e-12)
    size = (folder / f"{entries}.mtx").stat().st_size
    assert entries < ENTRIES or size > 2**31
    print(f".mtx of {entries:11,} entries {size:14,} {seconds:9.2f} {memory / 1e6:12.0f}", flush=True)
    return seconds, memory


def compare_sizes(folder: Path) -> bool:
    small, large = measure_sparse(folder, ENTRIES // 10), measure_sparse(folder, ENTRIES)
    time, memory = large[0] / small[0], large[1] / small[1]
    print(f"At ten times the size: {time:.1f} times the time, {memory:.1f} the memory (bound {MOST_GROWTH})")
    return max(time, memory) <= MOST_GROWTH


def check_dense(folder: Path, name: str) -> None:
    """NumPy reads what spmx wrote, and agrees with what spmx reads of it."""
    sizes = [f"--dim=n={DENSE_SHAPE[0]}", f"--dim=k={DENSE_SHAPE[1]}"]
    run(folder, DENSE + "output a", "a=random:", *sizes, f"-oa={name}", "-oy=wanted.npy")
    seconds, memory = run(folder, DENSE, f"a={name}", "-oy=y.npy")
    array = np.load(folder / name)["a"] if name.endswith(".npz") else np.load(folder / name, mmap_mode="r")
    for result in "y.npy", "wanted.npy":
        np.testing.assert_array_equal(np.load(folder / result), array.max(axis=1))
    size = (folder / name).stat().st_size
    assert size > 2**31
    (folder / name).unlink()
    print(f"{Path(name).suffix + ' of f32':27} {size:14,} {seconds:9.2f} {memory / 1e6:12.0f}", flush=True)


def main() -> int:
    """The arguments pick among mtx, npy and npz."""
    formats = sys.argv[1:] or ["mtx", "npy", "npz"]
    Path("build/bench").mkdir(exist_ok=True)
    print("on two ranks                         bytes  load (s)  memory (MB)")
    with tempfile.TemporaryDirectory(dir="build/bench") as name:
        for extension in formats:
            if extension == "mtx":
                write_sparse(Path(name), ENTRIES // 10)
                write_sparse(Path(name), ENTRIES)
            else:
                check_dense(Path(name), f"a.{extension}")
        return 0 if "mtx" not in formats or compare_sizes(Path(name)) else 1


if __name__ == "__main__":
    sys.exit(main())
