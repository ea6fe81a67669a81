"""One rank of one build, which loads cases and times their steps when it is told to.

Between turns it sleeps on a socket, so that the other build has the cores to itself.
As a program: SPMX_BUILD=FOLDER python -m bench.release.worker SOCKET"""

import ctypes as c
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Client

import numpy as np

from bench.engine import workload
from bench.engine.binding import SPMX, Engine, check, create_context, members
from bench.release.cases import Training
from bench.table.cases import Case

Step = Callable[[], object]
BATCHES = 3


class Binding(c.Structure):
    _fields_ = members(
        name=c.c_char_p, source=c.c_char_p, tensor=c.c_void_p, variable=c.c_void_p, layout=c.c_char_p
    )


class CompileOptions(c.Structure):
    _fields_ = [
        *members(struct_size=c.c_size_t, bindings=c.POINTER(Binding), binding_count=c.c_int),
        *members(dimensions=c.c_void_p, dimension_count=c.c_int, missing=c.c_char_p),
        *members(exchange=c.c_int, no_densify=c.c_bool),
    ]


class InstanceOptions(c.Structure):
    _fields_ = members(
        struct_size=c.c_size_t, profile=c.c_bool, trace=c.c_bool, stop=c.c_void_p, never_set=c.c_bool
    )


@contextmanager
def program_step(case: Case) -> Iterator[Step]:
    context, graph, function, instance = create_context(case.threads), *(c.c_void_p() for _ in range(3))
    text = case.program.encode()
    bindings = [Binding(name.encode(), bytes(x.path)) for name, x in case.operands.items()]
    array = (Binding * len(bindings))(*bindings)
    compiling = CompileOptions(c.sizeof(CompileOptions), array, len(bindings), no_densify=True)
    running = InstanceOptions(c.sizeof(InstanceOptions), never_set=True)
    check(SPMX.spmx_graph_parse(text, c.c_size_t(len(text)), case.name.encode(), c.byref(graph)))
    check(SPMX.spmx_compile(context, graph, c.byref(compiling), c.byref(function)))
    # As the command does. A build from before `never_set` refuses it, and gets the defaults.
    if SPMX.spmx_instance_create(function, c.byref(running), c.byref(instance)):
        check(SPMX.spmx_instance_create(function, None, c.byref(instance)))
    run = SPMX.spmx_instance_run
    yield lambda: check(run(instance))
    SPMX.spmx_instance_destroy(instance)
    SPMX.spmx_function_destroy(function)
    SPMX.spmx_graph_destroy(graph)
    SPMX.spmx_context_destroy(context)


@contextmanager
def training_step(case: Training) -> Iterator[Step]:
    """The ranks share each batch equally."""
    engine = Engine(workload.TABLES, workload.ROWS, workload.WIDTH, workload.RATE, workload.ACCUMULATOR)
    rank, samples = SPMX.spmx_context_rank(engine.context), workload.SAMPLES // case.ranks
    whole = itertools.islice(workload.batches(), BATCHES)
    batches = itertools.cycle([np.hsplit(ids, case.ranks)[rank].copy() for ids in whole])
    offsets = np.arange(samples + 1) * workload.BAG
    shape = (workload.TABLES, samples, workload.WIDTH)
    gradients = np.random.default_rng(rank).standard_normal(shape, np.float32)
    activations = np.empty_like(gradients)
    yield lambda: engine.step(next(batches), offsets, activations, gradients)
    engine.close()


def seconds_of(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def main() -> None:
    """Answers each message with a list of seconds. A message is a set of cores to stay on, a case to load in
    place of the last, a number of steps to time, or None to end."""
    with Client(sys.argv[1]) as driver, ExitStack() as loaded:
        while (message := driver.recv()) is not None:
            seconds = []
            if isinstance(message, set):
                os.sched_setaffinity(0, message)
            elif isinstance(message, Case | Training):
                loaded.close()
                load = program_step(message) if isinstance(message, Case) else training_step(message)
                step = loaded.enter_context(load)
            else:
                seconds = [seconds_of(step) for _ in range(message)]
            driver.send(seconds)


if __name__ == "__main__":
    with suppress(EOFError):  # The driver has ended, and says why.
        main()
