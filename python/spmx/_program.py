"""A parsed program with what is bound to it. It is compiled once the sizes of its inputs are known."""

import dataclasses
from collections.abc import Container, Iterable, Mapping

from spmx._context import context_of, settings
from spmx._executable import Executable, Instance
from spmx._graph import Graph
from spmx._library import CData, Error, FilePath, check, ffi, lib
from spmx._options import MANY_STEPS, CompileOptions, Options
from spmx._tensor import Tensor
from spmx._values import Arrays, Declaration, Prepared, Source, Value, form_of, load, place, prepare, settle

# The size of a dimension that only inputs have, for a caller that needs the variables before the first call.
_STAND_IN = 64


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
            self.graph, self.dims = Graph(program, options.layouts or {}), dict(options.dims or {})
            if options.expected_steps is None and self.graph.variables:
                self.options = dataclasses.replace(options, expected_steps=MANY_STEPS)
            self._plain_options = CompileOptions(options, {}, self.dims)  # which checks them
            mesh = options.mesh or self.graph.mesh
            wanted = settings(mesh, options.threads, options.schedule, options.affinity, options.timeout)
        with first:
            first.begin("choosing a mesh", wanted["mesh"], wanted["timeout"])
            self.context = context_of(options.comm, wanted)
        with self.context:
            self.serial = next(self.context.group.serials)
            self._bind(sources or {}, passed_in_calls)

    def _bind(self, sources: Mapping[str, Value], passed_in_calls: Container[str]) -> None:
        """Only the name of an optimizer's slot has a dot, and its type is known only after compiling."""
        with self.context.checking("binding sources"):
            self.slots = {name: value for name, value in sources.items() if "." in name}
            left_out = {*self.slots, *(name for name in self.graph.inputs if name in passed_in_calls)}
            named = {name: value for name, value in sources.items() if name not in left_out}
        self.sources = self.take(
            "binding sources", named, self.graph.declared, "declares no tensor", list(self.slots)
        )
        for name, value in self.sources.items():
            if isinstance(value, Arrays):
                self.sources[name] = self._hold(name, value)
        self.dims = self.graph.sizes_of(self.sources) | self.dims
        steps = any(isinstance(value, Source) and value.steps for value in self.sources.values())
        self.streams = steps or bool(self.options.batch)

    def _hold(self, name: str, value: Arrays) -> Arrays | Tensor:
        """An input's array is read in each call. Any other is copied, unless it is read-only."""
        is_input = name in self.graph.inputs
        stays = value.borrowed and (is_input or not value.values.flags.writeable)
        [on_all] = self.context.on_all_ranks([stays])
        if is_input and on_all:
            return value
        in_place = bool(on_all) or (self.context.size == 1 and not value.borrowed)
        return place(value, self.graph.declared[name], self.context, in_place=in_place)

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

    def unknown_dimensions(self, arguments: Mapping[str, Prepared]) -> set[str]:
        sizeless = {
            name for name, value in arguments.items() if isinstance(value, Source) and not value.has_sizes
        }
        values = {name: value for name, value in arguments.items() if name not in sizeless}
        return self.graph.unsized(self.sources | values) - self.dims.keys()

    def _compile_options(
        self,
        first: Mapping[str, Prepared],
        cut: Container[str],
        gradients: tuple[str, ...] = (),
        shared: Executable | None = None,
    ) -> CompileOptions:
        """For a first call with these values.

        Variables, and dense inputs that are not `cut` already, give only sizes, and the plan lays them out.
        """
        graph = self.graph
        bindings: dict[str, Source | Tensor | CData] = {}
        for name, value in {**self.sources, **first}.items():
            declared = graph.declared[name]
            if isinstance(value, Source):
                bindings[name] = value
            elif name not in graph.variables and (name not in graph.inputs or declared.sparse or name in cut):
                bindings[name] = place(value, declared, self.context)
        sizes = dict.fromkeys(sorted(self.unknown_dimensions(first)), _STAND_IN) | self.dims
        sizes |= {d: size for d, size in graph.sizes_of(first).items() if d not in sizes or graph.is_free(d)}
        return CompileOptions(self.options, bindings | (shared.variables if shared else {}), sizes, gradients)

    def executable(
        self, first: Mapping[str, Prepared] | None = None, gradients: tuple[str, ...] = ()
    ) -> Executable:
        """One with these gradients, for a call with the values `first`; or with None, for its variables."""
        for executable in self.executables:
            if first is None or (not self.provisional and gradients in ((), executable.gradients)):
                return executable
        values = first or {}
        unknown = self.unknown_dimensions(values)
        _refuse_unknown(d for d in unknown if first is not None or not self.graph.is_free(d))
        earlier = self.executables[0] if self.executables else None
        cut = [name for name, value in values.items() if _is_cut(value)]
        options = self._compile_options(values, cut, gradients, None if self.provisional else earlier)
        made = Executable(self.context, self.graph.handle, options, list(values))
        if self.provisional and earlier:
            _take_over(made, earlier)
            self.executables.clear()
        elif not earlier:
            self._give_first_values(made)
        self.executables.append(made)
        self.provisional = bool(unknown)
        return made

    def options_to_explain(self) -> CompileOptions:
        """For a call like the last."""
        instances = self.executables[0].instances if self.executables else []
        arguments = instances[0].arguments if instances else {}
        _refuse_unknown(self.unknown_dimensions(arguments))
        return self._compile_options(arguments, cut=())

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
            tensor = load(
                prepared,
                declared[name],
                self.context,
                declared[name].shape,
                self._plain_options.struct.missing,
            )
        else:
            tensor = place(prepared, declared[name], self.context, port)
        executable.assign(name, tensor)

    def refuse_if_lacking(self, values: Mapping[str, Prepared]) -> None:
        for name in self.graph.inputs:
            if name not in values and name not in self.sources:
                raise Error(f"the input {name} has no value: give it as {name}=..., or among the sources")

    def run(
        self, executable: Executable, instance: Instance, values: Mapping[str, Prepared]
    ) -> dict[str, Tensor]:
        for name in sorted(instance.overridden.difference(values)) if instance.overridden else ():
            if isinstance(source := self.sources[name], Source) and not source.steps:
                executable.set(instance, name, self._load(executable, name, source, values))
            instance.overridden.remove(name)
        if self.streams:
            check(lib.spmx_instance_load(instance.handle, self.step, ffi.NULL))
        for name, declared in self.graph.inputs.items():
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
        declared, sizes = self.graph.inputs[name], self.graph.sizes_of(values)
        shape = list(executable.inputs[name].type.shape[0 : len(declared.shape)])
        for d, dimension in enumerate(declared.dimensions):
            if dimension and self.graph.is_free(dimension):
                shape[d] = sizes.get(dimension, -1 if source.has_sizes else shape[d])
        return load(source, declared, self.context, tuple(shape), self._plain_options.struct.missing)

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


def _refuse_unknown(dimensions: Iterable[str]) -> None:
    if names := ", ".join(sorted(dimensions)):
        raise Error(
            f"the size of {names} is not known yet: give it in dims, or call with an input that has it"
        )


def _is_cut(value: Prepared) -> bool:
    """Whether the caller has cut a dense input, in which case the plan has to take it as it is."""
    return isinstance(value, Tensor) or (isinstance(value, Arrays) and value.own_rows is not None)


def _take_over(new: Executable, provisional: Executable) -> None:
    """Values are copied, since variables keep their layouts and those were chosen for other sizes."""
    folders = provisional.checkpoints.folders
    provisional.checkpoints.close()
    for folder in folders:
        new.checkpoints.resume(folder)
    for name in (name for name in new.variables if folders or name in provisional.assigned):
        new.assign(name, provisional.read(name))
    provisional.drop()
