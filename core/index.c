#include "core/index.h"

#include <xxhash.h>

enum { FIRST_CAPACITY = 16 };

typedef struct spmx_index_entry {
    uint64_t hash;
    const void *item; /* NULL if the entry is free */
} entry;

/* Linear probing. The hash is mixed again, so that an address can serve as one. */
static entry *probe(const spmx_index *index, uint64_t hash, int64_t cursor) {
    return &index->entries[(XXH3_64bits(&hash, sizeof hash) + (uint64_t)cursor) &
                           (uint64_t)(index->capacity - 1)];
}

static void insert(spmx_index *index, entry added) {
    int64_t cursor = 0;
    while (probe(index, added.hash, cursor)->item)
        cursor++;
    *probe(index, added.hash, cursor) = added;
    index->count++;
}

spmx_status spmx_index_add(spmx_index *index, spmx_pool *pool, uint64_t hash, const void *item) {
    if (2 * index->count >= index->capacity) {
        spmx_index larger = {.capacity = index->capacity ? 2 * index->capacity : FIRST_CAPACITY};
        SPMX_TRY(SPMX_POOL_NEW(pool, larger.entries, larger.capacity));
        for (int64_t i = 0; i < index->capacity; i++)
            if (index->entries[i].item)
                insert(&larger, index->entries[i]);
        *index = larger;
    }
    insert(index, (entry){hash, item});
    return SPMX_OK;
}

void *spmx_index_next(const spmx_index *index, uint64_t hash, int64_t *cursor) {
    for (const entry *next; index->count && (next = probe(index, hash, (*cursor)++))->item;)
        if (next->hash == hash)
            return (void *)next->item;
    return NULL;
}
