/* The rows that a sparse pattern names, in one array, and the way back: the two calls of plugin.h that give
 * any op the halo plan. */
#ifndef SPMX_EXPANDERS_GATHER_ROWS_H
#define SPMX_EXPANDERS_GATHER_ROWS_H

#include "plan/build.h"

/* A new value with the shape of `rows`, which spmx_emit_gather gave. If it grows, the step that makes it
 * calls the second function. */
spmx_status spmx_new_rows_like(spmx_expansion *e, const spmx_value *rows, spmx_dtype dtype,
                               spmx_value **value);
spmx_status spmx_reserve_rows_like(spmx_block *block, const spmx_block *rows);

#endif
