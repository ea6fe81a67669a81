"""The figures of a case over all runs, as a row of the JSON file and as text."""

import statistics
from typing import Any

from .cases import GROUP_TARGETS
from .job import PORTABLE
from .measure import Findings

Row = dict[str, Any]
OURS = {"spmx", PORTABLE}


def summary(values: list[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "low": min(values), "high": max(values), "runs": len(values)}


def row_of(found: Findings) -> Row:
    """Each run gives one ratio, that of its best peer."""
    case, runs = found.case, found.runs
    costs = {name: summary([run[name] for run in runs if name in run]) for name in runs[0]}
    peers = [name for name in runs[-1] if name not in OURS]
    ratios = [min(run[name] for name in run.keys() - OURS) / run["spmx"] for run in runs if peers]
    row: Row = {
        "case": case.name,
        "group": case.group,
        "unit": "bytes" if case.memory else "seconds",
        "costs": costs,
        "best_peer": min(peers, key=lambda peer: costs[peer]["median"], default=None),
        "ratio": summary(ratios) if peers else None,
        "target": case.target,
        "limit": found.limits and found.limits.nearest(costs["spmx"]["median"]),
    }
    if found.figures:
        prepared = statistics.median(each["preparation_seconds"] for each in found.figures)
        row |= found.figures[0] | {"preparation_seconds": prepared}
    return row


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 0.9995e-3 else (1e3, "ms") if seconds < 0.9995 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def cost_of(row: Row, who: str, figure: str = "median") -> str:
    cost = row["costs"][who][figure]
    return duration(cost) if row["unit"] == "seconds" else f"{cost / 1e6:.0f} MB"


def ratio_of(row: Row) -> str:
    ratio: dict[str, float] = row["ratio"]
    return f"{ratio['median']:.2f}" + f" ({ratio['low']:.2f} to {ratio['high']:.2f})" * (ratio["runs"] > 1)


def target_of(row: Row) -> str:
    return f"{row['target']:g}" if row["target"] else "none"


def missed(row: Row) -> bool:
    return bool(row["ratio"] and row["target"] and row["ratio"]["median"] < row["target"])


def describe(row: Row) -> str:
    limit, ours = row["limit"], row["costs"]["spmx"]["median"]
    verdict = "not checked against a peer"
    if row["best_peer"]:
        verdict = f"{ratio_of(row)} against {row['best_peer']}, target {target_of(row)}"
    lines = [f"{row['case']}: {verdict}{', MISSED' if missed(row) else ''}"]
    for name, cost in row["costs"].items():
        notes = [f"{cost_of(row, name, 'low')} to {cost_of(row, name, 'high')}"] * (cost["runs"] > 1)
        if name != "spmx":
            notes.append(f"{cost['median'] / ours:.2f} times ours")
        elif "isa" in row:
            notes += [row["isa"], f"prepared in {duration(row['preparation_seconds'])}"]
        if name == "spmx" and limit:
            rate = f"{limit['per_second'] / 1e9:.0f} {'GB/s' if limit['name'] == 'bandwidth' else 'GFLOP/s'}"
            notes.append(f"{limit['share']:.0%} of {limit['name']} ({rate})")
        lines.append(f"  {name:23}{cost_of(row, name):>9}  {', '.join(notes)}")
    return "\n".join(lines)


def conclude(rows: list[Row]) -> tuple[str, bool]:
    """Also gives whether all is well."""
    compared = [row for row in rows if row["best_peer"] and row["target"]]
    misses = [row["case"] for row in compared if missed(row)]
    lines = [f"{len(compared) - len(misses)} of {len(compared)} cases meet their targets"]
    for group, target in GROUP_TARGETS.items():
        if ratios := [row["ratio"]["median"] for row in compared if row["group"] == group]:
            mean = statistics.geometric_mean(ratios)
            lines.append(f"geometric mean of {len(ratios)} {group}: {mean:.2f}, target {target:g}")
            misses += [f"the mean of the {group}"] * (mean < target)
    lines += [f"missed: {', '.join(misses)}"] if misses else []
    beyond = [row["case"] for row in rows if row["limit"] and row["limit"]["share"] > 1]
    lines += [f"past their limits, which must be wrong: {', '.join(beyond)}"] if beyond else []
    return "\n".join(lines), not misses and not beyond
