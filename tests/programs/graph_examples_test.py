#!/usr/bin/python3 -B
"""The examples of attention and of triangles, on files such as a user has, against NumPy."""

import unittest

import numpy as np
import scipy.io
import scipy.sparse
from job import SOURCE, JobTest

GAT = (SOURCE / "examples" / "gat_training.spmx").read_text()
WEIGHTS = ("w1", "near1", "far1", "w2", "near2", "far2")


def attend(edges, z, near, far):
    scores = z @ near + (z @ far).T
    attention = np.exp(np.where(scores > 0, scores, 0.2 * scores)) * edges
    return attention / attention.sum(1, keepdims=True) @ z


def gat(edges, x, w1, near1, far1, w2, near2, far2):
    heads = np.split(x @ w1, len(near1), axis=1)
    hidden = np.hstack([attend(edges, *head) for head in zip(heads, near1, far1, strict=True)])
    return attend(edges, np.where(hidden > 0, hidden, np.expm1(hidden)) @ w2, near2, far2)


class GraphExamplesTest(JobTest):
    def communities(self, n=150, classes=3):
        """A node's own word tells its class less than half of the time. The last node has no edge."""
        labels = self.random.integers(classes, size=n)
        links = np.triu(self.random.random((n, n)) < np.where(labels == labels[:, None], 0.25, 0.004), 1)
        links[:, -1] = False
        links = links | links.T
        words = np.where(self.random.random(n) < 0.25, labels, self.random.integers(classes, size=n))
        feat = np.eye(classes)[words]
        scipy.io.mmwrite(self.folder / "links.mtx", scipy.sparse.coo_matrix(links * 1.0))
        for name, value in dict(feat=feat, labels=labels, train=np.arange(60), test=np.arange(60, n)).items():
            np.save(self.folder / f"{name}.npy", value)
        sources = "links=links.mtx feat=feat.npy labels=labels.npy train=train.npy test=test.npy"
        return links, feat, labels, f"{sources} --dim c={classes}"

    def test_the_gat_learns_from_the_graph(self):
        *_, sources = self.communities()
        self.spmx(1, GAT, f"{sources} --steps 200 --log log.csv")
        _, loss, accuracy = np.loadtxt(self.folder / "log.csv", delimiter=",", skiprows=1).T
        self.assertLess(loss[-20:].mean(), 0.9 * loss[:20].mean())
        self.assertGreater(accuracy[-1], 0.85)

    def test_the_gat_is_the_paper_s_model(self):
        """The logits of a step come from the weights that the step before left."""
        links, feat, _, sources = self.communities()
        program = f"{GAT}logits = gat(0)\noutput logits, {', '.join(WEIGHTS)}"
        files = "".join(f" -o {name}={name}{{step}}.npy" for name in ("logits", *WEIGHTS))
        self.spmx(3, program, f"{sources} --steps 2{files}")
        weights = [self.array(f"{name}0.npy").astype(np.float64) for name in WEIGHTS]
        expected = gat(links + np.eye(len(links)), feat, *weights)
        np.testing.assert_allclose(self.array("logits1.npy"), expected, atol=1e-5)

    def test_triangles_of_an_edge_list_with_loops_repeats_and_both_directions(self):
        n = 40
        pairs = np.vstack([self.random.integers(n - 2, size=(250, 2)), [[3, 3], [0, n - 1], [n - 1, 0]]])
        np.savetxt(self.folder / "links.edges", pairs, "%d")
        program = (SOURCE / "examples" / "triangles.spmx").read_text()
        self.spmx(3, program, "links=links.edges -o triangles=t.npy -o clustering=c.npy")
        near = [set() for _ in range(n)]
        for a, b in pairs[pairs[:, 0] != pairs[:, 1]]:
            near[a].add(b)
            near[b].add(a)
        closed = np.array([sum(len(own & near[other]) for other in own) for own in near])
        possible = [max(len(own) * (len(own) - 1), 1) for own in near]
        self.assertGreater(closed.sum(), 0)
        self.assertEqual(self.array("t.npy"), closed.sum() / 6)
        np.testing.assert_allclose(self.array("c.npy"), closed / possible)


if __name__ == "__main__":
    unittest.main()
