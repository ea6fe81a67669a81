/* Element-wise ops broadcast their operands themselves, so a broadcast_to before one need not be written out.
 * A backward pass has one after each sum. */
#include "expanders/dense/elementwise.h"
#include "registry/formula.h"

SPMX_BUILTIN(rewrites_broadcasts);

static spmx_node *before_broadcast(spmx_node *node) {
    while (spmx_node_is(node, "broadcast_to") && !node->type.sparse && !spmx_node_has_sparse_operand(node))
        node = node->operands[0];
    return node;
}

/* A copy of the node that reads what its operands were broadcast from. Its shape may be smaller. */
static spmx_status narrow_op(spmx_pool *pool, const spmx_node *node, spmx_node **made) {
    SPMX_TRY(spmx_pool_copy(pool, made, node, sizeof *node));
    SPMX_TRY(spmx_pool_take(pool, &(*made)->operands, node->operand_count, sizeof(spmx_node *)));
    for (int i = 0; i < node->operand_count; i++)
        (*made)->operands[i] = before_broadcast(node->operands[i]);
    return node->op->type(*made, &(*made)->type);
}

/* add_n does not broadcast, so it becomes additions in the same order. */
static spmx_status narrow_sum(spmx_pool *pool, const spmx_node *node, spmx_node **made) {
    *made = before_broadcast(node->operands[0]);
    for (int i = 1; i < node->operand_count; i++) {
        spmx_node *terms[] = {*made, before_broadcast(node->operands[i])};
        SPMX_TRY(spmx_make_node(pool, "add", terms, 2, SPMX_NO_ATTRIBUTES, node->line, made));
    }
    return SPMX_OK;
}

static spmx_status delay_broadcast(spmx_pool *pool, spmx_node *node) {
    spmx_node *made = NULL;
    spmx_status status =
        spmx_node_is(node, "add_n") ? narrow_sum(pool, node, &made) : narrow_op(pool, node, &made);
    if (status != SPMX_OK) /* An op may refuse a number that it takes as a tensor, and then stays as it is. */
        return status == SPMX_INVALID ? SPMX_OK : status;
    if (spmx_same_type(&made->type, &node->type))
        node->replacement = made;
    if (node->replacement || spmx_node_has_sparse_operand(node))
        return SPMX_OK;
    spmx_scope scope = {.pool = pool, .origin = node};
    spmx_scope_name(&scope, "x", made);
    return spmx_formula(&scope, &node->replacement, "broadcast_to(x, %s)",
                        spmx_list_text(node->type.shape, node->type.rank).text);
}

/* An op that can fail stays as it is: a broadcast to an empty shape may hide the element at fault. */
static bool reads_broadcast(const spmx_node *node) {
    bool found = false;
    for (int i = 0; i < node->operand_count; i++)
        found |= before_broadcast(node->operands[i]) != node->operands[i];
    if (!found || node->kind != SPMX_NODE_OP)
        return false;
    if (spmx_node_is(node, "add_n"))
        return !spmx_node_has_sparse_operand(node);
    return node->op->expand == spmx_expand_elementwise && !spmx_operation_can_fail(spmx_operation_of(node));
}

static spmx_status delay_broadcasts(spmx_nodes *nodes, spmx_node *none) {
    (void)none;
    for (int n = 0; n < nodes->count; n++) {
        spmx_node_refresh(nodes->order[n]);
        if (reads_broadcast(nodes->order[n]))
            SPMX_TRY(delay_broadcast(nodes->pool, nodes->order[n]));
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(delay_broadcasts, NULL, delay_broadcasts, .priority = 992,
                      .summary = "Element-wise ops read what a broadcast_to would copy, without the copies.");
