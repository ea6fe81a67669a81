/* Comparisons, and the element-wise ops that choose between their operands. */
#include "expanders/dense/elementwise.h"
#include "registry/registry.h"

SPMX_BUILTIN(dense_compare);

SPMX_REGISTER_ELEMENTWISE(less, "less", "a, b", SPMX_LESS, SPMX_NEVER_SPARSE,
                          .summary = "1 where a < b and 0 elsewhere, broadcast, in the dtype of a and b.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(less, "less", "d_a = 0; d_b = 0");

SPMX_REGISTER_ELEMENTWISE(less_equal, "less_equal", "a, b", SPMX_LESS_EQUAL, SPMX_NEVER_SPARSE,
                          .summary = "1 where a <= b and 0 elsewhere, broadcast, in the dtype of a and b.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(less_equal, "less_equal", "d_a = 0; d_b = 0");

SPMX_REGISTER_ELEMENTWISE(greater, "greater", "a, b", SPMX_GREATER, SPMX_NEVER_SPARSE,
                          .summary = "1 where a > b and 0 elsewhere, broadcast, in the dtype of a and b.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(greater, "greater", "d_a = 0; d_b = 0");

SPMX_REGISTER_ELEMENTWISE(greater_equal, "greater_equal", "a, b", SPMX_GREATER_EQUAL, SPMX_NEVER_SPARSE,
                          .summary = "1 where a >= b and 0 elsewhere, broadcast, in the dtype of a and b.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(greater_equal, "greater_equal", "d_a = 0; d_b = 0");

SPMX_REGISTER_ELEMENTWISE(equal, "equal", "a, b", SPMX_EQUAL, SPMX_NEVER_SPARSE,
                          .summary = "1 where a == b and 0 elsewhere, broadcast, in the dtype of a and b.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(equal, "equal", "d_a = 0; d_b = 0");

SPMX_REGISTER_ELEMENTWISE(
    not_equal, "not_equal", "a, b", SPMX_NOT_EQUAL, SPMX_NEVER_SPARSE,
    .summary =
        "1 where a != b and 0 elsewhere, broadcast, in the dtype of a and b. NaN differs from everything.",
    .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(not_equal, "not_equal", "d_a = 0; d_b = 0");

SPMX_REGISTER_ELEMENTWISE(maximum, "maximum", "a, b", SPMX_MAXIMUM, SPMX_NEVER_SPARSE,
                          .summary = "The larger of a and b, broadcast. NaN wins.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(maximum, "maximum",
                       "d_a = where(less(a, b), 0, d_result * where(equal(a, b), 0.5, 1)); d_b = "
                       "where(less(b, a), 0, d_result * where(equal(b, a), 0.5, 1))");

SPMX_REGISTER_ELEMENTWISE(minimum, "minimum", "a, b", SPMX_MINIMUM, SPMX_NEVER_SPARSE,
                          .summary = "The smaller of a and b, broadcast. NaN wins.",
                          .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(minimum, "minimum",
                       "d_a = where(greater(a, b), 0, d_result * where(equal(a, b), 0.5, 1)); d_b = "
                       "where(greater(b, a), 0, d_result * where(equal(b, a), 0.5, 1))");

static spmx_dtype dtype_in_where(const spmx_node *node, int operand) {
    if (operand == 0)
        return SPMX_F64;
    const spmx_node *test = node->operands[0], *other = node->operands[3 - operand];
    if (other)
        return other->type.dtype;
    return test->type.dtype == SPMX_F64 ? SPMX_F64 : SPMX_F32;
}

SPMX_REGISTER_ELEMENTWISE(
    where, "where", "test, a, b", SPMX_WHERE, SPMX_NEVER_SPARSE, .number_dtype = dtype_in_where,
    .summary = "a where test is not zero and b elsewhere, broadcast. The test may have any dtype that "
               "computes. Two numbers take its dtype if that is a float, and else f32.",
    .sparse_summary = SPMX_FALLS_BACK);
SPMX_REGISTER_GRADIENT(where, "where",
                       "d_test = 0; d_a = where(test, d_result, 0); d_b = where(test, 0, d_result)");
