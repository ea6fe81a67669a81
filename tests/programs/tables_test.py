#!/usr/bin/python3 -B
"""Lookups and bags of sparse tables and of 8-bit tables."""

import re
import unittest

import numpy as np
import scipy.sparse
from gathers import GatherTest, evaluate

READS = ["embedding_lookup(t, ids)", 'embedding_bag(t, ids, combiner="max")', "embedding_bag(t, bags)"]
READS += [f'embedding_bag(t, ids, w, combiner="{combiner}")' for combiner in ("sum", "mean", "sqrtn")]


def quantize(t):
    least, span = t.min(1, keepdims=True), np.ptp(t, 1, keepdims=True)
    levels = np.rint((t - least) * (np.float32(255) / (span + np.float32(1e-8))))
    return np.hstack([levels.astype(np.uint8), np.hstack([span / np.float32(255), least]).view(np.uint8)])


def dequantize(q):
    step, least = q[:, -8:].copy().view(np.float32).T.astype(float)
    return q[:, :-8] * step[:, None] + least[:, None]


class TablesTest(GatherTest):
    def ids(self, rows):
        ids = self.random.integers(-1, rows, (5, 4))
        ids[2] = -1
        return {"ids": ids, "bags": ids[::-1], "w": self.random.random((5, 4)) + 0.5}

    def test_sparse_tables(self):
        values = self.matrices(t=(9, 5)) | self.ids(9)
        cases = [(text, evaluate(text, values)) for text in [*READS, "embedding_bag(t, take(ids, 0))"]]
        cases.append(('embedding_lookup(cast(t, "f16"), 3)', values["t"][3].astype(np.float16)))
        counts = evaluate('embedding_bag(t != 0, ids, combiner="sum")', values)
        cases.append(('embedding_bag(cast(pattern(t), "i32"), ids, combiner="sum")', counts))
        self.check(values, cases + self.gradients(READS, values, "tw", "t"), ["t", "bags"])

    def test_gradient_by_a_constant_table_at_constant_ids(self):
        """Each rank has other rows of the table, under a pattern that is constant."""
        t, ids, w = self.matrices(t=(9, 5))["t"], self.random.permutation(9), self.random.random((9, 5))
        for name, x in {"t": t, "ids": ids, "w": w}.items():
            np.save(self.folder / f"{name}.npy", x)
        program = """const t: sparse f64[9, 5] on [x, _]
            const ids: i64[9] on [x]
            input w: f64[9, 5] on [x, _]
            d = to_dense(grad(reduce_sum(w * embedding_lookup(t, ids)), t))
            output d"""
        self.spmx(3, program, "t=t.npy ids=ids.npy w=w.npy -o d=d.npy")
        np.testing.assert_array_equal(self.array("d.npy")[ids], w * (t[ids] != 0))

    def test_a_vast_sparse_table_costs_the_rows_that_are_named(self):
        rows = 10**12
        table = scipy.sparse.coo_matrix(([1.0, 2, 3], ([7, 7, rows - 1], [0, 2, 2])), (rows, 3))
        scipy.sparse.save_npz(self.folder / "t.npz", table)
        np.save(self.folder / "ids.npy", [[rows - 1, 7, 5], [7, -1, 7]])
        program = """const t: sparse f64[r, w]
            input ids: i64[b, l]
            y = embedding_bag(t, ids, combiner="sum")
            d = grad(reduce_sum(y), t)
            output y, d"""
        self.spmx(3, program, "t=t.npz ids=ids.npy -o y=y.npy -o d=d.npz")
        np.testing.assert_equal(self.array("y.npy"), [[1, 0, 5], [2, 0, 4]])
        np.testing.assert_equal(self.array("d.npz")["data"], [3, 3, 1])

    def test_8_bit_tables(self):
        for width in (3, 37):
            values = self.ids(9) | {"whole": self.random.normal(size=(9, width)).astype(np.float32)}
            values["whole"][4] = 7
            values |= {"q": quantize(values["whole"]), "w": values["w"].astype(np.float32)}
            known = values | {"t": dequantize(values["q"]), "w": values["w"].astype(float)}
            texts = [*READS, "take(t, ids)", "t", "take(t, 1, axis=1)"]
            cases = [(text, evaluate(text, known)) for text in texts] + self.gradients(READS, known, "w")
            cases = [(re.sub(r"\bt\b", "dequantize_rows(q)", text), x) for text, x in cases]
            self.check(values, [*cases, ("quantize_rows(whole)", values["q"])], ["bags"], tolerance=1e-4)

    def test_8_bit_rows_travel_and_stay_as_bytes(self):
        rows, width, named = 400_000, 120, 300
        np.save(self.folder / "ids.npy", np.arange(named)[::-1] * (rows // named))
        program = f"""const q: u8[{rows}, {width + 8}] on [x, _]
            input ids: i64[{named}] on [x]
            t = dequantize_rows(q) on [x, _]
            y = embedding_lookup(t, ids)
            output y"""
        self.spmx(2, program, "q=fill:1 ids=ids.npy --stats s.json")
        self.assertIn(self.json("s.json")["bytes_exchanged"], range(250 * (width + 8), named * (width + 16)))
        plan = self.explain(program, "q=fill:1 ids=ids.npy")
        self.assertIn("quantized_rows", plan)
        self.assertNotIn(f"f32[{rows}", plan)

    def test_refusals(self):
        for text, message in {
            "quantize_rows(i)": "must be a matrix of f32",
            'dequantize_rows(cast(to_dense(s), "u8"))': "must be a dense u8[rows, width + 8]",
            "embedding_lookup(s, i + 3)": "id 4",
            "embedding_lookup(dequantize_rows(quantize_rows(to_dense(s))), i + 3)": "id 4",
            'embedding_lookup(cast(s, "i32"), i)': "as if they were id 0",
        }.items():
            program = f"input s: sparse f32[4, 4]\ninput i: i32[3]\ny = {text}\noutput y"
            self.assertIn(message, self.spmx(1, program, "s=random:density=0.5,low=0 i=fill:1", status=1))


if __name__ == "__main__":
    unittest.main()
