"""What the jobs' folders say, as the rows of one table."""

import csv
import json
import math
import re
import shutil
import statistics
from collections import Counter
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from scaling.answers import compare
from scaling.options import Options
from scaling.sweep import Job


@dataclass
class Row:
    kind: str  # measured or predicted
    scaling: str
    ranks: int
    mesh: str
    exchange: str
    threads: int
    dims: str
    status: str = "ok"  # or pending, or failed
    oversubscribed: str = ""  # yes, no or unknown
    step_seconds: float | None = None
    speedup: float | None = None
    efficiency: float | None = None
    bytes_exchanged: int | None = None
    peak_bytes: int | None = None
    load_seconds: float | None = None
    compile_seconds: float | None = None
    answer: str = ""  # reference, same or different
    difference: float | None = None
    note: str = ""


def read_text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def oversubscription(job: Job, threads: int) -> str:
    probes = [
        line.split()[1:] for line in read_text(job.folder / "cores").splitlines() if line[:6] == "cores "
    ]
    if len(probes) != job.ranks or min(map(len, probes)) < 3:
        return "unknown"
    for machine, ranks in Counter(probe[0] for probe in probes).items():
        own = [probe for probe in probes if probe[0] == machine]
        quota = re.fullmatch(r"([0-9]+)/([0-9]+)", own[0][1])
        cores = len({core for probe in own for core in probe[2:]})
        if ranks * threads > min(cores, int(quota[1]) / int(quota[2]) if quota else math.inf):
            return "yes"
    return "no"


def complaint(job: Job) -> str:
    """spmx's message, or else the launcher's."""
    log = read_text(job.folder / "log") + read_text(job.folder / "slurm.out")
    own = re.findall(r"^spmx: (?!warning)(.*)", log, re.MULTILINE)
    others = " ".join(line for line in log.splitlines() if line.strip("- ") and not line.startswith("spmx: "))
    return str(own[0]) if own else others[:300]


def check_answer(options: Options, job: Job) -> None:
    """The first run of a problem keeps its outputs. The others keep only how far they were from those."""
    record = job.folder / "answer.json"
    if job.predicted or job.scaling != "strong" or not options.check or not job.stats.exists():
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


def read_row(options: Options, job: Job) -> Row:
    dims = " ".join(f"{name}={size}" for name, size in job.dims.items())
    kind = "predicted" if job.predicted else "measured"
    row = Row(kind, job.scaling, job.ranks, job.mesh, job.exchange, options.threads, dims)
    if not job.stats.exists():
        row.note = complaint(job)
        row.status = "failed" if row.note else "pending"
        return row
    stats = json.loads(job.stats.read_text())
    row.bytes_exchanged = stats["bytes_exchanged"]
    if job.predicted:
        row.peak_bytes = max(stats["peak_bytes"])
        row.note = "traffic depends on the inputs: an estimate" if stats["estimate"] else ""
        return row
    row.oversubscribed = oversubscription(job, options.threads)
    row.step_seconds = statistics.median(stats["step_seconds"][1:] or stats["step_seconds"] or [math.nan])
    row.peak_bytes = max(stats["peak_rss_bytes"])
    row.load_seconds, row.compile_seconds = stats["load_seconds"], stats["compile_seconds"]
    judge_answer(options, job, row)
    return row


def add_speedups(rows: list[Row]) -> None:
    """All series share one base, so that they can be compared: the fastest run on the fewest ranks."""
    for row in rows:
        timed = [(r.ranks, r.step_seconds) for r in rows if r.scaling == row.scaling and r.step_seconds]
        if row.step_seconds:
            ranks, seconds = min(timed)
            row.speedup = seconds / row.step_seconds * (row.ranks / ranks if row.scaling == "weak" else 1)
            row.efficiency = row.speedup * ranks / row.ranks


def write_csv(rows: list[Row], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(field.name for field in fields(Row))
        for row in rows:
            writer.writerow(f"{v:.6g}" if isinstance(v, float) else v for v in asdict(row).values())
