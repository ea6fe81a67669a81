/* A row of entries starts with their count, and all their coordinates but the first. Then come the values of
 * any row: numbers as they are, and each string as its size and its bytes. Nothing is aligned. */
#include "io/stream/packed_rows.h"

#include "core/entries.h"
#include "io/convert.h"

#include <string.h>

spmx_status spmx_packing_extend(spmx_packing *packing, int64_t size, char **added) {
    if (!packing->bytes.data || (size_t)(packing->size + size) > packing->bytes.capacity)
        SPMX_TRY(spmx_buffer_grow(&packing->bytes, NULL, 2 * packing->size + size + 1, 1));
    *added = (char *)packing->bytes.data + packing->size;
    packing->size += size;
    return SPMX_OK;
}

static spmx_status put(spmx_packing *packing, const void *bytes, int64_t size) {
    char *to = NULL;
    SPMX_TRY(spmx_packing_extend(packing, size, &to));
    if (size)
        memcpy(to, bytes, (size_t)size);
    return SPMX_OK;
}

static void take(const char **at, void *bytes, int64_t size) {
    if (size)
        memcpy(bytes, *at, (size_t)size);
    *at += size;
}

spmx_status spmx_row_pack(const spmx_entries *row, int rank, spmx_packing *packing) {
    if (row->rank)
        SPMX_TRY(put(packing, &row->count, sizeof row->count));
    for (int64_t e = 0; row->rank && e < row->count; e++)
        SPMX_TRY(put(packing, row->coords + e * row->rank + 1, (rank - 1) * (int64_t)sizeof(int64_t)));
    if (row->dtype != SPMX_STR)
        return put(packing, row->values, row->count * (int64_t)spmx_dtype_size(row->dtype));
    for (int64_t e = 0; e < row->count; e++) {
        const spmx_string *string = (const spmx_string *)row->values + e;
        SPMX_TRY(put(packing, &string->size, sizeof string->size));
        SPMX_TRY(put(packing, string->bytes, string->size));
    }
    return SPMX_OK;
}

/* Strings point into the packed row. */
static void take_values(const char **at, spmx_dtype dtype, void *values, int64_t first, int64_t count) {
    int64_t size = (int64_t)spmx_dtype_size(dtype);
    if (dtype != SPMX_STR) {
        take(at, (char *)values + first * size, count * size);
        return;
    }
    for (spmx_string *string = (spmx_string *)values + first; count--; string++) {
        take(at, &string->size, sizeof string->size);
        string->bytes = *at;
        *at += string->size;
    }
}

static spmx_status make_room(const spmx_block *block, int64_t count, spmx_scratch *scratch,
                             spmx_entries *entries) {
    *entries = (spmx_entries){.dtype = block->dtype, .rank = block->rank};
    SPMX_TRY(spmx_scratch_take(scratch, &entries->coords, count, (size_t)block->rank * sizeof(int64_t)));
    return spmx_scratch_take(scratch, &entries->values, count, spmx_dtype_size(block->dtype));
}

static spmx_status take_entries(const char **rows, const spmx_block *block, spmx_scratch *scratch,
                                spmx_entries *entries) {
    int64_t total = 0, count = 0;
    for (int64_t r = 0; r < block->extent[0]; r++) {
        memcpy(&count, rows[r], sizeof count);
        total += count;
    }
    SPMX_TRY(make_room(block, total, scratch, entries));
    for (int64_t r = 0; r < block->extent[0]; r++, entries->count += count) {
        take(&rows[r], &count, sizeof count);
        for (int64_t e = entries->count; e < entries->count + count; e++) {
            int64_t *coords = entries->coords + e * block->rank;
            coords[0] = block->offset[0] + r;
            take(&rows[r], coords + 1, (block->rank - 1) * (int64_t)sizeof *coords);
        }
        take_values(&rows[r], block->dtype, entries->values, entries->count, count);
    }
    return SPMX_OK;
}

/* Rows of elements, into `values`. */
static void take_elements(const char **rows, const spmx_block *block, void *values) {
    int64_t width = spmx_product(block->extent + 1, block->rank - 1);
    for (int64_t r = 0; r < block->extent[0]; r++)
        take_values(&rows[r], block->dtype, values, r * width, width);
}

static spmx_status take_elements_as_entries(const char **rows, const spmx_block *block, spmx_scratch *scratch,
                                            spmx_entries *entries) {
    spmx_block dense = *block;
    dense.sparse = false;
    dense.count = spmx_product(block->extent, block->rank);
    SPMX_TRY(spmx_scratch_take(scratch, &dense.values, dense.count, spmx_dtype_size(block->dtype)));
    take_elements(rows, block, dense.values);
    return spmx_convert_to_entries(&dense, scratch, entries);
}

spmx_status spmx_rows_unpack(const char **rows, const spmx_row_access *access, spmx_block *block,
                             spmx_scratch *scratch) {
    if (!block->sparse)
        SPMX_TRY(spmx_block_reserve_values(block, block->count));
    if (access->as_entries || block->sparse) {
        spmx_entries entries;
        SPMX_TRY(
            (access->as_entries ? take_entries : take_elements_as_entries)(rows, block, scratch, &entries));
        SPMX_TRY(spmx_block_from_entries(block, &entries, access->repeats, scratch));
    } else {
        take_elements(rows, block, block->values);
    }
    return spmx_block_own_text(block);
}
