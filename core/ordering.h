/* Which dimensions of a tensor are renumbered, and how. See mesh/order.h. */
#ifndef SPMX_CORE_ORDERING_H
#define SPMX_CORE_ORDERING_H

#include "spmx/types.h"

#include <string.h>

typedef struct spmx_order spmx_order;

/* A dimension that has the caller's numbering has NULL. */
typedef struct spmx_ordering {
    spmx_order *of[SPMX_MAX_RANK];
} spmx_ordering;

static inline bool spmx_same_ordering(const spmx_ordering *a, const spmx_ordering *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static inline bool spmx_is_reordered(const spmx_ordering *ordering) {
    return !spmx_same_ordering(ordering, &(spmx_ordering){0});
}

#endif
