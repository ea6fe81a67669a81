/* A hash table from 64-bit hashes to pointers. Several items may have one hash, so the caller checks each. */
#ifndef SPMX_CORE_INDEX_H
#define SPMX_CORE_INDEX_H

#include "core/memory.h"

/* Starts as all zeros. Its memory is that of the pool given to spmx_index_add. */
typedef struct spmx_index {
    struct spmx_index_entry *entries;
    int64_t count, capacity;
} spmx_index;

/* `item` is not NULL. */
spmx_status spmx_index_add(spmx_index *index, spmx_pool *pool, uint64_t hash, const void *item);
/* The next item that was added under `hash`, or NULL. `*cursor` starts as 0. */
void *spmx_index_next(const spmx_index *index, uint64_t hash, int64_t *cursor);

#endif
