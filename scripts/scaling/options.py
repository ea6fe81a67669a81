"""The command line, and the defaults that a program states in its `# scale:` comments."""

import argparse
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

WORKLOADS = Path(__file__).parent / "workloads"
STRATEGIES = ("auto", "gather", "pull", "push", "mixed")
SCALINGS = ("strong", "weak")
EPILOG = """Arguments after -- go to every spmx command. {NAME} in a source stands for a dimension's size.
The same command again resumes the sweep, collects the results of Slurm jobs, and rewrites the report.
Exit status: 0 success, 1 a run failed or gave another answer, 2 a wrong call."""


@dataclass
class Options:
    program: Path
    text: str
    sources: dict[str, str]
    dims: dict[str, int]
    weak: dict[str, int]
    scaling: list[str]
    ranks: list[int]
    predict: list[int]
    mesh: list[str]
    exchange: list[str]
    steps: int
    repeats: int
    threads: int
    check: list[str]
    tolerance: float | None
    out: Path
    spmx: str
    launcher: list[str]  # empty for the default
    hostfile: Path | None
    slurm: bool
    sbatch: list[str]
    extra: list[str]
    plugins: list[str]
    steps_due: int | None  # in a whole run, if that is known


def count(text: str) -> int:
    if not re.fullmatch("[0-9]+", text) or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1")
    return int(text)


def counts(text: str) -> list[int]:
    return sorted({count(item.strip()) for item in text.split(",")})


def some_of(choices: tuple[str, ...]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        items = list(dict.fromkeys(item.strip() for item in text.split(",")))
        if not set(items) <= set(choices):
            raise argparse.ArgumentTypeError(f"'{text}' is not a list of {', '.join(choices)}")
        return items

    return read


def source(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def size(text: str) -> tuple[str, int]:
    name, value = source(text)
    return name, count(value)


def one_line(text: str) -> str:
    if not text.isprintable():
        raise argparse.ArgumentTypeError(f"{text!r} is not one line of text")
    return text


def add_problem(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="*", type=source, default=[], metavar="NAME=SOURCE", help="as for spmx run")
    for flag, meaning in ("--dim", "a dimension"), ("--weak", "in weak scaling, a dimension for each rank"):
        add(flag, action="append", type=size, default=[], metavar="NAME=SIZE", help=f"the size of {meaning}")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Strong and weak scaling of an spmx program.", epilog=EPILOG)
    add = parser.add_argument
    add("program", help=f"a file, or one of {', '.join(sorted(p.stem for p in WORKLOADS.iterdir()))}")
    add_problem(parser)
    add("--ranks", type=counts, metavar="P,...", help="rank counts to run (default: 1,2,4)")
    add("--r", dest="ranks", type=counts, help=argparse.SUPPRESS)  # not a prefix of --repeats
    add(
        "--predict", type=counts, default=[], metavar="P,...", help="rank counts to predict with spmx explain"
    )
    add("--scaling", type=some_of(SCALINGS), metavar="strong,weak", help="default: weak too, given --weak")
    add("--mesh", action="append", default=[], metavar="x=*,y=2", help="a mesh to try; may be repeated")
    add("--exchange", type=some_of(STRATEGIES), default=["auto"], metavar="S,...", help=" ".join(STRATEGIES))
    add("--steps", type=count, default=10, metavar="N", help="steps in each run (default: 10)")
    add("--repeats", type=count, default=1, metavar="N", help="runs of each, for error bars (default: 1)")
    add("--threads", type=count, default=1, metavar="N", help="threads for each rank (default: 1)")
    add("--check", metavar="NAME[.tns],...", help="outputs to compare, or 'none' (default: all, as .npz)")
    add("--tolerance", type=float, metavar="T", help="relative difference allowed (default: by dtype)")
    add("--out", type=Path, metavar="DIR", help="the sweep's folder (default: scale-PROGRAM)")
    add("--hostfile", type=Path, metavar="FILE", help="for mpirun")
    add("--launcher", type=shlex.split, default=[], metavar="COMMAND", help="in place of mpirun; gets -n P")
    add("--slurm", action="store_true", help="write batch scripts and DIR/submit.sh instead of running")
    add(
        "--sbatch", action="append", type=one_line, default=[], metavar="OPTION", help="as --sbatch=--time=10"
    )
    add("--spmx", metavar="FILE", help="the command (default: the one that came with this script)")
    return parser


def is_file(text: str) -> bool:
    return re.match(r"(fill|random|rmat|stencil|zipf)(:|$)", text) is None


def stated_defaults(text: str, given: dict[str, str]) -> argparse.Namespace:
    """The sizes on a line go with its generators, so they lapse if a file takes the place of one."""
    parser = argparse.ArgumentParser(prog="# scale:", add_help=False)
    add_problem(parser)
    stated = argparse.Namespace(sources=[], dim=[], weak=[])
    for line in re.findall(r"^# scale:(.*)", text, re.MULTILINE):
        group = parser.parse_intermixed_args(line.split())
        stated.sources += group.sources
        if not any(name in given and is_file(given[name]) for name, _ in group.sources):
            stated.dim += group.dim
            stated.weak += group.weak
    return stated


def find_spmx(given: str | None) -> str | None:
    folder = Path(sys.argv[0]).absolute().parent
    places = [given] if given else [f"{folder}/spmx", f"{folder.parent}/build/spmx", "spmx"]
    found = next(filter(None, map(shutil.which, places)), None)
    return found and os.path.abspath(found)


def read_extra(extra: list[str], steps: int) -> tuple[list[str], int | None]:
    """The plugins and the number of steps, as spmx finds them in the arguments after --."""
    parser = argparse.ArgumentParser(prog="spmx", add_help=False)
    parser.add_argument("--plugin", action="append", default=[])
    parser.add_argument("--steps", default=str(steps))
    known = parser.parse_known_args(extra)[0]
    return known.plugin, int(known.steps) if known.steps.isdecimal() else None


def refuse_conflicts(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if args.hostfile and not args.hostfile.is_file():
        parser.error(f"there is no host file {args.hostfile}")
    if args.hostfile and "srun" in map(os.path.basename, args.launcher):
        parser.error("srun takes no --hostfile; give it --nodelist in --launcher")
    if args.sbatch and not args.slurm:
        parser.error("--sbatch needs --slurm")


def checked_files(text: str, check: str | None) -> list[str]:
    outputs = ",".join(re.findall(r"^[ \t]*output[ \t]+([^#\n]*)", text, re.MULTILINE))
    names = [] if check == "none" else [name.strip() for name in (check or outputs).split(",")]
    return [name if "." in name else f"{name}.npz" for name in dict.fromkeys(names) if name]


def parse(argv: list[str]) -> Options:
    parser = make_parser()
    split = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_intermixed_args(argv[:split])
    program = WORKLOADS / f"{args.program}.spmx"
    if os.path.isfile(args.program) or not program.is_file():
        program = Path(args.program)
    try:
        text = program.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        parser.error(f"cannot read {program}: {error.strerror}")
    stated = stated_defaults(text, dict(args.sources))
    weak = dict(stated.weak + args.weak)
    spmx = find_spmx(args.spmx)
    check = checked_files(text, args.check)
    if not spmx:
        parser.error(f"cannot find {args.spmx or 'spmx'}; build it, or name it with --spmx")
    if "weak" in (args.scaling or []) and not weak:
        parser.error("weak scaling needs --weak NAME=SIZE, for a dimension that grows with the ranks")
    refuse_conflicts(parser, args)
    if not all(re.fullmatch(r"\w+\.(npz|tns)", name) for name in check) and args.check:
        parser.error("--check takes names of outputs, each of which may end in .tns")
    plugins, steps_due = read_extra(argv[split + 1 :], args.steps)
    return Options(
        program=program,
        text=text,
        sources=dict(stated.sources + args.sources),
        dims=dict(stated.dim + args.dim),
        weak=weak,
        scaling=args.scaling or (["strong", "weak"] if weak else ["strong"]),
        ranks=args.ranks or ([] if args.predict else [1, 2, 4]),
        predict=args.predict,
        mesh=list(dict.fromkeys(args.mesh)) or [""],
        exchange=args.exchange,
        steps=args.steps,
        repeats=args.repeats,
        threads=args.threads,
        check=check,
        tolerance=args.tolerance,
        out=args.out or Path(f"scale-{program.stem}"),
        spmx=spmx,
        launcher=args.launcher,
        hostfile=args.hostfile,
        slurm=args.slurm,
        sbatch=args.sbatch,
        extra=argv[split + 1 :],
        plugins=plugins,
        steps_due=steps_due,
    )
