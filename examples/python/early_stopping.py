"""Trains a click model until its AUC on held-out rows stops rising, and goes back to its best weights.

    [mpirun -n P] python early_stopping.py

It needs only NumPy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import spmx

IDS, FIELDS, BATCH, PATIENCE = 2000, 8, 500, 3

LOGITS = """
input ids: i64[batch, fields]
logits = reduce_sum(embedding_bag(table, ids, combiner="sum"), axis=1)
"""
TRAIN = f"""
var table: f32[{IDS}, 1]
input clicks: f32[batch]
{LOGITS}
minimize binary_cross_entropy(logits, clicks) with adagrad(rate=0.1)
"""
SCORE = f"""
input table: f32[{IDS}, 1]
{LOGITS}
output logits
"""


def auc(scores: NDArray[Any], clicks: NDArray[np.bool_]) -> float:
    """The chance that a click scores higher than a non-click, with half for a tie."""
    others = np.sort(scores[~clicks])
    below = np.searchsorted(others, scores[clicks], "left") + np.searchsorted(others, scores[clicks], "right")
    return float(below.mean() / 2 / len(others))


def main() -> None:
    random = np.random.default_rng(
        0
    )  # Every rank makes the same arrays, and spmx keeps a part of them on each.
    ids = random.integers(IDS, size=(12_000, FIELDS))
    clicks = random.normal(0, 0.8, IDS)[ids].sum(1) + random.logistic(size=len(ids)) > 0
    held_out = 10_000

    train, score = spmx.compile(TRAIN), spmx.compile(SCORE)
    best_auc, best_epoch, best_table = 0.0, 0, None
    for epoch in range(100):
        for rows in random.permutation(held_out).reshape(-1, BATCH):
            train(ids=ids[rows], clicks=clicks[rows])
        table = train.variables["table"]  # a snapshot, which later steps leave as it is
        scores = np.asarray(score(table=table, ids=ids[held_out:])["logits"])  # the same on every rank
        if (now := auc(scores, clicks[held_out:])) > best_auc + 1e-4:
            best_auc, best_epoch, best_table = now, epoch, table
        elif epoch - best_epoch == PATIENCE:
            break
    train.variables["table"] = best_table
    if spmx.rank() == 0:
        print(f"stopped after epoch {epoch}; the best was {best_epoch}, with AUC: {best_auc:.3f}")


if __name__ == "__main__":
    main()
