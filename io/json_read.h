/* Reads JSON in place, without building a tree: Jansson's tree can take eighty times the memory of its text.
 * This follows the brackets itself, and asks Jansson only about strings and numbers that are not plain. */
#ifndef SPMX_IO_JSON_READ_H
#define SPMX_IO_JSON_READ_H

#include "core/memory.h"

/* A value in a text that spmx_json_open has accepted. All zeros is a value that is missing. */
typedef struct spmx_json {
    const char *at, *end;
} spmx_json;

/* Refuses all but a well-formed object. `what` names the text in a message. */
spmx_status spmx_json_open(spmx_string text, const char *what, spmx_json *object);

bool spmx_json_is_object(spmx_json value);
bool spmx_json_is_array(spmx_json value);
/* Takes the first member off `rest`, which starts as an object; or with a NULL `key`, the first element off
 * an array. False if none is left. */
bool spmx_json_next(spmx_json *rest, spmx_json *key, spmx_json *value);
/* The members of an object or the elements of an array; 0 for anything else. */
int64_t spmx_json_count(spmx_json value);
/* The most entries of tensors or shards that a list of this length can hold, and a few more. Memory that is
 * taken for no more than these stays in proportion to the text. */
int64_t spmx_json_most_records(spmx_json list);
/* Missing unless `object` is one, and has the key just once. */
spmx_json spmx_json_get(spmx_json object, const char *key);

/* A key as a C string from `pool`. One that holds a NUL keeps its escapes. */
spmx_status spmx_json_name(spmx_json key, spmx_pool *pool, const char **name);
/* The same for a short string; empty for anything else. */
spmx_label spmx_json_word(spmx_json value);
/* Whether it is an integer that is not negative. */
bool spmx_json_to_size(spmx_json value, int64_t *size);
/* The length of an array of at most `most` such integers; -1 for anything else. */
int spmx_json_to_sizes(spmx_json array, int most, int64_t *sizes);

#endif
