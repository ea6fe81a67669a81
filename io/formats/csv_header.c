#include "io/formats/csv_header.h"

#include "io/formats/cell.h"

#include <string.h>

enum { MOST_ROWS = 1000, EVEN_ROWS = 20 };

/* A row of the sample that is not empty. */
typedef struct outline {
    spmx_span record;
    int64_t count, reach, filled, numbers; /* cells */
    int64_t words;                         /* cells that could name a column of numbers */
    int64_t names;                         /* how many of the key's names it holds */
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
    spmx_key key;
    bool wants_numbers, has_comments;
} inspection;

/* Whether the cell could be a column's name. A malformed or missing number, such as "1.5%", "#DIV/0!" or
 * "n/a", could not. */
static bool is_word(spmx_span cell) {
    static const char *const gaps[] = {"na", "n/a", "null", "none", "missing"};
    cell = spmx_cell_trim(cell);
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++)
        if (spmx_cell_is(cell, gaps[i]))
            return false;
    return spmx_starts_with_letter(cell) && !spmx_cell_is_number(cell);
}

static outline outline_of(inspection *in, spmx_span record) {
    const spmx_row *row = in->row;
    outline o = {.record = record, .count = row->count, .reach = row->reach};
    for (int64_t c = 0; c < row->reach; c++) {
        o.filled += row->cells[c].at < row->cells[c].end;
        o.numbers += spmx_cell_is_number(row->cells[c]);
        o.words += is_word(row->cells[c]);
    }
    o.names = spmx_key_match(&in->key, row);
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
        bool holds_names = in->key.name_count && o.names == in->key.name_count;
        if ((!o.filled && !malformed) || (in->has_comments && spmx_is_comment(record) && !holds_names))
            continue;
        rows_in_table +=
            rows_in_table || (in->key.name_count ? holds_names : in->key.by_position || o.numbers);
        t->rows[t->count++] = o;
    }
    return SPMX_OK;
}

/* Finds the first row below any titles, when the key has no names to look for. Like a header, a title holds
 * no number; unlike it, a title has another number of cells, or fills only one. */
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

/* Comments above bare numbers, as numpy.savetxt writes them. */
static int row_after_comments(const trial *t) {
    int r = 0;
    while (r < t->count && !t->rows[r].numbers && spmx_is_comment(t->rows[r].record))
        r++;
    return r < t->count && t->rows[r].numbers == t->rows[r].filled ? r : 0;
}

static bool fits(const outline *row, const outline *first) {
    return row->count >= first->reach && row->reach <= first->count;
}

/* Scores a separator. It gains by splitting most rows alike, even if not all, so that an error later names
 * the faulty row and not the first. */
static int64_t judge(const inspection *in, trial *t) {
    if (!in->key.name_count && in->wants_numbers)
        t->first = row_after_comments(t);
    if (!in->key.name_count && in->wants_numbers && !in->key.by_position && !t->first)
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

/* "id,2019,2020" is a header. "n/a,2,3", or such a row with none below it, is a faulty row of data. */
static bool looks_like_header(const inspection *in, const trial *t) {
    const outline *row = &t->rows[t->first];
    if (row->numbers == row->filled || !row->numbers || !in->wants_numbers)
        return row->numbers < row->filled;
    return row->numbers + row->words == row->filled && t->first + 1 < t->count;
}

static spmx_status pick_columns(inspection *in, const trial *t, spmx_csv_table *table) {
    const outline *first = &t->rows[t->first];
    SPMX_TRY(spmx_row_split(in->row, first->record, t->separator, !first->count));
    table->has_header = in->key.name_count || (!in->key.by_position && looks_like_header(in, t));
    table->width = first->count;
    const spmx_source *source = in->text->source;
    if (table->has_header && !source->address.key && source->declared && source->declared->sparse &&
        in->row->cells[0].at == in->row->cells[0].end)
        return spmx_fail(SPMX_INVALID, "the first column has no name, so it may number the rows, as pandas "
                                       "does; FILE:src,dst picks the columns of the entries");
    /* A separator at the end of every line makes no column, unless empty cells are expected. */
    if (table->has_header ||
        (!in->key.by_position && in->wants_numbers && !in->text->source->options.missing)) {
        table->width = 0;
        for (const outline *row = first; row < t->rows + t->count; row++)
            table->width = spmx_clamp(row->reach, table->width, first->count);
    }
    return spmx_csv_table_pick(table, in->row, &in->key, &in->text->source->pool);
}

static spmx_status inspect_data(inspection *in, const trial *t, spmx_csv_table *table) {
    int data = t->first + table->has_header;
    if (data == t->count || t->rows[data].count < table->width)
        return SPMX_OK;
    SPMX_TRY(spmx_row_split(in->row, t->rows[data].record, t->separator, false));
    int64_t other_numbers = t->rows[data].numbers;
    for (int64_t c = 0; c < table->column_count; c++) {
        spmx_span cell = in->row->cells[table->columns[c].position];
        bool is_number = spmx_cell_is_number(cell);
        other_numbers -= is_number;
        table->has_words |= cell.at < cell.end && !is_number && !spmx_cell_has_decimal_comma(cell);
    }
    table->has_other_numbers = other_numbers > 0;
    return SPMX_OK;
}

/* Skips a first line such as "sep=;", Excel's hint at the separator. The separator is found from the rows
 * anyway. */
static spmx_status sample_below_hint(inspection *in) {
    spmx_span *sample = &in->sample, hint;
    SPMX_TRY(spmx_text_sample(in->text, sample));
    if (sample->end - sample->at < 6 || memcmp(sample->at, "sep=", 4) != 0 || !strchr("\r\n", sample->at[5]))
        return SPMX_OK;
    SPMX_TRY(spmx_text_header_line(in->text, &hint));
    return spmx_text_sample(in->text, sample);
}

static spmx_status inspect(inspection *in, char own_separator, trial trials[2], spmx_csv_table *table) {
    spmx_text *text = in->text;
    const trial *t = &trials[1];
    SPMX_TRY(spmx_key_parse(&in->key, text->source->address.key, &text->source->pool));
    SPMX_TRY(sample_below_hint(in));
    SPMX_TRY(choose_separator(in, own_separator, &trials[0], &trials[1]));
    text->separator = t->separator;
    if (!t->count)
        return SPMX_OK;
    spmx_span record = t->rows[t->first].record;
    int64_t line = text->body_lines + spmx_count_lines((spmx_span){in->sample.at, record.at}) + 1;
    SPMX_TRY(spmx_text_fault(text, line, pick_columns(in, t, table)));
    int skipped = t->first + table->has_header;
    spmx_span above = {in->sample.at, skipped ? t->rows[skipped - 1].record.end : in->sample.at};
    text->body += above.end - above.at;
    text->body_lines += spmx_count_lines(above);
    return inspect_data(in, t, table);
}

spmx_status spmx_csv_table_inspect(spmx_text *text, char own_separator, spmx_row *row,
                                   spmx_csv_table *table) {
    const spmx_type *declared = text->source->declared;
    inspection in = {.text = text,
                     .row = row,
                     .wants_numbers = !declared || declared->dtype != SPMX_STR,
                     .has_comments = declared && declared->sparse};
    trial *trials = NULL;
    *table = (spmx_csv_table){0};
    SPMX_TRY(spmx_allocate(&trials, 2, sizeof *trials));
    spmx_status status = inspect(&in, own_separator, trials, table);
    spmx_row_release(&in.key.row);
    spmx_free(trials);
    return status;
}
