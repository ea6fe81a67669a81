#!/usr/bin/python3
"""Files as they are published, through run, info and convert: options, warnings and labels."""

import gzip
import unittest
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from command import CommandTest, on_ranks


def declare(**inputs):
    lines = [f"input {name}: {kind}\n" for name, kind in inputs.items()]
    Path("p.spmx").write_text("".join(lines) + f"output {', '.join(inputs)}\n")


def write_rows(path, rows, separator=" ", top=""):
    text = top + "".join(separator.join(map(str, row)) + "\n" for row in rows)
    Path(path).write_bytes(gzip.compress(text.encode()) if path.endswith(".gz") else text.encode())


def adjacency(ends, size, values=1):
    matrix = np.zeros((size, size))
    np.add.at(matrix, tuple(np.transpose(ends)), values)
    return matrix


class FilesTest(CommandTest):
    def warnings(self, arguments, ranks=1):
        errors = self.finish(self.start(on_ranks(ranks, arguments)), 0)[1]
        return [line for line in errors.splitlines() if line.startswith("spmx: warning: ")]

    def test_renumbering_is_that_of_numpy_on_any_mesh(self):
        random = np.random.default_rng(0)
        numbers = random.integers(-(2**62), 2**62, 300) >> random.integers(0, 62, 300)
        words = np.array([f"{'https://example.org/' * (n % 2)}{n:x}" for n in numbers])
        close = random.integers(0, 3000, 900)
        cases = [(numbers, "a.txt", 1), (numbers, "a.txt.gz", 4), (words, "a.edges", 3), (close, "a.txt", 5)]
        for labels, file, ranks in cases:
            edges, weights = random.choice(labels, (20000, 2)), random.integers(1, 9, 20000)
            write_rows(file, zip(*edges.T, weights, strict=True))
            self.succeeds(f"convert {file}:renumber=true a.mtx --labels labels.npy", ranks)
            wanted, ends = np.unique(edges, return_inverse=True)
            np.testing.assert_array_equal(np.load("labels.npy").astype(wanted.dtype), wanted)
            matrix = adjacency(ends.reshape(-1, 2), len(wanted), weights)
            np.testing.assert_array_equal(scipy.io.mmread("a.mtx").toarray(), matrix)
        self.fails(on_ranks(1, "convert a.mtx b.mtx --labels b.csv"), "only an edge list with renumber=true")

    def test_options_work_in_batches(self):
        random, n = np.random.default_rng(1), 11
        table = random.integers(0, 4, (n, 5))
        table[-1, -1] = 1
        ends = np.stack([np.repeat(np.arange(n), 4), random.integers(0, n, 4 * n)], 1)
        ends[1] = ends[0]
        labelled = [(row[0], *(f"{c + 1}:{v}" for c, v in enumerate(row) if v)) for row in table]
        write_rows("a.svm.gz", labelled, top="# note\n")
        write_rows("ratings.dat", table, "::", "title\n")
        write_rows("glove", [('"#'[r % 2], *row) for r, row in enumerate(table)])
        write_rows("pandas.csv", [(r, *row) for r, row in enumerate(table)], ",", ",a,b,c,d,e\n")
        write_rows("out.a", [(*edge, 1, 1082040961) for edge in ends + 1], top="% asym unweighted\n")
        write_rows("far.csv", 7 * ends + 100, ",")
        pointers = np.arange(0, 4 * n + 1, 4)
        parts = dict(data=np.ones(4 * n, bool), indices=ends[:, 1], indptr=pointers, shape=(n, n))
        np.savez("g.npz", **{f"adj_{name}": part for name, part in parts.items()})
        counts, square = adjacency(ends, n), f"f64[b, {n}]"
        inputs = dict(
            svm=("sparse f32[b, k]", "a.svm.gz", table),
            labels=("i64[b]", "a.svm.gz:labels", table[:, 0]),
            ratings=("i64[b, 2]", 'ratings.dat:#2-3:format=csv,sep="::",skip=1', table[:, 1:3]),
            glove=("f32[b, 5]", "glove:#2-6:format=table", table),
            span=("f32[b, 3]", "pandas.csv:b..d", table[:, 1:4]),
            konect=(f"sparse {square}", "out.a:format=edges,base=1,values=false", counts > 0),
            mirrored=(square, "out.a:format=edges,base=1,values=false,symmetric=true", counts + counts.T > 0),
            far=(f"sparse {square}", "far.csv:renumber=true", counts),
            nodes=("i64[b]", "far.csv:renumber=true", 7 * np.arange(n) + 100),
            booleans=(square, "g.npz:adj", counts > 0),
        )
        declare(**{name: kind for name, (kind, _, _) in inputs.items()})
        arguments = " ".join(f"{name}={s} -o {name}={name}{{step}}.csv" for name, (_, s, _) in inputs.items())
        for ranks in (1, 3):
            self.succeeds(f"run p.spmx {arguments} --batch b=4", ranks)
            for name, (_, _, wanted) in inputs.items():
                got = [np.loadtxt(f"{name}{step}.csv", delimiter=",") for step in range(3)]
                np.testing.assert_array_equal(np.concatenate(got), wanted, name)

    def test_binary_files_have_options_prefixes_and_booleans(self):
        flags = ([False, True, True, False], ([0, 0, 0, 0], [1, 1, 1, 0]))
        scipy.sparse.save_npz("flags.npz", scipy.sparse.coo_matrix(flags))
        parts = dict(a_data=[5], a_indices=[0], a_indptr=[0, 1], a_shape=[1, 1])
        np.savez("k.npz", a=[7], **parts, **{"format=npy": [8]})
        Path("k.bin").write_bytes(Path("k.npz").read_bytes())
        self.succeeds("convert k.npz:a k.safetensors:skip=1")
        declare(a="i64[1, 2]", b="i64[1]", c="i64[1]", d="i64[1]", e="i64[1]")
        sources = "a=flags.npz b=k.npz:a c=k.npz:format=npy d=k.bin:a:format=npz e=k.safetensors:skip=1"
        self.succeeds(f"run p.spmx {sources}" + "".join(f" -o {name}=out.npz" for name in "abcde"), 2)
        self.assertEqual([a.tolist() for a in np.load("out.npz").values()], [[[0, 1]], [7], [8], [7], [7]])

    def test_convert_reads_edges_on_request_or_for_a_sparse_target(self):
        Path("e.csv").write_text("src,dst\n0,1\n1,2\n")
        self.succeeds("convert e.csv a.edges", 2)
        self.assertEqual(Path("a.edges").read_text(), "0 1 1\n1 2 1\n")
        self.succeeds("convert e.csv:format=edges a.npz")
        self.assertEqual(scipy.sparse.load_npz("a.npz").toarray().tolist(), [[0, 1, 0], [0, 0, 1]])
        self.succeeds("convert e.csv a.mtx")
        self.assertEqual(scipy.io.mmread("a.mtx").tolist(), [[0, 1], [1, 2]])
        self.fails(on_ranks(1, "convert e.csv a.csv:header=true"), "options apply to a source")

    def test_convert_keeps_integers_or_refuses(self):
        Path("t.csv").write_text("id,score\n1582218195625938944,0.5\n1582218195625938945,1e300\n")
        self.fails(
            on_ranks(2, "convert t.csv t.npy"), "t.csv:3: column 'id': the integer '1582218195625938945'"
        )
        self.assertIn("f64[2, 2]", self.succeeds("info t.csv"))
        self.succeeds("convert t.csv:id t.npy")
        self.assertEqual(np.load("t.npy").tolist(), [1582218195625938944, 1582218195625938945])
        for name, text in [
            ("a.edges", "0 0 .5\n0 0 9007199254740993\n"),
            ("a.svm", "1 1:18446744073709551615\n"),
        ]:
            Path(name).write_text(text)
            self.fails(on_ranks(1, f"convert {name} a.tns"), "would lose digits")
        Path("sum.edges").write_text("0 0 9007199254740992\n0 0 1\n")
        self.succeeds("convert sum.edges a.tns")
        self.assertEqual(Path("a.tns").read_text(), "1 1 9007199254740993\n")

    def test_info_tells_the_form_and_whole_counts(self):
        Path("t.csv").write_text("Sales\ngröße;b\n1174150;0.5\n1;1\n")
        lines = self.succeeds("info t.csv", 2).splitlines()
        self.assertIn("max 1174150,", lines[0])
        form = ["  read as a table; separator: ';'; header: line 2", '  columns: "größe", "b"']
        self.assertEqual(lines[2:], form)
        Path("e.txt").write_text("0 1\n")
        self.assertIn("read as an edge list; separator: blanks; header: none", self.succeeds("info e.txt"))

    def test_absent_nodes_warn_only_where_the_file_sets_the_size(self):
        Path("a.edges").write_text("0 4\n4 0\n")
        np.save("x.npy", np.ones(5))
        declare(a="sparse f32[n, n]", x="f32[n]")
        (warning,) = self.warnings("run p.spmx a=a.edges x=1", 3)
        self.assertRegex(warning, "a.edges: .* 5 nodes, of which 60% are in no edge; give renumber=true")
        self.assertEqual(self.warnings("info a.edges"), [warning])
        self.succeeds("run p.spmx a=a.edges x=x.npy")
        self.succeeds("run p.spmx a=a.edges x=1 --dim n=5")
        declare(a="sparse f32[b, n]")
        self.assertEqual(self.warnings("run p.spmx a=a.edges --batch b=2", 2), [warning])

    def test_a_source_warns_once_in_all_steps(self):
        for step in range(3):
            Path(f"w{step}.csv").write_text("pear\nfig\n")
        declare(w="str[n]")
        (warning,) = self.warnings("run p.spmx w=w{step}.csv --steps all")
        self.assertRegex(warning, "w0.csv:1: the first row, 'pear', is taken for a header")

    def test_a_report_does_not_replace_a_source_with_no_extension(self):
        Path("day_0").write_text("1\n")
        declare(x="f32[n]")
        self.fails(
            on_ranks(1, "run p.spmx x=day_0:format=tsv --stats day_0"), "would replace the source of x"
        )

    def test_a_program_on_standard_input_reaches_one_rank(self):
        declare(x="f32[n]")
        with Path("p.spmx").open() as program:
            self.fails(
                on_ranks(2, "run /dev/stdin x=1 --dim n=2"), "standard input.*in a file", stdin=program
            )
        with Path("p.spmx").open() as program:
            self.succeeds("run /dev/stdin x=1 --dim n=2", stdin=program)


if __name__ == "__main__":
    unittest.main()
