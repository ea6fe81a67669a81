/* What the writers of JSON share. */
#ifndef SPMX_IO_JSON_H
#define SPMX_IO_JSON_H

#include "core/memory.h"

#include <jansson.h>

/* Compact text from `pool`. `value` may be NULL, as Jansson gives when it runs out of memory; this then
 * fails. */
spmx_status spmx_json_print(const json_t *value, spmx_pool *pool, spmx_string *text);
/* Refuses text that is not UTF-8. */
spmx_status spmx_json_check_text(const char *text);
/* Adds `value`, or frees it if that fails. A NULL from Jansson, for either pointer, is such a failure. */
spmx_status spmx_json_set(json_t *object, const char *key, json_t *value);
spmx_status spmx_json_append(json_t *array, json_t *value);

json_t *spmx_json_from_sizes(const int64_t *sizes, int count);

#endif
