/* Nodes of element-wise ops, as operations and chains. */
#ifndef SPMX_EXPANDERS_DENSE_ELEMENTWISE_H
#define SPMX_EXPANDERS_DENSE_ELEMENTWISE_H

#include "expanders/dense/fused_map.h"

/* What a node of an element-wise op does to each element; for add_n, to each pair. */
spmx_operation spmx_operation_of(const spmx_node *node);

/* Whether the node is an element-wise op on dense operands, and if so the chain that it is. */
bool spmx_chain_of_node(const spmx_node *node, spmx_chain *chain);
/* The same, also of a node that is several such ops fused. */
bool spmx_is_dense_elementwise(const spmx_node *node);
/* Lays out the node's operands, and runs `chain` on them. */
spmx_status spmx_expand_chain(spmx_expansion *e, const spmx_chain *chain, spmx_value **result);

#endif
