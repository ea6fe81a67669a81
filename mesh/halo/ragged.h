/* Rows of varying length, such as those of a sparse matrix. As with PETSc's sections, a halo plan of rows
 * becomes one of their entries, which runs forward and backward like any other. The plan of rows has
 * `all_ghosts`, and is first run forward on the rows' lengths. The entries of the ghost rows then lie one row
 * after another. */
#ifndef SPMX_MESH_HALO_RAGGED_H
#define SPMX_MESH_HALO_RAGGED_H

#include "mesh/halo/halo.h"

/* `lengths` has one for each ghost row, and `stored` is this rank's block. The new leaves have no bags. */
spmx_status spmx_leaves_of_entries(spmx_leaves *entries, const spmx_leaves *rows, const uint32_t *lengths,
                                   const spmx_block *stored, spmx_scratch *scratch);
/* `rows` was planned on `stored`, and `leaves` come from the call above. */
spmx_status spmx_roots_of_entries(spmx_roots *entries, const spmx_roots *rows, const spmx_leaves *leaves,
                                  const spmx_block *stored, int rank);

#endif
