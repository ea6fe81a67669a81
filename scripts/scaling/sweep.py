"""The jobs of a sweep. Each has a folder, named after all that decides its result."""

import hashlib
import itertools
import json
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scaling.options import Options, is_file
from scaling.words import counted

# The options of sbatch that say nothing about where or how a job runs.
BOOKKEEPING = r"(--(time|time-min|signal|mail-type|mail-user|account|qos)[= ]|-[tAq] ?)\S+"


class Point(NamedTuple):
    predicted: bool
    scaling: str
    ranks: int
    mesh: str
    exchange: str


@dataclass
class Job:
    point: Point
    repeat: int  # from 1
    dims: dict[str, int]
    problem: str  # the same for jobs that must give the same answer
    build: str  # the checksum of spmx, the program and the plugins
    command: list[str]
    folder: Path

    @property
    def stats(self) -> Path:
        """spmx writes this last, and whole or not at all."""
        return self.folder / "stats.json"

    @property
    def log(self) -> Path:
        return self.folder / "log"

    @property
    def title(self) -> str:
        predicted, scaling, ranks, mesh, exchange = self.point
        parts = [scaling, counted(ranks, "rank"), mesh, exchange, "predicted" * predicted]
        return ", ".join(filter(None, [*parts, f"repeat {self.repeat}" * (self.repeat > 1)]))


def digest(*things: object) -> str:
    return hashlib.sha256(json.dumps(things).encode()).hexdigest()[:10]


def fits(mesh: str, ranks: int) -> bool:
    """A mesh that cannot be read is left for spmx to refuse."""
    stated = math.prod(int(size) for size in re.findall(r"=\s*([0-9]+)", mesh))
    if "=" not in mesh or stated == 0:
        return True
    return ranks % stated == 0 if "*" in mesh else ranks == stated


def file_version(source: str, step: int) -> object:
    name = source.replace("{step}", str(step))
    for path in (name, name.rpartition(":")[0]):
        if is_file(source) and os.path.isfile(path):
            return os.path.getsize(path), os.path.getmtime(path)
    return None


def fill_in(source: str, dims: dict[str, int]) -> str:
    for name, size in dims.items():
        source = source.replace(f"{{{name}}}", str(size))
    return source


def own_files(options: Options) -> list[str]:
    return [options.spmx, *map(os.path.abspath, [str(options.program), *options.plugins])]


def checksum(files: list[str]) -> str:
    """As from `cat FILES | sha256sum`. A file that is missing is left for spmx to refuse."""
    return hashlib.sha256(b"".join(Path(f).read_bytes() for f in files if os.path.isfile(f))).hexdigest()


def setting(options: Options, build: str, sources: list[str]) -> str:
    """All that decides a result and is not among a run's arguments."""
    hosts = checksum([str(options.hostfile)]) if options.hostfile else None
    placement = [option for option in options.sbatch if not re.fullmatch(BOOKKEEPING, option)]
    per_step = [text for text in sources if "{step}" in text and is_file(text)]
    later = [file_version(text, step) for text in per_step for step in range(1, options.steps)]
    return digest(build, os.environ.get("SPMX_ISA"), hosts, options.slurm, placement, later)


def name_problem(runs: Path, problem: str, present: str) -> str:
    """The first setting in which a problem is met keeps its plain name. So do the folders of a sweep that
    recorded no setting, which are thereby taken over."""
    record = runs / f"setting-{problem}"
    if not record.exists():
        runs.mkdir(parents=True, exist_ok=True)
        record.write_text(present)
    return problem if record.read_text() == present else digest(problem, present)


def name_launcher(options: Options) -> list[str]:
    """These words are never run. The names of stored folders depend on them, so they must not change."""
    default = ["mpirun", "--oversubscribe"] + ["--allow-run-as-root"] * (os.geteuid() == 0)
    default += ["--bind-to", "none"] * (options.threads > 1)
    return (options.launcher or default) + (["--hostfile", str(options.hostfile)] if options.hostfile else [])


def make_job(options: Options, build: str, point: Point, repeat: int) -> Job:
    predicted, scaling, ranks, mesh, exchange = point
    runs = options.out.absolute() / "runs"
    dims = options.dims | {name: size * ranks for name, size in options.weak.items() if scaling == "weak"}
    sources = {name: fill_in(text, dims) for name, text in options.sources.items()}
    arguments = [f"{name}={text}" for name, text in sources.items()]
    arguments += [f"--dim={name}={size}" for name, size in dims.items()]
    arguments += [f"--steps={options.steps}", *options.extra]
    versions = [file_version(text, 0) for text in sources.values()]
    problem = digest(options.text, sorted(arguments), versions, options.check, scaling)
    problem = name_problem(runs, problem, setting(options, build, list(sources.values())))
    arguments += [f"--exchange={exchange}", f"--threads={options.threads}"]
    arguments += [f"--mesh={mesh}"] if mesh else []
    key = digest(problem, mesh, options.threads, [] if predicted else name_launcher(options))
    folder = (
        runs / f"{'predicted-' * predicted}{scaling}-{ranks}-{exchange}-{key}{f'-{repeat}' * (repeat > 1)}"
    )
    command = [options.spmx, "explain" if predicted else "run", str(options.program.absolute()), *arguments]
    command += [f"--stats={folder / 'stats.json'}", f"--ranks={ranks}" if predicted else "--profile"]
    if scaling == "strong" and not predicted:
        command += [
            f"--output={file.partition('.')[0]}={folder / 'outputs' / file}" for file in options.check
        ]
    return Job(point, repeat, dims, problem, build, command, folder)


def list_points(options: Options, predicted: bool) -> list[Point]:
    counts = options.predict if predicted else options.ranks
    choices = itertools.product(options.scaling, counts, options.mesh, options.exchange)
    return [point for choice in choices if fits((point := Point(predicted, *choice)).mesh, point.ranks)]


def list_jobs(options: Options) -> list[Job]:
    """Each round of repeats covers all points, so that a spell of noise does not fall on one point alone."""
    build = checksum(own_files(options))
    measured = itertools.product(range(1, options.repeats + 1), list_points(options, False))
    jobs = [make_job(options, build, point, repeat) for repeat, point in measured]
    return jobs + [make_job(options, build, point, 1) for point in list_points(options, True)]
