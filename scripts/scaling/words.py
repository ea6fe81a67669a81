"""Numbers as text, and other people's text made harmless."""

from html import escape


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def bytes_text(size: float) -> str:
    units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{size / 1024**power:.4g} {units[power]}"


def seconds_text(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{float(f'{seconds:.3g}'):g} s"
    return f"{1e3 * seconds:.3g} ms" if seconds >= 0.9995e-3 else f"{1e6 * seconds:.3g} µs"


def printable(text: str) -> str:
    """Without control characters or stray bytes, which a terminal would obey and XML forbids."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def markup(text: str) -> str:
    return escape(printable(text))
