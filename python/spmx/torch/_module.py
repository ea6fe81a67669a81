"""A program as a differentiable layer."""

import itertools
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from spmx._dtypes import BF16, STR, Array
from spmx._executable import Executable, Instance
from spmx._function import Stateful
from spmx._library import Error, FilePath, lib
from spmx._options import MANY_STEPS, Options
from spmx._program import Program
from spmx._tensor import Tensor
from spmx._values import Arrays, Declaration, LocalEntries, Prepared, Shard, Value, place, shard

# This rank's first row and number of rows; None for a whole tensor.
Rows = tuple[int, int] | None

_leases = itertools.count()


def _to_torch(tensor: Tensor, rows: Rows) -> Any:
    """Collective."""
    part = tensor._whole() if rows is None else tensor._cut_by_rows(*rows)
    if part.sparse:
        local = LocalEntries.of(part)
        indices, values = torch.from_numpy(local.coordinates), torch.from_numpy(local.values)
        result = torch.sparse_coo_tensor(indices, values, local.shape).coalesce()
    elif part._type.dtype == STR:
        return part.local
    else:
        result = torch.from_numpy(part.local if part._writable else part.local.copy())
    return result.to(torch.bfloat16) if part._type.dtype == BF16 else result


def _at_pattern(gradient: Any, output: Any) -> LocalEntries:
    """The gradient by a sparse output, with exactly its entries."""
    indices, zeros = output.indices(), torch.zeros_like(output.values())
    if gradient is None:
        values = zeros
    elif gradient.is_sparse:
        ones = torch.sparse_coo_tensor(indices, zeros + 1, output.shape).coalesce()
        values = (gradient.coalesce() * ones + ones * 0).coalesce().values()
    else:
        values = gradient[tuple(indices)]
    return LocalEntries(tuple(output.shape), indices.numpy(), values.double().numpy())


@dataclass
class _Call:
    """One forward call, and what its backward pass needs to know."""

    program: Program
    executable: Executable
    values: dict[str, Prepared]
    cut_outputs: set[str]
    names: list[str]  # of the inputs that are PyTorch's tensors

    def __post_init__(self) -> None:
        self.input_rows: dict[str, Rows] = {}
        self.rows_by_count: dict[int, Rows] = {}
        for name in self.program.graph.inputs:
            value = self.values.get(name, self.program.sources.get(name))
            if isinstance(value, Arrays) and value.own_rows is not None:
                self.input_rows[name] = value.first_row, value.own_rows
                self.rows_by_count.setdefault(value.shape[0], self.input_rows[name])

    def forward(self, instance: Instance) -> tuple[Any, ...]:
        results = self.program.run(self.executable, instance, self.values)
        self.values = {}
        self.declared = {name: Declaration(name, tensor._type) for name, tensor in results.items()}
        self.output_rows = {
            name: self.rows_by_count.get(tensor.shape[0], tensor._even_rows())
            if name in self.cut_outputs
            else None
            for name, tensor in results.items()
        }
        outputs = tuple(_to_torch(tensor, self.output_rows[name]) for name, tensor in results.items())
        self.patterns = {n: o.detach() for n, o in zip(results, outputs, strict=True) if results[n].sparse}
        return outputs

    def _cotangent(self, name: str, gradient: Any) -> Value:
        """A rank that has not used an output brings zeros, since others may have."""
        declared, rows = self.declared[name], self.output_rows[name]
        if declared.sparse:
            gradient = _at_pattern(gradient, self.patterns[name])
        elif gradient is None:
            gradient = np.zeros(
                declared.shape if rows is None else (rows[1], *declared.shape[1:]), np.float32
            )
        return gradient if rows is None else shard(gradient)

    def backward(self, instance: Instance, gradients: tuple[Any, ...]) -> dict[str, Any]:
        context = self.program.context
        used = context.reduce([gradient is not None for gradient in gradients], lib.SPMX_REDUCE_MAX)
        given = {
            n: self._cotangent(n, g)
            for n, g, is_used in zip(self.declared, gradients, used, strict=True)
            if is_used
        }
        values: dict[str, Any] = self.program.take("in a backward pass", given, self.declared)
        try:
            placed = {name: place(value, self.declared[name], context) for name, value in values.items()}
        except Error as error:
            raise Error(
                f"the gradient of the output {error}; cut it by rows if ranks use it differently"
            ) from None
        found = self.executable.backward(instance, [placed.get(name) for name in self.declared])
        return {name: _to_torch(tensor, self.input_rows.get(name)) for name, tensor in found.items()}


def _has_rows(value: Value) -> bool:
    """Sources, numbers and spmx's tensors stand for the whole."""
    return not isinstance(value, Tensor) and (isinstance(value, list) or bool(getattr(value, "shape", ())))


def _like(gradient: Any, given: Any) -> Any:
    """A gradient in the storage format of its input."""
    if gradient is None or gradient.layout == given.layout:
        return gradient
    if given.layout == torch.strided:
        return gradient.to_dense()
    return gradient.to_sparse() if given.is_sparse else gradient.to_sparse_csr()


class _Layer(torch.autograd.Function):
    """An instance holds the values of one forward call, and is leased while PyTorch keeps the ticket.

    The ticket is a saved tensor. So it goes when the backward pass frees its graph, or the outputs are
    dropped.
    """

    @staticmethod
    def forward(ctx: Any, call: _Call, number: int, *inputs: Any) -> tuple[Any, ...]:
        instance = call.executable.instances[number]
        outputs = call.forward(instance)
        ticket: Array = np.array([number, next(_leases)])
        instance.ticket, instance.lease = weakref.ref(ticket), int(ticket[1])
        ctx.call = call
        ctx.save_for_backward(torch.from_numpy(ticket), *inputs)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(o for o in outputs if torch.is_tensor(o) and not o.is_floating_point()))
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        call: _Call = ctx.call
        with call.program.context:
            with call.program.context.checking("in a backward pass", call.executable.serial):
                ticket, *inputs = ctx.saved_tensors
                number, lease = ticket.tolist()
                call.program.refuse_if_closed()
                if call.executable.instances[number].lease != lease:
                    raise Error(
                        "the forward call's values are gone, because a hook has moved its saved tensors"
                    )
            call.program.context.begin("in a backward pass", number)
            found = call.backward(call.executable.instances[number], gradients)
            return (
                None,
                None,
                *(_like(found.get(name), x) for name, x in zip(call.names, inputs, strict=True)),
            )


class Module(Stateful, torch.nn.Module):
    """A program as a layer. Its keywords are the inputs, and it gives the one output or a tuple of them.

    It takes what `spmx.compile` takes, and making it is collective. An input whose source is a
    `torch.nn.Parameter` is a parameter of the module. The outputs are differentiable, once, by every float
    input.

    An input or output that the program states as cut by rows is this rank's rows. An output has the rows of
    the first such input of its length, and else an even share. All others are whole and the same on every
    rank, as are their gradients: that of a whole input is summed over all ranks' rows, and that of a whole
    output counts once.
    """

    __module__ = "spmx.torch"

    def __init__(
        self, text: str | FilePath, sources: Mapping[str, Value] | None = None, **options: Any
    ) -> None:
        torch.nn.Module.__init__(self)
        sources, options = sources or {}, {"expected_steps": MANY_STEPS, **options}
        parameters = {name: value for name, value in sources.items() if isinstance(value, torch.nn.Parameter)}
        self._program = program = Program(text, sources, Options(**options), passed_in_calls=parameters)
        self._own = [name for name in parameters if name in program.graph.inputs]
        for name in self._own:
            self.register_parameter(name, parameters[name])
        layouts = {
            name: program.graph.stated_layout(name) or ""
            for name in [*program.graph.inputs, *program.graph.outputs]
        }
        self._cut = {
            name for name, layout in layouts.items() if layout.partition(",")[0].strip() not in ("_", "")
        }

    def forward(self, /, **inputs: Value) -> Any:
        """Collective."""
        program = self._program
        inputs = {name: getattr(self, name) for name in self._own} | inputs
        shards = {name for name, value in inputs.items() if isinstance(value, Shard)}
        inputs |= {name: inputs[name].rows for name in shards}
        tensors = {name: inputs[name] for name in sorted(inputs) if isinstance(inputs[name], torch.Tensor)}
        gradients = tuple(name for name, x in tensors.items() if x.requires_grad and torch.is_grad_enabled())
        given = {
            n: shard(x) if n in shards or (n in self._cut and _has_rows(x)) else x for n, x in inputs.items()
        }
        with program.context:
            values = program.take("calling a module", given, program.graph.inputs, details=gradients)
            program.refuse_if_lacking(values)
            executable = program.executable(values, gradients)
            for name, value in (program.sources | values).items() if gradients else ():
                # PyTorch notices if one of its own tensors changes before the backward pass. A default that
                # is read-only is taken not to change.
                if name in tensors or not isinstance(value, Arrays) or not value.borrowed:
                    continue
                if name in values or value.values.flags.writeable:
                    values[name] = replace(value, values=value.values.copy())
            call, number = (
                _Call(program, executable, values, self._cut, list(tensors)),
                self._free(executable),
            )
            if gradients:
                outputs = _Layer.apply(call, number, *tensors.values())
            else:
                outputs = call.forward(executable.instances[number])
        return outputs[0] if len(outputs) == 1 else outputs

    def _free(self, executable: Executable) -> int:
        """The number of an instance whose backward pass no rank can ask for any more."""
        instances = executable.instances
        free = executable.context.on_all_ranks(i.ticket is None or i.ticket() is None for i in instances)
        if not any(free):
            self._program.add_instance(executable)
        number = [*free, True].index(True)
        instances[number].lease = -1
        return number

    def extra_repr(self) -> str:
        return str(self._program.graph)
