"""Runs the jobs that have no result yet, and reports on all."""

import signal
import subprocess
import sys
from pathlib import Path

from scaling import launch, report, results, sweep, table
from scaling.options import Options, parse
from scaling.words import bytes_text, printable, seconds_text

INTERRUPTED = 130


def run(script: Path, job: sweep.Job) -> None:
    """An interruption leaves no log, and so the job pending."""
    with subprocess.Popen(["bash", script], stdin=subprocess.DEVNULL) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            job.log.unlink(missing_ok=True)
            raise
    with job.log.open("a") as file:
        how = "exit status" if process.returncode >= 0 else "killed by signal"
        print(how, abs(process.returncode), file=file)


def outcome(row: table.Row) -> str:
    figures = [f"{seconds_text(row.step_seconds.median)} a step"] if row.step_seconds else []
    figures += [] if row.bytes_exchanged is None else [f"{bytes_text(row.bytes_exchanged)} exchanged"]
    return "; ".join(filter(None, [*figures, report.remarks(row)]))


def advance(options: Options, jobs: list[sweep.Job], runs: list[table.Row]) -> None:
    """Appends each job's row to `runs`."""
    for job in jobs:
        results.reject_other_run(options, job)
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {printable(job.title)}: ", end="", flush=True)
        earlier = job.stats.exists()
        if not earlier:
            script = launch.write_script(options, job)
            if job.point.predicted or not options.slurm:
                run(script, job)
        results.reject_other_run(options, job)
        results.check_answer(options, job)
        runs.append(results.read_row(options, job))
        print(outcome(runs[-1]) + " (done earlier)" * earlier, flush=True)


def conduct(options: Options) -> int:
    jobs = sweep.list_jobs(options)
    runs: list[table.Row] = []
    interrupted = False
    if not jobs:
        print("scale: no mesh fits any of the rank counts", file=sys.stderr)
        return 2
    try:
        advance(options, jobs, runs)
    except KeyboardInterrupt:
        interrupted = True
        print("interrupted; the same command goes on from here")
        runs += [results.read_row(options, job) for job in jobs[len(runs) :]]
    rows = table.summarise(runs)
    table.write_csv(rows, options.out / "results.csv")
    report.write_report(options, runs, rows, [Path(sys.argv[0]).name, *sys.argv[1:]])
    where = f"See {options.out / 'report.html'} and results.csv beside it."
    print(printable(f"{report.verdict(runs)} {where}").strip())
    waiting = [
        job for job, row in zip(jobs, runs, strict=True) if row.kind == "measured" and row.status != "ok"
    ]
    if options.slurm and waiting and not interrupted:
        submitter = launch.write_submitter(options, waiting)
        print(printable(f"Run {submitter}, and this command again when the jobs have ended."))
    return INTERRUPTED if interrupted else int(any(map(report.is_bad, runs)))


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return conduct(parse(sys.argv[1:]))
    except OSError as error:
        print(f"\nscale: {error}", file=sys.stderr)
        return 1
