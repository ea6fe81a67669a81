/* The places of a large result are in no cache. So its entries first go to buckets of neighbouring columns,
 * in the result's own arrays, and each bucket is then sorted within the cache.
 * In a small matrix, each column is a bucket. */
#include "expanders/sparse/transpose_matrix.h"

#include "expanders/sparse/sparse.h"

#include <string.h>

enum {
    CACHED_ENTRIES = 1 << 16,
    BUCKET_ENTRIES = 1 << 14,
    MOST_BUCKETS = 256,
    AHEAD = 16,
    STREAM_AHEAD = 256
};

#define SPECIALISED static inline __attribute__((always_inline))

/* `next` has the entries of each of `width` columns from `first` on. Ends the result's rows for those, and
 * leaves in `next` where each starts. */
static void end_rows(spmx_block *out, int64_t *next, int64_t first, int64_t width) {
    for (int64_t c = 0; c < width; c++) {
        int64_t start = out->count;
        out->count += next[c];
        next[c] = start;
        spmx_end_row(out, &(int64_t){first + c});
    }
}

/* Puts each entry at the next place of its bucket, which is its column shifted by `bits`. In place of its
 * column it gets its row and those last bits. */
SPECIALISED void deal(const spmx_block *in, spmx_block *out, int64_t *next, int bits, size_t size) {
    const int64_t *columns = in->columns, offset = in->offset[1], low = (INT64_C(1) << bits) - 1;
    int64_t *keys = out->columns;
    const void *values = in->values;
    char *new_values = out->values;
    for (int64_t row = 0; row < in->rows; row++)
        for (int64_t i = in->row_start[row], end = in->row_start[row + 1], key = in->row_coords[row] << bits;
             i < end; i++) {
            int64_t column = columns[i] - offset, place = next[column >> bits]++;
            __builtin_prefetch(columns + i + STREAM_AHEAD);
            __builtin_prefetch(keys + place + AHEAD, 1);
            __builtin_prefetch(new_values + (size_t)(place + AHEAD) * size, 1);
            keys[place] = key | (column & low);
            spmx_copy_element(new_values, place, values, i, size);
        }
}

typedef struct buckets {
    int bits;
    int64_t count, *ends;
    int64_t *next, *keys; /* for one bucket: by column, and a copy of its keys */
    void *values;
} buckets;

/* Sorts bucket `b`, which starts where the finished rows end. */
SPECIALISED void sort_bucket(const buckets *all, int64_t b, spmx_block *out, size_t size) {
    const int bits = all->bits;
    const int64_t width = INT64_C(1) << bits, first = out->count, count = all->ends[b] - first;
    int64_t *next = memset(all->next, 0, (size_t)width * sizeof *next), *columns = out->columns;
    int64_t *keys = all->keys;
    void *values = memcpy(all->values, (char *)out->values + (size_t)first * size, (size_t)count * size);
    void *new_values = out->values;
    for (int64_t i = 0; i < count; i++)
        next[(keys[i] = columns[first + i]) & (width - 1)]++;
    end_rows(out, next, out->offset[0] + b * width, width);
    for (int64_t i = 0; i < count; i++) {
        /* The next bucket arrives meanwhile. */
        __builtin_prefetch(columns + first + count + i, 0, 2);
        __builtin_prefetch((char *)new_values + (size_t)(first + count + i) * size, 0, 2);
        int64_t place = next[keys[i] & (width - 1)]++;
        columns[place] = keys[i] >> bits;
        spmx_copy_element(new_values, place, values, i, size);
    }
}

static int bits_of_buckets(const spmx_block *in) {
    const int64_t wanted = spmx_min(in->count / BUCKET_ENTRIES, MOST_BUCKETS);
    int bits = 0;
    while (in->count > CACHED_ENTRIES && in->extent[1] >> bits > wanted)
        bits++;
    return (in->offset[0] + in->extent[0]) >> (62 - bits) ? 0 : bits;
}

SPECIALISED spmx_status transpose(const spmx_block *in, spmx_block *out, spmx_scratch *scratch, size_t size) {
    const int bits = bits_of_buckets(in);
    const int64_t *columns = in->columns, offset = in->offset[1];
    buckets all = {bits, .count = spmx_divide_up(in->extent[1], INT64_C(1) << bits)};
    int64_t *ends = NULL, fullest = 0;
    SPMX_TRY(SPMX_TAKE(scratch, ends, all.count));
    all.ends = memset(ends, 0, (size_t)all.count * sizeof *ends);
    for (int64_t i = 0, count = in->count; i < count; i++) {
        __builtin_prefetch(columns + i + STREAM_AHEAD);
        ends[(columns[i] - offset) >> bits]++;
    }
    if (!bits) {
        end_rows(out, ends, offset, all.count);
        deal(in, out, ends, 0, size);
        return SPMX_OK;
    }
    for (int64_t b = 0, start = 0; b < all.count; b++) {
        fullest = spmx_max(fullest, ends[b]);
        start += ends[b];
        ends[b] = start - ends[b];
    }
    SPMX_TRY(SPMX_TAKE(scratch, all.next, INT64_C(1) << bits));
    SPMX_TRY(SPMX_TAKE(scratch, all.keys, fullest));
    SPMX_TRY(spmx_scratch_take(scratch, &all.values, fullest, size));
    deal(in, out, ends, bits, size);
    for (int64_t b = 0; b < all.count; b++)
        sort_bucket(&all, b, out, size);
    return SPMX_OK;
}

spmx_status spmx_transpose_matrix(const spmx_block *in, spmx_block *out, spmx_scratch *scratch) {
    size_t size = spmx_dtype_size(in->dtype);
    SPMX_TRY(spmx_begin_rows(out, spmx_min(in->extent[1], in->count), in->count));
    return size == 4 ? transpose(in, out, scratch, 4) : transpose(in, out, scratch, size);
}
