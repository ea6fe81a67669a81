"""Runs the jobs that have no result yet, and reports on all."""

import signal
import subprocess
import sys
from pathlib import Path

from scaling import report, results, sweep
from scaling.options import Options, parse

INTERRUPTED = 130


def run(script: Path) -> None:
    """Only an interruption leaves the log empty, and so the job pending."""
    log = script.with_name("log")
    with subprocess.Popen(["bash", script], stdin=subprocess.DEVNULL) as job:
        try:
            job.wait()
        except KeyboardInterrupt:
            job.terminate()
            job.wait()
            log.unlink(missing_ok=True)
            raise
    if job.returncode:
        with log.open("a") as file:
            how = "exit status" if job.returncode > 0 else "killed by signal"
            print(how, abs(job.returncode), file=file)


def outcome(row: results.Row) -> str:
    figures = [f"{report.seconds_text(row.step_seconds)} a step"] if row.step_seconds else []
    figures += [] if row.bytes_exchanged is None else [f"{report.bytes_text(row.bytes_exchanged)} exchanged"]
    return "; ".join(filter(None, [*figures, report.remarks(row)]))


def advance(options: Options, jobs: list[sweep.Job]) -> None:
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.title}: ", end="", flush=True)
        earlier = job.stats.exists()
        if not earlier:
            script = sweep.write_script(options, job)
            if job.predicted or not options.slurm:
                run(script)
        results.check_answer(options, job)
        print(outcome(results.read_row(options, job)) + " (done earlier)" * earlier, flush=True)


def conduct(options: Options) -> int:
    jobs = sweep.list_jobs(options)
    interrupted = False
    if not jobs:
        print("scale: no mesh fits any of the rank counts", file=sys.stderr)
        return 2
    options.out.mkdir(parents=True, exist_ok=True)
    try:
        advance(options, jobs)
    except KeyboardInterrupt:
        interrupted = True
        print("interrupted; the same command goes on from here")
    rows = [results.read_row(options, job) for job in jobs]
    results.add_speedups(rows)
    results.write_csv(rows, options.out / "results.csv")
    report.write_report(options, rows, [Path(sys.argv[0]).name, *sys.argv[1:]])
    print(f"{report.verdict(rows)} See {options.out / 'report.html'} and results.csv beside it.".strip())
    waiting = [job for job in jobs if not job.predicted and not job.stats.exists()]
    if options.slurm and waiting and not interrupted:
        print(
            f"Run {sweep.write_submitter(options, waiting)}, and this command again when the jobs have ended."
        )
    return INTERRUPTED if interrupted else int(any(map(report.is_bad, rows)))


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return conduct(parse(sys.argv[1:]))
    except OSError as error:
        print(f"\nscale: {error}", file=sys.stderr)
        return 1
