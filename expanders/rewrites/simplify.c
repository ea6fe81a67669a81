/* Rewrites that hold for any op. */
#include "registry/registry.h"

#include <string.h>
#include <xxhash.h>

SPMX_BUILTIN(rewrites_simplify);

static spmx_status drop_dead_code(spmx_nodes *nodes, spmx_node *none) {
    (void)none;
    return spmx_nodes_settle(nodes);
}

SPMX_REGISTER_REWRITE(dead_code, NULL, drop_dead_code, .priority = 1000,
                      .summary = "Drops what no output or update needs.");

/* Only marks the nodes that depend on constants alone. Later rewrites do not fuse those with others, and the
 * plan runs their steps once. */
static spmx_status fold_constants(spmx_nodes *nodes, spmx_node *none) {
    (void)none;
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n];
        if (node->kind == SPMX_NODE_DECLARED)
            continue;
        node->constant = !spmx_node_varies(node);
        for (int i = 0; i < node->operand_count; i++)
            node->constant &= node->operands[i]->constant;
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(constant_folding, NULL, fold_constants, .priority = 990,
                      .summary = "Sets apart what depends on constants alone, to be computed once.");

static bool computes_the_same(const spmx_node *a, const spmx_node *b) {
    return a->operand_count == b->operand_count && spmx_node_alike(a, b) && !spmx_node_is_stateful(a) &&
           (!a->operand_count ||
            memcmp(a->operands, b->operands, (size_t)a->operand_count * sizeof(spmx_node *)) == 0);
}

static spmx_status merge_common(spmx_nodes *nodes, spmx_node *none) {
    (void)none;
    uint64_t size = 2 * (uint64_t)nodes->count + 1;
    spmx_node **table = NULL;
    SPMX_TRY(spmx_allocate_zeros(&table, (int64_t)size, sizeof(spmx_node *)));
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n];
        spmx_node_refresh(node);
        size_t bytes = (size_t)node->operand_count * sizeof(spmx_node *);
        uint64_t at = XXH3_64bits_withSeed(node->operands, bytes, spmx_node_hash(node)) % size;
        while (table[at] && !computes_the_same(table[at], node))
            at = (at + 1) % size;
        if (table[at])
            node->replacement = table[at];
        else
            table[at] = node;
    }
    spmx_free(table);
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(common_subexpressions, NULL, merge_common, .priority = 980,
                      .summary = "Computes equal expressions once.");
