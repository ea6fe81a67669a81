/* Sparse blocks from entries whose coordinates pack into one sort key. */
#ifndef SPMX_CORE_BUCKET_SORT_H
#define SPMX_CORE_BUCKET_SORT_H

#include "core/coo.h"

/* Fills a block from several lists of entries, in their order, leaving out the entries that lie outside the
 * block's box. Only for a type that spmx_can_bucket_sort accepts: sparse numbers whose coordinates together
 * fit in 63 bits. */
bool spmx_can_bucket_sort(const spmx_type *type);
spmx_status spmx_block_bucket_sort(spmx_block *block, const spmx_entries *pieces, int count,
                                   spmx_repeats repeats, spmx_scratch *scratch);

#endif
