#!/usr/bin/python3 -B
"""What small random programs do not reach: vast shapes, wide products, traffic, special values and errors."""

import unittest
from collections import Counter

import numpy as np
import scipy.sparse
from job import JobTest

Entries = dict[tuple[int, ...], float]


def product(a: Entries, b: Entries) -> Entries:
    rows: dict[int, list[tuple[int, float]]] = {}
    for (k, j), y in b.items():
        rows.setdefault(k, []).append((j, y))
    result: Entries = {}
    for (i, k), x in a.items():
        for j, y in rows.get(k, []):
            result[i, j] = result.get((i, j), 0) + x * y
    return result


class SparseTest(JobTest):
    def write(self, name: str, entries: Entries) -> None:
        lines = (" ".join(str(c + 1) for c in at) + f" {value}\n" for at, value in entries.items())
        (self.folder / name).write_text("".join(lines))

    def read(self, name: str) -> Entries:
        lines = [line.split() for line in (self.folder / name).read_text().splitlines() if line[0] != "#"]
        return {tuple(int(word) - 1 for word in line[:-1]): float(line[-1]) for line in lines}

    def scattered(self, size: int, rank: int) -> Entries:
        places = self.random.choice([0, size - 1, *self.random.integers(size, size=200)], (1000, rank))
        return {tuple(map(int, at)): int(self.random.integers(-3, 4)) for at in places}

    def test_vast_shapes(self) -> None:
        n = 6 * 10**12
        a, cube = self.scattered(n, 2), self.scattered(n, 3)
        self.write("a.tns", a)
        self.write("cube.tns", cube)
        turned: Entries = {(j, i): x for (i, j), x in a.items()}
        wanted = {
            "both": {at: a.get(at, 0) + turned.get(at, 0) for at in a | turned},
            "square": product(a, a),
            "gram": product(turned, a),
            "tall": a | {(i + n, j): x for (i, j), x in turned.items()},
            "wide": a | {(i, j + n): x * x for (i, j), x in a.items()},
            "rolled": {(k, i, j - 5): x for (i, j, k), x in cube.items() if 5 <= j < n - 1},
        }
        program = """mesh x=2, y=2
            input a: sparse f64[n, n]
            input cube: sparse i64[n, n, n] on [_, y, x]
            both = a + transpose(a)
            square = a @ a
            gram = matmul(a, a, transpose_a=true) on [y, x]
            tall = concat(a, transpose(a))
            wide = concat(a, a * a, axis=1)
            rolled = transpose(slice(cube, 1, 5, -1), perm=[2, 0, 1])
            total = reduce_sum(cube)
            output both, square, gram, tall, wide, rolled, total"""
        outputs = " ".join(f"-o {name}={name}.tns" for name in wanted)
        self.spmx(4, program, f"a=a.tns cube=cube.tns --dim n={n} {outputs} -o total=total.npy")
        for name, entries in wanted.items():
            self.assertEqual(self.read(f"{name}.tns"), entries, name)
        self.assertEqual(self.array("total.npy"), sum(cube.values()))

    def test_product_with_rows_of_every_length(self) -> None:
        """Each way of sorting a row's columns has a range of lengths, given so many distinct columns."""
        k, n = 30_000, 2_000_000
        rows = np.repeat(np.arange(16), [0, 1, 2, 3, 5, 9, 17, 40, 90, 200, 500, 1500, 4000, 9000, 0, 20_000])
        a = scipy.sparse.csr_matrix(
            (np.ones(rows.size), (rows, self.random.integers(k, size=rows.size))), (16, k)
        )
        places = self.random.integers([k, n], size=(10 * k, 2)).T
        b = scipy.sparse.csr_matrix((self.random.integers(1, 9, 10 * k) / 4, tuple(places)), (k, n))
        scipy.sparse.save_npz(self.folder / "a.npz", a, compressed=False)
        scipy.sparse.save_npz(self.folder / "b.npz", b, compressed=False)
        program = "input a: sparse f32[m, k]\ninput b: sparse f32[k, n]\ny = a @ b\noutput y"
        want = (a @ b).sorted_indices()
        for threads in (1, 2):
            self.spmx(1, program, f"a=a.npz b=b.npz -o y=y.npz --threads {threads} --steps 2")
            got = scipy.sparse.load_npz(self.folder / "y.npz").tocsr()
            for part in ("indptr", "indices", "data"):
                np.testing.assert_array_equal(getattr(got, part), getattr(want, part))

    def test_only_the_values_of_named_rows_travel(self) -> None:
        """Rank 0 names one of rank 1's rows many times, and the patterns are constant."""
        self.write("a.tns", {(i, 70): 1 for i in range(50)})
        self.write("b.tns", {(i, j): 1 for i in (10, 70, 80) for j in range(2000)})
        program = """const a: sparse f64[100, 100] on [x, _]
            const b: sparse f64[100, 2000] on [x, _]
            input scale: f64[]
            y = a @ (b * scale)
            output y"""
        self.spmx(2, program, "a=a.tns b=b.tns scale=fill:3 -o y=y.tns --stats stats.json --steps 2")
        self.assertEqual(Counter(self.read("y.tns").values()), {3: 50 * 2000})
        exchanged = self.json("stats.json")["bytes_exchanged"]
        self.assertIn(exchanged - 2000 * 8, range(200))

    def test_a_constant_pattern_moves_its_values_only(self) -> None:
        a = {(i, j): i + j / 64 for i in range(60) for j in range(i % 3, 60, 3)}
        self.write("a.tns", a)
        program = """const a: sparse f64[60, 60] on [x, _]
            input scale: f64[]
            scaled = a * scale on [x, _]
            y = transpose(scaled) on [x, _]
            output y"""
        self.spmx(3, program, "a=a.tns scale=fill:2 -o y=y.tns --stats stats.json")
        self.assertEqual(self.read("y.tns"), {(j, i): 2 * x for (i, j), x in a.items()})
        crossing = sum(i // 20 != j // 20 for i, j in a)
        self.assertIn(self.json("stats.json")["bytes_exchanged"] - 8 * crossing, range(100))

    def test_a_replica_that_sends_only_some_of_its_values(self) -> None:
        """The ranks with x = 0 have whole rows, and need to send only the first column."""
        a = np.zeros((2, 100_000))
        a[:, 0], a[:, 50_000:] = 1, self.random.random((2, 50_000))
        scipy.sparse.save_npz(self.folder / "a.npz", scipy.sparse.csr_matrix(a))
        program = """const a: sparse f64[2, 100000] on [y, _]
            input s: f64[]
            scaled = a * s on [y, _]
            cut = scaled on [_, x.y]
            output cut"""
        self.spmx(4, program, "--mesh x=2,y=2 a=a.npz s=2 -o cut=cut.npz")
        np.testing.assert_array_equal(scipy.sparse.load_npz(self.folder / "cut.npz").toarray(), 2 * a)

    def test_absent_entries_take_no_part(self) -> None:
        self.write("a.tns", {(0, 0): 6, (1, 1): 0})
        np.save(self.folder / "d.npy", np.array([[2, np.inf], [0, 3]]))
        np.save(self.folder / "k.npy", np.array([[-4, 0], [0, 3]]))
        program = """input a: sparse f64[2, 2]
            input d: f64[2, 2]
            input k: i64[2, 2]
            y = concat(d * a, a / d, cast(cast(a, "i64") % k, "f64"), axis=1)
            output y"""
        self.spmx(1, program, "a=a.tns d=d.npy k=k.npy -o y=y.tns")
        self.assertEqual(
            self.read("y.tns"), {(0, 0): 12, (0, 2): 3, (0, 4): -2, (1, 1): 0, (1, 3): 0, (1, 5): 0}
        )

    def test_sizes_that_multiply_past_64_bits(self) -> None:
        self.write("a.tns", {(0, 5): 9e25})
        program = "input a: sparse f64[n, n]\ny = reduce_sum(a) / (n * n)\noutput y"
        arguments = f"a=a.tns --dim n={6 * 10**12} -o y=y.npy"
        self.spmx(1, program, arguments)
        self.assertAlmostEqual(float(self.array("y.npy")), 2.5)
        self.assertIn("overflow", self.spmx(1, program.replace("n * n", "n * n % 7"), arguments, status=1))

    def test_a_product_with_more_batches_than_its_mask_falls_back(self) -> None:
        program = """input m: sparse f32[4, 5]
            input a: f32[3, 4, 2]
            input b: f32[2, 5]
            y = m * (a @ b)
            output y"""
        self.assertIn(
            "--no-densify", self.spmx(1, program, "m=random:density=0.5 a=fill:1 b=fill:1", status=1)
        )

    def test_an_empty_sum_and_rows_that_two_ops_read(self) -> None:
        program = """const wide: f32[3, 5000]
            input none: f32[0, 3]
            input t: f32[4, 2]
            input i: i64[3]
            empty = einsum("ij,jk->k", none, wide)
            rows = concat(embedding_lookup(t, i), axis=1)
            both = concat(slice(t, 0, 0, 3), scatter_add(rows, i, slice(t, 0, 1, 4)), axis=1)
            output empty, rows, both"""
        sources = "wide=fill:1 none=fill:1 t=fill:2 i=fill:1"
        self.spmx(1, program, f"{sources} -o empty=empty.npy -o rows=rows.npy -o both=both.npy")
        self.assertEqual(self.array("empty.npy").tolist(), [0] * 5000)
        self.assertEqual(self.array("rows.npy").tolist(), [[2, 2]] * 3)
        self.assertEqual(self.array("both.npy").tolist(), [[2, 2, 2, 2], [2, 2, 8, 8], [2, 2, 2, 2]])

    def test_errors(self) -> None:
        self.write("ids.tns", {(0, 0): 300})
        np.save(self.folder / "s.npy", np.array(["a|b", "c|d||e"]))
        for expression, words in {
            "1 - ids": "pattern.*to_dense",
            "concat(ids, to_dense(ids))": "pattern.*to_dense",
            "maximum(ids, 0)": "pattern.*to_dense",
            "embedding_bag(to_dense(eye(1)), hash_bucket(split(s), 1000))": "outside the table",
            "ids % 0": "zero",
            'cast(ids, "u8")': "300",
            "hash_bucket(s, 0)": "buckets must be at least 1",
            'hash_bucket(s, 5, hash="md5")': "md5",
            f"to_dense(split(concat({', '.join('s' * 500)})))": "memory.*width",
            'split(s, sep="")': "sep must not be empty",
            "hash_bucket(split(s, width=2), 5)": "string 1 .* 3 pieces",
        }.items():
            with self.subTest(expression):
                program = f"input ids: sparse i32[2, 2]\ninput s: str[2]\ny = {expression}\noutput y"
                self.assertRegex(
                    self.spmx(1, program, "ids=ids.tns s=s.npy", status=1), f"p.spmx:3: .*{words}"
                )


if __name__ == "__main__":
    unittest.main()
