"""What all plots are made of: text, lines, markers, error bars, axes, and the page around them."""

import math
import textwrap
from dataclasses import dataclass

from scaling.words import markup

WIDTH, LINE_HEIGHT, CAPTION_LETTERS = 560, 18, 88
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b")
GREY, GRID = "#666666", "#e2e2e2"
# Each style of point has its own marker, and its own dashes on the line that leads to it.
DASHES = {"measured": "none", "oversubscribed": "2 3", "predicted": "8 4", "ideal": "none"}
MEANINGS = {"measured": "measured", "oversubscribed": "more ranks than cores", "predicted": "predicted"}


@dataclass
class Axis:
    ticks: list[float]
    logarithmic: bool

    def place(self, value: float, start: float, end: float) -> float:
        low, high, at = (
            math.log(v) if self.logarithmic else v for v in (self.ticks[0], self.ticks[-1], value)
        )
        return start + (end - start) * ((at - low) / (high - low) if high > low else 0.5)


def powers_of_two(values: list[float]) -> Axis:
    low, high = math.floor(math.log2(min(values))), math.ceil(math.log2(max(values)))
    stride = max(math.ceil((high - low) / 8), 1)
    return Axis([2.0**power for power in range(low, high + stride, stride)], True)


def powers_of_ten(values: list[float]) -> Axis:
    """With the doubles and the halves between them, where there is room."""
    low, high = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
    leads = (1, 2, 5) if max(values) / min(values) < 500 else (1,)
    ticks = [lead * 10.0**power for power in range(low - 1, high + 2) for lead in leads]
    first, last = max(t for t in ticks if t <= min(values)), min(t for t in ticks if t >= max(values))
    return Axis([tick for tick in ticks if first <= tick <= last], True)


def from_zero(values: list[float]) -> Axis:
    stride = 2.0 ** math.ceil(math.log2(max(values) / 6))
    return Axis([stride * i for i in range(math.ceil(max(values) / stride) + 1)], False)


def text(x: float, y: float, words: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{markup(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str, style: str = "ideal") -> str:
    stroke = (
        f'stroke="{colour}" stroke-width="{1 if style == "ideal" else 2}" stroke-dasharray="{DASHES[style]}"'
    )
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" {stroke}/>'


def box(x: float, y: float, width: float, height: float, colour: str, tip: str = "") -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"><title>{markup(tip)}</title></rect>'


def marker(x: float, y: float, colour: str, style: str, tip: str = "") -> str:
    outline, fill = {
        "measured": ("m-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0", colour),
        "oversubscribed": ("m-4 -4l8 8m0 -8l-8 8", "none"),
        "predicted": ("m0 -5l5 5l-5 5l-5 -5z", "white"),
    }[style]
    look = f'class="{style}" fill="{fill}" stroke="{colour}" stroke-width="1.8"'
    return f'<path d="M{x:.1f} {y:.1f}{outline}" {look}><title>{markup(tip)}</title></path>'


def error_bar(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    """Upright or level. Nothing if it has no length."""
    cap = "m-4 0h8m-4 0" if x1 == x2 else "m0 -4v8m0 -4"
    path = f"M{x1:.1f} {y1:.1f}{cap}L{x2:.1f} {y2:.1f}{cap}"
    look = f'class="range" fill="none" stroke="{colour}" stroke-width="1.3"'
    return f'<path d="{path}" {look}/>' if (x1, y1) != (x2, y2) else ""


def page(title: str, parts: list[str], bottom: float, caption: list[str]) -> str:
    """The title goes above the parts, and the caption below `bottom`."""
    lines = [short for long in caption for short in textwrap.wrap(long, CAPTION_LETTERS)]
    height = round(bottom + 14 * len(lines) + 10)
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" role="img">',
        f"<title>{markup(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(WIDTH / 2, 22, title, "middle", 'font-size="14" font-weight="bold"'),
    ]
    small = 'font-size="10.5" fill="#444444"'
    foot = [text(16, bottom + 14 * number, words, more=small) for number, words in enumerate(lines, 1)]
    return "\n".join(filter(None, [*head, *parts, *foot, "</svg>\n"]))
