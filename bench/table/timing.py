"""Times one way of doing a case, without Python's share."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from .data import Array

SAMPLE_SECONDS = 5e-4


@dataclass
class Method:
    run: Callable[[int], object]  # does the work so many times
    result: Callable[[], Array]  # this rank's rows
    idle: Callable[[int], object] | None = None  # all of `run` but the work; by default, run(0)
    slowest: Callable[[float], float] = float  # the maximum over the ranks, once all have arrived


def looped(call: Callable[[], object]) -> Callable[[int], None]:
    def run(times: int) -> None:
        for _ in range(times):
            call()

    return run


def seconds_of(method: Method, run: Callable[[int], object], times: int) -> float:
    method.slowest(0)
    start = time.perf_counter()
    run(times)
    return method.slowest(time.perf_counter() - start)


def sample(method: Method, seconds: float) -> list[float]:
    """The time of one repetition, again and again for about `seconds`."""
    times = 1
    while (first := min(seconds_of(method, method.run, times) for _ in range(2))) < SAMPLE_SECONDS:
        times *= 4
    taken = [seconds_of(method, method.run, times) for _ in range(max(round(seconds / first), 1))]
    idle = method.idle or (lambda _: method.run(0))
    overhead = statistics.median(seconds_of(method, idle, times) for _ in range(9))
    return [(each - overhead) / times for each in taken]
