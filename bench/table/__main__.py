"""Times spmx and its peers in turn on the same data and cores, and checks that their results agree.

Prints each median with half its interquartile range, and each peer's time over ours. The status is 1 if
results disagree or a target is missed."""

import argparse
import ast
import fnmatch
import json
import os
import subprocess
import sys
from pathlib import Path

from . import report, worker
from .cases import Case, all_cases
from .measure import CORES, PORTABLE, Bench
from .native import library, processor
from .operands import PUBLIC, ROOT


def parser() -> argparse.ArgumentParser:
    usage = "%(prog)s [OPTION...] [CASE...]\n       %(prog)s STANDALONE-BENCH [ARGUMENT...]"
    made = argparse.ArgumentParser("scripts/bench", usage, __doc__)
    add = made.add_argument
    add("cases", nargs="*", metavar="CASE", help="a name, or a pattern such as 'matmul-*'; default: all")
    add("--list", action="store_true", help="list the cases and the standalone benches")
    add("--show", action="store_true", help="print each case's program and files, and time nothing")
    add("--peers", metavar="A,B", help="only these peers; 'none' times spmx alone")
    add("--portable", action="store_true", help="also time spmx with SPMX_ISA=portable")
    add("--rounds", type=int, default=3, help="turns that each takes (3)")
    add("--seconds", type=float, default=0.2, help="the length of a turn (0.2)")
    add("--json", type=Path, default=ROOT / "build/bench.json", help="the figures' file (build/bench.json)")
    return made


def list_all(cases: list[Case]) -> None:
    for case in cases:
        print(f"{case.name:34}{case.target:<5g}{', '.join(case.peers)}")
    print("\nStandalone benches:")
    for path in sorted(ROOT.glob("bench/*.py")):
        if about := ast.get_docstring(ast.parse(path.read_text())):
            print(f"{path.stem:16}{about.splitlines()[0]}")


def select(patterns: list[str]) -> list[Case]:
    cases = all_cases()
    for pattern in patterns:
        if not fnmatch.filter(cases, pattern):
            parser().error(f"no case is called {pattern}; see --list")
    return [case for name, case in cases.items() if any(fnmatch.fnmatch(name, each) for each in patterns)]


def peers_of(case: Case, options: argparse.Namespace) -> list[str]:
    peers = [peer for peer in case.peers if not options.peers or peer in options.peers.split(",")]
    return peers + [PORTABLE] * options.portable


def run(cases: list[Case], options: argparse.Namespace) -> bool:
    os.environ.update(worker.ENVIRONMENT)
    bench, rows, failed = Bench(options.seconds, options.rounds), [], False
    print(processor())
    if not PUBLIC.exists():
        print(f"Cases on public matrices and Cora are left out: there is no {PUBLIC}")
    for case in cases:
        if case.ranks * case.threads > len(CORES):
            print(f"{case.name}: left out, for want of cores")
            continue
        try:
            rows.append(bench.measure(case, peers_of(case, options)))
        except (worker.Disagreement, subprocess.CalledProcessError) as error:
            print(f"{case.name}: FAILED: {error}", flush=True)
            failed = True
            continue
        print(report.describe(rows[-1]), flush=True)
        options.json.write_text(json.dumps({"processor": processor(), "cases": rows}, indent=1) + "\n")
    bench.close()
    print(report.conclude(rows))
    return not failed and not any(map(report.missed, rows))


def main() -> int:
    options = parser().parse_args()
    cases = select(options.cases or ["*"])
    known = {"none", *(peer for case in all_cases().values() for peer in case.peers)}
    if options.peers and not known.issuperset(options.peers.split(",")):
        parser().error(f"--peers takes some of {', '.join(sorted(known))}")
    if options.rounds < 1:
        parser().error("--rounds must be at least 1")
    if options.list:
        list_all(cases)
        return 0
    for source in ("limits.cpp", "peers/eigen.cpp"):
        library(source)
    for case in cases:
        for operand in case.operands.values():
            operand.make()
        if options.show:
            files = " ".join(f"{name}={x.path}" for name, x in case.operands.items())
            print(f"# {case.name}: {files}\n{case.program}")
    return 0 if options.show or run(cases, options) else 1


if __name__ == "__main__":
    sys.exit(main())
