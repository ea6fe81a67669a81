#!/usr/bin/python3 -B
"""Products with constant matrices in long runs, which pay for hot panels, row groups and other orders of the
rows. The numbers are small and whole, so every order of adding gives the same."""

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
late = relu(reshape(a @ (x + 2), [n, w]))
output y, slope, late
"""


class LongRunsTest(JobTest):
    def test_power_law(self):
        rows, columns = self.random.permutation(ROWS)[
            (ROWS * self.random.random((2, 300_000)) ** 4).astype(int)
        ]
        a = scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (ROWS, ROWS))
        a.data[:] = self.random.integers(-2, 3, a.nnz)
        self.check(a, self.random.integers(-3, 4, (ROWS, WIDTH)).astype(np.float32))

    def test_shuffled_mesh(self):
        """An infinity reaches only the rows that name it, and not the others of their groups."""
        line = scipy.sparse.diags([1] * 5, range(-2, 3), (60, 60), dtype=np.float32)
        order = self.random.permutation(3600)
        a = scipy.sparse.kron(line, line, "csr")[order][:, order]
        a.data[:] = self.random.integers(1, 4, a.nnz)
        for width in 1, 100:
            x = self.random.integers(-3, 4, (3600, width)).astype(np.float32)
            x[::500, 0] = np.inf
            self.check(a, x)

    def check(self, a, x):
        scipy.sparse.save_npz(self.folder / "a.npz", a, compressed=False)
        np.save(self.folder / "x.npy", x)
        # The run counts as long, and ends after its first step.
        program = PROGRAM + "done = 1\noutput done"
        for ranks, options in (
            (1, "--reorder never --threads 2"),
            (2, "--reorder always"),
            (3, "--reorder never"),
        ):
            files = "a=a.npz x=x.npy -o y=y.npy -o slope=slope.npy -o late=late.npy"
            self.spmx(ranks, program, f"{files} --until done {options}")
            np.testing.assert_array_equal(self.array("late.npy"), np.maximum(a @ (x + 2), 0))
            np.testing.assert_array_equal(
                self.array("y.npy"), np.hstack([a @ x, np.maximum(a @ (x + 1) - 3, 0)])
            )
            np.testing.assert_array_equal(self.array("slope.npy"), a @ x + a.T @ x)


if __name__ == "__main__":
    unittest.main()
