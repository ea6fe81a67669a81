"""A peer's process. Libraries stay apart, and each is imported once for all cases.

As a program, under mpirun: python -m bench.table.worker PEER CASE SECONDS OUR-RESULT REPORT"""

import importlib
import json
import os
import statistics
import sys
from pathlib import Path

from .cases import Case, all_cases
from .data import compact, disagreement, load, view
from .peers import own_rows, rank_and_size
from .timing import Method, sample

# Read when a process starts. malloc keeps what is freed and asks for huge pages, so that a peer that
# allocates its result pays for no page faults, and has the pages that spmx has.
ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967296"
    ":glibc.malloc.arena_max=1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "PYTHONWARNINGS": "ignore",
}

chosen: list[Method] = []


class Disagreement(Exception):
    pass


def start(peer: str, core: int) -> None:
    os.sched_setaffinity(0, {core})
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int(peer != "tensorflow-plain"))


def methods_of(peer: str, case: Case) -> list[Method]:
    module = importlib.import_module(f"{__package__}.peers.{peer.partition('-')[0]}_peer")
    operands, work = [load(x.path) for x in case.operands.values()], case.work
    if work == "spmm_transposed":  # the matrix is constant, so a peer may transpose it beforehand
        operands[0], work = compact(operands[0].T), "spmm"
    return list(getattr(module, work)(*operands))


def first_round(peer: str, case: Case, seconds: float, our_result: Path) -> list[float]:
    """Tries each of the peer's methods, checks its result, and keeps the fastest for later rounds."""
    methods, ours = methods_of(peer, case), view(our_result)
    samples = [sample(method, seconds) for method in methods]
    for method in methods:
        method.run(1)
        if how := disagreement(own_rows(ours) if case.ranks > 1 else ours, method.result()):
            raise Disagreement(f"{case.name}: spmx and {peer} disagree: {how}")
    best = min(samples, key=statistics.median)
    chosen[:] = [methods[samples.index(best)]]
    return best


def next_round(seconds: float) -> list[float]:
    return sample(chosen[0], seconds)


def forget() -> None:
    chosen.clear()


def main(peer: str, case: str, seconds: str, our_result: str, report: str) -> None:
    samples = first_round(peer, all_cases()[case], float(seconds), Path(our_result))
    if rank_and_size()[0] == 0:
        Path(report).write_text(json.dumps(samples))


if __name__ == "__main__":
    main(*sys.argv[1:])
