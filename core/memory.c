#include "core/memory.h"

#include "core/memory_counter.h"
#include "core/node_memory.h"
#include "core/type.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, SMALL_CHUNK = 16 << 10, LARGE_CHUNK = 16 << 20 };

static atomic_int_fast64_t in_use;
static _Thread_local spmx_memory_counter *open_counter;

static void hand_out(void *out, void *memory) {
    if (out)
        memcpy(out, &memory, sizeof memory);
}

static spmx_status refuse(double bytes) {
    return spmx_fail(SPMX_NO_MEMORY, "not enough memory: a rank needs %s on top of the %s it holds",
                     spmx_bytes_text(bytes).text, spmx_bytes_text((double)in_use).text);
}

static spmx_status count_bytes(int64_t count, size_t size, size_t *bytes) {
    if (count < 0 || __builtin_mul_overflow(count, size, bytes) || *bytes > INT64_MAX / 4)
        return refuse((double)count * (double)size);
    return SPMX_OK;
}

int64_t spmx_memory_in_use(void) {
    return open_counter ? open_counter->held : in_use;
}

spmx_memory_counter *spmx_memory_counter_switch(spmx_memory_counter *counter) {
    spmx_memory_counter *before = open_counter;
    open_counter = counter;
    return before;
}

/* Counts an allocation, or a release if `bytes` is negative. Returns the bytes that the node's other ranks
 * hold. Small amounts are left out of the node's shared count, and return 0. */
static int64_t count_in_use(int64_t bytes) {
    atomic_fetch_add_explicit(&in_use, bytes, memory_order_relaxed);
    if (open_counter) {
        open_counter->held += bytes;
        open_counter->peak = spmx_max(open_counter->peak, open_counter->held);
    }
    return llabs(bytes) >= HUGE_PAGE / 8 ? spmx_node_count(bytes) : 0;
}

spmx_status spmx_allocate(void *out, int64_t count, size_t size) {
    size_t bytes = 0;
    SPMX_TRY(count_bytes(count, size, &bytes));
    bool huge = bytes >= HUGE_PAGE;
    int64_t limit = open_counter && open_counter->limit ? open_counter->limit : spmx_memory_limit();
    void *memory = NULL;
    /* Linux overcommits: allocating too much would succeed, and the process would be killed when it uses the
     * memory. */
    if ((int64_t)bytes > limit - in_use ||
        posix_memalign(&memory, huge ? HUGE_PAGE : SPMX_ALIGNMENT, bytes ? bytes : 1) != 0)
        return refuse((double)bytes);
    int64_t others = count_in_use((int64_t)malloc_usable_size(memory));
    if (others && others + in_use > limit) {
        spmx_free(memory);
        return spmx_fail(
            SPMX_NO_MEMORY,
            "not enough memory: a rank needs %s, and the ranks of its node hold %s of the node's %s",
            spmx_bytes_text((double)bytes).text, spmx_bytes_text((double)(others + in_use)).text,
            spmx_bytes_text((double)spmx_memory_limit()).text);
    }
    if (huge)
        madvise(memory, bytes, MADV_HUGEPAGE);
    hand_out(out, memory);
    return SPMX_OK;
}

spmx_status spmx_allocate_zeros(void *out, int64_t count, size_t size) {
    void *memory = NULL;
    SPMX_TRY(spmx_allocate(&memory, count, size));
    hand_out(out, memset(memory, 0, (size_t)count * size));
    return SPMX_OK;
}

void spmx_free(void *memory) {
    count_in_use(-(int64_t)malloc_usable_size(memory));
    free(memory);
}

spmx_status spmx_buffer_reserve(spmx_buffer *buffer, void *out, int64_t count, size_t size) {
    size_t bytes = 0;
    SPMX_TRY(count_bytes(count, size, &bytes));
    if (!buffer->data || bytes > buffer->capacity) {
        /* A buffer that has grown once is likely to grow again, so leave a quarter to spare. */
        size_t capacity = buffer->data ? bytes + bytes / 4 : bytes;
        spmx_buffer_release(buffer);
        SPMX_TRY(spmx_allocate(&buffer->data, (int64_t)capacity, 1));
        buffer->capacity = capacity;
    }
    hand_out(out, buffer->data);
    return SPMX_OK;
}

spmx_status spmx_buffer_grow(spmx_buffer *buffer, void *out, int64_t count, size_t size) {
    size_t bytes = 0;
    SPMX_TRY(count_bytes(count, size, &bytes));
    if (!buffer->data || bytes > buffer->capacity) {
        spmx_buffer larger = {.capacity = bytes > 2 * buffer->capacity ? bytes : 2 * buffer->capacity};
        SPMX_TRY(spmx_allocate(&larger.data, (int64_t)larger.capacity, 1));
        if (buffer->data)
            memcpy(larger.data, buffer->data, buffer->capacity);
        spmx_free(buffer->data);
        *buffer = larger;
    }
    hand_out(out, buffer->data);
    return SPMX_OK;
}

void spmx_buffer_release(spmx_buffer *buffer) {
    spmx_free(buffer->data);
    *buffer = (spmx_buffer){0};
}

spmx_status spmx_scratch_take(spmx_scratch *scratch, void *out, int64_t count, size_t size) {
    spmx_buffer *stack = NULL;
    SPMX_TRY(SPMX_GROW(&scratch->stack, stack, scratch->used + 1));
    if (scratch->used == scratch->count)
        stack[scratch->count++] = (spmx_buffer){0};
    return spmx_buffer_reserve(&stack[scratch->used++], out, count, size);
}

void spmx_scratch_release(spmx_scratch *scratch) {
    for (int i = 0; i < scratch->count; i++)
        spmx_buffer_release((spmx_buffer *)scratch->stack.data + i);
    spmx_buffer_release(&scratch->stack);
    *scratch = (spmx_scratch){0};
}

struct spmx_pool_chunk {
    struct spmx_pool_chunk *next;
    size_t used, capacity;
    _Alignas(max_align_t) char bytes[];
};

static spmx_status carve(spmx_pool *pool, size_t bytes, size_t alignment, char **out) {
    struct spmx_pool_chunk **link = pool->current ? &pool->current : &pool->first;
    for (size_t last = SMALL_CHUNK / 2;; link = &(*link)->next) {
        if (!*link) {
            size_t capacity = (size_t)spmx_max((int64_t)bytes, spmx_min(2 * (int64_t)last, LARGE_CHUNK));
            SPMX_TRY(spmx_allocate(link, 1, sizeof **link + capacity));
            **link = (struct spmx_pool_chunk){.capacity = capacity};
        }
        struct spmx_pool_chunk *chunk = *link;
        size_t start = (chunk->used + alignment - 1) & ~(alignment - 1);
        if (start + bytes <= chunk->capacity) {
            chunk->used = start + bytes;
            pool->current = chunk;
            *out = chunk->bytes + start;
            return SPMX_OK;
        }
        last = chunk->capacity;
    }
}

spmx_status spmx_pool_take(spmx_pool *pool, void *out, int64_t count, size_t size) {
    size_t bytes = 0;
    char *memory = NULL;
    SPMX_TRY(count_bytes(count, size, &bytes));
    SPMX_TRY(carve(pool, bytes, _Alignof(max_align_t), &memory));
    hand_out(out, memset(memory, 0, bytes));
    return SPMX_OK;
}

spmx_status spmx_pool_copy(spmx_pool *pool, void *out, const void *bytes, size_t size) {
    char *copy = NULL;
    /* A type's alignment divides its size, so short texts need little padding. */
    size_t multiple = size | _Alignof(max_align_t);
    SPMX_TRY(carve(pool, size + 1, multiple & (0 - multiple), &copy));
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    hand_out(out, copy);
    return SPMX_OK;
}

spmx_status spmx_pool_extend(spmx_pool *pool, void *array, int64_t count, size_t size) {
    if (count & (count - 1))
        return SPMX_OK; /* Capacities are powers of two. */
    void *old = NULL, *larger = NULL;
    memcpy(&old, array, sizeof old);
    SPMX_TRY(spmx_pool_take(pool, &larger, count ? 2 * count : 1, size));
    if (count)
        memcpy(larger, old, (size_t)count * size);
    hand_out(array, larger);
    return SPMX_OK;
}

void spmx_pool_reset(spmx_pool *pool) {
    for (struct spmx_pool_chunk *chunk = pool->first; chunk; chunk = chunk->next)
        chunk->used = 0;
    pool->current = pool->first;
}

void spmx_pool_release(spmx_pool *pool) {
    while (pool->first) {
        struct spmx_pool_chunk *next = pool->first->next;
        spmx_free(pool->first);
        pool->first = next;
    }
    pool->current = NULL;
}
