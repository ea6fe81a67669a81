/* One op's part of a backward pass: see spmx_gradient in plugin.h. */
#ifndef SPMX_REGISTRY_GRADIENT_H
#define SPMX_REGISTRY_GRADIENT_H

#include "registry/formula.h"

/* What a rule in C gets. It gives what a formula would, or NULL for no slope. */
typedef struct spmx_backward {
    spmx_scope scope; /* names the op's parameters, `result` and `d_result` */
    spmx_node *node;
    int operand;          /* by which the gradient is wanted */
    spmx_node *cotangent; /* d_result */
} spmx_backward;

/* Refuses formulas that do not parse, or are for no tensor parameter of the op. */
spmx_status spmx_check_formulas(const spmx_gradient *gradient, const spmx_op *op);

/* False if the node's formula by that operand is 0. */
bool spmx_has_slope(const spmx_node *node, int operand);
/* Builds the node's share of the gradient by an operand, with the type that spmx_gradient states. NULL stands
 * for zeros. */
spmx_status spmx_pull_back(spmx_pool *pool, spmx_node *node, int operand, spmx_node *cotangent,
                           spmx_node **gradient);

#endif
