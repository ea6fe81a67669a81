#!/usr/bin/python3
"""--until, --log, and numbers and checkpoints as sources."""

import unittest
from pathlib import Path

import numpy as np
from command import CommandTest, on_ranks

HALVING = """
input factor: f64[]
var x: f64[]
var table: f32[7, 3] on [x, _]
update x = (x + 1) * factor
update table += reshape(cast(arange(21), "f32"), [7, 3])
done = x > 0.9
third = cast(x / 3, "f32")
half = cast(-x, "f16")
brain = cast(x, "bf16")
large = step() + 9007199254740993
output x, done, third, half, brain, large, table
"""
RUN = "run p.spmx factor=0.5 "


class TrainingTest(CommandTest):
    def setUp(self):
        super().setUp()
        Path("p.spmx").write_text(HALVING)

    def test_until_and_the_log(self):
        self.assertIn("5 steps on 3 ranks", self.succeeds(RUN + "--until done --log c.csv", 3))
        lines = Path("c.csv").read_text().splitlines()
        self.assertEqual(len(lines), 6)
        self.assertEqual(lines[0], "step,x,done,third,half,brain,large")
        self.assertEqual(lines[2], "1,0.75,0,0.16666667,-0.5,0.5,9007199254740994")
        self.assertEqual(lines[5], "4,0.96875,1,0.3125,-0.9375,0.9375,9007199254740997")
        self.succeeds(RUN + "--until done --steps 5")
        self.ends_with(self.start(on_ranks(2, RUN + "--until done --steps 3")), "warning.*after 3 steps", 0)
        self.fails(on_ranks(1, RUN + "--until table --log c.csv"), "must be a scalar")
        self.fails(on_ranks(1, RUN + "--until nothing"), "--until nothing: .* has no output")
        self.fails(on_ranks(1, RUN + "--log p.spmx"), "would replace the program")
        self.fails(on_ranks(2, RUN + "--log /dev/full"), "cannot write")

    def test_a_resumed_log_has_one_row_for_each_step(self):
        self.succeeds(RUN + "--steps 6 --log whole.csv")
        self.succeeds(RUN + "--steps 2 --checkpoint state")
        whole = Path("whole.csv").read_text()
        Path("c.csv").write_text("step,other\n0,1\n")
        self.fails(on_ranks(1, RUN + "--steps 6 --checkpoint state --log c.csv"), "its header is not")
        Path("c.csv").write_text(whole[:-50])
        self.succeeds(RUN + "--steps 6 --checkpoint state --log c.csv", 2)
        self.assertEqual(Path("c.csv").read_text(), whole)

    def test_a_checkpoint_as_a_source(self):
        self.succeeds(RUN + "--steps 2 --checkpoint a:b", 3)
        want = 2 * np.arange(21).reshape(7, 3)
        self.assertIn("f64[] = 0.75", self.succeeds("info a:b:x"))
        self.succeeds("convert a:b:table t.npy", 2)
        np.testing.assert_array_equal(np.load("t.npy"), want)
        Path("q.spmx").write_text("const t: i64[n, k] on [_, x]\noutput t\n")
        self.succeeds("run q.spmx t=a:b:table -o t=t.npy", 4)
        np.testing.assert_array_equal(np.load("t.npy"), want)
        self.fails(on_ranks(2, "info a:b:w"), "no tensor has this key; the checkpoint holds: x, table")
        self.fails(on_ranks(1, "info a:b"), "name a tensor")
        self.fails(on_ranks(1, "info .:w"), "holds no checkpoint")
        self.fails(on_ranks(1, "convert t.npy a:b:table"), "only --checkpoint")
        self.fails(on_ranks(1, "run q.spmx t=a:b:table --log a:b/manifest.json"), "would replace the source")
        shard = sorted(Path("a:b").glob("*.safetensors"))[-1]
        shard.write_bytes(shard.read_bytes()[:-1] + b"!")
        self.fails(on_ranks(2, "info a:b:table"), "checksum is wrong")

    def test_a_number_as_a_source(self):
        self.assertIn("i64[] = 12", self.succeeds("info 12"))
        Path("q.spmx").write_text("const t: i32[2]\noutput t\n")
        self.succeeds("run q.spmx t=-3 -o t=t.npy")
        np.testing.assert_array_equal(np.load("t.npy"), [-3, -3])
        self.fails(on_ranks(1, "run q.spmx t=1e-2"), "i32 cannot hold the value 0.01")


if __name__ == "__main__":
    unittest.main()
