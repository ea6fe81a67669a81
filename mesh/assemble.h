/* A sharded tensor from entries that any rank may hold, in any order. */
#ifndef SPMX_MESH_ASSEMBLE_H
#define SPMX_MESH_ASSEMBLE_H

#include "core/entries.h"
#include "mesh/tensor.h"

/* Collective. The entries lie within the shape; repeats meet in the order of the ranks, then of the entries.
 * A dense tensor gets zeros elsewhere. Without a layout, a sparse tensor is cut along its first dimension
 * as mesh/balance.h says, and a dense one is spread. */
spmx_status spmx_tensor_assemble(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                 const spmx_entries *entries, spmx_repeats repeats, spmx_tensor **tensor);

#endif
