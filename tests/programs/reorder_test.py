#!/usr/bin/python3 -B
"""Reordering changes nothing that a caller sees, and happens where it pays."""

import re
import unittest
from unittest import mock

import numpy as np
import scipy.sparse
from gathers import GatherTest
from job import QUICK

N, M, W = 61, 43, 7
# The mask and the weights of these are the matrices, so their rows and columns get orders.
EXPRESSIONS = [
    "a @ x",
    "transpose(a) @ v",
    "transpose(x) @ a",
    "a @ (r @ z)",
    "transpose(r) @ x + z",
    '(a + eye(n, "f64")) @ x',
    "a @ a",
    "to_sparse(a * (a > 0))",
    "a * (x @ transpose(x))",
    "a * tanh(reshape(v, [n, 1]) + v)",
    "dropout(a, 0.5) @ dropout(x, 0.5)",
    'a @ normal([n, 3], dtype="f64") + reshape(dropout(v, 0.5), [n, 1])',
    'reshape(a @ x, [n, 1, 7]) * uniform([n, 2, 7], dtype="f64")',
    "sparse_softmax(dropout(broadcast_to(a, [2, n, n]), 0.25)) @ x",
    "reshape(a @ x, [-1])",
    "softmax(a @ x, axis=0) + log_softmax(a @ x)",
    "reduce_max(a @ x, axis=0, keepdims=true) * reduce_mean(a, axis=1, keepdims=true)",
    "concat(a @ x, x, axis=1)",
    "concat(a @ x, x, axis=0)",
    "slice(a @ x, 0, 5, 20)",
    "slice(a @ x, 1, 2, 5)",
    "top_k(a @ x, 2)",
    "top_k(transpose(a @ x), 4)",
    'einsum("ij,jk->ki", a, x)',
    'einsum("ii->i", a) + einsum("ij,ij->i", x, a @ x)',
    'aggregate(a, x, reduce="max", empty=-1)',
    'aggregate(a, v, reduce="min", combine="add")',
    "take(a @ x, ids)",
    "take(transpose(a @ x), ids, axis=1)",
    "take(a, take(ids, 0))",
    "embedding_bag(a @ x, ids, x * x)",
    "embedding_bag(a @ x, bags)",
    "scatter_add(a @ x, take(ids, 0, axis=1), x)",
    "cross_entropy(a @ x, floormod(take(ids, 0, axis=1), 7))",
]
PLACES = ["argmax(a @ x, axis=0)", "argmax(a @ x)", "argtop_k(a @ v, 5)", "sample_neighbours(a, ids, 2)"]
TRAINING = """
const a: sparse f64[n, n]
const ids: i64[n, 7]
var x: f64[n, 4] = normal([n, 4], dtype="f64")
var t: f64[n, 4] on [x, _] = 0.1 * uniform([n, 4], dtype="f64")
var b: f64[n, 1]
var h: f64[n, 7]
update h = tanh(a @ h)
y = a @ dropout(x, 0.25) + b + embedding_bag(t, ids) + a @ t
loss = reduce_sum((y - 1) ** 2)
minimize loss over t with rowwise_adagrad(rate=0.1)
minimize loss with adam(rate=0.1)
output loss, y, x, t, b, h
"""
PROPAGATION = "const a: sparse f32[n, n]\nvar h: f32[n, 64]\nupdate h = relu(a @ h)\noutput h"


class ReorderTest(GatherTest):
    def setUp(self):
        super().setUp()
        self.values = self.reals(x=(N, W), v=N, z=(M, W)) | {"ids": self.random.integers(-1, N, (N, W))}
        self.values["bags"] = np.where(
            self.random.random((N, 9)) < 0.5, self.random.integers(0, N, (N, 9)), -1
        )
        for name, x in self.matrices(a=(N, N), r=(N, M)).items():
            self.values[name] = x * (self.random.random(x.shape) < 0.2)

    def outputs(self, ranks, program, arguments, names, step=""):
        files = " ".join(f"-o {name}=out{step}.npz" for name in names)
        self.spmx(ranks, program, f"{arguments} {files}")
        return dict(self.array(f"out{step.format(step=1)}.npz"))

    def assert_same(self, got, want, labels):
        for name, label in labels.items():
            np.testing.assert_allclose(got[name], want[name], 1e-9, 1e-11, err_msg=label)

    def assert_unseen(self, ranks, program, arguments, *names):
        got, want = (
            self.outputs(ranks, program, f"{arguments} --reorder {reorder}", names)
            for reorder in ("always", "never")
        )
        self.assert_same(got, want, {name: name for name in names})

    def test_every_rule_and_its_gradient(self):
        texts = [f"to_dense({text})" for text in EXPRESSIONS] + PLACES
        texts += [
            f"to_dense(grad(reduce_sum(tanh({text})), {name}))"
            for text in EXPRESSIONS
            for name in sorted({"a", "x", "v", "z"} & set(re.findall(r"\w+", text)))
        ]
        labels = {f"out{i}": text for i, text in enumerate(texts)}
        lines = ["dim n = 61"] + [f"{name} = {text}\noutput {name}" for name, text in labels.items()]
        sources = " ".join(f"{name}={name}.npz" for name in self.values) + " --steps 2"
        want = None
        for ranks, mesh, exchange in [self.jobs()[0], *self.jobs()]:
            head = [f"mesh {mesh}"] + [
                self.declare(mesh, name, x, name in ("a", "r", "bags"), "const" if name in "ar" else None)
                for name, x in self.values.items()
            ]
            program = "\n".join(head + lines)
            arguments = f"{sources} --exchange {exchange} --reorder {'always' if want else 'never'}"
            got = self.outputs(ranks, program, arguments, labels, "-{step}" * (ranks == 3))
            with self.subTest(head):
                self.assert_same(got, want or got, labels)
            want = want or got
        self.assertIn("renumbered into 4 parts", self.explain(program, f"{arguments} --ranks 4"))
        np.testing.assert_allclose(want["out0"], self.values["a"] @ self.values["x"])

    def test_training_resumes_in_any_order(self):
        for name in "a", "ids", "x":
            self.declare("x=1", name, self.values[name], name == "a")
        labels = {name: name for name in ("loss", "y", "x", "t", "b", "h")}
        sources = "a=a.npz ids=ids.npz h=x.npz"
        want = self.outputs(1, TRAINING, f"{sources} --steps 6 --reorder never", labels)
        for ranks, steps, reorder in (3, 2, "always"), (2, 3, "never"), (4, 6, "always"):
            arguments = (
                f"{sources} --steps {steps} --reorder {reorder} --checkpoint state --checkpoint-every 1"
            )
            got = self.outputs(ranks, TRAINING, arguments, labels)
        self.assert_same(got, want, labels)
        report = self.explain(TRAINING, f"{sources} --reorder always --ranks 3")
        self.assertRegex(report, r"var t\.accumulator: .* in the inner order")
        self.assertIn("changes the touched rows in place", report)
        self.assertNotIn("back to the caller's order", report)

    def test_slots_follow_the_stated_layout_of_their_var(self):
        self.declare("x=1", "r", self.values["r"], True)
        program = """
mesh x=2, y=2
const r: sparse f64[n, m]
var users: f64[n, 4] on [y, x] = normal([n, 4], dtype="f64")
var items: f64[m, 4] on [_, _] = normal([m, 4], dtype="f64")
loss = reduce_sum((users - r @ items) ** 2) + reduce_sum(transpose(r) @ users)
minimize loss over users with adam(rate=0.1)
minimize loss with rowwise_adagrad(rate=0.1)
output users, items
"""
        self.assert_unseen(4, program, "r=r.npz --steps 3", "users", "items")

    def test_heads_that_are_renumbered_draw_alike(self):
        self.declare("x=1", "a", self.matrices(a=(9, 9))["a"], True)
        program = """
const a: sparse f64[n, n]
input v: f64[n]
y = to_dense(dropout(broadcast_to(a, [n, n, n]) * reshape(a @ v, [n, 1, 1]), 0.5))
output y
"""
        self.assert_unseen(2, program, "a=a.npz v=random", "y")

    def test_sources_of_every_kind_load_into_the_inner_order(self):
        a, x = self.values["a"], self.values["x"]
        np.savetxt(self.folder / "x.csv", x, delimiter=",")
        np.savetxt(self.folder / "x.csv.gz", x, delimiter=",")
        np.save(self.folder / "columns.npy", np.asfortranarray(x))
        np.savez_compressed(self.folder / "packed.npz", np.asfortranarray(x))
        np.savez(self.folder / "x.npz", x)
        for name, matrix in ("a", a), ("entries", x):
            scipy.sparse.save_npz(self.folder / f"{name}.npz", scipy.sparse.csr_matrix(matrix))
        files = "x.npz x.csv x.csv.gz columns.npy packed.npz entries.npz".split()
        names = [f"x{i}" for i in range(len(files))]
        sources = " ".join(f"{name}={file}" for name, file in zip(names, files, strict=True))
        for role, layout in ("const", ""), ("var", "on [x, y]"), ("const", "on [y, _]"), ("var", "on [_, x]"):
            lines = [f"{role} {x}: f64[n, 7] {layout}\ny{x} = a @ {x}\noutput y{x}" for x in names]
            program = "\n".join(["mesh x=2, y=2", "const a: sparse f64[n, n]", *lines])
            got = self.outputs(4, program, f"a=a.npz {sources} --reorder always", [f"y{x}" for x in names])
            for name, y in got.items():
                np.testing.assert_allclose(y, a @ x, 1e-9, 1e-11, err_msg=f"{role} {name} {layout}")

    def test_a_vector_of_entries_loads_into_the_inner_order(self):
        scipy.sparse.save_npz(self.folder / "a.npz", scipy.sparse.csr_matrix(self.values["a"]))
        (self.folder / "v.tns").write_text("2 1\n2 4\n40 7\n")
        v = np.bincount([1, 39], [5, 7], N)
        program = "const a: sparse f64[n, n]\nconst v: f64[n]\ny = a @ v + v\noutput y"
        y = self.outputs(2, program, "a=a.npz v=v.tns --reorder always", ["y"])["y"]
        np.testing.assert_allclose(y, self.values["a"] @ v + v, 1e-12)

    def test_wide_rows_in_fortran_order_load_into_the_inner_order(self):
        """The second rank's chunk grows once it reads on."""
        scipy.sparse.save_npz(self.folder / "a.npz", scipy.sparse.csr_matrix(self.values["a"]))
        x = self.random.random((6000, N)).T
        np.save(self.folder / "x.npy", x)
        program = "const a: sparse f64[n, n]\nconst x: f64[n, w]\ny = a @ x + x\noutput y"
        y = self.outputs(2, program, "a=a.npz x=x.npy --reorder always", ["y"])["y"]
        np.testing.assert_allclose(y, self.values["a"] @ x + x, 1e-9, 1e-11)

    @mock.patch.dict(QUICK, ASAN_OPTIONS=QUICK["ASAN_OPTIONS"] + ":quarantine_size_mb=0")
    def test_a_large_source_is_never_held_twice(self):
        """The sanitizer must not keep freed memory, which would count towards the peak."""
        program = (
            "const a: sparse f32[n, n]\ninput v: f32[2000]\nconst x: f32[n, 2000]\ny = a @ (x @ v)\noutput y"
        )
        sources = "--dim n=15001 a=rmat:degree=4 x=random: v=random: --stats stats.json"
        results, peaks = [], []
        for reorder in "never", "always":
            results.append(self.outputs(2, program, f"{sources} --reorder {reorder}", ["y"])["y"])
            peaks.append(sum(self.json("stats.json")["peak_rss_bytes"]))
        np.testing.assert_allclose(*results, atol=1e-5 * abs(results[0]).max())
        self.assertLess(peaks[1] - peaks[0], 15001 * 2000 * 4 / 2)

    def test_a_bad_id_is_named_as_it_was_given(self):
        self.declare("x=1", "a", self.values["a"], True)
        program = "const a: sparse f64[n, n]\ninput v: f64[n]\ninput i: i64[2]\ny = take(a @ v, i)\noutput y"
        errors = self.spmx(2, program, "a=a.npz v=1 i=61 --reorder always", status=1)
        self.assertRegex(errors, r"p.spmx:4: take: .*\b61\b")

    def test_auto_reorders_where_it_pays(self):
        side = 128
        path = scipy.sparse.diags([1.0, 1.0, 1.0], [-1, 0, 1], (side, side))
        grid = scipy.sparse.kron(path, path, "csr")
        shuffle = self.random.permutation(side * side)
        scipy.sparse.save_npz(self.folder / "grid.npz", grid)
        scipy.sparse.save_npz(self.folder / "shuffled.npz", grid[shuffle][:, shuffle])

        def traffic(arguments):
            report = self.explain(PROPAGATION, f"{arguments} --ranks 4")
            return int(re.search(r"Each step: (\d+) bytes", report)[1]), "inner order" in report

        as_it_comes, reordered = traffic("a=shuffled.npz --steps 1")
        self.assertFalse(reordered)
        self.assertFalse(traffic("a=shuffled.npz --steps 2")[1])
        self.assertFalse(traffic("a=shuffled.npz --steps 100 --reorder never")[1])
        self.assertIn("would gain too little", self.explain(PROPAGATION, "a=grid.npz --steps 100"))
        for steps in "--steps 100", "--steps all":
            self.assertLess(traffic(f"a=shuffled.npz {steps}")[0], as_it_comes / 20)


if __name__ == "__main__":
    unittest.main()
