"""One exchange of more than 2^31 elements between two ranks, checked byte for byte; needs 7 GB of memory."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.table.operands import SPMX

COUNT, CHUNK = 2**31 + 2**20 + 7, 2**26
# The one row lies on rank 1, which sends all of it; rank 0 writes what it has received.
PROGRAM = f"""input row: u8[1, {COUNT}] on [x, _]
everywhere = row on [_, _]
output everywhere
"""


def main() -> int:
    with tempfile.TemporaryDirectory(dir="build") as name:
        folder = Path(name)
        (folder / "send.spmx").write_text(PROGRAM)
        np.save(folder / "sent.npy", np.zeros((1, COUNT), np.uint8))
        sent = np.load(folder / "sent.npy", mmap_mode="r+")
        chunks = [np.s_[0, start : start + CHUNK] for start in range(0, COUNT, CHUNK)]
        random = np.random.default_rng(0)
        for chunk in chunks:
            sent[chunk] = random.integers(256, size=sent[chunk].size, dtype=np.uint8)
        command = [
            "mpirun",
            "-n",
            "2",
            str(SPMX),
            "run",
            "send.spmx",
        ]
        command += ["row=sent.npy", "-o", "everywhere=received.npy", "--steps=2", "--stats=stats.json"]
        subprocess.run(command, check=True, cwd=folder)
        stats = json.loads((folder / "stats.json").read_text())
        received = np.load(folder / "received.npy", mmap_mode="r")
        same = received.shape == sent.shape and all(np.array_equal(received[c], sent[c]) for c in chunks)
    exchanged, seconds, peaks = stats["bytes_exchanged"], stats["step_seconds"][-1], stats["peak_rss_bytes"]
    print(f"{exchanged} bytes exchanged in {seconds:.2f} s")
    print(f"what arrived {'equals' if same else 'DIFFERS FROM'} what was sent")
    print(f"peak memory by rank: {', '.join(f'{peak / 2**30:.2f}' for peak in peaks)} GiB")
    rank_0_received = peaks[0] < 1.5 * COUNT < peaks[1]
    return 0 if same and exchanged >= COUNT and rank_0_received else 1


if __name__ == "__main__":
    sys.exit(main())
