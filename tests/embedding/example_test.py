#!/usr/bin/python3 -B
"""examples/movielens.c, on ratings that two factors explain."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

EXAMPLE = str(Path(os.environ.get("SPMX_BUILD", "build")).resolve() / "examples/movielens")


class ExampleTest(unittest.TestCase):
    def run_example(self, ranks, arguments, status=0):
        command = ["mpirun", "-n", str(ranks)] * (ranks > 1) + [
            EXAMPLE,
            *arguments.split(),
        ]
        job = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(job.returncode, status, job.stderr)
        return job.stderr if status else job.stdout

    def test_it_learns_and_resumes_on_other_ranks(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        random = np.random.default_rng(1)
        stars = 3 + random.uniform(-1, 1, (60, 2)) @ random.uniform(-1.5, 1.5, (2, 50))
        lines = [f"{user + 1},{7 * movie + 1},{x:.2f},0\r\n" for (user, movie), x in np.ndenumerate(stars)]
        (self.folder / "ratings.csv").write_text("userId,movieId,rating,timestamp\r\n" + "".join(lines))

        unbroken = float(self.run_example(1, "ratings.csv --epochs 8").split()[-1])
        self.assertLess(unbroken, 0.5 * float(self.run_example(1, "ratings.csv --factors 0").split()[-1]))
        self.run_example(3, "ratings.csv --epochs 4 --checkpoint c")
        resumed = self.run_example(2, "ratings.csv --epochs 8 --checkpoint c")
        self.assertTrue(resumed.startswith("resuming after epoch 4\nepoch 5 of 8"), resumed)
        self.assertAlmostEqual(float(resumed.split()[-1]), unbroken, delta=2e-4)
        self.assertIn("another seed", self.run_example(1, "ratings.csv --seed 2 --checkpoint c", status=1))


if __name__ == "__main__":
    unittest.main()
