#!/usr/bin/python3
"""--threads, --schedule and --affinity."""

import os
import unittest
from pathlib import Path

from command import QUICK, CommandTest, on_ranks

OUTPUTS = ["hidden", "back", "gram", "scores", "paths", "sums", "learnt"]
PROGRAM = f"""
const adj: sparse f32[n, n]
const table: f32[5000, 48]
input links: sparse f32[n, n]
input feat: f32[n, 48]
input w: f32[48, 200]
input ids: i64[n, 9]
var learnt: f32[5000, 48]
hidden = softmax(sigmoid((adj @ feat) @ w))
back = transpose(links) @ feat
gram = transpose(feat) @ hidden
scores = reduce_sum(sampled_matmul(links, feat, back, transpose_b=true), axis=0)
paths = reduce_sum(links @ links + adj, axis=1)
bags = embedding_bag(table, ids)
sums = reduce_sum(hidden, axis=0) * reduce_sum(exp(bags))
update learnt = scatter_add(learnt, reduce_max(ids, axis=1), bags)
output {", ".join(OUTPUTS)}
"""
RUN = """run p.spmx adj=rmat: table=random: links=random:density=0.002 feat=random: w=random:
    ids=zipf:high=5000 --dim n=2048"""
CORES = sorted(os.sched_getaffinity(0))[:2]
# As a user has it: OpenBLAS would start a thread for each core.
UNRESTRAINED = {name: value for name, value in QUICK.items() if not name.endswith("_NUM_THREADS")}


class Threads(CommandTest):
    def setUp(self):
        super().setUp()
        Path("p.spmx").write_text(PROGRAM)

    def test_same_bits(self):
        outputs = " ".join(f"-o {name}=out.safetensors" for name in OUTPUTS)
        for ranks, choices in (1, ["2", "3 --affinity interval", "2 --schedule inline"]), (2, ["2"]):
            results = set()
            for choice in ["1", *choices]:
                self.succeeds(f"{RUN} {outputs} --steps 3 --threads {choice}", ranks)
                results.add(Path("out.safetensors").read_bytes())
            self.assertEqual(len(results), 1)

    def threads_of(self, arguments, ranks=1, **settings):
        """The cores of each thread of each rank, in a job on two cores that has taken its first step."""
        command = on_ranks(ranks, f"{arguments} --steps {2**60} -o sums=sums{{step}}.npy")
        job = self.start(
            command, env=UNRESTRAINED | settings, preexec_fn=lambda: os.sched_setaffinity(0, CORES)
        )
        self.wait_for(Path("sums0.npy").exists)
        threads = [
            sorted(sorted(os.sched_getaffinity(int(thread))) for thread in os.listdir(f"/proc/{rank}/task"))
            for rank in (self.ranks_of(job) if ranks > 1 else [job.pid])
        ]
        job.terminate()
        job.wait()
        Path("sums0.npy").unlink()
        return threads

    @unittest.skipIf(len(CORES) < 2, "needs two cores")
    def test_which_threads_there_are(self):
        Path("tiny.spmx").write_text("input a: f32[4, 4]\nsums = sigmoid(a @ a)\noutput sums\n")
        Path("large.spmx").write_text("input a: f32[400, 400]\nsums = reduce_sum(a @ a)\noutput sums\n")
        large = "run large.spmx a=random:"
        [alone] = self.threads_of(f"{large} --threads 1")  # the calling thread, and MPI's own
        self.assertEqual(self.threads_of(f"{large} --threads 3"), [alone + 2 * [CORES]])
        self.assertEqual(self.threads_of(f"{RUN} --threads 3 --schedule inline"), [alone])
        self.assertEqual(self.threads_of("run tiny.spmx a=random: --threads 3"), [alone])
        [pinned] = self.threads_of(f"{large} --threads 2 --affinity order")
        self.assertEqual([cores for cores in pinned if cores != CORES], [CORES[:1], CORES[1:]])
        # OpenBLAS has none, and two ranks on two cores take one each.
        self.assertEqual(self.threads_of(large, 2), self.threads_of(f"{large} --threads 1", 2))
        UNRESTRAINED["OPENBLAS_NUM_THREADS"] = "1"
        self.addCleanup(UNRESTRAINED.pop, "OPENBLAS_NUM_THREADS")
        self.assertEqual(self.threads_of(f"{large} --threads 1"), [alone])

    @unittest.skipIf(len(CORES) < 2, "needs two cores")
    def test_all_cores_are_used_where_openmp_binds_threads(self):
        Path("large.spmx").write_text("input a: f32[400, 400]\nsums = reduce_sum(a @ a)\noutput sums\n")
        for settings in {"OMP_PLACES": "threads"}, {"OMP_PROC_BIND": "true"}, {"OMP_PROC_BIND": "master"}:
            for ranks in 1, 2:
                with self.subTest(settings=settings, ranks=ranks):
                    threads = self.threads_of("run large.spmx a=random:", ranks, **settings)
                    self.assertEqual(
                        {tuple(cores) for rank in threads for cores in rank} - {tuple(CORES)},
                        {(core,) for core in CORES},
                    )


if __name__ == "__main__":
    unittest.main()
