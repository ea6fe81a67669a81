/* The columns of one row of an SpGEMM result, as a hierarchical bitmap. Listing them in order takes time in
 * proportion to their number, not to their range. */
#ifndef SPMX_EXPANDERS_SPARSE_COLUMN_SET_H
#define SPMX_EXPANDERS_SPARSE_COLUMN_SET_H

#include "core/memory.h"

enum { SPMX_SET_LEVELS = 6 };

/* Level 0 has a bit for each number, and each further level one for each word of the level before. The caller
 * fills level 0: it sets bits, and lists each word that it touches once. */
typedef struct spmx_column_set {
    uint64_t *bits[SPMX_SET_LEVELS];
    uint32_t *touched[SPMX_SET_LEVELS]; /* with room for one more than `words` */
    int64_t words[SPMX_SET_LEVELS];
    uint32_t *members;
} spmx_column_set;

/* An empty set of numbers below `range`, which is at most 2^32. */
spmx_status spmx_column_set_take(spmx_scratch *scratch, int64_t range, spmx_column_set *set);

/* Both empty the set, given the number of words touched, and return its size. Draining lists its `members`,
 * ascending. */
int64_t spmx_column_set_count(const spmx_column_set *set, int64_t touched);
int64_t spmx_column_set_drain(const spmx_column_set *set, int64_t touched);

#endif
