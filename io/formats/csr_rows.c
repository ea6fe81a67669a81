#include "io/formats/csr_rows.h"

#include <string.h>

typedef struct csr_rows {
    spmx_array_cursor cursors[SPMX_CSR_ARRAYS];
    const int64_t *shape;
    spmx_buffer coords;
} csr_rows;

static spmx_status read_row(void *state, int64_t row, spmx_entries *out) {
    csr_rows *r = state;
    spmx_array_cursor *values = &r->cursors[SPMX_CSR_VALUES];
    int64_t total = values->array.box.extent[0], *ends = NULL, *columns = NULL;
    SPMX_TRY(spmx_array_cursor_read(&r->cursors[SPMX_CSR_POINTERS], row, 2, (void **)&ends));
    if (ends[0] < 0 || ends[1] < ends[0] || ends[1] > total || (row == 0 && ends[0] != 0) ||
        (row == r->shape[0] - 1 && ends[1] != total))
        return spmx_fail(SPMX_INVALID, "the sparse matrix is damaged: its \"indptr\" does not rise from 0 to "
                                       "the number of entries");
    *out = (spmx_entries){.dtype = values->dtype, .rank = 2, .count = ends[1] - ends[0]};
    if (!out->count)
        return SPMX_OK;
    SPMX_TRY(spmx_array_cursor_read(&r->cursors[SPMX_CSR_COLUMNS], ends[0], out->count, (void **)&columns));
    SPMX_TRY(SPMX_RESERVE(&r->coords, out->coords, 2 * out->count));
    for (int64_t e = 0, *at = out->coords; e < out->count; e++, at += 2) {
        at[0] = row;
        at[1] = columns[e];
        if (at[1] < 0 || at[1] >= r->shape[1])
            return spmx_fail(SPMX_INVALID, "the entry at %s lies outside the shape %s",
                             spmx_list_text(at, 2).text, spmx_list_text(r->shape, 2).text);
    }
    return spmx_array_cursor_read(values, ends[0], out->count, &out->values);
}

static void release(void *state) {
    csr_rows *r = state;
    for (int i = 0; i < SPMX_CSR_ARRAYS; i++)
        spmx_array_cursor_release(&r->cursors[i]);
    spmx_buffer_release(&r->coords);
}

spmx_status spmx_csr_rows_open(spmx_source *source, const spmx_array_cursor cursors[SPMX_CSR_ARRAYS]) {
    csr_rows *r = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, r, 1));
    memcpy(r->cursors, cursors, sizeof r->cursors);
    r->shape = source->stored.type.shape;
    source->rows = (spmx_row_reader){
        .read = read_row,
        .release = release,
        .state = r,
        .access = {.as_entries = true, .entries = cursors[SPMX_CSR_VALUES].array.box.extent[0]}};
    return SPMX_OK;
}
