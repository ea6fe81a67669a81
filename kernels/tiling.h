/* Sums that will be made many times, put in the order that a processor makes fastest.
 *
 * Rows keep their neighbourhood: only those within a window of some hundreds change places. Where rows are
 * narrow, short sums are sorted by length, so that loops end where the processor expects. Where a window uses
 * more rows than fit in the first-level cache, and each many times, it is done in passes over a panel of
 * those rows at a time. */
#ifndef SPMX_KERNELS_TILING_H
#define SPMX_KERNELS_TILING_H

#include "kernels/segments.h"

/* Whole windows, and the work of one task. It ends where the next begins. */
typedef struct spmx_band {
    int64_t first_row; /* of the result */
    int64_t first;     /* from here, one sum for each that was given */
    int64_t further;   /* from here, sums that add to those */
} spmx_band;

/* Starts as all zeros. */
typedef struct spmx_tiling {
    spmx_segments segments; /* whose targets neither ascend nor are distinct */
    void *weights;          /* NULL if all are 1 */
    int64_t band_count;
    spmx_band *bands; /* [band_count + 1]; the last has INT64_MAX as its first row */
    spmx_buffer weight_memory, band_memory;
} spmx_tiling;

typedef struct spmx_summed_rows {
    int64_t width;
    int64_t bytes; /* of each */
} spmx_summed_rows;

/* `sums` has a `start`. `weights` is NULL, or has one of `dtype` for each term. */
spmx_status spmx_tile(spmx_tiling *tiling, const spmx_segments *segments, const void *weights,
                      spmx_dtype dtype, spmx_summed_rows rows, spmx_scratch *scratch);
void spmx_tiling_release(spmx_tiling *tiling);

#endif
