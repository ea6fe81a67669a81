/* A box cut into tiles of bounded size, and the unbroken runs that a box has in a row-major array. */
#ifndef SPMX_IO_TILES_H
#define SPMX_IO_TILES_H

#include "core/box.h"

typedef struct spmx_tile_grid {
    spmx_box box;
    int64_t step[SPMX_MAX_RANK];
    int64_t across[SPMX_MAX_RANK]; /* tiles in each dimension */
    int64_t count;
} spmx_tile_grid;

/* Tiles of at most `most` elements, or of one, in row-major order. Each is `thickness` long in the first
 * dimension where there is room; with a thickness of 1, each is one run of the box. */
spmx_tile_grid spmx_tile_grid_of(const spmx_box *box, double most, int64_t thickness);
/* Empty from index `count` on. */
spmx_box spmx_tile_at(const spmx_tile_grid *tiling, int64_t index);

/* The coordinates of element `index` of the box, in row-major order. */
void spmx_box_coords(const spmx_box *box, int64_t index, int64_t *coords);
/* The length of each run that `part` has in `whole`. */
int64_t spmx_run_length(const spmx_box *part, const spmx_box *whole);
/* Where element `index` of `part` lies in `whole`. */
int64_t spmx_run_start(const spmx_box *part, const spmx_box *whole, int64_t index);

#endif
