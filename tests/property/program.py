"""A program as data: its text, and what it should give."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import reference
import rounding
from reference import Tensor, Unfit

Operand = str | int | float  # a name or a number
SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "floormod": "%", "less": "<", "equal": "=="}
UNNAMED_OPTIONS = {"cast", "eye"}
BATCHES = [11, 6, 13]  # the dimension n in each step


def shape_at(step: int, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(BATCHES[step] if size == BATCHES[0] else size for size in shape)


@dataclass
class Declaration:
    kind: str
    data: list[Tensor]  # one for each step of an input
    layout: str


@dataclass
class Assignment:
    op: str
    operands: list[Operand]
    options: dict[str, Any]
    layout: str

    @property
    def names(self) -> list[str]:
        return [x for x in self.operands if isinstance(x, str)]

    def operands_among(self, tensors: dict[str, Tensor]) -> list[Tensor]:
        return [
            tensors[x] if isinstance(x, str) else reference.make(tensors[self.names[0]].dtype, x)
            for x in self.operands
        ]

    def evaluate(self, tensors: dict[str, Tensor]) -> Tensor:
        return rounding.apply(self.op, self.operands_among(tensors), self.options)

    def text(self) -> str:
        arguments = list(map(str, self.operands))
        if self.op in SYMBOLS:
            return f" {SYMBOLS[self.op]} ".join(arguments) + self.layout
        for key, value in self.options.items():
            if key == "equation":
                arguments.insert(0, json.dumps(value))
            else:
                arguments.append(("" if self.op in UNNAMED_OPTIONS else f"{key}=") + json.dumps(value))
        return f"{self.op}({', '.join(arguments)}){self.layout}"


def type_text(x: Tensor) -> str:
    sizes = ", ".join("n" if size == BATCHES[0] else str(size) for size in x.shape)
    return f"{'sparse ' * x.sparse}{x.dtype}[{sizes}]"


@dataclass
class Program:
    steps: int
    declarations: dict[str, Declaration] = field(default_factory=dict)
    assignments: dict[str, Assignment] = field(default_factory=dict)
    updates: dict[str, str] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    loss: str = ""  # if there is one, the gradient by each declared float tensor NAME is the output d_NAME

    @property
    def parameters(self) -> list[str]:
        return [name for name, d in self.declarations.items() if self.loss and d.data[0].dtype == "f64"]

    def drop(self, name: str) -> None:
        """Takes out an assignment and all that reads it."""
        gone = {name}
        for other, assignment in self.assignments.items():
            if gone.intersection(assignment.names):
                gone.add(other)
        self.assignments = {k: v for k, v in self.assignments.items() if k not in gone}
        self.updates = {k: v for k, v in self.updates.items() if v not in gone}
        self.outputs = [k for k in self.outputs if k not in gone]

    def narrow(self, names: list[str]) -> None:
        """Keeps only these outputs, and what they need."""
        needed, waiting = set(), names + [self.loss] * bool(self.loss)
        waiting += [k for k, d in self.declarations.items() if d.data[0].shape == (BATCHES[0],)][
            :1
        ]  # binds n
        while waiting:
            name = waiting.pop()
            if name not in needed:
                needed.add(name)
                waiting += self.assignments[name].names if name in self.assignments else []
                waiting += [self.updates[name]] if name in self.updates else []
        self.declarations = {k: v for k, v in self.declarations.items() if k in needed}
        self.assignments = {k: v for k, v in self.assignments.items() if k in needed}
        self.updates = {k: v for k, v in self.updates.items() if k in needed}
        self.outputs = names

    def evaluate(self) -> list[dict[str, Tensor]]:
        """Every name's value after each step. Drops what is fit for the first step only."""
        history: list[dict[str, Tensor]] = []
        for step in range(self.steps):
            tensors = {
                name: history[-1][name] if step and d.kind != "input" else d.data[step]
                for name, d in self.declarations.items()
            }
            for name, assignment in self.assignments.items():
                try:
                    tensors[name] = assignment.evaluate(tensors)
                    if step and tensors[name].shape != shape_at(step, history[0][name].shape):
                        raise Unfit
                except (Unfit, ValueError, IndexError):  # NumPy's words for shapes that no longer match
                    self.drop(name)
                    return self.evaluate()
            history.append(tensors | {name: tensors[value] for name, value in self.updates.items()})
        return history

    def text(self, tensors: dict[str, Tensor]) -> str:
        lines = [
            f"{d.kind} {name}: {type_text(d.data[0])}{d.layout}" for name, d in self.declarations.items()
        ]
        lines += [
            f"{name} = {a.text()}  # {type_text(tensors[name])}" for name, a in self.assignments.items()
        ]
        lines += [f"update {name} = {value}" for name, value in self.updates.items()]
        for name in self.parameters:
            gradient = f"grad({self.loss}, {name})"
            if self.declarations[name].kind == "var":  # The update may then cost only the touched rows.
                lines += [f"update {name} -= 0.5 * {gradient}", f"output {name}"]
            else:
                lines += [f"d_{name} = {gradient}", f"output d_{name}"]
        return "\n".join([*lines, f"output {', '.join(self.outputs)}", ""])
