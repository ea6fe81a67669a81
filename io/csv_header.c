#include "io/csv_header.h"

#include "core/number.h"
#include "io/cell.h"

#include <string.h>

enum { MOST_ROWS = 1000, EVEN_ROWS = 20 };

/* A row of the sample that is not empty. */
typedef struct outline {
    spmx_span record;
    int64_t count, reach, filled, numbers; /* cells */
    int64_t names;                         /* of the key's, that it holds */
} outline;

/* The sample, as one separator splits it. */
typedef struct trial {
    char separator;
    int count, first; /* rows; the header, or else the first row of data */
    outline rows[MOST_ROWS];
} trial;

typedef struct inspection {
    spmx_text *text;
    spmx_row *row;
    spmx_span sample;
    spmx_row key;
    int64_t name_count; /* 0 unless the key holds names */
    bool by_position, wants_numbers, has_comments;
} inspection;

static bool is_named(spmx_span cell, spmx_span name) {
    return spmx_same_but_for_case(spmx_cell_trim(cell), name);
}

static outline outline_of(const inspection *in, spmx_span record) {
    const spmx_row *row = in->row;
    outline o = {.record = record, .count = row->count, .reach = row->reach};
    for (int64_t c = 0; c < row->reach; c++) {
        o.filled += row->cells[c].at < row->cells[c].end;
        o.numbers += spmx_cell_is_number(row->cells[c]);
    }
    for (int64_t n = 0; n < in->name_count; n++) {
        int64_t c = 0;
        while (c < row->count && !is_named(row->cells[c], in->key.cells[n]))
            c++;
        o.names += c < row->count;
    }
    return o;
}

static spmx_status split_sample(inspection *in, trial *t) {
    spmx_span rest = in->sample;
    for (int rows_in_table = 0; t->count < MOST_ROWS && rows_in_table < EVEN_ROWS;) {
        bool malformed = false;
        spmx_span record = {rest.at, spmx_record_end(rest, t->separator, &malformed)};
        if (!record.end)
            break;
        rest.at = record.end;
        outline o = {.record = record};
        if (!malformed) {
            SPMX_TRY(spmx_row_split(in->row, record, t->separator, false));
            o = outline_of(in, record);
        }
        bool holds_names = in->name_count && o.names == in->name_count;
        if ((!o.filled && !malformed) || (in->has_comments && spmx_is_comment(record) && !holds_names))
            continue;
        rows_in_table += rows_in_table || (in->name_count ? holds_names : in->by_position || o.numbers);
        t->rows[t->count++] = o;
    }
    return SPMX_OK;
}

/* With no names to go by, a title is told by its form: like the header below it, it holds no number, but it
 * has another number of cells, or fills only one. */
static int row_after_titles(const trial *t) {
    int header = 0;
    while (header + 1 < t->count && !t->rows[header].numbers && !t->rows[header + 1].numbers)
        header++;
    const outline *h = &t->rows[header];
    for (const outline *row = t->rows; row < h; row++)
        if (h->filled < 2 || (row->count == h->count && row->filled > 1))
            return 0;
    return header;
}

static bool fits(const outline *row, const outline *first) {
    return row->count >= first->reach && row->reach <= first->count;
}

/* How well the separator does. Fitting most rows counts too, so that a faulty row is blamed, not the first.
 */
static int64_t judge(const inspection *in, trial *t) {
    if (!in->name_count && !in->by_position && in->wants_numbers)
        t->first = row_after_titles(t);
    for (int r = 0; r < t->count; r++)
        if (t->rows[r].names > t->rows[t->first].names)
            t->first = r;
    const outline *first = &t->rows[t->first];
    int rows = t->count - t->first, fitting = 0;
    for (const outline *row = first; row < first + rows; row++)
        fitting += first->count > 1 && row->count > 1 && fits(row, first);
    return 4 * first->names + 2 * (rows && fitting == rows) + (in->wants_numbers && 2 * fitting > rows);
}

static spmx_status choose_separator(inspection *in, char own, trial *spare, trial *best) {
    const char separators[] = {own, '\t', ';', ','};
    int64_t best_score = -1;
    for (size_t i = 0; i < sizeof separators; i++) {
        if (i > 0 && separators[i] == own)
            continue;
        *spare = (trial){.separator = separators[i]};
        SPMX_TRY(split_sample(in, spare));
        int64_t score = judge(in, spare);
        if (score > best_score) {
            *best = *spare;
            best_score = score;
        }
    }
    return SPMX_OK;
}

static spmx_status add_column(inspection *in, spmx_table *table, int64_t position) {
    spmx_pool *pool = &in->text->source->pool;
    SPMX_TRY(SPMX_POOL_EXTEND(pool, table->columns, table->column_count));
    spmx_column *column = &table->columns[table->column_count++];
    *column = (spmx_column){.position = position};
    if (table->has_header) {
        spmx_span name = in->row->cells[position];
        SPMX_TRY(spmx_pool_copy(pool, &column->name.at, name.at, (size_t)(name.end - name.at)));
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
static spmx_status pick_name(inspection *in, spmx_span name, spmx_table *table) {
    const spmx_row *header = in->row;
    int64_t found = -1, rival = -1;
    int best = 0;
    for (int64_t c = 0; c < header->count; c++) {
        spmx_span cell = spmx_cell_trim(header->cells[c]);
        size_t size = (size_t)(cell.end - cell.at);
        int match =
            is_named(cell, name) + (name.at + size == name.end && memcmp(cell.at, name.at, size) == 0);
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
    return add_column(in, table, found);
}

static spmx_status pick_positions(inspection *in, spmx_span range, spmx_table *table) {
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
        SPMX_TRY(add_column(in, table, position));
    return SPMX_OK;
}

static spmx_status pick_columns(inspection *in, const trial *t, spmx_table *table) {
    const outline *first = &t->rows[t->first];
    SPMX_TRY(spmx_row_split(in->row, first->record, t->separator, !first->count));
    /* Numbers and words with no row below are a faulty row rather than a header. */
    bool looks_like_header =
        first->numbers < first->filled && (!first->numbers || t->first + 1 < t->count || !in->wants_numbers);
    table->has_header = in->name_count || (!in->by_position && looks_like_header);
    table->width = first->count;
    /* A separator at the end of every line makes no column, unless empty cells are expected. */
    if (table->has_header || (!in->by_position && in->wants_numbers && !in->text->source->options.missing)) {
        table->width = 0;
        for (const outline *row = first; row < t->rows + t->count; row++)
            table->width = spmx_clamp(row->reach, table->width, first->count);
    }
    for (int64_t k = 0; k < in->key.count; k++)
        SPMX_TRY((in->by_position ? pick_positions : pick_name)(in, in->key.cells[k], table));
    for (int64_t position = 0; !in->key.count && position < table->width; position++)
        SPMX_TRY(add_column(in, table, position));
    return SPMX_OK;
}

static spmx_status look_for_words(inspection *in, const trial *t, spmx_table *table) {
    int data = t->first + table->has_header;
    if (data == t->count || t->rows[data].count < table->width)
        return SPMX_OK;
    SPMX_TRY(spmx_row_split(in->row, t->rows[data].record, t->separator, false));
    for (int64_t c = 0; c < table->column_count; c++) {
        spmx_span cell = in->row->cells[table->columns[c].position];
        table->has_words |=
            cell.at < cell.end && !spmx_cell_is_number(cell) && !spmx_cell_has_decimal_comma(cell);
    }
    return SPMX_OK;
}

/* The key is itself a row of CSV, so a name in quotes may hold a comma. */
static spmx_status split_key(inspection *in, const char *key) {
    if (!key)
        return SPMX_OK;
    SPMX_TRY(spmx_row_split(&in->key, (spmx_span){key, key + strlen(key)}, ',', false));
    for (int64_t k = 0; k < spmx_max(in->key.count, 1); k++)
        if (!in->key.count || in->key.cells[k].at == in->key.cells[k].end)
            return spmx_fail(SPMX_INVALID, "the key has an empty column name");
    in->by_position = key[0] == '#' && key[1] >= '0' && key[1] <= '9';
    in->name_count = in->by_position ? 0 : in->key.count;
    return SPMX_OK;
}

static spmx_status inspect(inspection *in, char own_separator, trial trials[2], spmx_table *table) {
    spmx_text *text = in->text;
    const trial *t = &trials[1];
    SPMX_TRY(split_key(in, text->source->address.key));
    SPMX_TRY(spmx_text_sample(text, &in->sample));
    SPMX_TRY(choose_separator(in, own_separator, &trials[0], &trials[1]));
    text->separator = t->separator;
    if (!t->count)
        return SPMX_OK;
    spmx_span record = t->rows[t->first].record;
    int64_t line = spmx_count_lines((spmx_span){in->sample.at, record.at}) + 1;
    SPMX_TRY(spmx_text_fault(text, line, pick_columns(in, t, table)));
    if (table->has_header) {
        text->body += record.end - in->sample.at;
        text->body_lines = line - 1 + spmx_count_lines(record);
    }
    return look_for_words(in, t, table);
}

spmx_status spmx_table_inspect(spmx_text *text, char own_separator, spmx_row *row, spmx_table *table) {
    const spmx_type *declared = text->source->declared;
    inspection in = {.text = text,
                     .row = row,
                     .wants_numbers = !declared || declared->dtype != SPMX_STR,
                     .has_comments = declared && declared->sparse};
    trial *trials = NULL;
    *table = (spmx_table){0};
    SPMX_TRY(spmx_allocate(&trials, 2, sizeof *trials));
    spmx_status status = inspect(&in, own_separator, trials, table);
    spmx_row_release(&in.key);
    spmx_free(trials);
    return status;
}
