#include "mesh/order.h"

spmx_order *spmx_order_retain(spmx_order *order) {
    if (order)
        atomic_fetch_add(&order->references, 1);
    return order;
}

void spmx_order_release(spmx_order *order) {
    if (!order || atomic_fetch_sub(&order->references, 1) > 1)
        return;
    spmx_tensor_release(order->outer_ids);
    spmx_tensor_release(order->inner_ids);
    spmx_free(order);
}

/* A dimension that is cut over only some axes has several consecutive parts in each block. */
spmx_status spmx_layout_inner(const spmx_mesh *mesh, const spmx_ordering *ordering, spmx_layout *layout,
                              spmx_pool *pool) {
    for (int d = 0; d < SPMX_MAX_RANK; d++) {
        if (!ordering->of[d] || !layout->dim[d].count)
            continue;
        const spmx_tensor *ids = ordering->of[d]->outer_ids;
        int blocks = spmx_split_parts(mesh, &layout->dim[d]);
        int64_t *bounds = NULL;
        layout->dim[d].bounds = ids->layout.dim[0].bounds;
        if (blocks == mesh->size)
            continue;
        SPMX_TRY(SPMX_POOL_NEW(pool, bounds, blocks + 1));
        for (int b = 0; b <= blocks; b++)
            bounds[b] = spmx_split_bound(mesh, ids->layout.dim, ids->type.shape[0], mesh->size / blocks * b);
        layout->dim[d].bounds = bounds;
    }
    return SPMX_OK;
}

spmx_layout spmx_layout_outer(const spmx_ordering *ordering, const spmx_layout *layout) {
    spmx_layout outer = *layout;
    for (int d = 0; d < SPMX_MAX_RANK; d++)
        if (ordering->of[d])
            outer.dim[d].bounds = NULL;
    return outer;
}

void spmx_tensor_set_ordering(spmx_tensor *tensor, const spmx_ordering *ordering) {
    for (int d = 0; d < SPMX_MAX_RANK; d++) {
        spmx_order *earlier = tensor->ordering.of[d];
        tensor->ordering.of[d] = spmx_order_retain(ordering->of[d]);
        spmx_order_release(earlier);
    }
}
