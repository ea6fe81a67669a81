/* Another numbering of one dimension, in which neighbours share a rank and a cache. It is called the inner
 * order; the caller's numbering is the outer one. */
#ifndef SPMX_MESH_ORDER_H
#define SPMX_MESH_ORDER_H

#include "mesh/tensor.h"

/* Shared by counted references, and never changed. Both tensors are i64 vectors that are cut over all ranks.
 */
struct spmx_order {
    atomic_int references;
    spmx_tensor *outer_ids; /* by inner id; each rank's block is one part of the graph */
    spmx_tensor *inner_ids; /* by outer id, cut evenly */
};

spmx_order *spmx_order_retain(spmx_order *order);
void spmx_order_release(spmx_order *order);

/* Moves the bounds of the dimensions that have an order to where its parts end. New bounds come from `pool`.
 */
spmx_status spmx_layout_inner(const spmx_mesh *mesh, const spmx_ordering *ordering, spmx_layout *layout,
                              spmx_pool *pool);
/* Cuts the dimensions that have an order evenly, as a caller expects them. */
spmx_layout spmx_layout_outer(const spmx_ordering *ordering, const spmx_layout *layout);

/* Says that the tensor's dimensions are in those orders, and takes references to them. */
void spmx_tensor_set_ordering(spmx_tensor *tensor, const spmx_ordering *ordering);

#endif
