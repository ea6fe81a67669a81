/* In a power-law graph a few rows of the dense operand are in most terms, but the others push them out of the
 * cache. So those hot rows are summed first, in panels that fit the second-level cache: one pass over the
 * result for each panel, from a compact copy of its rows. The tiling of the other terms then finishes each
 * sum. */
#ifndef SPMX_KERNELS_HOT_ROWS_H
#define SPMX_KERNELS_HOT_ROWS_H

#include "kernels/tiling.h"

enum { SPMX_MOST_HOT_PANELS = 32 };

typedef struct spmx_hot_panel {
    int64_t row_count;
    uint32_t *rows;     /* of the dense operand */
    spmx_tiling tiling; /* whose sources are places among those */
} spmx_hot_panel;

/* Starts as all zeros. */
typedef struct spmx_hot_tiling {
    spmx_tiling rest;
    int count; /* 0 if panels would not pay */
    spmx_hot_panel panels[SPMX_MOST_HOT_PANELS];
    spmx_buffer row_memory;
} spmx_hot_tiling;

/* As spmx_tile, but it tiles nothing if `count` comes out as 0. The first panel is the largest. */
spmx_status spmx_tile_with_hot_rows(spmx_hot_tiling *tiling, const spmx_segments *segments,
                                    const void *weights, spmx_dtype dtype, spmx_summed_rows rows,
                                    spmx_scratch *scratch);
void spmx_hot_tiling_release(spmx_hot_tiling *tiling);

#endif
