"""The embedding engine against PyTorch; with --fbgemm, also against FBGEMM, in an environment of its own."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

# FBGEMM loads only into the PyTorch that it was built for.
FBGEMM = ["torch==2.14.*", "fbgemm-gpu-cpu==1.9.0", "numpy"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fbgemm", action="store_true", help="installs about 6 GB beside the other peers")
    if parser.parse_args().fbgemm:
        home = Path(sys.prefix).with_name("fbgemm")
        if not (home / "complete").exists():
            subprocess.run(["/usr/bin/python3", "-m", "venv", home], check=True)
            subprocess.run([home / "bin/pip", "install", "--quiet", "--no-compile", *FBGEMM], check=True)
            (home / "complete").touch()
        return subprocess.run([home / "bin/python", __file__], check=False).returncode
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    from bench.engine import agreement, speed

    return 0 if agreement.run() & speed.run() else 1


if __name__ == "__main__":
    sys.exit(main())
