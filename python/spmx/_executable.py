"""One compiled C function, with its instances."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from spmx._checkpoints import Checkpoints
from spmx._context import Context
from spmx._library import CData, c_text, check, ffi, lib, make, sized, text
from spmx._options import CompileOptions
from spmx._tensor import Tensor

_HANDLE = ffi.typeof("spmx_tensor **")


@dataclass
class Instance:
    handle: CData
    arguments: dict[str, Tensor] = field(default_factory=dict)  # which keep the arrays that they wrap
    overridden: set[str] = field(default_factory=set)  # inputs that do not hold what their sources give
    # While the ticket lives, a backward pass may still be asked of the run with that lease.
    ticket: Callable[[], object] | None = None
    lease: int = -1


def _destroy(function: CData, instances: list[Instance]) -> None:
    for instance in instances:
        lib.spmx_instance_destroy(instance.handle)
    instances.clear()
    lib.spmx_function_destroy(function)


def _track(variables: Mapping[str, CData], checkpoint: CData) -> None:
    for name, variable in variables.items():
        check(lib.spmx_checkpoint_track(checkpoint, c_text(name), variable))


class Executable:
    """All its methods are collective, for a caller that has begun a call on the context."""

    def __init__(
        self, context: Context, graph: CData, options: CompileOptions, first_given: list[str]
    ) -> None:
        """`first_given` are the inputs of the call that it is compiled for."""
        self.context, self.first_given = context, first_given
        self._options = options  # which keep the arrays that the function reads in place
        self.handle = make("spmx_function", lib.spmx_compile, context.handle, graph, options.struct)
        self.assigned: set[str] = set()
        self.instances: list[Instance] = []
        self.serial, self.drop = context.group.adopt(
            self, functools.partial(_destroy, self.handle, self.instances)
        )
        self.gradients = options.gradients
        self.inputs, self.outputs = self._ports(lib.SPMX_ARGUMENT), self._ports(lib.SPMX_RESULT)
        self.variable_ports = self._ports(lib.SPMX_VARIABLE)
        self.variables = {
            name: make("spmx_variable", lib.spmx_function_variable, self.handle, index)
            for index, name in enumerate(self.variable_ports)
        }
        self.checkpoints = Checkpoints(context, functools.partial(_track, self.variables))
        self._input_numbers = {name: index for index, name in enumerate(self.inputs)}

    def _ports(self, kind: int) -> dict[str, CData]:
        count = lib.spmx_function_count(self.handle, kind)
        ports = (
            make("spmx_port", lib.spmx_function_port, self.handle, kind, index) for index in range(count)
        )
        return {text(port.name): port for port in ports}

    def add_instance(self, *, profile: bool, trace: bool) -> Instance:
        options = sized("spmx_instance_options", lasting_results=True, profile=profile, trace=trace)
        self.instances.append(Instance(make("spmx_instance", lib.spmx_instance_create, self.handle, options)))
        return self.instances[-1]

    def set(self, instance: Instance, name: str, tensor: Tensor) -> None:
        instance.arguments[name] = tensor
        check(lib.spmx_instance_set(instance.handle, self._input_numbers[name], tensor._handle))

    def results(self, instance: Instance) -> dict[str, Tensor]:
        results, found = {}, ffi.new(_HANDLE)
        for index, name in enumerate(self.outputs):
            check(
                lib.spmx_instance_result(instance.handle, index, found)
                or lib.spmx_tensor_keep(found[0], found)
            )
            results[name] = Tensor(self.context, found[0], writable=name not in self.variables)
        return results

    def backward(self, instance: Instance, cotangents: Sequence[Tensor | None]) -> dict[str, Tensor]:
        given = [ffi.NULL if tensor is None else tensor._handle for tensor in cotangents]
        found = ffi.new("spmx_tensor *[]", len(self.gradients))
        check(lib.spmx_instance_backward(instance.handle, given, found))
        return {
            name: Tensor(self.context, handle) for name, handle in zip(self.gradients, found, strict=True)
        }

    def read(self, name: str) -> Tensor:
        return Tensor(
            self.context, make("spmx_tensor", lib.spmx_variable_read, self.variables[name]), writable=False
        )

    def assign(self, name: str, tensor: Tensor) -> None:
        check(lib.spmx_variable_assign(self.variables[name], tensor._handle, True), name)
        self.assigned.add(name)
