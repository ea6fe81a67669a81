#include "io/formats/array_rows.h"

#include <string.h>

/* In Fortran order, a chunk takes one read for each element of a row, so it is larger. Wide rows would
 * still make those reads tiny, so reading straight on takes a least number of rows, within a limit. */
enum {
    CHUNK_BYTES = 64 << 10,
    FORTRAN_CHUNK_BYTES = 1 << 20,
    FORTRAN_ROWS = 128,
    MOST_FORTRAN_BYTES = 16 << 20
};

static spmx_status fetch_from_file(void *file, int64_t offset, void *to, int64_t size) {
    return spmx_file_read(file, offset, to, size);
}

spmx_array_cursor spmx_array_cursor_in_file(spmx_source *source, const spmx_array *array, spmx_dtype dtype) {
    return (spmx_array_cursor){
        .array = *array, .dtype = dtype, .fetch = fetch_from_file, .context = &source->file};
}

static int64_t width_of(const spmx_array *array) {
    return spmx_product(array->box.extent + 1, array->box.rank - 1);
}

/* Reads the column of each element of a row, and puts it in its place in the rows. */
static spmx_status fetch_columns(spmx_array_cursor *c, int64_t first, int64_t count, char *rows) {
    const spmx_box *box = &c->array.box;
    int64_t width = width_of(&c->array), size = c->array.element.size, coords[SPMX_MAX_RANK] = {0};
    spmx_box one_row = *box;
    char *column = NULL;
    one_row.extent[0] = 1;
    SPMX_TRY(spmx_buffer_reserve(&c->raw, &column, count, (size_t)size));
    for (int64_t j = 0; j < width; j++, spmx_box_next(&one_row, coords)) {
        int64_t start = 0;
        for (int d = box->rank - 1; d >= 0; d--)
            start = start * box->extent[d] + coords[d];
        SPMX_TRY(c->fetch(c->context, c->array.offset + (start + first) * size, column, count * size));
        for (int64_t i = 0; i < count; i++)
            spmx_copy_element(rows, i * width + j, column, i, (size_t)size);
    }
    return SPMX_OK;
}

/* Rows that the chunk has already are kept, so that reading on never goes back in the file. */
static spmx_status refill(spmx_array_cursor *c, int64_t first, int64_t least) {
    const spmx_array *array = &c->array;
    bool by_columns = array->fortran_order && array->box.rank > 1;
    int64_t bytes = width_of(array) * array->element.size;
    int64_t room = by_columns ? FORTRAN_CHUNK_BYTES : CHUNK_BYTES;
    if (by_columns && first == c->first + c->count)
        room = spmx_clamp(bytes, room / FORTRAN_ROWS, MOST_FORTRAN_BYTES / FORTRAN_ROWS) * FORTRAN_ROWS;
    int64_t count = spmx_clamp(room / spmx_max(bytes, 1), least, array->box.extent[0] - first);
    int64_t kept = first >= c->first ? spmx_max(c->first + c->count - first, 0) : 0;
    char *rows = NULL;
    c->count = 0;
    SPMX_TRY(SPMX_GROW(&c->chunk, rows, count * bytes));
    if (kept)
        memmove(rows, rows + (first - c->first) * bytes, (size_t)(kept * bytes));
    SPMX_TRY(by_columns ? fetch_columns(c, first + kept, count - kept, rows + kept * bytes)
                        : c->fetch(c->context, array->offset + (first + kept) * bytes, rows + kept * bytes,
                                   (count - kept) * bytes));
    c->first = first;
    c->count = count;
    return SPMX_OK;
}

spmx_status spmx_array_cursor_read(spmx_array_cursor *c, int64_t first, int64_t count, void **values) {
    const spmx_element *element = &c->array.element;
    int64_t width = width_of(&c->array);
    char *raw = NULL;
    if (first < c->first || first + count > c->first + c->count)
        SPMX_TRY(refill(c, first, count));
    *values = (char *)c->chunk.data + (first - c->first) * width * element->size;
    if (spmx_element_is(element, c->dtype))
        return SPMX_OK;
    SPMX_TRY(spmx_buffer_reserve(&c->raw, &raw, count * width, (size_t)element->size));
    memcpy(raw, *values, (size_t)(count * width * element->size));
    SPMX_TRY(spmx_buffer_reserve(&c->values, values, count * width, spmx_dtype_size(c->dtype)));
    spmx_pool_reset(&c->text);
    return spmx_elements_decode(element, raw, count * width, c->dtype, *values, &c->text);
}

void spmx_array_cursor_release(spmx_array_cursor *cursor) {
    spmx_buffer_release(&cursor->chunk);
    spmx_buffer_release(&cursor->raw);
    spmx_buffer_release(&cursor->values);
    spmx_pool_release(&cursor->text);
}

static spmx_status read_row(void *state, int64_t row, spmx_entries *out) {
    spmx_array_cursor *cursor = state;
    *out = (spmx_entries){.dtype = cursor->dtype, .count = width_of(&cursor->array)};
    return spmx_fail_at(spmx_array_cursor_read(cursor, row, 1, &out->values), "row %" PRId64, row);
}

static void release(void *cursor) {
    spmx_array_cursor_release(cursor);
}

spmx_status spmx_array_rows_open(spmx_source *source, const spmx_array_cursor *cursor) {
    const spmx_array *array = &cursor->array;
    spmx_array_cursor *copy = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, copy, 1));
    *copy = *cursor;
    source->rows = (spmx_row_reader){.read = read_row, .release = release, .state = copy};
    if (cursor->dtype == SPMX_STR)
        source->rows.access.text_bytes = spmx_box_count(&array->box) * array->element.size;
    return SPMX_OK;
}

spmx_status spmx_array_open_adopted_rows(spmx_source *source, const spmx_type *type) {
    spmx_array_cursor cursor = spmx_array_cursor_in_file(source, source->state, type->dtype);
    return spmx_array_rows_open(source, &cursor);
}
