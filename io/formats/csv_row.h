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
spmx_status spmx_row_split(spmx_row *row, spmx_span record, const spmx_dialect *dialect, bool malformed);
void spmx_row_release(spmx_row *row);

/* A blank line is no row of the table, and nor may be one of separators alone. */
static inline bool spmx_row_is_data(const spmx_row *row, bool skips_empty_rows) {
    return row->count && (row->reach || row->count == 1 || !skips_empty_rows);
}

/* Whether the cell is a word for a missing value, such as "NA". */
bool spmx_is_gap(spmx_span cell);

/* These three read UTF-8 only while the thread's locale does. */
spmx_status spmx_check_encoding(spmx_span text);
/* A malformed or missing number, such as "1.5%", "#DIV/0!" or "n/a", could not. */
bool spmx_could_be_name(spmx_span cell);
int spmx_compare_but_for_case(spmx_span a, spmx_span b); /* as strcmp does */

static inline bool spmx_is_comment(spmx_span record) {
    while (spmx_is_blank(*record.at))
        record.at++;
    return *record.at == '#' || *record.at == '%';
}

/* Where only '#' starts a comment. */
static inline bool spmx_is_blank_or_comment(spmx_span line) {
    while (spmx_is_blank(*line.at))
        line.at++;
    return *line.at == '#' || *line.at == '\n';
}

#endif
