"""A 10^9 by 10^9 matrix with a thousand entries: transposed, added, squared and concatenated."""

import json
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bench.table.operands import SPMX

SIZE = 10**9
MOST_SECONDS, MOST_BYTES = 1.0, 100e6
PROGRAM = f"""
input a: sparse f64[{SIZE}, {SIZE}]
turned = transpose(a)
both = a + turned
square = a @ a
joined = concat(a, turned, axis=1)
output turned, both, square, joined
"""
Entries = dict[tuple[int, int], float]


def make_matrix() -> Entries:
    """The entries share a few hundred rows and columns, so that the square has some too."""
    draw = random.Random(0)
    places = draw.sample(range(SIZE), 300)
    return {(places[k // 300], places[k % 300]): draw.randint(1, 9) for k in draw.sample(range(300**2), 1000)}


def expected(a: Entries) -> dict[str, Entries]:
    turned = {(j, i): x for (i, j), x in a.items()}
    square: Entries = defaultdict(float)
    for (i, k), x in a.items():
        for (row, j), y in a.items():
            if row == k:
                square[i, j] += x * y
    return {
        "turned": turned,
        "both": {at: a.get(at, 0) + turned.get(at, 0) for at in a | turned},
        "square": square,
        "joined": a | {(i, SIZE + j): x for (i, j), x in turned.items()},
    }


def read(path: Path) -> Entries:
    lines = (line.split() for line in path.read_text().splitlines() if not line.startswith("#"))
    return {(int(i) - 1, int(j) - 1): float(x) for i, j, x in lines}


def measure(folder: Path, ranks: int, wanted: dict[str, Entries]) -> bool:
    command = ["mpirun", "-n", str(ranks), str(SPMX), "run"]
    command += ["program.spmx", "a=a.tns", "--no-densify", "--stats", "stats.json"]
    subprocess.run([*command, *(f"-o{name}={name}.tns" for name in wanted)], cwd=folder, check=True)
    stats = json.loads((folder / "stats.json").read_text())
    seconds = stats["load_seconds"] + stats["compile_seconds"] + sum(stats["step_seconds"])
    peak = max(stats["peak_rss_bytes"])
    wrong = [name for name, entries in wanted.items() if read(folder / f"{name}.tns") != entries]
    print(f"{ranks:5} {seconds * 1e3:24.1f} {peak / 1e6:17.1f}", *(f"{name} is wrong" for name in wrong))
    return not wrong and seconds < MOST_SECONDS and peak < MOST_BYTES


def main() -> int:
    a = make_matrix()
    wanted = expected(a)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program.spmx").write_text(PROGRAM)
        (folder / "a.tns").write_text("".join(f"{i + 1} {j + 1} {x}\n" for (i, j), x in a.items()))
        print("ranks  load, compile, step (ms)  largest rank (MB)")
        passed = all([measure(folder, ranks, wanted) for ranks in (1, 2, 4)])
    print(f"The bounds are {MOST_SECONDS:g} s and {MOST_BYTES / 1e6:g} MB:", "met" if passed else "missed")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
