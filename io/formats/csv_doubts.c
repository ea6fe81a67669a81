/* Warns where the top of a table could be read in another way than the one that was guessed. */
#include "core/number.h"
#include "io/formats/cell.h"
#include "io/formats/csv_header.h"

/* What a column holds: in the first row, and in those below it. */
enum { NAME = 1, NUMBER_BELOW = 2, FRACTION_BELOW = 4, TEXT_BELOW = 8 };

static bool is_spelled_as_integer(spmx_span cell, int64_t *value) {
    cell = spmx_cell_trim(cell);
    return cell.at < cell.end && spmx_parse_integer(cell.at, cell.end, value) == cell.end;
}

/* Whether the cells are 0, 1, ..., as pandas names columns that have no names; perhaps after an empty one. */
static bool counts_columns(const spmx_row *row) {
    int64_t first = row->reach > 1 && row->cells[0].at == row->cells[0].end, number = 0;
    for (int64_t c = first; c < row->reach; c++)
        if (!is_spelled_as_integer(row->cells[c], &number) || number != c - first)
            return false;
    return row->reach > 0;
}

static spmx_status survey_below(const spmx_csv_top *top, spmx_row *row, char *columns, int64_t width) {
    for (int r = 0; r < top->rows_below; r++) {
        SPMX_TRY(spmx_row_split(row, top->below[r], &top->text->dialect, false));
        for (int64_t c = 0; c < spmx_min(row->reach, width); c++) {
            spmx_span cell = spmx_cell_trim(row->cells[c]);
            if (spmx_cell_is_number(cell))
                columns[c] |=
                    NUMBER_BELOW | (is_spelled_as_integer(cell, &(int64_t){0}) ? 0 : FRACTION_BELOW);
            else if (cell.at < cell.end && !spmx_is_gap(cell))
                columns[c] |= TEXT_BELOW;
        }
    }
    return SPMX_OK;
}

spmx_status spmx_csv_doubt_header(const spmx_csv_top *top, spmx_row *row, bool has_header) {
    spmx_source *source = top->text->source;
    char *columns = NULL;
    SPMX_TRY(spmx_row_split(row, top->first, &top->text->dialect, false));
    int64_t width = row->reach;
    bool has_number = false, counts = counts_columns(row), name_above_numbers = false, has_fraction = false;
    spmx_label start = spmx_cell_text(spmx_cell_trim((spmx_span){top->first.at, top->first.end - 1}));
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, columns, width));
    for (int64_t c = 0; c < width; c++) {
        has_number |= spmx_cell_is_number(row->cells[c]);
        columns[c] = spmx_could_be_name(row->cells[c]) ? NAME : 0;
    }
    SPMX_TRY(survey_below(top, row, columns, width));
    for (int64_t c = 0; c < width; c++) {
        name_above_numbers |= (columns[c] & ~FRACTION_BELOW) == (NAME | NUMBER_BELOW);
        has_fraction |= columns[c] & FRACTION_BELOW;
    }
    bool is_plainly_header = !has_number && name_above_numbers;
    if (has_header && !is_plainly_header)
        spmx_source_warn(
            source, SPMX_DOUBT_HEADER, top->line,
            "the first row, %s, is taken for a header and left out; give header=false to keep it, "
            "or header=true",
            start.text);
    if (!has_header && (is_plainly_header || (counts && has_fraction)))
        spmx_source_warn(source, SPMX_DOUBT_HEADER, top->line,
                         "the first row, %s, looks like a header, but is read as data; give header=true to "
                         "leave it out, or header=false",
                         start.text);
    return SPMX_OK;
}
