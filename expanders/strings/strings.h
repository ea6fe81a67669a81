/* Cutting and hashing strings, for the ops that do either and for those that do both. */
#ifndef SPMX_EXPANDERS_STRINGS_STRINGS_H
#define SPMX_EXPANDERS_STRINGS_STRINGS_H

#include "expanders/sparse/sparse.h"
#include "kernels/hash_bucket.h"

#include <string.h>

/* What a node does to strings, as the parameters of a step. */
typedef struct spmx_string_recipe {
    uint64_t buckets, reciprocal; /* 0 if nothing is hashed */
    int64_t farmhash;
    int64_t separator_size; /* 0 if nothing is cut */
    char separator[];
} spmx_string_recipe;

/* From those of the attributes `sep`, `buckets` and `hash` that e->node has. */
spmx_status spmx_string_recipe_of(spmx_expansion *e, spmx_string_recipe **recipe, size_t *size);

/* Replaces strings by what the recipe of e->node makes of them, which has `type`. */
spmx_status spmx_emit_string_recipe(spmx_expansion *e, const spmx_type *type, spmx_value **value);

/* String `i` of `count`, for a loop that goes through them in order. */
static inline spmx_string spmx_string_in_turn(const spmx_string *strings, int64_t i, int64_t count) {
    enum { STRINGS_AHEAD = 128, BYTES_AHEAD = 48 };
    if (i + STRINGS_AHEAD < count) {
        __builtin_prefetch(&strings[i + STRINGS_AHEAD]);
        __builtin_prefetch(strings[i + BYTES_AHEAD].bytes);
    }
    return strings[i];
}

/* For a string that is not empty. */
static inline uint64_t spmx_bucket_of(const spmx_string_recipe *r, spmx_string s) {
    return spmx_hash_to_bucket(s, r->farmhash, r->buckets, r->reciprocal);
}

/* Takes the first piece that is not empty off `rest`; false if there is none. */
static inline bool spmx_next_piece(const spmx_string_recipe *r, spmx_string *rest, spmx_string *piece) {
    while (rest->size) {
        size_t size = (size_t)rest->size;
        const char *end = r->separator_size == 0 ? NULL
                          : r->separator_size == 1
                              ? memchr(rest->bytes, r->separator[0], size)
                              : memmem(rest->bytes, size, r->separator, (size_t)r->separator_size);
        *piece = (spmx_string){rest->bytes, end ? end - rest->bytes : rest->size};
        int64_t taken = end ? piece->size + r->separator_size : rest->size;
        *rest = (spmx_string){rest->bytes + taken, rest->size - taken};
        if (piece->size)
            return true;
    }
    return false;
}

#endif
