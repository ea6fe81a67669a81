/* What the first rows of a CSV or TSV file and the key tell: separator, header and columns. */
#ifndef SPMX_IO_FORMATS_CSV_HEADER_H
#define SPMX_IO_FORMATS_CSV_HEADER_H

#include "io/formats/csv_row.h"

typedef struct spmx_column {
    int64_t position; /* from 0 */
    spmx_span name;   /* empty if it has none */
} spmx_column;

typedef struct spmx_column_name {
    spmx_span name;
    int match;            /* 0: no cell has it; 1: one has it in another letter case; 2: one has it exactly */
    int64_t found, rival; /* the first cell that matches so well, and another or -1 */
} spmx_column_name;

/* What follows the colon of a source. Starts as all zeros. */
typedef struct spmx_key {
    spmx_row row;
    bool by_position;
    int64_t name_count, sorted_count; /* 0 unless it holds names */
    /* Each name as written, and the ends of the range that it could be, or empty names. */
    spmx_column_name (*names)[3];
    spmx_column_name **sorted; /* all those that are not empty */
} spmx_key;

typedef struct spmx_csv_table {
    int64_t width; /* cells in a row; any more must be empty */
    spmx_column *columns;
    int64_t column_count;              /* those picked */
    bool has_header, has_row_labels;   /* the latter are the first column, and are left out */
    bool has_words, has_other_numbers; /* in the first row of data: in the picked cells, and in the rest */
} spmx_csv_table;

/* What kind of table a file is read as. */
typedef struct spmx_csv_kind {
    char separator; /* that is tried first; ' ' stands for blanks */
    bool is_plain;  /* no other separator is tried, and only comments come before the first row */
    bool lists_edges;
    bool is_headless; /* the first row is no header, unless the key or an option says so */
} spmx_csv_kind;

/* Local, and the same on every rank. Sets the text's dialect, moves its body past the header, and warns of
 * doubtful guesses. `row` is work space, and the columns come from the source's pool. */
spmx_status spmx_csv_table_inspect(spmx_text *text, spmx_csv_kind kind, spmx_row *row, spmx_csv_table *table);

enum { SPMX_ROWS_BELOW = 20 };

/* The header or else the first row of data, which is on line `line`, and some well-formed rows below it. */
typedef struct spmx_csv_top {
    spmx_text *text;
    spmx_span first, below[SPMX_ROWS_BELOW];
    int rows_below;
    int64_t line;
} spmx_csv_top;

/* Warns unless the rows bear out the guess that the first is a header, or that it is none. */
spmx_status spmx_csv_doubt_header(const spmx_csv_top *top, spmx_row *row, bool has_header);

/* `text` may be NULL. The caller releases the key's row, and the rest comes from `pool`. */
spmx_status spmx_key_parse(spmx_key *key, const char *text, spmx_pool *pool);
/* Looks for the key's names in a row, and returns how many of them it holds. */
int64_t spmx_key_match(spmx_key *key, const spmx_row *row);
/* Adds the key's columns, or all if it has no cells. `first` is the header, or else the first row of data. */
spmx_status spmx_csv_table_pick(spmx_csv_table *table, const spmx_row *first, spmx_key *key, spmx_pool *pool);

#endif
