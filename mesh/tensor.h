/* A sharded tensor outside any plan: a type, a layout and this rank's block, shared by counted references. */
#ifndef SPMX_MESH_TENSOR_H
#define SPMX_MESH_TENSOR_H

#include "core/block.h"
#include "core/ordering.h"
#include "mesh/layout.h"

#include <stdatomic.h>

typedef struct spmx_tensor {
    atomic_int references;
    bool transient; /* a view of memory that will be reused, in a struct that will be too; it has no
                       references */
    bool free_cut;  /* spmx chose its cut from its entries, so another cut would serve the caller too */
    spmx_mesh *mesh;
    spmx_type type;
    spmx_layout layout;
    spmx_ordering ordering; /* none in the tensors that callers hold */
    spmx_block block;
    spmx_pool pool; /* holds the layout's bounds */
} spmx_tensor;

/* Local: a tensor whose block is only an outline. */
spmx_status spmx_tensor_outline(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                spmx_tensor **tensor);
/* Collective: a dense tensor with memory whose contents are undefined, refused if a node cannot hold it. */
spmx_status spmx_tensor_allocate(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                 spmx_tensor **tensor);
/* The same, filled with zeros or empty strings. */
spmx_status spmx_tensor_zeros(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                              spmx_tensor **tensor);
spmx_tensor *spmx_tensor_retain(spmx_tensor *tensor);
/* Local: a reference that lasts, to `tensor` itself or, if that is transient, to a copy. */
SPMX_API spmx_status spmx_tensor_keep(const spmx_tensor *tensor, spmx_tensor **kept);
SPMX_API void spmx_tensor_release(spmx_tensor *tensor);

/* Collective: fails unless the ranks bring tensors of one type and layout. With others, they would not agree
 * on what to exchange. */
spmx_status spmx_tensor_check_same(spmx_mesh *mesh, const spmx_tensor *tensor);
/* Collective: a new reference to the same values under `layout`; to `tensor` itself if that is its layout. */
spmx_status spmx_tensor_move(spmx_tensor *tensor, const spmx_layout *layout, spmx_tensor **moved);
/* Collective: the elements or entries of the whole tensor, replicas counted once. */
spmx_status spmx_tensor_count(const spmx_tensor *tensor, int64_t *count);

#endif
