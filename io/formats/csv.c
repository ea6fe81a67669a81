/* CSV, TSV and tables parted by blanks: a dense table or, for a sparse declaration, a list of entries. */
#include "io/formats/csv.h"

#include "io/formats/cell.h"
#include "io/formats/csv_cursor.h"
#include "io/formats/csv_header.h"
#include "io/formats/edge_list.h"
#include "io/formats/print.h"

#include <locale.h>
#include <string.h>

extern const spmx_format spmx_csv_format, spmx_tsv_format;
static const spmx_format edge_table_format;

typedef struct table_file {
    spmx_text text;
    spmx_row row;
    spmx_csv_table table;
    spmx_list list;
    spmx_edge_list edges; /* unused for a dense table */
    bool skips_empty_rows;
    locale_t utf8;
    spmx_csv_cursor own_cursor, *cursor; /* for a table that is streamed; the latter may be a sibling's */
} table_file;

static const char *advice_for_word(const table_file *f, spmx_span cell) {
    if (spmx_is_gap(cell))
        return "leave such cells empty, and --missing gives them a value; header=true drops a first row";
    return f->list.entries.rank
               ? "values=false ignores the values, and FILE:src,dst,value picks columns"
               : "FILE:a,b or FILE:#2-9 picks columns, header=true or skip=N passes over the "
                 "top, and sep= or format=table parts the cells";
}

static spmx_status set_value(table_file *f, spmx_span cell) {
    spmx_entries *entries = &f->list.entries;
    if (entries->dtype == SPMX_STR) {
        SPMX_TRY(spmx_check_encoding(cell));
        return spmx_list_set_string(&f->list, cell);
    }
    const char *missing = f->text.source->options.missing;
    cell = spmx_cell_trim(cell);
    if (entries->rank && spmx_is_no_value(cell)) {
        spmx_store_integer(entries->dtype, entries->values, entries->count, 1);
        return SPMX_OK;
    }
    if (cell.at < cell.end) {
        spmx_status status = spmx_list_set_number(&f->list, cell);
        return status == SPMX_OK || spmx_cell_is_number(cell) || spmx_cell_has_decimal_comma(cell)
                   ? status
                   : spmx_advise(status, advice_for_word(f, cell));
    }
    if (!missing)
        return spmx_fail(SPMX_INVALID, "the cell is empty; --missing gives such cells a value");
    return spmx_fail_at(spmx_list_set_number(&f->list, (spmx_span){missing, missing + strlen(missing)}),
                        "--missing");
}

static spmx_status take_cell(table_file *f, const spmx_row *row, int64_t c) {
    spmx_entries *entries = &f->list.entries;
    const spmx_column *column = &f->table.columns[c];
    spmx_span cell = row->cells[column->position];
    spmx_status status = c < entries->rank
                             ? spmx_edge_list_node(&f->edges, spmx_cell_trim(cell),
                                                   &entries->coords[entries->count * entries->rank + c])
                             : set_value(f, cell);
    entries->count += status == SPMX_OK && !entries->rank;
    if (status == SPMX_OK)
        return status;
    return column->name.at != column->name.end
               ? spmx_fail_at(status, "column %s", spmx_cell_text(column->name).text)
               : spmx_fail_at(status, "column #%" PRId64, column->position + 1);
}

static spmx_status refuse_width(const table_file *f, const spmx_row *row) {
    const spmx_csv_table *table = &f->table;
    return spmx_fail(SPMX_INVALID,
                     "this row has %" PRId64 " cell%s, but the %s has %" PRId64
                     "%s; skip=N passes over lines at the top, and sep= sets the separator",
                     row->count, row->count == 1 ? "" : "s", table->has_header ? "header" : "first row",
                     table->width,
                     row->count > table->width && strcmp(f->text.dialect.separator, ",") == 0
                         ? "; a cell that holds a comma needs quotes, and a decimal comma must be a point"
                         : "");
}

/* Where values are ignored, a row of an edge list needs only the cells of its nodes. */
static bool has_width(const table_file *f, const spmx_row *row) {
    if (!f->list.entries.rank || f->edges.has_values)
        return row->count >= f->table.width && row->reach <= f->table.width;
    for (int64_t c = 0; c < f->table.column_count; c++)
        if (f->table.columns[c].position >= row->count)
            return false;
    return true;
}

static spmx_status take_row(table_file *f, const spmx_row *row) {
    const spmx_csv_table *table = &f->table;
    spmx_entries *entries = &f->list.entries;
    if (!spmx_row_is_data(row, f->skips_empty_rows))
        return SPMX_OK;
    if (!table->width)
        return spmx_fail(SPMX_UNSUPPORTED, "no row with a filled cell starts near enough to the top of the "
                                           "file; skip=N passes over lines there");
    if (!has_width(f, row))
        return refuse_width(f, row);
    SPMX_TRY(spmx_list_reserve(&f->list, table->column_count));
    for (int64_t c = 0; c < table->column_count; c++)
        SPMX_TRY(take_cell(f, row, c));
    if (!entries->rank)
        return SPMX_OK;
    if (entries->rank == table->column_count)
        spmx_store_integer(entries->dtype, entries->values, entries->count, 1);
    return spmx_edge_list_accept(&f->edges);
}

static spmx_status parse_rows(void *context, spmx_span records, int64_t *lines) {
    table_file *f = context;
    while (records.at < records.end) {
        bool malformed = false;
        spmx_span record = {records.at, spmx_record_end(records, &f->text.dialect, &malformed)};
        if (!f->list.entries.rank || !spmx_is_comment(record)) {
            SPMX_TRY(spmx_row_split(&f->row, record, &f->text.dialect, malformed));
            SPMX_TRY(take_row(f, &f->row));
        }
        spmx_text_pass(&f->text, record, lines);
        records.at = record.end;
    }
    return SPMX_OK;
}

static spmx_status read_as_entries(table_file *f, spmx_source *source) {
    int rank = source->declared && source->declared->sparse ? source->declared->rank : 2;
    SPMX_TRY(spmx_edge_list_start(&f->edges, source, &f->list, rank));
    if (!f->edges.has_values)
        f->table.column_count = spmx_min(f->table.column_count, rank);
    int64_t columns = f->table.column_count;
    bool needs_value = f->list.entries.dtype == SPMX_STR;
    if (columns && columns != rank + 1 && (columns != rank || needs_value))
        return spmx_fail(
            SPMX_INVALID,
            "a sparse tensor is read from %d columns of indices and %s of values, not from %" PRId64
            " column%s; FILE:src,dst,value picks columns, and %s",
            rank, needs_value ? "one" : "at most one", columns, columns == 1 ? "" : "s",
            columns > rank ? "values=false ignores all after the indices" : "sep= sets the separator");
    f->skips_empty_rows = true;
    return spmx_edge_list_read(&f->edges, &f->text, parse_rows, f);
}

/* How many cells the declaration can hold: none if the table has the wrong number of columns. */
static int64_t room_for_cells(const spmx_type *declared, int64_t columns) {
    int64_t width = declared->rank == 2 ? declared->shape[1] : 1;
    if (declared->rank < 1 || declared->rank > 2 || (width >= 0 && width != columns))
        return 0;
    return declared->shape[0] < 0 ? INT64_MAX : spmx_product((int64_t[]){declared->shape[0], columns}, 2);
}

static spmx_status stream_row(void *state, int64_t row, spmx_entries *cells) {
    table_file *f = state;
    locale_t callers = (locale_t)0;
    f->list.entries.count = 0;
    if (f->list.entries.dtype == SPMX_STR) {
        spmx_pool_reset(&f->list.strings);
        callers = uselocale(f->utf8);
    }
    spmx_status status = spmx_csv_cursor_move(f->cursor, row);
    if (status == SPMX_OK)
        status = take_row(f, &f->cursor->row);
    if (callers)
        uselocale(callers);
    *cells = f->list.entries;
    return spmx_text_fault(&f->text, f->cursor->line, status);
}

/* The table behind `other`, if that streams the same rows of the same file. */
static const table_file *same_rows(const table_file *f, const spmx_source *other) {
    const spmx_file *file = &f->text.source->file;
    if (!other || other->rows.read != stream_row || other->file.identity != file->identity ||
        other->file.version != file->version)
        return NULL;
    const table_file *g = other->state;
    return g->text.body == f->text.body &&
                   memcmp(&g->text.dialect, &f->text.dialect, sizeof f->text.dialect) == 0 &&
                   g->skips_empty_rows == f->skips_empty_rows
               ? g
               : NULL;
}

/* The text's size bounds that of all its strings, so only the first source of strings counts it. */
static spmx_status stream_table(table_file *f, spmx_source *source) {
    bool counts_text = f->list.entries.dtype == SPMX_STR;
    for (int i = 0; i < source->options.sibling_count; i++) {
        const table_file *sibling = same_rows(f, source->options.siblings[i]);
        f->cursor = sibling ? sibling->cursor : f->cursor;
        counts_text &= !sibling || sibling->list.entries.dtype != SPMX_STR;
    }
    /* Where ranks have copies of the files, they must still agree on which are the same. */
    SPMX_TRY(spmx_check_same(source->mesh, f->cursor != NULL, "which inputs share the file"));
    if (!f->cursor) {
        f->own_cursor = (spmx_csv_cursor){.text = &f->text, .skips_empty_rows = f->skips_empty_rows};
        SPMX_TRY(spmx_csv_cursor_open(f->cursor = &f->own_cursor));
    }
    source->rows = (spmx_row_reader){.read = stream_row,
                                     .state = f,
                                     .access = {.is_compressed = f->text.packed != NULL,
                                                .text_bytes = counts_text ? f->cursor->index.bytes : 0}};
    return SPMX_OK;
}

static spmx_status read_as_table(table_file *f, spmx_source *source) {
    const spmx_type *declared = source->declared;
    spmx_entries *cells = &f->list.entries;
    int64_t columns = f->table.column_count;
    cells->dtype = declared ? declared->dtype : f->table.has_words ? SPMX_STR : SPMX_I64;
    f->list.guessing = !declared && !f->table.has_words;
    f->list.keeps_integers = source->options.keeps_integers;
    /* A row of separators alone is data only if all its cells may be empty. The columns that are not picked
     * count too, so that strings and numbers read from one file get the same rows. */
    f->skips_empty_rows =
        !source->options.missing && (cells->dtype != SPMX_STR || f->table.has_other_numbers);
    if (declared)
        f->text.room = room_for_cells(declared, columns);
    SPMX_TRY(source->options.by_rows && columns ? stream_table(f, source)
                                                : spmx_list_read(&f->list, &f->text, parse_rows, f));
    if (!columns)
        return spmx_fail(SPMX_INVALID, "the file is empty");
    if (source->outgrown)
        source->stored.claims[0] = SPMX_SIZE_AT_LEAST;
    bool is_vector = !declared && source->address.key && columns == 1;
    int64_t rows = f->cursor ? f->cursor->rows : cells->count / columns;
    if (!f->cursor)
        SPMX_TRY(spmx_reduce(source->mesh, &rows, 1, SPMX_REDUCE_SUM));
    source->stored.type = (spmx_type){
        .dtype = cells->dtype, .rank = is_vector ? 1 : 2, .shape = {rows, is_vector ? 0 : columns}};
    return SPMX_OK;
}

/* Without `reads`, it stops after the header. */
static spmx_status read_table(table_file *f, spmx_source *source, spmx_csv_kind kind, bool reads) {
    SPMX_TRY(spmx_text_open(source, &f->text));
    SPMX_TRY(spmx_csv_table_inspect(&f->text, kind, &f->row, &f->table));
    return !reads ? SPMX_OK : kind.lists_edges ? read_as_entries(f, source) : read_as_table(f, source);
}

static spmx_status open_as(spmx_source *source, spmx_csv_kind kind, bool reads) {
    table_file *f = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, f, 1));
    source->state = f;
    f->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!f->utf8)
        return spmx_fail(SPMX_UNSUPPORTED, "cannot read UTF-8: the locale C.UTF-8 is not available");
    locale_t callers = uselocale(f->utf8);
    spmx_status status = read_table(f, source, kind, reads);
    uselocale(callers);
    return status;
}

static spmx_csv_kind kind_of(const spmx_source *source) {
    const spmx_format *format = source->address.format;
    if (!format->may_list_edges)
        return (spmx_csv_kind){.separator = ' ', .is_plain = true, .is_headless = true};
    return (spmx_csv_kind){.separator = format == &spmx_tsv_format ? '\t' : ',',
                           .lists_edges = spmx_source_lists_edges(source)};
}

static spmx_status open_table(spmx_source *source) {
    return open_as(source, kind_of(source), true);
}

static bool holds_columns(spmx_source *source) {
    return open_as(source, kind_of(source), false) == SPMX_OK &&
           ((const table_file *)source->state)->table.column_count > 0;
}

bool spmx_is_named_as_table(const spmx_source *source) {
    return source->address.named_format && source->address.named_format->may_list_edges;
}

/* An edge list by another name has no header, so a first row of words is an edge if labels may be words. */
spmx_status spmx_open_edge_table(spmx_source *source, char separator) {
    spmx_csv_kind kind = {.separator = separator, .lists_edges = true};
    if (spmx_is_named_as_table(source))
        kind.separator = source->address.named_format == &spmx_tsv_format ? '\t' : ',';
    else
        kind.is_headless = source->file_options.renumber;
    SPMX_TRY(spmx_source_switch_format(source, &edge_table_format));
    return open_as(source, kind, true);
}

static spmx_status load_table(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                              spmx_tensor **tensor) {
    return spmx_list_load(&((table_file *)source->state)->list, source, type, layout, tensor);
}

static void close_table(spmx_source *source) {
    table_file *f = source->state;
    spmx_text_close(&f->text);
    spmx_row_release(&f->row);
    spmx_csv_cursor_release(&f->own_cursor);
    if (f->utf8)
        freelocale(f->utf8);
    spmx_list_release(&f->list);
    spmx_edge_list_release(&f->edges);
}

static spmx_status check_table(const spmx_type *type) {
    if (type->rank > 2)
        return spmx_fail(SPMX_INVALID, "a table has at most two dimensions, so it cannot hold %s",
                         spmx_type_text(type).text);
    return SPMX_OK;
}

static spmx_status write_csv(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    return spmx_print_rows(tensor, ',', sink);
}

static spmx_status write_tsv(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    return spmx_print_rows(tensor, '\t', sink);
}

#define READS_TABLES .is_text = true, .has_keys = true, .load = load_table, .close = close_table
#define CSV_FORMAT(kind)                                                                                     \
    {                                                                                                        \
        .name = "." #kind, READS_TABLES, .options = SPMX_TABLE_OPTIONS, .may_list_edges = true,              \
        .holds_key = holds_columns, .open = open_table, .check = check_table, .write = write_##kind,         \
        .writes_dense = true                                                                                 \
    }

const spmx_format spmx_csv_format = CSV_FORMAT(csv);
const spmx_format spmx_tsv_format = CSV_FORMAT(tsv);
const spmx_format spmx_table_format = {
    .name = ".table", READS_TABLES, .options = SPMX_OPTION_HEADER | SPMX_OPTION_SEP, .open = open_table};
static const spmx_format edge_table_format = {
    .name = ".edges", READS_TABLES, .options = SPMX_TABLE_OPTIONS | SPMX_EDGE_OPTIONS};
