#!/usr/bin/python3 -B
"""Programs and plugins that were built from the headers of release 0.1.0 run on today's library."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

BUILD = Path(os.environ.get("SPMX_BUILD", "build")).resolve()
RELEASE = Path(__file__).resolve().parent / "0.1.0"
PROGRAMS = BUILD / "tests/released"
# The sanitizer's search for leaks takes seconds on each rank.
QUICK = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}


class ReleasedTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(1)

    def output_of(self, *command):
        job = subprocess.run(command, cwd=self.folder, env=QUICK, capture_output=True, text=True, check=False)
        self.assertEqual(job.returncode, 0, job.stderr)
        return job.stdout

    def run_program(self, name, *arguments):
        return self.output_of("mpirun", "-n", "3", PROGRAMS / name, *arguments)

    def test_every_symbol_is_still_exported_under_the_same_soname(self):
        headers = " ".join(path.read_text() for path in RELEASE.glob("include/spmx/*.h"))
        released = set(re.findall(r"SPMX_API [^(;#]*?(spmx_\w+)\(", headers))
        exported = self.output_of("nm", "-D", "--defined-only", BUILD / ".libs/libspmx.so.0").split()
        self.assertEqual(len(released), 128)
        self.assertEqual(released - set(exported), set())

    def test_a_solver_converges(self):
        self.assertIn("x is off by", self.run_program("csr_rows"))

    def test_the_engine_learns(self):
        stars = 3 + self.random.uniform(-1, 1, (60, 2)) @ self.random.uniform(-1.5, 1.5, (2, 50))
        lines = [f"{user + 1},{movie + 1},{x:.2f},0\n" for (user, movie), x in np.ndenumerate(stars)]
        (self.folder / "ratings.csv").write_text("userId,movieId,rating,timestamp\n" + "".join(lines))
        printed = self.run_program("movielens", "ratings.csv", "--epochs", "8", "--checkpoint", "saved")
        self.assertLess(float(printed.split()[-1]), 0.5 * stars.std())

    def test_plugins_give_the_right_result(self):
        adj = self.random.random((64, 64)) < 0.05
        adj[20:45] = False
        x = self.random.uniform(-1, 1, (64, 4)).astype(np.float32)
        entries = "".join(f"{i + 1} {j + 1} 1\n" for i, j in np.argwhere(adj))
        banner = "%%MatrixMarket matrix coordinate real general"
        (self.folder / "adj.mtx").write_text(f"{banner}\n64 64 {adj.sum()}\n{entries}")
        np.save(self.folder / "x.npy", x)
        plugins = [PROGRAMS / f".libs/{name}.so" for name in ("diagonal", "momentum", "neighbour_max")]
        self.run_program("host", RELEASE / "pooling.spmx", "adj.mtx", "x.npy", *plugins)

        pooled = np.array([x[row].max(axis=0) if row.any() else np.zeros(4) for row in adj]) / 2
        w = velocity = np.zeros((64, 4))
        for _ in range(3):
            velocity = 0.9 * velocity + (w * pooled - x) * pooled
            w = w - 0.5 * velocity
        np.testing.assert_allclose(np.load(self.folder / "w.npy"), w, atol=1e-5)


if __name__ == "__main__":
    unittest.main()
