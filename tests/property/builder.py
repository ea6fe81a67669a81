"""Grows a random well-typed program, trying each statement on the first step's data."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from program import BATCHES, Assignment, Declaration, Operand, Program, shape_at
from reference import FLOATS, INTEGERS, Array, Tensor, Unfit, make

Shape = Sequence[int]
WORDS = [b"", b"a", b"bc", b"a,", b"\xc3\xa9t\xc3\xa9", b"a word of more than thirty-two bytes"]


class Builder:
    def __init__(self, seed: int, axes: list[str], large: bool, smooth: bool) -> None:
        """A smooth program is for finite differences: its floats are f64, and its data has no ties."""
        self.smooth = smooth
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.axes = axes
        self.program = Program(steps=1 if smooth else self.random.choice([1, 2, 3, 3]))
        self.tensors: dict[str, Tensor] = {}
        self.hidden: set[str] = set()
        # Few sizes, so that shapes often match.
        self.sizes = [1, *self.random.sample([2, 3, 4, 5, 7], 2) * 4, *[self.random.choice([9, 17, 40])] * 3]
        self.sizes += [0] * self.chance(0.4)
        self.most_elements, self.longest = 6000, 200
        if large:  # past the sizes at which tensors are sharded unasked and work is cut into tasks
            self.sizes += [self.random.randint(2100, 2600)] * 5 + [self.random.choice([64, 128, 131])] * 5
            self.most_elements, self.longest = 1_400_000, 6000
        self.falls_back = self.chance(0.5)
        self.share_stated = self.random.choice([0, 0.5, 0.9, 0.9])

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def vary_batch(self) -> None:
        """From here on, one of the sizes changes from step to step."""
        self.sizes += [BATCHES[0]] * self.random.choice([0, 4])
        self.declare("f32", [BATCHES[0]])

    def afford(self, *sizes: int) -> None:
        if math.prod(sizes) > self.most_elements:
            raise Unfit

    def size(self) -> int:
        return self.random.choice(self.sizes)

    def shape(self, rank: int) -> list[int]:
        shape = [self.size() for _ in range(rank)]
        return shape if math.prod(shape) <= self.most_elements // 4 else self.shape(rank)

    def axis(self, name: str) -> int:
        rank = len(self.tensors[name].shape)
        return self.random.randrange(-rank, rank)

    def layout(self, rank: int, share: float) -> str:
        if not rank or not self.chance(share):
            return ""
        entries: list[list[str]] = [[] for _ in range(rank)]
        for axis in self.random.sample(self.axes, len(self.axes)):
            if self.chance(0.85):
                self.random.choice(entries).append(axis)
        return f" on [{', '.join('.'.join(entry) or '_' for entry in entries)}]"

    def data(self, dtype: str, shape: Shape, sparse: bool, among: Sequence[float] | None) -> Tensor:
        density = self.random.choice([0, 0.05, 0.3, 0.3, 0.6, 1]) * min(1, 40_000 / (math.prod(shape) + 1))
        stored = self.numbers.random(shape) < density if sparse else None
        values: Array
        if dtype == "str":
            self.afford(*shape, self.longest // 200)
            texts = [b"|".join(self.random.choices(WORDS, k=self.random.randint(0, 5))) for _ in range(50)]
            values = np.array(self.numbers.choice(np.array(texts, object), shape), object)
        elif among:
            values = self.numbers.choice(among, shape)
        elif dtype in INTEGERS:
            values = self.numbers.integers(0 if dtype == "u8" else -9, 10, shape)
        else:
            values = self.numbers.integers(-8, 9, shape) / 4
        if self.smooth and dtype in FLOATS:
            values = values + self.numbers.uniform(0.01, 0.24, shape)
        return make(dtype, values, stored)

    def dtype(self, wanted: str) -> str:
        return "f64" if self.smooth and wanted in FLOATS else wanted

    def declare(
        self,
        dtype: str,
        shape: Shape,
        sparse: bool = False,
        among: Sequence[float] | None = None,
        kind: str = "",
    ) -> str:
        self.afford(*shape)
        dtype = self.dtype(dtype)
        if sparse and not 2 <= len(shape) <= 5:
            raise Unfit
        if sparse and dtype == "str":
            return self.assign("to_sparse", self.declare(dtype, shape))
        if sparse and dtype in ("f32", "f64") and not kind and BATCHES[0] not in shape and self.chance(0.25):
            # A constant pattern with changing values takes paths of its own.
            pattern = self.declare(dtype, shape, True, kind="const")
            return self.assign("mul", pattern, self.declare(dtype, [], among=[-1, 1, 2], kind="input"))
        kind = kind or ("input" if BATCHES[0] in shape or self.chance(0.67) else "const")
        steps = range(self.program.steps if kind == "input" else 1)
        data = [self.data(dtype, shape_at(step, shape), sparse, among) for step in steps]
        name = f"t{len(self.tensors)}"
        self.program.declarations[name] = Declaration(kind, data, self.layout(len(shape), self.share_stated))
        self.tensors[name] = data[0]
        return name

    def assign(self, op: str, *operands: Operand, **options: Any) -> str:
        if "dtype" in options:
            options["dtype"] = self.dtype(options["dtype"])
        assignment = Assignment(op, list(operands), options, "")
        result = assignment.evaluate(self.tensors)
        if result.values.size > self.most_elements or max(result.shape, default=0) > self.longest:
            raise Unfit
        assignment.layout = self.layout(len(result.shape), self.share_stated / 5)
        name = f"t{len(self.tensors)}"
        self.program.assignments[name] = assignment
        self.tensors[name] = result
        return name

    @contextmanager
    def private(self) -> Iterator[None]:
        """Of the assignments made meanwhile, only the last may be read or output, if all succeed."""
        known = len(self.program.assignments)
        try:
            yield
            end = -1
        except Unfit:
            end = None
        self.hidden.update(list(self.program.assignments)[known:end])

    def existing(self, fits: Callable[[Tensor], bool]) -> str | None:
        """Often the latest, so that chains form for the rewrites to find."""
        names = [name for name, x in self.tensors.items() if fits(x) and name not in self.hidden]
        if not names or self.chance(0.2):
            return None
        return names[-1] if self.chance(0.5) else self.random.choice(names)

    def exactly(self, dtype: str, shape: Shape, sparse: bool = False) -> str:
        found = self.existing(
            lambda x: (x.dtype, x.shape, x.sparse) == (self.dtype(dtype), tuple(shape), sparse)
        )
        return found or self.declare(dtype, shape, sparse)

    def some(
        self, dtypes: Sequence[str], sparse: bool, ranks: Sequence[int] = (0, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5)
    ) -> str:
        ranks = [rank for rank in ranks if not sparse or rank >= 2]
        found = self.existing(lambda x: x.dtype in dtypes and x.sparse == sparse and len(x.shape) in ranks)
        return found or self.declare(
            self.random.choice(dtypes), self.shape(self.random.choice(ranks)), sparse
        )

    def may_fall_back(self, dtype: str = "f32") -> bool:
        """Whether to give a sparse operand to an op that has no sparse form."""
        return self.falls_back and dtype in FLOATS and self.chance(0.3)

    def read(self) -> set[str]:
        read = {name for assignment in self.program.assignments.values() for name in assignment.names}
        return read | set(self.program.updates.values())

    def finish(self) -> Program:
        """Outputs all that nothing reads, and some of the rest."""
        for name, x in list(self.tensors.items()):
            if x.dtype == "str" and name not in self.hidden and self.chance(0.7):
                self.assign("hash_bucket", name, buckets=self.random.choice([1, 1000, 2**62 + 1, 2**63 - 1]))
            elif x.dtype == "bf16" and not x.error:
                self.assign("cast", name, dtype="f32")
        read = self.read()
        share = self.random.choice([0, 0.3, 1])
        self.program.outputs = [
            name
            for name, x in self.tensors.items()
            if x.dtype not in ("str", "bf16")
            and name not in self.hidden
            and not (name in self.program.parameters and self.program.declarations[name].kind == "var")
            and (name in self.program.updates or name not in read or self.chance(share))
        ]
        return self.program
