/* Meshes whose ranks one thread simulates, so that it can plan for a job of any size. */
#ifndef SPMX_MESH_SIMULATED_H
#define SPMX_MESH_SIMULATED_H

#include "mesh/mesh.h"

typedef spmx_status spmx_rank_body(void *context, spmx_mesh *mesh);

/* Local. Runs `body` as the outermost call on each of `ranks` ranks, with a mesh that has the one axis x, and
 * gives the status that they conclude on. The ranks share a node. */
spmx_status spmx_mesh_simulate(int ranks, spmx_rank_body *body, void *context);

#endif
