#!/usr/bin/python3 -B
"""Masked expressions, heads and sparse einsums against NumPy, under random layouts and with no fallback."""

import unittest

import numpy as np
import scipy.sparse
from gathers import NUMPY, GatherTest, evaluate

NUMPY |= {
    "pattern": lambda x: (x != 0) * 1.0,
    "exp": np.exp,
    "abs": np.abs,
    "where": lambda test, a, b: np.where(test != 0, a, b),
    "maximum": np.maximum,
    "add_n": lambda *terms: sum(terms),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "broadcast_to": np.broadcast_to,
    "einsum": np.einsum,
    "sparse_softmax": lambda x: (e := np.exp(x) * (x != 0)) / np.maximum(e.sum(-1, keepdims=True), 1e-300),
}
MASKED = [
    "a * leaky_relu(u + transpose(v))",
    "sigmoid(q @ transpose(k) / 4) * a",
    "a / (1 + abs(b) + u * u)",
    "a * (exp(a) + maximum(u, b) + where(pattern(b), 1.5, a))",
    "a * transpose(exp(q @ transpose(k) + transpose(b * u + 1)))",
    "a * add_n(to_dense(b), broadcast_to(u, [6, 6]), whole)",
    "a * (a @ b)",
    "a * tanh(transpose(a @ b) * (u + transpose(v)) / 2 + b)",
    "a * exp(matmul(b, a, true, true))",
    "a * tanh(b @ whole + whole @ b)",
    'a * tanh(einsum("ik,jk->ji", q, k))',
    "stack * exp(q @ transpose(k) + b)",
    "stack * tanh(heads @ transpose(k))",
]
HEADS = "sparse_softmax(broadcast_to(a, [2, 6, 6]) * tanh(heads @ transpose(heads, [0, 2, 1]) + exp(b) * u))"
# n by n in f32 would take 4 TB.
VAST = "a=rmat:degree=0.05 u=random: q=random: --dim n=1048576"


class MasksTest(GatherTest):
    def operands(self):
        sparse = self.matrices(a=(6, 6), b=(6, 6), stack=(2, 6, 6))
        return sparse | self.reals(
            u=(6, 1), v=(6, 1), q=(6, 3), k=(6, 3), whole=(6, 6), heads=(2, 6, 3)
        ), sparse

    def check_with_gradients(self, texts, values, sparse):
        cases = [(f"to_dense({text})", evaluate(text, values)) for text in texts]
        self.check(values, cases + self.gradients(texts, values, values, sparse), sparse, 1e-5)

    def test_values_and_gradients(self):
        values, sparse = self.operands()
        texts = [text for text in MASKED if "pattern(b)" not in text]
        self.check_with_gradients(texts, values, sparse)
        self.check(
            values,
            [(f"to_dense({text})", evaluate(text, values)) for text in MASKED if text not in texts],
            sparse,
        )

    def test_heads(self):
        values, sparse = self.operands()
        texts = [
            f"{HEADS} @ heads",
            f"{HEADS} @ q",
            "broadcast_to(a, [3, 2, 6, 6]) * u",
            "broadcast_to(a, [2, 6, 6]) + stack",
        ]
        cases = [(f"to_dense({text})", evaluate(text, values)) for text in [HEADS, *texts]]
        cases += self.gradients(texts[:2], values, ["heads", "u", "q", "b"], sparse)
        self.check(values, cases + self.gradients(texts[2:], values, values, sparse), sparse, 1e-5)

    def test_dropout_does_not_depend_on_masks_or_heads(self):
        results = []
        for edges, kept in [
            ("broadcast_to(a, [3, 9, 9])", ""),
            ("to_sparse(broadcast_to(to_dense(a), [3, 9, 9]))", ", e"),
        ]:
            program = f"""const a: sparse f32[9, 9]\ninput u: f32[3, 9, 1]\ninput x: f32[9, 2]
                e = dropout(u + transpose(u, [0, 2, 1]), 0.3)
                y = dropout({edges} * e, 0.5) @ x\noutput y{kept}"""
            self.spmx(3, program, "a=random:density=0.5 u=random: x=random: -o y=y.npy")
            results.append(self.array("y.npy"))
        np.testing.assert_allclose(*results, atol=1e-6)

    def test_what_the_mask_leaves_out_does_not_reach_a_gradient(self):
        """Outside the mask, the logarithm is of 0 or of a negative number."""
        a = np.abs(self.matrices(a=(5, 5))["a"])
        u = np.where(a.any(1, keepdims=True), 2.0, -1.0)
        loss = "reduce_sum(a * log(a * u + 0))"
        by_a = np.where(a, np.log(np.where(a, a * u, 1)) + 1, 0)
        cases = [(f"to_dense(grad({loss}, a))", by_a), (f"grad({loss}, u)", a.sum(1, keepdims=True) / u)]
        self.check({"a": a, "u": u}, cases, ["a"])

    def test_a_mask_of_ones_keeps_its_pattern_and_the_values(self):
        values, sparse = self.operands()
        texts = ["pattern(a) * b", "b * transpose(pattern(a))", "pattern(a) * (u + transpose(v))"]
        texts += [
            "broadcast_to(pattern(a), [2, 6, 6]) * tanh(heads @ transpose(k))",
            "pattern(a) * (q @ transpose(k))",
        ]
        cases = [(f"to_dense({text})", evaluate(text, values)) for text in texts]
        cases += [("to_dense(pattern(pattern(a) * b))", evaluate("pattern(a * b)", values))]
        cases += [("to_dense(pattern(pattern(a) * exp(b)))", evaluate("pattern(a)", values))]
        self.check(
            values, cases + self.gradients(texts, values, ["b", "u", "heads", "k"], sparse), sparse, 1e-5
        )

    def test_softmax_gradients_on_many_rows_of_any_length(self):
        a = self.random.normal(size=(200, 150)) * (
            self.random.random((200, 150)) < self.random.random((200, 1)) ** 4
        )
        w, v = self.reals(w=a.shape, v=a.shape).values()

        def slope(x):
            y = evaluate("sparse_softmax(x)", {"x": x})
            return y * (2 * w * y - (2 * w * y * y).sum(1, keepdims=True))

        first, move = "grad(reduce_sum(w * sparse_softmax(a) * sparse_softmax(a)), a)", 1e-6 * v * (a != 0)
        cases = [(f"to_dense({first})", slope(a))]
        cases += [(f"to_dense(grad(reduce_sum(v * {first}), a))", (slope(a + move) - slope(a - move)) / 2e-6)]
        self.check({"a": a, "w": w, "v": v}, cases, ["a"])

    def test_splitting_and_joining_heads(self):
        values = self.reals(x=(2, 1500, 3, 5))
        perms = [[0, 2, 1, 3], [2, 1, 0, 3], [1, 2, 0, 3], [2, 0, 1, 3]]
        cases = [(f"transpose(x, {perm})", values["x"].transpose(perm)) for perm in perms]
        cases += [
            ("slice(x, 2, 1, 3)", values["x"][:, :, 1:]),
            ("broadcast_to(slice(x, 2, 0, 1), [2, 1500, 4, 5])", values["x"][:, :, [0] * 4]),
        ]
        self.check(values, cases)

    def test_other_dtypes_and_ops_that_can_fail(self):
        values = {"a": np.array([[3, -1, 7], [-1, -1, -1], [-1, 5, 9]]), "u": np.array([[4], [0], [5]])}
        values["h"] = np.array([[1, 0, 2], [0, 3, 0], [4, 0, 0]], np.float16)
        cases = [("to_dense(a * (a % (u + transpose(u) * 0)))", [[9, 0, 21], [0, 0, 0], [0, 0, 36]])]
        cases += [("to_dense(a * ((u + transpose(u)) % u))", [[0, 0, 7], [0, 0, 0], [0, 0, 0]])]
        cases += [('to_dense(a * cast(to_dense(h), "i64"))', [[3, 0, 14], [0, 0, 0], [0, 0, 0]])]
        self.check(values, cases, ["a", "h"])

    def test_a_masked_sparse_product_keeps_its_pattern_and_wraps(self):
        for dtype in ("int32", "int64", "float32"):
            a = scipy.sparse.random(
                40, 40, 0.12, "csr", random_state=3, data_rvs=lambda n: self.random.integers(1, 2**20, n)
            )
            a = a.astype(dtype)
            scipy.sparse.save_npz(self.folder / "a.npz", a)
            program = f"input a: sparse {dtype[0]}{dtype[-2:]}[40, 40]\ny = a * (a @ a)\noutput y"
            self.spmx(3, program, "a=a.npz -o y=y.npz --threads 2")
            y, dense = scipy.sparse.load_npz(self.folder / "y.npz"), a.toarray()
            self.assertEqual(y.nnz, np.count_nonzero(dense * ((dense != 0) @ (dense != 0))))
            np.testing.assert_allclose(y.toarray(), dense * (dense @ dense), 1e-6 * (dtype == "float32"))

    def test_einsum(self):
        sparse = self.matrices(a=(5, 5), s=(2, 5, 3)) | {"row": np.array([[0, 1.5, 0, -1, 0.5]])}
        values = sparse | self.reals(v=5, x=(5, 3), y=(2, 3, 4), z=(5, 5))
        equations = {
            "a": ["ij->ji", "ii->i", "ij->", "ij->j"],
            "s": ["bij->jb"],
            "a, x": ["ij,jk->ik", "ji,jk->ki", "ii,ik->k", "ij,lk->ik"],
            "v, a": ["j,ij->i", "j,ij->ij"],
            "a, z": ["ij,ij->", "ij,ji->i", "ij,jj->ij"],
            "s, y": ["bij,bjk->bik", "bij,bjk->ki", "...j,cjk->...k"],
            "row, z": ["ij,ij->i"],
        }
        texts = [f'einsum("{equation}", {names})' for names in equations for equation in equations[names]]
        self.check_with_gradients(texts, values, sparse)

    def test_the_cost_is_that_of_the_entries(self):
        program = """const a: sparse f32[n, n]\ninput u: f32[n, 1]\ninput q: f32[n, 2]
            e = u + transpose(u) + q @ transpose(q)
            loss = reduce_sum(a * transpose(exp(e))) + reduce_sum(broadcast_to(a, [2, n, n]) * tanh(e))
            loss = loss + reduce_sum(einsum("ij,jk->ik", a, q)) + reduce_sum(a / (2 + sigmoid(a @ a)))
            du = grad(loss, u)\ndq = grad(loss, q)\nda = grad(loss, a)\noutput du, dq, da"""
        self.assertNotIn("warning", self.spmx(1, program, VAST))

    def test_a_hub_is_not_quadratic_in_gradients_either(self):
        n = 100_000
        spokes = scipy.sparse.coo_matrix((np.ones(n - 1), (np.zeros(n - 1), np.arange(1, n))), (n, n))
        rim = scipy.sparse.coo_matrix(([1.0], ([1], [2])), (n, n))
        scipy.sparse.save_npz(self.folder / "a.npz", spokes + rim + (spokes + rim).T)
        program = """input a: sparse f64[n, n]\ny = reduce_sum(a * (2 * (a @ a)))
            d = reduce_sum(grad(y, a))\noutput y, d"""
        self.spmx(3, program, "a=a.npz -o y=y.npy -o d=d.npy")
        self.assertEqual((self.array("y.npy"), self.array("d.npy")), (12, 36))

    def test_heads_share_their_messages(self):
        program = """const a: sparse f32[512, 512] on [x, _]\ninput z: f32[h, 512, 4] on [_, x, _]
            y = sparse_softmax(broadcast_to(a, [h, 512, 512]) * (z @ transpose(z, [0, 2, 1]))) @ z
            output y"""
        messages = []
        for heads in (1, 8):
            self.spmx(3, program, f"a=rmat: z=random: --dim h={heads} --steps 2 --stats s.json")
            messages.append(self.json("s.json")["most_messages"])
        self.assertEqual(*messages)

    def test_a_large_dense_result_warns(self):
        for text, warns in [("a + 1", True), ("to_dense(a)", False), ("a * (a + 1)", False)]:
            program = f"input a: sparse f32[8200, 8200]\ny = {text}\noutput y"
            errors = self.spmx(1, program, "a=rmat:degree=1")
            self.assertEqual(errors.count("p.spmx:2: add makes a dense f32[8200, 8200]"), warns, errors)


if __name__ == "__main__":
    unittest.main()
