"""A scatter_add update of 1,000 rows takes about as long on a table of 10^7 rows as on one of 10^5."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.table.operands import SPMX

PROGRAM = """var table: f32[n, 64]
input ids: i64[1000] on [x]
input rows: f32[1000, 64] on [x, _]
update table = scatter_add(table, ids, rows)
"""
SIZES, STEPS = (10**5, 10**7), 2000
MOST = 1.5


def measure(folder: Path, ranks: int, size: int) -> float:
    command = [
        "mpirun",
        "-n",
        str(ranks),
        str(SPMX),
        "run",
        str(folder / "update.spmx"),
        f"--dim=n={size}",
    ]
    command += [f"ids=random:high={size}", "rows=random", f"--steps={STEPS}", f"--stats={folder}/stats.json"]
    subprocess.run(command, check=True)
    return float(statistics.median(json.loads((folder / "stats.json").read_text())["step_seconds"]))


def main() -> int:
    worst = 0.0
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "update.spmx").write_text(PROGRAM)
        for ranks in (1, 2):
            small, large = (measure(Path(name), ranks, size) for size in SIZES)
            worst = max(worst, large / small)
            print(f"-n {ranks}: {small * 1e6:.1f} us, then {large * 1e6:.1f} us: {large / small:.2f} times")
    return 0 if worst <= MOST else 1


if __name__ == "__main__":
    sys.exit(main())
