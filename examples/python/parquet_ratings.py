"""Matrix factorisation from a Parquet file, of which each rank reads its own row groups through pyarrow.

    [mpirun -n P] python parquet_ratings.py [FILE]

FILE has the columns user and item, which are strings, and rating. If it is missing, one is made.
"""

import os
import sys

import numpy as np
import pyarrow
import pyarrow.parquet

import spmx

PROGRAM = """
dim buckets = 50000
var users: f32[buckets, 8] = normal([buckets, 8], deviation=0.1)
var items: f32[buckets, 8] = normal([buckets, 8], deviation=0.1)
input user: str[batch]
input item: str[batch]
input rating: f32[batch]

u = embedding_lookup(users, hash_bucket(user, buckets))
v = embedding_lookup(items, hash_bucket(item, buckets))
loss = reduce_mean((3 + reduce_sum(u * v, axis=1) - rating) ** 2)
minimize loss with adagrad(rate=0.2)
output loss
"""
COLUMNS = ["user", "item", "rating"]


def make_file(path: str) -> None:
    random = np.random.default_rng(0)
    user, item = random.integers(200, size=(2, 10_000))
    tastes = random.normal(0, 0.8, (2, 200, 2))
    rating = 3 + (tastes[0, user] * tastes[1, item]).sum(1)
    table = pyarrow.table([[f"user {u}" for u in user], [f"item {i}" for i in item], rating], COLUMNS)
    pyarrow.parquet.write_table(table, path, row_group_size=500)


def main() -> None:
    path = sys.argv[1] if len(sys.argv) > 1 else "ratings.parquet"
    if spmx.rank() == 0 and not os.path.exists(path):
        make_file(path)
    train = spmx.compile(PROGRAM)  # Collective, so all ranks have waited for the file.
    file = pyarrow.parquet.ParquetFile(path)
    for _ in range(10):
        for first in range(0, file.num_row_groups, spmx.size()):
            # A rank with no row group left still takes the step, with no rows.
            own = range(file.num_row_groups)[first + spmx.rank() :][:1]
            rows = file.read_row_groups(own, COLUMNS, use_threads=False)
            loss = train(**{name: spmx.shard(rows[name].to_numpy()) for name in COLUMNS})["loss"]
    if spmx.rank() == 0:
        print(f"mean squared error: {loss:.3f}")


if __name__ == "__main__":
    main()
