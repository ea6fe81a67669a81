#include "io/checkpoint/manifest.h"

#include "io/json.h"
#include "io/json_read.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define FORMAT "spmx-checkpoint"
/* The text ends with its own checksum, which covers all that comes before the digits. */
#define SEAL_START ",\"xxh3\":\""
#define SEAL_END "\"}\n"
enum { FORMAT_VERSION = 1, HEX_DIGITS = 16, SEAL_BYTES = HEX_DIGITS + sizeof SEAL_END - 1 };

void spmx_contents_release(spmx_contents *contents) {
    spmx_names_release(&contents->names);
    spmx_pool_release(&contents->pool);
    *contents = (spmx_contents){0};
}

const spmx_saved_tensor *spmx_contents_find(const spmx_contents *contents, const char *name) {
    int index = spmx_names_find(&contents->names, name);
    return index < 0 ? NULL : &contents->tensors[index];
}

spmx_box spmx_saved_cell(const spmx_saved_tensor *tensor, const int64_t *place) {
    spmx_box cell = {.rank = tensor->type.rank};
    for (int d = 0; d < cell.rank; d++) {
        cell.offset[d] = tensor->cuts[d][place[d]];
        cell.extent[d] = tensor->cuts[d][place[d] + 1] - cell.offset[d];
    }
    return cell;
}

static json_t *hex(uint64_t number) {
    return json_sprintf("%016" PRIx64, number);
}

static spmx_status add_tensor(json_t *tensors, const spmx_saved_tensor *tensor) {
    const spmx_type *type = &tensor->type;
    json_t *entry = json_pack("{ss so s[] so}", "dtype", spmx_dtype_name(type->dtype), "shape",
                              spmx_json_from_sizes(type->shape, type->rank), "cuts", "shards",
                              spmx_json_from_sizes(tensor->shards, (int)spmx_box_count(&tensor->grid)));
    SPMX_TRY(spmx_json_set(tensors, tensor->name, entry));
    for (int d = 0; d < type->rank; d++)
        SPMX_TRY(spmx_json_append(json_object_get(entry, "cuts"),
                                  spmx_json_from_sizes(tensor->cuts[d], (int)tensor->grid.extent[d] + 1)));
    return SPMX_OK;
}

static spmx_status add_lists(json_t *root, const spmx_contents *contents) {
    for (const spmx_shard *shard = contents->shards; shard < contents->shards + contents->shard_count;
         shard++)
        SPMX_TRY(spmx_json_append(json_object_get(root, "shards"),
                                  json_pack("{sI sI so}", "number", (json_int_t)shard->number, "bytes",
                                            (json_int_t)shard->bytes, "xxh3", hex(shard->checksum))));
    for (int64_t t = 0; t < contents->tensor_count; t++)
        SPMX_TRY(add_tensor(json_object_get(root, "tensors"), &contents->tensors[t]));
    return SPMX_OK;
}

static void make_seal(const char *text, size_t size, char seal[SEAL_BYTES + 1]) {
    snprintf(seal, SEAL_BYTES + 1, "%016" PRIx64 SEAL_END, (uint64_t)XXH3_64bits(text, size));
}

spmx_status spmx_contents_print(spmx_contents *contents, spmx_string *text) {
    json_t *root = json_pack("{ss si so sI s[] s{}}", "format", FORMAT, "version", FORMAT_VERSION, "id",
                             hex(contents->id), "step", (json_int_t)contents->step, "shards", "tensors");
    spmx_string plain = {0};
    spmx_status status = add_lists(root, contents);
    if (status == SPMX_OK)
        status = spmx_json_print(root, &contents->pool, &plain);
    json_decref(root);
    SPMX_TRY(status);
    char *sealed = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&contents->pool, sealed, plain.size + (int64_t)sizeof SEAL_START + SEAL_BYTES));
    char *seal = stpcpy(mempcpy(sealed, plain.bytes, (size_t)plain.size - 1), SEAL_START);
    make_seal(sealed, (size_t)(seal - sealed), seal);
    *text = (spmx_string){sealed, seal + SEAL_BYTES - sealed};
    if (text->size > SPMX_LONGEST_CONTENTS)
        return spmx_fail(SPMX_UNSUPPORTED, "the manifest would pass the limit of %s",
                         spmx_bytes_text(SPMX_LONGEST_CONTENTS).text);
    return SPMX_OK;
}

static spmx_status refuse(const char *field) {
    return spmx_fail(SPMX_INVALID, "the manifest is damaged: \"%s\" is missing or wrong", field);
}

static spmx_status get_count(spmx_json object, const char *field, int64_t *count) {
    return spmx_json_to_size(spmx_json_get(object, field), count) ? SPMX_OK : refuse(field);
}

static spmx_status get_hex(spmx_json object, const char *field, uint64_t *number) {
    spmx_label digits = spmx_json_word(spmx_json_get(object, field));
    if (strspn(digits.text, "0123456789abcdef") != HEX_DIGITS || digits.text[HEX_DIGITS])
        return refuse(field);
    *number = strtoull(digits.text, NULL, 16);
    return SPMX_OK;
}

static spmx_status get_sizes(spmx_json array, const char *field, spmx_pool *pool, int64_t **sizes,
                             int64_t *count) {
    SPMX_TRY(SPMX_POOL_NEW(pool, *sizes, spmx_json_count(array)));
    *count = spmx_json_to_sizes(array, INT32_MAX, *sizes);
    return *count < 0 ? refuse(field) : SPMX_OK;
}

static spmx_status parse_cuts(spmx_json all, spmx_pool *pool, spmx_saved_tensor *tensor) {
    tensor->grid.rank = tensor->type.rank;
    if (!spmx_json_is_array(all) || spmx_json_count(all) != tensor->type.rank)
        return refuse("cuts");
    spmx_json list;
    for (int d = 0; spmx_json_next(&all, NULL, &list); d++) {
        int64_t count = 0;
        SPMX_TRY(get_sizes(list, "cuts", pool, &tensor->cuts[d], &count));
        const int64_t *cuts = tensor->cuts[d];
        bool rising = count > 0 && cuts[0] == 0 && cuts[count - 1] == tensor->type.shape[d];
        for (int64_t i = 1; i < count; i++)
            rising &= cuts[i] > cuts[i - 1];
        if (!rising)
            return refuse("cuts");
        tensor->grid.extent[d] = count - 1;
    }
    return SPMX_OK;
}

static spmx_status parse_tensor(spmx_json entry, spmx_contents *contents, spmx_saved_tensor *tensor) {
    spmx_type *type = &tensor->type;
    int64_t cells = 0;
    if (!spmx_dtype_parse(spmx_json_word(spmx_json_get(entry, "dtype")).text, &type->dtype) ||
        type->dtype == SPMX_STR)
        return refuse("dtype");
    if ((type->rank = spmx_json_to_sizes(spmx_json_get(entry, "shape"), SPMX_MAX_RANK, type->shape)) < 0)
        return refuse("shape");
    SPMX_TRY(parse_cuts(spmx_json_get(entry, "cuts"), &contents->pool, tensor));
    SPMX_TRY(get_sizes(spmx_json_get(entry, "shards"), "shards", &contents->pool, &tensor->shards, &cells));
    bool known = cells == spmx_box_count(&tensor->grid);
    for (int64_t cell = 0; cell < cells; cell++)
        known &= tensor->shards[cell] < contents->shard_count;
    return known ? SPMX_OK : refuse("shards");
}

static spmx_status parse_tensors(spmx_json tensors, spmx_contents *contents) {
    int64_t count = spmx_json_count(tensors);
    if (!spmx_json_is_object(tensors) || count > spmx_json_most_records(tensors))
        return refuse("tensors");
    SPMX_TRY(SPMX_POOL_NEW(&contents->pool, contents->tensors, count));
    SPMX_TRY(spmx_names_reserve(&contents->names, (int)count));
    for (spmx_json name, entry; spmx_json_next(&tensors, &name, &entry); contents->tensor_count++) {
        spmx_saved_tensor *tensor = &contents->tensors[contents->tensor_count];
        SPMX_TRY(spmx_json_name(name, &contents->pool, &tensor->name));
        if (!spmx_names_add(&contents->names, tensor->name, (int)contents->tensor_count))
            return refuse("tensors");
        SPMX_TRY(spmx_fail_at(parse_tensor(entry, contents, tensor), "%s", tensor->name));
    }
    return SPMX_OK;
}

static spmx_status parse_shards(spmx_json shards, spmx_contents *contents) {
    contents->shard_count = spmx_json_count(shards);
    if (!spmx_json_is_array(shards) || contents->shard_count > spmx_json_most_records(shards))
        return refuse("shards");
    SPMX_TRY(SPMX_POOL_NEW(&contents->pool, contents->shards, contents->shard_count));
    spmx_json entry;
    for (spmx_shard *shard = contents->shards; spmx_json_next(&shards, NULL, &entry); shard++) {
        SPMX_TRY(get_count(entry, "number", &shard->number));
        SPMX_TRY(get_count(entry, "bytes", &shard->bytes));
        SPMX_TRY(get_hex(entry, "xxh3", &shard->checksum));
    }
    return SPMX_OK;
}

/* The version comes first: a later format may be sealed in another way. */
static spmx_status check_version_and_seal(spmx_json root, spmx_string text) {
    int64_t version = 0;
    char seal[SEAL_BYTES + 1];
    if (strcmp(spmx_json_word(spmx_json_get(root, "format")).text, FORMAT) != 0)
        return spmx_fail(SPMX_INVALID, "the manifest is damaged, or is not that of an spmx checkpoint");
    SPMX_TRY(get_count(root, "version", &version));
    if (version != FORMAT_VERSION)
        return spmx_fail(SPMX_UNSUPPORTED,
                         "the manifest has format version %" PRId64 ", and this spmx reads only "
                         "version %d",
                         version, FORMAT_VERSION);
    size_t covered = (size_t)text.size - SEAL_BYTES; /* the two fields above are longer than a seal */
    make_seal(text.bytes, covered, seal);
    if (memcmp(seal, text.bytes + covered, SEAL_BYTES) != 0)
        return spmx_fail(SPMX_INVALID, "the manifest is damaged: its checksum is wrong");
    return SPMX_OK;
}

spmx_status spmx_contents_parse(spmx_string text, spmx_contents *contents) {
    spmx_json root;
    SPMX_TRY(spmx_json_open(text, "the manifest", &root));
    SPMX_TRY(check_version_and_seal(root, text));
    SPMX_TRY(get_hex(root, "id", &contents->id));
    SPMX_TRY(get_count(root, "step", &contents->step));
    SPMX_TRY(parse_shards(spmx_json_get(root, "shards"), contents));
    return parse_tensors(spmx_json_get(root, "tensors"), contents);
}
