/* Rows of varying length, such as those of a sparse matrix. As with PETSc's sections, a halo plan of rows
 * becomes one of their entries. The plan of rows has `all_ghosts`, and is first run forward on the rows'
 * lengths. The entries of the ghost rows then lie one row after another.
 *
 * Forward, copy the runs that others ask for to one array, exchange SPMX_HALO_ROWS, and copy this rank's own
 * runs. Backward, exchange SPMX_HALO_REVERSE and call spmx_ragged_reduce. Entries are counted in 64 bits. */
#ifndef SPMX_MESH_HALO_RAGGED_H
#define SPMX_MESH_HALO_RAGGED_H

#include "mesh/halo/halo.h"

/* Entries that are neighbours in the owner's block, and travel together. */
typedef struct spmx_entry_run {
    int64_t first, count;
    int64_t place; /* among the entries that are served or, for `own`, among the ghost entries */
    bool own;      /* this rank has asked them of itself */
} spmx_entry_run;

/* Starts as all zeros; its memory only grows. */
typedef struct spmx_ragged_roots {
    spmx_roots roots; /* only its links, for spmx_halo_schedule */
    int64_t served;   /* the entries that go to other ranks */
    int64_t run_count;
    spmx_entry_run *runs; /* by ascending peer */
    spmx_buffer run_memory;
} spmx_ragged_roots;

/* `lengths` has one for each ghost row. The new leaves have only links and a count of ghosts. */
spmx_status spmx_leaves_of_entries(spmx_leaves *entries, const spmx_leaves *rows, const uint32_t *lengths,
                                   spmx_scratch *scratch);
/* `rows` was planned on `stored`, this rank's block, and `leaves` come from the call above. */
spmx_status spmx_roots_of_entries(spmx_ragged_roots *entries, const spmx_roots *rows,
                                  const spmx_leaves *leaves, const spmx_block *stored, int rank);
void spmx_ragged_roots_release(spmx_ragged_roots *entries);

/* Reduces what has arrived onto `values`, which has one for each stored entry, in the order of the ranks. */
void spmx_ragged_reduce(const spmx_ragged_roots *entries, spmx_reduction reduction, spmx_dtype dtype,
                        void *values, const void *arrived);

#endif
