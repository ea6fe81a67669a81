#!/usr/bin/python3 -B
"""What the ops that exchange rows cost, in bytes moved and held."""

import subprocess
import unittest

import numpy as np
from job import BUILD, QUICK, JobTest


class RowsTest(JobTest):
    def stats(self, ranks, program, arguments):
        self.spmx(ranks, program, f"{arguments} --stats stats.json")
        return self.json("stats.json")

    def forecast(self, ranks, program, arguments):
        (self.folder / "p.spmx").write_text(program)
        command = [BUILD / "spmx", "explain", "p.spmx", "--ranks", str(ranks), "--stats", "stats.json"]
        subprocess.run(
            command + arguments.split(), cwd=self.folder, env=QUICK, capture_output=True, check=True
        )
        return self.json("stats.json")

    def test_a_plugin_pays_what_a_product_that_pulls_does(self):
        plugin = BUILD / "examples/plugins/.libs/neighbour_max.so"
        for kind, source in ("const", "stencil:"), ("const", "rmat:"), ("input", "rmat:"):
            with self.subTest(kind=kind, source=source):
                program = f"{kind} a: sparse f32[n, n] on [x, _]\ninput b: f32[n, 32] on [x, _]\n"
                arguments = f"a={source} b=random: --dim n=32768 --exchange pull --plugin {plugin}"
                product, maximum = (
                    self.forecast(64, f"{program}y = {op}(a, b)\noutput y", arguments)
                    for op in ("matmul", "example.neighbour_max")
                )
                self.assertIn(maximum["bytes_exchanged"], range(10**6, product["bytes_exchanged"] + 1))
                self.assertLessEqual(max(maximum["peak_bytes"]), 1.2 * max(product["peak_bytes"]))

    def test_a_plugin_leaves_a_square_pattern_where_it_is(self):
        plugin = BUILD / "examples/plugins/.libs/neighbour_max.so"
        program = "mesh x=2, y=2\ninput a: sparse f32[n, n] on [y.x, _]\ninput b: f32[n, 2] on [y.x, _]\n"
        arguments = f"a=stencil: b=random: --dim n=4096 --exchange pull --plugin {plugin}"
        product, maximum = (
            self.forecast(4, f"{program}y = {op}(a, b)\noutput y", arguments)["bytes_exchanged"]
            for op in ("matmul", "example.neighbour_max")
        )
        self.assertEqual(maximum, product)

    def test_rows_of_half_precision_travel_as_they_are(self):
        for op in (
            "embedding_lookup(t, ids)",
            "embedding_bag(t, ids)",
            'embedding_bag(t, ids, combiner="mean")',
        ):
            with self.subTest(op=op):
                single, half, brain = (
                    self.stats(
                        3,
                        f"input t: {dtype}[9000, 64] on [x, _]\nconst ids: i64[300, 2] on [x, _]\n"
                        f"y = {op}\noutput y",
                        "t=random: ids=random:high=9000 --exchange pull",
                    )["bytes_exchanged"]
                    for dtype in ("f32", "f16", "bf16")
                )
                self.assertEqual(half, brain)
                self.assertAlmostEqual(half / single, 0.5, delta=0.02)

    def test_nested_scatters_do_not_copy_the_table(self):
        rows, width = 300_000, 8
        program = f"""var t: f32[{rows}, {width}] on [x, _]
            input i: i64[50] on [x]
            input j: i64[70] on [x]
            input u: f32[50, {width}] on [x, _]
            input v: f32[70, {width}] on [x, _]
            update t = scatter_add(scatter_add(scatter_add(t, i, u), j, v), i, embedding_lookup(t, i))"""
        arrays = {name: self.random.integers(0, 40, n) * 7000 for name, n in (("i", 50), ("j", 70))}
        arrays |= {name: self.random.integers(0, 9, (n, width)) for name, n in (("u", 50), ("v", 70))}
        for name, array in arrays.items():
            np.save(self.folder / name, array)
        sources = " ".join(f"{name}={name}.npy" for name in arrays)
        wanted = np.ones((rows, width))
        for _ in range(2):
            before = wanted[arrays["i"]]
            for ids, added in (arrays["i"], arrays["u"]), (arrays["j"], arrays["v"]), (arrays["i"], before):
                np.add.at(wanted, ids, added)
        self.spmx(3, f"{program}\noutput t", f"t=fill:1 {sources} --steps 2 -o t=t.npy")
        np.testing.assert_array_equal(self.array("t.npy"), wanted)
        held = sum(self.forecast(3, program, f"t=fill:1 {sources}")["peak_bytes"])
        self.assertLess(held, 1.2 * rows * width * 4)

    def test_a_new_plan_merges_the_same_steps_on_every_rank(self):
        """The ranks have 1, 1 and 0 columns of b, and 1 each of c, so only some see equal widths."""
        program = """const a: sparse f32[8, 8] on [_, _]
            input b: f32[8, 2] on [_, x]
            input c: f32[8, 3] on [_, x]
            input z: f32[m]
            p = a @ b
            q = a @ c
            r = z + 1
            output p, q, r"""
        a = self.random.integers(0, 3, (8, 8))
        np.save(self.folder / "a.npy", a)
        for step in range(3):
            np.save(self.folder / f"z{step}.npy", np.zeros(3 + step))
        sources = "a=a.npy b=fill:1 c=fill:2 z=z{step}.npy"
        self.spmx(3, program, f"{sources} --steps 3 --timeout 30 -o p=p.npy -o q=q.npy")
        np.testing.assert_array_equal(self.array("p.npy"), a @ np.ones((8, 2)))
        np.testing.assert_array_equal(self.array("q.npy"), a @ np.full((8, 3), 2))


if __name__ == "__main__":
    unittest.main()
