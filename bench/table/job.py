"""The running processes of one build of spmx, or of one peer."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .operands import BUILD, ROOT

CORES = sorted(os.sched_getaffinity(0))
START_SECONDS, END_SECONDS = 60, 10
WITH_MPI_SETTINGS = ["bash", "-c", 'source scripts/mpi.sh && exec "$@"', "-"]
PORTABLE = "spmx-portable"
# What a job raises when one of its processes has ended, or never started.
LOST = (EOFError, ConnectionError, TimeoutError)

# malloc keeps what is freed and asks for huge pages, so that a peer that allocates its result pays for no
# page faults, and has the pages that spmx has.
FAST_MALLOC = (
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184"
    ":glibc.malloc.arena_max=1"
)


@dataclass
class Job:
    ranks: list[Connection]

    def ask(self, function: str, *arguments: object) -> list[Any]:
        """Calls a function of worker.py on all ranks, and gives their answers."""
        for rank in self.ranks:
            rank.send((function, arguments))
        answers = [rank.recv() for rank in self.ranks]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers

    def time(self, method: str, times: int, samples: int) -> list[float]:
        """The slowest rank's seconds for one step, in each of some samples of `times` steps."""
        return [max(seconds) for seconds in zip(*self.ask("time", method, times, samples), strict=True)]


def environment_of(peer: str, build: Path, fast_malloc: bool) -> dict[str, str]:
    settings = {"SPMX_BUILD": str(build), "OPENBLAS_NUM_THREADS": "1"}
    if peer == PORTABLE:
        settings["SPMX_ISA"] = "portable"
    if not peer.startswith("spmx"):
        settings |= {
            "GLIBC_TUNABLES": FAST_MALLOC if fast_malloc else "",
            "OMP_NUM_THREADS": "1",
            "MKL_NUM_THREADS": "1",
            "MKL_THREADING_LAYER": "SEQUENTIAL",
            "TF_CPP_MIN_LOG_LEVEL": "3",
            "TF_ENABLE_ONEDNN_OPTS": str(int(peer != "tensorflow-plain")),
            "PYTHONWARNINGS": "ignore",
        }
    return os.environ | settings


def python_of(peer: str) -> str:
    """FBGEMM and PyTorch Geometric need an older PyTorch, and so share an environment of their own."""
    older = Path(sys.prefix).with_name("fbgemm") / "bin/python"
    return str(older) if peer in ("fbgemm", "pyg") else sys.executable


def end(process: subprocess.Popen[bytes]) -> None:
    """Ranks end by themselves once their sockets close. One that has failed gets the time to say why."""
    try:
        process.wait(END_SECONDS)
    except subprocess.TimeoutExpired:
        process.terminate()


@contextmanager
def start_job(
    peer: str, ranks: int, threads: int, build: Path = BUILD, fast_malloc: bool = True
) -> Iterator[Job]:
    """All jobs of one size get the same cores."""
    with ExitStack() as stack:
        address = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket"))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        listener.listen()
        listener.settimeout(START_SECONDS)
        command = [*WITH_MPI_SETTINGS, *["mpirun", "-n", str(ranks)] * (ranks > 1)]
        command += [python_of(peer), "-m", "bench.table.worker", address]
        environment = environment_of(peer, build, fast_malloc)
        process = stack.enter_context(
            subprocess.Popen(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL)
        )
        stack.callback(end, process)
        job = Job([stack.enter_context(Connection(listener.accept()[0].detach())) for _ in range(ranks)])
        for place, rank in enumerate(job.ranks):
            rank.send((peer, {CORES[(place * threads + thread) % len(CORES)] for thread in range(threads)}))
        yield job
