/* The ops that runtime/carry_orders.c puts where an order begins or ends. They name orders by their numbers
 * in the plan. */
#include "expanders/gather/reorder.h"

#include "kernels/segments.h"
#include "mesh/order.h"

SPMX_BUILTIN(gather_reorder);

spmx_status spmx_reordered_layout(spmx_expansion *e, const spmx_ordering *ordering, bool to_inner,
                                  spmx_layout *layout) {
    *layout = spmx_layout_outer(ordering, layout);
    return to_inner ? spmx_layout_inner(e->mesh, ordering, layout, e->pool) : SPMX_OK;
}

spmx_status spmx_emit_reorder(spmx_expansion *e, const spmx_ordering *ordering, bool to_inner,
                              spmx_value **x) {
    SPMX_TRY(spmx_keep_layout(e, x));
    spmx_layout layout = (*x)->layout;
    SPMX_TRY(spmx_reordered_layout(e, ordering, to_inner, &layout));
    if ((*x)->type.sparse)
        SPMX_TRY(spmx_emit_reordered_entries(e, ordering, to_inner, x));
    for (int d = 0; d < (*x)->type.rank && !(*x)->type.sparse; d++) {
        spmx_value *ids = NULL;
        if (!ordering->of[d])
            continue;
        SPMX_TRY(spmx_emit_order(e, ordering->of[d], !to_inner, &ids));
        SPMX_TRY(spmx_relayout(e, &ids, &(spmx_layout){.dim = {layout.dim[d]}}));
        SPMX_TRY(spmx_emit_op_with(e, "take", SPMX_INPUTS(*x, ids),
                                   SPMX_ATTRIBUTES({"axis", SPMX_ATTRIBUTE_INT, .integer = d}), x));
    }
    return spmx_relayout(e, x, &layout);
}

static spmx_status type_reorder(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    return SPMX_OK;
}

static spmx_status expand_reorder(spmx_expansion *e, spmx_value **result) {
    const spmx_literal *numbers = spmx_node_attribute(e->node, "orders");
    bool to_inner = spmx_node_attribute(e->node, "to_inner")->integer;
    spmx_ordering ordering = {0};
    for (int d = 0; d < numbers->count; d++)
        ordering.of[d] = numbers->items[d].integer < 0 ? NULL : e->plan->orders[numbers->items[d].integer];
    spmx_label_add(&e->reason, to_inner ? "into the inner order" : "back to the caller's order");
    *result = e->operands[0];
    return spmx_emit_reorder(e, &ordering, to_inner, result);
}

/* `orders` has one for each dimension, or -1. */
SPMX_REGISTER_OP(reorder, ".reorder", "x, orders: ints, to_inner: bool", .type = type_reorder,
                 .expand = expand_reorder);
SPMX_REGISTER_SPARSE(reorder_entries, ".reorder", expand_reorder, .priority = 0);

static spmx_status type_inner_ids(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->dtype = SPMX_I64;
    return SPMX_OK;
}

/* Inputs: the ids that were looked up, and the given ones. */
static spmx_status restore_padding(spmx_call *call) {
    for (int64_t i = 0; i < call->out->count; i++)
        if (spmx_id_at(call->in[1]->values, call->in[1]->dtype, i) == SPMX_PADDING)
            ((int64_t *)call->out->values)[i] = SPMX_PADDING;
    return SPMX_OK;
}

static spmx_status expand_inner_ids(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"restore padding", restore_padding, SPMX_SHARED | SPMX_UPDATES};
    spmx_value *table = NULL, *ids = e->operands[0], *found = NULL;
    SPMX_TRY(
        spmx_emit_order(e, e->plan->orders[spmx_node_attribute(e->node, "order")->integer], true, &table));
    SPMX_TRY(spmx_keep_layout(e, &ids));
    SPMX_TRY(spmx_emit_op_with(e, "take", SPMX_INPUTS(table, ids), SPMX_NO_ATTRIBUTES, &found));
    SPMX_TRY(spmx_relayout(e, &found, &ids->layout));
    SPMX_TRY(spmx_new_like(e, found, SPMX_I64, result));
    spmx_label_add(&e->reason, "translates the ids into the inner order");
    return SPMX_EMIT_PLAIN(e, &kind, result, found, ids);
}

SPMX_REGISTER_OP(inner_ids, ".inner_ids", "ids, order: int", .type = type_inner_ids,
                 .expand = expand_inner_ids);
