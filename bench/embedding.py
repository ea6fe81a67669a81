"""The embedding engine against PyTorch; with --fbgemm, also against FBGEMM, in an environment of its own."""

import argparse
import os
import subprocess
import sys

from bench.table.job import python_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fbgemm", action="store_true", help="with the older PyTorch that FBGEMM needs")
    if parser.parse_args().fbgemm:
        return subprocess.run([python_of("fbgemm"), __file__], check=False).returncode
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    from bench.engine import agreement, speed

    return 0 if agreement.run() & speed.run() else 1


if __name__ == "__main__":
    sys.exit(main())
