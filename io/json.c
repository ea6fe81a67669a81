#include "io/json.h"

static spmx_status out_of_memory(void) {
    return spmx_fail(SPMX_NO_MEMORY, "not enough memory for a JSON text");
}

spmx_status spmx_json_print(const json_t *value, spmx_pool *pool, spmx_string *text) {
    char *bytes = NULL;
    size_t size = value ? json_dumpb(value, NULL, 0, JSON_COMPACT) : 0;
    SPMX_TRY(SPMX_POOL_NEW(pool, bytes, (int64_t)size));
    *text = (spmx_string){bytes, (int64_t)size};
    return size && json_dumpb(value, bytes, size, JSON_COMPACT) == size ? SPMX_OK : out_of_memory();
}

spmx_status spmx_json_check_text(const char *text) {
    json_t *string = json_string(text);
    bool valid = string;
    json_decref(string);
    return valid ? SPMX_OK : spmx_fail(SPMX_INVALID, "\"%s\" is not UTF-8", text);
}

spmx_status spmx_json_set(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0)
        return SPMX_OK;
    SPMX_TRY(spmx_json_check_text(key));
    return out_of_memory();
}

spmx_status spmx_json_append(json_t *array, json_t *value) {
    return json_array_append_new(array, value) == 0 ? SPMX_OK : out_of_memory();
}

json_t *spmx_json_from_sizes(const int64_t *sizes, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        if (json_array_append_new(array, json_integer(sizes[i])) != 0) {
            json_decref(array);
            return NULL;
        }
    return array;
}
