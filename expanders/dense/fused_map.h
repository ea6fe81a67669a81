/* Steps that run chains. */
#ifndef SPMX_EXPANDERS_DENSE_FUSED_MAP_H
#define SPMX_EXPANDERS_DENSE_FUSED_MAP_H

#include "expanders/dense/elementwise.h"

static inline bool spmx_operation_is_binary(spmx_operation operation) {
    return operation.code >= SPMX_ADD && operation.code < SPMX_OPERATOR_COUNT;
}

/* Whether some data makes it fail. Such an operation stays a chain of its own. */
bool spmx_operation_can_fail(spmx_operation operation);
/* The operation on input 0, or on inputs 0 and 1. */
spmx_chain spmx_chain_of(spmx_operation operation);

/* Makes `*result` from `inputs`, which are arrays with the given strides along its `extent`; a stride of 0
 * broadcasts. */
spmx_status spmx_emit_sweep(spmx_expansion *e, spmx_sweep *sweep, spmx_value *const *inputs,
                            spmx_value **result);
/* The same for tensors that broadcast to `*result` and are laid out to match. Where `finished` is not -1,
 * nothing else reads that input, and the step that makes it runs the chain if it can. */
spmx_status spmx_emit_chain(spmx_expansion *e, const spmx_chain *chain, spmx_value *const *inputs,
                            int finished, spmx_value **result);

/* Whether the node is an element-wise op on dense operands, and if so the chain that it is. */
bool spmx_chain_of_node(const spmx_node *node, spmx_chain *chain);
/* The same, also of a node that is several such ops fused. */
bool spmx_is_dense_elementwise(const spmx_node *node);
/* Lays out the node's operands, and runs `chain` on them. */
spmx_status spmx_expand_chain(spmx_expansion *e, const spmx_chain *chain, spmx_value **result);

#endif
