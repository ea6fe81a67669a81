/* The columns of a table that a key picks. */
#include "core/number.h"
#include "io/cell.h"
#include "io/csv_header.h"

#include <string.h>

typedef struct picking {
    const spmx_row *row;
    spmx_pool *pool;
} picking;

bool spmx_cell_is_named(spmx_span cell, spmx_span name) {
    return spmx_same_but_for_case(spmx_cell_trim(cell), name);
}

static spmx_status add_column(const picking *p, spmx_table *table, int64_t position) {
    SPMX_TRY(SPMX_POOL_EXTEND(p->pool, table->columns, table->column_count));
    spmx_column *column = &table->columns[table->column_count++];
    *column = (spmx_column){.position = position};
    if (table->has_header) {
        spmx_span name = p->row->cells[position];
        SPMX_TRY(spmx_pool_copy(p->pool, &column->name.at, name.at, (size_t)(name.end - name.at)));
        column->name.end = column->name.at + (name.end - name.at);
    }
    return SPMX_OK;
}

static spmx_status refuse_name(const spmx_row *header, spmx_span name) {
    spmx_label names = {""};
    for (int64_t c = 0; c < header->count; c++) {
        SPMX_TRY(spmx_fail_at(spmx_check_encoding(header->cells[c]), "no column is named '%.*s'",
                              (int)(name.end - name.at), name.at));
        spmx_label_add(&names, "%s%s", c ? ", " : "", spmx_cell_text(header->cells[c]).text);
    }
    return spmx_fail(SPMX_INVALID, "no column is named '%.*s'; this row has %s", (int)(name.end - name.at),
                     name.at, names.text);
}

/* Where names differ in case only, the exact spelling decides. */
static spmx_status pick_name(const picking *p, spmx_span name, spmx_table *table) {
    const spmx_row *header = p->row;
    int64_t found = -1, rival = -1;
    int best = 0;
    for (int64_t c = 0; c < header->count; c++) {
        spmx_span cell = spmx_cell_trim(header->cells[c]);
        size_t size = (size_t)(cell.end - cell.at);
        int match = spmx_cell_is_named(cell, name) +
                    (name.at + size == name.end && memcmp(cell.at, name.at, size) == 0);
        if (match > best) {
            best = match;
            found = c;
            rival = -1;
        } else if (match && match == best) {
            rival = c;
        }
    }
    if (found < 0)
        return refuse_name(header, name);
    if (rival >= 0)
        return spmx_fail(SPMX_INVALID,
                         "duplicate column name: columns %" PRId64 " and %" PRId64 " are both named '%.*s'",
                         found + 1, rival + 1, (int)(name.end - name.at), name.at);
    return add_column(p, table, found);
}

static spmx_status pick_positions(const picking *p, spmx_span range, spmx_table *table) {
    int64_t first = 0, last = 0;
    const char *at =
        range.at < range.end && *range.at == '#' ? spmx_parse_integer(range.at + 1, range.end, &first) : NULL;
    last = first;
    if (at && at < range.end && *at == '-')
        at = spmx_parse_integer(at + 1, range.end, &last);
    if (at != range.end || first < 1 || last < first)
        return spmx_fail(SPMX_INVALID,
                         "%s is not a position such as #2 or a range such as #5-9; they count from 1",
                         spmx_cell_text(range).text);
    if (last > table->width)
        return spmx_fail(SPMX_INVALID, "there is no column #%" PRId64 ": this row has %" PRId64, last,
                         table->width);
    for (int64_t position = first - 1; position < last; position++)
        SPMX_TRY(add_column(p, table, position));
    return SPMX_OK;
}

spmx_status spmx_table_pick(spmx_table *table, const spmx_row *first, const spmx_row *key, bool by_position,
                            spmx_pool *pool) {
    const picking p = {first, pool};
    for (int64_t k = 0; k < key->count; k++)
        SPMX_TRY((by_position ? pick_positions : pick_name)(&p, key->cells[k], table));
    for (int64_t position = 0; !key->count && position < table->width; position++)
        SPMX_TRY(add_column(&p, table, position));
    return SPMX_OK;
}
