#!/usr/bin/python3 -B
"""spmx explain against real runs; --profile and --trace."""

import json
import math
import os
import re
import resource
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SPMX = Path(os.environ.get("SPMX_BUILD", "build"), "spmx").resolve()

CONSTANT = """const a: sparse f32[n, n]
const grid: sparse f32[512, 512]
const ids: i64[90, 3] on [x, _]
input b: f32[n, 8] on [x, _]
input c: f32[512, 4] on [x, _]
var table: f32[n, 8] on [x, _]
y = a @ b on [_, x]
z = transpose(a) @ relu(y)
w = grid @ c
bags = embedding_bag(table, ids)
update table += z
total = reduce_sum(w)
output y, w, bags, total
"""
CONSTANT_SOURCES = "a=rmat:degree=4 grid=stencil: ids=zipf:high=3000 b=random: c=random: --dim n=3000"

CHANGING = """input a: sparse f32[n, n]
input ids: i64[batch, 3] on [x, _]
input b: f32[n, 8] on [x, _]
var table: f32[rows, 8] on [x, _]
y = a @ b
moved = relu(a) on [_, x]
bags = embedding_bag(table, ids)
update table = scatter_add(table, reshape(slice(ids, 1, 0, 1), [-1]), bags)
output y, moved, bags
"""
CHANGING_SOURCES = "a=rmat:degree=4 ids=zipf:high=5000 b=random: --dim n=1000 --dim batch=200"


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def spmx(self, verb, program, arguments, ranks=1, status=0, name="p.spmx", leaks=False):
        """Returns the standard output, or after a failure the standard error."""
        (self.folder / name).write_text(program)
        command = ["mpirun", "-n", str(ranks)] * (ranks > 1)
        command += [SPMX, verb, name, "--stats", "stats.json", *arguments.split()]
        # The search for leaks triples the time of a start.
        env = os.environ | ({} if leaks else {"ASAN_OPTIONS": "detect_leaks=0"})
        job = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        self.assertEqual(job.returncode, status, job.stderr)
        return job.stderr if status else job.stdout

    def json(self, name="stats.json"):
        return json.loads((self.folder / name).read_text())


class ExplainTest(CommandTest):
    def compare(self, program, arguments, ranks):
        self.spmx("run", program, arguments, ranks)
        measured = self.json()
        text = self.spmx("explain", program, f"{arguments} --ranks {ranks}")
        self.assertEqual(self.json()["bytes_exchanged"], measured["bytes_exchanged"])
        self.assertEqual(self.json()["most_messages"], measured["most_messages"])
        listed = re.findall(r"^  exchange .*?: (\d+) bytes|^  (\d+) of them", text, re.MULTILINE)
        self.assertEqual(sum(int(a or b) for a, b in listed), measured["bytes_exchanged"])
        self.assertEqual(len(self.json()["peak_bytes"]), ranks)
        return text

    def test_constant_patterns_are_predicted_exactly(self):
        cases = (
            (2, "--exchange push"),
            (6, "--mesh x=3,y=* --exchange pull"),
            (6, "--exchange gather"),
            (24, ""),
        )
        for ranks, options in cases:
            with self.subTest(ranks=ranks, options=options):
                text = self.compare(CONSTANT, f"{CONSTANT_SOURCES} {options}", ranks)
                self.assertFalse(self.json()["estimate"], text)

    def test_random_programs_are_predicted_from_their_first_inputs(self):
        sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "property"))
        from generate import random_program
        from property_test import EXCHANGES, MESHES, write_job

        for seed in range(int(os.environ.get("SPMX_TEST_PROGRAMS", 2))):
            mesh = MESHES[seed % len(MESHES)]
            program, _ = random_program(seed, list(mesh), False, False)
            first = program.evaluate()[0]
            program.narrow(program.outputs)
            sources = [
                word for word in write_job(self.folder, program, first) if re.match(r"\w+=(?!out/)", word)
            ]
            options = f" --exchange {EXCHANGES[seed % len(EXCHANGES)] or 'auto'} --mesh "
            options += ",".join(f"{axis}={size}" for axis, size in mesh.items())
            with self.subTest(seed=seed):
                self.compare(program.text(first), " ".join(sources) + options, math.prod(mesh.values()))

    def test_real_ranks_explain_as_simulated_ones_do(self):
        real = self.spmx("explain", CONSTANT, CONSTANT_SOURCES, ranks=3)
        simulated = self.spmx("explain", CONSTANT, f"{CONSTANT_SOURCES} --ranks 3")
        self.assertEqual(real.partition("Memory")[0], simulated.partition("Memory")[0])

    def test_simulated_ranks_read_tables(self):
        program = "const a: sparse f32[n, n]\ninput x: f32[n, 2] on [x, _]\ny = a @ x\noutput y"
        (self.folder / "x.csv").write_text("1,2\n3,4\n5,6\n")
        (self.folder / "a.csv").write_text(",src,dst\n0,0,2\n1,2,1\n")
        self.compare(program, "a=a.csv:src,dst x=x.csv", 3)
        self.assertIn("has no name", self.spmx("explain", program, "a=a.csv x=x.csv --ranks 8", status=1))

    def test_traffic_that_depends_on_inputs_is_called_an_estimate(self):
        text = self.compare(CHANGING, f"{CHANGING_SOURCES} --dim rows=5000", 3)
        self.assertRegex(text, "Each step: .* an estimate from the first inputs")
        self.assertTrue(self.json()["estimate"])
        rehearsed = self.json()["bytes_exchanged"]
        text = self.spmx("explain", CHANGING, "--dim n=1000 --dim batch=200 --dim rows=5000 --ranks 3")
        self.assertRegex(text, "Each step: .* estimate from shapes alone")
        self.assertLess(rehearsed / 10, self.json()["bytes_exchanged"])
        self.assertLess(self.json()["bytes_exchanged"], rehearsed * 30)

    def test_tensors_larger_than_this_machine_are_not_allocated(self):
        program = CHANGING.replace("var table", "const table").replace("update table", "#")
        rows = 2**37
        self.spmx(
            "explain", program, f"{CHANGING_SOURCES} table=random: --dim rows={rows} --ranks 64", leaks=True
        )
        for peak in self.json()["peak_bytes"]:
            self.assertAlmostEqual(peak / (rows * 8 * 4 / 64), 1, places=3)
        self.assertLess(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, 2 << 20)

    def test_the_memory_of_a_sparse_product_is_predicted_or_called_a_floor(self):
        """An R-MAT graph's square has many times the entries that its mean degree suggests."""
        program = "input a: sparse f32[n, n]\nsquare = a @ a\ny = square * 2 + a\noutput y"
        peaks = []
        for size in 16, 4096:
            self.spmx("run", program, f"a=rmat: --dim n={size} --threads 1")
            peaks += self.json()["peak_rss_bytes"]
        text = self.spmx("explain", program, "a=rmat: --dim n=4096")
        self.assertNotIn("floor", text)
        self.assertFalse(self.json()["peak_is_floor"])
        predicted, measured = self.json()["peak_bytes"][0], peaks[1] - peaks[0]
        self.assertLess(predicted, 1.5 * measured)
        if b"__asan_init" not in SPMX.read_bytes():  # The sanitizer holds on to what is freed.
            self.assertLess(measured, 1.5 * predicted)
        self.assertIn("only a floor", self.spmx("explain", program, "--dim n=4096"))
        self.assertTrue(self.json()["peak_is_floor"])
        self.assertLess(self.json()["peak_bytes"][0], predicted)

    def test_a_stencil_has_two_neighbours_on_any_number_of_ranks(self):
        program = "const a: sparse f32[n, n] on [x, _]\ninput b: f32[n, 4] on [x, _]\ny = a @ b\noutput y"
        for ranks in 8, 64:
            text = self.spmx("explain", program, f"a=stencil:points=7 --dim n={64**3} --ranks {ranks}")
            self.assertIn(f"{2 * (ranks - 1) * 64 * 64 * 16} bytes in {2 * (ranks - 1)} messages", text)

    def test_messages_do_not_grow_with_the_ranks(self):
        stencil = """const a: sparse f32[n, n] on [x, _]
            input b: f32[n, 4] on [x, _]
            y = a @ b
            total = reduce_sum(y)
            output y, total"""
        lookup = """const table: f32[1000000, 16] on [x, _]
            input ids: i64[2048] on [x]
            rows = embedding_lookup(table, ids)
            output rows"""
        for program, sources, most in (
            (stencil, f"a=stencil:points=7 b=random: --dim n={32**3}", 36),
            (lookup, "table=random: ids=random:high=1000000", 72),
        ):
            self.spmx("explain", program, f"{sources} --ranks 256")
            self.assertLessEqual(self.json()["most_messages"], most)

    def test_a_fallback_is_shown_and_names_stay_text(self):
        program = "const a: sparse f32[30, 20]\ny = exp(a)\noutput y"
        text = self.spmx("explain", program, "a=rmat: --ranks 2 --dot p.dot", name='a"];&lt;\\')
        self.assertRegex(text, r"line 2 \(y\): exp.*\n  expander  dense fallback.*\n  fallback .* 2400 bytes")
        self.assertEqual(self.json()["densified"], ["exp"])
        drawing = (self.folder / "p.dot").read_text()
        self.assertIn(r'label="a\"];&amp;lt;\\\nx=2\n', drawing)
        self.assertEqual(drawing.count(" -> "), 2)

    def test_faults_get_one_message_and_leave_no_files(self):
        (self.folder / "bad.mtx").write_text(
            "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n3 1 1\n"
        )
        program = "const a: sparse f32[n, n]\noutput a"
        for arguments, status, words in (
            ("a=bad.mtx --ranks 300", 1, "bad.mtx:4"),
            ("a=rmat: --dim n=9 --ranks 5 --mesh x=2", 1, "it needs 2 ranks, but the job has 5"),
            ("a=rmat: --ranks 0", 2, "--ranks takes"),
        ):
            message = self.spmx("explain", program, f"{arguments} --dot p.dot", status=status)
            self.assertRegex(message, f"^spmx: [^\n]*{words}[^\n]*\n$")
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["bad.mtx", "p.spmx"])


class ProfileTest(CommandTest):
    def test_profile_and_trace_agree_with_the_plan(self):
        program = """input a: f32[60, 40] on [x, _]
            const w: f32[40, 30] on [_, _]
            var sum: f32[60, 30] on [_, x]
            y = a @ w
            turned = y on [_, x]
            update sum += turned
            output turned"""
        options = "a=random: w=random: --steps 4 --profile --trace t.json"
        text = self.spmx("run", program, options, ranks=3, leaks=True)
        rows = {row[0]: row for row in map(str.split, text.partition("slowest/mean\n")[2].splitlines())}
        self.assertEqual([rows[line][4] for line in ("4", "5", "6", "all")], ["0", "4800", "0", "4800"])
        self.assertEqual(rows["4"][7:], ["y:", "matmul"])
        self.assertGreater(float(rows["4"][1]), 0)
        self.assertTrue(1 <= float(rows["4"][6]) <= 3)

        events = self.json("t.json")["traceEvents"]
        self.assertEqual(
            [e["args"]["name"] for e in events if e["ph"] == "M"], ["rank 0", "rank 1", "rank 2"]
        )
        slices = [e for e in events if e["ph"] == "X"]
        self.assertEqual(sum(e["args"]["bytes"] for e in slices if e["cat"] == "exchange"), 4 * 4800)
        self.assertEqual(
            sum(e["args"]["flops"] for e in slices if e["args"]["line"] == 4), 4 * 2 * 60 * 40 * 30
        )
        spans = [
            (e["pid"], e["name"], round(1e3 * e["ts"]), round(1e3 * (e["ts"] + e["dur"]))) for e in slices
        ]
        for pid in 1, 2, 3:
            steps = [span[2:] for span in spans if span[:2] == (pid, "step")]
            inner = [span[2:] for span in spans if span[0] == pid and span[1] != "step"]
            self.assertEqual(len(steps), 4)
            self.assertTrue(all(a[1] <= b[0] for a, b in zip(inner, inner[1:], strict=False)))
            self.assertTrue(all(any(s[0] <= i[0] and i[1] <= s[1] for s in steps) for i in inner))
        # On one clock, no rank leaves an agreement before all have come to it.
        for meeting in zip(
            *([s for s in spans if s[:2] == (pid, "agree")] for pid in (1, 2, 3)), strict=True
        ):
            self.assertLessEqual(max(span[2] for span in meeting), min(span[3] for span in meeting))

    def test_the_times_of_each_step_are_those_of_the_trace(self):
        program = "input a: f32[60, 40] on [x, _]\nb = relu(a) on [_, x]\noutput b"
        self.spmx("run", program, "a=random: --steps 3 --trace t.json --stats s.json", ranks=3)
        stats = self.json("s.json")
        slices = [e for e in self.json("t.json")["traceEvents"] if e["ph"] == "X"]
        for phase in "compute", "exchange", "wait":
            means, steps = [0.0] * 3, dict.fromkeys((1, 2, 3), 0)
            for event in slices:  # A step's own slice is recorded after those within it.
                if event["cat"] == phase:
                    means[steps[event["pid"]]] += event["dur"] / 3
                steps[event["pid"]] += event["name"] == "step"
            for seconds, microseconds in zip(stats[f"{phase}_seconds"], means, strict=True):
                self.assertGreater(seconds, 0)
                self.assertAlmostEqual(1e6 * seconds, microseconds, delta=0.05)
        self.spmx("run", program, "a=random: --stats s.json")
        self.assertNotIn("wait_seconds", self.json("s.json"))

    def test_the_profile_covers_every_batch_size(self):
        sizes = range(1, 13)
        for step, size in enumerate(sizes):
            (self.folder / f"in{step}.csv").write_text("1,2\n" * 2 * size)
        program = "input a: f32[n, 2] on [x, _]\nb = a on [_, _]\noutput b"
        text = self.spmx("run", program, "a=in{step}.csv --steps all --profile", ranks=2)
        self.assertEqual(text.splitlines()[-1].split()[4], str(16 * sum(sizes) // len(sizes)))


if __name__ == "__main__":
    unittest.main()
