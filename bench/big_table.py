"""Bags from a generated 4 GiB table on 4 ranks: no rank may pass 1.3 GiB."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.table.operands import SPMX

ROWS, LIMIT_GIB = 2**24, 1.3
PROGRAM = f"""const table: f32[{ROWS}, 64]
input ids: i64[8192, 32]
bags = embedding_bag(table, ids, combiner="sum")
rows = embedding_lookup(table, slice(ids, 0, 0, 64))
output bags, rows
"""


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bags.spmx").write_text(PROGRAM)
        command = [
            "mpirun",
            "-n",
            "4",
            str(SPMX),
            "run",
            "bags.spmx",
        ]
        command += ["table=random", f"ids=random:high={ROWS}", "--steps=3", "--stats=stats.json"]
        subprocess.run([*command, "-o", "bags=bags.npy", "-o", "rows=rows.npy"], check=True, cwd=folder)
        peaks = [size / 2**30 for size in json.loads((folder / "stats.json").read_text())["peak_rss_bytes"]]
        bags, rows = np.load(folder / "bags.npy"), np.load(folder / "rows.npy")
    right = rows.std() > 0.5 and np.allclose(bags[: len(rows)], rows.sum(axis=1), atol=1e-4)
    print(f"peak memory by rank: {', '.join(f'{peak:.3f}' for peak in peaks)} GiB; the limit is {LIMIT_GIB}")
    print(f"the first {len(rows)} bags {'equal' if right else 'DIFFER FROM'} the sums of their rows")
    return 0 if right and max(peaks) <= LIMIT_GIB else 1


if __name__ == "__main__":
    sys.exit(main())
