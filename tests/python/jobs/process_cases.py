"""What spmx does to a whole process: its imports, its threads and its end."""

import importlib.util
import signal
import subprocess

import pytest
from processes import command, output_of, run

COUNTER = "import spmx\nf = spmx.compile('var n: i64[]\\nupdate n += 1\\noutput n')\n"


def test_only_numpy_and_cffi_are_needed():
    script = COUNTER + "import sys\nprint(int(f()['n']), {'scipy', 'mpi4py', 'torch'} & set(sys.modules))"
    assert output_of(0, "-c", script) == "1 set()\n"


def test_the_command(tmp_path):
    (tmp_path / "a.spmx").write_text("y = reduce_sum(arange(5))\noutput y")
    assert "10" in output_of(2, "-m", "spmx", "run", "a.spmx", folder=tmp_path)
    assert run(0, "-m", "spmx", "nothing").returncode == 2


def test_mpi4py_may_come_after_spmx():
    script = COUNTER + "from mpi4py import MPI\nassert MPI.COMM_WORLD.allreduce(int(f()['n'])) == 2"
    output_of(2, "-c", script)


@pytest.mark.parametrize("first", ["", "from mpi4py import MPI\n"])
def test_an_exception_on_one_rank_ends_the_job(first):
    job = run(3, "-c", first + COUNTER + "assert spmx.rank() != 1, 'only here'\nf()")
    assert job.returncode != 0 and "AssertionError: only here" in job.stderr


@pytest.mark.parametrize("first", ["", "from mpi4py import MPI\n"])
def test_no_rank_waits_for_one_that_has_ended(first):
    script = """
g = spmx.compile("y = step()", threads=2)
for _ in range(2 * (spmx.rank() == 0)):
    try:
        g()
    except spmx.Error as error:
        print(error)
"""
    assert (
        output_of(3, "-c", first + COUNTER + script).count("rank 1 has ended without making this call") == 2
    )


@pytest.mark.parametrize("ranks", [0, 2])
def test_ctrl_c_ends_a_loop_of_steps(ranks):
    script = """
try:
    print("looping", flush=True)
    while True:
        f()
except KeyboardInterrupt:
    print(f.step == int(f.variables["n"]))
"""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(ranks, "-c", COUNTER + script), **pipes) as job:
        try:
            assert job.stdout.readline().startswith("looping")
            job.send_signal(signal.SIGINT)
            job.wait(timeout=60)
            assert ranks or job.stdout.read() == "True\n"
        finally:
            job.terminate()


def test_the_threads_of_other_libraries_stay():
    """A NumPy from Debian or conda-forge has the very OpenBLAS that spmx has."""
    has_torch = bool(importlib.util.find_spec("torch"))
    script = f"""
import ctypes, numpy, spmx
{"import torch; torch.set_num_threads(3)" * has_torch}
libraries = {{line.split()[-1] for line in open("/proc/self/maps") if "/libopenblas" in line}}
blases = [blas for blas in map(ctypes.CDLL, libraries) if hasattr(blas, "openblas_set_num_threads")]
assert blases
for blas in blases:
    blas.openblas_set_num_threads(3)
f = spmx.compile("input a: f64[n, n]\\ny = a @ transpose(a)\\noutput y", threads=2)
assert f(a=numpy.ones((600, 600)))["y"].local[0, 0] == 600
assert all(blas.openblas_get_num_threads() == 3 for blas in blases)
{"assert torch.get_num_threads() == 3" * has_torch}
"""
    output_of(0, "-c", script, SPMX_ISA="portable")
