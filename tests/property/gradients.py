"""Checks a gradient against finite differences of the reference."""

from dataclasses import replace

import numpy as np
from program import Program
from reference import OPS, Array, Tensor

NUDGE = 1e-6
TRIES = 3


def terms_after(program: Program, tensors: dict[str, Tensor], name: str, change: Array) -> Array:
    """The terms of the loss, if `name` had been larger by `change`."""
    changed = {name: replace(tensors[name], values=tensors[name].values + change)}
    for other, assignment in program.assignments.items():
        if assignment.op != "stop_gradient" and changed.keys() & assignment.names:
            changed[other] = OPS[assignment.op](
                *assignment.operands_among(tensors | changed), **assignment.options
            )
    return np.array(
        [changed[term].values for term in program.assignments[program.loss].names if term in changed]
    )


@np.errstate(all="ignore")
def slope_fault(program: Program, tensors: dict[str, Tensor], name: str, gradient: Array) -> str | None:
    """Compares the slopes along a random direction, which any wrong element would change. A nudge may cross a
    kink by chance, so there are several tries."""
    for attempt in range(TRIES):
        direction = np.random.default_rng(attempt).uniform(-1, 1, gradient.shape) * tensors[name].mask
        up, down = (terms_after(program, tensors, name, sign * NUDGE * direction) for sign in (1, -1))
        got, want = (gradient * direction).sum(), (up - down).sum() / (2 * NUDGE)
        if abs(got - want) <= 1e-7 * (1 + np.abs(up).sum() + np.abs(gradient).sum()):
            return None
    return f"its slope along a random direction is {got}, not {want}"
