/* A halo plan run backward, as a scatter-reduce from a row for each bag to the rows of the table:
 *
 *  1. Reduce `ghosts` from the bags' rows, and exchange SPMX_HALO_REVERSE.
 *  2. Reduce `local` from the bags' rows, and then `arrived` from the rows that came, rank by rank.
 *
 * Each list is the transpose of one of the forward plan's, so the same bytes travel. */
#ifndef SPMX_MESH_HALO_REVERSE_H
#define SPMX_MESH_HALO_REVERSE_H

#include "mesh/halo/halo.h"

typedef struct spmx_transposed {
    spmx_segments segments;
    /* By term, for spmx_take_weights, or NULL. They are places among the leaves' ordered weights or, for
     * `arrived`, among the weights that came for the pushed rows. */
    int64_t *weight_places;
    spmx_buffer place_memory;
} spmx_transposed;

/* Starts as all zeros; its memory only grows. */
typedef struct spmx_reverse {
    spmx_transposed ghosts; /* one for each ghost row */
    spmx_transposed local, arrived;
} spmx_reverse;

enum spmx_reverse_flags {
    /* With this flag, `local` has a segment for each row that this rank owns, and `arrived` for each row that
     * gets a term from a peer. Without it, the two have the same segments, one for each row that gets any
     * term. Either way, `arrived` has no segments if nothing arrives. */
    SPMX_EVERY_ROW = 1,
    SPMX_WEIGHTED_LEAVES = 2, /* `ghosts` and `local` get weight places */
    SPMX_WEIGHTED_ROOTS = 4,  /* `arrived` does */
    SPMX_GHOSTS_GIVEN = 8     /* the caller makes the ghost rows itself, so `ghosts` is left empty */
};

/* `roots` is NULL if nothing is exchanged. */
spmx_status spmx_reverse_plan(spmx_reverse *reverse, const spmx_leaves *leaves, const spmx_roots *roots,
                              unsigned flags, int rank, spmx_scratch *scratch);
void spmx_reverse_release(spmx_reverse *reverse);

#endif
