/* The gradients of a product of matrices, dense or sparse. */
#ifndef SPMX_EXPANDERS_GATHER_PRODUCT_GRADIENT_H
#define SPMX_EXPANDERS_GATHER_PRODUCT_GRADIENT_H

#include "registry/gradient.h"

/* What a rule gives for operand `side` of the `matmul` node `product`. The dense factor of an SpMM gets the
 * forward halo plan in reverse, and the sparse one an SDDMM. */
spmx_status spmx_product_gradient(spmx_pool *pool, spmx_node *product, int side, spmx_node *cotangent,
                                  spmx_node **gradient);

#endif
