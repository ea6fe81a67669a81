"""spmx itself, through the shared library of the build folder SPMX_BUILD. The loop is in repeat.cpp."""

import ctypes as c
import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import numpy as np

from bench.engine import workload
from bench.engine.binding import SPMX, Engine, create_context, members

from ..cases import Case
from ..data import Refusal
from ..native import library
from ..timing import Method, looped

BATCHES, EXPECTED_STEPS = 3, 10**6
repeat = library("peers/repeat.cpp").repeat


class Binding(c.Structure):
    _fields_ = members(
        name=c.c_char_p, source=c.c_char_p, tensor=c.c_void_p, variable=c.c_void_p, layout=c.c_char_p
    )


class CompileOptions(c.Structure):
    _fields_ = [
        *members(struct_size=c.c_size_t, bindings=c.POINTER(Binding), binding_count=c.c_int),
        *members(dimensions=c.c_void_p, dimension_count=c.c_int, missing=c.c_char_p),
        *members(exchange=c.c_int, no_densify=c.c_bool, seed=c.c_uint64),
        *members(batch_name=c.c_char_p, batch_size=c.c_int64, shuffle=c.c_bool),
        *members(gradients=c.c_void_p, gradient_count=c.c_int),
        *members(reorder=c.c_int, expected_steps=c.c_int64, lazy_results=c.c_bool),
    ]


class InstanceOptions(c.Structure):
    _fields_ = members(
        struct_size=c.c_size_t, profile=c.c_bool, trace=c.c_bool, stop=c.c_void_p, never_set=c.c_bool
    )


class Target(c.Structure):
    _fields_ = members(tensor=c.c_void_p, file=c.c_char_p, name=c.c_char_p)


class Stats(c.Structure):
    _fields_ = [
        *members(isa=c.c_char_p, load_seconds=c.c_double, compile_seconds=c.c_double),
        *members(step_seconds=c.c_double, bytes_exchanged=c.c_int64),
    ]


def check(status: int) -> None:
    if status:
        raise Refusal(SPMX.spmx_error_message().decode())


def compile_case(context: c.c_void_p, graph: c.c_void_p, case: Case) -> c.c_void_p:
    """Only a case with variables has lazy results: any other must finish its result in each step."""
    function = c.c_void_p()
    bindings = [Binding(name.encode(), bytes(x.path)) for name, x in case.operands.items()]
    array = (Binding * len(bindings))(*bindings)
    options = CompileOptions(c.sizeof(CompileOptions), array, len(bindings), no_densify=True)
    options.expected_steps, options.lazy_results = EXPECTED_STEPS, case.has_variables
    if SPMX.spmx_compile(context, graph, c.byref(options), c.byref(function)):
        # A build from before these two options refuses them.
        options.expected_steps, options.lazy_results = 0, False
        check(SPMX.spmx_compile(context, graph, c.byref(options), c.byref(function)))
    return function


@contextmanager
def program(case: Case) -> Iterator[Method]:
    context, graph, instance = create_context(case.threads), c.c_void_p(), c.c_void_p()

    def save(path: Path) -> dict[str, object]:
        result, stats = c.c_void_p(), c.POINTER(Stats)()
        check(SPMX.spmx_instance_stats(instance, c.byref(stats)))
        figures = {
            "isa": stats[0].isa.decode(),
            "preparation_seconds": stats[0].compile_seconds,
            "bytes_exchanged": stats[0].bytes_exchanged,
        }
        check(SPMX.spmx_instance_result(instance, 0, c.byref(result)))
        check(SPMX.spmx_tensor_save(context, c.byref(Target(result, bytes(path))), 1))
        return figures

    with ExitStack() as stack:
        stack.callback(SPMX.spmx_context_destroy, context)
        text = case.program.encode()
        check(SPMX.spmx_graph_parse(text, c.c_size_t(len(text)), case.name.encode(), c.byref(graph)))
        stack.callback(SPMX.spmx_graph_destroy, graph)
        function = compile_case(context, graph, case)
        stack.callback(SPMX.spmx_function_destroy, function)
        running = InstanceOptions(c.sizeof(InstanceOptions), never_set=True)
        # As the command does. A build from before `never_set` refuses it, and gets the defaults.
        if SPMX.spmx_instance_create(function, c.byref(running), c.byref(instance)):
            check(SPMX.spmx_instance_create(function, None, c.byref(instance)))
        stack.callback(SPMX.spmx_instance_destroy, instance)
        yield Method(lambda times: check(repeat(times, SPMX.spmx_instance_run, instance)), save=save)


@contextmanager
def engine_training(case: Case) -> Iterator[Method]:
    """The ranks share each batch equally."""
    engine = Engine(workload.TABLES, workload.ROWS, workload.WIDTH, workload.RATE, workload.ACCUMULATOR)
    rank, samples = SPMX.spmx_context_rank(engine.context), workload.SAMPLES // case.ranks
    whole = itertools.islice(workload.batches(), BATCHES)
    batches = itertools.cycle([np.hsplit(ids, case.ranks)[rank].copy() for ids in whole])
    offsets = np.arange(samples + 1) * workload.BAG
    shape = (workload.TABLES, samples, workload.WIDTH)
    gradients = np.random.default_rng(rank).standard_normal(shape, np.float32)
    activations = np.empty_like(gradients)
    yield Method(looped(lambda: engine.step(next(batches), offsets, activations, gradients)))
    engine.close()


def prepare(case: Case) -> AbstractContextManager[Method]:
    return engine_training(case) if case.work == "engine" else program(case)
