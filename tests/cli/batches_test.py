#!/usr/bin/python3
"""--batch, --epochs and --shuffle: every kind of source, against NumPy's rows."""

import gzip
import json
import unittest
import zipfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from command import CommandTest, on_ranks

TRAINING = """
input x: f64[b, 3]
input y: f64[b]
input item: i64[b]
var w: f64[3]
var effect: f64[11]
error = dropout(x, 0.25) @ w + take(effect, item) - y
loss = reduce_mean(error * error)
minimize loss over w with sgd(rate=0.05, momentum=0.5)
update effect -= 0.1 * grad(loss, effect)
output loss, w, effect
"""
ROW = "input row: i64[b]\noutput row\n"


def lines_of(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


class BatchesTest(CommandTest):
    def batches(self, arguments, ranks, names="row"):
        """Runs p.spmx, and returns the batches of each name as a list."""
        outputs = "".join(f" -o {name}=out{{step}}.npz" for name in names.split())
        self.succeeds(f"run p.spmx {arguments}{outputs}", ranks)
        files = [Path(f"out{step}.npz") for step in range(len(list(Path().glob("out*.npz"))))]
        steps = [dict(np.load(file)) for file in files]
        for file in files:
            file.unlink()
        return {name: [step[name] for step in steps] for name in names.split()}

    def check_sources(self, inputs, size, cases):
        """`inputs` has, by name, the declaration, the source and the array. The first numbers the rows."""
        declared = "".join(f"input {name}: {kind}\n" for name, (kind, _, _) in inputs.items())
        Path("p.spmx").write_text(declared + f"output {', '.join(inputs)}\n")
        sources = " ".join(f"{name}={source}" for name, (_, source, _) in inputs.items())
        rows = len(inputs["row"][2])
        for ranks, options in cases:
            got = self.batches(f"{sources} --batch b={size} {options}", ranks, " ".join(inputs))
            order = np.concatenate(got["row"])
            self.assertEqual([len(batch) for batch in got["row"]], [size] * (rows // size) + [rows % size])
            np.testing.assert_array_equal(np.sort(order) if "shuffle" in options else order, np.arange(rows))
            for name, (_, _, want) in inputs.items():
                np.testing.assert_array_equal(np.concatenate(got[name]), want[order], name)

    def test_every_kind_of_source(self):
        random, n = np.random.default_rng(0), 23
        dense, cube = random.normal(size=(n, 4)), random.integers(0, 9, (n, 2, 3))
        sparse = dense * (random.random((n, 4)) < 0.4) * (np.arange(n) % 5 != 2)[:, None]
        words = np.array([f'w,"{i}"\n'.encode() * (i % 3) for i in range(n)])
        quoted = ['"' + word.decode().replace('"', '""') + '"' for word in words]
        table = "word,row,a,b\n\n" + lines_of(zip(quoted, range(n), *dense.T[:2].tolist(), strict=True))
        Path("t.csv").write_text(table + ",,,\n")
        Path("t.csv.gz").write_bytes(gzip.compress(table.encode()))
        np.save("c.npy", dense.astype(">f8"))
        np.save("f.npy", np.asfortranarray(cube))
        np.save("thin.npy", sparse)
        np.savez("z.npz", a=dense, words=words)
        np.savez_compressed("zz.npz", a=dense, f=np.asfortranarray(cube))
        scipy.io.mmwrite("array.mtx", dense, precision=17)
        for form in "csr", "csc":
            matrix = scipy.sparse.coo_matrix(sparse).asformat(form)
            scipy.sparse.save_npz(f"{form}.npz", matrix)
            scipy.io.mmwrite(f"{form}.mtx", matrix, precision=17)
        entries = [(i, j, float(sparse[i, j])) for i, j in zip(*sparse.nonzero(), strict=True)]
        Path("e.csv").write_text(lines_of(entries))
        Path("back.edges").write_text(lines_of(entries[::-1]))
        Path("g.spmx").write_text("input a: f64[23, 4]\ninput z: i64[23]\nvar v: f64[23, 4]\noutput a, z\n")
        made = "a=random:seed=1 z=zipf:high=99 v=c.npy -o a=g.safetensors -o z=g.safetensors"
        self.succeeds(f"run g.spmx {made} -o a=g.npz -o z=g.npz --checkpoint state")
        generated, wide, thin = np.load("g.npz"), "f64[b, 4]", "sparse f64[b, 4]"
        inputs = {
            "row": ("i64[b]", "t.csv:row", np.arange(n)),
            "pair": ("f64[b, 2] on [_, x]", "t.csv:b,a", dense[:, 1::-1]),
            "word": ("str[b]", "t.csv:word", words),
            "zipped": ("f32[b] on [_]", "t.csv.gz:a", dense[:, 0].astype("f")),
            "swapped": (wide, "c.npy", dense),
            "fortran": ("i32[b, 2, k]", "f.npy", cube),
            "stored": (wide, "z.npz:a", dense),
            "names": ("str[b]", "z.npz:words", words),
            "deflated": (wide, "zz.npz:a", dense),
            "both": ("i64[b, 2, 3]", "zz.npz:f", cube),
            "safe": (wide, "g.safetensors:a", generated["a"]),
            "array": (wide, "array.mtx", dense),
            "saved": (wide, "state:v", dense),
            "drawn": (wide, "random:seed=1", generated["a"]),
            "zipf": ("i64[b]", "zipf:high=99", generated["z"]),
            "number": ("f64[b]", "0.5", np.full(n, 0.5)),
            "filled": (wide, "csr.npz", sparse),
            "filled_later": (wide, "csc.mtx", sparse),
        }
        self.check_sources(inputs, 10, [(1, ""), (4, "--shuffle")])
        sources = "thin.npy csr.npz csc.npz csr.mtx csc.mtx e.csv back.edges".split()
        self.check_sparse(dict.fromkeys(sources, thin), sparse, "t.csv:row", 10, [(1, "--shuffle"), (4, "")])

    def check_sparse(self, sources, want, numbers, size, cases):
        """Each source's product with the identity must be the same rows."""
        names = [f"s{i}" for i in range(len(sources))]
        Path("p.spmx").write_text(
            "input row: i64[b]\nconst eye: f64[4, 4]\n"
            + "".join(
                f"input {n}: {k}\nd{n} = {n} @ eye\n" for n, k in zip(names, sources.values(), strict=True)
            )
            + f"output row, d{', d'.join(names)}\n"
        )
        np.save("eye.npy", np.eye(4))
        bound = " ".join(f"{name}={source}" for name, source in zip(names, sources, strict=True))
        for ranks, options in cases:
            arguments = f"row={numbers} eye=eye.npy {bound} --batch b={size} {options}"
            got = self.batches(arguments, ranks, "row d" + " d".join(names))
            order = np.concatenate(got["row"])
            np.testing.assert_array_equal(np.sort(order), np.arange(len(want)))
            for name, source in zip(names, sources, strict=True):
                np.testing.assert_array_equal(np.concatenate(got["d" + name]), want[order], source)

    def test_several_windows_of_blocks(self):
        """A wide input that the program does not return makes a window of about 30,000 rows."""
        n = 100_003
        row = np.arange(n)
        text = lines_of((i, f'"{i}\n"' if i % 7 else i, 3 * i) for i in range(n))
        Path("t.csv").write_text("row,note,thrice\n" + text)
        Path("t.csv.gz").write_bytes(gzip.compress(Path("t.csv").read_bytes(), 1))
        np.save("f.npy", np.asfortranarray(np.stack([row, 2 * row], 1)))
        np.savez_compressed("z.npz", row)
        matrix = scipy.sparse.csr_matrix(np.stack([row * (row % 3 > 0), row * (row % 9 > 4)], 1).astype("d"))
        scipy.sparse.save_npz("s.npz", matrix, compressed=False)
        scipy.io.mmwrite("s.mtx", matrix)
        Path("s.mtx.gz").write_bytes(gzip.compress(Path("s.mtx").read_bytes(), 1))
        scipy.sparse.save_npz("held.npz", matrix.tocoo())
        Path("p.spmx").write_text(
            "input row: i64[b]\ninput wide: f64[b, 100]\ninput thrice: i64[b]\ninput pair: i64[b, 2]\n"
            "input again: i64[b]\ninput s: f64[b, 2]\ninput t: f64[b, 2]\ninput u: f64[b, 2]\n"
            "output row, thrice, pair, again, s, t, u\n"
        )
        common = "row=t.csv:row wide=0 pair=f.npy s=s.npz u=held.npz --batch b=9000 --epochs 2"
        plain, packed = (
            "thrice=t.csv:thrice again=t.csv:row t=s.mtx",
            "thrice=t.csv.gz:thrice again=z.npz t=s.mtx.gz",
        )
        orders = []
        for ranks, options in (
            (1, plain + " --shuffle"),
            (3, plain + " --shuffle"),
            (2, packed + " --shuffle"),
            (3, packed),
        ):
            got = self.batches(f"{common} {options}", ranks, "row thrice pair again s t u")
            got = {name: np.concatenate(batches) for name, batches in got.items()}
            order = got["row"]
            orders.append(order)
            np.testing.assert_array_equal(np.sort(order.reshape(2, n)), [row, row])
            np.testing.assert_array_equal(
                [got["thrice"], got["again"], got["pair"][:, 1]], np.outer([3, 1, 2], order)
            )
            for name in "stu":
                np.testing.assert_array_equal(got[name], matrix.toarray()[order], name)
        np.testing.assert_array_equal(orders[0], orders[1])
        np.testing.assert_array_equal(orders[3], np.tile(row, 2))
        self.assertLess(np.mean(orders[0][:n] == orders[0][n:]), 0.001)
        self.assertLess(abs(np.corrcoef(orders[0][:n], row)[0, 1]), 0.25)
        self.assertLess(np.mean(np.diff(orders[2]) == 1), 0.001)
        self.assertLess(orders[2][:9000].max(), n / 2)

    def test_a_shuffle_of_few_rows_is_uniform(self):
        Path("p.spmx").write_text("input row: i64[b]\nconst w: i64[4]\nc = reduce_sum(row * w)\noutput c\n")
        np.save("row.npy", np.arange(4))
        np.save("w.npy", 4 ** np.arange(4))
        run, logs = "run p.spmx row=row.npy w=w.npy --batch b=9 --epochs 2400", []
        for seed in 0, 1:
            self.succeeds(f"{run} --shuffle --log c.csv --seed={seed}")
            logs.append(np.loadtxt("c.csv", delimiter=",", skiprows=1)[:, 1])
            counts = np.unique(logs[-1], return_counts=True)[1]
            self.assertEqual(len(counts), 24)
            self.assertLess(np.sum((counts - 100) ** 2 / 100), 55)
        self.assertLess(np.mean(logs[0] == logs[1]), 0.08)

    def test_ranks_agree_and_a_killed_run_resumes(self):
        random, n = np.random.default_rng(1), 1003
        x, item = random.normal(size=(n, 3)), random.integers(0, 11, n)
        columns = *x.T.tolist(), (x @ [1, -2, 3] + item / 10).tolist(), item.tolist()
        Path("d.csv").write_text("a,b,c,y,item\n" + lines_of(zip(*columns, strict=True)))
        Path("p.spmx").write_text(TRAINING)
        run = "run p.spmx x=d.csv:a,b,c y=d.csv:y item=d.csv:item --batch b=32 --shuffle --seed 5"
        run += " -o w={0}.npz -o effect={0}.npz --log {0}.csv"
        resumable = run.format("resumed") + " --checkpoint state --checkpoint-every 7"
        # With epochs that never end, the kill cannot come too late. An epoch has 32 steps.
        job = self.start(on_ranks(1, resumable + " --epochs 1000000"))
        self.wait_for(
            lambda: Path("resumed.csv").exists() and Path("resumed.csv").read_text().count("\n") > 45
        )
        job.kill()
        job.wait()
        saved = json.loads(Path("state/manifest.json").read_text())["step"]
        epochs = saved // 32 + 2
        self.assertGreaterEqual(saved, 42)
        self.succeeds(f"{resumable} --epochs {epochs}", 2)
        self.succeeds(f"{run.format('one')} --epochs {epochs}")
        self.succeeds(f"{run.format('three')} --epochs {epochs}", 3)
        curve = np.loadtxt("one.csv", delimiter=",", skiprows=1)
        self.assertEqual(len(curve), 32 * epochs)
        self.assertLess(curve[-10:, 1].mean(), curve[0, 1] / 2)
        for other in "three", "resumed":
            np.testing.assert_allclose(
                np.loadtxt(f"{other}.csv", delimiter=",", skiprows=1), curve, rtol=1e-9
            )
            for name in "w", "effect":
                np.testing.assert_allclose(np.load(f"{other}.npz")[name], np.load("one.npz")[name], rtol=1e-9)

    def test_a_bad_batch_loses_nothing(self):
        Path("p.spmx").write_text(
            "input row: i64[b]\nvar sum: i64[]\nupdate sum += reduce_sum(row)\noutput sum\n"
        )
        good = "row\n\n" + lines_of((i,) for i in range(50))
        Path("t.csv").write_text(good.replace("\n33\n", "\nx3\n").replace("\n47\n", "\n4,7\n"))
        run = "run p.spmx row=t.csv --batch b=10 --checkpoint state"
        self.assertIn("= 435", self.succeeds("run p.spmx row=t.csv --batch b=10 --steps 3"))
        message = r"row: t.csv:36: column 'row': 'x3' .*\(in step 3\); checkpoint state holds step 3"
        self.ends_with(self.start(on_ranks(3, run)), message)
        Path("t.csv").write_text(good)
        self.assertIn("= 1225", self.succeeds(run, 2))
        self.ends_with(self.start(on_ranks(1, run)), "has taken 5 steps already", 0)

    def test_loading_and_streaming_agree_on_where_a_member_ends(self):
        np.save("a.npy", np.arange(5))
        array = Path("a.npy").read_bytes()
        Path("p.spmx").write_text(ROW)
        runs = ["run p.spmx row=z.npz", "run p.spmx row=z.npz --batch b=2"]
        for method in zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED:
            with zipfile.ZipFile("z.npz", "w", method) as archive:
                archive.writestr("a.npy", array + b"tail")
            for run in runs:
                self.fails(on_ranks(2, run), "goes on after its array")
        with zipfile.ZipFile("z.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.npy", array)
            archive.getinfo("a.npy").file_size += 16  # overstated in the directory only
        for run in runs:
            self.assertIn(" 4\n", self.succeeds(run, 2))

    def test_refusals(self):
        np.save("a.npy", np.arange(5))
        np.save("b.npy", np.arange(6))
        np.savez("z.npz", np.arange(5) + 0x4142)
        Path("z.npz").write_bytes(Path("z.npz").read_bytes().replace(b"CA\0", b"CB\0"))
        Path("empty.csv").write_text("row\n")
        Path("cut.csv.gz").write_bytes(gzip.compress(lines_of(enumerate(range(9999))).encode())[:-20])
        for more, arguments, message in [
            ("input o: i64[b]", "row=a.npy o=b.npy", "dimension 0 of b.npy is 6, but b is 5, as in row"),
            ("const o: i64[b]", "row=a.npy o=a.npy", "can only be the first dimension of an input"),
            ("input o: i64[b, b]", "row=a.npy o=0", "can only be the first dimension of an input"),
            ("var o: f64[2 * b]", "row=a.npy", "can only be the first dimension of an input"),
            (
                "dim m = b + 1\ninput o: f64[m]",
                "row=a.npy o=0",
                "can only be the first dimension of an input",
            ),
            ("", "", "needs a source"),
            ("", "row=a{step}.npy", "cannot hold {step}"),
            ("", "row=1", "--dim b="),
            ("", "row=empty.csv:row", "no rows"),
            ("", "row=z.npz", "CRC error"),
            ("", "row=cut.csv.gz:#1", "cut short"),
        ]:
            Path("p.spmx").write_text(f"{ROW}{more}\n")
            self.fails(on_ranks(2, f"run p.spmx {arguments} --batch b=2"), message)
        self.fails(on_ranks(1, "run p.spmx row=a.npy --batch c=2"), "no dimension named 'c'")
        for options in "--shuffle", "--epochs 2", "--batch b=0", "--batch b=1 --batch c=1":
            self.fails(on_ranks(1, f"run p.spmx row=a.npy {options}"), "--batch", 2)
        self.assertIn("3 steps", self.succeeds("run p.spmx row=1 --dim b=5 --batch b=2 --steps 9"))
        self.succeeds("explain p.spmx row=a.npy --batch b=2 --ranks 8")


if __name__ == "__main__":
    unittest.main()
