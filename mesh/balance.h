/* Cuts the rows of a sparse tensor into parts of about equal weight. Each entry weighs 1. Rows weigh
 * something too, even empty ones, because the dense operands and results of a product are cut in the same
 * places. */
#ifndef SPMX_MESH_BALANCE_H
#define SPMX_MESH_BALANCE_H

#include "core/entries.h"
#include "mesh/tensor.h"

/* Collective: rough bounds for the first dimension over all ranks, from entries that are not yet on their
 * ranks. `split` keeps even bounds if those will do, and otherwise gets bounds from `pool`. */
spmx_status spmx_guess_bounds(spmx_mesh *mesh, const spmx_type *type, const spmx_entries *entries,
                              spmx_pool *pool, spmx_split *split);
/* Collective: a new reference to a sparse tensor, with its first dimension cut in that way over all ranks. */
spmx_status spmx_tensor_balance(spmx_tensor *tensor, spmx_tensor **balanced);
/* Collective: the weight of the heaviest part, if the first dimension were cut by `split`. The tensor is
 * sparse and has no replicas. */
spmx_status spmx_heaviest_part(const spmx_tensor *tensor, const spmx_split *split, double *weight);

/* A rank gets through this much weight too quickly for its share to matter. */
enum { SPMX_NEGLIGIBLE_WEIGHT = 1 << 16 };

#endif
