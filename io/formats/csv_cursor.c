#include "io/formats/csv_cursor.h"

/* Nearly every row shows in its first bytes that it has a filled cell. A malformed one counts, and is refused
 * when it is read. */
static spmx_status holds_row(spmx_csv_cursor *cursor, spmx_span record, bool malformed, bool *holds) {
    if (cursor->skips_comments) {
        *holds = !spmx_is_blank_or_comment(record);
        return SPMX_OK;
    }
    char separator = *cursor->text->dialect.separator, first = record.at[*record.at == '"'];
    *holds = malformed || (first != separator && first != '"' && first != '\n' && !spmx_is_blank(first));
    if (*holds)
        return SPMX_OK;
    SPMX_TRY(spmx_row_split(&cursor->row, record, &cursor->text->dialect, false));
    *holds = spmx_row_is_data(&cursor->row, cursor->skips_empty_rows);
    return SPMX_OK;
}

static spmx_status count_rows(void *context, spmx_span records, int64_t *lines) {
    spmx_csv_cursor *cursor = context;
    int64_t first = cursor->rows;
    for (spmx_span rest = records; rest.at < rest.end;) {
        bool malformed = false, holds = false;
        spmx_span record = {rest.at, spmx_record_end(rest, &cursor->text->dialect, &malformed)};
        SPMX_TRY(holds_row(cursor, record, malformed, &holds));
        if (holds && cursor->visit)
            SPMX_TRY(cursor->visit(cursor->context, record));
        cursor->rows += holds;
        spmx_text_pass(cursor->text, record, lines);
        rest.at = record.end;
    }
    return spmx_text_index_add(&cursor->index, cursor->text, records, first, *lines);
}

spmx_status spmx_csv_cursor_open(spmx_csv_cursor *cursor) {
    spmx_mesh *mesh = cursor->text->source->mesh;
    spmx_status fault = SPMX_OK;
    int64_t before = 0;
    cursor->at = -1;
    cursor->next = INT64_MAX;
    SPMX_TRY(spmx_text_read(cursor->text, count_rows, cursor, &fault));
    SPMX_TRY(spmx_agree(mesh, fault));
    SPMX_TRY(spmx_prefix_sum(mesh, cursor->rows, &before, &cursor->rows));
    return spmx_text_index_share(&cursor->index, cursor->text, before);
}

static void approach(spmx_csv_cursor *cursor, int64_t row) {
    spmx_text_mark mark = spmx_text_index_find(&cursor->index, cursor->text, row);
    if (cursor->next < row && cursor->next >= mark.row)
        return;
    cursor->pending = (spmx_span){0};
    cursor->next = mark.row;
    cursor->lines = mark.lines;
    spmx_text_seek(cursor->text, mark.offset);
}

static spmx_status find_record(spmx_csv_cursor *cursor, int64_t row, spmx_span *record, bool *malformed) {
    spmx_span *pending = &cursor->pending;
    if (cursor->next != row)
        approach(cursor, row);
    for (bool holds = false; cursor->next <= row; cursor->next += holds) {
        cursor->line = cursor->lines + 1;
        if (pending->at == pending->end)
            SPMX_TRY(spmx_text_take(cursor->text, INT64_MAX, pending));
        if (pending->at == pending->end)
            return spmx_fail(SPMX_IO_ERROR, "the file has lost rows since the run began");
        *malformed = false;
        *record = (spmx_span){pending->at, spmx_record_end(*pending, &cursor->text->dialect, malformed)};
        pending->at = record->end;
        cursor->lines += spmx_count_lines(*record);
        SPMX_TRY(holds_row(cursor, *record, *malformed, &holds));
    }
    return SPMX_OK;
}

spmx_status spmx_csv_cursor_find(spmx_csv_cursor *cursor, int64_t row, spmx_span *record, bool *malformed) {
    spmx_status status = find_record(cursor, row, record, malformed);
    cursor->at = -1;
    cursor->next = status == SPMX_OK ? cursor->next : INT64_MAX;
    return status;
}

spmx_status spmx_csv_cursor_move(spmx_csv_cursor *cursor, int64_t row) {
    spmx_span record = {0};
    bool malformed = false;
    if (cursor->at == row)
        return SPMX_OK;
    SPMX_TRY(spmx_csv_cursor_find(cursor, row, &record, &malformed));
    SPMX_TRY(spmx_row_split(&cursor->row, record, &cursor->text->dialect, malformed));
    cursor->at = row;
    return SPMX_OK;
}

void spmx_csv_cursor_release(spmx_csv_cursor *cursor) {
    spmx_text_index_release(&cursor->index);
    spmx_row_release(&cursor->row);
}
