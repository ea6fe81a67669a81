/* Callers' structs that start with `struct_size`. */
#ifndef SPMX_CORE_OPTIONS_H
#define SPMX_CORE_OPTIONS_H

#include "core/status.h"

/* Copies a caller's struct, or NULL, of any release's size over the zeroed `options`. Refuses one that sets
 * members which this release does not know. */
spmx_status spmx_read_options(void *options, size_t size, const void *given);

#endif
