#!/usr/bin/python3 -B
"""Long f32 sums in every op that makes them, numbers as ids, and products that must not copy an operand."""

import subprocess
import unittest

import numpy as np
import scipy.sparse
from job import BUILD, JobTest

TERMS = 2_000_000


class SumsTest(JobTest):
    def check_tenths(self, ranks, program, arguments, terms=TERMS):
        """Each output must be the sum of so many tenths, whose rounding errors all lean one way."""
        names = program.rpartition("output ")[2].split(", ")
        outputs = " ".join(f"-o {name}={name}.npy" for name in names)
        self.spmx(ranks, program, f"{arguments} --dim n={terms} {outputs}")
        for name in names:
            with self.subTest(name, ranks=ranks):
                np.testing.assert_allclose(self.array(f"{name}.npy"), terms / 10, rtol=3e-5)

    def test_sparse_products_bags_and_scatters(self):
        program = """input a: sparse f32[1, n]
            const fixed: sparse f32[1, n]
            input x: f32[n, 1]
            input wide: f32[n, 3]
            input ids: i32[1, n]
            column = a @ x
            tiled = fixed @ wide
            bag = embedding_bag(wide * 0.1, ids, combiner="sum")
            scattered = scatter_add(zeros_like(column), reshape(ids, [n]), x * 0.1)
            spgemm = to_dense(a @ transpose(pattern(a)))
            along = reduce_sum(a, axis=1)
            across = reduce_sum(transpose(a), axis=0)
            output column, tiled, bag, scattered, spgemm, along, across"""
        for ranks in (1, 3):
            self.check_tenths(
                ranks, program, "a=fill:0.1 fixed=fill:0.1 x=fill:1 wide=fill:1 ids=fill:0", 300_000
            )

    def test_a_constant_matrix_whose_columns_would_be_cut_into_panels(self):
        program = "const a: sparse f32[4, n]\ninput x: f32[n, 64]\ny = a @ x\noutput y"
        self.check_tenths(1, program, "a=fill:0.1 x=fill:1", 12_000)

    def test_dense_and_sampled_products(self):
        program = """input a: f32[2, n]
            input b: f32[n, 2]
            const fixed: f32[n, 2]
            input mask: sparse f32[2, 2]
            tiles = a @ b
            packed = a @ fixed
            dot = einsum("ij,ji->", a, b) / 2
            sampled = to_dense(sampled_matmul(mask, a, b))
            output tiles, packed, dot, sampled"""
        self.check_tenths(1, program, "a=fill:0.1 b=fill:1 fixed=fill:1 mask=fill:1")

    def test_repeated_entries(self):
        terms = 100_000
        header = f"%%MatrixMarket matrix coordinate real general\n1 2 {2 * terms}\n"
        (self.folder / "a.mtx").write_text(header + "1 1 0.1\n1 2 0.1\n" * terms)
        program = (
            "input a: sparse f32[1, 2]\ninput d: f32[1, 2]\ninput x: f32[n]\ns = to_dense(a)\noutput s, d"
        )
        self.check_tenths(1, program, "a=a.mtx d=a.mtx x=fill:0", terms)

    def test_threads_do_not_change_the_bits(self):
        program = """input a: sparse f32[40, 20000]
            input b: f32[20000, 24]
            y = concat(a @ b, to_dense(a) @ b, to_dense(a @ transpose(a)), axis=1)
            output y"""
        for threads in (1, 2):
            self.spmx(1, program, f"a=random:density=0.2 b=random: --threads {threads} -o y={threads}.npy")
        np.testing.assert_array_equal(self.array("1.npy"), self.array("2.npy"))

    def test_a_whole_number_is_an_id(self):
        table = self.random.random((4, 2), np.float32)
        np.save(self.folder / "t.npy", table)
        program = """input t: f32[n, 2]
            row = embedding_lookup(t, 1)
            half = embedding_lookup(cast(t, "f16"), n - 1)
            y = scatter_add(t, 2, row + half + embedding_lookup(t, -1))
            output y"""
        expected = table.copy()
        expected[2] += table[1] + table[3].astype(np.float16)
        for ranks in (1, 3):
            self.spmx(ranks, program, "t=t.npy -o y=y.npy")
            np.testing.assert_allclose(self.array("y.npy"), expected, rtol=1e-6)
        refused = self.spmx(
            1, "input t: f32[4, 2]\ny = embedding_lookup(t, 1.5)\noutput y", "t=t.npy", status=1
        )
        self.assertIn("ids must be whole numbers, not 1.5", refused)


class ShardingTest(JobTest):
    def matrix(self, name, rows, columns, density):
        matrix = scipy.sparse.random(rows, columns, density, "csr", random_state=self.random)
        scipy.sparse.save_npz(self.folder / f"{name}.npz", matrix, compressed=False)
        return matrix

    def test_a_small_product_of_large_sparse_matrices_moves_only_partial_results(self):
        """The last rank of `a` has no entries. `scaled` has a constant pattern and changing values."""
        a = self.matrix("a", 9001, 20, 0.2)
        a = scipy.sparse.vstack([a[:6000], scipy.sparse.csr_matrix((3001, 20))], "csr")
        scipy.sparse.save_npz(self.folder / "a.npz", a)
        b = self.matrix("b", 7, 9001, 0.2)
        for mesh, cut, ranks in [("x=3", "x", 3), ("x=2, y=2", "y.x", 4)]:
            program = f"""mesh {mesh}
                input a: sparse f64[9001, 20] on [{cut}, _]
                const fixed: sparse f64[9001, 20] on [{cut}, _]
                input b: sparse f64[7, 9001]
                input two: f64[]
                scaled = fixed * two
                gram = transpose(a) @ a
                left = b @ fixed
                same = transpose(scaled) @ scaled
                output gram, left, same"""
            expected = {"gram": a.T @ a, "left": b @ a, "same": 4 * a.T @ a}
            outputs = " ".join(f"-o {name}={name}.npz" for name in expected)
            self.spmx(
                ranks, program, f"a=a.npz fixed=a.npz b=b.npz two=fill:2 --steps 2 --stats s.json {outputs}"
            )
            self.assertLess(self.json("s.json")["bytes_exchanged"], 300_000)
            for name, matrix in expected.items():
                got = scipy.sparse.load_npz(self.folder / f"{name}.npz")
                np.testing.assert_allclose(got.toarray(), matrix.toarray(), rtol=1e-12)

    def test_a_product_with_a_thin_dense_operand_does_not_copy_the_matrix(self):
        """Each program cuts the dense operand or the result along the dimension that the matrix lacks."""
        a, b = self.matrix("a", 3001, 2000, 0.02), self.random.random((5, 3001))
        np.save(self.folder / "b.npy", b)
        for matrix, dense, product in [
            ("", "", "b @ a"),
            ("on [x, _]", "on [x, _]", "b @ a on [x, _]"),
            ("on [x, _]", "on [_, _]", "b @ a on [x, _]"),
        ]:
            program = f"""const a: sparse f64[3001, 2000] {matrix}
                input b: f64[5, 3001] {dense}
                y = {product}
                output y"""
            self.spmx(3, program, "a=a.npz b=b.npy -o y=y.npy")
            np.testing.assert_allclose(self.array("y.npy"), b @ a, rtol=1e-12)
            command = [BUILD / "spmx", "explain", "p.spmx", "--ranks=3", "a=a.npz", "b=b.npy"]
            plan = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True).stdout
            self.assertNotRegex(plan, r"sparse .* to \[_,_\]")


if __name__ == "__main__":
    unittest.main()
