/* Tiling of a constant SpMM or embedding bag: its segments are reordered once, so that every run is faster. A
 * segment is the list of terms that add up to one row of the result.
 *
 * Segments change places only within a window of some hundreds of neighbours, which keeps their locality. If
 * rows are narrow, short segments are sorted by length, so that the processor predicts where each loop ends.
 * If a window reads more rows of the dense operand than fit in the first-level cache, each many times, those
 * rows are cut into panels that do fit, and the window is summed in one pass for each panel.
 * Neighbours that have many sources in common become row groups. */
#ifndef SPMX_KERNELS_TILING_H
#define SPMX_KERNELS_TILING_H

#include "kernels/row_groups.h"

/* The work of one task: some whole windows. A band ends where the next begins. */
typedef struct spmx_band {
    int64_t first_row;        /* of the result */
    int64_t first;            /* the first of the segments that set a row of the result */
    int64_t further;          /* the first of those that add to such a row, in later passes */
    spmx_group_place grouped; /* where its row groups start */
} spmx_band;

/* Starts as all zeros. */
typedef struct spmx_tiling {
    spmx_segments segments; /* whose targets neither ascend nor are distinct */
    void *weights;          /* NULL if all are 1 */
    int64_t longest;        /* the most terms in one of the segments */
    spmx_row_groups groups; /* the rows that are not among the segments */
    bool scattered;         /* the rows of a band are not neighbours, so `first_row` means nothing */
    bool hits_cache;        /* so few terms would miss the cache that prefetching all would cost more */
    int64_t band_count;
    spmx_band *bands; /* [band_count + 1]; the last has INT64_MAX as its first row */
    spmx_buffer weight_memory, band_memory;
} spmx_tiling;

typedef struct spmx_summed_rows {
    int64_t width;
    int64_t bytes;     /* of each */
    int64_t may_group; /* row groups are wanted; it is as wide as the others, so that there is no padding */
} spmx_summed_rows;

/* `segments` must have a `start`. `weights` is NULL, or has one of `dtype` for each term. `begun` is NULL,
 * or says by segment whether an earlier pass has set its row of the result. */
spmx_status spmx_tile(spmx_tiling *tiling, const spmx_segments *segments, const void *weights,
                      spmx_dtype dtype, spmx_summed_rows rows, const bool *begun, spmx_scratch *scratch);
void spmx_tiling_release(spmx_tiling *tiling);

#endif
