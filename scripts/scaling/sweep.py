"""The jobs of a sweep. Each has a folder, named after all that decides its result, with a script in it."""

import hashlib
import itertools
import json
import math
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from scaling.options import Options, is_file

# One line for each rank: its machine, its cgroup's quota, and the cores that it may use.
PROBE = r"""
quota=$(tr ' ' / </sys/fs/cgroup/cpu.max || echo max)
for span in $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status | tr , ' '); do
    for cpu in $(seq "${span%-*}" "${span#*-}"); do
        cat "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list"
    done
done | sort -u | xargs echo cores "$(cat /proc/sys/kernel/random/boot_id)" "$quota"
"""


@dataclass
class Job:
    predicted: bool
    scaling: str
    ranks: int
    mesh: str
    exchange: str
    dims: dict[str, int]
    problem: str  # the same for jobs that must give the same answer
    command: list[str]
    folder: Path

    @property
    def stats(self) -> Path:
        """spmx writes this last, and whole or not at all."""
        return self.folder / "stats.json"

    @property
    def title(self) -> str:
        parts = [self.scaling, f"{self.ranks} rank{'s' * (self.ranks > 1)}", self.mesh, self.exchange]
        return ", ".join(filter(None, parts + ["predicted" * self.predicted]))


def digest(*things: object) -> str:
    return hashlib.sha256(json.dumps(things).encode()).hexdigest()[:10]


def fits(mesh: str, ranks: int) -> bool:
    """A mesh that cannot be read is left for spmx to refuse."""
    stated = math.prod(int(size) for size in re.findall(r"=\s*([0-9]+)", mesh))
    if "=" not in mesh or stated == 0:
        return True
    return ranks % stated == 0 if "*" in mesh else ranks == stated


def file_version(source: str) -> object:
    first = source.replace("{step}", "0")
    for path in (first, first.rpartition(":")[0]):
        if is_file(source) and os.path.isfile(path):
            return os.path.getsize(path), os.path.getmtime(path)
    return None


def fill_in(source: str, dims: dict[str, int]) -> str:
    for name, size in dims.items():
        source = source.replace(f"{{{name}}}", str(size))
    return source


def make_job(options: Options, predicted: bool, scaling: str, ranks: int, mesh: str, exchange: str) -> Job:
    dims = options.dims | {name: size * ranks for name, size in options.weak.items() if scaling == "weak"}
    sources = {name: fill_in(text, dims) for name, text in options.sources.items()}
    arguments = [f"{name}={text}" for name, text in sources.items()]
    arguments += [f"--dim={name}={size}" for name, size in dims.items()]
    arguments += [f"--steps={options.steps}", *options.extra]
    versions = [file_version(text) for text in sources.values()]
    problem = digest(options.text, sorted(arguments), versions, options.check, scaling)
    arguments += [f"--exchange={exchange}", f"--threads={options.threads}"]
    arguments += [f"--mesh={mesh}"] if mesh else []
    launcher = [] if predicted else options.launcher
    name = f"{'predicted-' * predicted}{scaling}-{ranks}-{exchange}"
    folder = options.out.absolute() / "runs" / f"{name}-{digest(problem, mesh, options.threads, launcher)}"
    command = [options.spmx, "explain" if predicted else "run", str(options.program.absolute()), *arguments]
    command += [f"--stats={folder / 'stats.json'}"]
    if predicted:
        command += [f"--ranks={ranks}"]
    elif scaling == "strong":
        command += [
            f"--output={file.partition('.')[0]}={folder / 'outputs' / file}" for file in options.check
        ]
    return Job(predicted, scaling, ranks, mesh, exchange, dims, problem, command, folder)


def list_jobs(options: Options) -> list[Job]:
    return [
        make_job(options, predicted, *point)
        for predicted, counts in ((False, options.ranks), (True, options.predict))
        for point in itertools.product(options.scaling, counts, options.mesh, options.exchange)
        if fits(point[2], point[1])
    ]


def write_script(options: Options, job: Job) -> Path:
    """The same script serves bash and sbatch."""
    folder = shlex.quote(str(job.folder))
    launch = "" if job.predicted else shlex.join([*options.launcher, "-n", str(job.ranks)]) + " "
    lines = ["#!/bin/bash"]
    if options.slurm and not job.predicted:
        own = [f"--job-name=spmx-{job.folder.name}", "--dependency=singleton", "--output=slurm.out"]
        own += [f"--ntasks={job.ranks}", f"--cpus-per-task={options.threads}"]
        lines += [f"#SBATCH {option}" for option in own + options.sbatch]
    lines += [f"[[ -f {folder}/stats.json ]] && exit", f"cd {shlex.quote(os.getcwd())} || exit"]
    (job.folder / "outputs").mkdir(parents=True, exist_ok=True)
    if not job.predicted:
        (job.folder / "probe.sh").write_text(PROBE)
        lines += [f"{launch}sh {folder}/probe.sh >{folder}/cores 2>/dev/null"]
    lines += [f"exec {launch}{shlex.join(job.command)} >{folder}/log 2>&1"]
    script = job.folder / "job.sh"
    script.write_text("\n".join(lines) + "\n", errors="surrogateescape")
    return script


def write_submitter(options: Options, jobs: list[Job]) -> Path:
    lines = ["#!/bin/bash", "# Submits the jobs that have not finished.", "set -e"]
    for job in jobs:
        lines += [
            f"cd {shlex.quote(str(job.folder))}",
            "[[ -f stats.json ]] || { rm -f log; sbatch job.sh; }",
        ]
    script = options.out / "submit.sh"
    script.write_text("\n".join(lines) + "\n", errors="surrogateescape")
    script.chmod(0o755)
    return script
