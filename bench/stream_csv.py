"""One shuffled epoch over a Criteo-shaped CSV of 2 GB, against one over a tenth of its rows."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.table.operands import SPMX

BYTES, DISTINCT_ROWS = 2 * 10**9, 20_000
MOST_MEMORY, MOST_GROWTH = 300e6, 11
COUNTS, WORDS = [f"I{i}" for i in range(1, 14)], [f"C{i}" for i in range(1, 27)]
PROGRAM = """
input y: f32[b]
input counts: f32[b, 13]
input words: str[b, 26]
var w: f32[13]
var rows: i64[]
loss = binary_cross_entropy(log1p(counts) @ w, y)
update w -= 0.01 * grad(loss, w)
update rows += reduce_sum(cast(y >= 0, "i64"))
output loss, rows
"""


def make_rows() -> bytes:
    random = np.random.default_rng(0)
    labels, counts = random.integers(0, 2, (DISTINCT_ROWS, 1)), random.integers(0, 999, (DISTINCT_ROWS, 13))
    words = np.char.mod("%08x", random.integers(0, 2**32, (DISTINCT_ROWS, len(WORDS))))
    cells = np.hstack([labels.astype(str), counts.astype(str), words])
    return "".join(",".join(row) + "\n" for row in cells).encode()


def write_table(path: Path, rows: bytes, copies: int) -> None:
    with path.open("wb") as file:
        file.write(",".join(["label", *COUNTS, *WORDS]).encode() + b"\n")
        for _ in range(copies):
            file.write(rows)


def run_epoch(folder: Path, name: str, ranks: int) -> tuple[float, int, int]:
    """Returns the seconds of the whole command, the highest peak of a rank, and the rows that it saw."""
    sources = [f"y={name}:label", f"counts={name}:{','.join(COUNTS)}", f"words={name}:{','.join(WORDS)}"]
    options = ["--batch", "b=4096", "--shuffle", "--stats", "stats.json", "-o", "rows=rows.npy"]
    start = time.perf_counter()
    command = ["mpirun", "-n", str(ranks), str(SPMX), "run", "program.spmx", *sources, *options]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    peaks = json.loads((folder / "stats.json").read_text())["peak_rss_bytes"]
    return seconds, max(peaks), int(np.load(folder / "rows.npy"))


def measure(folder: Path, copies: int, ranks: int) -> tuple[float, int]:
    name = f"{copies}.csv"
    times, peaks, seen = zip(*(run_epoch(folder, name, ranks) for _ in range(3)), strict=True)
    assert set(seen) == {copies * DISTINCT_ROWS}
    seconds, size = statistics.median(times), (folder / name).stat().st_size
    print(f"{ranks:5} {seen[0]:11,} {size / 1e6:9.0f} {seconds:8.2f} {max(peaks) / 1e6:17.0f}", flush=True)
    return seconds, max(peaks)


def main() -> int:
    """The arguments are the numbers of ranks to try; the default is 1 and 2."""
    rows, met = make_rows(), True
    tenth = -(-BYTES // (10 * len(rows)))
    Path("build/bench").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="build/bench") as name:
        folder = Path(name)
        (folder / "program.spmx").write_text(PROGRAM)
        for copies in tenth, 10 * tenth:
            write_table(folder / f"{copies}.csv", rows, copies)
        print("ranks        rows file (MB)  time (s)  peak a rank (MB)")
        for ranks in map(int, sys.argv[1:] or ["1", "2"]):
            small, large = measure(folder, tenth, ranks), measure(folder, 10 * tenth, ranks)
            growth = large[0] / small[0]
            print(f"Ten times the rows: {growth:.1f} times the time (bound {MOST_GROWTH}), ", end="")
            print(f"{large[1] / 1e6:.0f} MB (bound {MOST_MEMORY / 1e6:.0f})", flush=True)
            met &= growth <= MOST_GROWTH and large[1] < MOST_MEMORY
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
