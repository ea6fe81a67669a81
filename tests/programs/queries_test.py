#!/usr/bin/python3 -B
"""The ops that send queries to owners: from_coords, index_of and sample_neighbours."""

import itertools
import unittest

import numpy as np
import scipy.sparse
import scipy.stats
from gathers import GatherTest


def first_places(vocabulary, keys):
    places = {word: i for i, word in reversed(list(enumerate(vocabulary.tolist())))}
    return np.array([places.get(key, -1) for key in keys.ravel().tolist()]).reshape(keys.shape)


class QueriesTest(GatherTest):
    def save(self, **arrays):
        for name, x in arrays.items():
            np.save(self.folder / f"{name}.npy", x)

    def test_coordinates_add_up_and_pass_gradients_back(self):
        coords = self.random.integers(-1, [3, 2, 4], (60, 3))
        values = self.reals(v=60, w=(3, 2, 4)) | {"coords": coords, "i": self.random.integers(-9, 9, 60)}
        kept = (coords >= 0).all(1)

        def summed(x):
            dense = np.zeros((3, 2, 4), x.dtype)
            np.add.at(dense, tuple(coords[kept].T), x[kept])
            return dense

        made = "from_coords(coords, {}, [3, 2, 4])".format
        slopes = (2 * summed(values["v"]) * values["w"])[tuple(coords.T)] * kept
        cases = [(f"to_dense({made(name)})", summed(values[name])) for name in "vi"]
        cases += [
            (f"grad(reduce_sum({made('v')} * {made('v')} * w), v)", slopes),
            (
                "to_dense(from_coords(slice(coords, 0, 0, 0), slice(v, 0, 0, 0), [3, 2, 4]))",
                np.zeros((3, 2, 4)),
            ),
        ]
        self.check(values, cases)

    def test_strings_at_coordinates(self):
        places = self.random.permutation(35)[:20]
        words, dense = places.astype(str), np.full(35, "", "U2")
        dense[places] = words
        values = {"coords": np.stack(np.divmod(places, 5), 1).astype(np.int32), "words": words}
        self.check(values, [("to_dense(from_coords(coords, words, [7, 5]))", dense.reshape(7, 5))])

    def test_coordinates_of_a_huge_shape(self):
        self.save(coords=np.array([[2**40 - 1, 5], [0, 2**39], [2**40 - 1, 5]]), v=np.array([1.0, 2, 4]))
        program = (
            f"input coords: i64[3, 2]\ninput v: f64[3]\na = from_coords(coords, v, [{2**40}, {2**40}])\n"
        )
        program += "d = grad(reduce_sum(a * a), v)\noutput d"
        self.spmx(3, program, "coords=coords.npy v=v.npy -o d=d.npy")
        np.testing.assert_array_equal(self.array("d.npy"), [10, 4, 10])

    def test_constant_operands_are_planned_once(self):
        self.save(coords=self.random.integers(0, 900, (40000, 2)))
        head = "const coords: i64[40000, 2]\ninput v: f32[40000]\nids = reshape(coords, [80000])\n"
        for text, work, planning in [
            ("from_coords(coords, v, [900, 900])", "add up values", ["queries", "make pattern"]),
            ('index_of(ids, cast(v, "i64"))', "look up keys", ["index vocabulary"]),
            ("sample_neighbours(eye(900), ids, 2)", "sample neighbours", ["queries"]),
        ]:
            self.spmx(3, f"{head}y = {text}\noutput y", "coords=coords.npy v=random: --trace p.json")
            steps = (self.folder / "p.json").read_text()
            self.assertIn(work, steps)
            for words in planning:
                self.assertNotIn(words, steps)

    def test_first_places_in_small_and_large_vocabularies(self):
        for size in 0, 20, 50000:
            numbers = self.random.integers(-size, size + 1, size) << 33
            keys = self.random.integers(-size - 2, size + 2, (70, 9)) << 33
            keys[:, 0] = 0
            words, names = (np.char.strip(x.astype(str), "0") for x in (numbers, keys))
            some = self.random.integers(-1, 30, (7, 9), np.int32)
            values = {"numbers": numbers, "keys": keys, "words": words, "names": names, "some": some}
            cases = [
                ("index_of(numbers, keys)", first_places(numbers, keys)),
                ("index_of(words, names)", first_places(words, names)),
                ("to_dense(index_of(words, to_sparse(names)))", first_places(words, names) * (names != "")),
                (
                    f"to_dense(index_of(arange({size}) % 25, some))",
                    first_places(np.arange(size) % 25, some) * (some >= 0),
                ),
            ]
            self.check(values, cases, ["some"])

    def samples(self, ranks, layouts, arguments=""):
        program = (
            f"{layouts[0]} a: sparse f32[40, 50]{layouts[1]}\n{layouts[0]} ids: i32[41, 60]{layouts[2]}\n"
        )
        program += "x = sample_neighbours(a, ids, 5)\ny = sample_neighbours(a, ids, 5)\n"
        program += (
            "one = sample_neighbours(a, 39, 64)\nnone = sample_neighbours(a, ids, 0)\noutput x, y, one, none"
        )
        outputs = "-o x=x{step}.npy -o y=y.npy -o one=one.npy -o none=none.npy"
        self.spmx(ranks, program, f"a=a.npz ids=ids.npy --steps 2 {outputs} {arguments}")
        self.assertEqual(self.array("none.npy").shape, (41, 60, 0))
        return [self.array(f"{name}.npy") for name in ("x0", "x1", "y", "one")]

    def test_samples_are_neighbours_and_do_not_depend_on_the_mesh(self):
        rows = [self.random.permutation(50)[:degree] for degree in range(40)]
        a = scipy.sparse.csr_matrix(
            (np.ones(780), np.concatenate(rows), np.cumsum([0, *range(40)])), (40, 50)
        )
        scipy.sparse.save_npz(self.folder / "a.npz", a)
        ids = np.arange(-1, 40, dtype=np.int32).repeat(60).reshape(41, 60)
        self.save(ids=ids)
        alone = first, second, other, one = self.samples(1, ["const", "", ""])
        for row, picks in zip(ids.flat, first.reshape(-1, 5), strict=True):
            count = np.clip(row, 0, 5)
            self.assertEqual(len(set(picks[:count]) & set(rows[row])), count)
            self.assertTrue((picks[count:] == -1).all())
        self.assertEqual(sorted(one), [-1] * 25 + sorted(rows[39]))
        for x in first, second[:, ::-1], other, self.samples(1, ["const", "", ""], "--seed 1")[1]:
            self.assertLess((x == second)[10:].mean(), 0.1)
        for ranks, layouts, arguments in [
            (3, ["input", "", ""], "--threads 2"),
            (4, ["const", " on [x, y]", " on [_, x]"], "--mesh x=2,y=2"),
            (4, ["input", " on [_, y]", " on [y, x]"], "--mesh x=2,y=2"),
        ]:
            for got, expected in zip(self.samples(ranks, layouts, arguments), alone, strict=True):
                np.testing.assert_array_equal(got, expected)

    def test_every_ordered_sample_is_equally_likely(self):
        program = "a = to_sparse(reshape(arange(7), [1, 7]))\n"
        program += "x = sample_neighbours(a, arange(60000) * 0, 3)\noutput x"
        self.spmx(1, program, "-o x=x.npy")
        samples, counts = np.unique(self.array("x.npy"), axis=0, return_counts=True)
        np.testing.assert_array_equal(samples, list(itertools.permutations(range(1, 7), 3)))
        self.assertGreater(scipy.stats.chisquare(counts).pvalue, 1e-4)

    def test_only_the_samples_of_a_hub_travel(self):
        program = "a = to_sparse(reshape(arange(300000), [3, 100000]))\ninput ids: i64[12]\n"
        self.save(ids=np.arange(12) % 3)
        program += "cut = a on [x, _]\nx = sample_neighbours(cut, ids, 4)\noutput x"
        self.spmx(3, program, "ids=ids.npy --stats s.json")
        self.assertLess(0, self.json("s.json")["bytes_exchanged"])
        self.assertLessEqual(self.json("s.json")["bytes_exchanged"], 12 * (12 + 4 * 8))

    def test_bad_operands(self):
        self.save(c=np.array([[0, 1], [9, -1], [1, 3]]), s=np.array(["a", "b", "c"]))
        head = "input c: i64[3, 2]\ninput s: str[3]\n"
        for ranks, text, words in [
            (3, "from_coords(c, arange(3), [2, 3])", "row 2 of coords (counted from 0) is [1, 3], outside"),
            (1, "from_coords(c * 0, s, [2, 3])", "[0, 0] (counted from 0) is given twice"),
            (1, "from_coords(transpose(c), arange(3), [9, 9])", "transpose() turns them"),
            (1, "from_coords(c, arange(4), [9, 9])", "one for each row of coords"),
            (1, "from_coords(c, arange(3), [9])", "a sparse tensor has rank 2 to 5"),
            (1, "index_of(s, c)", "the keys must be strings"),
            (3, "sample_neighbours(eye(9), c, 2)", "id 9"),
            (1, "sample_neighbours(eye(10), c, -2)", "k must be from 0"),
        ]:
            self.assertIn(words, self.spmx(ranks, f"{head}y = {text}\noutput y", "c=c.npy s=s.npy", status=1))


if __name__ == "__main__":
    unittest.main()
