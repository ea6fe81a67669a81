"""The running ranks of one build."""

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

from bench.table.operands import ROOT

CORES = sorted(os.sched_getaffinity(0))
START_SECONDS, END_SECONDS = 60, 10
WITH_MPI_SETTINGS = ["bash", "-c", 'source scripts/mpi.sh && exec "$@"', "-"]


@dataclass
class Job:
    ranks: list[Connection]

    def ask(self, message: object) -> list[float]:
        """Sends all ranks a message (see worker.py), and gives the slowest one's time for each step."""
        for rank in self.ranks:
            rank.send(message)
        return [max(seconds) for seconds in zip(*[rank.recv() for rank in self.ranks], strict=True)]


def end(process: subprocess.Popen[bytes]) -> None:
    """Ranks end by themselves once their sockets close. One that has failed gets the time to say why."""
    try:
        process.wait(END_SECONDS)
    except subprocess.TimeoutExpired:
        process.terminate()


@contextmanager
def start_job(build: Path, ranks: int, threads: int) -> Iterator[Job]:
    """All jobs of one size get the same cores."""
    with ExitStack() as stack:
        address = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket"))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        listener.listen()
        listener.settimeout(START_SECONDS)
        command = [*WITH_MPI_SETTINGS, *["mpirun", "-n", str(ranks)] * (ranks > 1)]
        command += [sys.executable, "-B", "-m", "bench.release.worker", address]
        environment = os.environ | {"SPMX_BUILD": str(build), "OPENBLAS_NUM_THREADS": "1"}
        process = stack.enter_context(
            subprocess.Popen(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL)
        )
        stack.callback(end, process)
        job = Job([stack.enter_context(Connection(listener.accept()[0].detach())) for _ in range(ranks)])
        for place, rank in enumerate(job.ranks):
            rank.send({CORES[(place * threads + thread) % len(CORES)] for thread in range(threads)})
            rank.recv()
        yield job
        for rank in job.ranks:
            rank.send(None)
