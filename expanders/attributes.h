/* Attributes that an op's type rule, dense form and sparse expanders all read. Only the type rule sees them
 * fail. */
#ifndef SPMX_EXPANDERS_ATTRIBUTES_H
#define SPMX_EXPANDERS_ATTRIBUTES_H

#include "graph/node.h"

/* Of a reduction: bit 1 << d for each dimension of the operand that is reduced. */
spmx_status spmx_reduced_axes(const spmx_node *node, unsigned *axes);
/* Of a transpose: dimension d of the result is perm[d] of the operand. */
spmx_status spmx_permutation(const spmx_node *node, int perm[SPMX_MAX_RANK]);
/* Of a slice: 0 <= start <= stop <= the size along the axis. */
spmx_status spmx_slice_range(const spmx_node *node, int *axis, int64_t *start, int64_t *stop);
/* Of an op that makes numbers from nothing: its attribute `dtype`. */
spmx_status spmx_numeric_dtype(const spmx_node *node, spmx_dtype *dtype);

#endif
