"""One run of the bench: spmx and the peers take turns on each case."""

import statistics
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .cases import Case
from .data import Disagreement, disagreement, view
from .job import PORTABLE, Job, start_job
from .limits import Limits
from .operands import suffix

SAMPLE_SECONDS = 5e-4  # the least; quicker steps are timed several at once
LONG_SECONDS = 1  # a step that takes longer needs no more warming up than one step before it
ENOUGH_SECONDS = 2.5  # no more turns for a contender that has been timed for so long
HOPELESS = 2  # a peer's method that is this many times slower than another is left out of later runs


@dataclass
class Contender:
    peer: str
    job: Job
    method: str
    times: int = 1  # steps in a sample
    step_seconds: float = 0  # an estimate
    samples: list[float] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.peer} {self.method}".strip()

    def take_first_steps(self, count: int) -> None:
        *earlier, self.step_seconds = self.job.time(self.method, 1, count)
        if earlier and self.step_seconds > LONG_SECONDS:
            self.samples.append(self.step_seconds)

    def calibrate(self) -> None:
        while self.step_seconds < LONG_SECONDS / 10:
            self.step_seconds = min(self.job.time(self.method, self.times, 2))
            if self.step_seconds * self.times >= SAMPLE_SECONDS:
                return
            self.times *= 4

    def take_turn(self, seconds: float) -> None:
        """Where the caches matter, a turn has three samples at least, so that the cold one is outvoted."""
        if sum(self.samples) * self.times < max(ENOUGH_SECONDS, 10 * seconds):
            least = 3 if self.step_seconds < LONG_SECONDS / 10 else 1
            count = max(round(seconds / self.step_seconds / self.times), least)
            self.samples += self.job.time(self.method, self.times, count)


@dataclass
class Findings:
    """What the runs have found of one case."""

    case: Case
    peers: list[str]
    limits: Limits | None = None
    runs: list[dict[str, float]] = field(default_factory=list)  # seconds or bytes, by contender
    figures: list[dict[str, Any]] = field(default_factory=list)  # of spmx's preparation
    hopeless: set[str] = field(default_factory=set)

    def drop_hopeless(self, contenders: list[Contender]) -> None:
        """The peers of a case with variables all stay, as each is of interest."""
        rivals = [] if self.case.has_variables else [x for x in contenders if not x.peer.startswith("spmx")]
        seconds = {x.name: statistics.median(x.samples) for x in rivals}
        self.hopeless |= {name for name in seconds if seconds[name] > HOPELESS * min(seconds.values())}
        left = {x.peer for x in contenders if x.name not in self.hopeless}
        self.peers = [peer for peer in self.peers if peer in left]


@dataclass
class Run:
    """Has processes of its own, which start when a case first needs them."""

    seconds: float  # of each turn
    rounds: int
    jobs: dict[tuple[str, int, int], Job] = field(default_factory=dict)
    stack: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        self.jobs.clear()
        self.stack.close()

    def job_for(self, peer: str, case: Case) -> Job:
        key = (peer, case.ranks, case.threads)
        if key not in self.jobs:
            self.jobs[key] = self.stack.enter_context(start_job(*key))
        return self.jobs[key]

    def enter(self, found: Findings, peer: str, our_result: Path) -> list[Contender]:
        """Loads the case, takes its first steps, and checks their result against ours."""
        case = found.case if peer in ("spmx", PORTABLE) else found.case.baseline or found.case
        job = self.job_for(peer, case)
        contenders = [Contender(peer, job, method) for method in job.ask("load", case)[0]]
        contenders = [x for x in contenders if x.name not in found.hopeless]
        for each in contenders:
            each.take_first_steps(case.checked_steps)
            if peer == "spmx":
                found.figures.append(job.ask("save", our_result)[0])
            elif peer.startswith("spmx"):
                job.ask("save", theirs := our_result.with_stem(peer))
                if how := disagreement(view(our_result), view(theirs), case.tolerance):
                    raise Disagreement(f"spmx and {peer} disagree: {how}")
            else:
                job.ask("check", each.method, case, our_result)
            each.calibrate()
        return contenders

    def measure_time(self, found: Findings) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as folder:
            our_result = Path(folder, "y" + suffix(found.case.sparse_result))
            everyone = [x for peer in ["spmx", *found.peers] for x in self.enter(found, peer, our_result)]
            found.limits = found.limits or Limits(found.case, our_result)
        for _ in range(self.rounds):
            found.limits.probe()
            for each in everyone:
                each.take_turn(self.seconds)
        found.drop_hopeless(everyone)
        for each in everyone:
            each.job.ask("unload")
            if each.step_seconds > LONG_SECONDS / 10:
                each.job.ask("trim")
        return {x.name: statistics.median(x.samples) for x in everyone}

    def measure(self, found: Findings) -> None:
        if found.case.memory:
            found.runs.append({peer: peak_bytes(peer, found.case) for peer in ["spmx", *found.peers]})
        else:
            found.runs.append(self.measure_time(found))


def peak_bytes(peer: str, case: Case) -> float:
    """In a new process, whose malloc gives back what is freed."""
    with start_job(peer, case.ranks, case.threads, fast_malloc=False) as job:
        job.time(job.ask("load", case)[0][0], 1, case.checked_steps)
        return float(sum(job.ask("peak_bytes")))
