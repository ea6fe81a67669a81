#!/usr/bin/python3
"""Random ops: their distributions, and what their values do and do not depend on."""

import unittest
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.stats
from command import QUICK, CommandTest, on_ranks

PROGRAM = """
const s: sparse f64[300, 203]
const d: f64[300, 203]
const vast: sparse f32[4611686018427387904, 4611686018427387904]
var count: i64[]
update count += 1
u = uniform([300, 203])
again = uniform([300, 203])
wide = uniform([300, 203], low=-2, high=6, dtype="f64")
z = normal([300, 203])
z64 = normal([7, 2900, 3], mean=1, deviation=2, dtype="f64")
dice = uniform([60000], low=1, high=7, dtype="i32")
ids = uniform([60000], low=-9007199254740993, high=9007199254740993, dtype="i64")
tight = uniform([999], low=16777216, high=16777218)
weights = glorot([300, 203])
one = normal([])
none = uniform([0, 3])
kept = dropout(d, 0.25)
kept32 = dropout(cast(d, "f32"), 0.25)
slope = grad(reduce_sum(kept), d)
thinned = dropout(s, 0.5)
thinned_slope = grad(reduce_sum(thinned), s)
gone = dropout(d, 1)
far = dropout(vast, 0.5)
now = step()
"""
DENSE = "u again wide z z64 dice ids tight weights one none kept kept32 slope gone now count".split()
SPARSE = {"thinned": "npz", "thinned_slope": "npz", "far": "tns"}


class Random(CommandTest):
    def setUp(self):
        super().setUp()
        Path("p.spmx").write_text(f"{PROGRAM}output {', '.join([*DENSE, *SPARSE])}\n")
        self.s = scipy.sparse.random(300, 203, 0.2, "csr", random_state=1)
        scipy.sparse.save_npz("s.npz", self.s)
        # These coordinates differ only in their high bits.
        Path("vast.edges").write_text("".join(f"{i << 56} {j << 32}\n" for i in range(40) for j in range(50)))

    def draw(self, options="", ranks=1, **how):
        files = {name: "npy" for name in DENSE} | SPARSE
        outputs = " ".join(f"-o {name}=out-{name}.{kind}" for name, kind in files.items())
        sources = "s=s.npz d=fill:3 vast=vast.edges"
        self.succeeds(f"run p.spmx {sources} --no-densify {outputs} {options}", ranks, **how)
        got = {name: np.load(f"out-{name}.npy") for name in DENSE}
        got |= {name: scipy.sparse.load_npz(f"out-{name}.npz").toarray() for name in SPARSE if name != "far"}
        return got | {"far": np.loadtxt("out-far.tns", usecols=2)}

    def assert_unrelated(self, a, b):
        self.assertLess(abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]), 4.5 / np.sqrt(a.size))

    def test_distributions(self):
        got = self.draw()
        bound = np.sqrt(6 / 503)
        for name, law, parameters in [
            ("u", "uniform", (0, 1)),
            ("wide", "uniform", (-2, 8)),
            ("ids", "uniform", (-(2.0**53), 2.0**54)),
            ("weights", "uniform", (-bound, 2 * bound)),
            ("z", "norm", (0, 1)),
            ("z64", "norm", (1, 2)),
        ]:
            x = got[name].astype(float)
            self.assertGreater(scipy.stats.kstest(x.ravel(), law, parameters).pvalue, 1e-4, name)
            self.assert_unrelated(x[1:], x[:-1])
            self.assert_unrelated(x[..., 1:], x[..., :-1])
        self.assertEqual(np.unique(got["wide"]).size, got["wide"].size)
        self.assertEqual(list(np.unique(got["dice"])), [1, 2, 3, 4, 5, 6])
        self.assertGreater(scipy.stats.chisquare(np.bincount(got["dice"])[1:]).pvalue, 1e-4)
        self.assertEqual(list(np.unique(got["tight"])), [16777216])
        self.assert_unrelated(got["u"], got["again"])
        for name, value in [("kept", 4), ("kept32", 4)]:
            np.testing.assert_allclose(np.unique(got[name]), [0, value], rtol=1e-6)
            self.assertAlmostEqual(np.mean(got[name] == 0), 0.25, delta=0.01)
        np.testing.assert_allclose(3 * got["slope"], got["kept"])
        np.testing.assert_allclose(got["thinned_slope"] * self.s.toarray(), got["thinned"])
        self.assertFalse(got["gone"].any())
        far = got["far"].reshape(40, 50)
        self.assertAlmostEqual(far.mean(), 1, delta=0.1)
        self.assert_unrelated(far[1:], far[:-1])
        self.assert_unrelated(far[:, 1:], far[:, :-1])
        self.assert_unrelated(got["u"], self.draw("--seed 1")["u"])
        self.assert_unrelated(got["u"], self.draw("--steps 2")["u"])

    def test_values_do_not_depend_on_the_machine_or_on_resuming(self):
        want = self.draw("--seed 5 --steps 3")
        self.assertEqual((want["now"], want["count"]), (2, 3))
        self.draw("--seed 5 --steps 2 --checkpoint c --threads 2")
        cuts = "--mesh x=2,y=2 --layout u=x,y --layout z64=_,y,x --layout d=y,x --layout s=_,x.y"
        for got in [
            self.draw(f"--seed 5 --steps 3 --checkpoint c {cuts}", 4),
            self.draw("--seed 5 --steps 3 --threads 2", env=dict(QUICK, SPMX_ISA="portable")),
        ]:
            for name, value in want.items():
                np.testing.assert_array_equal(got[name], value, name)

    def test_sparse_and_dense_dropout_agree(self):
        for kind, file in [("sparse", "a.npz"), ("", "b.npy")]:
            Path("p.spmx").write_text(f"input s: {kind} f32[n, m]\ny = dropout(s, 0.3)\noutput y\n")
            self.succeeds(f"run p.spmx s=s.npz -o y={file}")
        sparse = scipy.sparse.load_npz("a.npz")
        self.assertEqual(sparse.nnz, self.s.nnz)
        np.testing.assert_array_equal(sparse.toarray(), np.load("b.npy"))

    def test_a_rate_of_zero_costs_nothing(self):
        plans = []
        for operand in ["s", "dropout(s, 0)"]:
            Path("p.spmx").write_text(f"const s: sparse f32[n, m]\ny = {operand} * 2\noutput y\n")
            plans.append(self.succeeds("explain p.spmx s=s.npz"))
        self.assertNotIn("drop", plans[1].replace("dropout(s, 0)", ""))
        self.assertEqual(len(plans[0].splitlines()), len(plans[1].splitlines()))

    def test_refusals(self):
        for call, message in [
            ("dropout(uniform([2]), 1.5)", "rate must be from 0 to 1"),
            ("uniform([2], low=1)", "must be below high"),
            ('uniform([2], high=2.5, dtype="i64")', "high must be a 64-bit integer"),
            ('uniform([2], high=1e10, dtype="i32")', "i32 cannot hold"),
            ('normal([2], dtype="i32")', "makes f32 or f64"),
            ("normal([2], deviation=-1)", "deviation from 0"),
            ("glorot([2])", "rows and columns"),
        ]:
            Path("p.spmx").write_text(f"y = {call}\noutput y\n")
            self.fails(on_ranks(1, "run p.spmx"), f"p.spmx:1: .*{message}")


if __name__ == "__main__":
    unittest.main()
