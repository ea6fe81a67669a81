/* Loose entries, in any order and with repeats, and the way from them to blocks and back. */
#ifndef SPMX_CORE_ENTRIES_H
#define SPMX_CORE_ENTRIES_H

#include "core/block.h"

/* A view: the arrays belong to whoever made it. */
typedef struct spmx_entries {
    spmx_dtype dtype;
    int rank;
    int64_t count;
    int64_t *coords; /* [count][rank], global */
    void *values;    /* [count] */
} spmx_entries;

/* What entries with the same coordinates come to. */
typedef enum spmx_repeats {
    SPMX_REPEATS_BY_DTYPE, /* floats add up, in their order; integers and strings are an error */
    SPMX_REPEATS_ADD,      /* integers add up too */
    SPMX_REPEATS_MERGE     /* the first one stays */
} spmx_repeats;

/* The entries of a sparse block, or all elements of a dense one. `coords` come from `scratch`; `values` are
 * the block's. */
spmx_status spmx_block_entries(const spmx_block *block, spmx_scratch *scratch, spmx_entries *entries);

/* The entries' indices in row-major order of their coordinates, in an array from `scratch`. Stable. */
spmx_status spmx_entries_order(const spmx_entries *entries, spmx_scratch *scratch, int64_t **order);

/* Fills a block from entries that lie in its box. A sparse block becomes canonical. A dense one gets zeros
 * elsewhere, and memory if it has none. Strings still point where the entries' did. */
spmx_status spmx_block_from_entries(spmx_block *block, const spmx_entries *entries, spmx_repeats repeats,
                                    spmx_scratch *scratch);

/* The same from several pieces, in their order, leaving out the entries that lie outside the block's box.
 * Only for blocks of a type that spmx_can_sift: sparse numbers, in a shape that is not vast. */
bool spmx_can_sift(const spmx_type *type);
spmx_status spmx_block_sift(spmx_block *block, const spmx_entries *pieces, int count, spmx_repeats repeats,
                            spmx_scratch *scratch);

/* Takes in `value`, which repeats the coordinates of the block's element `at`. */
spmx_status spmx_block_repeat(spmx_block *block, int64_t at, const int64_t *coords, const void *value,
                              spmx_repeats repeats);

#endif
