"""Times spmx and its peers in turn on the same data and cores, and checks that their results agree.

Prints the median and the range of several runs, and each peer's time over ours. The status is 1 if results
disagree or a target is missed. SPMX_BUILD names a finished build to time, in place of build/."""

import argparse
import ast
import fnmatch
import json
import sys
import time
from contextlib import closing
from pathlib import Path

from . import report
from .cases import Case, all_cases
from .data import Disagreement, Refusal
from .job import CORES, LOST, PORTABLE
from .measure import Findings, Run
from .native import library, processor
from .operands import BUILD, PUBLIC, ROOT


def parser() -> argparse.ArgumentParser:
    usage = "%(prog)s [OPTION...] [CASE...]\n       %(prog)s STANDALONE-BENCH [ARGUMENT...]"
    made = argparse.ArgumentParser("scripts/bench", usage, __doc__)
    add = made.add_argument
    add("cases", nargs="*", metavar="CASE", help="a name, or a pattern such as 'matmul-*'; default: all")
    add("--list", action="store_true", help="list the cases and the standalone benches")
    add("--show", action="store_true", help="print each case's program and files, and time nothing")
    add("--peers", metavar="A,B", help="only these peers; 'none' times spmx alone")
    add("--portable", action="store_true", help="also time spmx with SPMX_ISA=portable")
    add("--runs", type=int, default=3, help="runs of the bench, each with new processes (3)")
    add("--rounds", type=int, default=3, help="turns that each takes in a run (3)")
    add("--seconds", type=float, default=0.04, help="the length of a turn (0.04)")
    add("--json", type=Path, default=BUILD / "bench.json", help="the figures' file (build/bench.json)")
    return made


def list_all(cases: list[Case]) -> None:
    for case in cases:
        print(f"{case.name:34}{case.target or '-':<5}{', '.join(case.peers)}")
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


def run_once(findings: dict[str, Findings], options: argparse.Namespace) -> None:
    """Prints each case's figures so far. A case that fails is removed."""
    with closing(Run(options.seconds, options.rounds)) as run:
        for name, found in list(findings.items()):
            try:
                run.measure(found)
            except (Disagreement, Refusal, *LOST) as error:
                print(f"{name}: FAILED: {str(error) or 'a process has ended'}", flush=True)
                del findings[name]
                run.close()
                continue
            print(report.describe(report.row_of(found)), flush=True)
            rows = [report.row_of(each) for each in findings.values() if each.runs]
            options.json.write_text(json.dumps({"processor": processor(), "cases": rows}, indent=1) + "\n")


def run_all(cases: list[Case], options: argparse.Namespace) -> bool:
    print(processor())
    if not PUBLIC.exists():
        print(f"Cases on public matrices and Cora are left out: there is no {PUBLIC}")
    findings, start = {}, time.monotonic()
    for case in cases:
        if case.ranks * case.threads > len(CORES):
            print(f"{case.name}: left out, for want of cores")
        else:
            findings[case.name] = Findings(case, peers_of(case, options))
    count = len(findings)
    for number in range(options.runs):
        print(f"\nRun {number + 1} of {options.runs}, after {time.monotonic() - start:.0f} s", flush=True)
        run_once(findings, options)
    conclusion, well = report.conclude([report.row_of(found) for found in findings.values()])
    print(f"\nAfter {time.monotonic() - start:.0f} s, {conclusion}")
    if len(findings) < count:
        print(f"{count - len(findings)} more FAILED")
    return well and len(findings) == count


def main() -> int:
    options = parser().parse_args()
    cases = select(options.cases or ["*"])
    known = {"none", *(peer for case in all_cases().values() for peer in case.peers)}
    if options.peers and not known.issuperset(options.peers.split(",")):
        parser().error(f"--peers takes some of {', '.join(sorted(known))}")
    if min(options.runs, options.rounds) < 1:
        parser().error("--runs and --rounds must be at least 1")
    if options.list:
        list_all(cases)
        return 0
    for source in ("limits.cpp", "peers/eigen.cpp", "peers/repeat.cpp"):
        library(source)
    for case in cases:
        for operand in [*case.operands.values(), *(case.baseline or case).operands.values()]:
            operand.make()
        if options.show:
            files = " ".join(f"{name}={x.path}" for name, x in case.operands.items())
            print(f"# {case.name}: {files}\n{case.program}")
    return 0 if options.show or run_all(cases, options) else 1


if __name__ == "__main__":
    sys.exit(main())
