/* The rows of a product can be made in any order, with nothing renumbered. In a good order, rows that read
 * the same sources come close together, so that those are still in the cache. */
#ifndef SPMX_KERNELS_CACHE_ORDER_H
#define SPMX_KERNELS_CACHE_ORDER_H

#include "kernels/tiling.h"

/* As spmx_tile, but in another order if a simulated cache says that this pays. It then sets `scattered`. */
spmx_status spmx_tile_in_cache_order(spmx_tiling *tiling, const spmx_segments *segments, const void *weights,
                                     spmx_dtype dtype, spmx_summed_rows rows, spmx_scratch *scratch);

#endif
