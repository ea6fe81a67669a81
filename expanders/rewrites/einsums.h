/* einsum as a matrix product, which is the form that sparse operands and masks need. */
#ifndef SPMX_EXPANDERS_REWRITES_EINSUMS_H
#define SPMX_EXPANDERS_REWRITES_EINSUMS_H

#include "expanders/rewrites/nodes.h"

/* Makes the value of an einsum that has exactly one sparse operand, without making that dense. */
spmx_status spmx_lower_sparse_einsum(spmx_pool *pool, const spmx_node *node, spmx_node **made);

/* Makes the matmul whose transpose by `perm` is an einsum of two dense operands. `*product` is NULL unless
 * each operand has a letter of the output that the other lacks. */
spmx_status spmx_einsum_as_product(spmx_pool *pool, const spmx_node *node, spmx_node **product, int *perm);

#endif
