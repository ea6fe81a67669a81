"""One rank of spmx or of a peer, which loads cases and times their steps when it is told to.

Libraries stay apart, and each is imported once for all cases. Between turns the process sleeps on a socket,
so that the others have the cores to themselves. As a program: python -m bench.table.worker SOCKET"""

import ctypes
import gc
import importlib
import os
import re
import sys
from contextlib import ExitStack, suppress
from multiprocessing.connection import Client
from pathlib import Path

from .cases import Case
from .data import Disagreement, Refusal, compact, disagreement, load, view
from .peers import own_rows
from .timing import Method, sample


def memory(figure: str) -> int:
    return 1024 * int(re.findall(rf"{figure}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class Worker:
    def __init__(self, peer: str) -> None:
        self.library = peer.partition("-")[0]
        self.module = importlib.import_module(f"{__package__}.peers.{self.library}_peer")
        self.methods: dict[str, Method] = {}
        self.loaded = ExitStack()
        self.bytes_at_start = memory("VmRSS")

    def load(self, case: Case) -> list[str]:
        """Gives the names of the ways in which the library can do the case."""
        self.unload()
        if self.library == "spmx":
            methods = [self.loaded.enter_context(self.module.prepare(case))]
        else:
            operands, work = [load(x.path) for x in case.operands.values()], case.work
            if work == "spmm_transposed":  # the matrix is constant, so a peer may transpose it beforehand
                operands[0], work = compact(operands[0].T), "spmm"
            methods = list(getattr(self.module, work)(*operands))
        self.methods = {method.name: method for method in methods}
        return list(self.methods)

    def unload(self) -> None:
        self.methods = {}
        self.loaded.close()

    def trim(self) -> None:
        """Gives back what malloc has kept."""
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)

    def time(self, method: str, times: int, samples: int) -> list[float]:
        return sample(self.methods[method], times, samples)

    def save(self, path: Path) -> object:
        """Of spmx: writes the last step's result, and gives the figures of its preparation."""
        return self.methods[""].save(path)

    def check(self, method: str, case: Case, our_result: Path) -> None:
        """Of a peer: holds the last step's result against ours."""
        ours = own_rows(view(our_result)) if case.ranks > 1 else view(our_result)
        if how := disagreement(ours, self.methods[method].result(), case.tolerance):
            raise Disagreement(f"spmx and {self.library} {method} disagree: {how}")

    def peak_bytes(self) -> int:
        """Beyond what Python and the library took before any case was loaded."""
        return memory("VmHWM") - self.bytes_at_start


def main() -> None:
    with Client(sys.argv[1]) as driver, suppress(EOFError):
        peer, cores = driver.recv()
        os.sched_setaffinity(0, cores)
        worker = Worker(peer)
        with worker.loaded:
            while True:
                function, arguments = driver.recv()
                try:
                    driver.send(getattr(worker, function)(*arguments))
                except (Disagreement, Refusal) as error:
                    driver.send(error)


if __name__ == "__main__":
    main()
