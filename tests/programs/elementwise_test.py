#!/usr/bin/python3 -B
"""Element-wise ops, reductions and losses against NumPy, and their gradients against its differences."""

import subprocess
import unittest

import numpy as np
import scipy.sparse
import scipy.special
from job import BUILD, JobTest

# Ranks, mesh, and the layouts that matrices take in turn. Three columns leave one of four ranks empty.
MESHES = [(1, "x=1", ["x, _"]), (4, "x=4", ["_, x", "x, _"]), (4, "x=2, y=2", ["x, y", "_, y", "y, x"])]


def cross_entropy(logits, labels):
    labels = np.asarray(labels)
    logs = scipy.special.log_softmax(logits, axis=-1)
    picked = np.take_along_axis(logs, np.maximum(labels, 0)[..., None], -1)[..., 0]
    return -np.sum(picked * (labels >= 0)) / max(np.sum(labels >= 0), 1)


NUMPY = {
    name: getattr(np, name)
    for name in "abs floor tanh log1p log exp sqrt where minimum maximum broadcast_to reshape".split()
} | {
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, slope=0.01: np.where(x > 0, x, slope * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "sigmoid": scipy.special.expit,
    "rsqrt": lambda x: x**-0.5,
    "add_n": lambda *terms: sum(terms),
    "cast": lambda x, dtype: x.astype({"f32": "f4", "f64": "f8", "i32": "i4"}[dtype]),
    "softmax": lambda x, axis=-1: scipy.special.softmax(x, axis),
    "log_softmax": lambda x, axis=-1: scipy.special.log_softmax(x, axis),
    "reduce_sum": np.sum,
    "reduce_mean": np.mean,
    "reduce_max": np.max,
    "reduce_min": np.min,
    "cross_entropy": cross_entropy,
    "binary_cross_entropy": lambda x, t: np.mean(np.logaddexp(x, 0) - x * t),
}


def evaluate(expression, values):
    with np.errstate(all="ignore"):
        return eval(expression, NUMPY | values)


def differences(function, x, step=1e-6):
    """The central differences of a scalar function."""
    slopes = np.zeros_like(x)
    for place in np.ndindex(x.shape):
        move = np.zeros_like(x)
        move[place] = step
        slopes[place] = (function(x + move) - function(x - move)) / (2 * step)
    return slopes


class ElementwiseTest(JobTest):
    def check(self, values, cases, sparse=(), tolerance=1e-6):
        """Each case is an expression and its value. The values named in `sparse` store their non-zeros."""
        for name, value in values.items():
            np.save(self.folder / f"{name}.npy", value)
        arguments = [f"{name}={name}.npy" for name in values]
        arguments += [f"-o out{i}=out{i}.npy" for i in range(len(cases))]
        for ranks, mesh, layouts in MESHES:
            lines = [f"mesh {mesh}"]
            for i, (name, value) in enumerate(values.items()):
                kind = f"{'sparse ' * (name in sparse)}{value.dtype.kind}{8 * value.itemsize}"
                layout = f" on [{layouts[i % len(layouts)]}]" * (value.ndim == 2)
                lines.append(f"input {name}: {kind}{list(value.shape)}{layout}")
            lines += [f"out{i} = {text}\noutput out{i}" for i, (text, _) in enumerate(cases)]
            self.spmx(ranks, "\n".join(lines), " ".join(arguments))
            for i, (text, expected) in enumerate(cases):
                with self.subTest(text, mesh=mesh):
                    got = self.array(f"out{i}.npy")
                    self.assertEqual(got.shape, np.shape(expected))
                    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)

    def reals(self, **shapes):
        return {name: self.random.normal(size=shape) for name, shape in shapes.items()}

    def test_values(self):
        values = self.reals(a=(5, 3), b=(5, 3), row=3, column=(5, 1), none=(0, 3))
        values["a"][1] = np.nan, np.inf, -np.inf
        values["i"] = self.random.integers(-3, 4, (5, 3), np.int32)
        values["j"] = self.random.integers(0, 3, (5, 1)) << 32
        values["labels"] = np.array([2, -1, 0, 1, 2], np.int32)
        values["no_labels"] = np.zeros(0, np.int64)
        texts = [f"{x} {sign} {y}" for sign in "< <= > >= == !=".split() for x, y in [("a", "row"), ("i", 1)]]
        texts += [f"{op}(a * 40)" for op in "abs floor tanh elu softplus leaky_relu".split()]
        texts += [f"{op}(-1.5) + b" for op in "abs floor tanh elu softplus leaky_relu".split()]
        texts += """log1p(a); a ** 2; a ** -3; abs(a) ** row; i ** 3; abs(i) + floor(i); minimum(a, column)
            where(i, a, row) * 2; where(j, i, -7) + 1; where(j, 0.25, 2); where(a > b, tanh(b) + 1, -column)
            where(0.5, i, 3); where(b * 2 > row, i, i * i); reduce_min(a, axis=0); reduce_min(i, axis=1)
            reduce_min(b); b + 2 ** -2 + 3 ** 4 + (2 < 3) + where(0, 1, 5) + minimum(2, -3) + log1p(1)
            broadcast_to(row, [2, 5, 3]) * b; -broadcast_to(row, [5, 3])
            add_n(broadcast_to(row, [5, 3]), b, a)
            cross_entropy(b * 500, labels); cross_entropy(b, labels * 0 - 1); cross_entropy(row, 1)
            binary_cross_entropy(b * 500, sigmoid(b + row)); binary_cross_entropy(b, 1)""".replace(
            "\n", ";"
        ).split(";")
        cases = [(text, evaluate(text.strip(), values)) for text in texts]
        self.check(values, [*cases, ("cross_entropy(none, no_labels)", 0)])

    def test_gradients(self):
        values = self.reals(a=(5, 3), b=(5, 3), w=(5, 3), row=3) | {"labels": np.array([2, -1, 0, 1, 2])}
        texts = [
            f"{op}(a * row)" for op in "- abs floor tanh elu softplus leaky_relu relu sigmoid exp".split()
        ]
        texts += [f"{op}(a * a + row * row)" for op in "sqrt rsqrt log log1p".split()]
        texts += [f"reduce_{op}(a * row, axis=0)" for op in "sum mean max min".split()]
        texts += """a - row; a / row; (a * row) % 0.7; abs(a) ** row; (a + row) ** 3; maximum(a, row)
            minimum(row, a); where(b > 0, a, row); add_n(a, b * row, a); reduce_mean(a + row) + reduce_min(a)
            softmax(a * row); log_softmax(a * row, axis=0); cross_entropy(a * row, labels)
            binary_cross_entropy(a * row, sigmoid(a))""".replace("\n", ";").split(";")
        cases = []
        for loss in (f"reduce_sum(w * ({text}))" for text in texts):
            for name in ("a", "row"):
                slopes = differences(lambda x, t=loss, n=name: evaluate(t, values | {n: x}), values[name])
                cases.append((f"grad({loss}, {name})", slopes))
        self.check(values, cases)

    def test_second_derivatives(self):
        values = self.reals(a=(5, 3), w=(5, 3)) | {"labels": np.array([2, -1, 0, 1, 2])}
        losses = [f"reduce_sum({op}(a) ** 2)" for op in "abs tanh elu leaky_relu relu".split()]
        losses += ["reduce_sum(sqrt(a * a + 1) + log1p(a * a))", "cross_entropy(a, labels) ** 2"]
        cases = []
        for loss in losses:
            ahead, behind = (
                differences(
                    lambda x, t=loss: evaluate(t, values | {"a": x}), values["a"] + move * values["w"], 1e-4
                )
                for move in (1e-4, -1e-4)
            )
            cases.append((f"grad(reduce_sum(w * grad({loss}, a)), a)", (ahead - behind) / 2e-4))
        self.check(values, cases, tolerance=1e-4)

    def test_kinks_and_ties(self):
        a = np.array([[0.0, 2, 2], [0, 2, -1], [-1, 1, 2], [0, 0, -1], [-1, 2, 0]], np.float32)
        tops = a == a.max(axis=0)
        slopes = {
            "relu(a)": a > 0,
            "abs(a)": np.sign(a),
            "leaky_relu(a, slope=-3)": np.where(a > 0, 1, -3),
            "maximum(a, 0)": (a > 0) + (a == 0) / 2,
            "minimum(2, a)": (a < 2) + (a == 2) / 2,
            "a ** 0": 0 * a,
            "0 ** abs(a)": 0 * a,
            'cast(cast(a, "f16"), "f64")': 0 * a + 1,
            "reduce_max(a, axis=0)": tops / tops.sum(axis=0),
            "reduce_min(a, axis=[0, 1], keepdims=true)": (a == -1) / 4,
        }
        self.check({"a": a}, [(f"grad(reduce_sum({text}), a)", slope) for text, slope in slopes.items()])

    def test_sparse_operands_stay_sparse(self):
        values = self.reals(s=(7, 3), w=(7, 3), column=(7, 1))
        stored = self.random.random((7, 3)) < 0.6
        stored[2] = False
        values["s"] *= stored
        texts = [f"{op}(s)" for op in "- abs floor tanh elu leaky_relu relu".split()]
        texts += ["sqrt(abs(s))", "log1p(s * s)", "s / column", "s - s * w", "reduce_mean(s, axis=0) * w"]
        references = {text: text for text in texts}
        references["sparse_softmax(s)"] = "stored * softmax(where(stored, s, -1e9))"
        cases = []
        for text, reference in references.items():
            known = values | {"stored": stored}
            slopes = differences(
                lambda x, t=reference, k=known: np.sum(k["w"] * evaluate(t, k | {"s": x * stored})),
                values["s"],
            )
            cases.append((f"to_dense({text})", evaluate(reference, known)))
            cases.append((f"to_dense(grad(reduce_sum(w * ({text})), s))", slopes))
        self.check(values, cases, sparse=["s"])

    def test_absent_entries_share_a_maximum_of_zero(self):
        scipy.sparse.save_npz(
            self.folder / "s.npz", scipy.sparse.csr_matrix(([0.0, -1, 3], [0, 1, 2], [0, 2, 3]), (2, 4))
        )
        (self.folder / "p.spmx").write_text(
            "input s: sparse f64[2, 4]\nd = to_dense(grad(reduce_sum(reduce_max(s, axis=1)), s))\noutput d"
        )
        command = [BUILD / "spmx", "run", "p.spmx", "s=s.npz", "-o", "d=d.npy"]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        np.testing.assert_allclose(self.array("d.npy"), [[1 / 3, 0, 0, 0], [0, 0, 1, 0]])

    def test_losses_of_many_tasks(self):
        x = self.random.normal(size=(3, 3000, 40)).astype(np.float32)
        labels = self.random.integers(-1, 40, (3, 3000))
        counts = (labels >= 0)[..., None]
        slopes = counts * (scipy.special.softmax(x, -1) - np.eye(40)[labels])
        values = {"x": x, "labels": labels}
        texts = ["cross_entropy(x, labels)", "binary_cross_entropy(x, abs(tanh(x)))"]
        cases = [(text, evaluate(text, values | {"x": x.astype(float)})) for text in texts]
        self.check(values, [*cases, (f"grad({texts[0]} * {counts.sum()}, x)", slopes)])

    def test_a_label_out_of_range_fails_every_rank(self):
        for label, text in [(3, "cross_entropy(x, labels)"), (-2, "grad(cross_entropy(x, labels), x)")]:
            np.save(self.folder / "labels.npy", [0, 1, -1, 2, label])
            program = f"input x: f32[5, 3] on [x, _]\ninput labels: i64[5]\ny = {text}\noutput y"
            errors = self.spmx(3, program, "x=random: labels=labels.npy", status=1)
            self.assertEqual(errors.count("spmx: "), 1)
            self.assertRegex(errors, rf"p.spmx:3: cross_entropy.*label {label} is out of range for 3 classes")

    def test_refusals(self):
        for text, message in {
            "i ** -1": "no negative powers",
            "x + (-8) ** 0.5": "no finite real value",
            "tanh(i)": "needs f32 or f64",
            "where(x, x, i)": "differ in dtype",
            "cross_entropy(x, x)": "labels must be i32 or i64",
            "cross_entropy(x, i)": "without their last axis",
            "binary_cross_entropy(x, reshape(x, [3, 1]))": "must have the shape of the logits",
        }.items():
            program = f"input x: f32[3]\ninput i: i32[3]\ny = {text}\noutput y"
            self.assertIn(message, self.spmx(1, program, "x=fill:1 i=fill:1", status=1))

    def test_the_gradient_of_a_mean_is_never_written_out(self):
        (self.folder / "p.spmx").write_text(
            "input x: f32[99, 9]\nd = grad(reduce_mean(relu(x) - tanh(x)) + reduce_sum(x), x)\noutput d"
        )
        plan = subprocess.check_output(
            [BUILD / "spmx", "explain", "p.spmx", "x=random:"], cwd=self.folder, text=True
        )
        self.assertIn("element-wise ops in one pass", plan)
        self.assertNotIn("broadcast_to", plan)


if __name__ == "__main__":
    unittest.main()
