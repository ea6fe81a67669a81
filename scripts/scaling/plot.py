"""A plot over rank counts, as SVG."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP, BOTTOM, LEGEND_ROW = 560, 76, 536, 40, 290, 18
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b")
GREY = "#666666"
# Each style of point has its own marker, and its own dashes on the line that leads to it.
DASHES = {"measured": "none", "oversubscribed": "2 3", "predicted": "8 4", "ideal": "none"}
MEANINGS = {"measured": "measured", "oversubscribed": "more ranks than cores", "predicted": "predicted"}


@dataclass
class Point:
    ranks: int
    value: float
    style: str


@dataclass
class Series:
    name: str
    colour: str
    points: list[Point]


@dataclass
class Axis:
    ticks: list[float]
    logarithmic: bool

    def place(self, value: float, start: float, end: float) -> float:
        low, high, at = (
            math.log(v) if self.logarithmic else v for v in (self.ticks[0], self.ticks[-1], value)
        )
        return start + (end - start) * ((at - low) / (high - low) if high > low else 0.5)


def powers_of_two(values: list[float], most: int) -> Axis:
    low, high = math.floor(math.log2(min(values))), math.ceil(math.log2(max(values)))
    stride = max(math.ceil((high - low) / most), 1)
    return Axis([2.0**power for power in range(low, high + stride, stride)], True)


def from_zero(values: list[float]) -> Axis:
    stride = 2.0 ** math.ceil(math.log2(max(values) / 6))
    return Axis([stride * i for i in range(math.ceil(max(values) / stride) + 1)], False)


def text(x: float, y: float, words: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str, style: str = "ideal") -> str:
    stroke = (
        f'stroke="{colour}" stroke-width="{1 if style == "ideal" else 2}" stroke-dasharray="{DASHES[style]}"'
    )
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" {stroke}/>'


def marker(x: float, y: float, colour: str, style: str, tip: str = "") -> str:
    outline, fill = {
        "measured": ("m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0 -7 0", colour),
        "oversubscribed": ("m-4 -4l8 8m0 -8l-8 8", "none"),
        "predicted": ("m0 -5l5 5l-5 5l-5 -5z", "white"),
    }[style]
    look = f'class="{style}" fill="{fill}" stroke="{colour}" stroke-width="1.8"'
    return f'<path d="M{x:.1f} {y:.1f}{outline}" {look}><title>{escape(tip)}</title></path>'


def draw_frame(across: Axis, up: Axis, label: Callable[[float], str]) -> list[str]:
    parts = [text((LEFT + RIGHT) / 2, BOTTOM + 36, "ranks", "middle")]
    for tick in across.ticks:
        x = across.place(tick, LEFT, RIGHT)
        parts += [line(x, TOP, x, BOTTOM, "#e2e2e2"), text(x, BOTTOM + 18, f"{tick:.0f}", "middle")]
    for tick in up.ticks:
        y = up.place(tick, BOTTOM, TOP)
        parts += [line(LEFT, y, RIGHT, y, "#e2e2e2"), text(LEFT - 9, y + 4, label(tick), "end")]
    return parts


def draw_series(series: Series, across: Axis, up: Axis, label: Callable[[float], str]) -> list[str]:
    lines, markers = [], []
    places = [(across.place(p.ranks, LEFT, RIGHT), up.place(p.value, BOTTOM, TOP)) for p in series.points]
    for i, point in enumerate(series.points):
        if i:
            lines.append(line(*places[i - 1], *places[i], series.colour, point.style))
        if point.style in MEANINGS:
            tip = f"{series.name}, {point.ranks} ranks: {label(point.value)} ({MEANINGS[point.style]})"
            markers.append(marker(*places[i], series.colour, point.style, tip))
    return lines + markers


def draw_legend(all_series: list[Series]) -> tuple[list[str], int]:
    """The series on the left, and the styles on the right; also gives the plot's height."""
    parts, first, middle = [], BOTTOM + 58, LEFT + 270
    names = {series.name: series for series in all_series}
    styles = [s for s in MEANINGS if any(p.style == s for series in all_series for p in series.points)]
    for row, series in enumerate(names.values()):
        y, height = first + row * LEGEND_ROW, 1 if series.points[0].style == "ideal" else 12
        swatch = (
            f'<rect x="{LEFT}" y="{y - 4 - height / 2}" width="16" height="{height}" fill="{series.colour}"/>'
        )
        parts += [swatch, text(LEFT + 24, y, series.name)]
    for row, style in enumerate(styles):
        y = first + row * LEGEND_ROW
        parts += [
            line(middle, y - 4, middle + 36, y - 4, GREY, style),
            marker(middle + 18, y - 4, GREY, style),
        ]
        parts += [text(middle + 44, y, MEANINGS[style])]
    return parts, first + LEGEND_ROW * max(len(names), len(styles)) - 4


def draw(title: str, all_series: list[Series], label: Callable[[float], str], logarithmic: bool) -> str:
    """Every series has points, and every value is above 0."""
    points = [point for series in all_series for point in series.points]
    values = [point.value for point in points]
    across = powers_of_two([point.ranks for point in points], 12)
    up = powers_of_two(values, 8) if logarithmic else from_zero(values)
    names = list(dict.fromkeys(series.name for series in all_series))
    legend, height = draw_legend(all_series)
    parts = [f'<rect width="{WIDTH}" height="{height}" fill="white"/>']
    parts += [text(WIDTH / 2, 22, title, "middle", 'font-size="14" font-weight="bold"')]
    parts += draw_frame(across, up, label)
    for series in all_series:
        # A little apart, so that equal series do not hide each other.
        shift = 3 * (names.index(series.name) - (len(names) - 1) / 2)
        parts += [f'<g transform="translate({shift})">', *draw_series(series, across, up, label), "</g>"]
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" role="img">'
    )
    return "\n".join([head, f"<title>{escape(title)}</title>", *parts, *legend, "</svg>\n"])
