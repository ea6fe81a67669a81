/* What the kernels of all dtypes share. */
#include "core/half.h"
#include "kernels/variants.h"

#include <math.h>
#include <stdlib.h>

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define QUOTE_EXPANDED(a) #a
#define QUOTE(a) QUOTE_EXPANDED(a)

enum reduction { SUM = SPMX_REDUCE_SUM, MIN = SPMX_REDUCE_MIN, MAX = SPMX_REDUCE_MAX };

enum {
    /* Rows picked from an array larger than this are prefetched. */
    CACHED_BYTES = 1 << 20,
    /* A result larger than this would leave the caches before it is read, so it bypasses them. */
    STREAMED_BYTES = 8 << 20,
    /* An operand larger than this comes from memory. */
    COLD_BYTES = 8 << 20,
    /* How far prefetching runs ahead. */
    AHEAD_BYTES = 4096,
    /* The same in an array that is read in order. */
    STREAM_AHEAD_BYTES = 2048
};

INLINE void prefetch_bytes(const void *from, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)from + at);
}

/* The same for a size that the compiler knows. */
INLINE void prefetch_vectors(const void *from, int vectors) {
    UNROLL
    for (int line = 0; line * CACHE_LINE < vectors * VECTOR_BYTES; line++)
        __builtin_prefetch((const char *)from + line * CACHE_LINE);
}

/* How many rows ahead to prefetch. */
INLINE int64_t rows_ahead(int64_t row_bytes) {
    return spmx_clamp(AHEAD_BYTES / spmx_max(row_bytes, 1), 4, 32);
}

INLINE vhalf load_halves(const uint16_t *from) {
    vhalf x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* The first 0 < count <= WORDS halves; the other lanes hold zeros. */
INLINE vhalf load_some_halves(const uint16_t *from, int64_t count) {
    static const uint16_t places[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vu32 pairs = load_words(from, (int)count / 2);
    vhalf x;
    memcpy(&x, &pairs, sizeof x);
    return x | ((vhalf)(load_halves(places) == (uint16_t)(count - 1)) & from[count - 1]);
}

/* `dtype` is f16 or bf16. */
INLINE vf32 widen_halves(spmx_dtype dtype, vhalf x) {
    return dtype == SPMX_F16 ? widen_f16(x) : (vf32)(widen_u16(x) << 16);
}

INLINE vhalf narrow_halves(spmx_dtype dtype, vf32 x) {
    if (dtype == SPMX_F16)
        return narrow_f16(x);
    vu32 bits = (vu32)x, nan = (vu32)(x != x);
    return narrow_u16(((nan & (bits | 0x400000)) | (~nan & (bits + 0x7fff + (bits >> 16 & 1)))) >> 16);
}

/* What follows the bytes of an 8-bit row, in every lane. */
typedef struct row_scale {
    vf32 step, least;
} row_scale;

INLINE row_scale load_scale(const void *from) {
    typedef float unaligned __attribute__((aligned(1), may_alias));
    const unaligned *numbers = from;
    return (row_scale){numbers[0] - (vf32){0}, numbers[1] - (vf32){0}};
}

/* Up to a vector of `count` > 0 elements of an 8-bit row; other lanes hold anything. Reading a few bytes too
 * many is safe, because the row's scale follows. */
INLINE vf32 load_levels(const uint8_t *from, int64_t count) {
    vbyte bytes = {0};
    if (count + SPMX_SCALE_BYTES >= WORDS)
        memcpy(&bytes, from, sizeof bytes);
    else
        memcpy(&bytes, from, sizeof bytes / 2);
    return __builtin_convertvector((vi32)widen_u8(bytes), vf32);
}

/* The numbers that those stand for. */
INLINE vf32 load_quantized(const uint8_t *from, int64_t count, row_scale scale) {
    return fma_f32(scale.step, load_levels(from, count), scale.least);
}
