#include "io/held_rows.h"

#include <string.h>

typedef struct held_rows {
    spmx_tensor *tensor;
    spmx_buffer coords;
} held_rows;

/* The first of a sparse block's rows whose first coordinate is `row` or more. */
static int64_t lower_bound(const spmx_block *block, int64_t row) {
    int64_t low = 0;
    for (int64_t high = block->rows; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (block->row_coords[middle * (block->rank - 1)] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static spmx_status read_entries(held_rows *h, int64_t row, spmx_entries *out) {
    const spmx_block *block = &h->tensor->block;
    int64_t first = lower_bound(block, row), end = lower_bound(block, row + 1);
    int leading = block->rank - 1;
    *out = (spmx_entries){.dtype = block->dtype, .rank = block->rank};
    if (first == end)
        return SPMX_OK;
    out->count = block->row_start[end] - block->row_start[first];
    out->values = (char *)block->values + (size_t)block->row_start[first] * spmx_dtype_size(block->dtype);
    SPMX_TRY(SPMX_RESERVE(&h->coords, out->coords, out->count * block->rank));
    for (int64_t r = first, *coords = out->coords; r < end; r++)
        for (int64_t e = block->row_start[r]; e < block->row_start[r + 1]; e++, coords += block->rank) {
            memcpy(coords, block->row_coords + r * leading, (size_t)leading * sizeof *coords);
            coords[leading] = block->columns[e];
        }
    return SPMX_OK;
}

static spmx_status read_row(void *state, int64_t row, spmx_entries *out) {
    held_rows *h = state;
    const spmx_block *block = &h->tensor->block;
    if (block->sparse)
        return read_entries(h, row, out);
    int64_t width = block->count / block->extent[0], size = (int64_t)spmx_dtype_size(block->dtype);
    *out = (spmx_entries){.dtype = block->dtype,
                          .count = width,
                          .values = (char *)block->values + (row - block->offset[0]) * width * size};
    return SPMX_OK;
}

static void release(void *state) {
    held_rows *h = state;
    spmx_tensor_release(h->tensor);
    spmx_buffer_release(&h->coords);
}

spmx_status spmx_held_rows_open(spmx_source *source, const spmx_type *type) {
    const spmx_type *stored = &source->stored.type;
    spmx_layout by_rows = spmx_layout_along(source->mesh, 0);
    held_rows *h = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, h, 1));
    source->rows = (spmx_row_reader){.read = read_row, .release = release, .state = h};
    /* What is stored sparse stays so, and only its batches get their zeros. */
    spmx_type held = *type;
    held.sparse |=
        stored->sparse && stored->rank == type->rank && type->rank >= 2 && type->rank <= SPMX_MAX_SPARSE_RANK;
    source->shape.type.sparse = held.sparse;
    SPMX_TRY(spmx_source_load(source, &held, held.sparse ? NULL : &by_rows, &h->tensor));
    const spmx_block *block = &h->tensor->block;
    int64_t totals[2] = {block->count, 0};
    for (int64_t i = 0; block->dtype == SPMX_STR && i < block->count; i++)
        totals[1] += ((const spmx_string *)block->values)[i].size;
    SPMX_TRY(spmx_reduce(source->mesh, totals, 2, SPMX_REDUCE_SUM));
    source->rows.access = (spmx_row_access){.as_entries = held.sparse,
                                            .is_held = true,
                                            .first = block->offset[0],
                                            .end = block->offset[0] + block->extent[0],
                                            .entries = totals[0],
                                            .text_bytes = totals[1]};
    return SPMX_OK;
}
