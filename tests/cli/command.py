"""Runs the command in a folder of the test's own."""

import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

SPMX = str(Path(os.environ.get("SPMX_BUILD", "build")).resolve() / "spmx")
SOURCE = Path(__file__).resolve().parents[2]
# Telling spmx's leaks from Open MPI's takes seconds for each process, so only some runs look for them.
QUICK = dict(os.environ, ASAN_OPTIONS="detect_leaks=0")
# MPICH's mpirun exits with a signal's own number, at times that of the SIGKILL that it sent itself.
HYDRA = b"HYDRA" in subprocess.check_output(["mpirun", "--version"])


def on_ranks(ranks, arguments):
    return ["mpirun", "-n", str(ranks)] * (ranks > 1) + [SPMX, *arguments.split()]


def last_rank_apart(arguments, more="", setup="true"):
    """Three ranks, the last of which has `more` arguments and starts with the shell command `setup`."""
    last = ["bash", "-c", setup + ' && exec "$@"', "bash", *on_ranks(1, f"{arguments} {more}")]
    return [*on_ranks(2, arguments), ":", "-n", "1", *last]


def last_descendants(process):
    """Some launchers start their ranks through a process of their own."""
    lists = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for listed in lists for child in listed.read_text().split()]
    return [last for child in children for last in last_descendants(child) or [child]]


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder)

    def start(self, command, **options):
        streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        job = self.enterContext(subprocess.Popen(command, **dict(streams, text=True, env=QUICK) | options))
        self.addCleanup(job.terminate)
        return job

    def finish(self, job, status):
        output, errors = job.communicate(timeout=300)
        self.assertEqual(job.returncode, status, errors)
        return output, errors

    def succeeds(self, arguments, ranks=1, **options):
        """Returns the standard output."""
        output, errors = self.finish(self.start(on_ranks(ranks, arguments), **options), 0)
        self.assertNotIn("spmx: ", errors)
        return output

    def ends_with(self, job, message, status=1):
        errors = self.finish(job, status)[1]
        lines = [line for line in errors.splitlines() if line.startswith("spmx: ")]
        self.assertEqual(len(lines), 1, errors)
        self.assertRegex(lines[0], message)

    def fails(self, command, message, status=1, **options):
        """With one message, and no change to any file."""
        before = self.files()
        self.ends_with(self.start(command, **options), message, status)
        self.assertEqual(self.files(), before)

    def files(self):
        return {path: hash(path.read_bytes()) for path in Path().rglob("*") if path.is_file()}

    def wait_for(self, condition):
        deadline = time.monotonic() + 300
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.002)

    def ranks_of(self, job):
        """The process ids under an mpirun."""
        return last_descendants(job.pid)
