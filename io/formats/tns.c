/* FROSTT's .tns: entries with no header, whose coordinates count from 1. */
#include "io/formats/fields.h"
#include "io/formats/print.h"

typedef struct entry_file {
    spmx_text text;
    spmx_field_parser parser;
} entry_file;

/* The first entry sets the form of all. `fields` is 0 if there is none. */
static spmx_status open_entries(spmx_source *source, int *fields) {
    entry_file *f = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, f, 1));
    source->state = f;
    SPMX_TRY(spmx_text_open(source, &f->text));
    f->parser = (spmx_field_parser){.base = 1, .has_value = true, .most = INT64_MAX};
    return spmx_fields_form(&f->text, &f->parser.separator, fields);
}

static spmx_status read_entries(spmx_source *source, int rank) {
    entry_file *f = source->state;
    spmx_field_parser *parser = &f->parser;
    spmx_dtype dtype = source->declared ? source->declared->dtype : SPMX_I64;
    if (dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "this holds numbers, which cannot be read as str");
    parser->list = (spmx_list){.entries = {.dtype = dtype, .rank = rank},
                               .guessing = !source->declared,
                               .keeps_integers = source->options.keeps_integers};
    for (int d = 0; d < rank; d++)
        parser->shape[d] = INT64_MAX;
    SPMX_TRY(spmx_list_read(&parser->list, &f->text, spmx_fields_parse, parser));
    return spmx_list_describe(&parser->list, source);
}

static spmx_status open_tns(spmx_source *source) {
    int fields = 0;
    SPMX_TRY(open_entries(source, &fields));
    if (!fields && !source->declared)
        return spmx_fail(SPMX_INVALID, "the file has no entries, so only a declaration can give it a rank");
    /* With a declaration, its rank decides the number of fields. A first line with another number is then an
     * ordinary fault, with its line in the message. */
    int declared = source->declared ? source->declared->rank : 0;
    bool may_be_column = declared == 1 && fields == 3;
    return read_entries(source, declared && !may_be_column ? declared
                                                           : (int)spmx_clamp(fields - 1, 1, SPMX_MAX_RANK));
}

static spmx_status load_entries(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                spmx_tensor **tensor) {
    entry_file *f = source->state;
    return spmx_list_load(&f->parser.list, source, type, layout, tensor);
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

static spmx_status write_tns(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    return spmx_print_entries(tensor, 1, sink);
}

const spmx_format spmx_tns_format = {.name = ".tns",
                                     .is_text = true,
                                     .open = open_tns,
                                     .load = load_entries,
                                     .close = close_entries,
                                     .check = check_tns,
                                     .write = write_tns};
