"""One module for each peer, with a function for each kind of work that yields the methods worth trying."""

import os

from ..data import Array


def rank_and_size() -> tuple[int, int]:
    launcher = "OMPI_COMM_WORLD" if "OMPI_COMM_WORLD_RANK" in os.environ else "PMI"
    return int(os.environ[f"{launcher}_RANK"]), int(os.environ[f"{launcher}_SIZE"])


def own_rows(array: Array) -> Array:
    rank, size = rank_and_size()
    return array[array.shape[0] * rank // size : array.shape[0] * (rank + 1) // size]
