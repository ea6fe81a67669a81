"""Compiled functions, as the caller sees them."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, Self

from spmx._context import Communicator
from spmx._executable import Instance
from spmx._library import Error, FilePath, c_text, ffi, lib, make, sized, text
from spmx._options import Options
from spmx._program import Program
from spmx._tensor import Tensor
from spmx._values import Value


class Variables(Mapping[str, Tensor]):
    """A function's variables by name, the slots of its optimizers among them.

    Reading and assigning are collective, and so is any use before the first call. What is read is a snapshot:
    later steps leave it as it is, and the first of them copies the variable to do so.
    """

    __module__ = "spmx"

    def __init__(self, program: Program) -> None:
        self._program = program

    def _names(self) -> list[str]:
        with self._program.context:
            if not self._program.executables:
                self._program.begin("listing the variables")
            return list(self._program.executable().variables)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __contains__(self, name: object) -> bool:
        return name in self._names()

    def __getitem__(self, name: str) -> Tensor:
        with self._program.context:
            self._program.begin("reading a variable", name)
            return self._program.executable().read(name)

    def __setitem__(self, name: str, value: Value) -> None:
        with self._program.context:
            self._program.begin("assigning a variable")
            self._program.assign(self._program.executable(), name, value)

    def __repr__(self) -> str:
        declared = self._program.graph.variables.values()
        return f"spmx.Variables({', '.join(f'{d.name}: {d.text}' for d in declared)})"


class Stateful:
    """What a function and a PyTorch module have in common."""

    _program: Program

    @property
    def variables(self) -> Variables:
        """The variables, to read and to assign."""
        return Variables(self._program)

    @property
    def step(self) -> int:
        """The number of the next step, which `step()` gives and on which random values depend."""
        return self._program.step

    def save(self, folder: FilePath) -> None:
        """Collective. Saves the variables and the step as a checkpoint, in a folder that all ranks share.

        A checkpoint that is there already is replaced only if this has resumed from it or saved it.
        """
        with self._program.context:
            self._program.begin("saving a checkpoint")
            self._program.executable().checkpoints.save(folder, self._program.step)

    def resume(self, folder: FilePath) -> int:
        """Collective. Loads the variables and the step, and returns the step: 0 with no checkpoint yet."""
        with self._program.context:
            self._program.begin("resuming from a checkpoint")
            self._program.step = self._program.executable().checkpoints.resume(folder)
            return self._program.step

    def close(self) -> None:
        """Collective. Frees the memory now, and not in a later call once all ranks have dropped this."""
        with self._program.context:
            self._program.close()


class Function(Stateful):
    """A compiled program. See `compile`."""

    __module__ = "spmx"

    def __init__(self, program: Program) -> None:
        self._program = program
        with program.context:
            if not program.unknown_dimensions({}):
                program.executable()

    def __call__(self, /, **inputs: Value) -> dict[str, Tensor]:
        """Collective. Takes one step, and returns the outputs by name.

        An input that has a source may be left out. After an `Error` no variable has changed.
        """
        program = self._program
        with program.context:
            values = program.take("calling a function", inputs, program.graph.inputs)
            program.refuse_if_lacking(values)
            executable = program.executable(values)
            instance = executable.instances[0] if executable.instances else program.add_instance(executable)
            return program.run(executable, instance, values)

    @property
    def batches(self) -> int:
        """The steps in an epoch of the option `batch`, or 0."""
        executables = self._program.executables
        return int(lib.spmx_function_batches(executables[0].handle)) if executables else 0

    def _instance(self, call: str) -> Instance:
        self._program.begin(call)
        executable = self._program.executable()
        return executable.instances[0] if executable.instances else self._program.add_instance(executable)

    @property
    def stats(self) -> dict[str, Any]:
        """Collective. The figures of the command's `--stats`, with those of a step for the last one."""
        context = self._program.context
        with context:
            stats = make(
                "spmx_stats", lib.spmx_instance_stats, self._instance("gathering the figures").handle
            )
            fields = ffi.typeof("spmx_stats").fields
            figures = {name: getattr(stats, name) for name, field in fields if field.type.kind == "primitive"}
            densified = [text(stats.densified[i]) for i in range(figures.pop("densified_count"))]
            return figures | {
                "ranks": context.size,
                "isa": text(stats.isa),
                "mpi": text(stats.mpi),
                "peak_rss_bytes": list(stats.peak_rss_bytes[0 : context.size]),
                "processors": [text(stats.processors[rank]) for rank in range(context.size)],
                "densified": densified,
            }

    def explain(self, ranks: int | None = None, *, mesh: str | None = None, format: str = "text") -> str:
        """Collective. The layouts, traffic and memory of a step, for inputs like those of the last call.

        With `ranks`, rank 0 gathers the bound arrays and plans for so many ranks, on `mesh` if that is given.
        `format` is "text", "json" for the totals, or "dot" for Graphviz.
        """
        program = self._program
        with program.context:
            with program.context.checking("explaining", program.serial):
                program.refuse_if_closed()
                if format not in ("text", "json", "dot"):
                    raise Error(f"format is one of text, json, dot, not {format!r}")
                c_mesh = c_text(mesh or (program.options.mesh if ranks else None))
                options = sized("spmx_explain_options", ranks=operator.index(ranks or 0), mesh=c_mesh)
            compiling = program.options_to_explain()

            def write(file: object) -> int:
                setattr(options, format, file)
                return int(
                    lib.spmx_explain(program.context.handle, program.graph.handle, compiling.struct, options)
                )

            return program.context.report(write)

    def profile(self) -> str:
        """Collective. A table of time and traffic by line, for all steps so far. Needs `profile=True`."""
        with self._program.context:
            handle = self._instance("writing the profile").handle
            return self._program.context.report(lambda file: lib.spmx_instance_write_profile(handle, file))

    def trace(self) -> str:
        """Collective. A timeline of all steps so far, as JSON that Perfetto opens. Needs `trace=True`."""
        with self._program.context:
            handle = self._instance("writing the trace").handle
            return self._program.context.report(lambda file: lib.spmx_instance_write_trace(handle, file))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """An exception may be this rank's alone, so after one the function is left to be dropped."""
        if kind is None:
            self.close()

    def __repr__(self) -> str:
        ranks, closed = self._program.context.size, ", closed" * self._program.closed
        return f"<spmx.Function {self._program.graph} on {ranks} rank{'s' * (ranks > 1)}{closed}>"


def compile(
    text: str | FilePath,
    sources: Mapping[str, Value] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    layouts: Mapping[str, str] | None = None,
    mesh: str | None = None,
    comm: Communicator = None,
    threads: int = 0,
    seed: int = 0,
    missing: float | str | None = None,
    no_densify: bool = False,
    exchange: str = "auto",
    reorder: str = "auto",
    expected_steps: int | None = None,
    batch: Mapping[str, int] | None = None,
    shuffle: bool = False,
    schedule: str = "auto",
    affinity: str = "off",
    timeout: float = 0,
    profile: bool = False,
    trace: bool = False,
) -> Function:
    """Collective. Compiles a program, from its text or from a `pathlib.Path`.

    `sources` gives each const its value, a var its first, and an input its default. A value is a source's
    text, a number, an array of NumPy's, SciPy's or with `__dlpack__`, or a `Tensor`. It is the whole tensor,
    the same on every rank, unless it is wrapped in `shard`. If only inputs give some dimension, the work
    waits for the first call.

    `comm` is a communicator of mpi4py, and by default all ranks. The other keywords are the options of the
    command: `dims={"h": 16}` is `--dim h=16`, `layouts={"w": "x,_"}` is `--layout w=x,_`, and
    `batch={"n": 256}` is `--batch n=256`.

    `expected_steps` is what work that is done once, such as reordering a graph, is weighed against. By
    default a program with variables counts on many calls, and any other on one.
    """
    keywords = {name: value for name, value in locals().items() if name not in ("text", "sources")}
    return Function(Program(text, sources, Options(**keywords)))
