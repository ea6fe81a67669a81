#!/usr/bin/python3 -B
"""Products with a power-law matrix, whose hot rows are summed in panels of their own."""

import unittest

import numpy as np
import scipy.sparse
from job import JobTest

ROWS, WIDTH = 12000, 200
PROGRAM = """
const a: sparse f32[n, n]
input x: f32[n, w]
y = concat(a @ x, relu(a @ (x + 1) - 3), axis=1)
slope = grad(reduce_sum(x * (a @ x)), x)
output y, slope
"""


class HotRowsTest(JobTest):
    def test_against_scipy(self):
        """The numbers are small and whole, so every order of adding gives the same."""
        rows, columns = self.random.permutation(ROWS)[
            (ROWS * self.random.random((2, 300_000)) ** 4).astype(int)
        ]
        a = scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (ROWS, ROWS))
        a.data[:] = self.random.integers(-2, 3, a.nnz)
        x = self.random.integers(-3, 4, (ROWS, WIDTH)).astype(np.float32)
        scipy.sparse.save_npz(self.folder / "a.npz", a, compressed=False)
        np.save(self.folder / "x.npy", x)
        # The run counts as long, and ends after its first step.
        program = PROGRAM + "done = 1\noutput done"
        for ranks, options in (1, "--reorder never --threads 2"), (2, "--reorder always"):
            self.spmx(ranks, program, f"a=a.npz x=x.npy --until done -o y=y.npy -o slope=slope.npy {options}")
            np.testing.assert_array_equal(
                self.array("y.npy"), np.hstack([a @ x, np.maximum(a @ (x + 1) - 3, 0)])
            )
            np.testing.assert_array_equal(self.array("slope.npy"), a @ x + a.T @ x)


if __name__ == "__main__":
    unittest.main()
