#!/usr/bin/python3 -B
"""scripts/scale, with mpirun and with a stand-in for sbatch."""

import csv
import json
import math
import os
import re
import shutil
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
TINY = "p.spmx", "input a: f32[9]\nb = a * 2\noutput b\n"
RELEASED_COLUMNS = """kind scaling ranks mesh exchange threads dims status oversubscribed step_seconds speedup
efficiency bytes_exchanged peak_bytes load_seconds compile_seconds answer difference note""".split()
# What spmx wrote before it recorded its platform.
EARLIER_STATS = {
    "ranks": 1,
    "isa": "neon",
    "load_seconds": 0.5,
    "compile_seconds": 0.25,
    "step_seconds": [9.0, 2.0],
    "bytes_exchanged": 0,
    "peak_rss_bytes": [12345678],
}


class ScaleTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" '$(x)")))
        (self.folder / TINY[0]).write_text(TINY[1])
        self.environment = os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}"}

    def command(self, program, arguments):
        return [SCRIPTS / "scale", program, "--spmx", SPMX, "--out", "out", *arguments.split()]

    def scale(self, program, arguments, status=0):
        job = subprocess.run(
            self.command(program, arguments),
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        self.assertEqual(job.returncode, status, job.stdout + job.stderr)
        return job.stdout + job.stderr

    def rows(self):
        with (self.folder / "out/results.csv").open() as file:
            return list(csv.DictReader(file))

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.folder / name).chmod(0o755)

    def submit(self):
        subprocess.run([self.folder / "out/submit.sh"], env=self.environment, check=True)

    def plot(self, name):
        return ElementTree.parse(self.folder / f"out/{name}.svg").getroot()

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
            sorted(e.get("class") for e in plot.iterfind("*[@class]") if len(e) and e[0].text)
            for plot in plots
        ]
        timed, predictions = ["measured", "oversubscribed"], ["predicted"] * 2
        self.assertEqual(points, [timed, timed, timed, timed[1:] + predictions, timed, predictions, []] * 2)
        for (kind, _, _), row in rows.items():
            memory = [row["peak_bytes"], ""][:: 1 if kind == "m" else -1]
            self.assertEqual([row["measured_peak_bytes"], row["predicted_peak_bytes"]], memory)
        two = rows["m", "strong", 2]
        version = subprocess.check_output([SPMX, "--version"], text=True).split()[1]
        self.assertEqual((two["version"], two["nodes"]), (version, "1"))
        self.assertRegex(two["mpi"], r"^[^,]*MPI[^,]*[0-9]\.[0-9][^,]*$")
        for model in re.findall(r"model name\s*:(.*)", Path("/proc/cpuinfo").read_text())[:1]:
            self.assertEqual(two["processor"].split(), model.split())
        self.assertGreater(float(two["wait_seconds"]), 0)

    def test_repeats_give_medians_and_ranges_of_what_the_ranks_report(self):
        arguments = "a=fill:1 --ranks 1,2 --repeats 4 --steps 2 --check none --slurm"
        self.scale("p.spmx", arguments)
        for ranks, times in (1, [8, 6, 20, 12]), (2, [1, 10, 3, 5]):
            for folder, seconds in zip(
                sorted(self.folder.glob(f"out/runs/strong-{ranks}-*")), times, strict=True
            ):
                stats = EARLIER_STATS | {"ranks": ranks, "nodes": ranks, "step_seconds": [99, seconds]}
                stats |= {"processors": ["Far <1>", "Far 2"][:ranks], "mpi": "Other MPI 9", "version": "7.7"}
                for phase, share in ("compute", 0.625), ("exchange", 0.125), ("wait", 0.25):
                    stats[f"{phase}_seconds"] = [99, share * seconds]
                (folder / "stats.json").write_text(json.dumps(stats))
        self.assertIn("The runs differ in their processor.", self.scale("p.spmx", arguments))
        one, two = self.rows()
        self.assertEqual(list(one)[: len(RELEASED_COLUMNS)], RELEASED_COLUMNS)
        for row, name, figures in (
            (one, "step_seconds", [10, 6, 20]),
            (two, "step_seconds", [4, 1, 10]),
            (two, "speedup", [2.5, 1, 10]),
            (two, "efficiency", [1.25, 0.5, 5]),
            (two, "compute_seconds", [2.5, 0.625, 6.25]),
            (two, "wait_seconds", [1, 0.25, 2.5]),
            (two, "measured_peak_bytes", [12345678] * 3),
        ):
            self.assertEqual([float(row[name + end]) for end in ("", "_min", "_max")], figures, name)
        platform = [two[name] for name in ("processor", "kernels", "mpi", "version", "nodes", "repeats")]
        self.assertEqual(platform, ["Far 2; Far <1>", "neon", "Other MPI 9", "7.7", "2", "4"])
        page = (self.folder / "out/report.html").read_text()
        self.assertIn("<td>Far 2; Far &lt;1&gt;</td><td>neon</td><td>Other MPI 9</td><td>7.7</td>", page)
        self.assertIn("<td>2</td><td>2</td><td>auto</td><td>4</td><td>4 s<small>1 s – 10 s</small>", page)
        plot = self.plot("strong-time")
        heights = {e.text: float(e.get("y")) - 4 for e in plot.iterfind("{*}text")}
        bar = plot.findall("*[@class='range']")[1].get("d")
        for drawn, tick in zip(re.findall(r"[ML]\S+ ([0-9.]+)", bar), ("1 s", "10 s"), strict=True):
            self.assertAlmostEqual(float(drawn), heights[tick], delta=0.11)
        widths = {
            e[0].text: float(e.get("width"))
            for e in self.plot("strong-waiting").iterfind("{*}rect[{*}title]")
        }
        self.assertAlmostEqual(
            widths["2 ranks: 62% computing"] / widths["2 ranks: 25% waiting"], 2.5, places=2
        )

    def test_jobs_of_one_rank_are_not_taken_for_a_larger_job(self):
        self.script("launch", 'for _ in $(seq "$2"); do "${@:3}"; done')
        arguments = "a=fill:1 --ranks 1,2 --launcher ./launch"
        self.assertNotIn("same answer", self.scale("p.spmx", arguments, status=1))
        row = self.rows()[1]
        self.assertEqual((row["status"], row["step_seconds"], row["answer"]), ("failed", "", ""))
        self.assertIn("spmx ran on 1 rank, not 2", row["note"])
        self.script("launch", 'exec mpirun "$@"')
        self.assertIn("All 2 strong-scaling runs gave the same answer", self.scale("p.spmx", arguments))

    def test_a_run_that_ends_early_or_gives_nothing_has_failed(self):
        for command, note in ('"${@:3}" --steps=3', "spmx took 3 steps, not 10"), ("true", "exit status 0"):
            self.script("launch", command)
            self.scale("p.spmx", "a=fill:1 --ranks 1 --launcher ./launch", status=1)
            self.assertEqual(self.rows()[0]["note"], note)
        self.scale("p.spmx", "a=fill:1 --ranks 1 -- --steps 3")

    def test_each_launcher_gets_only_what_it_understands(self):
        self.environment = {"PATH": self.environment["PATH"]}
        self.script("sbatch", 'SLURM_CPUS_PER_TASK=6 bash "$1" || true')
        for name in "mpirun", "srun":
            self.script(name, 'echo "$*" >called; env >>called; exit 3')

        def environment(arguments):
            shutil.rmtree(self.folder / "out", ignore_errors=True)
            arguments = f"a=fill:1 --ranks 2 --threads 4 {arguments}"
            if "--slurm" in arguments:
                self.scale("p.spmx", arguments)
                self.submit()
            self.assertIn("failed; exit status 3", self.scale("p.spmx", arguments, status=1))
            call, _, variables = (self.folder / "called").read_text().partition("\n")
            self.assertTrue(call.startswith(f"-n 2 {SPMX} run "), call)
            return variables

        local, batch = environment(""), environment("--slurm")
        self.assertEqual((local.count("oversubscribe"), batch.count("oversubscribe")), (2, 0))
        self.assertEqual((local.count("binding_policy=none"), batch.count("binding_policy=none")), (2, 2))
        self.assertNotIn("SRUN_", batch + environment("--slurm --launcher mpirun"))
        self.assertIn("SRUN_CPUS_PER_TASK=4\n", environment("--launcher srun"))
        self.assertIn("SRUN_CPUS_PER_TASK=6\n", environment("--slurm --launcher srun"))
        self.assertNotIn("_MCA_", environment("--launcher srun"))

    def test_results_lapse_with_what_made_them(self):
        shutil.copy(SPMX, self.folder / "spmx")
        shutil.copy(SPMX.parent / "examples/plugins/.libs/diagonal.so", self.folder / "plugin.so")
        for step in 0, 1:
            np.save(self.folder / f"a{step}.npy", np.ones(9, np.float32))

        def rebuild(name):
            with (self.folder / name).open("ab") as file:
                file.write(b"\0")

        def is_reused(more="", status=0):
            arguments = f"a=a{{step}}.npy --ranks 1 --steps 2 --spmx ./spmx {more} -- --plug plugin.so"
            return "done earlier" in self.scale("p.spmx", arguments, status)

        self.assertEqual([is_reused(), is_reused()], [False, True])
        for change in (
            lambda: rebuild("spmx"),
            lambda: rebuild("plugin.so"),
            lambda: np.save(self.folder / "a1.npy", np.zeros(9)),
            lambda: self.environment.update(SPMX_ISA="portable"),
        ):
            change()
            self.assertEqual([is_reused(), is_reused()], [False, True])
            self.assertEqual(self.rows()[0]["answer"], "reference")
        self.script("sbatch", 'bash "$1" || true')
        self.assertFalse(is_reused("--slurm --sbatch=--time=1"))
        self.submit()
        self.assertTrue(is_reused("--slurm --sbatch=--time=2"))
        self.assertFalse(is_reused("--slurm --sbatch=--nodes=2"))
        rebuild("plugin.so")
        self.submit()
        self.assertEqual(
            sum("has changed since" in log.read_text() for log in self.folder.glob("out/runs/*/log")), 1
        )

    def test_a_sweep_stored_by_the_first_release_is_reported(self):
        for key in "12f668f51d", "159c75bfdc":  # as root and as another user
            folder = self.folder / f"out/runs/strong-1-auto-{key}"
            folder.mkdir(parents=True)
            (folder / "stats.json").write_text(json.dumps(EARLIER_STATS))
            (folder / "answer.json").write_text("null")
        self.assertIn("1 run came from an earlier build", self.scale("p.spmx", "a=fill:1 --r 1 --steps 2"))
        row = self.rows()[0]
        figures = [row[name] for name in ("step_seconds", "peak_bytes", "answer", "kernels", "processor")]
        self.assertEqual(figures, ["2", "12345678", "reference", "neon", ""])

    def test_odd_text_stays_text(self):
        name = "\x1b\udcff<a>.spmx"
        (self.folder / name).write_text(TINY[1])
        self.script("launch", '[[ $2 == 1 ]] && exec "${@:3}"\nprintf "=1+1 \\e[2J"; exit 1')
        said = self.scale(
            name, "a=fill:1 --ranks 1,2 --launcher ./launch --dim @n=3 -- --dim=$(>ran)=1", status=1
        )
        self.assertEqual((self.rows()[0]["dims"], self.rows()[1]["note"][:10]), ("'@n=3", "'=1+1 ?[2J"))
        self.assertNotIn("\x1b", said)
        self.assertFalse((self.folder / "ran").exists())
        self.scale(name, "a=fill:1 --ranks 1")
        self.assertIn("??<a>.spmx", "".join(self.plot("strong-time").itertext()))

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
            'exec mpirun "$@"',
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
        for script in self.folder.glob("out/runs/*/job.sh"):
            script.with_name("log").write_text("a launcher's greeting\n")
        self.scale("spmm", arguments)
        self.assertEqual([row["status"] for row in self.rows()], ["pending"] * 2)
        self.submit()
        self.scale("spmm", arguments)
        self.assertEqual([row["answer"] for row in self.rows()], ["reference", "same"])

    def test_a_job_that_slurm_ends_has_failed_whatever_its_folder_is_called(self):
        arguments = "a=fill:1 --ranks 1 --slurm --out out/100%j\\"
        self.scale("p.spmx", arguments)
        self.script("sbatch", 'echo "error: *** JOB 7 CANCELLED DUE TO TIME LIMIT ***" >slurm.out; echo "$1"')
        said = subprocess.check_output(
            [self.folder / "out/100%j\\/submit.sh"], env=self.environment, text=True
        )
        self.assertIn(r"/out/100\%j\\/runs/", said)
        self.assertIn("DUE TO TIME LIMIT", self.scale("p.spmx", arguments, status=1))

    def test_wrong_calls(self):
        for program, arguments, words in (
            ("spmm", "--ranks 1,0", "'0' is not a whole number from 1"),
            ("spmm", "--ranks 3 --mesh x=2", "no mesh fits"),
            ("spmm", "--hostfile absent", "no host file absent"),
            ("spmm", "--hostfile p.spmx --launcher srun", "srun takes no --hostfile"),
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
