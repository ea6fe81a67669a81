/* The columns of a table that a key picks. */
#include "core/number.h"
#include "io/formats/cell.h"
#include "io/formats/csv_header.h"

#include <stdlib.h>
#include <string.h>

typedef struct picking {
    const spmx_row *row;
    spmx_pool *pool;
} picking;

static int compare_names(const void *a, const void *b) {
    return spmx_compare_but_for_case((*(spmx_column_name *const *)a)->name,
                                     (*(spmx_column_name *const *)b)->name);
}

enum { WHOLE, FIRST, LAST };

static void add_name(spmx_key *key, spmx_span name, spmx_column_name names[3]) {
    const char *dots = memmem(name.at, (size_t)(name.end - name.at), "..", 2);
    bool is_range = dots && dots > name.at && dots + 2 < name.end;
    names[WHOLE].name = name;
    if (is_range) {
        names[FIRST].name = spmx_cell_trim((spmx_span){name.at, dots});
        names[LAST].name = spmx_cell_trim((spmx_span){dots + 2, name.end});
    }
    for (int i = WHOLE; i <= (is_range ? LAST : WHOLE); i++)
        key->sorted[key->sorted_count++] = &names[i];
}

/* The key is itself a row of CSV, so a name in quotes may hold a comma. */
spmx_status spmx_key_parse(spmx_key *key, const char *text, spmx_pool *pool) {
    const spmx_row *row = &key->row;
    if (!text)
        return SPMX_OK;
    SPMX_TRY(
        spmx_row_split(&key->row, (spmx_span){text, text + strlen(text)}, &(spmx_dialect){",", true}, false));
    for (int64_t k = 0; k < spmx_max(row->count, 1); k++)
        if (!row->count || row->cells[k].at == row->cells[k].end)
            return spmx_fail(SPMX_INVALID, "the key has an empty column name");
    key->by_position = text[0] == '#' && text[1] >= '0' && text[1] <= '9';
    key->name_count = key->by_position ? 0 : row->count;
    SPMX_TRY(SPMX_POOL_NEW(pool, key->names, key->name_count));
    SPMX_TRY(spmx_pool_take(pool, &key->sorted, 3 * key->name_count, sizeof(spmx_column_name *)));
    for (int64_t n = 0; n < key->name_count; n++)
        add_name(key, row->cells[n], key->names[n]);
    qsort(key->sorted, (size_t)key->sorted_count, sizeof(spmx_column_name *), compare_names);
    return SPMX_OK;
}

/* The place of the first sorted name that does not come before the cell. */
static int64_t lower_bound(const spmx_key *key, spmx_span cell) {
    int64_t low = 0;
    for (int64_t high = key->sorted_count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (spmx_compare_but_for_case(key->sorted[middle]->name, cell) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Where names differ in case only, the exact spelling decides. */
static void note_match(spmx_column_name *wanted, spmx_span cell, int64_t position) {
    size_t size = (size_t)(cell.end - cell.at);
    int match =
        1 + (wanted->name.at + size == wanted->name.end && memcmp(cell.at, wanted->name.at, size) == 0);
    if (match > wanted->match)
        *wanted = (spmx_column_name){wanted->name, match, position, -1};
    else if (match == wanted->match)
        wanted->rival = position;
}

int64_t spmx_key_match(spmx_key *key, const spmx_row *row) {
    int64_t held = 0;
    for (int64_t n = 0; n < key->sorted_count; n++)
        key->sorted[n]->match = 0;
    for (int64_t c = 0; key->name_count && c < row->count; c++) {
        spmx_span cell = spmx_cell_trim(row->cells[c]);
        for (int64_t n = lower_bound(key, cell);
             n < key->sorted_count && spmx_compare_but_for_case(key->sorted[n]->name, cell) == 0; n++)
            note_match(key->sorted[n], cell, c);
    }
    for (int64_t n = 0; n < key->name_count; n++)
        held += key->names[n][WHOLE].match || (key->names[n][FIRST].match && key->names[n][LAST].match);
    return held;
}

static spmx_status add_column(const picking *p, spmx_csv_table *table, int64_t position) {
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
    return spmx_fail(SPMX_INVALID, "no column is named '%.*s'; this row has %s; %s",
                     (int)(name.end - name.at), name.at, names.text,
                     memchr(name.at, '=', (size_t)(name.end - name.at))
                         ? "options come last, as in FILE:KEY:header=true,skip=1"
                         : "FILE:#1 picks a column by position, and sep= sets the separator");
}

static spmx_status check_found(const picking *p, const spmx_column_name *wanted) {
    spmx_span name = wanted->name;
    if (!wanted->match)
        return refuse_name(p->row, name);
    if (wanted->rival >= 0)
        return spmx_fail(SPMX_INVALID,
                         "duplicate column name: columns %" PRId64 " and %" PRId64
                         " are both named '%.*s'; pick one by position, as in FILE:#1:header=true",
                         wanted->found + 1, wanted->rival + 1, (int)(name.end - name.at), name.at);
    return SPMX_OK;
}

static spmx_status pick_name(const picking *p, const spmx_column_name names[3], spmx_csv_table *table) {
    bool is_range = !names[WHOLE].match && names[FIRST].name.at;
    const spmx_column_name *first = &names[is_range ? FIRST : WHOLE], *last = &names[is_range ? LAST : WHOLE];
    SPMX_TRY(check_found(p, first));
    SPMX_TRY(check_found(p, last));
    if (first->found > last->found)
        return spmx_fail(SPMX_INVALID, "the range %s runs backward, from column %" PRId64 " to %" PRId64,
                         spmx_cell_text(names[WHOLE].name).text, first->found + 1, last->found + 1);
    for (int64_t position = first->found; position <= last->found; position++)
        SPMX_TRY(add_column(p, table, position));
    return SPMX_OK;
}

static spmx_status pick_positions(const picking *p, spmx_span range, spmx_csv_table *table) {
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
        return spmx_fail(SPMX_INVALID,
                         "there is no column #%" PRId64 ": this row has %" PRId64
                         "; sep= sets the separator, and skip=N passes over lines at the top",
                         last, table->width);
    for (int64_t position = first - 1; position < last; position++)
        SPMX_TRY(add_column(p, table, position));
    return SPMX_OK;
}

spmx_status spmx_csv_table_pick(spmx_csv_table *table, const spmx_row *first, spmx_key *key,
                                spmx_pool *pool) {
    const picking p = {first, pool};
    spmx_key_match(key, first);
    for (int64_t k = 0; k < key->row.count; k++)
        SPMX_TRY(key->by_position ? pick_positions(&p, key->row.cells[k], table)
                                  : pick_name(&p, key->names[k], table));
    for (int64_t position = table->has_row_labels; !key->row.count && position < table->width; position++)
        SPMX_TRY(add_column(&p, table, position));
    return SPMX_OK;
}
