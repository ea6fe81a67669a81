#!/usr/bin/python3
"""What a cluster puts around a job: launchers, limits and OpenMP's settings."""

import os
import subprocess
import sysconfig
import unittest
from pathlib import Path

import numpy as np
from command import QUICK, SPMX, CommandTest, on_ranks

CALLER = str(Path(SPMX).parent / "tests/cli/caller")
LIBRARIES = subprocess.run(["ldd", SPMX], capture_output=True, text=True, check=True).stdout
OPENMP_BLAS = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "openblas-openmp")


class Environment(CommandTest):
    def test_a_rank_that_exits_alone_ends_the_job(self):
        job = self.start(["mpirun", "-n", "3", CALLER, "exit", "1"])
        output = job.communicate(timeout=100)[0]
        self.assertNotEqual(job.returncode, 0)
        self.assertIn("last words of rank 2", output)

    def test_ranks_that_exit_together_are_all_heard(self):
        output = self.finish(self.start(["mpirun", "-n", "3", CALLER, "exit", "3"]), 3)[0]
        self.assertEqual(output.count("last words"), 3)

    def test_a_launcher_that_started_more_ranks(self):
        Path("p.spmx").write_text("var a: f32[]\noutput a\n")
        for variable, ranks in ("SLURM_STEP_NUM_TASKS", 1), ("MV2_COMM_WORLD_SIZE", 2):
            job = self.start(on_ranks(ranks, "run p.spmx"), env=QUICK | {variable: "4"})
            self.ends_with(job, f"warning: {variable} says that 4 ranks .* MPI sees {ranks},", status=0)
        self.succeeds("run p.spmx", 2, env=QUICK | {"SLURM_STEP_NUM_TASKS": "2", "SLURM_NTASKS": "8"})

    @unittest.skipIf("libasan" in LIBRARIES, "AddressSanitizer needs terabytes of address space")
    def test_little_address_space_is_never_a_hang(self):
        Path("p.spmx").write_text("input a: f32[1500, 1500]\nb = a @ a\noutput b\n")
        run = on_ranks(1, "run p.spmx a=random: -o b=b.npy --threads 2")
        self.finish(self.start(run), 0)
        unlimited, statuses = np.load("b.npy"), set()
        unrestrained = {name: value for name, value in QUICK.items() if name != "OPENBLAS_NUM_THREADS"}
        for kibibytes in [*range(150_000, 650_000, 50_000), 4_000_000]:
            shell = ["bash", "-c", f'rm -f b.npy && ulimit -v {kibibytes} && exec "$@"', "bash"]
            job = self.start(shell + run, env=unrestrained)
            job.communicate(timeout=100)
            statuses.add(job.returncode)
            if job.returncode == 0:
                np.testing.assert_array_equal(np.load("b.npy"), unlimited)
        self.assertEqual(job.returncode, 0)
        self.assertIn(1, statuses)

    @unittest.skipUnless(
        "libopenblas.so.0 => /usr/lib" in LIBRARIES.replace("=> /lib", "=> /usr/lib")
        and OPENMP_BLAS.is_dir(),
        "needs Debian's OpenMP build of OpenBLAS",
    )
    def test_an_openmp_blas_leaves_the_callers_threads(self):
        settings = {"LD_LIBRARY_PATH": os.fspath(OPENMP_BLAS), "OMP_NUM_THREADS": "3"}
        job = self.start([CALLER, "threads"], env=QUICK | settings)
        self.assertEqual(self.finish(job, 0)[0], "3 threads\n")


if __name__ == "__main__":
    unittest.main()
