"""Runs the command in a folder of the test's own."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

BUILD = Path(os.environ.get("SPMX_BUILD", "build")).resolve()
SOURCE = Path(__file__).resolve().parents[2]
# The sanitizer's search for leaks takes seconds on each rank under mpirun, and it would refuse a preloaded
# library.
QUICK = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}


class JobTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(1)

    def spmx(self, ranks, program, arguments, status=0, wrapper=()):
        """Returns what the job wrote to standard error."""
        (self.folder / "p.spmx").write_text(program)
        command = ["mpirun", "-n", str(ranks), *wrapper] * (ranks > 1)
        command += [str(BUILD / "spmx"), "run", "p.spmx", "--no-densify", *arguments.split()]
        environment = QUICK if ranks > 1 else None
        job = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        self.assertEqual(job.returncode, status, job.stderr)
        return job.stderr

    def json(self, name):
        return json.loads((self.folder / name).read_text())

    def array(self, name):
        return np.load(self.folder / name)
