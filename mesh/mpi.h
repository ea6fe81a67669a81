/* Meshes whose ranks are MPI's. */
#ifndef SPMX_MESH_MPI_H
#define SPMX_MESH_MPI_H

#include "mesh/watch.h"

#include <mpi.h>

/* Collective over `comm`, which is duplicated. Starts MPI if nobody has, for several threads at once if
 * `concurrent`, and then ends it when the process exits; an exit with a failure waits only briefly for the
 * other ranks. The mesh has the one axis x. Every rank gets the same status. */
spmx_status spmx_mesh_open_mpi(MPI_Comm comm, bool concurrent, spmx_mesh **mesh);
/* The communicator of a Fortran handle; MPI_COMM_WORLD for NULL, and MPI_COMM_NULL unless MPI is running. */
MPI_Comm spmx_mpi_comm_of(const MPI_Fint *handle);

/* Collective, once, with the same `seconds` on every rank. Puts every wait of the mesh, and of its later
 * duplicates, which it must outlive, under the timeout. */
spmx_status spmx_mesh_set_timeout(spmx_mesh *mesh, const spmx_timeout *timeout);

/* Once, on every rank: a rank that ends MPI while the mesh is open first abandons the mesh. */
void spmx_mesh_announce_end(spmx_mesh *mesh);

/* The name and version of the MPI library that this process has loaded. */
spmx_label spmx_mpi_library(void);

/* The ranks of the whole job, whichever communicator a mesh is on. */
int spmx_mpi_job_size(void);

/* Whether several threads may call MPI at once. */
bool spmx_mpi_allows_concurrency(void);

#endif
