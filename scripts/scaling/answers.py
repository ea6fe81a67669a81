"""Whether two runs wrote the same outputs, up to rounding."""

import ast
import math
import struct
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

# Small, so that one wrong element stands out from those around it.
CHUNK = 1024
FLOATS = {"<f2": ("e", 1e-2), "<f4": ("f", 1e-4), "<f8": ("d", 1e-9)}
INTEGERS = {"|i1": "b", "|u1": "B", "<i4": "i", "<i8": "q"}
TEXT_TOLERANCE = 1e-4

# Some of an output: what must be equal, the numbers that must be close, and how close.
Piece = tuple[object, Sequence[float], float]


def read_header(array: IO[bytes]) -> dict[str, Any]:
    major = array.read(8)[6]
    length = int.from_bytes(array.read(2 if major == 1 else 4), "little")
    return dict(ast.literal_eval(array.read(length).decode()))


def unpack(code: str, data: bytes) -> tuple[Any, ...]:
    return struct.unpack(f"<{len(data) // struct.calcsize(code)}{code}", data)


def dense_pieces(array: IO[bytes]) -> Iterator[Piece]:
    header = read_header(array)
    code, tolerance = FLOATS.get(header["descr"], ("", 0))
    yield header, (), 0
    while data := array.read(CHUNK * struct.calcsize(code or "q")):
        yield (None, unpack(code, data), tolerance) if code else (data, (), 0)


def entry_pieces(entries: Iterable[tuple[Any, ...]], tolerance: float) -> Iterator[Piece]:
    """Entries come in the order of the ranks that held them. With no tolerance, values must be equal."""
    ordered = sorted(entries)
    for first in range(0, len(ordered), CHUNK):
        some = ordered[first : first + CHUNK]
        yield ([e[:-1] for e in some], [e[-1] for e in some], tolerance) if tolerance else (some, (), 0)


def npz_pieces(path: Path) -> Iterator[Piece]:
    with zipfile.ZipFile(path) as archive:
        if len(archive.namelist()) == 1:
            with archive.open(archive.namelist()[0]) as array:
                yield from dense_pieces(array)
            return
        columns = []
        for name in "row.npy", "col.npy", "data.npy":
            with archive.open(name) as array:
                kind = read_header(array)["descr"]
                code, tolerance = FLOATS.get(kind) or (INTEGERS[kind], 0)
                columns.append(unpack(code, array.read()))
        yield from entry_pieces(zip(*columns, strict=True), tolerance)


def tns_pieces(path: Path) -> Iterator[Piece]:
    with path.open() as file:
        rows = (line.split() for line in file if not line.startswith("#"))
        yield from entry_pieces(
            ((*map(int, row[:-1]), float(row[-1])) for row in rows if row), TEXT_TOLERANCE
        )


def distance(a: Sequence[float], b: Sequence[float]) -> float:
    """Relative to the longer. NaNs and infinities must be in the same places."""
    if not math.isfinite(math.dist(a, b)):
        pairs = [(x, y) for x, y in zip(a, b, strict=True) if math.isfinite(x) or str(x) != str(y)]
        a, b = [x for x, _ in pairs], [y for _, y in pairs]
    apart = math.dist(a, b)
    if not math.isfinite(apart):
        return math.inf
    return apart and apart / max(math.hypot(*a), math.hypot(*b))


def compare(a: Path, b: Path) -> tuple[float, float]:
    """The largest relative difference in any part of two files, and what rounding may account for."""
    pieces = tns_pieces if a.suffix == ".tns" else npz_pieces
    largest = allowed = 0.0
    for mine, theirs in zip_longest(pieces(a), pieces(b)):
        if not mine or not theirs or mine[0] != theirs[0] or len(mine[1]) != len(theirs[1]):
            return math.inf, 0
        largest, allowed = max(largest, distance(mine[1], theirs[1])), mine[2]
    return largest, allowed
