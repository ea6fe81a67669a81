"""The HTML report, which needs no other file, and its plots as SVG files too."""

import shlex
from collections.abc import Callable

from scaling import figures
from scaling.options import Options
from scaling.table import Row, Spread
from scaling.words import bytes_text, counted, markup, seconds_text

STYLE = """
body { font: 15px/1.45 sans-serif; color: #222; background: white; max-width: 1160px; margin: 2em auto;
       padding: 0 1em }
svg { max-width: 100%; height: auto; vertical-align: top }
pre, .table { overflow-x: auto }
pre { background: #f5f5f5; padding: 0.8em; font-size: 13px; white-space: pre-wrap }
table { border-collapse: collapse; font-size: 13px; margin-top: 1em }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #ddd; white-space: nowrap }
th:last-child, td:last-child { text-align: left; white-space: normal; min-width: 12em }
td small { display: block; color: #555 }
.bad { color: #b00020; font-weight: bold }
"""
METHOD = """A step's time is the slowest rank's, and a run's is the median of all its steps but the first.
Each figure is the median of the runs, and an error bar or a range goes from the lowest run to the highest.
Speed-up and efficiency are against the median on the fewest ranks, of the series that is fastest there; in
weak scaling, speed-up counts the larger problem. Computing, exchanging and waiting are means over the ranks,
and computing includes the messages that advance within a kernel.
Measured memory is the largest resident size of any rank. Predictions come from spmx explain, have no times,
and leave out the memory of the process and of MPI. A run with more ranks than cores says nothing about a
cluster's speed."""
PLATFORM = {"processor": "processor", "kernels": "kernels", "mpi": "MPI", "version": "spmx version"}


def remarks(row: Row) -> str:
    cores = {"yes": "more ranks than cores", "unknown": "the number of cores is not known"}
    parts = [row.status * (row.status != "ok"), cores.get(row.oversubscribed), row.note]
    return "; ".join(filter(None, parts))


def is_bad(row: Row) -> bool:
    return row.status == "failed" or row.answer == "different"


def cell(value: Spread | int | None, label: Callable[[float], str]) -> str:
    if not isinstance(value, Spread):
        return "" if value is None else label(value)
    extent = f"<small>{label(value.low)} – {label(value.high)}</small>" if len(value.runs) > 1 else ""
    return label(value.median) + extent


def measured_cells(row: Row) -> dict[str, str]:
    return {
        "ranks": str(row.ranks),
        "nodes": markup(row.nodes),
        "series": markup(row.series),
        "runs": str(row.repeats or 0),
        "step": cell(row.step_seconds, seconds_text),
        "computing": cell(row.compute_seconds, seconds_text),
        "exchanging": cell(row.exchange_seconds, seconds_text),
        "waiting": cell(row.wait_seconds, seconds_text),
        "speed-up": cell(row.speedup, "{:.2f}×".format),
        "efficiency": cell(row.efficiency, "{:.0%}".format),
        "traffic": cell(row.bytes_exchanged, bytes_text),
        "measured memory": cell(row.measured_peak_bytes, bytes_text),
        "answer": row.answer,
        "remarks": markup(remarks(row)),
    }


def predicted_cells(row: Row) -> dict[str, str]:
    return {
        "ranks": str(row.ranks),
        "series": markup(row.series),
        "predicted traffic": cell(row.bytes_exchanged, bytes_text),
        "predicted memory": cell(row.predicted_peak_bytes, bytes_text),
        "remarks": markup(remarks(row)),
    }


def table(lines: list[tuple[bool, dict[str, str]]]) -> str:
    """Each line says whether it is bad, and has the markup of each column."""
    if not lines:
        return ""
    parts = ["<tr>" + "".join(f"<th>{head}</th>" for head in lines[0][1]) + "</tr>"]
    for bad, cells in lines:
        parts += [f'<tr class="{"bad" * bad}">' + "".join(f"<td>{c}</td>" for c in cells.values()) + "</tr>"]
    return '<div class="table"><table>\n' + "\n".join(parts) + "\n</table></div>"


def platform_table(runs: list[Row]) -> str:
    counts: dict[tuple[str, ...], set[int]] = {}
    for run in runs:
        if run.repeats:
            names = tuple(markup(getattr(run, field) or "not recorded") for field in PLATFORM)
            counts.setdefault((*names, str(run.threads)), set()).add(run.ranks)
    heads = [*PLATFORM.values(), "threads a rank", "ranks"]
    lines = [(*names, ", ".join(map(str, sorted(ranks)))) for names, ranks in counts.items()]
    return table([(False, dict(zip(heads, line, strict=True))) for line in lines])


def verdict(runs: list[Row]) -> str:
    def some(count: int, what: str) -> str:
        return f"{counted(count, 'run')} {what}." if count else ""

    answers = [run.answer for run in runs if run.answer]
    largest = max((run.difference or 0 for run in runs), default=0)
    closeness = f"to a relative difference of {largest:.1e}" if largest else "exactly"
    same = f"All {len(answers)} strong-scaling runs gave the same answer, {closeness}."
    mixed = [name for field, name in PLATFORM.items() if len({getattr(r, field) for r in runs} - {""}) > 1]
    sentences = [
        some(answers.count("different"), "gave another answer than the first") or same * (len(answers) > 1),
        some(sum(run.status == "failed" for run in runs), "failed"),
        some(sum(run.status == "pending" for run in runs), "still to come"),
        some(sum(run.oversubscribed == "yes" for run in runs), "had more ranks than cores"),
        some(
            sum(bool(run.repeats and not run.version) for run in runs), "came from an earlier build of spmx"
        ),
        f"The runs differ in their {' and '.join(mixed)}." if mixed else "",
    ]
    return " ".join(filter(None, sentences))


def section(options: Options, scaling: str, rows: list[Row]) -> list[str]:
    """Also writes the section's plots, and removes those that it no longer has."""
    sizes = {name: str(size) for name, size in options.dims.items()}
    sizes |= {name: f"{size} × ranks" for name, size in options.weak.items() if scaling == "weak"}
    problem = ", ".join(f"{name} = {size}" for name, size in sizes.items())
    parts = [f"<h2>{scaling.title()} scaling</h2>", f"<p>{markup(problem)}</p>"]
    for name, svg in figures.draw_all(
        scaling, f"{options.program.name}: {problem}".strip(": "), rows
    ).items():
        path = options.out / f"{scaling}-{name}.svg"
        path.unlink(missing_ok=True)
        if svg:
            path.write_text(svg, encoding="utf-8")
            parts.append(svg)
    for kind, cells in ("measured", measured_cells), ("predicted", predicted_cells):
        parts.append(table([(is_bad(row), cells(row)) for row in rows if row.kind == kind]))
    return parts


def write_report(options: Options, runs: list[Row], rows: list[Row], argv: list[str]) -> None:
    title = markup(f"Scaling of {options.program.name}")
    parts = ['<!DOCTYPE html><html lang="en"><meta charset="utf-8">', f"<title>{title}</title>"]
    parts += ['<meta name="viewport" content="width=device-width">', f"<style>{STYLE}</style>"]
    parts += [f"<h1>{title}</h1>", f'<p class="{"bad" * any(map(is_bad, runs))}">{markup(verdict(runs))}</p>']
    parts += [platform_table(runs)]
    for scaling in options.scaling:
        parts += section(options, scaling, [row for row in rows if row.scaling == scaling])
    program = "\n".join(map(markup, options.text.expandtabs().splitlines()))
    parts += ["<h2>Method</h2>", f"<p>{METHOD}</p>", f"<pre>{markup(shlex.join(argv))}</pre>"]
    parts += [f"<pre>{program}</pre>", "</html>\n"]
    (options.out / "report.html").write_text("\n".join(parts), encoding="utf-8")
