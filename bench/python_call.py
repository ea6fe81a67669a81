"""What a call from Python costs, against a torch.add of one element. The C library's own share counts too."""

import statistics
import sys
import timeit
from collections.abc import Callable

import numpy as np
import torch

import spmx

ROUNDS, CALLS, TARGET = 41, 500, 20


def main() -> int:
    torch.set_num_threads(1)
    array, tensor = np.ones(1, np.float32), torch.ones(1)
    function = spmx.compile("input x: f32[1]\ny = x + x\noutput y", threads=1)
    calls: dict[str, Callable[[], object]] = {
        "spmx": lambda: function(x=array),
        "torch.add": lambda: torch.add(tensor, tensor),
    }
    rounds = [[timeit.timeit(call, number=CALLS) / CALLS for call in calls.values()] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"spmx: {1e6 * ours:.1f} us a call; torch.add {torch.__version__}: {1e6 * theirs:.2f} us")
    print(f"{ours / theirs:.1f} times as long; the target is at most {TARGET}")
    return 0 if float(function(x=array)["y"]) == 2 and ours <= TARGET * theirs else 1


if __name__ == "__main__":
    sys.exit(main())
