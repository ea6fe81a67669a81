/* A deep product is transpose(a) @ b with many rows in both and a small result, as the gradient of a weight
 * is. Its threads share out those rows, so that each is read once. */
#ifndef SPMX_EXPANDERS_DENSE_DEEP_PRODUCT_H
#define SPMX_EXPANDERS_DENSE_DEEP_PRODUCT_H

#include "plan/plan.h"

/* Into how many slices k is cut, which depends on the shape alone; or 0 if the product is not deep. */
int64_t spmx_deep_product_slices(spmx_dtype dtype, const spmx_matmul *shape);
/* Within a step whose first two inputs are the operands: makes its output, with the table's own kernel. */
spmx_status spmx_run_deep_product(spmx_call *call, const spmx_matmul *shape, int64_t slices);

#endif
