"""How far a correct result may lie from the reference."""

from dataclasses import replace
from typing import Any

import numpy as np
from reference import COMPARISONS, FLOATS, OPS, Tensor, Unfit

# Ops whose result can jump when an operand is rounded differently, and ops that always round.
JUMPING = {
    "floormod",
    "argmax",
    "cast",
    "to_sparse",
    "floor",
    "where",
    "argtop_k",
    "quantize_rows",
    *COMPARISONS,
}
ROUNDING = {"div", "sqrt", "rsqrt", "sigmoid", "exp", "log", "softmax", "log_softmax", "sparse_softmax"}
ROUNDING |= {"reduce_mean", "embedding_bag", "pow", "tanh", "log1p", "elu", "softplus", "leaky_relu"}
ROUNDING |= {"cross_entropy", "binary_cross_entropy", "aggregate", "dequantize_rows"}
LARGEST_ERROR = 0.02


def magnitude(x: Tensor) -> float:
    return float(np.abs(x.values).max(initial=1)) if x.dtype in FLOATS else 1


def is_plain(x: Tensor) -> bool:
    """Whether sums of products of such numbers are exact in f32, in any order."""
    return x.dtype not in FLOATS or (not x.error and magnitude(x) <= 32 and not (x.values % (1 / 16)).any())


@np.errstate(all="ignore")
def apply(op: str, operands: list[Tensor], options: dict[str, Any]) -> Tensor:
    """The op's result with a bound on its error: its own rounding, and what shaking the operands does."""
    if op in JUMPING and any(x.error for x in operands[: 1 if op == "where" else None]):
        raise Unfit
    result = OPS[op](*operands, **options)
    if result.dtype not in FLOATS or (op not in ROUNDING and all(map(is_plain, [result, *operands]))):
        return result
    scale = magnitude(result) + np.prod(sorted(map(magnitude, operands))[-2:])
    terms = max(x.values.size for x in operands or [result]) / max(result.values.size, 1)
    error = (
        16
        * max(1, terms / 64) ** 0.5
        * float(np.finfo(FLOATS["f64" if result.dtype == "f64" else "f32"]).eps)
        * scale
    )
    for sign in (1, -1, 0) if any(x.error for x in operands) else ():
        noise = np.random.default_rng(0)
        shaken = [
            replace(x, values=x.values + x.mask * x.error * (sign or noise.choice([-1, 1], x.shape)))
            if x.error
            else x
            for x in operands
        ]
        error += np.abs(OPS[op](*shaken, **options).values - result.values).max(initial=0)
    if not error <= LARGEST_ERROR:
        raise Unfit
    return replace(result, error=error)
