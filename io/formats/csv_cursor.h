/* Goes to any row of a table, and splits it. All the sources that stream columns of one file share a cursor,
 * so each row is read and split once. */
#ifndef SPMX_IO_FORMATS_CSV_CURSOR_H
#define SPMX_IO_FORMATS_CSV_CURSOR_H

#include "io/formats/csv_row.h"
#include "io/formats/text_index.h"

/* Starts as all zeros, but for the members above the blank line. */
typedef struct spmx_csv_cursor {
    spmx_text *text;
    bool skips_empty_rows, skips_comments;
    spmx_status (*visit)(void *context,
                         spmx_span record); /* if set, it sees each row that this rank counts */
    void *context;

    spmx_text_index index;
    int64_t rows;        /* in the table */
    spmx_row row;        /* the cells of the row that it is at */
    int64_t at, line;    /* that row, or -1; and the line on which it starts */
    spmx_span pending;   /* records that have been taken from the text, and not yet passed */
    int64_t next, lines; /* the first row among those, and the lines before them */
} spmx_csv_cursor;

/* Collective: counts the rows, without converting their cells. */
spmx_status spmx_csv_cursor_open(spmx_csv_cursor *cursor);
/* Local: the first gives the row's record, and the second splits it. `line` is set after a failure too. */
spmx_status spmx_csv_cursor_find(spmx_csv_cursor *cursor, int64_t row, spmx_span *record, bool *malformed);
spmx_status spmx_csv_cursor_move(spmx_csv_cursor *cursor, int64_t row);
void spmx_csv_cursor_release(spmx_csv_cursor *cursor);

#endif
