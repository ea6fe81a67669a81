/* Element-wise arithmetic. The gradients of ops that keep a pattern are written so that they keep it too. */
#include "expanders/dense/elementwise.h"
#include "registry/registry.h"

SPMX_BUILTIN(dense_arithmetic);

#define UNION "Two of one shape give the union of their patterns; with a dense operand the result is dense."
#define LEFT "Sparse on the left and dense on the right keeps the pattern."

SPMX_REGISTER_ELEMENTWISE(add, "add", "a, b", SPMX_ADD, SPMX_SPARSE_IF_ALL,
                          .summary = "a + b, broadcast. Integers wrap.", .sparse_summary = UNION);
SPMX_REGISTER_GRADIENT(add, "add", "d_a = d_result; d_b = d_result");

SPMX_REGISTER_ELEMENTWISE(sub, "sub", "a, b", SPMX_SUB, SPMX_SPARSE_IF_ALL,
                          .summary = "a - b, broadcast. Integers wrap.", .sparse_summary = UNION);
SPMX_REGISTER_GRADIENT(sub, "sub", "d_a = d_result; d_b = -d_result");

SPMX_REGISTER_ELEMENTWISE(
    mul, "mul", "a, b", SPMX_MUL, SPMX_SPARSE_IF_ANY, .summary = "a * b, broadcast. Integers wrap.",
    .sparse_summary = "Two of one shape give the intersection of their patterns; a dense operand broadcasts "
                      "to the sparse one, whose pattern is kept.");
SPMX_REGISTER_GRADIENT(mul, "mul", "d_a = d_result * b; d_b = d_result * a");

SPMX_REGISTER_ELEMENTWISE(div, "div", "a, b", SPMX_DIV, SPMX_SPARSE_IF_FIRST,
                          .summary = "a / b, broadcast, for floats.", .sparse_summary = LEFT);
SPMX_REGISTER_GRADIENT(div, "div", "d_a = d_result / b; d_b = -(d_result * (result / b))");

SPMX_REGISTER_ELEMENTWISE(
    floormod, "floormod", "a, b", SPMX_FLOORMOD, SPMX_SPARSE_IF_FIRST,
    .summary =
        "a % b, broadcast, with the divisor's sign. By zero it is NaN for floats and an error for integers.",
    .sparse_summary = LEFT);
SPMX_REGISTER_GRADIENT(floormod, "floormod", "d_a = d_result");

SPMX_REGISTER_ELEMENTWISE(pow, "pow", "a, b", SPMX_POW, SPMX_NEVER_SPARSE,
                          .summary = "a ** b, broadcast. Integers wrap. An integer to a negative power is "
                                     "truncated, and an error if the exponent is a number.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(pow, "pow",
                       "d_a = where(b, d_result * b * pow(a, b - 1), 0); d_b = d_result * where(equal(a, 0) "
                       "* greater_equal(b, 0), 0, result * log(a))");

SPMX_REGISTER_ELEMENTWISE(neg, "neg", "x", SPMX_NEG, SPMX_SPARSE_IF_ALL, .summary = "-x.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(neg, "neg", "d_x = -d_result");

SPMX_REGISTER_ELEMENTWISE(abs, "abs", "x", SPMX_ABS, SPMX_SPARSE_IF_ALL,
                          .summary = "The absolute value. The least integer stays as it is.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(abs, "abs", "d_x = d_result * _sign(x)");

SPMX_REGISTER_ELEMENTWISE(floor, "floor", "x", SPMX_FLOOR, SPMX_SPARSE_IF_ALL,
                          .summary = "The largest whole number that is not above x, in the dtype of x.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(floor, "floor", "d_x = 0");

SPMX_REGISTER_ELEMENTWISE(sqrt, "sqrt", "x", SPMX_SQRT, SPMX_SPARSE_IF_ALL,
                          .summary = "The square root, for floats.", .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(sqrt, "sqrt", "d_x = _div_entries(d_result * 0.5, result)");

SPMX_REGISTER_ELEMENTWISE(rsqrt, "rsqrt", "x", SPMX_RSQRT, SPMX_NEVER_SPARSE,
                          .summary = "1 / sqrt(x), for floats.", .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(rsqrt, "rsqrt", "d_x = d_result * -0.5 * result * result * result");

SPMX_REGISTER_ELEMENTWISE(exp, "exp", "x", SPMX_EXP, SPMX_NEVER_SPARSE,
                          .summary = "e to the power of x, for floats.", .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(exp, "exp", "d_x = d_result * result");

SPMX_REGISTER_ELEMENTWISE(log, "log", "x", SPMX_LOG, SPMX_NEVER_SPARSE,
                          .summary = "The natural logarithm, for floats.", .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(log, "log", "d_x = d_result / x");

SPMX_REGISTER_ELEMENTWISE(log1p, "log1p", "x", SPMX_LOG1P, SPMX_SPARSE_IF_ALL,
                          .summary = "log(1 + x), accurate for small x too. For floats.",
                          .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_GRADIENT(log1p, "log1p", "d_x = _div_entries(d_result, _add_to_entries(x, 1))");

SPMX_REGISTER_ELEMENTWISE(sign, ".sign", "x", SPMX_SIGN, SPMX_SPARSE_IF_ALL, .summary = "-1, 0 or 1.");
SPMX_REGISTER_GRADIENT(sign, ".sign", "d_x = 0");

SPMX_REGISTER_ELEMENTWISE(add_to_entries, ".add_to_entries", "x, term: real", SPMX_ADD, SPMX_SPARSE_IF_ALL,
                          .summary = "x + term, at the stored entries of a sparse x.");
SPMX_REGISTER_GRADIENT(add_to_entries, ".add_to_entries", "d_x = d_result");

SPMX_REGISTER_ELEMENTWISE(div_entries, ".div_entries", "a, b", SPMX_DIV, SPMX_SPARSE_IF_ANY,
                          .summary = "a / b, at the entries that both store.");
SPMX_REGISTER_GRADIENT(div_entries, ".div_entries",
                       "d_a = _div_entries(d_result, b); d_b = -_div_entries(d_result * result, b)");
