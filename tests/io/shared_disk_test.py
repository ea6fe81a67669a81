#!/usr/bin/python3 -B
"""The command on the disks of clusters, as cluster_disk.c simulates them, and their limits."""

import fcntl
import os
import signal
import sys
import unittest
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from command import QUICK, SOURCE, SPMX, CommandTest, on_ranks

SIMULATOR = Path(SPMX).parent / "tests/io/.libs/cluster_disk.so"
RUN = "run count.spmx --checkpoint c"
ENDLESS = f"{RUN} --steps 1000000000"


def disk(words):
    """The environment of a job that sees such a disk."""
    sanitizer = "detect_leaks=0:verify_asan_link_order=0"
    return dict(QUICK, LD_PRELOAD=str(SIMULATOR), SPMX_TEST_DISK=words, ASAN_OPTIONS=sanitizer)


class SharedDiskTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.assertTrue(SIMULATOR.exists())
        Path("count.spmx").write_text("var w: i64[30, 4] on [x, _]\nupdate w += 1\noutput w\n")

    def start_until_stopped(self, arguments, words):
        job = self.start(on_ranks(1, arguments), env=disk(words))
        self.addCleanup(job.kill)
        self.assertEqual(os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WEXITED).si_code, os.CLD_STOPPED)
        return job

    def test_the_check_for_real_mounts_passes_with_and_without_locks(self):
        for words, checks in ("pages", "outputs inputs checkpoint"), ("pages no-locks", "outputs"):
            environment = dict(disk(words), SPMX_BUILD=str(Path(SPMX).parent), SPMX_CHECKS=checks)
            job = self.start([SOURCE / "tests/io/shared_folder"], env=environment)
            output = job.communicate()
            self.assertEqual(job.returncode, 0, output)

    def test_a_job_that_has_yet_to_save_keeps_out_a_second_until_it_is_killed(self):
        for step, words in enumerate(["", "no-locks", "local-locks"], 1):
            first = self.start(on_ranks(1, f"{ENDLESS} --threads 1"), env=disk(words))
            self.wait_for(lambda: Path("c/spmx.lock").exists() and Path("c/spmx.lock").read_text())
            second = on_ranks(1, f"{RUN} --steps {step} -o w=w.npy")
            self.fails(second, "checkpoint c: another job is saving there", env=disk(words))
            self.assertIsNone(first.poll())
            first.kill()
            first.wait()
            self.assertIn(f"min {step}, max {step}", self.succeeds(f"{RUN} --steps {step}", env=disk(words)))
            self.assertEqual(len(list(Path("c").iterdir())), 2)

    def test_only_one_of_two_jobs_takes_over_from_a_killed_one(self):
        killed = self.start_until_stopped(RUN, "stop-at=1")
        killed.kill()
        killed.wait()
        first = self.start_until_stopped(f"{RUN} --steps 2", "stop-unlink")
        self.fails(on_ranks(1, RUN), "another job is saving there")
        first.send_signal(signal.SIGCONT)
        self.assertIn("min 2, max 2", self.finish(first, 0)[0])

    def test_a_signal_leaves_no_spool_behind(self):
        Path("large.spmx").write_text("input w: f64[500000] on [x]\noutput w\n")
        before = self.files()
        job = self.start(on_ranks(2, "run large.spmx w=random: -o w=w.csv"), env=disk("term-spool"))
        job.communicate()
        self.assertNotEqual(job.returncode, 0)
        self.assertEqual(self.files(), before)

    def test_a_lease_on_a_file_is_waited_for(self):
        """On a file server, a file that a client has open is under a lease."""
        self.addCleanup(signal.signal, signal.SIGIO, signal.getsignal(signal.SIGIO))
        np.save("w.npy", np.ones(3))
        first = self.start_until_stopped(RUN, "stop-at=1")
        first.kill()
        first.wait()
        for path, arguments in ("w.npy", "info w.npy"), ("c/spmx.lock", RUN):
            with self.subTest(path), open(path) as file:
                signal.signal(signal.SIGIO, lambda *_, file=file: file.close())
                try:
                    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
                except OSError:
                    self.skipTest("this file system has no leases")
                self.succeeds(arguments)

    def test_the_keys_of_one_file_share_one_descriptor(self):
        names = [f"w{k}" for k in range(300)]
        np.savez("a.npz", **{name: np.int64(k) for k, name in enumerate(names)})
        Path("keys.spmx").write_text("".join(f"input {name}: i64[]\n" for name in names) + "output w299\n")
        run = on_ranks(1, "run keys.spmx " + " ".join(f"{name}=a.npz:{name}" for name in names))
        job = self.start(["bash", "-c", 'ulimit -n 200 && exec "$@"', "bash", *run])
        self.assertRegex(self.finish(job, 0)[0], r"w299: i64\[\]\D+299")

    def test_a_text_is_not_read_beyond_a_size_that_an_option_or_another_source_gives(self):
        Path("long.csv").write_text("1\n" * 1000000 + "a fault that is never reached\n")
        np.save("short.npy", np.ones(10))
        Path("two.spmx").write_text("input a: f32[n]\ninput b: f32[n]\noutput a, b\n")
        for known in "a=fill:1 --dim n=10", "a=short.npy":
            message = r"dimension 0 of long.csv must be at least \d+, but n is 10"
            self.fails(on_ranks(2, f"run two.spmx {known} b=long.csv"), message)

    def test_a_suspended_job_that_lost_its_lock_harms_nothing(self):
        first = self.start_until_stopped(f"{RUN} --steps 5", "no-locks stop-at=1")
        self.succeeds(f"{RUN} --steps 2", env=disk("no-locks"))
        first.send_signal(signal.SIGCONT)
        self.ends_with(first, "another job has taken over spmx.lock")
        self.assertIn("min 3, max 3", self.succeeds(f"{RUN} --steps 3"))

    def test_a_reader_whose_shards_are_removed_gets_the_new_checkpoint(self):
        for step, opening in (2, 1), (4, 3):
            self.succeeds(f"{RUN} --steps {step}", ranks=3)
            reader = self.start_until_stopped(RUN, f"stop-at={opening}")
            self.succeeds(f"{RUN} --steps {step + 1}")
            reader.send_signal(signal.SIGCONT)
            self.assertIn(f"min {step + 1}, max {step + 1}", self.finish(reader, 0)[0])


if __name__ == "__main__":
    unittest.main()
