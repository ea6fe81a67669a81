#include "expanders/rewrites/nodes.h"

#include <string.h>

bool spmx_is_elementwise(const spmx_node *node) {
    return node->kind == SPMX_NODE_OP &&
           (node->op->expand == spmx_expand_elementwise || spmx_node_is(node, "add_n"));
}

bool spmx_intersects(const spmx_node *node) {
    if (!node->type.sparse || !spmx_is_elementwise(node))
        return false;
    spmx_sparsity rule = ((const spmx_elementwise *)node->op->config)->sparse;
    return rule == SPMX_SPARSE_IF_ANY || rule == SPMX_SPARSE_IF_FIRST;
}

bool spmx_keeps_pattern(const spmx_node *node) {
    return node->type.sparse && (spmx_is_elementwise(node) ||
                                 SPMX_NODE_IS_ANY(node, "pattern", "zeros_like", "dropout", "sparse_softmax",
                                                  ".softmax_gradient", ".row_sums"));
}

bool spmx_stores_ones(const spmx_node *node) {
    while (node->type.sparse && SPMX_NODE_IS_ANY(node, "broadcast_to", "transpose", "cast"))
        node = node->operands[0];
    return node->type.sparse && spmx_node_is(node, "pattern");
}

bool spmx_is_product_gradient(const spmx_node *node) {
    return spmx_node_is(node, ".table_gradient") &&
           strcmp(spmx_node_attribute(node, "use")->text, "product") == 0;
}

bool spmx_node_is_any(const spmx_node *node, const char *const *names) {
    while (*names && !spmx_node_is(node, *names))
        names++;
    return *names != NULL;
}

spmx_status spmx_copy_node(spmx_pool *pool, const spmx_node *node, spmx_node **copy) {
    SPMX_TRY(spmx_pool_copy(pool, copy, node, sizeof *node));
    (*copy)->replacement = NULL;
    return spmx_pool_copy(pool, &(*copy)->operands, node->operands,
                          (size_t)node->operand_count * sizeof(spmx_node *));
}

spmx_status spmx_find_sparse_products(const spmx_nodes *nodes, bool **found) {
    SPMX_TRY(SPMX_POOL_NEW(nodes->pool, *found, nodes->count));
    for (int n = 0; n < nodes->count; n++) {
        const spmx_node *node = nodes->order[n];
        bool any = false, all = true;
        if (!node->type.sparse)
            continue;
        for (int i = 0; i < node->operand_count; i++) {
            any |= (*found)[node->operands[i]->index];
            all &= (*found)[node->operands[i]->index] || !node->operands[i]->type.sparse;
        }
        if (node->kind == SPMX_NODE_LAYOUT || spmx_is_elementwise(node) ||
            SPMX_NODE_IS_ANY(node, "transpose", "pattern", "dropout"))
            (*found)[n] = spmx_intersects(node) ? all : any;
        else
            (*found)[n] = spmx_node_is(node, "matmul");
    }
    return SPMX_OK;
}
