"""Draws docs/performance.svg from the figures of scripts/bench, and prints them as the tables beside it.

Usage: scripts/bench plot [FILE.json...]; of a case in several files, the last counts."""

import json
import statistics
import sys
from pathlib import Path

import matplotlib.pyplot as plt

from bench.table import report
from bench.table.operands import BUILD
from bench.table.report import Row, conclude, cost_of, duration, missed, target_of

WIDTHS = (1, 16, 64, 256)
MET, MISSED = "#2a6fb0", "#d1603d"


def ratio_of(row: Row) -> str:
    return f"**{report.ratio_of(row)}, missed**" if missed(row) else report.ratio_of(row)


def print_table(header: list[str], lines: list[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *lines]:
        print(f"| {' | '.join(cells)} |")
    print()


def print_cases(rows: list[Row]) -> None:
    lines = [
        [
            f"`{row['case']}`",
            cost_of(row, "spmx"),
            f"{row['best_peer']}, {cost_of(row, row['best_peer'])}",
            ratio_of(row),
            target_of(row),
            duration(row["preparation_seconds"]) if "preparation_seconds" in row else "",
            f"{row['limit']['share']:.0%} {row['limit']['name']}" if row["limit"] else "",
        ]
        for row in rows
    ]
    print_table(["Case", "spmx", "Best peer", "Ratio", "Target", "Preparation", "Share of limit"], lines)


def print_matrices(by_width: dict[int, list[Row]]) -> None:
    lines = [
        [rows[0]["case"].removeprefix("matrix-").rpartition("-")[0], *map(ratio_of, rows)]
        for rows in zip(*by_width.values(), strict=True)
    ]
    means = [statistics.geometric_mean(row["ratio"]["median"] for row in rows) for rows in by_width.values()]
    header = ["Matrix", *(f"{width} wide" for width in by_width)]
    print_table(header, [*lines, ["Geometric mean", *(f"{mean:.2f}" for mean in means)]])


def draw(lines: dict[str, list[Row]]) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "spmx", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 0.2 * len(lines) + 1), layout="constrained")
    for place, rows in enumerate(lines.values()):
        if rows[0]["target"]:
            axes.plot(rows[0]["target"], place, "k|", markersize=10, label="target" if place == 0 else None)
        for row in rows:
            ratio, color = row["ratio"], MISSED if missed(row) else MET
            axes.plot([ratio["low"], ratio["high"]], [place, place], color=color, linewidth=1)
            axes.plot(ratio["median"], place, "o", color=color, markersize=5, alpha=0.8)
    for color, label in ((MET, "met"), (MISSED, "missed")):
        axes.plot([], [], "o", color=color, label=label)
    ticks = [0.5, 1, 2, 3, 5, 10, 20, 50, 100]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(range(len(lines)), list(lines))
    axes.set(ylim=(len(lines), -1), xlabel="The best peer's time over spmx's")
    axes.axvline(1, color="gray", linewidth=1, zorder=0)
    axes.grid(color="#eeeeee")
    axes.legend(loc="upper right")
    figure.savefig("docs/performance.svg", metadata={"Date": None, "Creator": None})


def main(files: list[str]) -> None:
    found = {row["case"]: row for file in files for row in json.loads(Path(file).read_text())["cases"]}
    rows = [row for row in found.values() if row["best_peer"]]
    cases = [row for row in rows if not row["case"].startswith("matrix-")]
    by_width = {
        w: [row for row in rows if row not in cases and row["case"].endswith(f"-{w}")] for w in WIDTHS
    }
    by_width = {width: matrices for width, matrices in by_width.items() if matrices}
    print_cases(cases)
    if by_width:
        print_matrices(by_width)
    print(conclude(rows)[0])
    draw({row["case"]: [row] for row in cases} | {f"matrix-*-{w}": each for w, each in by_width.items()})


if __name__ == "__main__":
    main(sys.argv[1:] or [str(BUILD / "bench.json")])
