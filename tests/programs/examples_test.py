#!/usr/bin/python3 -B
"""Runs each example by the command in its first lines, and checks that it does what it says."""

import os
import re
import subprocess
import unittest

import numpy as np
import scipy.sparse
from job import BUILD, QUICK, SOURCE, JobTest

EXAMPLES = SOURCE / "examples"


def command_of(path):
    found = re.search(r"^#\s+((?:mpirun|spmx) (?:.*\\\n)*.*)", path.read_text(), re.MULTILINE)
    return found[1].replace("\\\n#", "")


class ExamplesTest(JobTest):
    def example(self, name, *files):
        """Runs it with the names that `files` start with as further outputs, and returns their values."""
        (self.folder / "examples").mkdir(exist_ok=True)
        for data in EXAMPLES.glob("*.csv"):
            (self.folder / "examples" / data.name).write_bytes(data.read_bytes())
        text = (EXAMPLES / name).read_text()
        outputs = re.findall(r"\w+", " ".join(re.findall(r"^output (.*)", text, re.MULTILINE)))
        names = [file.split(".")[0] for file in files]
        more = "".join(f"output {name}\n" for name in names if name not in outputs)
        (self.folder / "examples" / name).write_text(text + more)
        command = command_of(EXAMPLES / name) + "".join(f" -o {f.split('.')[0]}={f}" for f in files)
        self.shell(command, self.folder)
        return [
            scipy.sparse.load_npz(self.folder / f).tocsr() if f.endswith(".npz") else self.array(f)
            for f in files
        ]

    def shell(self, command, folder):
        environment = QUICK | {"PATH": f"{BUILD}:{os.environ['PATH']}", "MPIEXEC_TIMEOUT": "100"}
        job = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
        self.assertEqual(job.returncode, 0, job.stderr)
        self.assertNotIn("warning", job.stderr)
        return job.stdout

    def test_commands_run_as_they_stand(self):
        for path in sorted(EXAMPLES.glob("*.spmx")):
            with self.subTest(path.name):
                if "farmhash" in path.read_text() and os.environ.get("SPMX_FARMHASH") == "no":
                    self.skipTest("this build has no FarmHash")
                summary = self.shell(command_of(path), SOURCE)
                self.assertIn(re.search(r"^output (\w+)", path.read_text(), re.MULTILINE)[1], summary)
                self.assertNotRegex(summary.lower(), r"\b(nan|inf)\b")

    def test_pagerank_is_the_walk_s_fixed_point(self):
        links, rank = self.example("pagerank.spmx", "links.npz", "rank.npy")
        degrees = np.asarray(links.sum(1))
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

    def test_trained_gradients_match_finite_differences(self):
        """After training, each step of a second job gives the loss with one weight nudged up or down."""
        text = (EXAMPLES / "gcn_training.spmx").read_text()
        data = "links=rmat:degree=2 x=random:density=0.4 labels=random:low=-1,high=3 --dim n=32"
        start = "w1=random:seed=1 w2=random:seed=2 --dim f=6 --dim h=4 --dim c=3"
        self.spmx(
            3, text, f"{data} {start} --steps 40 -o w1=w1.npy -o w2=w2.npy -o loss=training-{{step}}.npy"
        )
        self.assertLess(self.array("training-39.npy"), 0.9 * self.array("training-0.npy"))

        trained, nudge = np.append(self.array("w1.npy"), self.array("w2.npy")), 1e-6
        nudges = nudge * np.eye(trained.size)
        for step, weights in enumerate([*(trained + nudges), *(trained - nudges), trained]):
            np.save(self.folder / f"w1-{step}.npy", weights[:24].reshape(6, 4))
            np.save(self.folder / f"w2-{step}.npy", weights[24:].reshape(4, 3))
        frozen = re.sub(r"^update .*", "", re.sub(r"^var ", "input ", text, flags=re.M), flags=re.M)
        files = "w1=w1-{step}.npy w2=w2-{step}.npy -o loss=loss-{step}.npy -o d_w1=d_w1.npy -o d_w2=d_w2.npy"
        self.spmx(3, frozen, f"{data} {files} --steps all")
        up, down = np.reshape([self.array(f"loss-{step}.npy") for step in range(2 * trained.size)], (2, -1))
        gradient = np.append(self.array("d_w1.npy"), self.array("d_w2.npy"))
        self.assertGreater(np.abs(gradient).max(), 1e-3)
        np.testing.assert_allclose(gradient, (up - down) / (2 * nudge), atol=1e-8)


if __name__ == "__main__":
    unittest.main()
