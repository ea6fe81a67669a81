"""The rows that a step of `update h = relu(a @ h)` moves on public graphs, against serial METIS with a
minimum vertex cover. Draws docs/reordering.svg."""

import itertools
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import scipy.io
import scipy.sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from bench import metis
from bench.table.operands import PUBLIC, ROOT, SPMX

WIDTH, RANKS, MOST_TRAFFIC, MOST_WORK = 64, (4, 16), 1.2, 1.2
PROGRAM = f"const a: sparse f32[n, n]\nvar h: f32[n, {WIDTH}]\nupdate h = relu(a @ h)\noutput h\n"


class Figures(NamedTuple):
    as_it_comes: float
    reordered: float
    metis: float
    work: float  # the entries of the busiest rank, over the mean


def explain(program: Path, matrix: Path, ranks: int, reorder: str) -> tuple[float, str]:
    """The rows that a step moves, which `explain` knows exactly for a constant matrix, and its report."""
    options = f"--ranks {ranks} --steps 100 --reorder {reorder}".split()
    report = subprocess.check_output([SPMX, "explain", program, f"a={matrix}", *options], text=True)
    return sum(map(int, re.findall(r"exchange +round .*: (\d+) bytes", report))) / (4 * WIDTH), report


def covered_rows(matrix: scipy.sparse.csr_array, ranks: int) -> int:
    """By König's theorem, a block's minimum cover is as large as its maximum matching."""
    parts = metis.partition(matrix, ranks)[0]
    members = [np.flatnonzero(parts == part) for part in range(ranks)]
    return sum(
        int((maximum_bipartite_matching(matrix[rows][:, columns]) >= 0).sum())
        for rows, columns in itertools.permutations(members, 2)
    )


def measure(program: Path, path: Path, matrix: scipy.sparse.csr_array, ranks: int) -> Figures:
    rows, report = explain(program, path, ranks, "auto")
    most = re.search(rf"{'after' if 'renumbered' in report else 'before'} .* up to (\d+) entries", report)
    assert most, report
    as_it_comes = explain(program, path, ranks, "never")[0]
    return Figures(as_it_comes, rows, covered_rows(matrix, ranks), int(most[1]) * ranks / matrix.nnz)


def draw(figures: dict[int, dict[str, Figures]]) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "spmx", "font.size": 9})
    figure, plots = plt.subplots(1, len(figures), figsize=(8, 3.4), sharey=True, layout="constrained")
    styles = [("As it comes", "o", "#d1603d"), ("Reordered", "o", "#2a6fb0"), ("Serial METIS", "|", "black")]
    for plot, (ranks, graphs) in zip(plots, figures.items(), strict=True):
        for column, (label, marker, colour) in enumerate(styles):
            plot.plot(
                [row[column] for row in graphs.values()], list(graphs), marker, color=colour, label=label
            )
        plot.set(xscale="log", xlabel=f"Rows moved in a step on {ranks} ranks")
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(styles))
    figure.savefig(ROOT / "docs/reordering.svg", metadata={"Date": None})


def main() -> int:
    paths = {"Cora": PUBLIC / "cora/adjacency.mtx"} | {
        p.stem: p for p in sorted(PUBLIC.glob("matrices/*.mtx"))
    }
    figures: dict[int, dict[str, Figures]] = {ranks: {} for ranks in RANKS}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "step.spmx")
        program.write_text(PROGRAM)
        print(f"{'':20}{'ranks':>6}{'as it comes':>13}{'reordered':>11}{'METIS':>8}{'work':>7}")
        for name, path in paths.items():
            matrix = scipy.sparse.csr_array(scipy.io.mmread(path))
            for ranks in RANKS if matrix.shape[0] == matrix.shape[1] else ():
                row = figures[ranks][name] = measure(program, path, matrix, ranks)
                print(
                    f"{name:20}{ranks:6}{row.as_it_comes:13.0f}{row.reordered:11.0f}{row.metis:8}{row.work:7.2f}"
                )
    draw(figures)
    met = True
    for ranks, graphs in figures.items():
        traffic = statistics.geometric_mean(
            max(row.reordered, 1) / max(row.metis, 1) for row in graphs.values()
        )
        work = max(row.work for row in graphs.values())
        print(f"{ranks} ranks: {traffic:.2f} times the rows of METIS; at most {work:.2f} times the mean work")
        met &= traffic <= MOST_TRAFFIC and work <= MOST_WORK
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
