#!/usr/bin/python3 -B
"""What functions, loops, dimensions and first values mean. Their syntax is in tests/graph/."""

import textwrap
import unittest

import numpy as np
from job import JobTest


class LanguageTest(JobTest):
    def outputs(self, program, names, arguments="", ranks=1):
        program = textwrap.dedent(program) + "\noutput " + ", ".join(names)
        self.spmx(ranks, program, arguments + "".join(f" -o {name}={name}.npy" for name in names))
        return [self.array(f"{name}.npy") for name in names]

    def test_names_in_functions_and_loops(self):
        program = """
            dim n = 4
            g = 1
            def f(a, b=g + 1):
                n = a * 100 + b * 10 + g
                return n
            def relu(g):
                return f(g)
            g = 5
            a = f(3)
            b = f(b=7, a=n)
            c = relu(9)
            k = 77
            d = 0
            for k in range(n, 0, -2):
                for j in range(k):
                    d = d + k * 10 + j
                e = k
            for k in range(0):
                d = 0"""
        found = self.outputs(program, "abcdek")
        self.assertEqual([int(x) for x in found], [325, 475, 925, 207, 2, 77])

    def test_a_layout_option_means_the_last_value(self):
        program = """
            input x: f64[5, 3]
            y = x + 1
            for k in range(2):
                y = y * 2 on [_, x]
            y = reduce_sum(y, axis=1)"""
        (y,) = self.outputs(program, "y", "x=1 --layout y=x", 3)
        np.testing.assert_array_equal(y, [24] * 5)

    def test_a_scalar_is_its_own_transpose(self):
        self.assertEqual(self.outputs("input s: f32[]\ny = transpose(s)", "y", "s=2"), [2])

    def test_dimensions(self):
        program = """
            dim h = 3
            dim w = 2 * h + 1
            var v: i64[w, h * h] = h"""
        np.testing.assert_array_equal(self.outputs(program, "v")[0], np.full((7, 9), 3))
        np.testing.assert_array_equal(self.outputs(program, "v", "--dim h=1")[0], np.full((3, 1), 1))
        self.assertEqual(self.outputs(program, "v", "--dim w=2")[0].shape, (2, 9))

    def test_first_values_depend_on_the_seed_and_not_on_the_mesh(self):
        program = """
            const c: f64[7, 5]
            def noise():
                return normal([7, 5], dtype="f64")
            shared = noise() * 2 + c
            var a: f64[7, 5] on [x, _] = shared
            var b: f64[7, 5] on [x, _] = shared
            var d: f64[7, 5] on [_, x] = noise()
            var e: f64[7, 5] = c
            var f: f64[2, 3] on [x, _] = reduce_sum(c)
            var g: f64[5, 7] = transpose(noise())
            update a += 1
            update e += 1
            same = c * 1"""
        names = [*"abdefg", "same"]
        one = self.outputs(program, names, "c=3 --steps 2")
        for found, wanted in zip(self.outputs(program, names, "c=3 --steps 2", 3), one, strict=True):
            np.testing.assert_array_equal(found, wanted)
        a, b, d, e, f, g, same = one
        np.testing.assert_allclose(a, b + 2, 1e-14)
        self.assertEqual(len(np.unique(np.round([(b - 3) / 2, d, g.T], 9))), 3 * 35)
        self.assertEqual((e[0, 0], f[1, 2], same[0, 0]), (5, 105, 3))
        b_given, d_again = self.outputs(program, "bd", "c=3 b=8")
        np.testing.assert_array_equal([b_given, d_again], [np.full((7, 5), 8), d])
        self.assertFalse(np.any(self.outputs(program, "d", "c=3 --seed 1")[0] == d))

    def test_a_first_value_is_made_in_the_memory_of_its_var(self):
        def peak(first_value):
            program = f"var t: f32[500000, 32] = {first_value}\ny = reduce_sum(t)\noutput y"
            self.spmx(1, program, "--stats stats.json")
            return max(self.json("stats.json")["peak_rss_bytes"])

        self.assertLess(peak("normal([500000, 32]) * 0.01"), peak("1") + (24 << 20))

    def test_mistakes_name_their_place(self):
        nested = "def f(a):\n  return a @ x\ndef g(a):\n  return f(a)\ny = g(reshape(x, [2, 3]))"
        doubling = "".join(f"def f{i + 1}(a): return f{i}(a) + f{i}(a)\n" for i in range(60))
        for text, message in [
            (nested, ":3: in f, called on line 5 in g, called on line 6: matmul"),
            ("def f(a): return embedding_lookup(a, 9)\ny = f(x)\noutput y", ":2: in f, called on line 3: "),
            ("def f(a): return a\ny = f()", ":3: f: the argument a is missing"),
            ("def f(a): return a\ny = f(1, 2)", ":3: f: too many arguments"),
            ("def f(a): return g(a)\ndef g(a): return f(a)\ny = g(x)", "so there is no recursion"),
            ("for k in range(x): y = k", ":2: range takes integers that are known when compiling"),
            ("for k in range(0): y = k\nz = y", ":3: 'y' has no value"),
            ("for k in range(10 ** 18): y = k", ":2: loops and functions expand to more than 1000000 terms"),
            (f"def f0(a): return a\n{doubling}y = f60(1)", "expand to more than 1000000 terms"),
            ("dim h = 4\nh = x @ x", ":3: 'h' is already a dimension"),
            ("dim h = 5\nvar v: f32[h / 2]", ":3: v: the size h / 2 is 5 / 2, which is not a whole number"),
            ("var v: f32[3, 2] = x", ":2: v: the var is f32[3, 2], but its first value is f32[2, 3]"),
            (
                "var v: f32[2, 3] = x * 2",
                ":2: v: a first value is made from numbers, constants and random ops",
            ),
            ("var v: i32[2] = 0.5", ":2: v: 0.5 meets a tensor of i32"),
        ]:
            self.assertIn(message, self.spmx(1, f"input x: f32[2, 3]\n{text}", "x=1", 1))


if __name__ == "__main__":
    unittest.main()
