#!/usr/bin/python3 -B
"""The examples that aggregate or sample neighbours, on files such as a user has, against SciPy and NumPy."""

import unittest

import numpy as np
import scipy.io
import scipy.sparse
from job import SOURCE, JobTest
from scipy.sparse import csgraph

NODES = 210
FILES = "links=links.mtx feat=feat.npy labels=labels.npy train=train.npy test=test.npy --dim c=3"


def relu(x):
    return np.maximum(x, 0)


class AggregateExamplesTest(JobTest):
    def example(self, ranks, name, arguments, more=""):
        program = (SOURCE / "examples" / f"{name}.spmx").read_text() + more
        self.assertEqual(self.spmx(ranks, program, arguments), "")

    def roads(self):
        """A long path in no order, random roads among other nodes, and some nodes with none."""
        order = self.random.permutation(NODES)
        ends = np.hstack([[order[:60], order[1:61]], self.random.choice(order[50:190], (2, 150))])
        roads = scipy.sparse.csr_matrix((self.random.random(210) + 0.1, tuple(ends)), (NODES, NODES))
        return roads, order[0]

    def test_levels_of_an_edge_list(self):
        roads, source = self.roads()
        np.savetxt(self.folder / "links.txt", np.transpose(roads.nonzero()), "%d")
        arguments = f"links=links.txt --dim n={NODES} --dim source={source} --until done -o level=level.npy"
        self.example(3, "breadth_first_search", arguments)
        levels = csgraph.shortest_path(roads, unweighted=True, indices=source)
        self.assertTrue(np.isinf(levels).any())
        np.testing.assert_array_equal(self.array("level.npy"), np.nan_to_num(levels, posinf=-1))

    def test_shortest_paths_with_negative_lengths(self):
        roads, source = self.roads()
        # A difference of heights makes some roads negative, and no cycle.
        roads, heights = roads.tocoo(), self.random.random(NODES)
        roads.data += heights[roads.col] - heights[roads.row]
        self.assertLess(roads.data.min(), 0)
        scipy.io.mmwrite(self.folder / "roads.mtx", roads)
        arguments = f"roads=roads.mtx --dim source={source} --until done --steps {NODES} -o distance=d.npy"
        self.example(3, "shortest_paths", arguments)
        distances = csgraph.bellman_ford(roads.tocsr(), indices=source)
        np.testing.assert_allclose(self.array("d.npy"), distances, atol=1e-12)

    def test_components_are_named_by_their_lowest_nodes(self):
        roads, _ = self.roads()
        scipy.sparse.save_npz(self.folder / "links.npz", roads)
        outputs = "-o label=label.npy -o components=count.npy"
        self.example(3, "connected_components", f"links=links.npz --until done {outputs}")
        count, components = csgraph.connected_components(roads, connection="weak")
        lowest = np.unique(components, return_index=True)[1]
        np.testing.assert_array_equal(self.array("label.npy"), lowest[components])
        self.assertEqual(self.array("count.npy"), count)

    def communities(self):
        """Three of them. No node has over ten neighbours, so a sample has them all, and the last has none."""
        labels, links = np.arange(NODES) % 3, np.zeros((NODES, NODES), bool)
        for _ in range(5):
            links[np.arange(NODES), self.random.permutation(NODES // 3).repeat(3) * 3 + labels] = True
        links[-1] = links[:, -1] = False
        links |= links.T
        feat = (self.random.normal(size=(NODES, 6)) + np.eye(6)[labels]).astype(np.float32)
        scipy.io.mmwrite(self.folder / "links.mtx", scipy.sparse.coo_matrix(links * 1.0))
        for name, x in {
            "feat": feat,
            "labels": labels,
            "train": range(120),
            "test": range(120, NODES),
        }.items():
            np.save(self.folder / f"{name}.npy", x)
        self.assertLess((feat[:, :3].argmax(1) == labels).mean(), 0.7)
        return links, feat

    def train(self, name, arguments, logits, weights):
        """Returns the logits of the last step, and the weights that it read."""
        more = f"logits = {logits}\noutput logits\n"
        more += "".join(f"old_{w} = {w} + 0\noutput old_{w}\n" for w in weights)
        names = ["logits", *(f"old_{w}" for w in weights)]
        outputs = " ".join(f"-o {name}={name}.npy" for name in [*names, "accuracy"])
        self.example(2, name, f"{FILES} {arguments} {outputs}", more)
        self.assertGreater(self.array("accuracy.npy"), 0.85)
        return [self.array(f"{name}.npy") for name in names]

    def test_graphsage_with_max_aggregation(self):
        links, feat = self.communities()
        names = [f"{name}{i}" for i in (1, 2) for name in ("pool", "own", "near")]
        logits, *weights = self.train("graphsage_max", "--steps 40", "sage(0)", names)

        def layer(x, pool, own, near):
            return x @ own + np.array([relu(x[row] @ pool).max(0, initial=0) for row in links]) @ near

        np.testing.assert_allclose(logits, layer(relu(layer(feat, *weights[:3])), *weights[3:]), atol=1e-4)

    def test_graphsage_on_sampled_batches(self):
        links, feat = self.communities()
        arguments, names = "--batch b=32 --epochs 10 --shuffle", ["own1", "near1", "own2", "near2"]
        logits, *weights = self.train("graphsage_sampled", arguments, "sage(arange(n))", names)

        def layer(x, own, near):
            return x @ own + links @ x / np.maximum(links.sum(1, keepdims=True), 1) @ near

        np.testing.assert_allclose(logits, layer(relu(layer(feat, *weights[:2])), *weights[2:]), atol=1e-4)


if __name__ == "__main__":
    unittest.main()
