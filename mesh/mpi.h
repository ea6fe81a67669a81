/* Meshes whose ranks are MPI's. */
#ifndef SPMX_MESH_MPI_H
#define SPMX_MESH_MPI_H

#include "mesh/mesh.h"

#include <mpi.h>

/* Collective over `comm`, which is duplicated. Starts MPI if nobody has, and then ends it when the process
 * exits. The mesh has the one axis x. Every rank gets the same status. */
spmx_status spmx_mesh_open_mpi(MPI_Comm comm, spmx_mesh **mesh);

/* Whether MPI may be called from this thread, and from several threads at once. */
bool spmx_mpi_allows_this_thread(void);
bool spmx_mpi_allows_concurrency(void);

#endif
