#!/usr/bin/python3 -B
"""Runs each example by the command in its first lines, and checks that it does what it says."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import scipy.sparse
from job import BUILD, QUICK, SOURCE

EXAMPLES = SOURCE / "examples"
# An example reads the files of another if its first lines name that one in these words.
NEEDS = re.compile(r"(\w+\.spmx) makes|commands of (\w+\.spmx)")


def header_of(name):
    return re.match(r"(#.*\n)+", (EXAMPLES / name).read_text())[0]


def commands_of(name):
    return "\n".join(re.findall(r"^#   (.*)", header_of(name), re.MULTILINE))


class ExamplesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        shutil.copytree(EXAMPLES, cls.folder / "examples", copy_function=shutil.copyfile)
        (cls.folder / "examples").chmod(0o755)

    @classmethod
    def shell(cls, command):
        environment = QUICK | {"PATH": f"{BUILD}:{os.environ['PATH']}", "MPIEXEC_TIMEOUT": "300"}
        job = subprocess.run(
            ["bash", "-ec", command], cwd=cls.folder, env=environment, capture_output=True, text=True
        )
        assert job.returncode == 0 and "warning" not in job.stderr, job.stderr
        return job.stdout

    @classmethod
    @functools.cache
    def summary(cls, name):
        """What the example's commands print, after those of the examples that it needs have run."""
        for makes, precedes in NEEDS.findall(header_of(name).replace("\n#", "")):
            cls.summary(makes or precedes)
        return cls.shell(commands_of(name))

    def scalar(self, name, output):
        return float(re.findall(rf"^{output}: \S+ = (\S+)", self.summary(name), re.MULTILINE)[-1])

    def example(self, name, *files):
        """Runs it with the names that `files` start with as further outputs, and returns their values."""
        text = (EXAMPLES / name).read_text()
        outputs = re.findall(r"\w+", " ".join(re.findall(r"^output (.*)", text, re.MULTILINE)))
        names = [file.split(".")[0] for file in files]
        more = "".join(f"output {name}\n" for name in names if name not in outputs)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / name).write_text(text + more)
        command = commands_of(name).replace(f"examples/{name}", str(folder / name))
        self.shell(command + "".join(f" -o {f.split('.')[0]}={folder / f}" for f in files))
        return [
            scipy.sparse.load_npz(folder / f).tocsr() if f.endswith(".npz") else np.load(folder / f)
            for f in files
        ]

    def test_commands_run_as_they_stand(self):
        for path in sorted(EXAMPLES.glob("*.spmx")):
            with self.subTest(path.name):
                if "farmhash" in path.read_text() and os.environ.get("SPMX_FARMHASH") == "no":
                    self.skipTest("this build has no FarmHash")
                summary = self.summary(path.name)
                first = re.search(r"^output (\w+)", path.read_text(), re.MULTILINE)[1]
                saved = re.search(rf"-o {first}=(\S+)", commands_of(path.name))
                self.assertTrue((self.folder / saved[1]).stat().st_size if saved else first in summary)
                self.assertNotRegex(summary.lower(), r"\b(nan|inf)\b")

    def test_pagerank_is_the_walk_s_fixed_point(self):
        links, rank = self.example("pagerank.spmx", "links.npz", "rank.npy")
        degrees = np.ravel(links.sum(1))
        passed_on = links.T @ (rank / np.maximum(degrees, 1)) + rank[degrees == 0].sum() / rank.size
        np.testing.assert_allclose(rank, 0.85 * passed_on + 0.15 / rank.size, rtol=1e-6)

    def test_attention(self):
        links, x, wq, wk, wv, y = self.example(
            "attention.spmx", *"links.npz x.npy wq.npy wk.npy wv.npy y.npy".split()
        )
        for node in range(0, len(x), 37):
            near = x[np.union1d(links[node].indices, [node])].astype(np.float64)
            weights = np.exp(near @ wk @ (x[node] @ wq) / 4)
            np.testing.assert_allclose(y[node], weights @ near @ wv / weights.sum(), atol=1e-4)

    def test_graphsage(self):
        links, x, w1, w2, got = self.example(
            "graphsage.spmx", *"links.npz x.npy w1.npy w2.npy embeddings.npy".split()
        )
        edges = (links + links.T).sign().astype(np.float64)

        def layer(h, w):
            return np.hstack([h, edges @ h / np.maximum(np.asarray(edges.sum(1)), 1)]) @ w

        z = layer(np.maximum(layer(x, w1), 0), w2)
        np.testing.assert_allclose(got, z / np.linalg.norm(z, axis=1, keepdims=True), atol=1e-4)

    def test_conjugate_gradients_solve_the_system(self):
        a, b, x = self.example("conjugate_gradients.spmx", "a.npz", "b.npy", "x.npy")
        np.testing.assert_allclose(a @ x, b, atol=1e-8)

    def test_graph_networks_find_the_planted_communities(self):
        """The features alone give two nodes in five."""
        for name in "gcn_training.spmx", "appnp.spmx":
            self.assertGreater(self.scalar(name, "accuracy"), 0.85, name)

    def test_link_prediction_finds_held_out_edges(self):
        self.assertGreater(self.scalar("link_prediction.spmx", "accuracy"), 0.65)

    def test_the_served_dlrm_recommends_the_items_that_are_clicked(self):
        """Of the 100 items, those with small numbers are."""
        self.summary("dlrm_serving.spmx")
        best = np.loadtxt(self.folder / "best.csv", quotechar='"')
        self.assertEqual(len(set(best)), 10)
        self.assertLess(best.max(), 35)


if __name__ == "__main__":
    unittest.main()
