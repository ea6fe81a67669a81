/* Element-wise ops with sparse operands. The operands are first brought onto one pattern, so that the op
 * itself runs on plain arrays of values. */
#include "expanders/dense/elementwise.h"
#include "expanders/rewrites/nodes.h"
#include "expanders/sparse/at_entries.h"
#include "expanders/sparse/merge.h"

SPMX_BUILTIN(sparse_elementwise);

static spmx_elements elements_of(const spmx_block *block) {
    return (spmx_elements){block->values, !block->sparse};
}

/* The inputs have the output's pattern, or are single numbers. */
static spmx_status operate(spmx_call *call) {
    return spmx_operation_apply(call, *(const spmx_operation *)call->params, call->out->values,
                                elements_of(call->in[0]), elements_of(call->in[call->input_count - 1]),
                                call->out->count);
}

static spmx_status emit_operation(spmx_expansion *e, spmx_value *const *operands, int count,
                                  spmx_value **result) {
    static const spmx_step_kind kind = {"map entries", operate, SPMX_SHARED};
    spmx_operation operation = spmx_operation_of(e->node);
    SPMX_TRY(spmx_new_like(e, operands[operands[0]->type.sparse ? 0 : 1], e->node->type.dtype, result));
    return spmx_emit(e, &kind, &operation, sizeof operation, operands, count, result);
}

static spmx_status expand_unary(spmx_expansion *e, spmx_value **result) {
    *result = e->operands[0];
    if (spmx_node_is(e->node, "cast") && (*result)->type.dtype == e->node->type.dtype)
        return SPMX_OK;
    return emit_operation(e, e->operands, 1, result);
}

static spmx_status expand_zeros(spmx_expansion *e, spmx_value **result) {
    return spmx_emit_filled(e, e->operands[0], 0, result);
}

static spmx_status align_operands(spmx_expansion *e) {
    int count = e->node->operand_count;
    spmx_factor_map *maps = NULL, result_map = spmx_factors_except(0);
    spmx_layout layout;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, maps, count));
    for (int i = 0; i < count; i++)
        maps[i] = spmx_broadcast_factors(&e->operands[i]->type, &e->node->type);
    return spmx_align(e, e->operands, maps, count, &e->node->type, &result_map, &layout);
}

/* One operand is sparse, like the result. The other is read where that has entries. */
static spmx_status expand_with_dense(spmx_expansion *e, spmx_value **result) {
    spmx_value **sparse = &e->operands[!e->operands[0]->type.sparse];
    spmx_value **dense = &e->operands[e->operands[0]->type.sparse];
    if (!e->node->type.sparse || (*dense)->type.sparse || !spmx_same_shape(&(*sparse)->type, &e->node->type))
        return SPMX_DECLINED;
    if (spmx_product((*dense)->type.shape, (*dense)->type.rank) == 1) {
        SPMX_TRY(spmx_relayout(e, dense, &(spmx_layout){0}));
        return emit_operation(e, e->operands, 2, result);
    }
    SPMX_TRY(align_operands(e));
    SPMX_TRY(spmx_emit_sampled(e, *sparse, dense));
    return emit_operation(e, e->operands, 2, result);
}

/* Of a product, the operand that the other leaves as it is. Else -1. */
static int unchanged_factor(const spmx_node *node) {
    for (int i = 0; i < 2 && spmx_node_is(node, "mul"); i++)
        if (spmx_stores_ones(node->operands[!i]))
            return i;
    return -1;
}

static spmx_status expand_all_sparse(spmx_expansion *e, spmx_value **result) {
    for (int i = 0; i < e->node->operand_count; i++)
        if (!spmx_same_type(&e->operands[i]->type, &e->node->type) || !e->node->type.sparse)
            return SPMX_DECLINED;
    if (e->node->operand_count > 2)
        SPMX_TRY(align_operands(e));
    *result = e->operands[0];
    for (int i = 1; i < e->node->operand_count; i++) {
        spmx_value *pair[] = {*result, e->operands[i]};
        SPMX_TRY(spmx_emit_merge(e, *(const spmx_merge *)e->config, pair));
        int unchanged = unchanged_factor(e->node);
        if (unchanged >= 0)
            *result = pair[unchanged];
        else
            SPMX_TRY(emit_operation(e, pair, 2, result));
    }
    return SPMX_OK;
}

/* A sum with a dense operand is dense, and at least as large as the dense forms of the others. */
static spmx_status expand_dense_sum(spmx_expansion *e, spmx_value **result) {
    bool mixed = false;
    for (int i = 0; i < e->node->operand_count; i++)
        mixed |= !e->operands[i]->type.sparse;
    if (!mixed)
        return SPMX_DECLINED;
    SPMX_TRY(spmx_refuse_to_fill_in(e->node));
    SPMX_TRY(align_operands(e));
    for (int i = 0; i < e->node->operand_count; i++)
        if (e->operands[i]->type.sparse)
            SPMX_TRY(spmx_emit_dense_form(e, &e->operands[i]));
    return spmx_emit_op_with(e, e->node->op->name, e->operands, e->node->operand_count, SPMX_NO_ATTRIBUTES,
                             result);
}

static const spmx_merge either = SPMX_UNION, both = SPMX_INTERSECTION;

SPMX_REGISTER_SPARSE(neg_entries, "neg", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(relu_entries, "relu", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(sqrt_entries, "sqrt", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(abs_entries, "abs", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(floor_entries, "floor", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(tanh_entries, "tanh", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(log1p_entries, "log1p", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(elu_entries, "elu", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(leaky_relu_entries, "leaky_relu", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(sign_entries, ".sign", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(elu_slope_entries, ".elu_slope", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(leaky_slope_entries, ".leaky_slope", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(add_to_entries, ".add_to_entries", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(cast_entries, "cast", expand_unary, .priority = 0);
SPMX_REGISTER_SPARSE(zeros_on_pattern, "zeros_like", expand_zeros, .priority = 0);
SPMX_REGISTER_SPARSE(add_on_union, "add", expand_all_sparse, .config = &either);
SPMX_REGISTER_SPARSE(sub_on_union, "sub", expand_all_sparse, .config = &either);
SPMX_REGISTER_SPARSE(add_n_on_union, "add_n", expand_all_sparse, .config = &either);
SPMX_REGISTER_SPARSE(mul_on_intersection, "mul", expand_all_sparse, .config = &both);
SPMX_REGISTER_SPARSE(div_on_intersection, ".div_entries", expand_all_sparse, .config = &both);
SPMX_REGISTER_SPARSE(if_positive_on_intersection, ".if_positive", expand_all_sparse, .config = &both);
SPMX_REGISTER_SPARSE(add_to_dense, "add", expand_dense_sum, .priority = -1);
SPMX_REGISTER_SPARSE(sub_with_dense, "sub", expand_dense_sum, .priority = -1);
SPMX_REGISTER_SPARSE(add_n_to_dense, "add_n", expand_dense_sum, .priority = -1);
SPMX_REGISTER_SPARSE(mul_by_dense, "mul", expand_with_dense, .priority = -1);
SPMX_REGISTER_SPARSE(div_by_dense, "div", expand_with_dense, .priority = -1);
SPMX_REGISTER_SPARSE(floormod_by_dense, "floormod", expand_with_dense, .priority = -1);
SPMX_REGISTER_SPARSE(div_entries_with_dense, ".div_entries", expand_with_dense, .priority = -1);
SPMX_REGISTER_SPARSE(if_positive_with_dense, ".if_positive", expand_with_dense, .priority = -1);
