#!/usr/bin/python3 -B
"""`aggregate` against NumPy, and its gradients against NumPy's differences."""

import itertools
import unittest

import numpy as np
from gathers import GatherTest, evaluate, slopes

SEMIRINGS = [
    f'reduce="{reduce}", combine="{combine}"'
    for reduce, combine in itertools.product(["sum", "mean", "max", "min"], ["mul", "add", "second"])
]


class AggregateTest(GatherTest):
    def test_dense_rows(self):
        values = self.matrices(a=(7, 9)) | self.reals(x=(9, 3), v=9)
        texts = [f"aggregate(a, {b}, empty=0.5, {how})" for b in "xv" for how in SEMIRINGS]
        cases = [(text, evaluate(text, values)) for text in [*texts, "aggregate(a, x)"]]
        self.check(values, cases + self.gradients(texts, values, "axv", "a"), "a")

    def test_sparse_rows(self):
        values = self.matrices(a=(7, 9), s=(9, 5))
        texts = [f"aggregate(a, s, {how}, sparse=true)" for how in SEMIRINGS]
        cases = [(f"to_dense({text})", evaluate(text, values)) for text in texts]
        cases += self.gradients(texts, values, "as", "as")
        self.check(values, [(text.replace(", sparse=true", ""), value) for text, value in cases], "as")

    def test_gradient_by_sparse_rows_when_only_the_cotangent_changes(self):
        """Each rank has other rows of `s`, under a pattern that is constant."""
        values = self.matrices(a=(3, 9), s=(9, 5)) | self.reals(w=(3, 5))
        loss = 'reduce_sum(w * aggregate(a, s, reduce="min"{}))'
        head = [
            self.declare("x=3", k, x, k != "w", "input" if k == "w" else "const") for k, x in values.items()
        ]
        lines = [line.split(" on ")[0] + " on [x, _]" for line in head]
        lines += [f"d = to_dense(grad({loss.format('')}, s))", "output d"]
        self.spmx(3, "\n".join(lines), "a=a.npz s=s.npz w=w.npz -o d=d.npy")
        expected = slopes(loss.format(", sparse=true"), values, "s") * (values["s"] != 0)
        np.testing.assert_allclose(self.array("d.npy"), expected, atol=1e-6)

    def test_integers_and_nan(self):
        values = self.matrices(a=(7, 9), s=(9, 4)) | self.reals(x=(9, 2))
        values["x"][3, 0] = values["s"][3, 0] = np.nan
        values["x"][5] = np.inf, -np.inf
        values["i"] = self.random.integers(-9, 9, 9) << 40
        values["j"] = self.random.integers(-9, 9, (9, 2), np.int32)
        values["hops"] = 3 * (values["a"] != 0).astype(np.int32)
        texts = [
            f'aggregate(a, {b}, reduce="{r}", combine="second", empty=-1)'
            for b in "xij"
            for r in ("min", "max")
        ]
        cases = [(text, evaluate(text, values)) for text in texts]
        for combine in ("mul", "add"):
            how = f'reduce="min", combine="{combine}"'
            expected = evaluate(f"aggregate(hops, j, {how})", values)
            cases.append((f"aggregate(to_sparse(hops), j, {how})", expected))
            expected = evaluate(f"aggregate(hops, j, {how}, sparse=true)", values)
            cases.append((f"to_dense(aggregate(to_sparse(hops), to_sparse(j), {how}))", expected))
            cases.append(
                (
                    f"to_dense(aggregate(a, s, {how}))",
                    evaluate(f"aggregate(a, s, {how}, sparse=true)", values),
                )
            )
        self.check(values, cases, "as")

    def test_ties_share_the_gradient(self):
        values = {
            "a": np.array([[1.0, 1, 2, 0], [0, 0, 0, 0], [1, 0, 0, 5]]),
            "b": np.array([[2.0], [2], [1], [-9]]),
        }
        cases = []
        for b in ("b", "to_sparse(b)"):
            loss = f'reduce_sum(aggregate(a, {b}, reduce="max", combine="add"))'
            cases.append((f"grad({loss}, b)", [[4 / 3], [1 / 3], [1 / 3], [0]]))
            cases.append((f"to_dense(grad({loss}, a))", [[1 / 3, 1 / 3, 1 / 3, 0], [0] * 4, [1, 0, 0, 0]]))
        self.check(values, cases, "a")

    def test_a_maximum_moves_what_a_sum_does(self):
        head = "const a: sparse f32[512, 512] on [x, _]\ninput b: f32[512, 8] on [x, _]\n"
        moved = {}
        for exchange, text in itertools.product(("pull", "auto"), ("a @ b", 'aggregate(a, b, "max", "add")')):
            self.spmx(
                3, f"{head}y = {text}\noutput y", f"a=rmat: b=random: --exchange {exchange} --stats s.json"
            )
            moved.setdefault(exchange, set()).add(self.json("s.json")["bytes_exchanged"])
        (pulled,), (mixed,) = moved.values()
        self.assertLess(mixed, pulled)

    def test_refusals(self):
        for text, message in {
            "aggregate(x, x)": "a must be a sparse matrix",
            "aggregate(a, take(x, 0))": "a row for each column",
            'aggregate(a, x, reduce="most")': 'not "most"',
            'aggregate(a, x, combine="first")': 'not "first"',
            'aggregate(a, cast(x, "f64"))': "differ in dtype",
            'aggregate(a, cast(x, "i32"), "mean", "second")': "cannot take the mean",
            'aggregate(a, cast(x, "i32"), "max", "second", empty=0.5)': "cannot hold it",
        }.items():
            program = f"input a: sparse f32[4, 4]\ninput x: f32[4, 2]\ny = {text}\noutput y"
            self.assertIn(message, self.spmx(1, program, "a=random:density=0.5 x=fill:1", status=1))


if __name__ == "__main__":
    unittest.main()
