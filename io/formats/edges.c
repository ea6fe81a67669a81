/* Edge lists: a row, a column and perhaps a value on each line. This is the fast reader of plain ones. Those
 * that need a key, quotes or a separator of their own go to the reader of tables. */
#include "io/formats/cell.h"
#include "io/formats/csv.h"
#include "io/formats/edge_list.h"
#include "io/formats/fields.h"
#include "io/formats/print.h"

#include <string.h>

extern const spmx_format spmx_mtx_format, spmx_txt_format;

typedef struct edge_file {
    spmx_text text;
    spmx_list list;
    spmx_edge_list edges;
    char separator; /* ' ' if only blanks part the fields */
    bool has_value;
} edge_file;

/* The fast path: converts a well-formed line of numbers in one pass. Returns the start of the next line, or
 * NULL to leave this one to the general code. */
static inline const char *read_plain_edge(edge_file *f, uint64_t base, const char *at, const char *end) {
    spmx_entries *entries = &f->list.entries;
    at = spmx_skip_blanks(at);
    for (int d = 0; d < 2; d++) {
        uint64_t index = 0;
        const char *stop = spmx_read_plain_index(at, &index);
        if (!stop || index - base >= INT64_MAX || (*at == '0' && stop > at + 1))
            return NULL;
        entries->coords[2 * entries->count + d] = (int64_t)(index - base);
        at = spmx_skip_blanks(stop);
    }
    if (f->has_value) {
        if (!(at = spmx_read_plain_value(&f->list, at, end)))
            return NULL;
    } else {
        spmx_store_integer(entries->dtype, entries->values, entries->count, 1);
        if (*at != '\n' && !f->edges.has_values)
            at = rawmemchr(at, '\n');
        at += at[0] == '{' && at[1] == '}' ? 2 : 0;
    }
    at = spmx_skip_blanks(at);
    return *at == '\n' ? at + 1 : NULL;
}

/* The fields of an edge, without one that stands for no value. */
static int count_fields(const spmx_fields *fields) {
    return fields->count - (fields->count == 3 && spmx_is_no_value(fields->field[2]));
}

/* The separator, the tab or else the space that comes after field `i`. */
static char gap_after(const edge_file *f, const spmx_fields *fields, int i) {
    const char *at = fields->field[i].end;
    size_t size = (size_t)(fields->field[i + 1].at - at);
    return (char)(f->separator != ' ' && memchr(at, f->separator, size) ? f->separator
                  : memchr(at, '\t', size)                              ? '\t'
                                                                        : ' ');
}

/* Where any number of columns may follow, "New York<tab>Boston" would pass for an edge from New to York. */
static spmx_status check_gaps(const edge_file *f, const spmx_fields *fields) {
    for (int i = 1; i + 1 < spmx_min(fields->count, SPMX_MOST_FIELDS); i++)
        if (gap_after(f, fields, i) != gap_after(f, fields, 0) &&
            !(spmx_cell_is_number(fields->field[0]) && spmx_cell_is_number(fields->field[1])))
            return spmx_fail(SPMX_INVALID, "this line has two kinds of separator, so a label may hold one of "
                                           "them; sep=\\t or sep=, says which parts the columns");
    return SPMX_OK;
}

static spmx_status refuse_count(const edge_file *f, int count) {
    bool is_guess = f->text.source->address.format == &spmx_txt_format;
    return spmx_fail(SPMX_INVALID,
                     "this line has %d field%s, but an entry here has %d: 2 indices and %s value; %s%s",
                     count, count == 1 ? "" : "s", 2 + f->has_value, f->has_value ? "a" : "no",
                     count < 2 ? "skip=N passes over lines at the top, and sep= sets the separator"
                               : "values=false ignores all but the first two, FILE:#1-3 picks columns, and "
                                 "skip=N passes over lines at the top",
                     is_guess ? "; format=table reads a table" : "");
}

static spmx_status convert_edge(edge_file *f, const spmx_fields *fields) {
    spmx_entries *entries = &f->list.entries;
    int count = count_fields(fields);
    if (f->edges.has_values ? count != 2 + f->has_value : count < 2)
        return refuse_count(f, count);
    const spmx_file_options *options = &f->text.source->file_options;
    if (count > 2 && !f->edges.has_values && options->renumber &&
        !(options->values && count == 3 && spmx_cell_is_number(fields->field[2])))
        SPMX_TRY(check_gaps(f, fields));
    for (int d = 0; d < 2; d++) {
        spmx_status status =
            spmx_edge_list_node(&f->edges, fields->field[d], &entries->coords[2 * entries->count + d]);
        if (status != SPMX_OK)
            return f->text.source->address.format == &spmx_txt_format
                       ? spmx_advise(status, "format=table reads a table")
                       : status;
    }
    if (f->has_value)
        return spmx_advise(spmx_list_set_number(&f->list, fields->field[2]),
                           "values=false ignores the values");
    spmx_store_integer(entries->dtype, entries->values, entries->count, 1);
    return SPMX_OK;
}

static spmx_status parse_edges(void *context, spmx_span records, int64_t *lines) {
    edge_file *f = context;
    const spmx_file_options *options = &f->text.source->file_options;
    uint64_t base = options->renumber ? 0 : (uint64_t)options->base;
    for (const char *at = records.at, *next = NULL; at < records.end; at = next, ++*lines) {
        if (f->list.entries.count + 2 > f->list.capacity)
            SPMX_TRY(spmx_list_reserve(&f->list, 2));
        next = read_plain_edge(f, base, at, records.end);
        if (!next) {
            spmx_fields fields;
            next = spmx_fields_split(at, f->separator, &fields);
            if (!fields.count)
                continue;
            SPMX_TRY(convert_edge(f, &fields));
        }
        SPMX_TRY(spmx_edge_list_accept(&f->edges));
    }
    return SPMX_OK;
}

static spmx_status has_banner(spmx_text *text, bool *found) {
    spmx_text_place top = spmx_text_top(text);
    spmx_fields fields = {0};
    for (spmx_span line; !*found && !fields.count;) {
        SPMX_TRY(spmx_text_header_line(text, &line));
        if (line.at == line.end)
            break;
        *found = spmx_is_banner(line);
        spmx_fields_split(line.at, ' ', &fields);
    }
    spmx_text_set_top(text, top);
    return SPMX_OK;
}

/* The first entry sets the form of all. It is looked at in a copy, which outlasts the text's window. */
static spmx_status inspect_top(edge_file *f) {
    spmx_text *text = &f->text;
    spmx_source *source = text->source;
    bool has_header = source->file_options.header;
    spmx_fields first, next;
    spmx_span line = {0};
    SPMX_TRY(spmx_edge_list_pass_comments(text, &line));
    int64_t number = text->body_lines + 1;
    if (line.at == line.end)
        return SPMX_OK;
    const char *copy = NULL;
    spmx_text_place top = spmx_text_top(text);
    SPMX_TRY(spmx_pool_copy(&source->pool, &copy, line.at, (size_t)(line.end - line.at)));
    spmx_fields_split(copy, f->separator, &first);
    SPMX_TRY(spmx_text_header_line(text, &line));
    spmx_text_place below = spmx_text_top(text);
    SPMX_TRY(spmx_fields_of_header(text, &next));
    if (next.count)
        spmx_fields_split(next.field[0].at, f->separator, &next);
    spmx_text_set_top(text, has_header ? below : top);
    f->has_value = f->edges.has_values && count_fields(has_header ? &next : &first) > 2;
    if (*first.field[0].at == '"' && source->file_options.renumber)
        spmx_source_warn(source, SPMX_DOUBT_QUOTES, number,
                         "the quotes here are part of the labels; give quotes=true to take them off, or "
                         "quotes=false");
    int count = (int)spmx_min(first.count, SPMX_MOST_FIELDS);
    spmx_span second = next.count ? next.field[0] : (spmx_span){0};
    SPMX_TRY(spmx_text_fault(
        text, number, spmx_edge_list_check_top(source, first.field, count, has_header, second, number)));
    return spmx_source_note_form(source, "an edge list", f->separator == ' ' ? "" : (char[]){f->separator, 0},
                                 has_header ? number : 0, first.field, count);
}

static spmx_status read_edges(edge_file *f) {
    spmx_source *source = f->text.source;
    SPMX_TRY(spmx_edge_list_start(&f->edges, source, &f->list, 2));
    if (f->list.entries.dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID,
                         "an edge list holds numbers, which cannot be read as str; format=table "
                         "or format=tsv reads strings, and renumber=true gives labels");
    SPMX_TRY(inspect_top(f));
    SPMX_TRY(spmx_edge_list_read(&f->edges, &f->text, parse_edges, f));
    if (source->address.format == &spmx_txt_format && source->declared && !source->declared->sparse &&
        !(source->file_options.given & (SPMX_OPTION_FORMAT | SPMX_EDGE_OPTIONS)))
        spmx_source_warn(
            source, SPMX_DOUBT_FORMAT, 0,
            "a .txt file is read as an edge list, even for a dense declaration; give format=table "
            "for rows of numbers, or format=edges");
    return SPMX_OK;
}

static spmx_status open_edges(spmx_source *source) {
    unsigned given = source->file_options.given;
    edge_file *f = NULL;
    bool is_mtx = false;
    int fields = 0;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, f, 1));
    source->state = f;
    SPMX_TRY(spmx_text_open(source, &f->text));
    if (source->address.format == &spmx_txt_format && !(given & SPMX_OPTION_FORMAT))
        SPMX_TRY(has_banner(&f->text, &is_mtx));
    if (is_mtx) {
        SPMX_TRY(spmx_source_switch_format(source, &spmx_mtx_format));
        return spmx_mtx_format.open(source);
    }
    SPMX_TRY(spmx_fields_form(&f->text, &f->separator, &fields));
    bool is_csv = given & SPMX_OPTION_FORMAT && (f->separator != ' ' || spmx_is_named_as_table(source));
    if (is_csv || source->address.key || given & (SPMX_OPTION_SEP | SPMX_OPTION_QUOTES))
        return spmx_open_edge_table(source, f->separator);
    return read_edges(f);
}

static spmx_status load_edges(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                              spmx_tensor **tensor) {
    return spmx_list_load(&((edge_file *)source->state)->list, source, type, layout, tensor);
}

static void close_edges(spmx_source *source) {
    edge_file *f = source->state;
    spmx_text_close(&f->text);
    spmx_list_release(&f->list);
    spmx_edge_list_release(&f->edges);
}

static spmx_status check_edges(const spmx_type *type) {
    if (type->dtype == SPMX_STR || !type->sparse || type->rank != 2)
        return spmx_fail(SPMX_INVALID, "an edge list holds a sparse matrix of numbers, not %s",
                         spmx_type_text(type).text);
    return SPMX_OK;
}

static spmx_status write_edges(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    return spmx_print_entries(tensor, 0, sink);
}

#define EDGE_FORMAT(extension)                                                                               \
    {                                                                                                        \
        .name = (extension), .is_text = true, .has_keys = true,                                              \
        .options = SPMX_TABLE_OPTIONS | SPMX_EDGE_OPTIONS, .open = open_edges, .load = load_edges,           \
        .close = close_edges, .check = check_edges, .write = write_edges, .is_sparse_only = true             \
    }

const spmx_format spmx_edges_format = EDGE_FORMAT(".edges");
const spmx_format spmx_txt_format = EDGE_FORMAT(".txt");
