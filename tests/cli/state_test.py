#!/usr/bin/python3
"""What a job has trained, and the files that it was given, survive whatever happens to its reports."""

import json
import os
import signal
import unittest
from pathlib import Path

import numpy as np
from command import CommandTest, on_ranks

PROGRAM = """
input x: f64[6] on [x]
var w: f64[6] on [x]
var n: i64[]
update w = 0.999 * w + x * reduce_sum(x)
update n += 1
output w, n
"""
RUN = "run p.spmx x=x.npy"
X = np.arange(6.0)


def trained(steps):
    return X * X.sum() * (1 - 0.999**steps) / 0.001


def saved_step():
    return json.loads(Path("c/manifest.json").read_text())["step"]


class State(CommandTest):
    def setUp(self):
        super().setUp()
        Path("p.spmx").write_text(PROGRAM)
        np.save("x.npy", X)

    def assert_resumes_to(self, steps, ranks=1):
        self.succeeds(f"{RUN} --checkpoint c --steps {steps} -o w=w.npy", ranks)
        np.testing.assert_allclose(np.load("w.npy"), trained(steps), rtol=1e-9)

    def test_checkpoint_is_saved_though_a_report_fails(self):
        closed = ["bash", "-c", 'exec "$@" >&-', "bash"]
        full = ["bash", "-c", 'exec "$@" >/dev/full', "bash"]
        trials = [
            ([], 3, "--stats /dev/full", "/dev/full.*No space"),
            ([], 1, "--trace /dev/full", "/dev/full.*No space"),
            (closed, 1, "", "standard output"),
            (full, 1, "--profile", "standard output.*No space"),
        ]
        for steps, (shell, ranks, options, cause) in enumerate(trials, 2):
            job = self.start(shell + on_ranks(ranks, f"{RUN} --checkpoint c --steps {steps} {options}"))
            self.ends_with(job, f"{cause}.*; checkpoint c holds step {steps}$")
            self.assertEqual(saved_step(), steps)
        self.assert_resumes_to(9)

    def test_checkpoint_is_saved_though_an_output_fails(self):
        Path("q.spmx").write_text(PROGRAM + "const large: f64[4000000]\noutput large\n")
        run = "run q.spmx x=x.npy large=fill:1 -o large=large.npy --checkpoint c --steps 3"
        job = self.start(["bash", "-c", 'ulimit -f 20000 && exec "$@"', "bash", *on_ranks(1, run)])
        self.ends_with(job, "large.npy.*File too large; checkpoint c holds step 3")
        self.assert_resumes_to(4)

    def test_closed_streams_do_not_become_files(self):
        shell = ["bash", "-c", 'exec "$@" <&- >&- 2>&-', "bash"]
        self.finish(self.start(shell + on_ranks(1, f"{RUN} -o w=w.npy -o n=n.npy")), 0)
        np.testing.assert_allclose(np.load("w.npy"), trained(1))

    def test_reports_replace_no_other_file(self):
        self.succeeds(f"{RUN} --checkpoint c -o w=both.safetensors -o n=both.safetensors")
        np.save("x1.npy", X)
        os.symlink("x.npy", "alias")
        os.symlink("later.json", "later.npy")
        Path("folder").mkdir()
        for arguments, victim in [
            (f"{RUN} --stats p.spmx", "--stats p.spmx would replace the program"),
            (f"{RUN} --trace ./x.npy", "the source of x"),
            (f"{RUN} --stats alias", "the source of x"),
            (f"{RUN} w=both.safetensors:w --stats both.safetensors", "the source of w"),
            ("run p.spmx x=x{step}.npy --steps 2 --stats x1.npy", "the source of x"),
            (f"{RUN} -o w=new.npy --stats folder/../new.npy", "the output w"),
            (f"{RUN} -o w=new.npz:key --trace new.npz", "the output w"),
            (f"{RUN} -o w=later.npy --stats later.json", "the output w"),
            (f"{RUN} -o w=w1{{step}}.npy --steps 30 --stats w129.npy", "the output w"),
            (f"{RUN} --stats s.json --trace s.json", "the file of --trace"),
            (f"{RUN} --checkpoint c --stats c/manifest.json", "part of checkpoint c"),
            (f"{RUN} --checkpoint d --stats d", "part of checkpoint d"),
            ("explain p.spmx x=x.npy --dot p.spmx", "--dot p.spmx would replace the program"),
            ("explain p.spmx x=x.npy --dot s --stats s", "the file of --dot"),
        ]:
            with self.subTest(arguments):
                self.fails(on_ranks(1, arguments), victim)

    def test_reports_may_be_near_other_files(self):
        self.succeeds(f"{RUN} --checkpoint c")
        self.succeeds(
            "run p.spmx x=random: --checkpoint c --steps 2 --stats c/spmx-stats.json --trace random"
        )
        self.succeeds(f"{RUN} -o w=w{{step}}.npy --steps 2 --stats w2.npy")
        self.succeeds(f"{RUN} --stats /dev/null --trace /dev/null")

    def interrupt(self, ranks, options, victim):
        """Returns the warning, and the steps taken."""
        Path("n0.npy").unlink(missing_ok=True)
        run = f"{RUN} --steps {2**60} -o n=n{{step}}.npy -o w=w.npy --stats s.json {options}"
        job = self.start(on_ranks(ranks, run))
        self.wait_for(Path("n0.npy").exists)
        os.kill(victim(job), signal.SIGUSR1)
        [warning] = [line for line in self.finish(job, 0)[1].splitlines() if line.startswith("spmx: ")]
        steps = len(json.loads(Path("s.json").read_text())["step_seconds"])
        self.assertIn(f"warning: SIGUSR1 has ended the run after {steps} step", warning)
        self.assertEqual(np.load(f"n{steps - 1}.npy"), steps)
        np.testing.assert_allclose(np.load("w.npy"), trained(steps), rtol=1e-9)
        return warning, steps

    def test_sigusr1_to_any_rank_saves_and_ends_the_job(self):
        warning, steps = self.interrupt(3, "--checkpoint c", lambda job: self.ranks_of(job)[-1])
        self.assertIn("resumes it from checkpoint c", warning)
        self.assertEqual(saved_step(), steps)
        self.assert_resumes_to(steps + 5, ranks=2)

    def test_sigusr1_without_a_checkpoint_keeps_the_outputs(self):
        self.assertIn("cannot be resumed", self.interrupt(1, "", lambda job: job.pid)[0])


if __name__ == "__main__":
    unittest.main()
