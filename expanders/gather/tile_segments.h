/* The step that tiles constant segments once, with more effort for a longer run. */
#ifndef SPMX_EXPANDERS_GATHER_TILE_SEGMENTS_H
#define SPMX_EXPANDERS_GATHER_TILE_SEGMENTS_H

#include "expanders/gather/segment_reduce.h"

bool spmx_is_worth_tiling(const spmx_segment_reduce *how, const spmx_value *result);
/* Replaces the lists and the weights by one object, an spmx_hot_tiling. */
spmx_status spmx_emit_tiling(spmx_expansion *e, spmx_segment_reduce *how);

#endif
