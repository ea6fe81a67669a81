#include "io/formats/entry_rows.h"

#include "io/formats/text_index.h"

#include <string.h>

typedef struct entry_rows {
    spmx_list *list;
    spmx_text *text;
    spmx_record_parser *parse;
    void *context;
    spmx_text_index index;
    int64_t count, first_row, last_row; /* of this rank's share, while indexing */
    int64_t next_row, next_entry;       /* the first that have not been handed out; the entry is the list's */
    int64_t lines;                      /* before the text's position */
} entry_rows;

static int64_t row_of(const spmx_entries *entries, int64_t e) {
    return entries->coords[e * entries->rank];
}

/* Declines at an entry that is out of order. */
static spmx_status index_piece(void *state, spmx_span records, int64_t *lines) {
    entry_rows *r = state;
    const spmx_entries *entries = &r->list->entries;
    int64_t *shape = r->list->streamed_shape;
    r->list->entries.count = 0;
    SPMX_TRY(r->parse(r->context, records, lines));
    for (int64_t e = 0; e < entries->count; e++) {
        if (row_of(entries, e) < r->last_row)
            return SPMX_DECLINED;
        r->last_row = row_of(entries, e);
        r->first_row = spmx_min(r->first_row, r->last_row);
        for (int d = 0; d < entries->rank; d++)
            shape[d] = spmx_max(shape[d], entries->coords[e * entries->rank + d] + 1);
    }
    r->count += entries->count;
    /* The piece's first row may have begun in the piece before. */
    return spmx_text_index_add(&r->index, r->text, records, entries->count ? row_of(entries, 0) + 1 : -1,
                               *lines);
}

static spmx_status check_order(const entry_rows *r, spmx_status fault, bool *sorted) {
    spmx_source *source = r->text->source;
    int64_t mine[2] = {fault == SPMX_DECLINED ? -1 : r->first_row, r->last_row}, (*all)[2] = NULL, last = 0;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, all, source->mesh->size));
    SPMX_TRY(spmx_gather_all(source->mesh, mine, all, sizeof mine));
    *sorted = true;
    for (int rank = 0; rank < source->mesh->size; rank++) {
        *sorted &= all[rank][0] >= last;
        last = spmx_max(last, all[rank][1]);
    }
    return SPMX_OK;
}

/* Drops the entries that have been passed, and adds those of the next piece. */
static spmx_status parse_more(entry_rows *r, bool *ended) {
    spmx_entries *entries = &r->list->entries;
    size_t size = spmx_dtype_size(entries->dtype);
    spmx_span records;
    entries->count -= r->next_entry;
    if (entries->count) {
        memmove(entries->coords, entries->coords + r->next_entry * entries->rank,
                (size_t)(entries->count * entries->rank) * sizeof *entries->coords);
        memmove(entries->values, (char *)entries->values + (size_t)r->next_entry * size,
                (size_t)entries->count * size);
    }
    r->next_entry = 0;
    SPMX_TRY(spmx_text_take(r->text, INT64_MAX, &records));
    *ended = records.at == records.end;
    if (*ended && r->lines < r->text->body_lines + r->index.lines)
        return spmx_fail(SPMX_IO_ERROR, "the file has lost rows since the run began");
    return r->parse(r->context, records, &r->lines);
}

static void approach(entry_rows *r, int64_t row) {
    spmx_text_mark mark = spmx_text_index_find(&r->index, r->text, row);
    if (r->next_row < row && r->lines >= mark.lines)
        return;
    r->list->entries.count = r->next_entry = 0;
    r->lines = mark.lines;
    spmx_text_seek(r->text, mark.offset);
}

/* Leaves the row's entries in the list, from `next_entry` on. */
static spmx_status find_row(entry_rows *r, int64_t row, int64_t *count) {
    const spmx_entries *entries = &r->list->entries;
    if (row != r->next_row)
        approach(r, row);
    for (bool ended = false;;) {
        while (r->next_entry < entries->count && row_of(entries, r->next_entry) < row)
            r->next_entry++;
        while (r->next_entry + *count < entries->count && row_of(entries, r->next_entry + *count) == row)
            ++*count;
        if (ended || r->next_entry + *count < entries->count)
            return SPMX_OK;
        SPMX_TRY(parse_more(r, &ended));
    }
}

/* Only a file that has changed can fail this. */
static spmx_status check_shape(const spmx_entries *row, const int64_t *shape) {
    for (int64_t e = 0; e < row->count; e++)
        for (int d = 1; d < row->rank; d++)
            if (row->coords[e * row->rank + d] >= shape[d])
                return spmx_fail(SPMX_IO_ERROR, "the file has changed since the run began");
    return SPMX_OK;
}

static spmx_status read_row(void *state, int64_t row, spmx_entries *out) {
    entry_rows *r = state;
    const spmx_entries *entries = &r->list->entries;
    *out = (spmx_entries){.dtype = entries->dtype, .rank = entries->rank};
    spmx_status status = find_row(r, row, &out->count);
    r->next_row = status == SPMX_OK ? row + 1 : INT64_MAX;
    if (status != SPMX_OK || !out->count)
        return spmx_text_fault(r->text, r->lines + 1, status);
    out->coords = entries->coords + r->next_entry * entries->rank;
    out->values = (char *)entries->values + (size_t)r->next_entry * spmx_dtype_size(entries->dtype);
    r->next_entry += out->count;
    return check_shape(out, r->list->streamed_shape);
}

static void release(void *state) {
    spmx_text_index_release(&((entry_rows *)state)->index);
}

spmx_status spmx_entry_rows_open(spmx_list *list, spmx_text *text, spmx_record_parser *parse, void *context) {
    spmx_source *source = text->source;
    spmx_status fault = SPMX_OK;
    bool sorted = false;
    entry_rows *r = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, r, 1));
    *r = (entry_rows){list, text, parse, context, .first_row = INT64_MAX, .next_row = INT64_MAX};
    source->rows = (spmx_row_reader){.release = release, .state = r};
    SPMX_TRY(spmx_text_read(text, index_piece, r, &fault));
    if (fault == SPMX_NO_MEMORY)
        return fault;
    SPMX_TRY(check_order(r, fault, &sorted));
    list->entries.count = 0;
    if (!sorted) {
        release(r);
        spmx_list_release(list);
        source->fault_line = 0;
        return SPMX_OK;
    }
    SPMX_TRY(spmx_agree(source->mesh, fault));
    SPMX_TRY(spmx_text_index_share(&r->index, text, 0));
    SPMX_TRY(spmx_reduce(source->mesh, list->streamed_shape, list->entries.rank, SPMX_REDUCE_MAX));
    SPMX_TRY(spmx_reduce(source->mesh, &r->count, 1, SPMX_REDUCE_SUM));
    source->rows.read = read_row;
    source->rows.access =
        (spmx_row_access){.as_entries = true, .is_compressed = text->packed != NULL, .entries = r->count};
    return SPMX_OK;
}
