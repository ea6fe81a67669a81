#!/usr/bin/python3 -B
"""Optimizers and updates that change only the rows of a table that a step names."""

import unittest

import minimize_test as formulas
import numpy as np
from gathers import GatherTest, slopes

ROWS, STEPS = 11, 3
OPTIMIZERS = ["sgd", "adagrad", "rowwise_adagrad", "lazy_adam", "update"]
# A table's shape, and what reads it. The ids are different in each step.
READS = [
    ((ROWS, 3), ["embedding_bag(t, now, w)"]),
    ((ROWS, 3), ["a @ t"]),
    ((ROWS, 3), ['embedding_bag(t, now, combiner="max")', "a @ t", "take(t, take(now, 0))"]),
    ((ROWS,), ["take(t, now)"]),
    ((ROWS,), ["a @ t", "take(t, now)"]),
    ((ROWS, 2, 3), ["take(t, now)"]),
]


def loss_of(reads):
    return " + ".join(f"reduce_sum(tanh({read}))" for read in reads)


def train(optimizer, t, reads, values):
    """All of the table takes each step, and the rows that no id names are then put back, with their slots."""
    state = {}
    for step in range(STEPS):
        now = values["ids"][step]
        named = np.zeros(ROWS + 1, bool)
        named[now] = any("now" in read for read in reads)
        named = named[:-1] | values["a"].any(0) & ("a @ t" in reads)
        named = named.reshape(-1, *[1] * (t.ndim - 1))
        gradient, before = slopes(loss_of(reads), values | {"t": t, "now": now}, "t", 1e-5), dict(state)
        settings = {} if optimizer in ("sgd", "update") else {"epsilon": 0.1}
        t = np.where(
            named, getattr(formulas, optimizer, formulas.sgd)(t, gradient, state, 0.25, **settings), t
        )
        state |= {key: np.where(named, state[key], before.get(key, 0)) for key in state if key != "t"}
    return t


def statement(optimizer, loss, t):
    if optimizer == "update":
        return f'update {t} -= 0.5 * grad({loss}, {t}) / (2 + 0 * cast(step(), "f64"))'
    return f"minimize {loss} with {optimizer}(rate=0.25{', epsilon=0.1' * (optimizer != 'sgd')})"


class TouchedRowsTest(GatherTest):
    def jobs(self):
        return [*super().jobs(), (2, "x=2", "gather")]

    def test_against_the_formulas(self):
        values = self.matrices(a=(4, ROWS)) | {"w": self.random.random((4, 2)) + 0.5}
        values["a"][:, ::2] = 0
        values["ids"] = self.random.integers(-1, ROWS, (STEPS, 4, 2))
        firsts = [self.random.normal(size=shape) for shape, _ in READS]
        cases = {
            f"t{r}_{optimizer}": (r, optimizer, train(optimizer, firsts[r], reads, values))
            for r, (_, reads) in enumerate(READS)
            for optimizer in OPTIMIZERS
        }
        arguments = [f"{name}={name}.npz" for name in [*values, *cases]] + [f"-o {t}={t}.npy" for t in cases]
        for ranks, mesh, exchange in self.jobs():
            lines = [f"mesh {mesh}"] + [
                self.declare(mesh, name, x, name == "a") for name, x in values.items()
            ]
            lines.append(f"now = take(ids, step()){self.layout(mesh, 2)}")
            for t, (r, optimizer, _) in cases.items():
                lines.append(self.declare(mesh, t, firsts[r], False, "var"))
                lines.append(
                    f"loss_{t} = " + loss_of(READS[r][1]).replace("(t,", f"({t},").replace("@ t", f"@ {t}")
                )
                lines += [statement(optimizer, f"loss_{t}", t), f"output {t}"]
            self.spmx(ranks, "\n".join(lines), f"{' '.join(arguments)} --exchange {exchange} --steps {STEPS}")
            for t, (*_, expected) in cases.items():
                head = [line for line in lines if f" {t}:" in line] + lines[:5]
                np.testing.assert_allclose(
                    self.array(f"{t}.npy"), expected, atol=1e-7, err_msg=f"{exchange} {head}"
                )

    def test_a_large_table_with_copies_and_one_of_half_precision(self):
        ids = np.array([[5, 99_999], [5, -1], [70_000, 5]])
        np.save(self.folder / "ids.npy", ids)
        expected = np.ones((100_000, 4))
        expected[[5, 70_000, 99_999]] -= np.array([[3], [1], [1]]) / 4
        for declaration in ("f32[100000, 4] on [y, _]", "f16[100000, 4] on [x, y]"):
            program = f"""mesh x=2, y=2
                var t: {declaration} = 1
                input ids: i64[3, 2] on [x, _]
                loss = reduce_sum(embedding_lookup(t, ids))
                minimize loss with sgd(0.25)
                output t"""
            self.spmx(4, program, "ids=ids.npy -o t=t.npy --stats s.json")
            np.testing.assert_equal(self.array("t.npy"), expected)
            self.assertLess(self.json("s.json")["bytes_exchanged"], 2000)

    def test_no_dense_gradient_is_made(self):
        head = f"""var t: f64[100000, 8]
            input a: sparse f64[50, 100000]
            input now: i64[50, 2]
            loss = {loss_of(READS[2][1])}\n"""
        sources = "a=random:density=0.0001 now=random:high=100000 --ranks 3"
        for optimizer in OPTIMIZERS:
            plan = self.explain(head + statement(optimizer, "loss", "t"), sources)
            self.assertIn("changes the touched rows", plan)
            self.assertNotIn("table_gradient", plan)
        for optimizer in ("adam(0.1)", "sgd(0.1, momentum=0.9)", "sgd(0.1, weight_decay=0.1)"):
            self.assertNotIn("touched rows", self.explain(f"{head}minimize loss with {optimizer}", sources))

    def test_other_readers_see_the_table_as_it_was(self):
        """The gradient is an output too, and the rate, the cotangent and another update read the table."""
        program = """var t: f64[3, 1] = 2
            var old: f64[3, 1]
            loss = reduce_sum(take(t, arange(3) % 2) * stop_gradient(t))
            d = grad(loss, t)
            update t -= reduce_max(t) * d
            update old = t
            output d, t, old"""
        self.spmx(1, program, "-o d=d.npy -o t=t.npy -o old=old.npy")
        for name, expected in {"d": [4, 2, 0], "t": [-6, -2, 2], "old": [2, 2, 2]}.items():
            np.testing.assert_equal(self.array(f"{name}.npy").ravel(), expected)

    def test_adagrad_without_epsilon_spares_the_other_rows_of_a_small_table(self):
        program = "var t: f64[9] = 1\ninput i: i64[3] on [x]\n"
        program += "minimize reduce_sum(take(t, i)) with adagrad(0.5, epsilon=0)\n"
        self.spmx(3, program + "output t", "i=2 -o t=t.npy")
        np.testing.assert_array_equal(self.array("t.npy"), [1, 1, 0.5] + [1] * 6)


if __name__ == "__main__":
    unittest.main()
