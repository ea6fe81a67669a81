#!/usr/bin/python3 -B
"""`take`, and the gradients of lookups, bags and sparse products against NumPy's differences."""

import unittest

import numpy as np
from gathers import GatherTest, evaluate, slopes


class GatherGradientTest(GatherTest):
    def test_take_of_one_string_that_another_rank_has(self):
        np.save(self.folder / "words.npy", ["a", "b", "three"])
        program = "const words: str[3] on [x]\ninput i: i64[]\ny = take(words, i)\noutput y"
        self.spmx(3, program, "words=words.npy i=2 -o y=y.npy")
        self.assertEqual(self.array("y.npy").astype("U"), "three")

    def test_take(self):
        values = self.reals(v=7, cube=(3, 7, 2)) | self.matrices(s=(7, 7))
        values["ids"] = np.array([6, -1, 0, 1, 6])
        values["grid"] = self.random.integers(-1, 7, (2, 3), np.int32)
        values["none"] = np.zeros(0, np.int64)
        values["bytes"] = self.random.integers(0, 256, (7, 3), np.uint8)
        values["halves"] = self.random.normal(size=(7, 2)).astype(np.float16)
        values["words"] = np.array(["a", "", "three", "four", "5", "six" * 30, "seven"])
        texts = ["take(v, ids)", "take(v, grid)", "take(v, 3)", "take(cube, grid, axis=1)", "take(v, none)"]
        texts += ["take(cube, 1, axis=-1)", "take(cube, 2)", "take(s, ids)", "take(s, ids, axis=1)"]
        cases = self.gradients(texts, values, ["v", "cube", "s"], ["s"])
        texts += [
            "take(bytes, grid)",
            "take(halves, ids)",
            "take(words, ids)",
            "take(grid, 1)",
            "take(s, none)",
        ]
        cases += [(f"to_dense({text})", evaluate(text, values)) for text in texts]
        self.check(values, cases, sparse=["s"])

    def test_lookups_and_bags(self):
        values = self.reals(t=(9, 3), rows=(5, 4, 3)) | {"ids": self.random.integers(-1, 9, (5, 4))}
        values["ids"][2] = -1
        values["w"] = self.random.random((5, 4)) + 0.5
        values["bags"] = self.random.permuted(values["ids"], axis=1)
        values["sw"] = values["w"] * (values["bags"] >= 0)
        texts = ["embedding_lookup(t, ids)", "scatter_add(t, ids, rows)"]
        for ids, weights in [("ids", "w"), ("bags", "sw")]:
            texts += [f'embedding_bag(t, {ids}, {weights}, combiner="{c}")' for c in ("sum", "mean", "sqrtn")]
            texts += [f'embedding_bag(t, {ids}, combiner="{c}")' for c in ("sum", "mean", "sqrtn", "max")]
        self.check(values, self.gradients(texts, values, ["t", "rows", "w", "sw"], ["sw"]), ["bags", "sw"])

    def test_a_maximum_shares_its_gradient_among_ties(self):
        values = {
            "t": np.array([[1.0, 2], [1, 0], [0, 2], [1, 5]]),
            "ids": np.array([[0, 1, 3, -1], [2, 0, 2, 1]]),
        }
        shares = np.array([[1 / 3 + 1 / 2, 1 / 3], [1 / 3 + 1 / 2, 0], [0, 2 / 3], [1 / 3, 1]])
        self.check(values, [('grad(reduce_sum(embedding_bag(t, ids, combiner="max")), t)', shares)])

    def test_products(self):
        matrices = self.matrices(a=(6, 5), b=(5, 6), stack=(2, 6, 5))
        values = matrices | self.reals(x=(5, 3), y=(6, 3), z=(3, 5), xs=(2, 5, 3))
        texts = [
            "a @ x",
            "matmul(a, y, transpose_a=true)",
            "matmul(a, z, transpose_b=true)",
            "z @ b",
            "a @ b",
        ]
        texts += ["matmul(x, a, true, true)", "a @ xs", "stack @ x", "stack @ xs", "matmul(xs, b, true)"]
        texts += ["sampled_matmul(a, y, z)", "sampled_matmul(b, z, y, true, true)", "a * (y @ transpose(x))"]
        texts += ["sampled_matmul(stack, y, xs, transpose_b=true)", "matmul(a, a, transpose_a=true)"]
        self.check(values, self.gradients(texts, values, values, matrices), matrices)

    def test_second_derivatives(self):
        values = self.matrices(a=(4, 5)) | self.reals(t=(5, 2), d=(5, 2))
        values["ids"] = self.random.integers(-1, 5, (4, 3))
        cases = []
        for text in ["a @ t", "take(t, ids)", "embedding_bag(t, ids)"]:
            loss = f"reduce_sum(tanh({text}))"
            ahead, behind = (
                slopes(loss, values | {"t": values["t"] + move * values["d"]}, "t", 1e-4)
                for move in (1e-4, -1e-4)
            )
            cases.append((f"grad(reduce_sum(d * grad({loss}, t)), t)", (ahead - behind) / 2e-4))
        self.check(values, cases, ["a"], tolerance=1e-4)

    def test_the_backward_pass_moves_no_more_than_the_forward_pass(self):
        for role, rows, exchange in [
            ("const", "a @ b", "auto"),
            ("const", "a @ b", "pull"),
            ("input", "a @ b", "auto"),
            ("input", "embedding_bag(b, ids)", "auto"),
        ]:
            head = f"""{role} a: sparse f32[512, 512] on [x, _]
                input ids: i64[64, 9] on [x, _]
                input b: f32[512, 32] on [x, _]
                y = tanh({rows})
                d = grad(reduce_sum(y), b)\n"""
            moved = []
            for outputs in ("y", "y, d"):
                sources = (
                    f"a=rmat: ids=random:high=512 b=random: --exchange {exchange} --steps 2 --stats s.json"
                )
                self.spmx(3, f"{head}output {outputs}", sources)
                moved.append(self.json("s.json")["bytes_exchanged"])
            self.assertGreater(moved[0], 10_000)
            self.assertLessEqual(moved[1] - moved[0], moved[0], (role, rows, exchange))

    def test_refusals(self):
        for text, message in {
            "take(x, i + 3)": "id 4",
            "take(s, i + 3)": "id 4",
            "take(x, x)": "the ids must be dense i32 or i64",
            "take(x, i, axis=1)": "axis",
        }.items():
            program = f"input x: f32[4]\ninput s: sparse f32[4, 4]\ninput i: i32[3]\ny = {text}\noutput y"
            self.assertIn(message, self.spmx(1, program, "x=fill:1 s=random:density=0.5 i=fill:1", status=1))


if __name__ == "__main__":
    unittest.main()
