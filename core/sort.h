/* Stable sorting of integer keys, in time linear in their number. */
#ifndef SPMX_CORE_SORT_H
#define SPMX_CORE_SORT_H

#include "core/memory.h"

typedef struct spmx_pair {
    uint64_t key;
    int64_t value;
} spmx_pair;

/* Sorts by key; pairs with equal keys keep their order. */
spmx_status spmx_sort_pairs(spmx_pair *pairs, int64_t count, spmx_scratch *scratch);

/* The first index in ascending `numbers` whose number is not below `number`; `count` if there is none. */
static inline int64_t spmx_lower_bound(const int64_t *numbers, int64_t count, int64_t number) {
    int64_t first = 0;
    for (; count > 1; count -= count / 2)
        first += numbers[first + count / 2 - 1] < number ? count / 2 : 0;
    return first + (count == 1 && numbers[first] < number);
}

#endif
