/* Entries in coordinate form (COO): in any order, and with repeats. */
#ifndef SPMX_CORE_COO_H
#define SPMX_CORE_COO_H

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
    SPMX_REPEATS_MERGE,    /* the first one stays */
    SPMX_REPEATS_ANY       /* of numbers that are 0 or 1: the logical or */
} spmx_repeats;

/* What rounding to the block's dtype has lost of the sum in element `at`. Starts as all zeros. */
typedef struct spmx_remainder {
    int64_t at;
    double lost;
} spmx_remainder;

/* Takes in `value`, which repeats the coordinates of the block's element `at`. Repeats of one element that
 * come one after another, with the same `remainder`, are summed with the precision of f64. */
spmx_status spmx_block_repeat(spmx_block *block, int64_t at, const int64_t *coords, const void *value,
                              spmx_repeats repeats, spmx_remainder *remainder);

#endif
