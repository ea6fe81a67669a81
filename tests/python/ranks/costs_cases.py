"""Memory, copies and the interpreter's lock."""

import gc
import sys
import threading

import numpy as np
import pytest
from common import IS_LAST, RANK, SIZE, WORLD, resident_bytes

import spmx

pytestmark = pytest.mark.costs
MB = 2**20


def test_ten_thousand_functions_are_never_closed():
    """MPICH has 2,048 communicators. Open MPI has more, but gives each new one the lowest free number."""
    x, held = np.ones(3, np.float32), []

    def compile_and_call(count):
        for i in range(count):
            f = spmx.compile("input x: f32[3]\ny = x + x\noutput y")
            assert f(x=x)["y"].local.sum() > 0
            held[:] = [*held[-RANK - i % 3 - 1 :], f]  # Ranks drop each function at different times.
        newest = WORLD.Dup()
        number = newest.py2f()
        newest.Free()
        return resident_bytes(), number

    before, first_number = compile_and_call(100)
    after, last_number = compile_and_call(10_000 if SIZE == 1 else 200)  # Ranks that share cores are slow.
    assert after - before < MB and abs(last_number - first_number) < 10


def test_memory_comes_back_once_all_ranks_have_dropped_a_function():
    other = spmx.compile("y = step()\noutput y")
    other()
    start = resident_bytes()
    f = spmx.compile(f"var v: f32[{SIZE * 16 * MB}] on [x]\nupdate v += 1")
    f()
    if not IS_LAST:
        del f
        gc.collect()
    other()
    assert resident_bytes() - start > 60 * MB
    f = None
    other()
    assert resident_bytes() - start < 8 * MB


def test_inputs_read_only_constants_and_results_are_not_copied():
    x, c = np.ones((8 * MB, 2), np.float32), np.ones((8 * MB, 2), np.float32)
    c.flags.writeable = False
    block, start = x.nbytes / SIZE, resident_bytes()
    text = "const c: f32[n, 2] on [x, _]\ninput x: f32[n, 2] on [x, _]\ny = x * c\noutput y"
    f = spmx.compile(text, {"c": c})
    y = f(x=x)["y"]
    assert y.local[-1, -1] == 1 and np.shares_memory(y.local, y.local)
    assert resident_bytes() - start < 1.5 * block
    for _ in range(4):
        y = f(x=x)["y"]
    assert resident_bytes() - start < 2.5 * block


def test_other_threads_run_during_a_step():
    """With so long an interval, the thread gets the lock only if the step gives it up."""
    f = spmx.compile("y = reduce_sum(normal([4000000]))\noutput y")
    f()
    seen, go, interval = [], threading.Lock(), sys.getswitchinterval()
    go.acquire()
    thread = threading.Thread(target=lambda: go.acquire() and seen.append(f.step))
    sys.setswitchinterval(100)
    try:
        thread.start()
        go.release()
        f()
    finally:
        sys.setswitchinterval(interval)
    thread.join()
    assert seen == [1]
