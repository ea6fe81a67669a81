/* The gradient by the weights of bags: for each id, the dot product of its row and its bag's cotangent. */
#include "expanders/gather/row_list.h"

SPMX_BUILTIN(gather_weight_gradient);

enum { NAMED_ROWS, COTANGENT, BAGS, WEIGHTS, DIVISORS };

/* A weight also changes its bag's divisor. The dot products have been divided by that already. */
static void count_divisor(const spmx_call *call, int64_t bag, bool root) {
    const spmx_bags *bags = call->in[BAGS]->values;
    const void *weights = call->in[WEIGHTS]->values;
    spmx_dtype dtype = call->out->dtype;
    void *dots = call->out->values;
    double divisor = spmx_load_real(dtype, call->in[DIVISORS]->values, bag), total = 0;
    for (int64_t i = bags->start[bag]; i < bags->start[bag + 1]; i++)
        if (spmx_id_at(bags->ids, bags->dtype, i) != SPMX_PADDING)
            total += spmx_load_real(dtype, weights, i) * spmx_load_real(dtype, dots, i);
    for (int64_t i = bags->start[bag]; i < bags->start[bag + 1] && divisor != 0; i++) {
        double slope = root ? spmx_load_real(dtype, weights, i) / divisor : 1;
        spmx_store_real(dtype, dots, i, spmx_load_real(dtype, dots, i) - slope * total / divisor);
    }
}

static spmx_status multiply_rows(spmx_call *call) {
    const spmx_bags *bags = call->in[BAGS]->values;
    const spmx_block *cotangent = call->in[COTANGENT];
    spmx_row_use use = *(const spmx_row_use *)call->params;
    int64_t count = call->out->count, width = cotangent->extent[cotangent->rank - 1];
    uint32_t *source = NULL;
    if (count == 0)
        return SPMX_OK;
    SPMX_TRY(spmx_check_local_rows(count));
    SPMX_TRY(SPMX_TAKE(call->scratch, source, count));
    for (int64_t i = 0; i < count; i++)
        source[i] = (uint32_t)i;
    call->kernels->sample[call->out->dtype](&(spmx_sample){.last = bags->count,
                                                           .start = bags->start,
                                                           .source = source,
                                                           .left = cotangent->values,
                                                           .right = call->in[NAMED_ROWS]->values,
                                                           .width = width,
                                                           .right_rows = count,
                                                           .values = call->out->values});
    for (int64_t bag = 0; bag < bags->count && use != SPMX_USE_SUM; bag++)
        count_divisor(call, bag, use == SPMX_USE_SQRTN);
    for (int64_t i = 0; i < count; i++)
        if (spmx_id_at(bags->ids, bags->dtype, i) == SPMX_PADDING)
            spmx_store_real(call->out->dtype, call->out->values, i, 0);
    call->flops = 2 * (double)count * (double)width;
    return SPMX_OK;
}

static spmx_status type_weight_gradient(const spmx_node *node, spmx_type *result) {
    *result = node->operands[3]->type;
    return SPMX_OK;
}

/* Where the table's columns are cut, so are the dot products, and the result is a pending sum. */
static spmx_status expand_weight_gradient(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"multiply rows by id", multiply_rows, 0};
    spmx_row_list list = spmx_row_list_of(e);
    spmx_value *in[DIVISORS + 1] = {0};
    spmx_gathering g;
    const spmx_layout columns = spmx_is_quantized(list.table->type.dtype, e->node->type.dtype)
                                    ? (spmx_layout){0}
                                    : list.table->layout;
    SPMX_TRY(spmx_lay_out_list(e, &list, &columns, &g));
    SPMX_TRY(spmx_emit_rows_by_id(e, &list, &columns, &g, &in[NAMED_ROWS]));
    SPMX_TRY(spmx_undo_combiner(e, &g, list.use, &list.rows));
    in[COTANGENT] = list.rows;
    in[BAGS] = g.bags;
    in[WEIGHTS] = g.weights;
    if (list.use != SPMX_USE_SUM)
        SPMX_TRY(spmx_emit_divisors(e, &g, list.use, &in[DIVISORS]));
    SPMX_TRY(spmx_new_like(e, g.weights, g.type.dtype, result));
    (*result)->layout.partial = spmx_split_axes(&columns.dim[1]);
    return spmx_emit(e, &kind, &list.use, sizeof list.use, in, in[DIVISORS] ? DIVISORS + 1 : WEIGHTS, result);
}

static spmx_letters carry_weight_gradient(const spmx_node *node, int operand) {
    return spmx_row_list_letters(node->operands, spmx_use_named(spmx_node_attribute(node, "use")),
                                 operand == SPMX_THE_RESULT ? node->operand_count - 1 : operand);
}

/* The operands are those of `.table_gradient`, but the table may also be one of 8-bit rows. */
SPMX_REGISTER_OP(weight_gradient, ".weight_gradient", "table, rows, ids, weights, use: str",
                 .type = type_weight_gradient, .carry = carry_weight_gradient,
                 .expand = expand_weight_gradient);
SPMX_REGISTER_SPARSE(dot_rows_by_id, ".weight_gradient", expand_weight_gradient, .priority = 0);
