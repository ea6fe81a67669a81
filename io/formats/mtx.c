/* Matrix Market: a banner, a line of sizes, and then entries or, column by column, bare values. */
#include "io/formats/cell.h"
#include "io/formats/entry_rows.h"
#include "io/formats/fields.h"
#include "io/formats/print.h"

#include <string.h>

enum { DEFLATE_BEST_RATIO = 1032 };

typedef struct matrix_file {
    spmx_text text;
    spmx_field_parser parser;
    spmx_symmetry symmetry;
    int64_t stated; /* entries or values */
} matrix_file;

typedef struct choice {
    const char *word;
    int meaning;
} choice;

enum { PATTERN = -1 };
static const choice objects[] = {{"matrix", 0}, {0}};
static const choice forms[] = {{"coordinate", true}, {"array", false}, {0}};
static const choice kinds[] = {{"real", SPMX_F64},
                               {"double", SPMX_F64},
                               {"float", SPMX_F64},
                               {"integer", SPMX_I64},
                               {"pattern", PATTERN},
                               {"unsigned-integer", SPMX_I64},
                               {0}};
static const choice symmetries[] = {{"general", SPMX_GENERAL},
                                    {"symmetric", SPMX_SYMMETRIC},
                                    {"hermitian", SPMX_SYMMETRIC},
                                    {"skew-symmetric", SPMX_SKEW_SYMMETRIC},
                                    {0}};

static spmx_status choose(spmx_span word, const choice *choices, int *meaning) {
    spmx_label known = {""};
    for (const choice *c = choices; c->word; c++) {
        *meaning = c->meaning;
        if (spmx_cell_is(word, c->word))
            return SPMX_OK;
        spmx_label_add(&known, "%s%s", c == choices ? "" : c[1].word ? ", " : " or ", c->word);
    }
    return spmx_fail(SPMX_INVALID, "the banner has %s where spmx reads %s", spmx_cell_text(word).text,
                     known.text);
}

static spmx_status read_banner(matrix_file *m, const spmx_fields *words, spmx_type *type) {
    int object = 0, sparse = 0, kind = 0, symmetry = 0;
    if (words->count != 5)
        return spmx_fail(SPMX_INVALID, "the banner must have five words, as in "
                                       "'%%%%MatrixMarket matrix coordinate real general'");
    if (spmx_cell_is(words->field[3], "complex"))
        return spmx_fail(SPMX_UNSUPPORTED, "the matrix is complex, and spmx has no complex numbers; load it "
                                           "in Python, and pass its parts to spmx.compile");
    SPMX_TRY(choose(words->field[1], objects, &object));
    SPMX_TRY(choose(words->field[2], forms, &sparse));
    SPMX_TRY(choose(words->field[3], kinds, &kind));
    SPMX_TRY(choose(words->field[4], symmetries, &symmetry));
    if (kind == PATTERN && !sparse)
        return spmx_fail(SPMX_INVALID, "an array has values, so it cannot be a pattern");
    *type = (spmx_type){.dtype = kind == PATTERN ? SPMX_F64 : (spmx_dtype)kind, .sparse = sparse, .rank = 2};
    m->parser.has_value = kind != PATTERN;
    m->symmetry = (spmx_symmetry)symmetry;
    return SPMX_OK;
}

static spmx_status find_banner(matrix_file *m, spmx_type *type) {
    for (spmx_span line;;) {
        SPMX_TRY(spmx_text_header_line(&m->text, &line));
        if (line.at == line.end)
            return spmx_fail(SPMX_INVALID,
                             m->text.body_lines
                                 ? "there is no %%%%MatrixMarket banner; format= names another format"
                                 : "the file is empty");
        spmx_fields words;
        const char *start = spmx_cell_trim(line).at, *marked = start + strspn(start, "%");
        spmx_fields_split(marked, ' ', &words);
        if (words.count && spmx_cell_is(words.field[0], "matrixmarket"))
            return spmx_text_fault(&m->text, m->text.body_lines, read_banner(m, &words, type));
        if (words.count && marked == start)
            return spmx_text_fault(
                &m->text, m->text.body_lines,
                spmx_fail(SPMX_INVALID,
                          "no %%%%MatrixMarket banner comes before this line; format=edges,base=1 reads bare "
                          "entries, and skip=N passes over lines at the top"));
    }
}

static int64_t values_in_array(const int64_t *shape, spmx_symmetry symmetry) {
    if (symmetry == SPMX_GENERAL)
        return spmx_product(shape, 2);
    int64_t side = shape[0] - (symmetry == SPMX_SKEW_SYMMETRIC);
    return side > INT32_MAX ? INT64_MAX : side * (side + 1) / 2;
}

/* Refuses a header that states more entries than the file can hold, at two bytes or more for each field. */
static spmx_status check_room(const matrix_file *m, int fields) {
    int64_t size = m->text.source->file.size;
    int64_t room = (m->text.packed ? size * DEFLATE_BEST_RATIO : size) - m->text.body + 1;
    if (m->stated <= room / fields / 2)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID,
                     "the header states %" PRId64 " entries, but the file is too short for them: it has %s",
                     m->stated, spmx_bytes_text((double)size).text);
}

static spmx_status read_sizes(matrix_file *m, const spmx_fields *fields, spmx_type *type) {
    int64_t sizes[3] = {0};
    if (fields->count != 2 + type->sparse)
        return spmx_fail(SPMX_INVALID, "expected the numbers of %s",
                         type->sparse ? "rows, columns and entries" : "rows and columns");
    for (int i = 0; i < fields->count; i++)
        if (spmx_cell_number(fields->field[i], SPMX_I64, sizes, i) != SPMX_OK || sizes[i] < 0)
            return spmx_fail(SPMX_INVALID, "%s is not a size", spmx_cell_text(fields->field[i]).text);
    if (m->symmetry != SPMX_GENERAL && sizes[0] != sizes[1])
        return spmx_fail(SPMX_INVALID, "the banner states a symmetry, but the shape %s is not square",
                         spmx_list_text(sizes, 2).text);
    memcpy(type->shape, sizes, 2 * sizeof *sizes);
    m->stated = type->sparse ? sizes[2] : values_in_array(sizes, m->symmetry);
    return check_room(m, 2 * type->sparse + m->parser.has_value);
}

static spmx_status open_mtx(spmx_source *source) {
    matrix_file *m = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, m, 1));
    source->state = m;
    SPMX_TRY(spmx_text_open(source, &m->text));
    SPMX_TRY(find_banner(m, &source->stored.type));
    spmx_fields fields;
    SPMX_TRY(spmx_fields_of_header(&m->text, &fields));
    if (!fields.count)
        return spmx_fail(SPMX_INVALID, "the file ends before the line of sizes");
    return spmx_text_fault(&m->text, m->text.body_lines, read_sizes(m, &fields, &source->stored.type));
}

/* How many entries to reserve on this rank. The header's count is trusted only for an uncompressed file,
 * whose size bounds it. */
static int64_t expected_share(const matrix_file *m) {
    int ranks = m->text.source->mesh->size;
    int64_t share = m->text.packed ? 0 : spmx_min(m->stated, m->stated / ranks + m->stated / ranks / 4);
    return share * (m->parser.symmetry == SPMX_GENERAL ? 1 : 2) + 2;
}

static spmx_status check_total(const matrix_file *m, int64_t total) {
    if (total != m->stated)
        return spmx_fail(SPMX_INVALID,
                         "the file ends after %" PRId64 " of the %" PRId64 " entries that its header states",
                         total, m->stated);
    return SPMX_OK;
}

/* Parses the body, of which `before` entries fall to earlier ranks. */
static spmx_status read_body(matrix_file *m, int64_t *before) {
    spmx_mesh *mesh = m->text.source->mesh;
    spmx_field_parser *parser = &m->parser;
    spmx_status fault = SPMX_OK;
    int64_t total = 0;
    parser->most = m->stated;
    SPMX_TRY(spmx_list_reserve(&parser->list, expected_share(m)));
    SPMX_TRY(spmx_text_read(&m->text, spmx_fields_parse, parser, &fault));
    SPMX_TRY(spmx_prefix_sum(mesh, parser->parsed, before, &total));
    if (total > m->stated) { /* Only now can a rank tell on which line the surplus starts. */
        parser->most = m->stated - *before;
        parser->parsed = parser->list.entries.count = 0;
        SPMX_TRY(spmx_text_read(&m->text, spmx_fields_parse, parser, &fault));
    }
    SPMX_TRY(spmx_agree(mesh, fault));
    return check_total(m, total);
}

/* An array with a symmetry holds its lower triangle only. */
static int64_t first_row(spmx_symmetry symmetry, int64_t column) {
    return symmetry == SPMX_GENERAL ? 0 : column + (symmetry == SPMX_SKEW_SYMMETRIC);
}

/* Gives coordinates to an array's values, which come after `before` others. */
static spmx_status place_values(matrix_file *m, int64_t rows, int64_t before, spmx_list *placed) {
    const spmx_entries *values = &m->parser.list.entries;
    spmx_entries *entries = &placed->entries;
    SPMX_TRY(spmx_list_reserve(placed, values->count * (m->symmetry == SPMX_GENERAL ? 1 : 2)));
    int64_t row = first_row(m->symmetry, 0) + before, column = 0;
    for (int64_t i = 0; i < values->count; i++, row++) {
        while (row >= rows)
            row += first_row(m->symmetry, ++column) - rows;
        entries->coords[2 * entries->count] = row;
        entries->coords[2 * entries->count + 1] = column;
        spmx_copy_element(entries->values, entries->count++, values->values, i,
                          spmx_dtype_size(values->dtype));
        SPMX_TRY(spmx_mirror_last(entries, m->symmetry));
    }
    return SPMX_OK;
}

static void start_parser(matrix_file *m, spmx_dtype dtype) {
    const spmx_type *type = &m->text.source->stored.type;
    bool is_array = !type->sparse;
    m->parser = (spmx_field_parser){.list.entries = {.dtype = dtype, .rank = is_array ? 0 : 2},
                                    .list.keeps_integers = m->text.source->options.keeps_integers,
                                    .base = 1,
                                    .shape = {type->shape[0], type->shape[1]},
                                    .separator = ' ',
                                    .has_value = m->parser.has_value,
                                    .symmetry = is_array ? SPMX_GENERAL : m->symmetry};
}

/* An array lies column by column, and a symmetry puts entries in earlier rows, so neither is streamed. Nor is
 * a file with too many entries, since loading can tell on which line those start. */
static spmx_status open_mtx_rows(spmx_source *source, const spmx_type *type) {
    matrix_file *m = source->state;
    if (!source->stored.type.sparse || m->symmetry != SPMX_GENERAL)
        return SPMX_OK;
    start_parser(m, type->dtype);
    m->parser.most = INT64_MAX;
    SPMX_TRY(spmx_entry_rows_open(&m->parser.list, &m->text, spmx_fields_parse, &m->parser));
    if (source->rows.read && source->rows.access.entries <= m->stated)
        return check_total(m, source->rows.access.entries);
    if (source->rows.release)
        source->rows.release(source->rows.state);
    source->rows = (spmx_row_reader){0};
    spmx_list_release(&m->parser.list);
    return SPMX_OK;
}

static spmx_status load_mtx(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                            spmx_tensor **tensor) {
    matrix_file *m = source->state;
    bool is_array = !source->stored.type.sparse;
    int64_t before = 0;
    start_parser(m, type->dtype);
    SPMX_TRY(read_body(m, &before));
    if (is_array) {
        spmx_list placed = {.entries = {.dtype = type->dtype, .rank = 2}};
        spmx_status status = place_values(m, type->shape[0], before, &placed);
        spmx_list_release(&m->parser.list);
        m->parser.list = placed;
        SPMX_TRY(status);
    }
    return spmx_list_load(&m->parser.list, source, type, layout, tensor);
}

static void close_mtx(spmx_source *source) {
    matrix_file *m = source->state;
    spmx_text_close(&m->text);
    spmx_list_release(&m->parser.list);
}

static spmx_status check_mtx(const spmx_type *type) {
    if (type->dtype == SPMX_STR || type->rank > 2)
        return spmx_fail(SPMX_INVALID, "a .mtx file holds numbers in at most two dimensions, not %s",
                         spmx_type_text(type).text);
    return SPMX_OK;
}

static spmx_status write_mtx(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    const spmx_type *type = &tensor->type;
    int64_t count = 0;
    SPMX_TRY(spmx_tensor_count(tensor, &count));
    if (tensor->mesh->rank == 0) {
        SPMX_TRY(spmx_sink_print(sink, "%%%%MatrixMarket matrix %s %s general\n%" PRId64 " %" PRId64,
                                 type->sparse ? "coordinate" : "array",
                                 spmx_dtype_is_float(type->dtype) ? "real" : "integer",
                                 type->rank > 0 ? type->shape[0] : 1, type->rank > 1 ? type->shape[1] : 1));
        SPMX_TRY(type->sparse ? spmx_sink_print(sink, " %" PRId64 "\n", count) : spmx_sink_print(sink, "\n"));
    }
    return type->sparse ? spmx_print_entries(tensor, 1, sink) : spmx_print_columns(tensor, sink);
}

const spmx_format spmx_mtx_format = {.name = ".mtx",
                                     .is_text = true,
                                     .open = open_mtx,
                                     .load = load_mtx,
                                     .open_rows = open_mtx_rows,
                                     .close = close_mtx,
                                     .check = check_mtx,
                                     .write = write_mtx};
