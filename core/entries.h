/* From loose entries to blocks, and back. */
#ifndef SPMX_CORE_ENTRIES_H
#define SPMX_CORE_ENTRIES_H

#include "core/coo.h"

/* The entries of a sparse block, or all elements of a dense one. `coords` come from `scratch`; `values` are
 * the block's. */
spmx_status spmx_block_entries(const spmx_block *block, spmx_scratch *scratch, spmx_entries *entries);

/* The entries' indices in row-major order of their coordinates, in an array from `scratch`. Stable. */
spmx_status spmx_entries_order(const spmx_entries *entries, spmx_scratch *scratch, int64_t **order);

/* Fills a block from entries that lie in its box. A sparse block becomes canonical. A dense one gets zeros
 * elsewhere, and memory if it has none. Strings still point where the entries' did. */
spmx_status spmx_block_from_entries(spmx_block *block, const spmx_entries *entries, spmx_repeats repeats,
                                    spmx_scratch *scratch);

#endif
