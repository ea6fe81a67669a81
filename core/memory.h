/* All of spmx's memory. Everything is aligned to SPMX_ALIGNMENT, and a failure says how much was needed. */
#ifndef SPMX_CORE_MEMORY_H
#define SPMX_CORE_MEMORY_H

#include "core/status.h"

enum { SPMX_ALIGNMENT = 64 };

/* Each sets `*(T **)out` to `count` things of `size` bytes; it is never NULL after success. */
spmx_status spmx_allocate(void *out, int64_t count, size_t size);
spmx_status spmx_allocate_zeros(void *out, int64_t count, size_t size);
void spmx_free(void *memory);
#define SPMX_NEW(pointer, count) spmx_allocate_zeros(&(pointer), count, sizeof *(pointer))

/* Bytes that this process has allocated and not freed. */
int64_t spmx_memory_in_use(void);
/* Bytes that all processes of the job on this node may use together: the node's or its cgroup's. */
int64_t spmx_memory_limit(void);

/* Memory that only grows, so that steady steps allocate nothing. Starts as all zeros. */
typedef struct spmx_buffer {
    void *data;
    size_t capacity;
} spmx_buffer;

/* Both make room and set `*(T **)out`, if `out` is not NULL. Only `grow` keeps the contents. */
spmx_status spmx_buffer_reserve(spmx_buffer *buffer, void *out, int64_t count, size_t size);
spmx_status spmx_buffer_grow(spmx_buffer *buffer, void *out, int64_t count, size_t size);
void spmx_buffer_release(spmx_buffer *buffer);
#define SPMX_RESERVE(buffer, pointer, count) spmx_buffer_reserve(buffer, &(pointer), count, sizeof *(pointer))
#define SPMX_GROW(buffer, pointer, count) spmx_buffer_grow(buffer, &(pointer), count, sizeof *(pointer))

/* Temporary arrays: a stack of buffers, which the same requests fill again without allocating. Starts as all
 * zeros. Setting `used` back to an earlier value hands back what was taken since. */
typedef struct spmx_scratch {
    spmx_buffer stack;
    int used, count;
} spmx_scratch;

spmx_status spmx_scratch_take(spmx_scratch *scratch, void *out, int64_t count, size_t size);
void spmx_scratch_release(spmx_scratch *scratch);
#define SPMX_TAKE(scratch, pointer, count) spmx_scratch_take(scratch, &(pointer), count, sizeof *(pointer))

/* Many small things that die together. Starts as all zeros; what it hands out is zeroed and never moves. */
typedef struct spmx_pool {
    struct spmx_pool_chunk *first, *current;
} spmx_pool;

spmx_status spmx_pool_take(spmx_pool *pool, void *out, int64_t count, size_t size);
/* A copy of `size` bytes, with a NUL after them. It is aligned for any type of that size. */
spmx_status spmx_pool_copy(spmx_pool *pool, void *out, const void *bytes, size_t size);
/* Makes room for one more element in the array `*(T **)array` of `count`, which only this function sizes. */
spmx_status spmx_pool_extend(spmx_pool *pool, void *array, int64_t count, size_t size);
/* Forgets the contents and keeps the memory. */
void spmx_pool_reset(spmx_pool *pool);
void spmx_pool_release(spmx_pool *pool);
#define SPMX_POOL_NEW(pool, pointer, count) spmx_pool_take(pool, &(pointer), count, sizeof *(pointer))
#define SPMX_POOL_EXTEND(pool, array, count) spmx_pool_extend(pool, &(array), count, sizeof *(array))

#endif
