"""A parsed program with what is bound to it. It is compiled once the sizes of its inputs are known."""

import operator
import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spmx._context import Communicator, context_of, settings
from spmx._executable import Executable, Instance
from spmx._library import CData, Error, FilePath, c_text, check, choice, ffi, lib, make, sized, text
from spmx._tensor import Tensor
from spmx._values import Arrays, Declaration, Prepared, Source, Value, form_of, load, place, prepare, settle

# Generators and numbers take their sizes from the declaration, and give it none.
_SIZELESS = re.compile(r"(fill|random|rmat|stencil|zipf)(:|$)|[-+.\d]+(e[-+]?\d+)?$", re.IGNORECASE)
# The size of a dimension that only inputs have, for a caller that needs the variables before the first call.
_STAND_IN = 64


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `compile`, which documents them."""

    dims: Mapping[str, int] | None = None
    layouts: Mapping[str, str] | None = None
    mesh: str | None = None
    comm: Communicator = None
    threads: int = 0
    seed: int = 0
    missing: float | str | None = None
    no_densify: bool = False
    exchange: str = "auto"
    batch: Mapping[str, int] | None = None
    shuffle: bool = False
    schedule: str = "auto"
    affinity: str = "off"
    timeout: float = 0
    profile: bool = False
    trace: bool = False


def _parse(program: str | FilePath) -> CData:
    if isinstance(program, os.PathLike):
        graph = make("spmx_graph", lib.spmx_graph_read, c_text(program))
    else:
        encoded = program.encode()
        graph = make("spmx_graph", lib.spmx_graph_parse, encoded, len(encoded), ffi.NULL)
    return ffi.gc(graph, lib.spmx_graph_destroy)


def _size(name: str, size: int) -> int:
    if not 0 <= operator.index(size) < 2**63:
        raise Error(f"dimension {name} cannot be {size}")
    return operator.index(size)


class Program:
    """Its methods are collective, for a caller that is within `with context:`."""

    def __init__(
        self,
        program: str | FilePath,
        sources: Mapping[str, Value] | None,
        options: Options,
        passed_in_calls: Container[str] = (),
    ) -> None:
        """The sources of inputs that are `passed_in_calls` are left out."""
        self.options, self.step, self.closed = options, 0, False
        self.executables: list[Executable] = []
        self.provisional = False  # the one executable has stand-ins for sizes
        first = context_of(options.comm)
        with first, first.checking("compiling"):
            self._read(program)
            self._take_options()
            mesh = lib.spmx_graph_mesh(self.graph)
            own_mesh = options.mesh or (text(mesh) if mesh else None)
            wanted = settings(own_mesh, options.threads, options.schedule, options.affinity, options.timeout)
        with first:
            first.begin("choosing a mesh", wanted["mesh"], wanted["timeout"])
            self.context = context_of(options.comm, wanted)
        with self.context:
            self.serial = next(self.context.group.serials)
            self._bind(sources or {}, passed_in_calls)

    def _read(self, program: str | FilePath) -> None:
        self.graph = _parse(program)
        self.declared: dict[str, Declaration] = {}
        self.roles: dict[str, int] = {}
        found = ffi.new("spmx_declaration *")
        while lib.spmx_graph_declaration(self.graph, len(self.declared), found) == lib.SPMX_OK:
            name = text(found.name)
            dimensions = [text(d) if d else None for d in found.dimensions[0 : found.type.rank]]
            self.declared[name] = Declaration(name, found.type, dimensions, self.stated_layout(name))
            self.roles[name] = found.role
        self.inputs = {name: d for name, d in self.declared.items() if self.roles[name] == lib.SPMX_INPUT}
        self.outputs: list[str] = []
        while output := lib.spmx_graph_output_name(self.graph, len(self.outputs)):
            self.outputs.append(text(output))

    def stated_layout(self, name: str) -> str | None:
        own = lib.spmx_graph_layout(self.graph, c_text(name))
        return (self.options.layouts or {}).get(name, text(own) if own else None)

    def _take_options(self) -> None:
        options = self.options
        self.dims = {name: _size(name, size) for name, size in (options.dims or {}).items()}
        if len(options.batch or {}) > 1:
            raise Error("batch names one dimension")
        self.batch = [(c_text(name), _size(name, size)) for name, size in (options.batch or {}).items()]
        self.layouts = [(c_text(name), c_text(layout)) for name, layout in (options.layouts or {}).items()]
        self.missing = c_text(None if options.missing is None else str(options.missing))
        self.c_members = {
            "missing": self.missing,
            "exchange": choice("spmx_exchange_strategy", options.exchange, "exchange"),
            "no_densify": bool(options.no_densify),
            "seed": operator.index(options.seed),
            "shuffle": bool(options.shuffle),
            "batch": self.batch[0] if self.batch else (ffi.NULL, 0),
        }
        sized("spmx_compile_options", **self.c_members)
        for name in self.dims:
            c_text(name)

    def _bind(self, sources: Mapping[str, Value], passed_in_calls: Container[str]) -> None:
        """Only the name of an optimizer's slot has a dot, and its type is known only after compiling."""
        with self.context.checking("binding sources"):
            self.slots = {name: value for name, value in sources.items() if "." in name}
            left_out = {*self.slots, *(name for name in self.inputs if name in passed_in_calls)}
            named = {name: value for name, value in sources.items() if name not in left_out}
        self.sources = self.take(
            "binding sources", named, self.declared, "declares no tensor", list(self.slots)
        )
        for name, value in self.sources.items():
            if isinstance(value, Arrays):
                self.sources[name] = self._hold(name, value)
        self.dims = self._sizes_of(self.sources) | self.dims
        self.streams = bool(self.batch) or any(map(_steps, self.sources.values()))

    def _hold(self, name: str, value: Arrays) -> Arrays | Tensor:
        """An input's array is read in each call. Any other is copied, unless it is read-only."""
        is_input = name in self.inputs
        stays = value.borrowed and (is_input or not value.values.flags.writeable)
        [on_all] = self.context.on_all_ranks([stays])
        if is_input and on_all:
            return value
        in_place = bool(on_all) or (self.context.size == 1 and not value.borrowed)
        return place(value, self.declared[name], self.context, in_place=in_place)

    def take(
        self,
        call: str,
        values: Mapping[str, Value],
        declared: Mapping[str, Declaration],
        lack: str = "has no input",
        details: object = None,
    ) -> dict[str, Prepared]:
        """Begins a collective call with the caller's values."""
        context, prepared = self.context, {}
        try:
            self.refuse_if_closed()
            for name, value in values.items():
                if name not in declared:
                    raise Error(f"the program {lack} named {name!r}")
                prepared[name] = prepare(value, declared[name], context)
        except Exception as cause:
            raise context.failure(cause) from cause.__cause__
        if context.size > 1:
            prepared = dict(sorted(prepared.items()))
            context.begin(
                call, self.serial, details, [(name, form_of(value)) for name, value in prepared.items()]
            )
        else:
            context.begin(call)
        for name, value in prepared.items():
            prepared[name] = settle(value, declared[name], context)
        return prepared

    def begin(self, call: str, *details: object) -> None:
        with self.context.checking(call, self.serial, details):
            self.refuse_if_closed()

    def refuse_if_closed(self) -> None:
        if self.closed:
            raise Error("the function is closed")

    def _sizes_of(self, values: Mapping[str, Prepared]) -> dict[str, int]:
        """The dimensions that arrays and tensors give. The first to give one wins; C checks the others."""
        sizes: dict[str, int] = {}
        for name, declared in self.declared.items():
            value = values.get(name)
            if value is not None and not isinstance(value, Source):
                for dimension, size in zip(declared.dimensions, value.shape, strict=True):
                    if dimension:
                        sizes.setdefault(dimension, size)
        return sizes

    def _open_dimensions(self, values: Mapping[str, Prepared]) -> set[str]:
        """Those of the inputs that neither the caller nor a file nor an array has given."""
        given = {*self.dims}
        for name, value in values.items():
            if not (isinstance(value, Source) and _SIZELESS.match(value.text)):
                given.update(filter(None, self.declared[name].dimensions))
        waiting = (declared for name, declared in self.inputs.items() if name not in self.sources)
        return {d for declared in waiting for d in declared.dimensions if d and d not in given}

    @property
    def is_complete(self) -> bool:
        return not self._open_dimensions(self.sources)

    def c_options(
        self,
        first: Mapping[str, Prepared],
        gradients: Sequence[str] = (),
        shared: Executable | None = None,
        as_they_are_cut: bool = True,
    ) -> tuple[CData, list[object]]:
        """The compile options for a first call with these values, and what they point to.

        Dense inputs and variables give only their sizes, so that the plan chooses their layouts.
        """
        values = {**self.sources, **first}
        kept: list[Any] = []
        bindings: list[dict[str, object]] = [
            {"name": name, "layout": layout} for name, layout in self.layouts
        ]

        def keep(item: Any) -> Any:
            kept.append(item)
            return item

        def bind(name: str, **member: object) -> None:
            bindings.append({"name": keep(c_text(name)), **member})

        for name, variable in shared.variables.items() if shared else ():
            bind(name, variable=variable)
        for name, value in values.items():
            declared, role = self.declared[name], self.roles[name]
            if role == lib.SPMX_VAR and (shared or not isinstance(value, Source)):
                continue
            if isinstance(value, Source):
                bind(name, source=keep(c_text(value.text)))
            elif role == lib.SPMX_CONST or declared.sparse or (as_they_are_cut and _is_cut(value)):
                bind(name, tensor=keep(place(value, declared, self.context))._handle)
        sizes = (
            dict.fromkeys(sorted(self._open_dimensions(values)), _STAND_IN)
            | self._sizes_of(first)
            | self.dims
        )
        sizes |= {d: size for d, size in self._sizes_of(first).items() if self._is_free(d)}
        options = sized(
            "spmx_compile_options",
            bindings=keep(ffi.new("spmx_binding[]", bindings)),
            binding_count=len(bindings),
            dimensions=keep(
                ffi.new("spmx_dimension[]", [(keep(c_text(d)), size) for d, size in sizes.items()])
            ),
            dimension_count=len(sizes),
            gradients=keep(ffi.new("char *[]", [keep(c_text(name)) for name in gradients])),
            gradient_count=len(gradients),
            **self.c_members,
        )
        return options, kept

    def _is_free(self, dimension: str) -> bool:
        """Whether only inputs have it, so that it may change from call to call."""
        return all(
            dimension not in d.dimensions for name, d in self.declared.items() if name not in self.inputs
        )

    def executable(
        self, first: Mapping[str, Prepared] | None = None, gradients: tuple[str, ...] = ()
    ) -> Executable:
        """One with these gradients, for a call with the values `first`; or with None, for its variables."""
        for executable in self.executables:
            if first is None or (not self.provisional and gradients in ((), executable.gradients)):
                return executable
        open_dimensions = self._open_dimensions({**self.sources, **(first or {})})
        _refuse_unknown(d for d in open_dimensions if first is not None or not self._is_free(d))
        earlier = self.executables[0] if self.executables else None
        options, kept = self.c_options(first or {}, gradients, None if self.provisional else earlier)
        made = Executable(self.context, self.graph, options, kept, list(first or ()))
        if self.provisional and earlier:
            _take_over(made, earlier)
            self.executables.clear()
        elif not earlier:
            self._give_first_values(made)
        self.executables.append(made)
        self.provisional = bool(open_dimensions)
        return made

    def explained(self, arguments: Mapping[str, Tensor]) -> tuple[CData, list[object]]:
        """The compile options for a call like the last. Its dense arguments give only their shapes."""
        _refuse_unknown(self._open_dimensions({**self.sources, **arguments}))
        return self.c_options(arguments, as_they_are_cut=False)

    def _give_first_values(self, executable: Executable) -> None:
        """Later executables share or copy its variables, so the values are not held after this."""
        given = {n: v for n, v in self.sources.items() if isinstance(v, Tensor) and n in executable.variables}
        for name, value in (given | self.slots).items():
            self.assign(executable, name, value)
        self.slots.clear()
        for name in given:
            del self.sources[name]

    def assign(self, executable: Executable, name: str, value: Value) -> None:
        declared = {
            n: Declaration(n, port.type) for n, port in executable.variable_ports.items() if n == name
        }
        prepared = self.take("assigning a variable", {name: value}, declared, "has no var")[name]
        port = executable.variable_ports[name]
        if isinstance(prepared, Source):
            tensor = load(prepared, declared[name], self.context, declared[name].shape, self.missing)
        else:
            tensor = place(prepared, declared[name], self.context, port)
        executable.assign(name, tensor)

    def refuse_if_lacking(self, values: Mapping[str, Prepared]) -> None:
        for name in self.inputs:
            if name not in values and name not in self.sources:
                raise Error(f"the input {name} has no value: give it as {name}=..., or among the sources")

    def run(
        self, executable: Executable, instance: Instance, values: Mapping[str, Prepared]
    ) -> dict[str, Tensor]:
        for name in sorted(instance.overridden.difference(values)) if instance.overridden else ():
            if isinstance(source := self.sources[name], Source) and not _steps(source):
                executable.set(instance, name, self._load(executable, name, source, values))
            instance.overridden.remove(name)
        if self.streams:
            check(lib.spmx_instance_load(instance.handle, self.step, ffi.NULL))
        for name, declared in self.inputs.items():
            value = values.get(name)
            if value is None:
                value = self.sources[name]
                if isinstance(value, Source):
                    continue
            elif name in self.sources:
                instance.overridden.add(name)
            if isinstance(value, Source):
                value = self._load(executable, name, value, values)
            executable.set(instance, name, place(value, declared, self.context, executable.inputs[name]))
        if lib.spmx_instance_step(instance.handle) != self.step:
            check(lib.spmx_instance_set_step(instance.handle, self.step))
        try:
            check(lib.spmx_instance_run(instance.handle))
        finally:  # Ctrl-C takes effect as soon as the step is over.
            self.step = lib.spmx_instance_step(instance.handle)
        return executable.results(instance)

    def _load(
        self, executable: Executable, name: str, source: Source, values: Mapping[str, Prepared]
    ) -> Tensor:
        """A dimension that may change is as in the call's arrays, else in the file, else as compiled."""
        declared, compiled, sizes = (
            self.inputs[name],
            executable.inputs[name].type.shape,
            self._sizes_of(values),
        )
        is_file = not _SIZELESS.match(source.text)
        shape = tuple(
            sizes.get(dimension, -1 if is_file else compiled[d])
            if dimension and self._is_free(dimension)
            else compiled[d]
            for d, dimension in enumerate(declared.dimensions)
        )
        return load(source, declared, self.context, shape, self.missing)

    def add_instance(self, executable: Executable) -> Instance:
        instance = executable.add_instance(profile=bool(self.options.profile), trace=bool(self.options.trace))
        instance.overridden.update(name for name in executable.first_given if name in self.sources)
        return instance

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        for executable in self.executables:
            executable.checkpoints.close()
            executable.drop()
        self.executables.clear()
        self.sources.clear()
        self.slots.clear()
        self.context.begin("closing a function", self.serial)

    def signature(self) -> str:
        inputs = ", ".join(f"{name}: {declared.text}" for name, declared in self.inputs.items())
        return f"({inputs}) -> {', '.join(self.outputs) or 'nothing'}"


def _refuse_unknown(dimensions: Iterable[str]) -> None:
    if names := ", ".join(sorted(dimensions)):
        raise Error(
            f"the size of {names} is not known yet: give it in dims, or call with an input that has it"
        )


def _steps(value: Prepared) -> bool:
    return isinstance(value, Source) and "{step}" in value.text


def _is_cut(value: Prepared) -> bool:
    """Whether the caller has cut a dense input, in which case the plan has to take it as it is."""
    return isinstance(value, Tensor) or (isinstance(value, Arrays) and value.own_rows is not None)


def _take_over(new: Executable, provisional: Executable) -> None:
    """Values are copied, since variables keep their layouts and those were chosen for other sizes."""
    folders = provisional.checkpoints.folders
    provisional.checkpoints.close()
    for folder in folders:
        new.checkpoints.resume(folder)
    for name in new.variables:
        new.assign(name, provisional.read(name))
    provisional.drop()
