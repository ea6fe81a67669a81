#!/usr/bin/python3 -B
"""scripts/scale, with mpirun and with a stand-in for sbatch."""

import csv
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import scipy.sparse

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
SPMX = Path(os.environ.get("SPMX_BUILD", "build"), "spmx").resolve()
# The search for leaks triples the time of a start.
os.environ["ASAN_OPTIONS"] = "detect_leaks=0"
SMALL = "--dim n=500 --weak n=200 --dim width=4 --steps 2"


class ScaleTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" '$(x)")))

    def command(self, program, arguments):
        return [SCRIPTS / "scale", program, "--spmx", SPMX, "--out", "out", *arguments.split()]

    def scale(self, program, arguments, status=0):
        job = subprocess.run(
            self.command(program, arguments), cwd=self.folder, capture_output=True, text=True
        )
        self.assertEqual(job.returncode, status, job.stdout + job.stderr)
        return job.stdout + job.stderr

    def rows(self):
        with (self.folder / "out/results.csv").open() as file:
            return list(csv.DictReader(file))

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.folder / name).chmod(0o755)

    def test_a_sweep_is_measured_predicted_and_drawn(self):
        core = min(os.sched_getaffinity(0))
        self.script("one-core", f'exec taskset -c {core} mpirun "$@"')
        self.scale("spmm", f"{SMALL} --ranks 1,2 --predict 2,64 --launcher ./one-core")
        rows = {(row["kind"][0], row["scaling"], int(row["ranks"])): row for row in self.rows()}
        self.assertEqual(len(rows), 8)
        for scaling, work in ("strong", 1), ("weak", 2):
            one, two, predicted = (
                rows[kind, scaling, ranks] for kind, ranks in (("m", 1), ("m", 2), ("p", 2))
            )
            self.assertEqual((one["oversubscribed"], two["oversubscribed"]), ("no", "yes"))
            self.assertEqual(two["bytes_exchanged"], predicted["bytes_exchanged"])
            self.assertEqual(predicted["step_seconds"], "")
            speedup = work * float(one["step_seconds"]) / float(two["step_seconds"])
            self.assertAlmostEqual(float(two["speedup"]) / speedup, 1, places=4)
            self.assertAlmostEqual(float(two["efficiency"]) / speedup, 0.5, places=4)
        self.assertIn("n=12800", rows["p", "weak", 64]["dims"])
        self.assertEqual([rows["m", "strong", ranks]["answer"] for ranks in (1, 2)], ["reference", "same"])
        page = (self.folder / "out/report.html").read_text()
        self.assertNotRegex(page, "src=|href=|url\\(")
        plots = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page, re.DOTALL)]
        points = [
            sorted(e.get("class") for e in plot.iter() if e.get("class") and e[0].text) for plot in plots
        ]
        timed, predictions = ["measured", "oversubscribed"], ["predicted"] * 2
        self.assertEqual(points, [timed, timed, timed[1:] + predictions, timed + predictions] * 2)

    def test_the_other_workloads_run(self):
        self.scale("gcn", f"{SMALL} --ranks 1,3 --scaling strong")
        self.assertEqual([row["answer"] for row in self.rows()], ["reference", "same"])
        self.scale("recommender", "--weak rows=3000 --weak batch=20 --steps 1 --ranks 3 --scaling weak")
        self.assertGreater(int(self.rows()[0]["bytes_exchanged"]), 1000)

    def test_an_interrupted_sweep_goes_on(self):
        self.script(
            "launch",
            '[[ $2 == 2 && ! -f stalled && $4 == run ]] && touch stalled && exec sleep 600\nexec mpirun "$@"',
        )
        arguments = f"{SMALL} --ranks 1,2 --scaling strong --launcher ./launch"
        with subprocess.Popen(
            self.command("spmm", arguments), cwd=self.folder, stdout=subprocess.PIPE
        ) as job:
            while not (self.folder / "stalled").exists() and job.poll() is None:
                time.sleep(0.02)
            job.send_signal(signal.SIGTERM)
            self.assertEqual(job.wait(60), 130)
        before = self.rows()
        self.assertEqual([row["status"] for row in before], ["ok", "pending"])
        self.scale("spmm", arguments)
        self.assertEqual(self.rows()[0], before[0])
        self.assertEqual(self.rows()[1]["answer"], "same")

    def test_another_answer_and_a_failure_are_reported_as_text(self):
        name = "<b>&.spmx"
        (self.folder / name).write_text("# </pre><script>\ninput a: f32[9]\nb = a * 2\noutput b")
        self.script(
            "launch",
            'case $2 in 2) set -- "${@/fill:1/fill:1.01}" ;; 3) set -- "${@/fill:1/<i>.npy}" ;; esac\n'
            'exec mpirun -n 1 "${@:3}"',
        )
        self.scale(name, "a=fill:1 --ranks 1,2,3 --launcher ./launch", status=1)
        outcomes = [(row["status"], row["answer"]) for row in self.rows()]
        self.assertEqual(outcomes, [("ok", "reference"), ("ok", "different"), ("failed", "")])
        page = (self.folder / "out/report.html").read_text()
        self.assertNotRegex(page, "<b>|<i>|<script>")
        self.assertIn("&lt;i&gt;.npy: cannot open", page)
        self.scale(name, "a=fill:1 --ranks 1,2 --launcher ./launch --tolerance 0.02")

    def test_slurm_scripts_are_written_and_their_results_collected(self):
        arguments = f"{SMALL} --ranks 1,2 --scaling strong --mesh x=*,y=2 --exchange pull,push"
        arguments += " --slurm --sbatch=--time=5"
        self.scale("spmm", arguments)
        self.assertEqual([(row["ranks"], row["status"]) for row in self.rows()], [("2", "pending")] * 2)
        self.script(
            "sbatch", 'grep -qx "#SBATCH --ntasks=2" "$1" && grep -qx "#SBATCH --time=5" "$1" && bash "$1"'
        )
        path = f"{self.folder}:{os.environ['PATH']}"
        subprocess.run([self.folder / "out/submit.sh"], env=os.environ | {"PATH": path}, check=True)
        self.scale("spmm", arguments)
        self.assertEqual([row["answer"] for row in self.rows()], ["reference", "same"])

    def test_wrong_calls(self):
        (self.folder / "p.spmx").write_text("input a: f32[n]\noutput a")
        for program, arguments, words in (
            ("spmm", "--ranks 1,0", "'0' is not a whole number from 1"),
            ("spmm", "--ranks 3 --mesh x=2", "no mesh fits"),
            ("spmm", "--hostfile absent", "no host file absent"),
            ("absent.spmx", "", "cannot read absent.spmx"),
            ("p.spmx", "--scaling weak", "needs --weak"),
        ):
            self.assertIn(words, self.scale(program, arguments, status=2))

    def test_answers_are_compared_by_value(self):
        sys.path.insert(0, str(SCRIPTS))
        from scaling.answers import compare

        def same(a, b):
            for name, value in ("a.npz", a), ("b.npz", b):
                if scipy.sparse.issparse(value):
                    scipy.sparse.save_npz(self.folder / name, value)
                else:
                    np.savez(self.folder / name, y=value)
            difference, allowed = compare(self.folder / "a.npz", self.folder / "b.npz")
            return difference <= allowed

        def changed(array, value):
            return np.concatenate([array[:-1], [value]]).astype(array.dtype)

        def entries(*triples):
            rows, columns, values = zip(*triples, strict=True)
            return scipy.sparse.coo_matrix((values, (rows, columns)), shape=(3, 3))

        values = np.linspace(1, 2, 5000, dtype=np.float32)
        self.assertTrue(same(values, values * np.float32(1 + 1e-6)))
        self.assertFalse(same(values, changed(values, 2.01)))
        self.assertFalse(same(values, values.reshape(2, -1)))
        self.assertFalse(same(np.arange(10**6, 10**6 + 9), changed(np.arange(10**6, 10**6 + 9), 10**6)))
        for odd in math.nan, math.inf:
            self.assertTrue(same(changed(values, odd), changed(values, odd)))
            self.assertFalse(same(changed(values, odd), values))
            self.assertFalse(same(values, changed(values, odd)))
            self.assertFalse(same(changed(values, odd), changed(2 * values, odd)))
        self.assertTrue(same(entries((0, 1, 1.0), (2, 0, 2.0)), entries((2, 0, 2.0), (0, 1, 1.0))))
        self.assertFalse(same(entries((0, 1, 1.0), (2, 0, 2.0)), entries((2, 0, 1.0), (0, 1, 2.0))))
        self.assertFalse(same(entries((0, 1, 1.0)), entries((1, 0, 1.0))))


if __name__ == "__main__":
    unittest.main()
