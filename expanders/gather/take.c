/* take: a lookup in a tensor of any rank and dtype, along any axis. */
#include "expanders/gather/row_list.h"
#include "registry/gradient.h"

#include <string.h>

SPMX_BUILTIN(gather_take);

static spmx_status type_take(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type, *ids = &node->operands[1]->type;
    int axis = 0;
    SPMX_TRY(spmx_node_axis(node, "axis", x->rank, &axis));
    if ((ids->dtype != SPMX_I32 && ids->dtype != SPMX_I64) || ids->sparse)
        return spmx_fail(SPMX_INVALID, "the ids must be dense i32 or i64, not %s%s", spmx_type_text(ids).text,
                         ids->sparse ? "; to_dense(ids + pattern(ids)) - 1 pads sparse ones" : "");
    int most = SPMX_MAX_RANK - (int)spmx_max(x->rank - 1, 1);
    if (ids->rank > most)
        return spmx_fail(SPMX_INVALID, "the ids for %s may have rank %d at most, not %d",
                         spmx_type_text(x).text, most, ids->rank);
    *result =
        (spmx_type){x->dtype, x->sparse && x->rank == 2 && ids->rank == 1, x->rank - 1 + ids->rank, {0}};
    for (int d = 0; d < result->rank; d++)
        result->shape[d] = d < axis               ? x->shape[d]
                           : d < axis + ids->rank ? ids->shape[d - axis]
                                                  : x->shape[d - ids->rank + 1];
    return SPMX_OK;
}

/* The permutation that exchanges the first `first` dimensions with the `second` that follow them. */
static void exchange_runs(int first, int second, int rank, int64_t *perm) {
    for (int d = 0; d < rank; d++)
        perm[d] = d < second ? first + d : d < first + second ? d - second : d;
}

static spmx_status emit_exchanged(spmx_expansion *e, int first, int second, spmx_value **value) {
    int64_t perm[SPMX_MAX_RANK];
    int rank = (*value)->type.rank;
    exchange_runs(first, second, rank, perm);
    if (!first || !second)
        return SPMX_OK;
    return spmx_emit_op_with(e, "transpose", value, 1,
                             SPMX_ATTRIBUTES({"perm", SPMX_ATTRIBUTE_INTS, rank, .integers = perm}), value);
}

static spmx_status expand_take(spmx_expansion *e, spmx_value **result) {
    spmx_gathering g = {.table = e->operands[0], .ids = e->operands[1], .leading = e->operands[1]->type.rank};
    int axis = 0, rank = e->node->type.rank;
    SPMX_TRY(spmx_node_axis(e->node, "axis", g.table->type.rank, &axis));
    SPMX_TRY(emit_exchanged(e, axis, 1, &g.table));
    spmx_type type = g.type = g.ids->type;
    memcpy(type.shape + g.leading, g.table->type.shape + 1, (size_t)(rank - g.leading) * sizeof *type.shape);
    SPMX_TRY(spmx_emit_flat_rows(e, 1, &g.table));
    g.type.dtype = g.table->type.dtype;
    g.type.shape[g.type.rank++] = g.table->type.shape[1];
    g.wanted = axis == 0 && rank <= g.type.rank ? e->wanted : NULL;
    SPMX_TRY(spmx_plan_bags(e, &g));
    SPMX_TRY(spmx_new_value(e, &g.type, &g.layout, result));
    SPMX_TRY(spmx_emit_gathered(e, &g, NULL, result));
    if (rank != g.type.rank)
        SPMX_TRY(spmx_emit_op_with(
            e, "reshape", result, 1,
            SPMX_ATTRIBUTES({"shape", SPMX_ATTRIBUTE_INTS, rank, .integers = type.shape}), result));
    return emit_exchanged(e, g.leading, axis, result);
}

static spmx_letters carry_take(const spmx_node *node, int operand) {
    const spmx_type *x = &node->operands[0]->type;
    int axis = 0;
    if (spmx_node_axis(node, "axis", x->rank, &axis) != SPMX_OK)
        return (spmx_letters){0};
    return spmx_lookup_letters(x, &node->operands[1]->type, axis, false,
                               operand == SPMX_THE_RESULT ? SPMX_ROLE_ROWS : (spmx_lookup_role)operand);
}

SPMX_REGISTER_OP(
    take, "take", "x, ids, axis: int = 0", .type = type_take, .carry = carry_take, .expand = expand_take,
    .summary = "The slices of x that the ids name along an axis, as numpy.take gives them, for any dtype. Id "
               "-1 gives zeros, or empty strings.",
    .sparse_summary = "A sparse matrix with ids of rank 1 stays sparse. Others fall back to the dense form.");

static spmx_status exchanged(spmx_scope *scope, int first, int second, spmx_node **node) {
    int64_t perm[SPMX_MAX_RANK];
    exchange_runs(first, second, (*node)->type.rank, perm);
    spmx_scope_name(scope, "moved", *node);
    return first && second ? spmx_formula(scope, node, "transpose(moved, %s)",
                                          spmx_list_text(perm, (*node)->type.rank).text)
                           : SPMX_OK;
}

static spmx_status put_back(spmx_backward *b, spmx_node **gradient) {
    spmx_node *table = b->node->operands[0], *rows = b->cotangent;
    int axis = 0;
    SPMX_TRY(spmx_node_axis(b->node, "axis", table->type.rank, &axis));
    SPMX_TRY(exchanged(&b->scope, axis, 1, &table));
    SPMX_TRY(exchanged(&b->scope, axis, b->node->operands[1]->type.rank, &rows));
    spmx_scope_name(&b->scope, "table", table);
    spmx_scope_name(&b->scope, "rows", rows);
    if (rows->type.sparse)
        SPMX_TRY(spmx_formula(&b->scope, gradient,
                              "matmul(cast(_selection(ids, %" PRId64 "), \"%s\"), rows, transpose_a=true)",
                              table->type.shape[0], spmx_dtype_name(rows->type.dtype)));
    else
        SPMX_TRY(spmx_formula(&b->scope, gradient, "_table_gradient(table, rows, ids, use=\"lookup\")"));
    return exchanged(&b->scope, 1, axis, gradient);
}

SPMX_REGISTER_GRADIENT(take, "take", "", .rule = put_back);
