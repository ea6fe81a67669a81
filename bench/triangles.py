"""Triangle counting on R-MAT of 2^17 rows on one core, against SuiteSparse:GraphBLAS's masked product.

Both sides compute sum(a * (a @ a)) of the whole graph, and sum(l * (l @ l')) of its lower triangle.
GraphBLAS gets the faster of its two methods, a structural mask, and the PLUS_PAIR semiring, which reads no
values.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from ctypes import byref, c_double, c_void_p
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import scipy.sparse

from bench.table.data import Array
from bench.table.peers import graphblas_peer as peer

ROWS, REPEATS = 2**17, 3
SPMX = str(Path(os.environ.get("SPMX_BUILD", "build")).resolve() / "spmx")


def spmx(folder: Path, program: str, *arguments: str) -> None:
    (folder / "p.spmx").write_text(program)
    command = [SPMX, "run", "p.spmx", "--threads=1", "--no-densify", *arguments]
    subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)


def ours(folder: Path, matrix: Array, right: str) -> tuple[float, float]:
    """The matrix is an input, so each step does all the work again."""
    scipy.sparse.save_npz(folder / "a.npz", matrix, compressed=False)
    program = f'input a: sparse f32[n, n]\ny = reduce_sum(cast(a * (a @ {right}), "f64"))\noutput y'
    spmx(folder, program, "a=a.npz", f"--steps={REPEATS}", "--stats=stats.json", "--log=log.csv")
    count = float((folder / "log.csv").read_text().split(",")[-1])
    return statistics.median(json.loads((folder / "stats.json").read_text())["step_seconds"]), count


def constant(name: str) -> c_void_p:
    return c_void_p.in_dll(peer.graphblas, name)


def theirs(a: Array, right: Array, descriptor: str) -> tuple[float, float]:
    left, other, count, seconds = peer.sparse(a), peer.sparse(right), c_double(), []
    for _ in range(REPEATS):
        paths, start = peer.Matrix(*a.shape), time.perf_counter()
        peer.call(
            "GrB_mxm", paths, left, None, constant("GxB_PLUS_PAIR_FP32"), left, other, constant(descriptor)
        )
        peer.call("GrB_Matrix_reduce_FP64", byref(count), None, constant("GrB_PLUS_MONOID_FP64"), paths, None)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), count.value


def compare(folder: Path, name: str, a: Array, right: str) -> bool:
    """Multiplying by a transpose takes GraphBLAS's dot products, and multiplying by rows its saxpy."""
    seconds, count = ours(folder, a, right)
    dot, saxpy = theirs(a, a, "GrB_DESC_ST1"), theirs(a, a.T.tocsr(), "GrB_DESC_S")
    ratio, agree = min(dot[0], saxpy[0]) / seconds, count == dot[1] == saxpy[1]
    print(
        f"{name}, {a.nnz} entries: spmx {seconds:.3f} s, GraphBLAS dot {dot[0]:.3f} s and saxpy"
        f" {saxpy[0]:.3f} s; {ratio:.2f} times as fast; {'equal' if agree else 'UNEQUAL'} sums: {count:.0f}"
    )
    return agree and ratio >= 1


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = f"const e: sparse f32[{ROWS}, {ROWS}]\na = pattern(e + transpose(e))\noutput a"
        spmx(folder, program, "e=rmat:degree=16", "-o", "a=a.npz")
        lower = scipy.sparse.tril(scipy.sparse.load_npz(folder / "a.npz"), -1, "csr")
        met = [
            compare(folder, "whole graph", lower + lower.T, "a"),
            compare(folder, "lower triangle", lower, "transpose(a)"),
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
