/* safetensors: the length of a JSON header, that header, and the tensors' bytes. */
#include "io/formats/safetensors.h"

#include "graph/names.h"
#include "io/formats/array_rows.h"
#include "io/json.h"
#include "io/json_read.h"

#include <string.h>

#define METADATA "__metadata__"
enum { LENGTH_BYTES = 8, LONGEST_HEADER = 100000000 /* as in the safetensors package */ };

static const struct {
    const char *name;
    spmx_kind kind;
    int size;
} elements[] = {
    {"F32", SPMX_KIND_FLOAT, 4},    {"F64", SPMX_KIND_FLOAT, 8},    {"F16", SPMX_KIND_FLOAT, 2},
    {"BF16", SPMX_KIND_BFLOAT, 2},  {"BOOL", SPMX_KIND_BOOL, 1},    {"I8", SPMX_KIND_SIGNED, 1},
    {"I16", SPMX_KIND_SIGNED, 2},   {"I32", SPMX_KIND_SIGNED, 4},   {"I64", SPMX_KIND_SIGNED, 8},
    {"U8", SPMX_KIND_UNSIGNED, 1},  {"U16", SPMX_KIND_UNSIGNED, 2}, {"U32", SPMX_KIND_UNSIGNED, 4},
    {"U64", SPMX_KIND_UNSIGNED, 8},
};
enum { ELEMENT_COUNT = sizeof elements / sizeof *elements };

typedef struct keyed_entry {
    const char *key;
    spmx_json entry;
} keyed_entry;

struct spmx_safetensors_index {
    int64_t data_start, data_size;
    keyed_entry *tensors; /* in the header's order */
    spmx_names keys;
    spmx_pool pool; /* holds the header's text too */
};

static spmx_status read_header(const spmx_file *file, spmx_safetensors_index *index, spmx_json *header) {
    uint64_t length = 0;
    char *text = NULL;
    if (file->size == 0)
        return spmx_fail(SPMX_INVALID, "the file is empty");
    SPMX_TRY(spmx_file_read(file, 0, &length, LENGTH_BYTES));
    if (length > (uint64_t)(file->size - LENGTH_BYTES))
        return spmx_fail(SPMX_INVALID,
                         "the file is cut short, or not safetensors: its header claims %" PRIu64
                         " bytes of %" PRId64 "; format= names another format",
                         length, file->size);
    if (length > LONGEST_HEADER)
        return spmx_fail(SPMX_UNSUPPORTED, "the header is longer than the limit of %d bytes", LONGEST_HEADER);
    index->data_start = LENGTH_BYTES + (int64_t)length;
    index->data_size = file->size - index->data_start;
    SPMX_TRY(SPMX_POOL_NEW(&index->pool, text, (int64_t)length));
    SPMX_TRY(spmx_file_read(file, LENGTH_BYTES, text, (int64_t)length));
    return spmx_json_open((spmx_string){text, (int64_t)length}, "the header", header);
}

static spmx_status fill_index(const spmx_file *file, spmx_safetensors_index *index) {
    spmx_json header = {0};
    SPMX_TRY(read_header(file, index, &header));
    int64_t count = spmx_json_count(header);
    if (count > spmx_json_most_records(header))
        return spmx_fail(SPMX_INVALID, "the header is damaged: it is too short for its %" PRId64 " keys",
                         count);
    SPMX_TRY(SPMX_POOL_NEW(&index->pool, index->tensors, count));
    SPMX_TRY(spmx_names_reserve(&index->keys, (int)count));
    for (spmx_json key, entry; spmx_json_next(&header, &key, &entry);) {
        keyed_entry *tensor = &index->tensors[index->keys.count];
        tensor->entry = entry;
        SPMX_TRY(spmx_json_name(key, &index->pool, &tensor->key));
        if (strcmp(tensor->key, METADATA) != 0 &&
            !spmx_names_add(&index->keys, tensor->key, (int)index->keys.count))
            return spmx_fail(SPMX_INVALID, "the header is damaged: duplicate key \"%s\"", tensor->key);
    }
    return SPMX_OK;
}

spmx_status spmx_safetensors_read_index(const spmx_file *file, spmx_safetensors_index **index) {
    spmx_safetensors_index *made = NULL;
    SPMX_TRY(SPMX_NEW(made, 1));
    spmx_status status = fill_index(file, made);
    if (status == SPMX_OK)
        *index = made;
    else
        spmx_safetensors_release_index(made);
    return status;
}

void spmx_safetensors_release_index(spmx_safetensors_index *index) {
    if (!index)
        return;
    spmx_names_release(&index->keys);
    spmx_pool_release(&index->pool);
    spmx_free(index);
}

static spmx_status refuse_key(const spmx_safetensors_index *index, const char *wanted) {
    spmx_label keys = {""};
    if (index->keys.count == 0)
        return spmx_fail(SPMX_INVALID, "the file holds no tensors");
    for (int64_t t = 0; t < index->keys.count; t++)
        spmx_label_add(&keys, "%s%s", t ? ", " : "", index->tensors[t].key);
    return spmx_fail(SPMX_INVALID, "%s; the file holds %" PRId64 ": %s",
                     wanted ? "no tensor has this key" : "name a tensor, as FILE:KEY", index->keys.count,
                     keys.text);
}

static spmx_status describe(const spmx_safetensors_index *index, spmx_json entry, spmx_array *array) {
    spmx_label word = spmx_json_word(spmx_json_get(entry, "dtype"));
    const char *dtype = word.text;
    spmx_json shape = spmx_json_get(entry, "shape");
    int64_t span[2];
    if (spmx_json_is_array(shape) && spmx_json_count(shape) > SPMX_MAX_RANK)
        return spmx_fail(SPMX_UNSUPPORTED, "the tensor has more than %d dimensions", SPMX_MAX_RANK);
    array->box.rank = spmx_json_to_sizes(shape, SPMX_MAX_RANK, array->box.extent);
    if (!*dtype || array->box.rank < 0 ||
        spmx_json_to_sizes(spmx_json_get(entry, "data_offsets"), 2, span) != 2 || span[0] > span[1])
        return spmx_fail(SPMX_INVALID,
                         "the header is damaged: the tensor needs a dtype, a shape and data_offsets");
    for (int i = 0; i < ELEMENT_COUNT; i++)
        if (strcmp(dtype, elements[i].name) == 0)
            array->element = (spmx_element){elements[i].kind, elements[i].size, false};
    if (!array->element.size)
        return spmx_fail(SPMX_UNSUPPORTED, "cannot read elements of type %s; " SPMX_PYTHON_ADVICE, dtype);
    if (span[1] > index->data_size)
        return spmx_fail(SPMX_INVALID,
                         "the file is cut short: the tensor ends at byte %" PRId64 " of %" PRId64
                         " bytes of data",
                         span[1], index->data_size);
    int64_t bytes = span[1] - span[0];
    if (bytes % array->element.size || bytes / array->element.size != spmx_box_count(&array->box))
        return spmx_fail(SPMX_INVALID, "the header is damaged: it gives %s%s %" PRId64 " bytes", dtype,
                         spmx_list_text(array->box.extent, array->box.rank).text, bytes);
    array->offset = index->data_start + span[0];
    return SPMX_OK;
}

spmx_status spmx_safetensors_locate(const spmx_safetensors_index *index, const char *key, spmx_array *array) {
    int found = !key && index->keys.count == 1 ? 0 : spmx_names_find(&index->keys, key);
    return found < 0 ? refuse_key(index, key) : describe(index, index->tensors[found].entry, array);
}

static spmx_status find_array(spmx_catalog *catalog, const char *key, spmx_array *array) {
    spmx_safetensors_index *index = catalog->index;
    if (!index)
        SPMX_TRY(spmx_safetensors_read_index(&catalog->file, &index));
    catalog->index = index;
    return spmx_safetensors_locate(index, key, array);
}

static spmx_status open_safetensors(spmx_source *source) {
    spmx_array array = {0};
    if (source->mesh->rank == 0)
        SPMX_TRY(find_array(source->catalog, source->address.key, &array));
    return spmx_array_adopt(source, &array);
}

static bool holds_key(spmx_source *source) {
    spmx_safetensors_index *index = NULL;
    bool holds = spmx_safetensors_read_index(&source->file, &index) == SPMX_OK &&
                 spmx_names_find(&index->keys, source->address.key) >= 0;
    spmx_safetensors_release_index(index);
    return holds;
}

static void release_index(void *index) {
    spmx_safetensors_release_index(index);
}

static const char *element_name(spmx_dtype dtype) {
    int i = 0;
    while (!spmx_element_is(&(spmx_element){elements[i].kind, elements[i].size, false}, dtype))
        i++;
    return elements[i].name;
}

spmx_status spmx_safetensors_check_key(const char *key) {
    return strcmp(key, METADATA) != 0 ? SPMX_OK
                                      : spmx_fail(SPMX_INVALID, "safetensors reserves the key " METADATA);
}

static spmx_status add_entry(json_t *header, const spmx_safetensor *tensor) {
    const spmx_type *type = &tensor->type;
    SPMX_TRY(spmx_safetensors_check_key(tensor->key));
    return spmx_json_set(header, tensor->key,
                         json_pack("{ss so s[II]}", "dtype", element_name(type->dtype), "shape",
                                   spmx_json_from_sizes(type->shape, type->rank), "data_offsets",
                                   (json_int_t)tensor->offset, (json_int_t)tensor->offset + tensor->size));
}

/* The format allows no gaps, so the widest elements go first. */
static spmx_status add_entries(json_t *header, spmx_safetensor *tensors, int count) {
    int64_t end = 0;
    for (size_t size = sizeof(double); size; size /= 2)
        for (spmx_safetensor *tensor = tensors; tensor < tensors + count; tensor++)
            if (spmx_dtype_size(tensor->type.dtype) == size) {
                tensor->offset = end;
                end += tensor->size = spmx_product(tensor->type.shape, tensor->type.rank) * (int64_t)size;
                SPMX_TRY(add_entry(header, tensor));
            }
    return SPMX_OK;
}

spmx_status spmx_safetensors_lay_out(spmx_safetensor *tensors, int count, spmx_pool *pool,
                                     spmx_string *header) {
    json_t *entries = json_object();
    spmx_string text = {0};
    spmx_status status = add_entries(entries, tensors, count);
    if (status == SPMX_OK)
        status = spmx_json_print(entries, pool, &text);
    json_decref(entries);
    SPMX_TRY(status);
    int64_t length = (text.size + LENGTH_BYTES - 1) / LENGTH_BYTES * LENGTH_BYTES;
    char *bytes = NULL;
    SPMX_TRY(SPMX_POOL_NEW(pool, bytes, LENGTH_BYTES + length));
    memcpy(bytes, &length, LENGTH_BYTES);
    memcpy(memset(bytes + LENGTH_BYTES, ' ', (size_t)length), text.bytes, (size_t)text.size);
    *header = (spmx_string){bytes, LENGTH_BYTES + length};
    for (int i = 0; i < count; i++)
        tensors[i].offset += header->size;
    return SPMX_OK;
}

static spmx_status check_safetensors(const spmx_type *type) {
    if (type->dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "safetensors holds no strings; write .npy");
    return SPMX_OK;
}

static spmx_status write_members(const spmx_member *members, int count, spmx_sink *sink, spmx_pool *pool) {
    spmx_safetensor *tensors = NULL;
    spmx_string header;
    SPMX_TRY(SPMX_POOL_NEW(pool, tensors, count));
    for (int i = 0; i < count; i++)
        tensors[i] = (spmx_safetensor){.key = members[i].key, .type = members[i].tensor->type};
    SPMX_TRY(spmx_safetensors_lay_out(tensors, count, pool, &header));
    int64_t size = header.size, start = 0;
    for (int i = 0; i < count; i++)
        size += tensors[i].size;
    SPMX_TRY(spmx_sink_claim(sink, size, &start));
    if (members->tensor->mesh->rank == 0)
        SPMX_TRY(spmx_sink_write_at(sink, start, header.bytes, (size_t)header.size));
    for (int i = 0; i < count; i++) {
        spmx_element element = spmx_element_of(tensors[i].type.dtype);
        SPMX_TRY(spmx_array_write(members[i].tensor, &element, sink, start + tensors[i].offset, NULL));
    }
    return SPMX_OK;
}

static spmx_status write_safetensors(const spmx_member *members, int count, spmx_sink *sink) {
    spmx_pool pool = {0};
    spmx_status status = write_members(members, count, sink, &pool);
    spmx_pool_release(&pool);
    return status;
}

const spmx_format spmx_safetensors_format = {.name = ".safetensors",
                                             .has_keys = true,
                                             .holds_key = holds_key,
                                             .open = open_safetensors,
                                             .release_index = release_index,
                                             .load = spmx_array_load_adopted,
                                             .open_rows = spmx_array_open_adopted_rows,
                                             .check = check_safetensors,
                                             .write_members = write_safetensors,
                                             .writes_dense = true};
