/* The cells of one record of a CSV or TSV file. */
#ifndef SPMX_IO_FORMATS_CSV_ROW_H
#define SPMX_IO_FORMATS_CSV_ROW_H

#include "io/formats/text.h"

/* Starts as all zeros. */
typedef struct spmx_row {
    spmx_span *cells; /* without their quotes, or the blanks outside them */
    int64_t count;    /* 0 for a blank line */
    int64_t reach;    /* the cells from this one on are empty */
    spmx_buffer cell_memory, byte_memory;
} spmx_row;

/* `malformed` is what spmx_record_end said of the record, and is refused. */
spmx_status spmx_row_split(spmx_row *row, spmx_span record, char separator, bool malformed);
void spmx_row_release(spmx_row *row);

/* A blank line is no row of the table, and nor may be one of separators alone. */
static inline bool spmx_row_is_data(const spmx_row *row, bool skips_empty_rows) {
    return row->count && (row->reach || row->count == 1 || !skips_empty_rows);
}

/* These three read UTF-8 only while the thread's locale does. */
spmx_status spmx_check_encoding(spmx_span text);
bool spmx_starts_with_letter(spmx_span text);
int spmx_compare_but_for_case(spmx_span a, spmx_span b); /* as strcmp does */

static inline bool spmx_is_comment(spmx_span record) {
    while (spmx_is_blank(*record.at))
        record.at++;
    return *record.at == '#' || *record.at == '%';
}

#endif
