/* Entries with no header: FROSTT's .tns, which counts from 1, and edge lists, which count from 0. */
#include "io/formats/cell.h"
#include "io/formats/fields.h"
#include "io/formats/print.h"

#include <string.h>

typedef struct entry_file {
    spmx_text text;
    spmx_field_parser parser;
} entry_file;

/* A comma or semicolon in the first field can only be a separator; in a later one it may be a decimal comma.
 */
static char separator_in(spmx_span first_field) {
    for (const char *at = first_field.at; at < first_field.end; at++)
        if (*at == ',' || *at == ';')
            return *at;
    return ' ';
}

/* The first entry sets the form of all. It stays in the body; `fields` is 0 if there is none. */
static spmx_status open_entries(spmx_source *source, int base, int *fields) {
    entry_file *f = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, f, 1));
    source->state = f;
    SPMX_TRY(spmx_text_open(source, &f->text));
    f->parser = (spmx_field_parser){.base = base, .separator = ' ', .most = INT64_MAX};
    int64_t body = f->text.body;
    spmx_fields first;
    SPMX_TRY(spmx_fields_of_header(&f->text, &first));
    if (first.count) {
        f->parser.separator = separator_in(first.field[0]);
        spmx_fields_split(first.field[0].at, f->parser.separator, &first);
    }
    f->text.body = body;
    f->text.body_lines = 0;
    *fields = first.count;
    return SPMX_OK;
}

static spmx_status read_entries(spmx_source *source, int rank, bool has_value) {
    entry_file *f = source->state;
    spmx_field_parser *parser = &f->parser;
    spmx_dtype dtype = source->declared ? source->declared->dtype : SPMX_I64;
    if (dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "this holds numbers, which cannot be read as str");
    parser->list = (spmx_list){.entries = {.dtype = dtype, .rank = rank}, .guessing = !source->declared};
    parser->has_value = has_value;
    for (int d = 0; d < rank; d++)
        parser->shape[d] = INT64_MAX;
    SPMX_TRY(spmx_list_read(&parser->list, &f->text, spmx_fields_parse, parser));
    return spmx_list_describe(&parser->list, source);
}

static spmx_status open_tns(spmx_source *source) {
    int fields = 0;
    SPMX_TRY(open_entries(source, 1, &fields));
    if (!fields && !source->declared)
        return spmx_fail(SPMX_INVALID, "the file has no entries, so only a declaration can give it a rank");
    /* With a declaration, its rank decides the number of fields. A first line with another number is then an
     * ordinary fault, with its line in the message. */
    int declared = source->declared ? source->declared->rank : 0;
    bool may_be_column = declared == 1 && fields == 3;
    return read_entries(
        source, declared && !may_be_column ? declared : (int)spmx_clamp(fields - 1, 1, SPMX_MAX_RANK), true);
}

static spmx_status open_edges(spmx_source *source) {
    int fields = 0;
    SPMX_TRY(open_entries(source, 0, &fields));
    return read_entries(source, 2, fields > 2);
}

static spmx_status load_entries(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                spmx_tensor **tensor) {
    entry_file *f = source->state;
    return spmx_list_assemble(&f->parser.list, source->mesh, type, layout, tensor);
}

static void close_entries(spmx_source *source) {
    entry_file *f = source->state;
    spmx_text_close(&f->text);
    spmx_list_release(&f->parser.list);
}

static spmx_status check_tns(const spmx_type *type) {
    if (type->dtype == SPMX_STR || type->rank == 0)
        return spmx_fail(SPMX_INVALID, "a .tns file holds numbers in one or more dimensions, not %s",
                         spmx_type_text(type).text);
    return SPMX_OK;
}

static spmx_status check_edges(const spmx_type *type) {
    if (type->dtype == SPMX_STR || !type->sparse || type->rank != 2)
        return spmx_fail(SPMX_INVALID, "an edge list holds a sparse matrix of numbers, not %s",
                         spmx_type_text(type).text);
    return SPMX_OK;
}

static spmx_status write_tns(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    return spmx_print_entries(tensor, 1, sink);
}

static spmx_status write_edges(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    return spmx_print_entries(tensor, 0, sink);
}

#define ENTRY_FORMAT(extension, kind)                                                                        \
    {                                                                                                        \
        .name = (extension), .is_text = true, .open = open_##kind, .load = load_entries,                     \
        .close = close_entries, .check = check_##kind, .write = write_##kind                                 \
    }

const spmx_format spmx_tns_format = ENTRY_FORMAT(".tns", tns);
const spmx_format spmx_edges_format = ENTRY_FORMAT(".edges", edges);
const spmx_format spmx_txt_format = ENTRY_FORMAT(".txt", edges);
