#include "expanders/rewrites/mask_facts.h"

static double elements_of(const spmx_node *node) {
    return spmx_type_dense_bytes(&node->type) / (double)spmx_dtype_size(node->type.dtype);
}

static bool is_product(const spmx_node *node) {
    return spmx_node_is(node, "matmul") ||
           (spmx_node_is(node, "einsum") && node->operand_count == 2 && !spmx_node_has_sparse_operand(node));
}

static bool is_inflated(const spmx_mask_facts *facts, const spmx_node *node) {
    bool inherits = false, grows = true;
    for (int i = 0; i < node->operand_count; i++) {
        const spmx_node *operand = node->operands[i];
        inherits |= operand->type.sparse || facts[operand->index].inflated;
        grows &= elements_of(node) > elements_of(operand);
    }
    return node->type.sparse || grows || (inherits && !is_product(node));
}

static bool passes_dense_masks(const spmx_node *node) {
    if (node->type.dtype >= SPMX_STR)
        return false;
    return node->kind == SPMX_NODE_LAYOUT ||
           (spmx_is_elementwise(node) && node->operand_count <= SPMX_CHAIN_INPUTS) ||
           SPMX_NODE_IS_ANY(node, "transpose", "broadcast_to", "to_dense", ".spread", "dropout") ||
           is_product(node);
}

static spmx_node *pattern_of(const spmx_mask_facts *facts, spmx_node *node) {
    spmx_node *pattern = NULL;
    if (spmx_node_is(node, ".at_entries") ||
        (spmx_node_is(node, "sampled_matmul") &&
         !(node->operands[1]->type.sparse && node->operands[2]->type.sparse)))
        pattern = facts[node->operands[0]->index].pattern;
    if (!spmx_keeps_pattern(node))
        return pattern ? pattern : node;
    for (int i = 0; i < node->operand_count; i++) {
        spmx_node *own = facts[node->operands[i]->index].pattern;
        if (own && pattern && own != pattern)
            return node;
        pattern = own ? own : pattern;
    }
    return pattern;
}

/* Of two sparse operands, the mask is one that is no product. */
static int mask_of(const bool *of_product, const spmx_node *node) {
    if (spmx_node_is(node, ".at_entries"))
        return 0;
    if (!spmx_intersects(node))
        return -1;
    const spmx_node *a = node->operands[0], *b = node->operands[1];
    return !a->type.sparse || (b->type.sparse && of_product[a->index] && !of_product[b->index]);
}

/* Going from the outputs, marks the operands that a node reads all of. A node that is under a mask is no mask
 * itself: the outer one passes through it. */
static void find_whole(const spmx_nodes *nodes, spmx_mask_facts *facts) {
    for (int r = 0; r < nodes->root_count; r++)
        facts[nodes->roots[r]->index].whole = true;
    for (int n = nodes->count - 1; n >= 0; n--) {
        const spmx_node *node = nodes->order[n];
        spmx_mask_facts *own = &facts[n];
        own->whole |= !own->passes;
        own->mask = own->whole ? own->mask : -1;
        for (int i = 0; i < node->operand_count; i++)
            facts[node->operands[i]->index].whole |=
                own->mask >= 0 ? i == own->mask : own->whole || is_product(node);
    }
}

spmx_status spmx_find_mask_facts(const spmx_nodes *nodes, spmx_mask_facts **facts) {
    bool *of_product = NULL;
    SPMX_TRY(spmx_find_sparse_products(nodes, &of_product));
    SPMX_TRY(SPMX_POOL_NEW(nodes->pool, *facts, nodes->count));
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n];
        spmx_mask_facts *own = &(*facts)[n];
        own->passes = node->type.sparse ? of_product[n] : passes_dense_masks(node);
        own->inflated = own->passes && is_inflated(*facts, node);
        own->mask = mask_of(of_product, node);
        own->pattern = node->type.sparse ? pattern_of(*facts, node) : NULL;
    }
    find_whole(nodes, *facts);
    return SPMX_OK;
}
