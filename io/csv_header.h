/* What the first rows of a CSV or TSV file and the key tell: separator, header and columns. */
#ifndef SPMX_IO_CSV_HEADER_H
#define SPMX_IO_CSV_HEADER_H

#include "io/csv_row.h"

typedef struct spmx_column {
    int64_t position; /* from 0 */
    spmx_span name;   /* empty if it has none */
} spmx_column;

typedef struct spmx_table {
    int64_t width; /* cells in a row; any more must be empty */
    spmx_column *columns;
    int64_t column_count; /* those picked */
    bool has_header;
    bool has_words, has_other_numbers; /* in the first row of data: in the picked cells, and in the rest */
} spmx_table;

/* Local, and the same on every rank. Sets the text's separator and moves its body past the header. `row` is
 * work space, and the columns come from the source's pool. */
spmx_status spmx_table_inspect(spmx_text *text, char own_separator, spmx_row *row, spmx_table *table);

/* Adds the key's columns, or all if it has no cells. `first` is the header, or else the first row of data. */
spmx_status spmx_table_pick(spmx_table *table, const spmx_row *first, const spmx_row *key, bool by_position,
                            spmx_pool *pool);
bool spmx_cell_is_named(spmx_span cell, spmx_span name);

#endif
