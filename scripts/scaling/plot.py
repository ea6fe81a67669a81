"""A plot of lines over rank counts."""

from collections.abc import Callable
from dataclasses import dataclass

from scaling import svg
from scaling.svg import GREY, GRID, LINE_HEIGHT, MEANINGS, Axis, line, marker, text
from scaling.table import Spread

LEFT, RIGHT, TOP, BOTTOM, INSET = 88, 540, 40, 290, 14


@dataclass
class Point:
    ranks: int
    value: Spread
    style: str


@dataclass
class Series:
    name: str
    colour: str
    points: list[Point]


@dataclass
class Scale:
    """The upright axis."""

    name: str
    label: Callable[[float], str]
    axis: Callable[[list[float]], Axis]


def across_at(across: Axis, ranks: float) -> float:
    return across.place(ranks, LEFT + INSET, RIGHT - INSET)


def draw_frame(across: Axis, up: Axis, scale: Scale) -> list[str]:
    parts = [text((LEFT + RIGHT) / 2, BOTTOM + 36, "ranks", "middle")]
    parts += [text(-(TOP + BOTTOM) / 2, 20, scale.name, "middle", 'transform="rotate(-90)"')]
    free = 0.0  # Labels to the left of this would overlap.
    for tick in across.ticks:
        x, label = across_at(across, tick), f"{tick:.0f}"
        if x - 4 * len(label) >= free:
            parts += [line(x, TOP, x, BOTTOM, GRID), text(x, BOTTOM + 18, label, "middle")]
            free = x + 4 * len(label) + 4
    for tick in up.ticks:
        y = up.place(tick, BOTTOM, TOP)
        parts += [line(LEFT, y, RIGHT, y, GRID), text(LEFT - 6, y + 4, scale.label(tick), "end")]
    return parts


def draw_series(series: Series, shift: float, across: Axis, up: Axis, scale: Scale) -> list[str]:
    lines, markers = [], []
    places = [
        (across_at(across, p.ranks) + shift, up.place(p.value.median, BOTTOM, TOP)) for p in series.points
    ]
    for i, point in enumerate(series.points):
        x, y = places[i]
        if i:
            lines.append(line(*places[i - 1], x, y, series.colour, point.style))
        if point.style in MEANINGS:
            low, high = (up.place(end, BOTTOM, TOP) for end in (point.value.low, point.value.high))
            tip = f"{series.name}, {point.ranks} ranks: {scale.label(point.value.median)}"
            markers.append(svg.error_bar(x, low, x, high, series.colour))
            markers.append(marker(x, y, series.colour, point.style, f"{tip} ({MEANINGS[point.style]})"))
    return lines + markers


def draw_legend(all_series: list[Series]) -> tuple[list[str], int]:
    """The series on the left, and the styles on the right; also gives the legend's lower edge."""
    parts, first, middle = [], BOTTOM + 58, LEFT + 260
    names = {series.name: series for series in all_series}
    styles = [s for s in MEANINGS if any(p.style == s for series in all_series for p in series.points)]
    for row, series in enumerate(names.values()):
        y, height = first + row * LINE_HEIGHT, 1 if series.points[0].style == "ideal" else 12
        parts += [
            svg.box(LEFT, y - 4 - height / 2, 16, height, series.colour),
            text(LEFT + 24, y, series.name),
        ]
    for row, style in enumerate(styles):
        y = first + row * LINE_HEIGHT
        parts += [line(middle, y - 4, middle + 36, y - 4, GREY, style)]
        parts += [marker(middle + 18, y - 4, GREY, style), text(middle + 44, y, MEANINGS[style])]
    return parts, first + LINE_HEIGHT * max(len(names), len(styles)) - 10


def draw(title: str, all_series: list[Series], scale: Scale, caption: list[str]) -> str:
    """Every series has points, and every value is above 0."""
    points = [point for series in all_series for point in series.points]
    across = Axis(sorted({point.ranks for point in points}), True)
    up = scale.axis([value for point in points for value in point.value.runs])
    names = list(dict.fromkeys(series.name for series in all_series if series.points[0].style != "ideal"))
    parts = draw_frame(across, up, scale)
    for series in all_series:
        # A little apart, so that equal series do not hide each other.
        place = names.index(series.name) - (len(names) - 1) / 2 if series.name in names else 0
        parts += draw_series(series, place * min(4, 2 * INSET / len(names)), across, up, scale)
    legend, bottom = draw_legend(all_series)
    return svg.page(title, parts + legend, bottom, caption)
