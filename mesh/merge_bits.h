/* The union of the ranks' bit sets. */
#ifndef SPMX_MESH_MERGE_BITS_H
#define SPMX_MESH_MERGE_BITS_H

#include "mesh/mesh.h"

/* Collective: sets each bit of the `count` words that is set on any rank. */
spmx_status spmx_merge_bits(spmx_mesh *mesh, uint64_t *words, int64_t count);

#endif
