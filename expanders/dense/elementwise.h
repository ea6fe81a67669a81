/* What the element-wise ops share, and their nodes as operations and chains. */
#ifndef SPMX_EXPANDERS_DENSE_ELEMENTWISE_H
#define SPMX_EXPANDERS_DENSE_ELEMENTWISE_H

#include "expanders/dense/fused_map.h"

/* Which sparse operands give a sparse result. */
typedef enum spmx_sparsity {
    SPMX_NEVER_SPARSE,
    SPMX_SPARSE_IF_ALL,  /* all operands, of one shape */
    SPMX_SPARSE_IF_ANY,  /* any operands that have the result's shape */
    SPMX_SPARSE_IF_FIRST /* the first alone, with the result's shape */
} spmx_sparsity;

/* The `config` of an element-wise op. If the op has an attribute, that is its operator's second operand. */
typedef struct spmx_elementwise {
    uint8_t code; /* as in spmx_operation */
    spmx_sparsity sparse;
} spmx_elementwise;

spmx_status spmx_type_elementwise(const spmx_node *node, spmx_type *result);
spmx_status spmx_expand_elementwise(spmx_expansion *e, spmx_value **result);
spmx_status spmx_fold_elementwise(const spmx_node *node, const spmx_literal *numbers, spmx_literal *result);

/* Registers the op `name` of one operator. The rest are more members of its spmx_op. */
#define SPMX_REGISTER_ELEMENTWISE(id, name, signature, code, sparse, ...)                                    \
    static const spmx_elementwise id##_config = {code, sparse};                                              \
    SPMX_REGISTER_OP(id, name, signature, .type = spmx_type_elementwise, .expand = spmx_expand_elementwise,  \
                     .fold = spmx_fold_elementwise, .carry = spmx_carry_trailing, .config = &id##_config,    \
                     __VA_ARGS__)

#define SPMX_KEEPS_PATTERN "Keeps the pattern."
#define SPMX_FALLS_BACK "Falls back to the dense form."

/* What a node of an element-wise op does to each element; for add_n, to each pair. */
spmx_operation spmx_operation_of(const spmx_node *node);

/* Whether the node is an element-wise op on dense operands, and if so the chain that it is. */
bool spmx_chain_of_node(const spmx_node *node, spmx_chain *chain);
/* The same for any operands, with sparse ones taken as their dense forms. */
bool spmx_chain_of_any_node(const spmx_node *node, spmx_chain *chain);
/* The first, also of a node that is several such ops fused. */
bool spmx_is_dense_elementwise(const spmx_node *node);
/* Lays out the node's operands, and runs `chain` on them. */
spmx_status spmx_expand_chain(spmx_expansion *e, const spmx_chain *chain, spmx_value **result);

#endif
