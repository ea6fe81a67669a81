/* The gradient by the table of a lookup, of bags or of an SpMM: the transpose of that op. */
#include "expanders/gather/product_gradient.h"
#include "expanders/gather/sparse_table.h"

SPMX_BUILTIN(gather_table_gradient);

static spmx_status type_table_gradient(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->dtype = node->operands[1]->type.dtype;
    result->sparse &= result->rank == 2;
    return SPMX_OK;
}

spmx_status spmx_emit_table_gradient(spmx_expansion *e, const spmx_row_list *list, const spmx_type *like,
                                     spmx_value **result) {
    spmx_gathering g = {.table = list->table};
    spmx_scatter scatter;
    SPMX_TRY(list->use == SPMX_USE_MAX ? spmx_join_lists(e, list, 1, list->table, false, &g.halo, &scatter)
                                       : spmx_find_forward_plan(e, list, &g, &scatter));
    spmx_type type = g.table->type;
    spmx_layout layout = g.table->layout;
    type.dtype = list->rows->type.dtype;
    layout.partial = spmx_partial_axes(&g);
    SPMX_TRY(spmx_emit_reverse(e, &g.halo, SPMX_EVERY_ROW, &scatter));
    SPMX_TRY(spmx_emit_arrivals(e, &g.halo, &scatter));
    SPMX_TRY(spmx_new_value(e, &type, &layout, result));
    SPMX_TRY(spmx_emit_every_row(e, &scatter, result));
    if (spmx_same_shape(&type, like))
        return SPMX_OK;
    return spmx_emit_op_with(
        e, "reshape", result, 1,
        SPMX_ATTRIBUTES({"shape", SPMX_ATTRIBUTE_INTS, like->rank, .integers = like->shape}), result);
}

static spmx_status expand_table_gradient(spmx_expansion *e, spmx_value **result) {
    spmx_row_list list = spmx_row_list_of(e);
    if (e->node->type.sparse)
        return spmx_emit_sparse_table_gradient(e, &list, result);
    if (list.table->type.sparse)
        SPMX_TRY(spmx_emit_op(e, "to_dense", &list.table, 1, NULL, &list.table));
    return spmx_emit_table_gradient(e, &list, &e->node->type, result);
}

static spmx_letters carry_table_gradient(const spmx_node *node, int operand) {
    return spmx_row_list_letters(node->operands, spmx_use_named(spmx_node_attribute(node, "use")),
                                 operand == SPMX_THE_RESULT ? 0 : operand);
}

/* `rows` is the cotangent of an op that read `table` by `ids` and `weights`, in the spmx_row_use `use`. */
SPMX_REGISTER_OP(table_gradient, ".table_gradient", "table, rows, ids, weights?, use: str",
                 .type = type_table_gradient, .carry = carry_table_gradient, .expand = expand_table_gradient);
SPMX_REGISTER_SPARSE(reverse_gather, ".table_gradient", expand_table_gradient, .priority = 0);

/* The transpose of a transpose is the forward op. */
static spmx_status gather_again(spmx_backward *b, spmx_node **gradient) {
    spmx_row_use use = spmx_use_named(spmx_node_attribute(b->node, "use"));
    spmx_node *product = NULL;
    if (use == SPMX_USE_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "the combiner \"max\" has no second derivative");
    if (use == SPMX_USE_LOOKUP)
        return spmx_formula(&b->scope, gradient, "take(d_result, ids)");
    if (use != SPMX_USE_PRODUCT)
        return spmx_formula(&b->scope, gradient,
                            b->operand == 1 ? "embedding_bag(d_result, ids, weights, combiner=use)"
                                            : "_weight_gradient(d_result, rows, ids, weights, use=use)");
    SPMX_TRY(spmx_formula(&b->scope, &product, "ids @ d_result"));
    *gradient = product;
    return b->operand == 1 ? SPMX_OK
                           : spmx_product_gradient(b->scope.pool, product, 0, b->node->operands[1], gradient);
}

SPMX_REGISTER_GRADIENT(table_gradient, ".table_gradient", "d_table = 0", .rule = gather_again);
