#!/usr/bin/python3 -B
"""This build against another, on every case: exits with 1 if one is more than 5% slower.

This build is build/, or the one that SPMX_BUILD names. Both builds have a case loaded at once, and take short
turns on the same cores, so that a change in the machine's speed meets both alike. Each round starts new
processes, whose memory lies elsewhere."""

import argparse
import fnmatch
import itertools
import os
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.table.cases import Case, all_cases
from bench.table.data import Refusal
from bench.table.job import LOST, Job, start_job
from bench.table.operands import BUILD

MARGIN = 0.02  # a case that comes so near the limit gets more rounds
TURN_SECONDS, ROUND_SECONDS, LEAST_PAIRS, WARM_STEPS = 0.005, 0.6, 6, 3
LEAST_ROUNDS, MOST_ROUNDS = 2, 9

Rounds = dict[str, list[float]]  # by case: this build's time over the other's, in each round


def every_case() -> list[Case]:
    """The timed cases of the table, and the engine's training step."""
    engine = Case("engine", None, "engine", {}, "", ())
    timed = [case for case in all_cases().values() if not case.memory]
    return [*timed, engine, replace(engine, name="engine-ranks-2", ranks=2)]


def run_round(case: Case, ours: Job, theirs: Job, first: int) -> float | None:
    """The median, over pairs of turns, of the ratio of the two turns' median steps.

    There is none if the other build refuses the case, as one does that is older than the case's ops."""
    jobs, warm, ratios = (ours, theirs), [], list[float]()
    for side in (first, 1 - first):
        try:
            jobs[side].ask("load", case)
        except Refusal as error:
            if jobs[side] is ours:
                raise
            print(f"{case.name} is left out, as the other build says: {error}", flush=True)
            return None
        warm += jobs[side].time("", 1, WARM_STEPS)
    steps = max(round(TURN_SECONDS / min(warm)), 1)
    end = time.monotonic() + ROUND_SECONDS
    while len(ratios) < LEAST_PAIRS or time.monotonic() < end:
        # Strict alternation: no turn finds its own data still cached.
        medians = {side: statistics.median(jobs[side].time("", 1, steps)) for side in (first, 1 - first)}
        ratios.append(medians[0] / medians[1])
    return statistics.median(ratios)


def job_size(case: Case) -> tuple[int, int]:
    return case.ranks, case.threads


def run_rounds(cases: Sequence[Case], other: Path, rounds: Rounds, deadline: float) -> None:
    """One more round of each case. After the deadline, only of those that have had none."""
    for size, group in itertools.groupby(sorted(cases, key=job_size), job_size):
        with start_job("spmx", *size) as ours, start_job("spmx", *size, other) as theirs:
            for case in group:
                done = rounds[case.name]
                if not done or time.monotonic() < deadline:
                    if ratio := run_round(case, ours, theirs, first=len(done) % 2):
                        done.append(ratio)
                    else:
                        del rounds[case.name]


def is_in_doubt(ratios: list[float], limit: float) -> bool:
    return len(ratios) < LEAST_ROUNDS or statistics.median(ratios) > limit - MARGIN


def report(rounds: Rounds, limit: float) -> bool:
    """Returns whether all cases are within the limit."""
    medians = {name: statistics.median(ratios) for name, ratios in rounds.items()}
    print(f"{'Case':34}Ratio  Range         Rounds")
    for name, ratios in rounds.items():
        verdict = "  SLOWER" * (medians[name] > limit)
        print(f"{name:34}{medians[name]:.3f}  {min(ratios):.2f} to {max(ratios):.2f}  {len(ratios)}{verdict}")
    slower = [name for name, median in medians.items() if median > limit]
    mean = statistics.geometric_mean(medians.values())
    print(f"A ratio is this build's time over the other's. Their geometric mean is {mean:.3f}.")
    print(f"More than {limit - 1:.0%} slower: {', '.join(slower) or 'none'}")
    return not slower


def parse_arguments() -> tuple[Path, list[Case], float, float]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder to compare with")
    parser.add_argument("cases", nargs="*", default=["*"], help="names, or patterns such as 'matmul-*'")
    parser.add_argument("--seconds", type=float, default=330, help="repeat no case after this time (330)")
    parser.add_argument("--limit", type=float, default=1.05, help="the largest ratio that passes (1.05)")
    options, cases = parser.parse_args(), every_case()
    for build in (BUILD, options.build):
        if not (build / ".libs/libspmx.so").exists():
            parser.error(f"{build} has no .libs/libspmx.so; scripts/build makes one")
    names = set[str]()
    for pattern in options.cases:
        if not (matches := fnmatch.filter([case.name for case in cases], pattern)):
            parser.error(f"no case is named {pattern}; there are {', '.join(case.name for case in cases)}")
        names.update(matches)
    return (
        options.build.resolve(),
        [case for case in cases if case.name in names],
        options.seconds,
        options.limit,
    )


def main() -> int:
    # Otherwise the idle threads of one build spin on the cores that the other needs for its turn.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    other, cases, seconds, limit = parse_arguments()
    deadline = time.monotonic() + seconds
    for operand in {x for case in cases for x in case.operands.values()}:
        operand.make()
    rounds: Rounds = {case.name: [] for case in cases}
    for number in range(MOST_ROUNDS):
        cases = [case for case in cases if case.name in rounds and is_in_doubt(rounds[case.name], limit)]
        if not cases or (number > 0 and time.monotonic() > deadline):
            break
        print(f"Round {number + 1}: {len(cases)} of {len(rounds)} cases", file=sys.stderr, flush=True)
        try:
            run_rounds(cases, other, rounds, deadline)
        except Refusal as error:
            print(error, file=sys.stderr)
            return 2
        except LOST:
            print("A build failed to start or to run a case; its message is above.", file=sys.stderr)
            return 2
    return 0 if rounds and report(rounds, limit) else 1


if __name__ == "__main__":
    sys.exit(main())
