/* Nodes that hold a chain of element-wise ops: `.chain`, and `.map_entries`, which runs one under a mask. */
#ifndef SPMX_EXPANDERS_REWRITES_CHAINS_H
#define SPMX_EXPANDERS_REWRITES_CHAINS_H

#include "expanders/dense/elementwise.h"

static inline const spmx_chain *spmx_stored_chain(const spmx_node *node) {
    return (const void *)node->attributes[0].value.text;
}

/* A node that computes `chain` from `inputs`, in place of `like`. With a `mask` it has that one's shape and
 * pattern. */
spmx_status spmx_chain_node(spmx_pool *pool, const spmx_node *like, const spmx_chain *chain,
                            spmx_node *const *inputs, spmx_node *mask, spmx_node **made);
/* The type rule of both ops, which refuses: only the call above makes them. */
spmx_status spmx_type_chain(const spmx_node *node, spmx_type *result);

#endif
