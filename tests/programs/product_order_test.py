#!/usr/bin/python3 -B
"""Chains of products are grouped by their cost, and keep their values."""

import re
import unittest

import numpy as np
from gathers import GatherTest

N = 300


class ProductOrderTest(GatherTest):
    def widths(self, lines, steps=1):
        """Of the sparse products of a step."""
        program = "const a: sparse f32[n, n]\n" + lines
        sources = " ".join(f"{name}=random" for name in re.findall(r"(?:const|input) (\w+)", lines))
        report = self.explain(program, f"a=rmat {sources} --dim n=4096 --steps {steps} --reorder never")
        parts = [
            part
            for part in report.split("\n\n")
            if "operand   sparse" in part and "computed once" not in part
        ]
        return [int(re.search(r"result +f32\[4096, (\d+)\]", part)[1]) for part in parts]

    def test_the_sparse_product_takes_the_narrower_side(self):
        self.assertEqual(
            self.widths("input x: f32[n, 64]\nconst w: f32[64, 8]\ny = (a @ x) @ w\noutput y"), [8]
        )
        self.assertEqual(
            self.widths("input x: f32[n, 8]\nconst w: f32[8, 64]\ny = a @ (x @ w)\noutput y"), [8]
        )
        self.assertEqual(
            self.widths("input x: f32[n, 64]\nconst w: f32[64, 8]\nt = a @ x\ny = t @ w\noutput t, y"), [64]
        )

    def test_constant_factors_meet_if_the_run_is_long(self):
        lines = "const x: f32[n, 64]\nvar w: f32[64, 8]\nloss = reduce_sum(relu(a @ (x @ w)))\n"
        lines += "minimize loss with sgd(0.1)"
        self.assertEqual(self.widths(lines, steps=100), [])
        self.assertEqual(self.widths(lines, steps=1), [8, 8])

    def test_a_batch_costs_the_rows_that_it_names(self):
        program = """
input x: sparse f32[256, 2000000]
var t: f32[2000000, 32]
var w: f32[32, 1]
minimize reduce_sum(x @ t @ w) with sgd(0.1)
"""
        report = self.explain(program, "x=random:density=0.00001 --steps 10")
        self.assertIn("changes the touched rows in place", report)
        self.assertNotIn("f32[2000000, 1]", report)

    def test_lazy_adam_leaves_alone_the_rows_that_a_step_does_not_name(self):
        program = """
input a: sparse f64[300, 300]
var t: f64[300, 64]
const w: f64[64, 1]
minimize reduce_sum(a @ t @ w) with lazy_adam(0.1)
output t
"""
        for step in range(2):
            a = np.zeros((N, N))
            a[:, step] = 1
            self.declare("x=1", f"a{step}", a, True)
        self.spmx(1, program, "a=a{step}.npz w=fill:1 --steps 2 -o t=t.npy")
        np.testing.assert_allclose(self.array("t.npy")[0], -0.1, 1e-6)

    def test_values_and_gradients(self):
        values = self.matrices(a=(N, N)) | self.reals(x=(N, 90), w=(90, 4), u=(4, N), v=(N, 2))
        a, x, w, u, v = values.values()
        cases = [
            ("(a @ x) @ w", a @ x @ w),
            ("a @ ((x @ w) @ u)", a @ x @ w @ u),
            ("(((a @ x) @ w) @ u) @ v", a @ x @ w @ u @ v),
            ("grad(reduce_sum((a @ x) @ w), w)", (a @ x).T @ np.ones((N, 4))),
            ("grad(reduce_sum((a @ x) @ w), x)", a.T @ np.ones((N, 4)) @ w.T),
        ]
        self.check(values, cases, sparse=["a"])


if __name__ == "__main__":
    unittest.main()
