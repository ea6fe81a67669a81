#!/usr/bin/python3 -B
"""--checkpoint, with the files read back as docs/checkpoints.md describes them."""

import contextlib
import ctypes
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from command import last_descendants

SPMX = str(Path(os.environ.get("SPMX_BUILD", "build")).resolve() / "spmx")
XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.restype, XXH3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
DTYPES = {"f32": "<f4", "f64": "<f8", "i64": "<i8"}

TRAINING = """
input x: f32[7, 5]
var w: f32[7, 5]
var few: f64[2, 3]
var count: i64[]
moved = 0.5 * w + x
update w = moved
update few = few * 0.9 + cast(reduce_sum(moved), "f64")
update count += 1
output w, few, count, moved
"""
COUNTING = """
var a: f32[300, 400]
var b: i64[2]
update a += 1
update b += 1
output b
"""


def xxh3(data):
    return f"{XXH3(data, len(data)):016x}"


def read_checkpoint(folder):
    text = (folder / "manifest.json").read_bytes()
    manifest = json.loads(text)
    assert manifest["xxh3"] == xxh3(text[:-19])
    shards, tensors = [], {}
    for shard in manifest["shards"]:
        data = (folder / f"spmx-{manifest['id']}-{shard['number']}.safetensors").read_bytes()
        assert (len(data), xxh3(data)) == (shard["bytes"], shard["xxh3"])
        end = 8 + int.from_bytes(data[:8], "little")
        shards.append((json.loads(data[8:end]), data[end:]))
    for name, entry in manifest["tensors"].items():
        tensors[name] = np.full(entry["shape"], -1, DTYPES[entry["dtype"]])
        cells = itertools.product(*[itertools.starmap(slice, itertools.pairwise(c)) for c in entry["cuts"]])
        for cell, shard in zip(cells, entry["shards"], strict=True):
            header, data = shards[shard]
            values = np.frombuffer(data[slice(*header[name]["data_offsets"])], tensors[name].dtype)
            tensors[name][cell] = values.reshape(header[name]["shape"])
    return manifest["step"], tensors


def command(ranks, arguments):
    return ["mpirun", "-n", str(ranks)] * (ranks > 1) + [SPMX, "run", *arguments.split()]


class CheckpointTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "train.spmx").write_text(TRAINING)
        (self.folder / "count.spmx").write_text(COUNTING)

    def spmx(self, ranks, arguments, status=0):
        job = subprocess.run(
            command(ranks, arguments), cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(job.returncode, status, job.stderr)
        return job.stderr

    def test_ten_steps_on_three_ranks_go_on_to_twenty_on_two(self):
        w, few = np.zeros((7, 5)), np.zeros((2, 3))
        for step, x in enumerate(np.random.default_rng(1).random((20, 7, 5), np.float32)):
            np.save(self.folder / f"x{step}.npy", x)
            w = 0.5 * w + x
            few = few * 0.9 + w.sum()
        run = "train.spmx x=x{step}.npy --checkpoint c"
        self.spmx(3, f"{run} --steps 10 --layout w=_,x --layout few=x,_")
        self.assertEqual(read_checkpoint(self.folder / "c")[0], 10)
        self.spmx(2, f"{run} --steps all --layout w=x,_ --layout few=_,x -o moved=moved.npy")
        step, saved = read_checkpoint(self.folder / "c")
        self.assertEqual((step, saved["count"]), (20, 20))
        np.testing.assert_allclose(saved["few"], few, rtol=1e-5)
        np.testing.assert_allclose(saved["w"], w, rtol=1e-5)
        np.testing.assert_allclose(np.load(self.folder / "moved.npy"), w, rtol=1e-5)

        self.assertIn(
            "has taken 20 steps already", self.spmx(1, f"{run} --steps 20 -o w=w.npy -o moved=no.npy")
        )
        np.testing.assert_array_equal(np.load(self.folder / "w.npy"), saved["w"])
        self.assertFalse((self.folder / "no.npy").exists())

    def test_a_failed_run_keeps_its_last_periodic_checkpoint(self):
        for step in range(8):
            np.save(self.folder / f"x{step}.npy", np.ones((7, 5)))
        self.spmx(1, "train.spmx x=x{step}.npy --steps 12 --checkpoint c --checkpoint-every 3", status=1)
        step, saved = read_checkpoint(self.folder / "c")
        self.assertEqual((step, saved["count"]), (6, 6))

    def test_version_1_still_loads_and_another_program_is_refused(self):
        folder = shutil.copytree(Path(__file__).with_name("version-1"), self.folder / "c")
        message = self.spmx(2, "count.spmx --checkpoint c --steps 5", status=1)
        self.assertIn("spmx: checkpoint c: it does not match: a is not in it", message)
        self.spmx(2, "train.spmx x=fill:1 --checkpoint c --steps 4")
        step, saved = read_checkpoint(folder)
        self.assertEqual((step, saved["count"]), (4, 4))
        np.testing.assert_array_equal(saved["w"], np.arange(35).reshape(7, 5) * 1.75 / 2 + 1)

        manifest = folder / "manifest.json"
        manifest.write_text(manifest.read_text().replace('"version":1', '"version":2'))
        self.assertIn("format version 2", self.spmx(1, "train.spmx x=fill:1 --checkpoint c", status=1))

    def wait_for_save(self, job, old):
        """Returns once a save that is not among `old` has begun, and adds it to them."""
        deadline = time.monotonic() + 100
        while not (new := set(self.folder.glob("c/*.draft")) - old):
            self.assertTrue(job.poll() is None and time.monotonic() < deadline)
            time.sleep(0.0001)
        old |= new
        return time.monotonic()

    def test_a_job_killed_while_it_saves_leaves_a_whole_checkpoint(self):
        random, run = np.random.default_rng(5), "count.spmx --layout a=x,_ --layout b=x --checkpoint c"
        self.spmx(1, run)
        last, interrupted, drafts = 1, 0, set()
        quick = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # A killed job needs no slow unwinder.
        for ranks in [1, 2, 1, 1, 3] * 10:
            arguments = command(ranks, f"{run} --checkpoint-every 1 --steps 100000")
            with subprocess.Popen(arguments, cwd=self.folder, env=quick, stderr=subprocess.DEVNULL) as job:
                try:
                    began = self.wait_for_save(job, drafts)
                    children = last_descendants(job.pid)
                    period = self.wait_for_save(job, drafts) - began
                    time.sleep(random.random() * min(period, 0.05))
                    for victim in random.permutation(children if ranks > 1 else [job.pid])[
                        : random.integers(1, 4)
                    ]:
                        with contextlib.suppress(ProcessLookupError):
                            os.kill(int(victim), signal.SIGKILL)
                    job.wait(100)
                finally:
                    job.terminate()
            step, saved = read_checkpoint(self.folder / "c")
            self.assertGreater(step, last)
            self.assertTrue((saved["a"] == step).all() and (saved["b"] == step).all())
            left = set(self.folder.glob("c/*.draft"))
            last, interrupted, drafts = step, interrupted + bool(left), left
        self.assertGreater(interrupted, 5)
        self.spmx(1, f"{run} --steps {last + 1}")
        self.assertEqual(len(list((self.folder / "c").iterdir())), 2)


if __name__ == "__main__":
    unittest.main()
