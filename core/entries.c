#include "core/entries.h"

#include "core/bucket_sort.h"
#include "core/sort.h"

#include <string.h>

spmx_status spmx_block_entries(const spmx_block *block, spmx_scratch *scratch, spmx_entries *entries) {
    int rank = block->rank;
    *entries =
        (spmx_entries){.dtype = block->dtype, .rank = rank, .count = block->count, .values = block->values};
    SPMX_TRY(SPMX_TAKE(scratch, entries->coords, block->count * rank));
    int64_t *next = entries->coords;
    if (block->sparse) {
        for (int64_t row = 0; row < block->rows; row++)
            for (int64_t e = block->row_start[row]; e < block->row_start[row + 1]; e++) {
                for (int d = 0; d < rank - 1; d++)
                    *next++ = block->row_coords[row * (rank - 1) + d];
                *next++ = block->columns[e];
            }
        return SPMX_OK;
    }
    spmx_box box = spmx_block_box(block), at = box;
    for (int64_t e = 0; e < block->count; e++, spmx_box_next(&box, at.offset))
        for (int d = 0; d < rank; d++)
            *next++ = at.offset[d];
    return SPMX_OK;
}

/* How coordinates pack into sort keys: each as its distance from `low`, in `bits` bits. */
typedef struct packing {
    int64_t low[SPMX_MAX_RANK];
    int bits[SPMX_MAX_RANK];
} packing;

static packing measure(const spmx_entries *entries) {
    packing p = {0};
    int64_t high[SPMX_MAX_RANK] = {0};
    for (int d = 0; d < entries->rank; d++)
        p.low[d] = entries->count ? INT64_MAX : 0;
    const int64_t *coord = entries->coords;
    for (int64_t e = 0; e < entries->count; e++)
        for (int d = 0; d < entries->rank; d++, coord++) {
            p.low[d] = spmx_min(p.low[d], *coord);
            high[d] = spmx_max(high[d], *coord);
        }
    for (int d = 0; d < entries->rank; d++)
        p.bits[d] = high[d] > p.low[d] ? 64 - __builtin_clzll((uint64_t)(high[d] - p.low[d])) : 0;
    return p;
}

/* Sorts by as many trailing dimensions as fit in one key, then by those before them, and so on. */
static spmx_status sort_entries(const spmx_entries *entries, spmx_scratch *scratch, spmx_pair **sorted) {
    spmx_pair *pairs = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, pairs, entries->count));
    packing p = measure(entries);
    int end = entries->rank;
    do {
        int begin = end;
        for (int bits = 0; begin > 0 && bits + p.bits[begin - 1] <= 64;)
            bits += p.bits[--begin];
        for (int64_t i = 0; i < entries->count; i++) {
            int64_t e = end == entries->rank ? i : pairs[i].value;
            uint64_t key = 0;
            for (int d = begin; d < end; d++)
                key = key << p.bits[d] | (uint64_t)(entries->coords[e * entries->rank + d] - p.low[d]);
            pairs[i] = (spmx_pair){key, e};
        }
        SPMX_TRY(spmx_sort_pairs(pairs, entries->count, scratch));
        end = begin;
    } while (end > 0);
    *sorted = pairs;
    return SPMX_OK;
}

spmx_status spmx_entries_order(const spmx_entries *entries, spmx_scratch *scratch, int64_t **order) {
    spmx_pair *pairs = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, *order, entries->count));
    SPMX_TRY(sort_entries(entries, scratch, &pairs));
    for (int64_t i = 0; i < entries->count; i++)
        (*order)[i] = pairs[i].value;
    scratch->used--;
    return SPMX_OK;
}

static spmx_status combine(spmx_block *block, int64_t at, const spmx_entries *entries, int64_t e,
                           spmx_repeats repeats, spmx_remainder *remainder) {
    const char *value = (const char *)entries->values + (size_t)e * spmx_dtype_size(entries->dtype);
    return spmx_block_repeat(block, at, entries->coords + e * entries->rank, value, repeats, remainder);
}

static spmx_status fill_sparse(spmx_block *block, const spmx_entries *entries, spmx_repeats repeats,
                               spmx_scratch *scratch) {
    spmx_type type = {.dtype = block->dtype, .sparse = true, .rank = block->rank};
    memcpy(type.shape, block->extent, sizeof type.shape);
    if (spmx_can_bucket_sort(&type))
        return spmx_block_bucket_sort(block, entries, 1, repeats, scratch);
    spmx_pair *pairs = NULL;
    SPMX_TRY(sort_entries(entries, scratch, &pairs));
    int leading = block->rank - 1;
    size_t size = spmx_dtype_size(block->dtype);
    int64_t most_rows = spmx_min(entries->count, spmx_product(block->extent, leading));
    SPMX_TRY(spmx_block_reserve_sparse(block, most_rows, entries->count));
    int64_t rows = 0, count = 0;
    spmx_remainder remainder = {0};
    for (int64_t i = 0; i < entries->count; i++) {
        const int64_t *coords = entries->coords + pairs[i].value * entries->rank;
        bool new_row = rows == 0;
        for (int d = 0; d < leading && !new_row; d++)
            new_row = coords[d] != block->row_coords[(rows - 1) * leading + d];
        if (new_row) {
            for (int d = 0; d < leading; d++)
                block->row_coords[rows * leading + d] = coords[d];
            block->row_start[rows++] = count;
        } else if (coords[leading] == block->columns[count - 1]) {
            SPMX_TRY(combine(block, count - 1, entries, pairs[i].value, repeats, &remainder));
            continue;
        }
        block->columns[count] = coords[leading];
        spmx_copy_element(block->values, count++, entries->values, pairs[i].value, size);
    }
    block->rows = rows;
    block->row_start[rows] = block->count = count;
    return SPMX_OK;
}

/* Each pair has an element of the block as its key, and an entry that repeats it as its value. */
static spmx_status combine_pairs(spmx_block *block, const spmx_entries *entries, spmx_pair *pairs,
                                 int64_t count, spmx_repeats repeats, spmx_scratch *scratch) {
    spmx_remainder remainder = {0};
    SPMX_TRY(spmx_sort_pairs(pairs, count, scratch));
    for (int64_t i = 0; i < count; i++)
        SPMX_TRY(combine(block, (int64_t)pairs[i].key, entries, pairs[i].value, repeats, &remainder));
    return SPMX_OK;
}

static spmx_status fill_dense(spmx_block *block, const spmx_entries *entries, spmx_repeats repeats,
                              spmx_scratch *scratch) {
    size_t size = spmx_dtype_size(block->dtype);
    uint8_t *seen = NULL;
    if (!block->values)
        SPMX_TRY(spmx_block_reserve_values(block, block->count));
    SPMX_TRY(SPMX_TAKE(scratch, seen, block->count / 8 + 1));
    memset(seen, 0, (size_t)(block->count / 8 + 1));
    memset(block->values, 0, (size_t)block->count * size);
    spmx_box box = spmx_block_box(block);
    spmx_pair *repeated = NULL;
    int64_t count = 0;
    for (int64_t e = 0; e < entries->count; e++) {
        int64_t at = spmx_box_index(&box, entries->coords + e * entries->rank);
        if (seen[at / 8] >> at % 8 & 1) {
            if (!repeated)
                SPMX_TRY(SPMX_TAKE(scratch, repeated, entries->count - e));
            repeated[count++] = (spmx_pair){(uint64_t)at, e};
        } else {
            spmx_copy_element(block->values, at, entries->values, e, size);
        }
        seen[at / 8] |= (uint8_t)(1U << at % 8);
    }
    return repeated ? combine_pairs(block, entries, repeated, count, repeats, scratch) : SPMX_OK;
}

spmx_status spmx_block_from_entries(spmx_block *block, const spmx_entries *entries, spmx_repeats repeats,
                                    spmx_scratch *scratch) {
    int mark = scratch->used;
    spmx_status status = (block->sparse ? fill_sparse : fill_dense)(block, entries, repeats, scratch);
    scratch->used = mark;
    return status;
}
