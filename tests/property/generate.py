"""A random program that tries every rule."""

from contextlib import suppress

import graph_rules
import model_rules
import rules
from builder import Builder
from program import Program
from reference import Unfit

RULES = rules.RULES + model_rules.RULES + graph_rules.RULES


def add_loss(b: Builder) -> None:
    """A weighted sum of all the floats that nothing reads."""
    read, terms = b.read() | b.hidden, []
    for name in [name for name in b.program.assignments if name not in read]:
        with suppress(Unfit):
            if b.tensors[name].dtype == "f64":
                weights = b.declare("f64", rules.smaller(b, b.tensors[name].shape), kind="input")
                term = b.assign("reduce_sum", b.assign("mul", name, weights))
                if b.tensors[term].error < 1e-6:  # A huge term would drown the slopes of the others.
                    terms.append(term)
    b.program.loss = b.assign("add_n", *terms)


def random_program(seed: int, axes: list[str], large: bool, smooth: bool) -> tuple[Program, bool]:
    """The program, and whether it may fall back to dense forms."""
    b, rounds = Builder(seed, axes, large, smooth), 1 if large or smooth else 2
    variables = [
        b.declare(b.random.choice(rules.COMPUTING), b.shape(rank), kind="var") for rank in (0, 1, 2, 2, 2, 3)
    ]
    b.vary_batch()
    for rule in b.random.sample(RULES * rounds, len(RULES) * rounds):
        with suppress(Unfit):
            rule(b)
    if smooth:
        add_loss(b)
    for name in [] if smooth else variables:
        with suppress(Unfit):
            rules.update(b, name)
    return b.finish(), b.falls_back
