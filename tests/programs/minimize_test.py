#!/usr/bin/python3 -B
"""The statement `minimize`, against the optimizers' formulas in NumPy."""

import json
import unittest

import numpy as np
from job import JobTest


def sgd(w, g, state, rate, momentum=0, weight_decay=0):
    state["m"] = momentum * state.get("m", 0) + g + weight_decay * w
    return w - rate * state["m"]


def adagrad(w, g, state, rate, epsilon=1e-10, initial=0, by_rows=False):
    squares = np.mean(g * g, axis=tuple(range(1, g.ndim)), keepdims=True) if by_rows else g * g
    state["a"] = state.get("a", initial) + squares
    return w - rate * g / (np.sqrt(state["a"]) + epsilon)


def rowwise_adagrad(w, g, state, rate, **settings):
    return adagrad(w, g, state, rate, by_rows=True, **settings)


def moments(g, state, beta1, beta2):
    t = state["t"] = state.get("t", 0) + 1
    state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * g
    state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * g * g
    return state["m"] / (1 - beta1**t), np.sqrt(state["v"]), np.sqrt(1 - beta2**t)


def adam(w, g, state, rate, beta1=0.9, beta2=0.999, epsilon=1e-8, weight_decay=0):
    m, root, bias = moments(g + weight_decay * w, state, beta1, beta2)
    return w - rate * m / (root / bias + epsilon)


def adamw(w, g, state, rate, weight_decay=0.01, **settings):
    return adam(w * (1 - rate * weight_decay), g, state, rate, **settings)


def lazy_adam(w, g, state, rate, beta1=0.9, beta2=0.999, epsilon=1e-8):
    m, root, bias = moments(g, state, beta1, beta2)
    return w - rate * bias * m / (root + epsilon)


OPTIMIZERS = [
    (sgd, {}),
    (sgd, {"weight_decay": 0.1}),
    (sgd, {"momentum": 0.9, "weight_decay": 0.1}),
    (adagrad, {}),
    (adagrad, {"epsilon": 0.1, "initial": 0.5}),
    (rowwise_adagrad, {"epsilon": 0.1, "initial": 0.5}),
    (adam, {}),
    (adam, {"beta1": 0.5, "beta2": 0.8, "epsilon": 0.1, "weight_decay": 0.1}),
    (adamw, {}),
    (lazy_adam, {"epsilon": 0.1}),
]


class MinimizeTest(JobTest):
    def check_optimizers(self, ranks, options, shapes, dtype="f64", tolerance=1e-10):
        """Each optimizer trains a var of each shape and layout. The gradient is w * w * c."""
        lines, expected = ['rate = 0.1 / cast(1 + step(), "f64")'], {}
        stored = {"f64": np.float64, "f32": np.float32, "f16": np.float16}[dtype]
        real = "f64" if dtype == "f64" else "f32"
        for s, (shape, layout) in enumerate(shapes):
            c = self.random.uniform(-1, 1, shape)
            np.save(self.folder / f"c{s}.npy", c)
            options += f" c{s}=c{s}.npy"
            lines.append(f"const c{s}: f64{shape}")
            for o, (optimizer, settings) in enumerate(OPTIMIZERS):
                name, w, state = f"w{s}_{o}", (c + 2).astype(stored), {}
                arguments = "".join(f", {key}={value}" for key, value in settings.items())
                lines += [
                    f'var {name}: {dtype}{shape} {layout} = cast(c{s} + 2, "{dtype}")',
                    f'loss = reduce_sum(cast({name}, "{real}") ** 3 * cast(c{s}, "{real}")) / 3',
                    f"minimize loss with {optimizer.__name__}(rate{arguments})",
                    f"output {name}",
                ]
                for step in range(4):
                    w = w.astype(np.float64)
                    w = optimizer(w, w * w * c, state, 0.1 / (1 + step), **settings).astype(stored)
                expected[name] = w
                options += f" -o {name}={name}.npy"
        self.spmx(ranks, "\n".join(lines), f"--steps 4 {options}")
        for name, w in expected.items():
            np.testing.assert_allclose(self.array(f"{name}.npy"), w, tolerance, tolerance, err_msg=name)

    def test_optimizers_on_uneven_and_empty_shards(self):
        shapes = [([], ""), ([5], "on [x]"), ([7, 19], "on [_, _]"), ([3, 5], "on [x.y, _]")]
        shapes += [([5, 3], "on [_, y.x]"), ([3, 2, 5], "on [x, _, y]"), ([0, 3], "")]
        self.check_optimizers(4, "--mesh x=2,y=2", shapes)

    def test_optimizers_on_many_tasks_and_narrow_dtypes(self):
        self.check_optimizers(1, "--threads 2", [([2100, 33], "")], "f32", 1e-4)
        self.check_optimizers(1, "", [([9, 21], "")], "f16", 2e-3)

    def test_updates_see_old_values_and_take_only_their_vars(self):
        program = """
            var a: f64[3] = 2
            var b: f64[3] = 3
            var c: f64[3] = 5
            var rate: f64[] = 0.5
            var unused: f64[3] = 7
            loss = reduce_sum(a * b) + reduce_sum(c * rate)
            update rate = 100
            minimize loss with sgd(rate, weight_decay=1)
            minimize loss over c with sgd(1)
            output a, b, c, unused"""
        self.spmx(1, program, "-o a=a.npy -o b=b.npy -o c=c.npy -o unused=unused.npy")
        found = [self.array(f"{name}.npy")[0] for name in ("a", "b", "c", "unused")]
        self.assertEqual(found, [-0.5, 0.5, 4.5, 7])

    def test_slots_are_checkpointed_and_resume_on_another_mesh(self):
        program = """
            var w: f64[5, 3] on [x, _] = normal([5, 3], dtype="f64")
            var t: f64[5, 3] on [_, x] = 1
            loss = reduce_sum(dropout(w * t - 1, 0.3) ** 2)
            minimize loss over t with rowwise_adagrad(0.1, initial=2)
            minimize loss with adam(0.1)
            output w"""
        self.spmx(1, program, "--steps 6 -o w=whole.npy")
        self.spmx(3, program, "--steps 3 --checkpoint saved")
        self.spmx(2, program, "--steps 6 --checkpoint saved -o w=resumed.npy")
        np.testing.assert_allclose(self.array("resumed.npy"), self.array("whole.npy"), 1e-12)
        manifests = json.dumps([path.read_text() for path in (self.folder / "saved").rglob("*.json")])
        for name in ("w.first_moment", "w.second_moment", "w.step", "t.accumulator"):
            self.assertIn(name, manifests)

    def test_a_slot_takes_a_source(self):
        program = "var w: f64[4] on [x]\nminimize reduce_sum(w) with sgd(1, momentum=0.5)\noutput w"
        self.spmx(3, program, "w.momentum=fill:4 -o w=w.npy")
        np.testing.assert_array_equal(self.array("w.npy"), [-3] * 4)
        self.assertIn("sharded as its var", self.spmx(2, program, "--layout w.momentum=_", 1))

    def train_layers(self, ranks, weights, over=""):
        """Each layer is a sparse product, and so has a round of its own in either pass."""
        lines = ["const a: sparse f64[n, n] on [x, _]", "input x: f64[n, 4] on [x, _]", "h = x"]
        lines += [f'var {w}: f64[4, 4] on [_, _] = glorot([4, 4], "f64")' for w in sorted(set(weights))]
        lines += [f"h = tanh(a @ (h @ {w}))" for w in weights]
        lines += [f"minimize reduce_sum(h * h) {over} with sgd(0.001)", "output u"]
        sources = "a=stencil:points=7 x=random: --dim n=512"
        self.spmx(ranks, "\n".join(lines), f"{sources} --stats stats.json -o u=u.npy")
        return self.json("stats.json"), self.array("u.npy")

    def test_gradients_of_replicated_vars_share_one_all_reduce(self):
        of_all, of_first = self.train_layers(4, "uvwz")[0], self.train_layers(4, "uvwz", "over u")[0]
        self.assertEqual(of_all["most_messages"], of_first["most_messages"])

    def test_a_sum_that_serves_several_updates_joins_the_all_reduce(self):
        program = """const a: sparse f64[n, n] on [x, _]
            input x: f64[n, 4] on [x, _]
            var u: f64[4, 4] on [_, _] = 0.1
            var w: f64[4, 4] on [_, _] = 0.1
            var gain: f64[4] on [_] = 1
            h = a @ (a @ (a @ (x @ u)) @ (w * gain))
            minimize reduce_sum(h * h) {} with sgd(0.001)"""
        messages = []
        for over in ("", "over u"):
            self.spmx(4, program.format(over), "a=stencil:points=7 x=random: --dim n=512 --stats stats.json")
            messages.append(self.json("stats.json")["most_messages"])
        self.assertEqual(*messages)

    def test_a_shared_weight_sends_one_gradient(self):
        (shared, u), (apart, _) = self.train_layers(4, "uuuu"), self.train_layers(4, "uvwz", "over u")
        self.assertEqual(shared["bytes_exchanged"], apart["bytes_exchanged"])
        np.testing.assert_allclose(u, self.train_layers(1, "uuuu")[1], 1e-10)

    def test_a_layout_changes_no_gradient(self):
        program = """var w: f64[3] = 2
            y = w
            z = y on [x]
            moved = z on [_]
            loss = reduce_sum(w * w + 3 * y)
            g = concat(grad(loss, y), grad(loss, moved), axis=0)
            output g"""
        for option in ["", "--layout y=x"]:
            self.spmx(2, program, f"{option} -o g=g.npy")
            np.testing.assert_array_equal(self.array("g.npy"), [7] * 6)

    def test_a_nan_loss_warns_once(self):
        program = "var w: f64[] = 2\nminimize sqrt(w) with sgd(4)"
        warnings = self.spmx(2, program, "--steps 6")
        self.assertEqual(warnings.count("NaN"), 1)
        self.assertIn("p.spmx:2: the loss is NaN in step 2", warnings)
        program = "var w: f64[] = 2\nloss = sqrt(w)\nupdate w -= 4 * grad(loss, w)\noutput loss"
        self.assertEqual(self.spmx(2, program, "--steps 6").count("p.spmx:2: the loss is NaN in step 2"), 1)

    def test_mistakes_get_one_message(self):
        head = "var w: f32[3]\nvar i: i64[3]\nloss = reduce_sum(w)\n"
        for line, message in [
            ("minimize w with sgd(1)", "the loss must be a float scalar, not f32[3]"),
            ("minimize 1 with sgd(1)", "the loss must be a float scalar"),
            ("minimize loss with rmsprop(1)", "there is no optimizer rmsprop; there are sgd, adagrad"),
            ("minimize loss with adam()", "adam: rate is missing"),
            ("minimize loss with adam(lr=1)", "adam: no parameter is named lr"),
            ("minimize loss with adam(w)", "adam: rate must be a number or a scalar, not f32[3]"),
            ("minimize loss with adam(-1)", "adam: rate must be at least 0"),
            ("minimize loss with adam(1, beta2=1)", "adam: beta2 must be at least 0 and less than 1"),
            ("minimize loss with sgd(1, loss)", "sgd: momentum must be a real number, not a tensor"),
            ("minimize loss with sgd(1)\nupdate w = 0", "the loss depends on no float var that is not"),
        ]:
            self.assertIn(f"p.spmx:4: minimize: {message}", self.spmx(1, head + line, "", 1))


if __name__ == "__main__":
    unittest.main()
