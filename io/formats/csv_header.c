#include "io/formats/csv_header.h"

#include "io/formats/cell.h"
#include "io/formats/edge_list.h"

#include <string.h>

enum { MOST_ROWS = 1000, EVEN_ROWS = 20 };

/* A row of the sample that is not empty. */
typedef struct outline {
    spmx_span record;
    int64_t count, reach, filled, numbers;  /* cells */
    int64_t words;                          /* cells that could name a column of numbers */
    int64_t nas;                            /* cells that are NA */
    bool starts_empty, starts_with_numbers; /* the latter: two of them */
    int64_t names;                          /* how many of the key's names it holds */
} outline;

/* The sample, as one separator splits it. */
typedef struct trial {
    spmx_dialect dialect;
    int count, first; /* rows; the header, or else the first row of data */
    outline rows[MOST_ROWS];
} trial;

typedef struct inspection {
    spmx_text *text;
    spmx_row *row;
    spmx_span sample;
    spmx_key key;
    spmx_csv_kind kind;
    const spmx_file_options *options;
    bool wants_numbers, is_told; /* the latter: an option says whether there is a header */
} inspection;

static outline outline_of(inspection *in, spmx_span record) {
    const spmx_row *row = in->row;
    outline o = {.record = record, .count = row->count, .reach = row->reach};
    for (int64_t c = 0; c < row->reach; c++) {
        o.filled += row->cells[c].at < row->cells[c].end;
        o.numbers += spmx_cell_is_number(row->cells[c]);
        o.words += spmx_could_be_name(row->cells[c]);
        o.nas += spmx_cell_is(row->cells[c], "na");
    }
    o.starts_empty = row->count && row->cells[0].at == row->cells[0].end;
    o.starts_with_numbers =
        row->count > 1 && spmx_cell_is_number(row->cells[0]) && spmx_cell_is_number(row->cells[1]);
    o.names = spmx_key_match(&in->key, row);
    return o;
}

static spmx_status split_sample(inspection *in, trial *t) {
    spmx_span rest = in->sample;
    for (int rows_in_table = 0; t->count < MOST_ROWS && rows_in_table < EVEN_ROWS;) {
        bool malformed = false;
        spmx_span record = {rest.at, spmx_record_end(rest, &t->dialect, &malformed)};
        if (!record.end)
            break;
        rest.at = record.end;
        outline o = {.record = record};
        if (!malformed) {
            SPMX_TRY(spmx_row_split(in->row, record, &t->dialect, false));
            o = outline_of(in, record);
        }
        bool holds_names = in->key.name_count && o.names == in->key.name_count;
        /* Where blanks part the cells, the mark of a comment would pass for a column. */
        bool is_comment =
            in->kind.lists_edges && spmx_is_comment(record) && !(holds_names && *t->dialect.separator);
        if ((!o.filled && !malformed) || is_comment)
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

/* Any row could be one of strings. So there, a title is only what cannot be a row of a table that has
 * numbers.
 */
static int row_after_titles_of_strings(const inspection *in, const trial *t) {
    const spmx_type *declared = in->text->source->declared;
    int header = row_after_titles(t);
    bool is_sure = header && header + 1 < t->count && !fits(&t->rows[header], &t->rows[0]);
    return is_sure && (!declared || (declared->rank == 2 && declared->shape[1] != 1)) ? header : 0;
}

static int first_row(const inspection *in, const trial *t) {
    int first = 0;
    for (int r = 0; r < t->count; r++)
        if (t->rows[r].names > t->rows[first].names)
            first = r;
    if (in->key.name_count || in->options->header)
        return first;
    first = in->wants_numbers ? row_after_comments(t) : 0;
    if (first || in->key.by_position || in->is_told || in->kind.is_headless)
        return first;
    return in->wants_numbers ? row_after_titles(t) : row_after_titles_of_strings(in, t);
}

/* Scores a separator. It gains by splitting most rows alike, even if not all, so that an error later names
 * the faulty row and not the first. */
static int64_t judge(const inspection *in, trial *t) {
    t->first = first_row(in, t);
    const outline *first = &t->rows[t->first];
    int rows = t->count - t->first, fitting = 0;
    for (const outline *row = first; row < first + rows; row++)
        fitting += first->count > 1 && row->count > 1 && fits(row, first);
    return 4 * first->names + 2 * (rows && fitting == rows) + (in->wants_numbers && 2 * fitting > rows);
}

static spmx_dialect dialect_of(const inspection *in, char separator) {
    bool asks_for_quotes = in->options->given & SPMX_OPTION_QUOTES && in->options->quotes;
    spmx_dialect dialect = {.separator = {(char)(separator == ' ' && !asks_for_quotes ? 0 : separator)}};
    if (*in->options->separator)
        memcpy(dialect.separator, in->options->separator, sizeof dialect.separator);
    dialect.quotes = *dialect.separator && in->options->quotes && !in->kind.is_plain;
    return dialect;
}

/* An edge list has two columns or more, so blanks may part them if nothing else does. */
static spmx_status choose_separator(inspection *in, trial *spare, trial *best) {
    const char own = in->kind.separator, separators[] = {own, '\t', ';', ',', ' '};
    size_t count =
        in->kind.is_plain || *in->options->separator ? 1 : sizeof separators - !in->kind.lists_edges;
    int64_t best_score = -1;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && (separators[i] == own || (separators[i] == ' ' && best_score > 0)))
            continue;
        *spare = (trial){.dialect = dialect_of(in, separators[i])};
        SPMX_TRY(split_sample(in, spare));
        int64_t score = judge(in, spare);
        if (score > best_score) {
            *best = *spare;
            best_score = score;
        }
    }
    return SPMX_OK;
}

static bool is_all_na(const outline *row) {
    return row->nas > 1 && row->nas == row->filled;
}

/* "id,2019,2020" is a header, and so is ",0,1". "n/a,2,3", or such a row with none below it, is a faulty row
 * of data. */
static bool looks_like_header(const inspection *in, const trial *t) {
    const outline *row = &t->rows[t->first];
    bool has_more = t->first + 1 < t->count;
    if (row->numbers == row->filled)
        return row->starts_empty && row->filled == row->reach - 1 && has_more &&
               !in->text->source->options.missing;
    /* Words may be labels, or stand in columns that are ignored. */
    if ((row->numbers && in->options->renumber) || (row->starts_with_numbers && !in->options->values))
        return false;
    if (!row->numbers || !in->wants_numbers)
        return !is_all_na(row);
    return row->numbers + row->words == row->filled && has_more;
}

static bool guesses_header(const inspection *in) {
    return !in->key.name_count && !in->key.by_position && !in->is_told && !in->kind.is_headless;
}

/* Whether the declaration has a column for each of the table's. */
static bool states_width(const inspection *in, int64_t width) {
    const spmx_type *declared = in->text->source->declared;
    return declared && !in->kind.lists_edges && declared->rank == 2 && declared->shape[1] == width;
}

static spmx_status pick_columns(inspection *in, const trial *t, spmx_csv_table *table) {
    const outline *first = &t->rows[t->first];
    spmx_source *source = in->text->source;
    SPMX_TRY(spmx_row_split(in->row, first->record, &t->dialect, !first->count));
    table->has_header =
        in->key.name_count || (guesses_header(in) ? looks_like_header(in, t) : in->options->header);
    table->width = first->count;
    /* A separator at the end of every line makes no column, unless empty cells are expected. */
    if (table->has_header || (!in->key.by_position && in->wants_numbers && !source->options.missing)) {
        table->width = 0;
        for (const outline *row = first; row < t->rows + t->count; row++)
            table->width = spmx_clamp(row->reach, table->width, first->count);
    }
    table->has_row_labels =
        table->has_header && first->starts_empty && !source->address.key && !states_width(in, table->width);
    return spmx_csv_table_pick(table, in->row, &in->key, &source->pool);
}

static spmx_status inspect_data(inspection *in, const trial *t, spmx_csv_table *table) {
    int data = t->first + table->has_header;
    if (data == t->count || t->rows[data].count < table->width)
        return SPMX_OK;
    SPMX_TRY(spmx_row_split(in->row, t->rows[data].record, &t->dialect, false));
    int64_t other_numbers = t->rows[data].numbers;
    for (int64_t c = 0; c < table->column_count; c++) {
        spmx_span cell = in->row->cells[table->columns[c].position];
        bool is_number = spmx_cell_is_number(cell);
        other_numbers -= is_number;
        table->has_words |= cell.at < cell.end && !is_number && !spmx_cell_has_decimal_comma(cell);
    }
    table->has_words &= table->has_header || !is_all_na(&t->rows[data]);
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

/* In a plain table, a line that starts with '#' is a comment only here. */
static spmx_status pass_comments(inspection *in) {
    spmx_text *text = in->text;
    spmx_text_place top = spmx_text_top(text);
    spmx_span line;
    if (in->kind.lists_edges) { /* A key may name the columns of a header that is a comment. */
        SPMX_TRY(spmx_edge_list_pass_comments(text, &line));
    } else if (in->kind.is_plain) {
        do {
            top = spmx_text_top(text);
            SPMX_TRY(spmx_text_header_line(text, &line));
        } while (line.at < line.end && spmx_is_blank_or_comment(line));
    }
    if (in->key.name_count || !in->kind.lists_edges)
        spmx_text_set_top(text, top);
    return SPMX_OK;
}

static int64_t line_of(const inspection *in, spmx_span record) {
    return in->text->body_lines + spmx_count_lines((spmx_span){in->sample.at, record.at}) + 1;
}

static spmx_status guess(inspection *in, trial trials[2], spmx_csv_table *table) {
    const trial *t = &trials[1];
    *table = (spmx_csv_table){0};
    SPMX_TRY(choose_separator(in, &trials[0], &trials[1]));
    in->text->dialect = t->dialect;
    if (!t->count)
        return SPMX_OK;
    SPMX_TRY(spmx_text_fault(in->text, line_of(in, t->rows[t->first].record), pick_columns(in, t, table)));
    return inspect_data(in, t, table);
}

static spmx_status review_edges(inspection *in, const spmx_csv_top *top, const spmx_csv_table *table) {
    spmx_span next = top->rows_below ? top->below[0] : (spmx_span){0};
    for (const char *at = next.at; at < next.end; at++) /* Its first cell is all that is needed. */
        if (at > next.at && (spmx_is_blank(*at) || *at == '\n' || *at == *in->text->dialect.separator))
            next.end = at;
    return spmx_text_fault(in->text, top->line,
                           spmx_edge_list_check_top(in->text->source, in->row->cells, in->row->reach,
                                                    table->has_header, next, top->line));
}

/* Notes what has been guessed, and warns of what may be wrong in it. */
static spmx_status review(inspection *in, const trial *t, const spmx_csv_table *table) {
    spmx_source *source = in->text->source;
    spmx_csv_top top = {.text = in->text, .first = t->rows[t->first].record};
    top.line = line_of(in, top.first);
    for (int r = t->first + 1; r < t->count && top.rows_below < SPMX_ROWS_BELOW; r++)
        if (t->rows[r].count)
            top.below[top.rows_below++] = t->rows[r].record;
    for (int r = 0; r < t->first + table->has_header; r++)
        if (spmx_count_lines(t->rows[r].record) > 1)
            spmx_text_doubt_quotes(in->text, line_of(in, t->rows[r].record));
    SPMX_TRY(spmx_row_split(in->row, top.first, &t->dialect, false));
    SPMX_TRY(spmx_source_note_form(source, in->kind.lists_edges ? "an edge list" : "a table",
                                   t->dialect.separator, table->has_header ? top.line : 0, in->row->cells,
                                   table->width));
    if (in->kind.lists_edges && !source->address.key)
        SPMX_TRY(review_edges(in, &top, table));
    if (table->has_row_labels)
        spmx_source_warn(
            source, SPMX_DOUBT_COLUMNS, top.line,
            "the first column has no name, so it is taken for row labels and left out; a key that "
            "picks the columns, such as FILE:#2-%" PRId64 ":header=true, silences this",
            table->width);
    return in->is_told || in->key.name_count || in->kind.is_plain
               ? SPMX_OK
               : spmx_csv_doubt_header(&top, in->row, table->has_header);
}

static spmx_status inspect(inspection *in, trial trials[2], spmx_csv_table *table) {
    spmx_text *text = in->text;
    const trial *t = &trials[1];
    SPMX_TRY(spmx_key_parse(&in->key, text->source->address.key, &text->source->pool));
    if (in->key.name_count && in->is_told && !in->options->header)
        return spmx_fail(SPMX_INVALID, "with header=false, columns have no names; pick them as FILE:#1,#3-5");
    SPMX_TRY(pass_comments(in));
    SPMX_TRY(in->kind.is_plain ? spmx_text_sample(text, &in->sample) : sample_below_hint(in));
    SPMX_TRY(guess(in, trials, table));
    /* A table that turns out to hold strings gets the rows that a declaration of strings would. */
    if (!text->source->declared && table->has_words && !in->kind.lists_edges) {
        in->wants_numbers = false;
        SPMX_TRY(guess(in, trials, table));
        table->has_words = true;
    }
    text->doubts_quotes = text->dialect.quotes && !(in->options->given & SPMX_OPTION_QUOTES) &&
                          (in->kind.separator == '\t' || *text->dialect.separator == '\t');
    if (!t->count)
        return SPMX_OK;
    SPMX_TRY(review(in, t, table));
    int skipped = t->first + table->has_header;
    spmx_span above = {in->sample.at, skipped ? t->rows[skipped - 1].record.end : in->sample.at};
    text->body += above.end - above.at;
    text->body_lines += spmx_count_lines(above);
    return SPMX_OK;
}

spmx_status spmx_csv_table_inspect(spmx_text *text, spmx_csv_kind kind, spmx_row *row,
                                   spmx_csv_table *table) {
    const spmx_type *declared = text->source->declared;
    const spmx_file_options *options = &text->source->file_options;
    inspection in = {.text = text,
                     .row = row,
                     .kind = kind,
                     .options = options,
                     .wants_numbers = !declared || declared->dtype != SPMX_STR || options->renumber,
                     .is_told = options->given & SPMX_OPTION_HEADER};
    trial *trials = NULL;
    *table = (spmx_csv_table){0};
    SPMX_TRY(spmx_allocate(&trials, 2, sizeof *trials));
    spmx_status status = inspect(&in, trials, table);
    spmx_row_release(&in.key.row);
    spmx_free(trials);
    return status;
}
