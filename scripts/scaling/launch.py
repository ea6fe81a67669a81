"""The shell scripts that start the jobs."""

import os
import re
import shlex
from pathlib import Path

from scaling.options import Options
from scaling.sweep import Job, own_files

# One line for each rank: its machine, its cgroup's quota, and the cores that it may use.
PROBE = r"""
quota=$(tr ' ' / </sys/fs/cgroup/cpu.max || echo max)
for span in $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status | tr , ' '); do
    for cpu in $(seq "${span%-*}" "${span#*-}"); do
        cat "/sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list"
    done
done | sort -u | xargs echo cores "$(cat /proc/sys/kernel/random/boot_id)" "$quota"
"""
# Open MPI 4 and 5 are asked through their environment, which the mpirun of any other MPI ignores.
OVERSUBSCRIBE = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
CHANGED = "scale: spmx, the program or a plugin has changed since the script was written"


def environment(options: Options) -> list[str]:
    """Lines that give variables a value unless the user has."""
    values: dict[str, str] = {}
    if not options.launcher:
        values |= {} if options.slurm else OVERSUBSCRIBE
        values |= UNBOUND if options.threads > 1 else {}
        values |= AS_ROOT if os.geteuid() == 0 else {}
    elif not any(re.match("mpirun|mpiexec", os.path.basename(word)) for word in options.launcher):
        # srun does not inherit --cpus-per-task. Under mpirun this would confine each node's daemon instead.
        values["SRUN_CPUS_PER_TASK"] = f"${{SLURM_CPUS_PER_TASK:-{options.threads}}}"
    return [f'export {name}="${{{name}-{value}}}"' for name, value in values.items()]


def batch_header(options: Options, job: Job) -> list[str]:
    own = [f"--job-name=spmx-{job.folder.name}", "--dependency=singleton", "--output=slurm.out"]
    own += [f"--ntasks={job.point.ranks}", f"--cpus-per-task={options.threads}"]
    return [f"#SBATCH {option}" for option in own + options.sbatch]


def write_lines(script: Path, lines: list[str]) -> Path:
    script.write_text("\n".join(["#!/bin/bash", *lines, ""]), errors="surrogateescape")
    script.chmod(0o755)
    return script


def write_script(options: Options, job: Job) -> Path:
    """A batch job puts its exit status in its log. For any other, the caller does, and can signal it."""
    folder = shlex.quote(str(job.folder))
    batch = options.slurm and not job.point.predicted
    lines = batch_header(options, job) if batch else []
    lines += [f"[[ -f {folder}/stats.json ]] && exit", f"exec >{folder}/log 2>&1"]
    lines += ["trap 'echo \"exit status $?\"' EXIT"] if batch else []
    lines += [f"cd {shlex.quote(os.getcwd())} || exit"]
    lines += [f"[[ $(cat {shlex.join(own_files(options))} | sha256sum) == {job.build}* ]] ||"]
    lines += [f"    {{ echo {shlex.quote(CHANGED)}; exit 1; }}"]
    (job.folder / "outputs").mkdir(parents=True, exist_ok=True)
    launcher = []
    if not job.point.predicted:
        hosts = ["--hostfile", str(options.hostfile)] if options.hostfile else []
        launcher = [*(options.launcher or ["mpirun"]), *hosts, "-n", str(job.point.ranks)]
        (job.folder / "probe.sh").write_text(PROBE)
        lines += environment(options)
        lines += [f"{shlex.join(launcher)} sh {folder}/probe.sh >{folder}/cores 2>/dev/null"]
    lines += [shlex.join(["command" if batch else "exec", *launcher, *job.command])]
    return write_lines(job.folder / "job.sh", lines)


def submission(job: Job) -> str:
    """Slurm reads % and \\ as patterns in the whole path of a job's output, unless they are escaped."""
    output, patterns = re.subn(r"[%\\]", r"\\\g<0>", str(job.folder / "slurm.out"))
    return shlex.join(["sbatch", *[f"--output={output}"] * (patterns > 0), "job.sh"])


def write_submitter(options: Options, jobs: list[Job]) -> Path:
    lines = ["# Submits the jobs that have not finished.", "set -e"]
    for job in jobs:
        lines += [f"cd {shlex.quote(str(job.folder))}"]
        lines += [f"[[ -f stats.json ]] || {{ rm -f log slurm.out; {submission(job)}; }}"]
    return write_lines(options.out / "submit.sh", lines)
