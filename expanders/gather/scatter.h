/* The steps that run a halo plan backward (mesh/halo/reverse.h), from the bags' rows to the table's. */
#ifndef SPMX_EXPANDERS_GATHER_SCATTER_H
#define SPMX_EXPANDERS_GATHER_SCATTER_H

#include "expanders/gather/halo.h"
#include "mesh/halo/reverse.h"

typedef struct spmx_scatter {
    spmx_value *rows; /* one for each bag, of `width` */
    int64_t width;
    spmx_reduction reduction;
    int64_t tiling_width; /* see spmx_segment_reduce */
    spmx_value *reverse;  /* an object, the spmx_reverse */
    /* In the order of the terms of each of its lists; NULL if all are 1. */
    spmx_value *ghost_weights, *local_weights, *arrived_weights;
    /* What other ranks sent, or NULL if the plan has no roots. Where owners have a part of the width each,
     * the plan has `all_ghosts`, and `width` becomes this rank's part. */
    spmx_value *arrived;
} spmx_scatter;

/* Sets `reverse`, with the given spmx_reverse_flags, and the weights if the plan has any. */
spmx_status spmx_emit_reverse(spmx_expansion *e, const spmx_halo *halo, unsigned flags,
                              spmx_scatter *scatter);
/* Reduces the bags' rows to one for each ghost row. */
spmx_status spmx_emit_ghost_reduce(spmx_expansion *e, const spmx_halo *halo, const spmx_scatter *scatter,
                                   spmx_value **ghosts);
/* Sends ghost rows to their owners, and sets `arrived`. */
spmx_status spmx_emit_return(spmx_expansion *e, const spmx_halo *halo, spmx_value *ghosts,
                             spmx_scatter *scatter);
/* Those two, if the plan has roots. */
spmx_status spmx_emit_arrivals(spmx_expansion *e, const spmx_halo *halo, spmx_scatter *scatter);

/* For a reverse with SPMX_EVERY_ROW: makes `*result`, a new value, with the identity in rows that get
 * nothing. */
spmx_status spmx_emit_every_row(spmx_expansion *e, const spmx_scatter *scatter, spmx_value **result);

/* For any other reverse, a step works on the touched rows alone. It gets their totals a tile at a time, while
 * those are in the nearest cache. */
typedef struct spmx_tile_of_totals {
    const void *totals;     /* [count][width] */
    const uint32_t *target; /* the table's row for each */
    int64_t count;
    int64_t known; /* `target` has this many rows, those of later tiles included, for prefetching */
} spmx_tile_of_totals;

/* Such a step's parameters start with this. It has SPMX_TOTALS_INPUTS inputs from `first_input` on. */
typedef struct spmx_totals_params {
    int64_t width;
    spmx_reduction reduction;
    int16_t first_input;
    int16_t present; /* a bit for each of those inputs that is real; the others only hold its place */
} spmx_totals_params;

enum { SPMX_TOTALS_INPUTS = 6 };

/* Fills in `params`, and the inputs from `params->first_input` on. None of them points into a variable.
 * `table` is what the step will change. */
spmx_status spmx_prepare_totals(spmx_expansion *e, const spmx_scatter *scatter, spmx_value *table,
                                spmx_totals_params *params, spmx_value **inputs);
/* Within the step: calls `take` for each tile, on the step's threads. It cannot fail. */
void spmx_for_totals(spmx_call *call,
                     void (*take)(const spmx_call *, const spmx_tile_of_totals *, const void *data),
                     const void *data);

#endif
