"""What a job's folder says, as a row of the table."""

import json
import math
import re
import shutil
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from scaling.answers import compare
from scaling.options import Options
from scaling.sweep import Job
from scaling.table import Row, Spread
from scaling.words import counted, printable

PROFILE = re.compile(r"^Profile of .*?^  all .*?$", re.MULTILINE | re.DOTALL)
ENDING = re.compile(r"(exit status|killed by signal) [0-9]+$", re.MULTILINE)


def read_text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def oversubscription(job: Job, threads: int) -> str:
    probes = [
        line.split()[1:] for line in read_text(job.folder / "cores").splitlines() if line[:6] == "cores "
    ]
    if len(probes) != job.point.ranks or min(map(len, probes)) < 3:
        return "unknown"
    for machine, ranks in Counter(probe[0] for probe in probes).items():
        own = [probe for probe in probes if probe[0] == machine]
        quota = re.fullmatch(r"([0-9]+)/([0-9]+)", own[0][1])
        cores = len({core for probe in own for core in probe[2:]})
        if ranks * threads > min(cores, int(quota[1]) / int(quota[2]) if quota else math.inf):
            return "yes"
    return "no"


def complaint(job: Job) -> str:
    """Why a job failed, in spmx's words, Slurm's or the launcher's. Nothing if it may yet give one."""
    log = PROFILE.sub("", read_text(job.log)) + read_text(job.folder / "slurm.out")
    own = re.findall(r"^(?:spmx|scale): (?!warning)(.*)", log, re.MULTILINE)
    own += re.findall(r"\*\*\* (JOB .*) \*\*\*", log)
    others = " ".join(line for line in log.splitlines() if line.strip("- ") and not line.startswith("spmx: "))
    return printable(own[0] if own else others[:300] if ENDING.search(log) else "")


def objection(options: Options, job: Job) -> str:
    stats = json.loads(job.stats.read_text())
    ranks, steps = stats["ranks"], len(stats["step_seconds"])
    if ranks != job.point.ranks:
        hint = "is the launcher that of the MPI that spmx was built with?"
        return f"spmx ran on {counted(ranks, 'rank')}, not {job.point.ranks}: {hint}"
    if options.steps_due not in (None, steps) or not steps:
        return f"spmx took {counted(steps, 'step')}, not {options.steps_due or 'all'}"
    return ""


def reject_other_run(options: Options, job: Job) -> None:
    """A run that is not the one asked for becomes a failed one, and its outputs are no reference."""
    if job.point.predicted or not job.stats.exists() or not (reason := objection(options, job)):
        return
    with job.log.open("a") as log:
        print(f"\nscale: {reason}", file=log)
    (job.folder / "answer.json").unlink(missing_ok=True)
    shutil.rmtree(job.folder / "outputs", ignore_errors=True)
    job.stats.replace(job.folder / "rejected.json")


def check_answer(options: Options, job: Job) -> None:
    """The first run of a problem keeps its outputs. The others keep only how far they were from those."""
    record = job.folder / "answer.json"
    if job.point.predicted or job.point.scaling != "strong" or not options.check or not job.stats.exists():
        return
    if not record.exists():
        reference = options.out / "runs" / f"answer-{job.problem}"
        if not reference.exists():
            reference.unlink(missing_ok=True)
            reference.symlink_to(Path(job.folder.name, "outputs"))
        outputs = job.folder / "outputs"
        is_first = reference.samefile(outputs)
        found = (
            None if is_first else {name: compare(reference / name, outputs / name) for name in options.check}
        )
        record.with_suffix(".new").write_text(json.dumps(found))
        record.with_suffix(".new").rename(record)
        if found and all(difference <= allowed for difference, allowed in found.values()):
            shutil.rmtree(outputs)


def judge_answer(options: Options, job: Job, row: Row) -> None:
    found = json.loads(read_text(job.folder / "answer.json") or "false")
    if found is None:
        row.answer = "reference"
    elif found:
        limits = {
            name: allowed if options.tolerance is None else options.tolerance
            for name, (_, allowed) in found.items()
        }
        wrong = [name.partition(".")[0] for name in found if found[name][0] > limits[name]]
        row.difference = max(difference for difference, _ in found.values())
        row.answer = "different" if wrong else "same"
        row.note = f"another answer in {', '.join(wrong)}" if wrong else ""


def typical(stats: dict[str, Any], member: str) -> Spread | None:
    """A run's first step warms up."""
    steps = stats.get(member)
    return Spread([statistics.median(steps[1:] or steps)]) if steps else None


def add_measurements(row: Row, stats: dict[str, Any]) -> None:
    """Stored runs of an earlier spmx lack the members that are read with `get`."""
    row.repeats = 1
    row.step_seconds = typical(stats, "step_seconds")
    row.compute_seconds = typical(stats, "compute_seconds")
    row.exchange_seconds = typical(stats, "exchange_seconds")
    row.wait_seconds = typical(stats, "wait_seconds")
    row.load_seconds = Spread([stats["load_seconds"]])
    row.compile_seconds = Spread([stats["compile_seconds"]])
    row.measured_peak_bytes = Spread([max(stats["peak_rss_bytes"])])
    row.processor = "; ".join(sorted(set(stats.get("processors", []))))
    row.kernels = stats["isa"]
    row.mpi, row.version, row.nodes = (str(stats.get(member, "")) for member in ("mpi", "version", "nodes"))


def read_row(options: Options, job: Job) -> Row:
    predicted, scaling, ranks, mesh, exchange = job.point
    dims = " ".join(f"{name}={size}" for name, size in job.dims.items())
    row = Row("predicted" if predicted else "measured", scaling, ranks, mesh, exchange, options.threads, dims)
    if not job.stats.exists():
        row.note = complaint(job)
        row.status = "failed" if row.note else "pending"
        return row
    stats = json.loads(job.stats.read_text())
    row.bytes_exchanged = stats["bytes_exchanged"]
    if predicted:
        row.predicted_peak_bytes = max(stats["peak_bytes"])
        row.note = "traffic depends on the inputs: an estimate" if stats["estimate"] else ""
        return row
    row.oversubscribed = oversubscription(job, options.threads)
    add_measurements(row, stats)
    judge_answer(options, job, row)
    return row
