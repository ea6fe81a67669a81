"""Times one way of doing a case, without Python's share."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .data import Array


@dataclass
class Method:
    run: Callable[[int], object]  # does the work so many times
    result: Callable[[], Array] = list  # of a peer: this rank's rows
    idle: Callable[[int], object] | None = None  # all of `run` but the work; by default, run(0)
    name: str = ""  # where a peer has several
    save: Callable[[Path], object] = str  # of spmx, in place of `result`


def looped(call: Callable[[], object]) -> Callable[[int], None]:
    def run(times: int) -> None:
        for _ in range(times):
            call()

    return run


def seconds_of(run: Callable[[int], object], times: int) -> float:
    start = time.perf_counter()
    run(times)
    return time.perf_counter() - start


def sample(method: Method, times: int, samples: int) -> list[float]:
    """The time of one repetition, in each of some samples of `times` repetitions."""
    taken = [seconds_of(method.run, times) for _ in range(samples)]
    idle = method.idle or (lambda _: method.run(0))
    overhead = statistics.median(seconds_of(idle, times) for _ in range(5))
    return [(each - overhead) / times for each in taken]
