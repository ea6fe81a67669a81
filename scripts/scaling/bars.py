"""A plot of how a step divides into computing, exchanging and waiting: one bar for each row of the table."""

from scaling import svg
from scaling.svg import COLOURS, GREY, GRID, MEANINGS, line, text
from scaling.table import Row, Spread
from scaling.words import counted, seconds_text

RIGHT, TOP, PITCH, THICKNESS, LETTER = 470, 52, 22, 15, 7
PHASES = {"computing": COLOURS[5], "exchanging": COLOURS[2], "waiting": COLOURS[4]}


def boundaries(row: Row) -> list[Spread]:
    """Where each phase ends, as a share of the three together, in each run."""
    phases = [
        spread.runs for spread in (row.compute_seconds, row.exchange_seconds, row.wait_seconds) if spread
    ]
    runs = [run for run in zip(*phases, strict=True) if sum(run)]
    return (
        [Spread([sum(run[: i + 1]) / sum(run) for run in runs]) for i in range(len(PHASES))] if runs else []
    )


def draw_bar(row: Row, name: str, left: float, y: float) -> list[str]:
    parts, start, width, ends = [text(left - 8, y + 4, name, "end")], 0.0, RIGHT - left, boundaries(row)
    for (phase, colour), end in zip(PHASES.items(), ends, strict=True):
        share = end.median - start
        tip = f"{name}: {share:.0%} {phase}"
        parts += [svg.box(left + width * start, y - THICKNESS / 2, width * share, THICKNESS, colour, tip)]
        start = end.median
    parts += [svg.error_bar(left + width * ends[0].low, y, left + width * ends[0].high, y, "black")]
    parts += (
        [text(RIGHT + 62, y + 4, seconds_text(row.step_seconds.median), "end")] if row.step_seconds else []
    )
    return parts + [svg.marker(RIGHT + 74, y, GREY, "oversubscribed")] * (row.oversubscribed == "yes")


def draw_legend(rows: list[Row], y: float) -> list[str]:
    parts = []
    for number, (phase, colour) in enumerate(PHASES.items()):
        parts += [svg.box(40 + 110 * number, y - 10, 16, 12, colour), text(62 + 110 * number, y, phase)]
    if any(row.oversubscribed == "yes" for row in rows):
        parts += [svg.marker(370, y - 4, GREY, "oversubscribed"), text(382, y, MEANINGS["oversubscribed"])]
    return parts


def draw(title: str, rows: list[Row], caption: list[str]) -> str:
    """Every row has boundaries."""
    several = len({row.series for row in rows}) > 1
    names = [counted(row.ranks, "rank") + f", {row.series}" * several for row in rows]
    left, bottom = min(24 + LETTER * max(map(len, names)), RIGHT - 160), TOP + PITCH * len(rows)
    parts = [text(RIGHT + 62, TOP - 4, "step", "end")]
    for share in 0, 0.25, 0.5, 0.75, 1:
        x = left + (RIGHT - left) * share
        parts += [line(x, TOP - 4, x, bottom + 4, GRID), text(x, bottom + 18, f"{share:.0%}", "middle")]
    parts += [text((left + RIGHT) / 2, bottom + 36, "share of a rank's time in a step", "middle")]
    for number, (row, name) in enumerate(zip(rows, names, strict=True)):
        parts += draw_bar(row, name, left, TOP + PITCH * (number + 0.5))
    return svg.page(title, parts + draw_legend(rows, bottom + 60), bottom + 68, caption)
