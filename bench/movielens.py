"""The error of examples/movielens.c on a given ratings.csv: on 1 and 4 ranks, and with biases alone."""

import argparse
import subprocess
import sys

LIMIT, SPREAD = 0.90, 0.005


def error(ranks: int, *arguments: str) -> float:
    command = ["mpirun", "-n", str(ranks), "build/examples/movielens", *arguments]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings")
    ratings = parser.parse_args().ratings
    subprocess.run(["make", "-s", "-C", "build", "examples/movielens"], check=True)
    one, four, biases = error(1, ratings), error(4, ratings), error(1, ratings, "--factors=0")
    print(f"RMSE on the held-out tenth: {one:.4f} on 1 rank, {four:.4f} on 4, {biases:.4f} with biases alone")
    return 0 if max(one, four) <= LIMIT and max(one, four) < biases and abs(one - four) <= SPREAD else 1


if __name__ == "__main__":
    sys.exit(main())
