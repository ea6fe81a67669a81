/* dropout(x, rate). Its gradient is a call with the same stream, so no mask is stored. */
#include "expanders/dense/dense.h"
#include "expanders/random/draw.h"

#include <math.h>

SPMX_BUILTIN(random_dropout);

static double rate_of(const spmx_node *node) {
    return spmx_node_attribute(node, "rate")->real;
}

static spmx_status type_dropout(const spmx_node *node, spmx_type *result) {
    SPMX_TRY(spmx_check_computes(node, true));
    *result = node->operands[0]->type;
    return rate_of(node) >= 0 && rate_of(node) <= 1
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID, "the rate must be from 0 to 1, not %g", rate_of(node));
}

static spmx_status expand_dropout(spmx_expansion *e, spmx_value **result) {
    double rate = rate_of(e->node);
    spmx_factor_map map = spmx_factors_except(0);
    if (rate == 1)
        return spmx_emit_op(e, "zeros_like", e->operands, 1, NULL, result);
    if (e->operands[0]->type.sparse)
        SPMX_TRY(spmx_new_like(e, e->operands[0], e->node->type.dtype, result));
    else
        SPMX_TRY(spmx_lay_out(e, &map, &map, result));
    spmx_random how = {SPMX_DROPOUT, .threshold = (int32_t)floor(rate * 0x1p31), .scale = 1 / (1 - rate)};
    return spmx_emit_draw(e, how, e->operands[0], result);
}

static spmx_status drop_nothing(spmx_nodes *nodes, spmx_node *node) {
    (void)nodes;
    spmx_node_refresh(node);
    if (rate_of(node) == 0)
        node->replacement = node->operands[0];
    return SPMX_OK;
}

SPMX_REGISTER_OP(dropout, "dropout", "x, rate: real", .type = type_dropout, .expand = expand_dropout,
                 .random = true, .carry = spmx_carry_trailing,
                 .summary = "Zeroes each element with the chance `rate`, and divides the rest by 1 - rate.",
                 .sparse_summary = "Keeps the pattern, and gives the values of the dense form.");
SPMX_REGISTER_SPARSE(dropout_entries, "dropout", expand_dropout, .priority = 0);
SPMX_REGISTER_GRADIENT(dropout, "dropout", "d_x = dropout(d_result, rate)");
/* This comes before constants are set apart, so that a constant operand stays one. */
SPMX_REGISTER_REWRITE(no_dropout, "dropout", drop_nothing, .priority = 995,
                      .summary = "Removes a dropout whose rate is 0.");
