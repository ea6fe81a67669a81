"""The HTML report, which needs no other file, and its plots as SVG files too."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from scaling import plot
from scaling.options import Options
from scaling.results import Row

STYLE = """
body { font: 15px/1.45 sans-serif; color: #222; background: white; max-width: 1160px; margin: 2em auto;
       padding: 0 1em }
svg { max-width: 100%; height: auto; vertical-align: top }
pre, .table { overflow-x: auto }
pre { background: #f5f5f5; padding: 0.8em; font-size: 13px; white-space: pre-wrap }
table { border-collapse: collapse; font-size: 13px; margin-top: 1em }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #ddd; white-space: nowrap }
th:last-child, td:last-child { text-align: left; white-space: normal; min-width: 16em }
tr.predicted { color: #555; font-style: italic }
.bad { color: #b00020; font-weight: bold }
"""
METHOD = """A step's time is the slowest rank's, and the median of all steps but the first. Speed-up and
efficiency are against the fastest run on the fewest ranks; in weak scaling, speed-up counts the larger
problem. Measured memory is the largest resident size of any rank. Predictions come from spmx explain, have no
times, and leave out the memory of MPI itself. A run with more ranks than cores says nothing about a cluster's
speed."""


def bytes_text(size: float) -> str:
    units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{size / 1024**power:.4g} {units[power]}"


def seconds_text(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


@dataclass
class Figure:
    name: str
    title: str
    value: Callable[[Row], float | None]
    label: Callable[[float], str]
    ideal: Callable[[float], float] | None = None  # from the ranks over the fewest
    logarithmic: bool = True


FIGURES = [
    Figure("speedup", "Speed-up", lambda row: row.speedup, "{:.4g}×".format, lambda more: more),
    Figure("efficiency", "Efficiency", lambda row: row.efficiency, "{:.0%}".format, lambda _: 1, False),
    Figure("traffic", "Traffic in one step, all ranks", lambda row: row.bytes_exchanged, bytes_text),
    Figure("memory", "Memory of the fullest rank", lambda row: row.peak_bytes, bytes_text),
]


def series_name(row: Row) -> str:
    return f"{row.exchange}, mesh {row.mesh}" if row.mesh else row.exchange


def draw(figure: Figure, rows: list[Row]) -> str:
    """Measurements and predictions never share a line."""
    names = list(dict.fromkeys(map(series_name, rows)))
    series: dict[tuple[str, str], plot.Series] = {}
    for row in sorted(rows, key=lambda row: row.kind != "predicted"):
        if value := figure.value(row):
            name = series_name(row)
            colour = plot.COLOURS[names.index(name) % len(plot.COLOURS)]
            style = "oversubscribed" if row.oversubscribed == "yes" else row.kind
            series.setdefault((name, row.kind), plot.Series(name, colour, []))
            series[name, row.kind].points.append(plot.Point(row.ranks, value, style))
    drawn = list(series.values())
    counts = sorted({point.ranks for one in drawn for point in one.points})
    if figure.ideal and drawn:
        ideal = [plot.Point(ranks, figure.ideal(ranks / counts[0]), "ideal") for ranks in counts]
        drawn.insert(0, plot.Series("ideal", plot.GREY, ideal))
    title = f"{figure.title} ({rows[0].scaling} scaling)"
    return plot.draw(title, drawn, figure.label, figure.logarithmic) if drawn else ""


def remarks(row: Row) -> str:
    cores = {"yes": "more ranks than cores", "unknown": "the number of cores is not known"}
    return "; ".join(
        filter(None, [row.status * (row.status != "ok"), cores.get(row.oversubscribed), row.note])
    )


def is_bad(row: Row) -> bool:
    return row.status == "failed" or row.answer == "different"


def table(rows: list[Row]) -> str:
    heads = [
        "",
        "ranks",
        "series",
        "step",
        "speed-up",
        "efficiency",
        "traffic",
        "memory",
        "answer",
        "remarks",
    ]
    lines = ["<tr>" + "".join(f"<th>{head}</th>" for head in heads) + "</tr>"]
    for row in rows:
        cells = [
            row.kind,
            str(row.ranks),
            series_name(row),
            seconds_text(row.step_seconds) if row.step_seconds else "",
        ]
        cells += [
            "" if (value := f.value(row)) is None else f.label(float(f"{value:.3g}") if f.ideal else value)
            for f in FIGURES
        ]
        cells += [row.answer, remarks(row)]
        look = "bad" if is_bad(row) else row.kind
        lines += [f'<tr class="{look}">' + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>"]
    return '<div class="table"><table>\n' + "\n".join(lines) + "\n</table></div>"


def verdict(rows: list[Row]) -> str:
    def counted(count: int, what: str) -> str:
        return f"{count} run{'s' * (count > 1)} {what}." if count else ""

    answers = [row.answer for row in rows if row.answer]
    different = answers.count("different")
    largest = max((row.difference or 0 for row in rows), default=0)
    closeness = f"to a relative difference of {largest:.1e}" if largest else "exactly"
    same = f"All {len(answers)} strong-scaling runs gave the same answer, {closeness}."
    sentences = [
        counted(different, "gave another answer than the first") or same * (len(answers) > 1),
        counted(sum(row.status == "failed" for row in rows), "failed"),
        counted(sum(row.status == "pending" for row in rows), "still to come"),
        counted(sum(row.oversubscribed == "yes" for row in rows), "had more ranks than cores"),
    ]
    return " ".join(filter(None, sentences))


def write_report(options: Options, rows: list[Row], argv: list[str]) -> None:
    title = escape(f"Scaling of {options.program.name}")
    parts = ['<!DOCTYPE html><html lang="en"><meta charset="utf-8">', f"<title>{title}</title>"]
    parts += ['<meta name="viewport" content="width=device-width">', f"<style>{STYLE}</style>"]
    parts += [f"<h1>{title}</h1>", f'<p class="{"bad" * any(map(is_bad, rows))}">{escape(verdict(rows))}</p>']
    for scaling in options.scaling:
        own = [row for row in rows if row.scaling == scaling]
        sizes = {name: str(size) for name, size in options.dims.items()}
        sizes |= {name: f"{size} × ranks" for name, size in options.weak.items() if scaling == "weak"}
        parts += [f"<h2>{scaling.title()} scaling</h2>"]
        parts += [f"<p>{escape(', '.join(f'{name} = {size}' for name, size in sizes.items()))}</p>"]
        for figure in FIGURES:
            path = options.out / f"{scaling}-{figure.name}.svg"
            path.unlink(missing_ok=True)
            if svg := draw(figure, own):
                path.write_text(svg, encoding="utf-8", errors="replace")
                parts.append(svg)
        parts.append(table(own))
    parts += ["<h2>Method</h2>", f"<p>{METHOD}</p>", f"<pre>{escape(shlex.join(argv))}</pre>"]
    parts += [f"<pre>{escape(options.text)}</pre>", "</html>\n"]
    (options.out / "report.html").write_text("\n".join(parts), encoding="utf-8", errors="replace")
