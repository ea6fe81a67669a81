/* io/json_read.c accepts the objects that Jansson does, and finds the same in them. Each is also read as the
 * manifest of a checkpoint, with its checksum put right. */
#include "io/checkpoint/manifest.h"
#include "io/json_read.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { CHECKSUM_DIGITS = 16, AFTER_CHECKSUM = sizeof "\"}\n" - 1 };

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "%s; last message: %s\n", what, spmx_error_message());
    abort();
}

static void compare(spmx_json value, const json_t *tree, spmx_pool *pool) {
    bool is_object = spmx_json_is_object(value);
    int64_t size = 0, count = 0;
    require(is_object == json_is_object(tree) && spmx_json_is_array(value) == json_is_array(tree),
            "a value is of another kind");
    bool is_size = json_is_integer(tree) && json_integer_value(tree) >= 0;
    require(spmx_json_to_size(value, &size) == is_size && (!is_size || size == json_integer_value(tree)),
            "a number differs");
    if (!is_object && !spmx_json_is_array(value)) {
        spmx_label word = spmx_json_word(value);
        require(!*word.text || strlen(json_string_value(tree)) != json_string_length(tree) ||
                    strcmp(word.text, json_string_value(tree)) == 0,
                "a string differs");
        return;
    }
    spmx_json key, item;
    for (spmx_json rest = value; spmx_json_next(&rest, is_object ? &key : NULL, &item); count++) {
        const char *name = NULL;
        require(!is_object || spmx_json_name(key, pool, &name) == SPMX_OK, "a key cannot be read");
        const json_t *branch = is_object ? json_object_get(tree, name) : json_array_get(tree, (size_t)count);
        require(branch != NULL, "an item is not in Jansson's tree");
        compare(item, branch, pool);
    }
    require(count == spmx_json_count(value) &&
                (size_t)count == json_object_size(tree) + json_array_size(tree),
            "an item is missing");
}

/* Jansson alone refuses repeated keys and keys with a NUL, counts depth differently, and skips a stray NUL.
 */
static bool can_judge(spmx_string text, const json_t *tree, const json_error_t *error) {
    enum json_error_code code = tree ? json_error_unknown : json_error_code(error);
    return code != json_error_duplicate_key && code != json_error_null_byte_in_key &&
           code != json_error_stack_overflow && !memchr(text.bytes, 0, (size_t)text.size);
}

static void read_as_json(spmx_string text) {
    json_error_t error;
    json_t *tree = json_loadb(text.bytes, (size_t)text.size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    spmx_json root;
    spmx_pool pool = {0};
    bool accepted = spmx_json_open(text, "the text", &root) == SPMX_OK;
    if (can_judge(text, tree, &error)) {
        require(accepted == json_is_object(tree), "only one of the two accepts the text");
        if (accepted)
            compare(root, tree, &pool);
    }
    spmx_pool_release(&pool);
    json_decref(tree);
}

static void read_as_manifest(char *text, size_t size) {
    spmx_contents contents = {0};
    if (size >= CHECKSUM_DIGITS + AFTER_CHECKSUM) {
        char digits[CHECKSUM_DIGITS + 1];
        size_t covered = size - CHECKSUM_DIGITS - AFTER_CHECKSUM;
        snprintf(digits, sizeof digits, "%016" PRIx64, (uint64_t)XXH3_64bits(text, covered));
        memcpy(text + covered, digits, CHECKSUM_DIGITS);
    }
    require(spmx_contents_parse((spmx_string){text, (int64_t)size}, &contents) != SPMX_NO_MEMORY,
            "a small manifest asks for much memory");
    spmx_contents_release(&contents);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *copy = malloc(size ? size : 1);
    require(copy != NULL, "no memory");
    read_as_json((spmx_string){(const char *)data, (int64_t)size});
    read_as_manifest(memcpy(copy, data, size), size);
    free(copy);
    return 0;
}
