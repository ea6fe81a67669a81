"""The tables and batches of the engine's timed training step."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

TABLES, ROWS, WIDTH, SAMPLES, BAG, ALPHA = 26, 200_000, 64, 2048, 20, 1.05
RATE, ACCUMULATOR = 0.05, 0.1


def batches() -> Iterator[NDArray[np.int64]]:
    """Zipf ids, as [TABLES, SAMPLES * BAG]; the same sequence every time."""
    random = np.random.default_rng(0)
    popularity, places = np.cumsum(np.arange(1, ROWS + 1) ** -ALPHA), random.permutation(ROWS)
    while True:
        yield places[np.searchsorted(popularity, random.random((TABLES, SAMPLES * BAG)) * popularity[-1])]
