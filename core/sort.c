#include "core/sort.h"

#include <string.h>

/* A most-significant-digit radix sort: after the first pass, each bucket is sorted within the cache. */
enum { MAX_DIGIT_BITS = 11, INSERTION_LIMIT = 24 };

static void insertion_sort(spmx_pair *to, const spmx_pair *from, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        spmx_pair pair = from[i];
        int64_t place = i;
        for (; place > 0 && to[place - 1].key > pair.key; place--)
            to[place] = to[place - 1];
        to[place] = pair;
    }
}

/* Sorts `pairs`, with `spare` as work space, into whichever of the two `to` is. */
static void sort(spmx_pair *pairs, spmx_pair *spare, spmx_pair *to, int64_t count) {
    uint64_t differing = 0;
    bool sorted = true;
    for (int64_t i = 1; i < count; i++) {
        differing |= pairs[i].key ^ pairs[0].key;
        sorted &= pairs[i - 1].key <= pairs[i].key;
    }
    if (sorted) {
        if (to != pairs)
            memcpy(to, pairs, (size_t)count * sizeof *pairs);
        return;
    }
    int top = 64 - __builtin_clzll(differing), bits = 62 - __builtin_clzll((uint64_t)count | 16);
    bits = bits < MAX_DIGIT_BITS ? bits : MAX_DIGIT_BITS;
    int shift = top > bits ? top - bits : 0;
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    int64_t ends[mask + 1];
    memset(ends, 0, sizeof ends);
    for (int64_t i = 0; i < count; i++)
        ends[pairs[i].key >> shift & mask]++;
    for (int64_t digit = 0, start = 0; digit <= (int64_t)mask; digit++) {
        int64_t size = ends[digit];
        ends[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        spare[ends[pairs[i].key >> shift & mask]++] = pairs[i];
    /* One insertion sort finishes a run of small buckets, since no pair can move out of its own bucket. */
    int64_t start = 0, finished = 0;
    for (uint64_t digit = 0; digit <= mask; start = ends[digit++])
        if (ends[digit] - start > INSERTION_LIMIT) {
            insertion_sort(to + finished, spare + finished, start - finished);
            sort(spare + start, pairs + start, to + start, ends[digit] - start);
            finished = ends[digit];
        }
    insertion_sort(to + finished, spare + finished, count - finished);
}

spmx_status spmx_sort_pairs(spmx_pair *pairs, int64_t count, spmx_scratch *scratch) {
    spmx_pair *spare = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, spare, count));
    if (count <= INSERTION_LIMIT)
        insertion_sort(pairs, pairs, count);
    else
        sort(pairs, spare, pairs, count);
    scratch->used--;
    return SPMX_OK;
}
