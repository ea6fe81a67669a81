/* Sparse blocks from entries whose coordinates pack into one sort key. */
#ifndef SPMX_CORE_BUCKET_SORT_H
#define SPMX_CORE_BUCKET_SORT_H

#include "core/coo.h"

/* Fills a block from several lists of entries, in their order, leaving out the entries that lie outside the
 * block's box. Only for blocks of a type that spmx_can_bucket_sort: sparse numbers, in a shape that is not
 * vast. */
bool spmx_can_bucket_sort(const spmx_type *type);
spmx_status spmx_block_bucket_sort(spmx_block *block, const spmx_entries *pieces, int count,
                                   spmx_repeats repeats, spmx_scratch *scratch);

#endif
