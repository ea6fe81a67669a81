/* What several rewrites ask of nodes. */
#ifndef SPMX_EXPANDERS_REWRITES_NODES_H
#define SPMX_EXPANDERS_REWRITES_NODES_H

#include "expanders/dense/elementwise.h"
#include "registry/formula.h"

/* Whether the node is one element-wise op, with any operands. */
bool spmx_is_elementwise(const spmx_node *node);
/* Whether it is a sparse result of one that has an entry only where all its sparse operands do, as in `mul`.
 */
bool spmx_intersects(const spmx_node *node);
/* Whether its result has the pattern of its sparse operands, provided that they all have the same. */
bool spmx_keeps_pattern(const spmx_node *node);
/* Whether it is sparse and known to store ones only, so that multiplying by it changes no value. */
bool spmx_stores_ones(const spmx_node *node);
/* Whether it is the gradient of an SpMM by the dense factor. */
bool spmx_is_product_gradient(const spmx_node *node);
/* Whether its op is one of `names`, which ends in NULL. */
bool spmx_node_is_any(const spmx_node *node, const char *const *names);
#define SPMX_NODE_IS_ANY(node, ...) spmx_node_is_any(node, (const char *const[]){__VA_ARGS__, NULL})

/* A copy with an array of operands of its own, and no replacement. */
spmx_status spmx_copy_node(spmx_pool *pool, const spmx_node *node, spmx_node **copy);

/* Makes an array that says, by node, whether its pattern comes from a product of two sparse matrices, and so
 * may be far larger than theirs. */
spmx_status spmx_find_sparse_products(const spmx_nodes *nodes, bool **found);

/* spmx_formula, in which `x` and `y` name those nodes; `y` may be NULL. */
#define SPMX_REWRITE(pool, origin, x, y, made, ...)                                                          \
    spmx_formula(&(spmx_scope){pool, origin, 2, {{"x", .node = (x)}, {"y", .node = (y)}}}, made, __VA_ARGS__)

#endif
