#!/usr/bin/python3
"""What the commands and their options do."""

import json
import os
import re
import select
import unittest
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from command import QUICK, SOURCE, SPMX, CommandTest, on_ranks

BATCHES = """
const w: f64[3, 2]
input rows: f64[batch, 3]
var total: f64[2]
y = rows @ w
update total += reduce_sum(y, axis=0)
output y, total
"""


class Usage(CommandTest):
    def test_help_and_version(self):
        self.assertRegex(self.succeeds("--version"), r"^spmx \d+\.\d+\.\d+\n$")
        self.assertNotIn("--mesh", self.succeeds("convert --help"))
        options = set(re.findall(r"--[a-z-]+", self.succeeds("--help")))
        self.assertIn("--no-densify", options)
        manual = (SOURCE / "docs/command.md").read_text()
        self.assertEqual(options - set(re.findall(r"--[a-z-]+", manual)), set())

    def test_the_page_of_ops_is_the_registry(self):
        page = self.succeeds("ops --markdown")
        advice = "run: build/spmx ops --markdown > docs/ops.md"
        self.assertTrue(page == (SOURCE / "docs/ops.md").read_text(), advice)
        listed = re.findall(r"^(\w+)\(", self.succeeds("ops"), re.M)
        self.assertIn("embedding_bag", listed)
        self.assertEqual([*listed, "Rewrites"], re.findall(r"^## (\w+)", page, re.M))

    def test_wrong_calls(self):
        for arguments, message in {
            "": "no command",
            "walk": "unknown command 'walk'",
            "run": "needs a PROGRAM",
            "run p --colour": "unknown option --colour",
            "run p --steps": "--steps needs a value",
            "run p --steps 0": "--steps takes",
            "run p --dim n=-1": "--dim takes",
            "run p --mesh x=two": "--mesh takes",
            "run p --timeout nan": "--timeout takes",
            "run p --affinity sideways": r"off\|order\|interval",
            "run p a.npy": "NAME=SOURCE",
            "run p a=x.npy a=y.npy": "source of a is given twice",
            "info a.npy --steps 2": "info takes no --steps",
        }.items():
            with self.subTest(arguments):
                self.fails(on_ranks(1, arguments), message, status=2)
        self.fails(on_ranks(3, "run p -o y"), "-o takes NAME=FILE", status=2)

    def test_mistakes_show_before_sources_are_loaded(self):
        Path("p.spmx").write_text(BATCHES)
        for arguments, message in {
            "-o z=z.npy": "no output of that name; it has y, total",
            "-o y=absent/y.npy": "absent/y.npy",
            "-o y=y.npy -o total=./y.npy": "y.npy",
            "--stats absent/s.json": "absent/s.json",
            "v=fill:1": "no tensor named 'v'",
            "--dim n=3": "no dimension named 'n'",
            "--mesh x=2": "needs 2 ranks",
        }.items():
            with self.subTest(arguments):
                self.fails(on_ranks(1, f"run p.spmx w=none.npy rows=none.npy {arguments}"), message)

    def test_steps_go_on_while_files_exist(self):
        Path("p.spmx").write_text(BATCHES)
        w = np.arange(6.0).reshape(3, 2)
        batches = [np.arange(3.0 * rows).reshape(rows, 3) + rows for rows in (5, 5, 2)]
        np.save("w.npy", w)
        for step, rows in enumerate(batches):
            np.savetxt(f"in{step}.csv", rows, delimiter=",")
        Path("in2.csv").write_text("2,3,4\n5,,7\n")
        run = "run p.spmx w=w.npy rows=in{step}.csv -o total=total.npy"
        options = "--steps all --missing 6 -o y=y{step}.npy --stats s.json --layout rows=_,x"
        self.assertEqual(self.succeeds(f"{run} {options}", 3, env=os.environ), "")
        for step, rows in enumerate(batches):
            np.testing.assert_array_equal(np.load(f"y{step}.npy"), rows @ w)
        np.testing.assert_array_equal(np.load("total.npy"), (np.vstack(batches) @ w).sum(axis=0))
        stats = json.loads(Path("s.json").read_text())
        self.assertEqual((stats["ranks"], len(stats["step_seconds"]), stats["densified"]), (3, 3, []))
        self.assertEqual(len(stats["peak_rss_bytes"]), 3)
        for figure in "load_seconds", "compile_seconds", "step_seconds", "bytes_exchanged", "peak_rss_bytes":
            self.assertGreater(np.min(stats[figure]), 0)

        self.fails(on_ranks(1, f"{run} --steps 3"), r"in2\.csv:2.*--missing.*in step 2")
        self.fails(on_ranks(1, f"{run} --steps 4 --missing 0"), r"in3\.csv.*in step 3")
        Path("q.spmx").write_text("input a: f64[n, 2]\ninput b: f64[n, 2]\n")
        np.save("z0.npy", np.load("y0.npy"))
        uneven = self.start(on_ranks(1, "run q.spmx a=z{step}.npy b=y{step}.npy --steps all"))
        self.assertRegex(self.finish(uneven, 0)[1], "warning: step 1 has a file for y.*, but none for z")
        no_files = "run p.spmx w=w.npy rows=random:seed={step} --dim batch=2 --steps all"
        self.assertIn("1 step on 1 rank", self.succeeds(no_files))

    def test_summaries_and_warnings(self):
        Path("p.spmx").write_text("input a: sparse f32[n, n]\nb = maximum(a, 1)\noutput a, b\n")
        scipy.io.mmwrite("a.mtx", scipy.sparse.coo_matrix([[0, 4.0], [-2, 0]]))
        run = on_ranks(3, "run p.spmx a=a.mtx --layout a=_,_ --stats s.json")
        output, errors = self.finish(self.start(run, env=dict(QUICK, SPMX_ISA="portable")), 0)
        self.assertIn(
            "a: sparse f32[2, 2], 2 entries, min -2, max 4, mean 1\n  [0, 1] 4, [1, 0] -2\n", output
        )
        self.assertIn("b: f32[2, 2], min 1, max 4, mean 1.75\n  1, 4, 1, 1\n", output)
        self.assertIn("1 step on 3 ranks (portable)", output)
        self.assertEqual(len(re.findall(r"^spmx: warning: p.spmx:2: maximum .* 16 bytes$", errors, re.M)), 1)
        self.assertEqual(json.loads(Path("s.json").read_text())["densified"], ["maximum"])
        self.fails(on_ranks(1, "run p.spmx a=a.mtx --no-densify"), "p.spmx:2: maximum")
        self.fails(on_ranks(1, "run p.spmx a=a.mtx"), "SPMX_ISA", env=dict(QUICK, SPMX_ISA="mmx"))

    def test_figures_can_go_to_standard_output(self):
        Path("p.spmx").write_text("input a: f32[]\noutput a\n")
        with open("log", "w") as log:
            self.succeeds("run p.spmx a=fill:2 --stats /dev/stdout", stdout=log)
        summary, _, figures = Path("log").read_text().split("\n", 2)
        self.assertEqual((summary, json.loads(figures)["ranks"]), ("a: f32[] = 2", 1))

    def test_info_and_convert(self):
        matrix = scipy.sparse.random(9, 7, 0.3, random_state=1)
        scipy.sparse.save_npz("a.npz", matrix.tocsc())
        self.assertEqual(self.succeeds("convert a.npz a.mtx", 3), "")
        np.testing.assert_array_equal(scipy.io.mmread("a.mtx").toarray(), matrix.toarray())
        self.assertIn(f"sparse f64[9, 7], {matrix.nnz} entries", self.succeeds("info a.mtx"))
        self.fails(on_ranks(1, "convert absent.npy a.mtx"), "absent.npy")

    def test_progress_shows_on_a_terminal(self):
        Path("p.spmx").write_text("var n: i64[]\nupdate n += 1\n")
        Path("q.spmx").write_text("const a: sparse f32[2097152, 2097152]\n")
        for ranks, arguments, line in (
            (2, f"run p.spmx --steps {2**60}", rb"^\rstep \d+ of 1152921504606846976"),
            (1, "run q.spmx a=rmat:", rb"^\r +\d+% of rmat"),
        ):
            reader, terminal = os.openpty()
            job = self.start(on_ranks(ranks, arguments), stderr=terminal)
            os.close(terminal)
            with open(reader, "rb") as screen:
                self.assertTrue(select.select([screen], [], [], 120)[0], "nothing shows while it runs")
                self.assertRegex(screen.read1(), line)
                job.terminate()
                job.wait()

    def demo(self, *arguments):
        demo = self.start([SOURCE / "scripts/demo", *arguments], env=dict(QUICK, SPMX=SPMX))
        return self.finish(demo, 0)[0]

    def test_demo_learns(self):
        first, *_, last = re.findall(r"^ +\d+ +([\d.]+) +([\d.]+)%$", self.demo(), re.MULTILINE)
        self.assertLess(float(last[0]), float(first[0]) / 2)
        self.assertGreater(float(last[1]), 85)

    def test_demo_on_a_file(self):
        Path("my graph.mtx").write_text(
            "%%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 -1\n3 3 0\n"
        )
        self.assertRegex(self.demo("my graph.mtx"), r"probs: f32\[3, 8\], min .* mean 0.125\n")


if __name__ == "__main__":
    unittest.main()
