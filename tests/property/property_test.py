#!/usr/bin/python3 -B
"""Runs random programs on random meshes and layouts, twice each, and compares them with a reference.

Each seed gives two programs. The second also takes gradients, which are compared with finite differences.
"""

import argparse
import math
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from generate import random_program
from gradients import slope_fault
from program import Program
from reference import FLOATS, INTEGERS, OPS, Array, Tensor

MESHES = [
    {"x": 2, "y": 2},
    {"x": 3},
    {"x": 2},
    {"x": 1},
    {"x": 2, "y": 3},
    {"x": 2, "y": 1, "z": 2},
    {"x": 5},
    {"x": 2, "y": 2, "z": 2},
]
EXCHANGES = ["", "gather", "pull", "push", "mixed"]
NUMPY_TYPES = FLOATS | INTEGERS | {"str": np.bytes_}


def suffix(x: Tensor) -> str:
    return ".npy" if not x.sparse else ".mtx" if len(x.shape) == 2 else ".tns"


def write(path: Path, x: Tensor) -> None:
    if not x.sparse:
        np.save(path, x.values.astype(NUMPY_TYPES[x.dtype]))
        return
    lines = [" ".join(map(str, [*at + 1, x.values[tuple(at)]])) for at in np.argwhere(x.mask)]
    random.Random(0).shuffle(lines)
    if path.suffix == ".mtx":
        banner = f"%%MatrixMarket matrix coordinate {'real' if x.dtype in FLOATS else 'integer'} general"
        lines[:0] = [banner, f"{x.shape[0]} {x.shape[1]} {len(lines)}"]
    path.write_text("".join(line + "\n" for line in lines))


def read(path: Path, want: Tensor) -> Array | str:
    """The values in a file, or what is wrong with its type or pattern."""
    got: Array
    if want.sparse:
        rows = [line.split() for line in path.read_text().splitlines() if line[:1] not in "%#"]
        if path.suffix == ".mtx" and tuple(map(int, (header := rows.pop(0))[:2])) != want.shape:
            return f"the shape is {header[:2]}"
        places = [tuple(int(word) - 1 for word in row[:-1]) for row in rows]
        if sorted(places) != list(map(tuple, np.argwhere(want.mask))):
            return f"the pattern differs: {len(places)} entries for {want.mask.sum()}"
        got = np.zeros(want.shape, NUMPY_TYPES[want.dtype])
        for place, row in zip(places, rows, strict=True):
            got[place] = float(row[-1]) if want.dtype in FLOATS else int(row[-1])
    else:
        got = np.load(path)
        if (got.shape, got.dtype) != (want.shape, NUMPY_TYPES[want.dtype]):
            return f"the type is {got.dtype}{list(got.shape)}"
    return got


def difference(path: Path, want: Tensor) -> str | None:
    if isinstance(got := read(path, want), str):
        return got
    right = np.abs(got - want.values) <= want.error if want.error else got == want.values
    if right.all():
        return None
    at = tuple(np.argwhere(np.logical_not(right))[0])
    return (
        f"{right.size - right.sum()} of {right.size} values differ; {got[at]} at {at}, not {want.values[at]}"
    )


def write_job(folder: Path, program: Program, tensors: dict[str, Tensor]) -> list[str]:
    """Writes the program and its sources, and returns the arguments that name them and the outputs."""
    (folder / "program.spmx").write_text(program.text(tensors))
    arguments = ["program.spmx", "--steps", str(program.steps)]
    for name, declaration in program.declarations.items():
        source = name + "-{step}" * (declaration.kind == "input") + suffix(declaration.data[0])
        for step, data in enumerate(declaration.data):
            write(folder / source.format(step=step), data)
        arguments.append(f"{name}={source}")
    for name in program.outputs:
        arguments += ["-o", f"{name}=out/{name}-{{step}}{suffix(tensors[name])}"]
    for name in program.parameters:
        output = name if program.declarations[name].kind == "var" else f"d_{name}"
        arguments += ["-o", f"{output}=out/d_{name}{suffix(tensors[name])}"]
    return arguments


def gradient_fault(folder: Path, program: Program, tensors: dict[str, Tensor], name: str) -> str | None:
    if isinstance(got := read(folder / f"d_{name}{suffix(tensors[name])}", tensors[name]), str):
        return got
    updated = program.declarations[name].kind == "var"
    return slope_fault(program, tensors, name, 2 * (tensors[name].values - got) if updated else got)


def run(folder: Path, command: list[str], seeks_leaks: bool) -> str | None:
    """The sanitizer's search for leaks takes seconds on each rank."""
    environment = None if seeks_leaks else os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    (folder / "out").mkdir()
    job = subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    return (
        f"status {job.returncode}: {job.stderr.decode(errors='replace')[:3000]}" if job.returncode else None
    )


def faults(folder: Path, command: list[str], program: Program, history: list[dict[str, Tensor]]) -> list[str]:
    if failure := run(folder, command, seeks_leaks=int(command[command.index("-n") + 1]) <= 2):
        return [failure]
    first = (folder / "out").rename(folder / "first")
    lines = program.text(history[0]).splitlines()
    found = [
        f"step {step}: {next(line for line in lines if f'{name} =' in line or f'{name}:' in line)}: {fault}"
        for step, tensors in enumerate(history)
        for name in program.outputs
        if (fault := difference(first / f"{name}-{step}{suffix(tensors[name])}", tensors[name]))
    ]
    found += [
        f"the gradient by {name}: {fault}"
        for name in program.parameters
        if (fault := gradient_fault(first, program, history[0], name))
    ]
    if found:
        return found
    if failure := run(folder, command, seeks_leaks=False):
        return [failure]
    return [
        f"{path.name} differs between two runs"
        for path in first.iterdir()
        if path.read_bytes() != (folder / "out" / path.name).read_bytes()
    ]


def check(spmx: Path, seed: int, large: bool, smooth: bool, only: list[str] | None, tried: set[str]) -> bool:
    mesh, exchange = MESHES[seed % len(MESHES)], EXCHANGES[seed % len(EXCHANGES)]
    program, falls_back = random_program(seed, list(mesh), large, smooth)
    history = program.evaluate()
    program.narrow(only or program.outputs)
    tried.update(assignment.op for assignment in program.assignments.values())
    folder = Path(tempfile.mkdtemp(prefix=f"spmx-property-{seed}-"))
    command = ["mpirun", "-n", str(math.prod(mesh.values())), str(spmx), "run"]
    command += ["--mesh", ",".join(f"{axis}={size}" for axis, size in mesh.items())]
    command += ["--threads", str(1 + seed % 2)] + ["--exchange", exchange] * bool(exchange)
    command += ["--reorder", "always" if seed % 3 else "auto"]
    command += ["--no-densify"] * (not falls_back) + write_job(folder, program, history[0])
    (folder / "command").write_text(shlex.join(command) + "\n")
    found = faults(folder, command, program, history)
    if found:
        print(
            f"seed {seed}{' with gradients' * smooth} failed; the job is in {folder}",
            *found[:4],
            sep="\n  ",
            flush=True,
        )
    else:
        shutil.rmtree(folder)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--count", type=int, default=len(MESHES), help="of programs; one for each mesh")
    parser.add_argument("--large", action="store_true", help="tensors of megabytes, in slower programs")
    parser.add_argument("--kind", choices=["both", "values", "gradients"], default="both")
    parser.add_argument("--only", action="append", metavar="NAME", help="keep this output and what it needs")
    parser.add_argument("--spmx", type=Path, default=Path(os.environ.get("SPMX_BUILD", "build")) / "spmx")
    options = parser.parse_args()
    tried: set[str] = set()
    seeds = range(options.seed, options.seed + options.count)
    kinds = {"both": [False, True], "values": [False], "gradients": [True]}[options.kind]
    passed = [
        check(options.spmx.resolve(), seed, options.large, smooth, options.only, tried)
        for seed in seeds
        for smooth in kinds
    ]
    print(f"{sum(passed)} of {len(passed)} programs passed, with {len(tried)} of {len(OPS)} ops")
    covered = len(seeds) < len(EXCHANGES) or options.only or tried == set(OPS)
    return 0 if all(passed) and covered else 1


if __name__ == "__main__":
    sys.exit(main())
