/* softmax and log_softmax. */
#include "expanders/dense/along.h"

SPMX_BUILTIN(dense_softmax);

/* Along a split axis, softmax can all-reduce each row's maximum and sum, or move the operand. The first takes
 * more rounds, so it is chosen only if it moves this many times fewer elements. */
enum { LEAST_SHARE = 16 };

static spmx_status type_softmax(const spmx_node *node, spmx_type *result) {
    int axis = 0;
    SPMX_TRY(spmx_check_computes(node, true));
    *result = node->operands[0]->type;
    result->sparse = false;
    return spmx_node_axis(node, "axis", result->rank, &axis);
}

static bool stays_split(const spmx_expansion *e, int axis) {
    const spmx_value *x = e->operands[0];
    int64_t length = x->type.shape[axis], parts = spmx_split_parts(e->mesh, &x->layout.dim[axis]);
    if (parts == 1 || length < LEAST_SHARE * parts || (e->wanted && !e->wanted->dim[axis].count))
        return false;
    return !x->open || e->wanted || spmx_product(x->type.shape, x->type.rank) / length < e->mesh->size;
}

static spmx_status expand_in_parts(spmx_expansion *e, int axis, bool logarithm, spmx_value **result) {
    spmx_value *x = e->operands[0], *largest = NULL, *shifted = NULL, *powers = NULL, *total = NULL;
    const spmx_op_attribute along[] = {SPMX_INT_ATTRIBUTE("axis", axis),
                                       SPMX_BOOL_ATTRIBUTE("keepdims", true)};
    spmx_layout layout = x->open && e->wanted ? *e->wanted : x->layout;
    SPMX_TRY(spmx_relayout(e, &x, &layout));
    layout.dim[axis] = (spmx_split){0};
    SPMX_TRY(spmx_emit_op_with(e, "reduce_max", SPMX_INPUTS(x), along, 2, &largest));
    SPMX_TRY(spmx_relayout(e, &largest, &layout));
    SPMX_TRY(spmx_emit_op_with(e, "sub", SPMX_INPUTS(x, largest), SPMX_NO_ATTRIBUTES, &shifted));
    SPMX_TRY(spmx_emit_op_with(e, "exp", SPMX_INPUTS(shifted), SPMX_NO_ATTRIBUTES, &powers));
    SPMX_TRY(spmx_emit_op_with(e, "reduce_sum", SPMX_INPUTS(powers), along, 2, &total));
    SPMX_TRY(spmx_relayout(e, &total, &layout));
    if (logarithm)
        SPMX_TRY(spmx_emit_op_with(e, "log", SPMX_INPUTS(total), SPMX_NO_ATTRIBUTES, &total));
    SPMX_TRY(spmx_emit_op_with(e, logarithm ? "sub" : "div", SPMX_INPUTS(logarithm ? shifted : powers, total),
                               SPMX_NO_ATTRIBUTES, result));
    e->reason = (spmx_label){"the axis stays split; only maxima and sums are exchanged"};
    return SPMX_OK;
}

static spmx_status expand_softmax(spmx_expansion *e, spmx_value **result) {
    spmx_axis_work work = *(const spmx_axis_work *)e->node->op->config;
    int axis = 0, rank = e->node->type.rank;
    SPMX_TRY(spmx_node_axis(e->node, "axis", rank, &axis));
    if (stays_split(e, axis))
        return expand_in_parts(e, axis, work == SPMX_LOG_SOFTMAX, result);
    spmx_factor_map map = spmx_factors_except(1U << axis);
    SPMX_TRY(spmx_lay_out(e, &map, &map, result));
    spmx_axis_step step = spmx_axis_step_of(work, spmx_extents(*result), rank, axis, axis + 1);
    return spmx_emit_along(e, &step, e->operands[0], result);
}

static const spmx_axis_work plain = SPMX_SOFTMAX, logarithmic = SPMX_LOG_SOFTMAX;

#define FALLS_BACK "Falls back to the dense form, in which absent entries count as zeros."
#define HINT "sparse_softmax works on the stored entries alone"

SPMX_REGISTER_OP(softmax, "softmax", "x, axis: int = -1", .type = type_softmax, .carry = spmx_carry_trailing,
                 .expand = expand_softmax, .config = &plain,
                 .summary = "exp(x) over its sum along an axis; stable for large values.",
                 .sparse_summary = FALLS_BACK, .fallback_hint = HINT);
SPMX_REGISTER_OP(log_softmax, "log_softmax", "x, axis: int = -1", .type = type_softmax,
                 .carry = spmx_carry_trailing, .expand = expand_softmax, .config = &logarithmic,
                 .summary = "The logarithm of softmax; stable for large values.",
                 .sparse_summary = FALLS_BACK, .fallback_hint = HINT);

SPMX_REGISTER_GRADIENT(softmax, "softmax",
                       "d_x = result * (d_result - reduce_sum(d_result * result, axis=axis, keepdims=true))");
SPMX_REGISTER_GRADIENT(log_softmax, "log_softmax",
                       "d_x = d_result - exp(result) * reduce_sum(d_result, axis=axis, keepdims=true)");
