/* Vectors of AVX2, with FMA and F16C. */
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#define VECTOR_FUSES 1

#include "kernels/vector/types.h"

#include <immintrin.h>

INLINE vu32 load_words(const void *from, int words) {
    vi32 wanted = (vi32){0, 1, 2, 3, 4, 5, 6, 7} < words;
    return (vu32)_mm256_maskload_ps(from, (__m256i)wanted);
}

/* In pieces, because a masked store takes dozens of cycles on AMD's processors. */
INLINE void store_words(void *to, vu32 x, int words) {
    char *at = to;
    __m128i rest = _mm256_castsi256_si128((__m256i)x);
    if (words & 8)
        memcpy(at, &x, 32);
    if (words & 4) {
        memcpy(at, &rest, 16);
        rest = _mm256_extracti128_si256((__m256i)x, 1);
        at += 16;
    }
    if (words & 2) {
        memcpy(at, &rest, 8);
        rest = _mm_unpackhi_epi64(rest, rest);
        at += 8;
    }
    if (words & 1)
        memcpy(at, &rest, 4);
}

INLINE vu32 swap_words(vu32 x, int distance) {
    if (distance == 4)
        return (vu32)_mm256_permute2x128_si256((__m256i)x, (__m256i)x, 1);
    if (distance == 2)
        return (vu32)_mm256_shuffle_epi32((__m256i)x, 0x4e);
    return (vu32)_mm256_shuffle_epi32((__m256i)x, 0xb1);
}

INLINE void stream(void *to, vu32 x) {
    _mm256_stream_si256(to, (__m256i)x);
}
INLINE void finish_streams(void) {
    _mm_sfence();
}
INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c) {
    return _mm256_fmadd_ps(a, b, c);
}
INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c) {
    return _mm256_fmadd_pd(a, b, c);
}
INLINE vf32 sqrt_f32(vf32 x) {
    return _mm256_sqrt_ps(x);
}
INLINE vf64 sqrt_f64(vf64 x) {
    return _mm256_sqrt_pd(x);
}
INLINE vf32 greater_f32(vf32 a, vf32 b) {
    return _mm256_max_ps(a, b);
}
INLINE vf64 greater_f64(vf64 a, vf64 b) {
    return _mm256_max_pd(a, b);
}
INLINE vf32 lesser_f32(vf32 a, vf32 b) {
    return _mm256_min_ps(a, b);
}
INLINE vf64 lesser_f64(vf64 a, vf64 b) {
    return _mm256_min_pd(a, b);
}
INLINE vf32 trunc_f32(vf32 x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}
INLINE vf64 trunc_f64(vf64 x) {
    return _mm256_round_pd(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}
INLINE bool any(vu32 x) {
    return !_mm256_testz_si256((__m256i)x, (__m256i)x);
}
INLINE vu32 widen_u8(vbyte x) {
    return (vu32)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)x));
}
INLINE vu32 widen_u16(vhalf x) {
    return (vu32)_mm256_cvtepu16_epi32((__m128i)x);
}

INLINE vhalf narrow_u16(vu32 x) {
    return (vhalf)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                                   _mm256_extracti128_si256((__m256i)x, 1));
}

INLINE vf32 widen_f16(vhalf x) {
    return _mm256_cvtph_ps((__m128i)x);
}
INLINE vhalf narrow_f16(vf32 x) {
    return (vhalf)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}
