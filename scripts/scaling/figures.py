"""Which plots a sweep has, and what each of them shows."""

from collections.abc import Callable
from dataclasses import dataclass

from scaling import bars, plot, svg
from scaling.plot import Scale
from scaling.table import Row, Spread, base_of
from scaling.words import bytes_text, counted, seconds_text


def bytes_axis(values: list[float]) -> svg.Axis:
    """Powers of two would give a narrow range too few ticks."""
    return svg.from_zero(values) if max(values) < 4 * min(values) else svg.powers_of_two(values)


BYTES = Scale("bytes", bytes_text, bytes_axis)


@dataclass
class Figure:
    title: str
    field: str  # of a row
    scale: Scale
    ideal: Callable[[float, float], float] | None = None  # from the ideal speed-up and the ideal time


FIGURES = {
    "time": Figure(
        "Time per step", "step_seconds", Scale("time", seconds_text, svg.powers_of_ten), lambda _, time: time
    ),
    "speedup": Figure(
        "Speed-up", "speedup", Scale("speed-up", "{:.4g}×".format, svg.powers_of_two), lambda more, _: more
    ),
    "efficiency": Figure(
        "Efficiency", "efficiency", Scale("efficiency", "{:.0%}".format, svg.from_zero), lambda *_: 1
    ),
    "traffic": Figure("Traffic in one step, all ranks", "bytes_exchanged", BYTES),
    "memory": Figure("Measured memory of the fullest rank", "measured_peak_bytes", BYTES),
    "predicted-memory": Figure("Predicted memory of the fullest rank", "predicted_peak_bytes", BYTES),
}


def caption(problem: str, rows: list[Row]) -> list[str]:
    """What a plot needs in order to stand alone."""
    measured = [row for row in rows if row.repeats]
    if not measured:
        return [f"{problem}."]

    def listed(field: str) -> str:
        parts = (part for row in measured for part in getattr(row, field).split("; ") if part)
        return " and ".join(dict.fromkeys(parts)) or "(not recorded)"

    def span(counts: list[int], noun: str) -> str:
        return f"{min(counts)} to " * (min(counts) < max(counts)) + counted(max(counts), noun)

    nodes = [int(count) for row in measured for count in row.nodes.split("; ") if count]
    repeats = [row.repeats or 0 for row in measured]
    machine = f"{span(nodes, 'node')} of {listed('processor')}, " if nodes else ""
    software = f"{listed('kernels')} kernels, {counted(rows[0].threads, 'thread')} a rank"
    software += f", {listed('mpi')}, spmx {listed('version')}" if nodes else ""
    method = f"Median and range of {span(repeats, 'run')}." if max(repeats) > 1 else "One run each."
    return [f"{problem}.", f"{machine}{software}.", method]


def list_series(figure: Figure, rows: list[Row], names: list[str]) -> list[plot.Series]:
    """Measurements and predictions never share a line. A series has the same colour in every plot."""
    series: dict[tuple[str, str], plot.Series] = {}
    for row in sorted(rows, key=lambda row: row.kind != "predicted"):
        value = getattr(row, figure.field)
        colour = svg.COLOURS[names.index(row.series) % len(svg.COLOURS)]
        style = "oversubscribed" if row.oversubscribed == "yes" else row.kind
        point = plot.Point(row.ranks, value if isinstance(value, Spread) else Spread([value]), style)
        series.setdefault((row.series, row.kind), plot.Series(row.series, colour, [])).points.append(point)
    return list(series.values())


def ideal_series(ideal: Callable[[float, float], float], rows: list[Row]) -> plot.Series:
    fewest, seconds = base_of(rows)
    points = []
    for ranks in sorted({row.ranks for row in rows}):
        more = ranks / fewest
        value = ideal(more, seconds / more if rows[0].scaling == "strong" else seconds)
        points.append(plot.Point(ranks, Spread([value]), "ideal"))
    return plot.Series("ideal", svg.GREY, points)


def draw_lines(figure: Figure, scaling: str, problem: str, rows: list[Row]) -> str:
    shown = [row for row in rows if getattr(row, figure.field)]
    if not shown:
        return ""
    series = [ideal_series(figure.ideal, shown)] if figure.ideal else []
    series += list_series(figure, shown, list(dict.fromkeys(row.series for row in rows)))
    return plot.draw(f"{figure.title} ({scaling} scaling)", series, figure.scale, caption(problem, shown))


def draw_bars(scaling: str, problem: str, rows: list[Row]) -> str:
    shown = [row for row in rows if bars.boundaries(row)]
    title = f"Computing against waiting ({scaling} scaling)"
    return bars.draw(title, shown, caption(problem, shown)) if shown else ""


def draw_all(scaling: str, problem: str, rows: list[Row]) -> dict[str, str]:
    """Each plot's SVG by its name; nothing for one that has nothing to show."""
    plots = {name: draw_lines(figure, scaling, problem, rows) for name, figure in FIGURES.items()}
    return plots | {"waiting": draw_bars(scaling, problem, rows)}
