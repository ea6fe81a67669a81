/* What the public calls on tensors and variables share. All that a caller holds is on the context's mesh. */
#ifndef SPMX_RUNTIME_TENSOR_H
#define SPMX_RUNTIME_TENSOR_H

#include "mesh/tensor.h"
#include "runtime/context.h"

/* Where the caller wants a new tensor. Starts as all zeros; the pool is the caller's to release. */
typedef struct spmx_placement {
    spmx_tensor_options options;
    bool stated;        /* by a layout or an extent in the options */
    spmx_layout layout; /* the first dimension over all ranks, unless stated otherwise */
    spmx_pool pool;
} spmx_placement;

/* Collective. Settles the mesh, and refuses a type or options that are wrong or differ between ranks. */
spmx_status spmx_placement_read(spmx_mesh *mesh, const spmx_type *type, const spmx_tensor_options *options,
                                spmx_placement *placement);

/* Puts "the arrays of rank R: " before the message of a failure. */
spmx_status spmx_blame_arrays(const spmx_mesh *mesh, spmx_status status);
spmx_status spmx_check_values(spmx_dtype dtype, int64_t count, const void *values);
/* A hash of evenly spaced runs of checked values, and of all if they are few. */
uint64_t spmx_hash_sample(spmx_dtype dtype, int64_t count, const void *values, uint64_t seed);
/* Collective: fails unless the samples of a whole tensor have the same hash on all ranks. */
spmx_status spmx_check_same_sample(spmx_mesh *mesh, uint64_t digest);

/* Local: a tensor on `mesh` that points into `tensor`. */
spmx_status spmx_tensor_borrow(spmx_mesh *mesh, const spmx_tensor *tensor, spmx_tensor **view);
/* Collective: the same values under `layout`, in memory of their own. */
spmx_status spmx_tensor_clone(const spmx_tensor *tensor, const spmx_layout *layout, spmx_tensor **clone);
/* spmx_conclude for a call that makes `*tensor`, which is dropped after a failure. */
spmx_status spmx_tensor_conclude(spmx_mesh *mesh, spmx_status status, spmx_tensor **tensor);

#endif
