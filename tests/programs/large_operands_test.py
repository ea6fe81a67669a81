#!/usr/bin/python3 -B
"""Ops that take another way once their operands are large. The numbers are small and whole, so every order of
adding gives the same."""

import unittest

import numpy as np
import scipy.sparse
from job import JobTest


class LargeOperandsTest(JobTest):
    def whole(self, name, *shape):
        x = self.random.integers(-3, 4, shape).astype(np.float32)
        np.save(self.folder / f"{name}.npy", x)
        return x

    def test_tall_and_deep_products(self):
        x, g, w = self.whole("x", 40001, 70), self.whole("g", 40001, 21), self.whole("w", 70, 21)
        program = """
input x: f32[n, 70] on [x, _]
input g: f32[n, 21] on [x, _]
input w: f32[70, 21]
tall = relu(x @ w) * g
deep = relu(transpose(x) @ g)
wide = transpose(g) @ x
turned = transpose(transpose(x) @ (g + 1))
output tall, deep, wide, turned
"""
        wanted = {"tall": np.maximum(x @ w, 0) * g, "deep": np.maximum(x.T @ g, 0)}
        wanted |= {"wide": g.T @ x, "turned": (g + 1).T @ x}
        files = " ".join(f"-o {name}=out.npz" for name in wanted)
        for ranks, threads in (1, 3), (2, 1):
            self.spmx(ranks, program, f"x=x.npy g=g.npy w=w.npy {files} --threads {threads}")
            for name, value in wanted.items():
                np.testing.assert_array_equal(self.array("out.npz")[name], value, name)

    def test_sparse_transpose_in_buckets(self):
        """A few columns have most entries, and the last bucket is not full."""
        rows, columns = self.random.integers(0, 5003, 300_000), (9001 * self.random.random(300_000) ** 3)
        a = scipy.sparse.csr_matrix((1.0 + rows % 7, (rows, columns.astype(int))), (5003, 9001))
        scipy.sparse.save_npz(self.folder / "a.npz", a, compressed=False)
        for ranks, dtype, layout in (1, "f32", "_, _"), (2, "f64", "_, x"), (2, "i32", "x, _"):
            program = f"input a: sparse {dtype}[m, n] on [{layout}]\nt = transpose(a)\noutput t"
            self.spmx(ranks, program, "a=a.npz -o t=t.npz")
            got, wanted = scipy.sparse.load_npz(self.folder / "t.npz").tocsr(), a.T.tocsr()
            for part in "indptr", "indices", "data":
                np.testing.assert_array_equal(getattr(got, part), getattr(wanted, part))

    def test_updates_that_swap_with_their_variables(self):
        """`b` and `c` take the same value, and `d` one that is an output too."""
        x = self.whole("x", 3001, 50)
        program = "".join(f"var {name}: f32[n, 50] on [x, _]\n" for name in "abcd")
        program += "sum = a + b\nlast = d - a\nupdate a = 2 * c - a\nupdate b = sum\nupdate c = sum\n"
        program += "update d = last\noutput a, b, c, d, last"
        a = b = c = d = x
        for _ in range(4):
            a, b, c, d = 2 * c - a, a + b, a + b, d - a
        wanted = {"a": a, "b": b, "c": c, "d": d, "last": d}
        files = " ".join(f"-o {name}=out.npz" for name in wanted)
        for ranks in 1, 2:
            self.spmx(ranks, program, f"a=x.npy b=x.npy c=x.npy d=x.npy --steps 4 {files}")
            for name, value in wanted.items():
                np.testing.assert_array_equal(self.array("out.npz")[name], value, name)


if __name__ == "__main__":
    unittest.main()
