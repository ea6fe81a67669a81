"""The table of results: one row for each point of the sweep, over all its repeats, and its CSV file."""

import csv
import statistics
from dataclasses import dataclass, replace
from pathlib import Path

from scaling.words import printable

# The columns keep their order, and new ones go at the end.
COLUMNS = """kind scaling ranks mesh exchange threads dims status oversubscribed step_seconds speedup
efficiency bytes_exchanged peak_bytes load_seconds compile_seconds answer difference note processor kernels
mpi version nodes repeats compute_seconds exchange_seconds wait_seconds measured_peak_bytes
predicted_peak_bytes""".split()
MEASURED = """step_seconds load_seconds compile_seconds compute_seconds exchange_seconds wait_seconds
measured_peak_bytes""".split()
RANGED = [*MEASURED, "speedup", "efficiency"]
# Of the values that a point's runs have, it takes the one that comes first here.
WORST_FIRST = {
    "status": ["failed", "pending", "ok"],
    "oversubscribed": ["yes", "unknown", "no", ""],
    "answer": ["different", "reference", "same", ""],
}


@dataclass
class Spread:
    """One figure from each of several runs."""

    runs: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.runs)

    @property
    def low(self) -> float:
        return min(self.runs)

    @property
    def high(self) -> float:
        return max(self.runs)


@dataclass
class Row:
    kind: str  # measured or predicted
    scaling: str
    ranks: int
    mesh: str
    exchange: str
    threads: int
    dims: str
    status: str = "ok"
    oversubscribed: str = ""
    answer: str = ""
    difference: float | None = None
    note: str = ""
    processor: str = ""
    kernels: str = ""
    mpi: str = ""
    version: str = ""
    nodes: str = ""
    repeats: int | None = None  # the runs that gave figures
    bytes_exchanged: int | None = None
    predicted_peak_bytes: int | None = None
    measured_peak_bytes: Spread | None = None
    step_seconds: Spread | None = None
    compute_seconds: Spread | None = None
    exchange_seconds: Spread | None = None
    wait_seconds: Spread | None = None
    load_seconds: Spread | None = None
    compile_seconds: Spread | None = None
    speedup: Spread | None = None
    efficiency: Spread | None = None

    @property
    def peak_bytes(self) -> Spread | int | None:
        return self.measured_peak_bytes or self.predicted_peak_bytes

    @property
    def series(self) -> str:
        return f"{self.exchange}, mesh {self.mesh}" if self.mesh else self.exchange


def combine(runs: list[Row]) -> Row:
    row = replace(runs[0], repeats=sum(run.repeats or 0 for run in runs) or None)
    for name, order in WORST_FIRST.items():
        setattr(row, name, min((getattr(run, name) for run in runs), key=order.index))
    for name in "note", "processor", "kernels", "mpi", "version", "nodes":
        parts = (part for run in runs for part in getattr(run, name).split("; ") if part)
        setattr(row, name, "; ".join(dict.fromkeys(parts)))
    for name in MEASURED:
        values = [value for run in runs if (spread := getattr(run, name)) for value in spread.runs]
        setattr(row, name, Spread(values) if values else None)
    for name in "difference", "bytes_exchanged":
        setattr(row, name, max((v for run in runs if (v := getattr(run, name)) is not None), default=None))
    return row


def base_of(rows: list[Row]) -> tuple[int, float]:
    """All series share one base, so that they can be compared: the fewest ranks, and their lowest median."""
    return min((row.ranks, row.step_seconds.median) for row in rows if row.step_seconds)


def add_speedups(rows: list[Row]) -> None:
    for row in rows:
        if row.step_seconds:
            ranks, seconds = base_of([other for other in rows if other.scaling == row.scaling])
            work = row.ranks / ranks if row.scaling == "weak" else 1
            # An even number of runs gets its median added, so that the median speed-up is that time's.
            times = list(row.step_seconds.runs)
            times += [row.step_seconds.median] * (len(times) % 2 == 0)
            row.speedup = Spread([work * seconds / time for time in times])
            row.efficiency = Spread([speedup * ranks / row.ranks for speedup in row.speedup.runs])


def summarise(runs: list[Row]) -> list[Row]:
    points: dict[object, list[Row]] = {}
    for run in runs:
        points.setdefault((run.kind, run.scaling, run.ranks, run.mesh, run.exchange), []).append(run)
    rows = [combine(repeats) for repeats in points.values()]
    add_speedups(rows)
    return rows


def cell(name: str, value: object) -> object:
    """A spreadsheet would run text that starts like a formula, but not after an apostrophe."""
    value = value.median if isinstance(value, Spread) else value
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    if isinstance(value, float):
        return round(value) if "bytes" in name else f"{value:.6g}"
    return value


def write_csv(rows: list[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS + [f"{name}_{end}" for name in RANGED for end in ("min", "max")])
        for row in rows:
            cells = [cell(name, getattr(row, name)) for name in COLUMNS]
            for name in RANGED:
                spread = getattr(row, name)
                cells += [cell(name, spread and spread.low), cell(name, spread and spread.high)]
            writer.writerow(cells)
