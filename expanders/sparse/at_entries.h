/* The values of any tensor at the entries of a sparse one. */
#ifndef SPMX_EXPANDERS_SPARSE_AT_ENTRIES_H
#define SPMX_EXPANDERS_SPARSE_AT_ENTRIES_H

#include "expanders/sparse/sparse.h"

/* Lays out `values` to match `*mask`, which moves only if one of them is dense and has its whole shape. Those
 * that are sparse have that shape, and also come onto its pattern, with 0 where they have no entry. */
spmx_status spmx_align_to_mask(spmx_expansion *e, spmx_value **mask, spmx_value **values, int count);

/* Replaces a dense value, which broadcasts to `mask` and is laid out to match, by its elements at the mask's
 * entries. */
spmx_status spmx_emit_sampled(spmx_expansion *e, spmx_value *mask, spmx_value **dense);
/* Within a step: writes those elements, for the mask's entries `first` up to `end`, from the start of `to`.
 */
void spmx_sample_dense(const spmx_block *mask, const spmx_block *dense, int64_t first, int64_t end, void *to);

#endif
