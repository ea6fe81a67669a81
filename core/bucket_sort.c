/* The entries are distributed into buckets of neighbouring keys in the block's own arrays, and each bucket is
 * then sorted within the cache. So little memory is needed besides the block's, and few reads miss the cache.
 */
#include "core/bucket_sort.h"

#include "core/sort.h"

#include <string.h>

enum { BUCKET_ENTRIES = 4096, MOST_BUCKET_BITS = 11, BATCH = 512, AHEAD = 8 };

typedef struct bucketing {
    spmx_block *block;
    int bits[SPMX_MAX_RANK]; /* of each coordinate's distance from the block's offset */
    int shift;               /* key >> shift is the key's bucket */
    int64_t buckets, *ends;
} bucketing;

static int bits_for(int64_t extent) {
    return extent > 1 ? 64 - __builtin_clzll((uint64_t)extent - 1) : 0;
}

static int key_bits(const int64_t *extents, int rank) {
    int bits = 0;
    for (int d = 0; d < rank; d++)
        bits += bits_for(extents[d]);
    return bits;
}

bool spmx_can_bucket_sort(const spmx_type *type) {
    return type->sparse && type->dtype != SPMX_STR && key_bits(type->shape, type->rank) < 64;
}

/* Packs a batch of entries into (key, index) pairs, skips those outside the block, and returns how many are
 * left. Which entries lie inside is unpredictable, so the loop does not branch on it. */
static inline int pack_rank(const bucketing *sort, const spmx_entries *entries, int64_t first, int rank,
                            spmx_pair *restrict packed) {
    const spmx_block *block = sort->block;
    int count = 0;
    for (int64_t e = first, end = spmx_min(first + BATCH, entries->count); e < end; e++) {
        uint64_t key = 0;
        bool inside = true;
        for (int d = 0; d < rank; d++) {
            uint64_t distance = (uint64_t)(entries->coords[e * rank + d] - block->offset[d]);
            inside &= distance < (uint64_t)block->extent[d];
            key = key << sort->bits[d] | distance;
        }
        packed[count] = (spmx_pair){key, e};
        count += inside;
    }
    return count;
}

static int pack(const bucketing *sort, const spmx_entries *entries, int64_t first, spmx_pair *packed) {
    return entries->rank == 2 ? pack_rank(sort, entries, first, 2, packed)
                              : pack_rank(sort, entries, first, entries->rank, packed);
}

static void count_piece(const bucketing *sort, const spmx_entries *entries) {
    spmx_pair packed[BATCH];
    int64_t *sizes = sort->ends;
    for (int64_t first = 0; first < entries->count; first += BATCH)
        for (int i = 0, count = pack(sort, entries, first, packed); i < count; i++)
            sizes[packed[i].key >> sort->shift]++;
}

/* Writes each entry to its bucket. The block's array of columns holds the keys until they are sorted. There
 * are more buckets than the hardware prefetcher can follow, so this prefetches by hand. */
static void distribute_piece(const bucketing *sort, const spmx_entries *entries) {
    spmx_pair packed[BATCH];
    size_t size = spmx_dtype_size(entries->dtype);
    int64_t *keys = sort->block->columns, *next = sort->ends;
    void *to = sort->block->values, *from = entries->values;
    int shift = sort->shift;
    for (int64_t first = 0; first < entries->count; first += BATCH)
        for (int i = 0, count = pack(sort, entries, first, packed); i < count; i++) {
            int64_t place = next[packed[i].key >> shift]++;
            __builtin_prefetch(keys + place + AHEAD, 1);
            __builtin_prefetch((char *)to + (size_t)(place + AHEAD) * size, 1);
            keys[place] = (int64_t)packed[i].key;
            spmx_copy_element(to, place, from, packed[i].value, size);
        }
}

static void unpack(const bucketing *sort, uint64_t key, int rank, int64_t *coords) {
    for (int d = rank - 1; d >= 0; key >>= sort->bits[d--])
        coords[d] = sort->block->offset[d] + (int64_t)(key & ((UINT64_C(1) << sort->bits[d]) - 1));
}

/* Appends sorted (key, bits of the value) pairs to the block. `last` is the key that was appended before
 * them. */
static spmx_status append(const bucketing *sort, const spmx_pair *pairs, int64_t count, spmx_repeats repeats,
                          uint64_t *last) {
    spmx_block *block = sort->block;
    size_t size = spmx_dtype_size(block->dtype);
    int leading = block->rank - 1, column_bits = sort->bits[leading];
    int64_t at = block->count, first_column = block->offset[leading], *columns = block->columns;
    uint64_t previous = *last, column_mask = (UINT64_C(1) << column_bits) - 1;
    void *values = block->values;
    spmx_remainder remainder = {0};
    for (const spmx_pair *pair = pairs; pair < pairs + count; previous = pair++->key) {
        if (pair->key == previous) {
            int64_t coords[SPMX_MAX_RANK];
            unpack(sort, pair->key, block->rank, coords);
            SPMX_TRY(spmx_block_repeat(block, at - 1, coords, &pair->value, repeats, &remainder));
            continue;
        }
        if ((pair->key ^ previous) > column_mask) {
            unpack(sort, pair->key >> column_bits, leading, block->row_coords + block->rows * leading);
            block->row_start[block->rows++] = at;
        }
        columns[at] = first_column + (int64_t)(pair->key & column_mask);
        spmx_copy_element(values, at++, &pair->value, 0, size);
    }
    block->row_start[block->rows] = block->count = at;
    *last = previous;
    return SPMX_OK;
}

static spmx_status sort_buckets(const bucketing *sort, int64_t fullest, spmx_repeats repeats,
                                spmx_scratch *scratch) {
    spmx_block *block = sort->block;
    size_t size = spmx_dtype_size(block->dtype);
    const int64_t *keys = block->columns;
    const void *values = block->values;
    spmx_pair *pairs = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, pairs, fullest));
    uint64_t last = UINT64_MAX; /* matches no row, since keys have fewer than 64 bits */
    block->rows = block->count = 0;
    for (int64_t bucket = 0, start = 0; bucket < sort->buckets; start = sort->ends[bucket++]) {
        int64_t count = sort->ends[bucket] - start;
        for (int64_t i = 0; i < count; i++) {
            pairs[i] = (spmx_pair){.key = (uint64_t)keys[start + i]};
            spmx_copy_element(&pairs[i].value, 0, values, start + i, size);
        }
        SPMX_TRY(spmx_sort_pairs(pairs, count, scratch));
        SPMX_TRY(append(sort, pairs, count, repeats, &last));
    }
    return SPMX_OK;
}

spmx_status spmx_block_bucket_sort(spmx_block *block, const spmx_entries *pieces, int count,
                                   spmx_repeats repeats, spmx_scratch *scratch) {
    bucketing sort = {.block = block};
    int64_t offered = 0, total = 0, fullest = 0;
    for (int p = 0; p < count; p++)
        offered += pieces[p].count;
    for (int d = 0; d < block->rank; d++)
        sort.bits[d] = bits_for(block->extent[d]);
    int bits = key_bits(block->extent, block->rank);
    int bucket_bits = (int)spmx_min(spmx_min(bits_for(offered / BUCKET_ENTRIES), MOST_BUCKET_BITS), bits);
    int64_t ends[1 << bucket_bits];
    sort.ends = memset(ends, 0, sizeof ends);
    sort.shift = bits - bucket_bits;
    sort.buckets = INT64_C(1) << bucket_bits;
    for (int p = 0; p < count; p++)
        count_piece(&sort, &pieces[p]);
    for (int64_t bucket = 0; bucket < sort.buckets; bucket++) {
        int64_t size = ends[bucket];
        ends[bucket] = total;
        total += size;
        fullest = spmx_max(fullest, size);
    }
    SPMX_TRY(spmx_block_reserve_sparse(block, spmx_min(total, spmx_product(block->extent, block->rank - 1)),
                                       total));
    for (int p = 0; p < count; p++)
        distribute_piece(&sort, &pieces[p]);
    return sort_buckets(&sort, fullest, repeats, scratch);
}
