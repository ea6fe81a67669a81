"""Loads 10 million edges with renumber=true and without it, on one rank and on two."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FOLDER = Path("build/bench/renumber")
EDGES, NODES, REPEATS, MOST = 10**7, 10**6, 5, 3.0
TIMED = "input a: sparse f64[n, n]\ny = reduce_sum(a)\noutput y\n"
CHECKED = "input a: sparse f64[n, n]\ninput x: f64[n]\ny = a @ x\noutput y\n"
# Words cannot be loaded without renumbering, so they are held against the numbers that they are made of.
CASES = [("0 to n - 1", "dense", "dense"), ("10 digits", "far", "far"), ("words", "words", "far")]


def write_edges(name: str, labels: list[str], ends: NDArray[np.int64]) -> None:
    path = FOLDER / f"{name}.edges"
    if path.exists():
        return
    table = np.array(labels, dtype=object)
    with (FOLDER / "partial").open("w") as file:
        for part in np.array_split(ends, 100):
            file.write("\n".join(table[part[:, 0]] + " " + table[part[:, 1]]) + "\n")
    (FOLDER / "partial").rename(path)


def run(ranks: int, *arguments: str) -> float:
    command = ["mpirun", "-n", str(ranks), str(Path("build/spmx").resolve()), "run", *arguments]
    command += ["-o", "y=y.npy", "--threads", "1", "--stats", "stats.json"]
    subprocess.run(command, cwd=FOLDER, check=True, stdout=subprocess.DEVNULL)
    return float(json.loads((FOLDER / "stats.json").read_text())["load_seconds"])


def measure(title: str, renumbered: str, plain: str, ranks: int, wanted: NDArray[np.float64]) -> bool:
    sources = [f"a={plain}.edges:renumber=false", f"a={renumbered}.edges:renumber=true"]
    run(ranks, "checked.spmx", sources[1], "x=x.npy")
    np.testing.assert_allclose(np.load(FOLDER / "y.npy"), wanted, rtol=1e-12)
    times = [[run(ranks, "timed.spmx", source) for source in sources] for _ in range(REPEATS)]
    loading, renumbering = np.median(times, axis=0)
    print(
        f"{title:10} {ranks:6} {loading:11.3f} {renumbering:15.3f} {renumbering / loading:6.2f}", flush=True
    )
    return bool(renumbering <= MOST * loading)


def main() -> int:
    rng = np.random.default_rng(0)
    ends = rng.integers(0, NODES, (EDGES, 2))
    ends[:NODES, 0] = rng.permutation(NODES)
    far = 10**9 + np.cumsum(rng.integers(1, 9000, NODES))
    x = rng.random(NODES)
    FOLDER.mkdir(parents=True, exist_ok=True)
    (FOLDER / "timed.spmx").write_text(TIMED)
    (FOLDER / "checked.spmx").write_text(CHECKED)
    np.save(FOLDER / "x.npy", x)
    write_edges("dense", [str(node) for node in range(NODES)], ends)
    write_edges("far", [str(label) for label in far], ends)
    write_edges("words", [f"u{label}" for label in far], ends)
    wanted = np.bincount(ends[:, 0], x[ends[:, 1]], NODES).astype(np.float64)
    print(f"{EDGES} edges in random order among {NODES} nodes; the median of {REPEATS}")
    print("labels      ranks loading (s) renumbering (s)  ratio")
    passed = all([measure(*case, ranks, wanted) for case in CASES for ranks in (1, 2)])
    print(f"The bound is {MOST}:", "met" if passed else "missed")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
