"""Runs spmx and the peers in turn on one case."""

import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from . import worker
from .cases import ONE_CORE, Case
from .data import disagreement, view
from .limits import nearest_limit
from .operands import SPMX, suffix

CORES = sorted(os.sched_getaffinity(0))
PORTABLE = "spmx-portable"
HOPELESS = 2  # a peer this many times slower than another gets no second round

Round = Callable[[], list[float]]


def launcher(case: Case) -> list[str]:
    cores = ["taskset", "-c", ",".join(map(str, CORES[: case.ranks * case.threads]))]
    return cores if case.ranks == 1 else [*cores, "mpirun", "-n", str(case.ranks), "--bind-to", "core"]


class Ours:
    """Runs the command. Its first run writes the result, and finds how many steps fill a round."""

    def __init__(self, case: Case, folder: Path, seconds: float, isa: str | None = None) -> None:
        folder.mkdir()
        self.case, self.folder, self.isa = case, folder, isa
        self.result = folder / ("y" + suffix(case.sparse_result))
        (folder / "case.spmx").write_text(case.program)
        self.stats = self.run(3, "-o", f"y={self.result}")
        self.steps = min(max(round(seconds / min(self.stats["step_seconds"])), 2), 50_000)

    def run(self, steps: int, *options: str) -> Any:
        case, stats = self.case, self.folder / "stats.json"
        command = [*launcher(case), str(SPMX), "run", str(self.folder / "case.spmx"), *options]
        command += [f"{name}={x.path}" for name, x in case.operands.items()]
        command += ["--no-densify", f"--threads={case.threads}", f"--steps={steps}", f"--stats={stats}"]
        environment = {key: value for key, value in os.environ.items() if key not in worker.ENVIRONMENT}
        environment |= {"SPMX_ISA": self.isa} if self.isa else {}
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
        return json.loads(stats.read_text())

    def __call__(self) -> list[float]:
        self.stats = self.run(self.steps + 1)
        return list(self.stats["step_seconds"][1:])


def summary(samples: list[float]) -> dict[str, float]:
    low, median, high = statistics.quantiles(samples * 2, n=4, method="inclusive")
    return {"median": median, "spread": (high - low) / median, "samples": len(samples)}


@dataclass
class Bench:
    seconds: float  # of each round
    rounds: int
    workers: dict[str, ProcessPoolExecutor] = field(default_factory=dict)

    def close(self) -> None:
        for each in self.workers.values():
            each.shutdown()

    def in_worker(self, peer: str, case: Case, ours: Ours) -> Round:
        if peer not in self.workers:
            context = multiprocessing.get_context("spawn")
            self.workers[peer] = ProcessPoolExecutor(1, context, worker.start, (peer, CORES[0]))
        calls: list[Any] = [(worker.first_round, peer, case, self.seconds, ours.result)]
        later = (worker.next_round, self.seconds)
        return lambda: self.workers[peer].submit(*(calls.pop() if calls else later)).result()

    def on_ranks(self, peer: str, case: Case, ours: Ours) -> Round:
        report = ours.folder / "peer.json"
        command = [*launcher(case), sys.executable, "-m", worker.__name__, peer, case.name]

        def run() -> list[float]:
            subprocess.run([*command, str(self.seconds), ours.result, report], check=True)
            return list(json.loads(report.read_text()))

        return run

    def rival(self, peer: str, case: Case, ours: Ours) -> Round:
        if peer not in (ONE_CORE, PORTABLE):
            return (self.in_worker if case.ranks == 1 else self.on_ranks)(peer, case, ours)
        changed, isa = (case, "portable") if peer == PORTABLE else (replace(case, ranks=1, threads=1), None)
        other = Ours(changed, ours.folder / peer, self.seconds, isa)
        if how := disagreement(view(ours.result), view(other.result)):
            raise worker.Disagreement(f"{case.name}: spmx and {peer} disagree: {how}")
        return other

    def take_turns(self, running: dict[str, Round]) -> dict[str, list[float]]:
        samples: dict[str, list[float]] = {name: [] for name in running}
        for _ in range(self.rounds):
            for name, run in running.items():
                samples[name] += run()
            peers = {name: statistics.median(samples[name]) for name in running if "spmx" not in name}
            hopeless = [name for name, median in peers.items() if median > HOPELESS * min(peers.values())]
            running = {name: run for name, run in running.items() if name not in hopeless}
        for name in self.workers.keys() & samples.keys():
            self.workers[name].submit(worker.forget).result()
        return samples

    def measure(self, case: Case, peers: list[str]) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            ours = Ours(case, Path(folder, "spmx"), self.seconds)
            samples = self.take_turns(
                {"spmx": ours, **{peer: self.rival(peer, case, ours) for peer in peers}}
            )
            times = {name: summary(taken) for name, taken in samples.items()}
            limit, rate, share = nearest_limit(case, ours.result, times["spmx"]["median"])
        best = min(set(peers) - {PORTABLE}, key=lambda peer: times[peer]["median"], default=None)
        return {
            "case": case.name,
            "group": case.group,
            "isa": ours.stats["isa"],
            "seconds": times,
            "best_peer": best,
            "ratio": times[best]["median"] / times["spmx"]["median"] if best else None,
            "target": case.target,
            "preparation_seconds": ours.stats["compile_seconds"],
            "bytes_exchanged": ours.stats["bytes_exchanged"],
            "limit": {"name": limit, "per_second": rate, "share": share},
        }
