/* NumPy's .npy: a magic string, a version, a Python dictionary and the elements. */
#include "io/formats/npy.h"

#include "core/number.h"
#include "io/formats/array_rows.h"

#include <string.h>

#define MAGIC "\x93NUMPY"
enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    PREAMBLE_BYTES = MAGIC_BYTES + 4, /* in version 1; later ones have two more */
    HEADER_ALIGNMENT = 64,
    LONGEST_HEADER = 1 << 20,
    LONGEST_STRING = 16 << 20
};

typedef struct cursor {
    const char *at, *end;
} cursor;

static bool take(cursor *c, const char *word) {
    while (c->at < c->end && *c->at && strchr(" \t\r\n", *c->at))
        c->at++;
    size_t length = strlen(word);
    if ((size_t)(c->end - c->at) < length || memcmp(c->at, word, length) != 0)
        return false;
    c->at += length;
    return true;
}

static bool take_string(cursor *c, cursor *string) {
    if (!take(c, "'") && !take(c, "\""))
        return false;
    *string = (cursor){c->at, memchr(c->at, c->at[-1], (size_t)(c->end - c->at))};
    if (string->end)
        c->at = string->end + 1;
    return string->end;
}

static bool spells(cursor string, const char *word) {
    return take(&string, word) && string.at == string.end;
}

static spmx_status refuse_header(void) {
    return spmx_fail(SPMX_INVALID, "the .npy header is damaged");
}

static bool is_known(int kind, int64_t size) {
    switch (kind) {
    case SPMX_KIND_BOOL:
        return size == 1;
    case SPMX_KIND_SIGNED:
    case SPMX_KIND_UNSIGNED:
        return size == 1 || size == 2 || size == 4 || size == 8;
    case SPMX_KIND_FLOAT:
        return size == 2 || size == 4 || size == 8;
    default:
        return (kind == SPMX_KIND_BYTES || kind == SPMX_KIND_UNICODE) && size > 0;
    }
}

static spmx_status parse_element(cursor *c, spmx_element *element) {
    cursor text;
    if (take(c, "["))
        return spmx_fail(
            SPMX_UNSUPPORTED,
            "this is a structured array; save each field as an array of its own, or " SPMX_PYTHON_ADVICE);
    if (!take_string(c, &text) || text.at == text.end)
        return refuse_header();
    bool has_order = text.end - text.at > 1 && *text.at && strchr("<>|=", *text.at);
    const char *kind = text.at + has_order;
    int64_t size = 0;
    if (*kind == 'O')
        return spmx_fail(SPMX_UNSUPPORTED,
                         "this holds pickled Python objects, which spmx does not load; save "
                         "it after astype(str) or astype(float), or " SPMX_PYTHON_ADVICE);
    if (spmx_parse_integer(kind + 1, text.end, &size) != text.end || !is_known(*kind, size))
        return spmx_fail(SPMX_UNSUPPORTED, "cannot read %selements of type '%.*s'; " SPMX_PYTHON_ADVICE,
                         *kind == 'c' ? "complex " : "", (int)spmx_min(text.end - text.at, 32), text.at);
    int64_t unit = *kind == SPMX_KIND_UNICODE ? 4 : 1;
    if (size > LONGEST_STRING / unit)
        return spmx_fail(SPMX_UNSUPPORTED, "its strings are longer than the limit of %s",
                         spmx_bytes_text(LONGEST_STRING).text);
    *element = (spmx_element){(spmx_kind)*kind, size * unit, *text.at == '>'};
    return SPMX_OK;
}

static spmx_status parse_shape(cursor *c, spmx_box *box) {
    *box = (spmx_box){0};
    if (!take(c, "("))
        return refuse_header();
    for (bool more = true; !take(c, ")"); more = take(c, ",")) {
        int64_t size = 0;
        if (!more || !(c->at = spmx_parse_integer(c->at, c->end, &size)) || size < 0)
            return refuse_header();
        if (box->rank == SPMX_MAX_RANK)
            return spmx_fail(SPMX_UNSUPPORTED, "the array has more than %d dimensions", SPMX_MAX_RANK);
        box->extent[box->rank++] = size;
        take(c, "L"); /* as Python 2 wrote */
    }
    return SPMX_OK;
}

static spmx_status parse_dictionary(cursor c, spmx_array *array) {
    bool has_order = false, has_shape = false;
    if (!take(&c, "{"))
        return refuse_header();
    for (bool more = true; !take(&c, "}"); more = take(&c, ",")) {
        cursor key;
        if (!more || !take_string(&c, &key) || !take(&c, ":"))
            return refuse_header();
        if (spells(key, "descr")) {
            SPMX_TRY(parse_element(&c, &array->element));
        } else if (spells(key, "shape")) {
            SPMX_TRY(parse_shape(&c, &array->box));
            has_shape = true;
        } else if (spells(key, "fortran_order") &&
                   ((array->fortran_order = take(&c, "True")) || take(&c, "False"))) {
            has_order = true;
        } else {
            return refuse_header();
        }
    }
    return array->element.size && has_order && has_shape ? SPMX_OK : refuse_header();
}

spmx_status spmx_npy_read_header(spmx_status (*next)(void *stream, void *bytes, int64_t size), void *stream,
                                 int64_t size, spmx_array *array) {
    unsigned char preamble[PREAMBLE_BYTES + 2] = {0};
    *array = (spmx_array){.offset = PREAMBLE_BYTES};
    if (size >= (int64_t)sizeof preamble)
        SPMX_TRY(next(stream, preamble, PREAMBLE_BYTES));
    if (memcmp(preamble, MAGIC, MAGIC_BYTES) != 0)
        return spmx_fail(SPMX_INVALID,
                         size ? "this does not start as a .npy file does; format= names another format"
                              : "the file is empty");
    int version = preamble[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return spmx_fail(SPMX_UNSUPPORTED, "this is version %d of .npy; spmx reads 1 to 3", version);
    if (version > 1)
        SPMX_TRY(next(stream, preamble + PREAMBLE_BYTES, 2));
    uint32_t length = 0;
    memcpy(&length, preamble + MAGIC_BYTES + 2, sizeof length);
    array->offset += (version > 1 ? 2 : 0) + (int64_t)length;
    if (array->offset > size)
        return spmx_fail(SPMX_INVALID, "the file is cut short within its header");
    if (length > LONGEST_HEADER)
        return spmx_fail(SPMX_UNSUPPORTED, "the header is longer than the limit of %s",
                         spmx_bytes_text(LONGEST_HEADER).text);
    char *text = NULL;
    SPMX_TRY(spmx_allocate(&text, length, 1));
    spmx_status status = next(stream, text, length);
    if (status == SPMX_OK)
        status = parse_dictionary((cursor){text, text + length}, array);
    spmx_free(text);
    return status == SPMX_OK ? spmx_array_check_size(array, size - array->offset) : status;
}

spmx_npy_header spmx_npy_make_header(const spmx_element *element, int rank, const int64_t *shape) {
    spmx_label text = {""};
    bool has_order = element->size > 1 && element->kind != SPMX_KIND_BYTES;
    spmx_label_add(&text, "{'descr': '%c%c%" PRId64 "', 'fortran_order': False, 'shape': (",
                   has_order ? '<' : '|', element->kind, element->size);
    for (int d = 0; d < rank; d++)
        spmx_label_add(&text, "%s%" PRId64, d ? ", " : "", shape[d]);
    spmx_label_add(&text, "%s), }", rank == 1 ? "," : "");

    spmx_npy_header header = {MAGIC "\1", 0};
    size_t length = strlen(text.text);
    size_t size = (PREAMBLE_BYTES + length + HEADER_ALIGNMENT) / HEADER_ALIGNMENT * HEADER_ALIGNMENT;
    uint16_t padded = (uint16_t)(size - PREAMBLE_BYTES);
    memcpy(header.bytes + MAGIC_BYTES + 2, &padded, sizeof padded);
    memcpy(memset(header.bytes + PREAMBLE_BYTES, ' ', padded), text.text, length);
    header.bytes[size - 1] = '\n';
    header.size = (int64_t)size;
    return header;
}

spmx_status spmx_npy_check(const spmx_type *type) {
    if (type->dtype == SPMX_BF16)
        return spmx_fail(SPMX_INVALID, "NumPy's formats have no bf16; write .safetensors, or cast to f32");
    return SPMX_OK;
}

spmx_status spmx_npy_choose_element(const spmx_tensor *tensor, spmx_element *element) {
    *element = spmx_element_of(tensor->type.dtype);
    if (tensor->type.dtype != SPMX_STR)
        return SPMX_OK;
    *element = (spmx_element){.kind = SPMX_KIND_BYTES, .size = 1};
    for (int64_t i = 0; i < tensor->block.count; i++) {
        const spmx_string *string = (const spmx_string *)tensor->block.values + i;
        if (string->size && !string->bytes[string->size - 1])
            return spmx_fail(SPMX_INVALID, "a string ends in a NUL byte, which NumPy would drop");
        element->size = spmx_max(element->size, string->size);
    }
    return spmx_reduce(tensor->mesh, &element->size, 1, SPMX_REDUCE_MAX);
}

typedef struct file_stream {
    const spmx_file *file;
    int64_t offset;
} file_stream;

static spmx_status next_in_file(void *stream, void *bytes, int64_t size) {
    file_stream *from = stream;
    from->offset += size;
    return spmx_file_read(from->file, from->offset - size, bytes, size);
}

static spmx_status open_npy(spmx_source *source) {
    spmx_array array = {0};
    file_stream stream = {&source->file, 0};
    if (source->mesh->rank == 0)
        SPMX_TRY(spmx_npy_read_header(next_in_file, &stream, source->file.size, &array));
    return spmx_array_adopt(source, &array);
}

static spmx_status write_npy(spmx_tensor *tensor, const char *key, spmx_sink *sink) {
    (void)key;
    const spmx_type *type = &tensor->type;
    spmx_element element;
    int64_t offset = 0;
    SPMX_TRY(spmx_npy_choose_element(tensor, &element));
    spmx_npy_header header = spmx_npy_make_header(&element, type->rank, type->shape);
    SPMX_TRY(
        spmx_sink_claim(sink, header.size + spmx_product(type->shape, type->rank) * element.size, &offset));
    if (tensor->mesh->rank == 0)
        SPMX_TRY(spmx_sink_write_at(sink, offset, header.bytes, (size_t)header.size));
    return spmx_array_write(tensor, &element, sink, offset + header.size, NULL);
}

const spmx_format spmx_npy_format = {.name = ".npy",
                                     .open = open_npy,
                                     .load = spmx_array_load_adopted,
                                     .open_rows = spmx_array_open_adopted_rows,
                                     .check = spmx_npy_check,
                                     .write = write_npy,
                                     .writes_dense = true};
