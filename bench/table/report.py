"""Measurements as text."""

import statistics
from typing import Any

Row = dict[str, Any]


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 0.9995e-3 else (1e3, "ms") if seconds < 0.9995 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def missed(row: Row) -> bool:
    return row["ratio"] is not None and bool(row["ratio"] < row["target"])


def describe(row: Row) -> str:
    limit, ours = row["limit"], row["seconds"]["spmx"]["median"]
    verdict = "not checked against a peer"
    if row["best_peer"]:
        verdict = f"{row['ratio']:.2f} against {row['best_peer']}, target {row['target']:g}"
    lines = [f"{row['case']}: {verdict}{', MISSED' if missed(row) else ''}"]
    for name, time in row["seconds"].items():
        note = f"{time['median'] / ours:.2f}"
        if name == "spmx":
            rate = f"{limit['per_second'] / 1e9:.0f} {'GB/s' if limit['name'] == 'bandwidth' else 'GFLOP/s'}"
            note = f"{row['isa']}, prepared in {duration(row['preparation_seconds'])}, "
            note += f"{limit['share']:.0%} of {limit['name']} ({rate})"
        lines.append(f"  {name:17}{duration(time['median']):>9} ±{time['spread'] / 2:<4.0%} {note}")
    return "\n".join(lines)


def conclude(rows: list[Row]) -> str:
    compared = [row for row in rows if row["best_peer"]]
    misses = [row["case"] for row in compared if missed(row)]
    lines = [f"{len(compared) - len(misses)} of {len(compared)} targets met"]
    lines += [f"missed: {' '.join(misses)}"] if misses else []
    for group in sorted({row["group"] for row in compared} - {""}):
        ratios = [row["ratio"] for row in compared if row["group"] == group]
        lines.append(f"geometric mean of {len(ratios)} {group}: {statistics.geometric_mean(ratios):.2f}")
    return "\n".join(lines)
