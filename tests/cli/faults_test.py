#!/usr/bin/python3
"""A fault on one rank ends the job with one message, and older files stay as they were."""

import contextlib
import os
import shutil
import signal
import unittest
from pathlib import Path

import numpy as np
from command import HYDRA, QUICK, CommandTest, last_rank_apart, on_ranks

RUN = "run p.spmx a=a.npy -o b=b.npy --stats s.json"


def is_saving():
    try:
        return any(draft.stat().st_size for draft in Path().glob(".spmx-*"))
    except FileNotFoundError:  # the draft of a rehearsal
        return False


class Faults(CommandTest):
    def setUp(self):
        super().setUp()
        Path("p.spmx").write_text("input a: i64[n] on [x]\nb = 7 % a on [_]\noutput b\n")
        np.save("a.npy", np.ones(30000, np.int64))
        Path("b.npy").write_text("older")
        Path("s.json").write_text("older")

    def test_bad_data(self):
        np.save("a.npy", np.arange(9)[::-1])
        self.fails(on_ranks(3, RUN), "p.spmx:2: floormod.*zero", env=os.environ)

    def test_ranks_that_see_other_files(self):
        elsewhere = last_rank_apart(RUN, setup="cd copy")
        Path("copy").mkdir()
        self.fails(elsewhere, "on rank 2: .*p.spmx.*No such file")
        Path("copy/p.spmx").write_text(Path("p.spmx").read_text().replace("7", "8"))
        self.fails(elsewhere, "p.spmx: the program differs between ranks")
        shutil.copy("p.spmx", "copy")
        self.fails(elsewhere, "a.npy: on rank 2: .*No such file")
        np.save("copy/a.npy", 1 + (np.arange(30000) == 15000))
        self.fails(elsewhere, "a.npy: the file differs between ranks")
        shutil.copy("a.npy", "copy")
        self.finish(self.start(elsewhere), 0)

    def test_ranks_with_other_arguments(self):
        self.fails(last_rank_apart(RUN, more="--steps 2"), "the command line differs between ranks")

    def test_full_disk(self):
        large = "run q.spmx a=fill:1 -o a=b.npy --stats s.json"
        Path("q.spmx").write_text("input a: i64[3000000] on [x]\noutput a\n")
        self.fails(last_rank_apart(large, setup="ulimit -f 20000"), "b.npy.*File too large")
        self.fails(on_ranks(1, RUN + " --trace /dev/full"), "/dev/full.*No space left")
        with open("/dev/full", "w") as full:
            self.fails(on_ranks(1, RUN + " --profile"), "standard output.*No space left", stdout=full)

    def test_work_that_cannot_fit(self):
        self.fails(on_ranks(3, f"run p.spmx a=fill:1 --dim n={2**45} -o b=b.npy"), "not enough memory.* TiB")

    def test_timeout_names_the_rank_that_has_stopped(self):
        Path("q.spmx").write_text("input a: f32[9] on [x]\nb = a on [_]\noutput b\n")
        run = f"run q.spmx a=fill:1 --steps {2**60} -o b=b{{step}}.npy --timeout 2"
        job = self.start(last_rank_apart(run, setup="echo $$ >pid"))
        self.wait_for(Path("b0.npy").exists)
        os.kill(int(Path("pid").read_text()), signal.SIGSTOP)
        message = "timeout: rank [01] waited 2 s for the others in .*; no answer from rank 2"
        self.ends_with(job, message, signal.SIGKILL if HYDRA and job.wait(300) != 1 else 1)

    def test_timeout_when_no_rank_waits_for_another(self):
        os.mkfifo("silent.spmx")
        self.fails(on_ranks(1, "run silent.spmx --timeout 0.3"), "timeout: .* in reading silent.spmx")

    def test_sigterm_while_saving(self):
        Path("q.spmx").write_text("input a: f64[3000, 3000] on [x, _]\noutput a\n")
        Path("a.csv.gz").write_text("older")
        before = self.files()
        grace = dict(QUICK, OMPI_MCA_odls_base_sigkill_timeout="1")  # the default; other tests have none
        job = self.start(on_ranks(3, "run q.spmx a=random: -o a=a.csv.gz"), env=grace)
        self.wait_for(is_saving)
        for rank in self.ranks_of(job):
            with contextlib.suppress(ProcessLookupError):  # mpirun ends the others once one has gone
                os.kill(rank, signal.SIGTERM)
        self.finish(job, signal.SIGTERM if HYDRA else 128 + signal.SIGTERM)
        self.assertEqual(self.files(), before)


if __name__ == "__main__":
    unittest.main()
