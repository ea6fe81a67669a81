/* Vectors of AVX-512 F, BW, DQ and VL. */
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define VECTOR_FUSES 1

#include "kernels/vector/types.h"

#include <immintrin.h>

enum { TOWARD_ZERO = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC };

INLINE __mmask16 first_words(int words) {
    return (__mmask16)((1U << words) - 1);
}

INLINE vu32 load_words(const void *from, int words) {
    return (vu32)_mm512_maskz_loadu_ps(first_words(words), from);
}

/* For up to half a vector. A masked load waits for every cache line that its whole vector would cover. */
#define VECTOR_LOADS_FEW 1
INLINE vu32 load_few_words(const void *from, int words) {
    return (vu32)_mm512_zextps256_ps512(_mm256_maskz_loadu_ps((__mmask8)first_words(words), from));
}

INLINE void store_words(void *to, vu32 x, int words) {
    _mm512_mask_storeu_ps(to, first_words(words), (vf32)x);
}

INLINE vu32 swap_words(vu32 x, int distance) {
    vf32 y = (vf32)x;
    if (distance == 8)
        return (vu32)_mm512_shuffle_f32x4(y, y, 0x4e);
    if (distance == 4)
        return (vu32)_mm512_shuffle_f32x4(y, y, 0xb1);
    if (distance == 2)
        return (vu32)_mm512_shuffle_ps(y, y, 0x4e);
    return (vu32)_mm512_shuffle_ps(y, y, 0xb1);
}

INLINE void stream(void *to, vu32 x) {
    _mm512_stream_si512(to, (__m512i)x);
}
INLINE void finish_streams(void) {
    _mm_sfence();
}
INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c) {
    return _mm512_fmadd_ps(a, b, c);
}
INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c) {
    return _mm512_fmadd_pd(a, b, c);
}
INLINE vf32 sqrt_f32(vf32 x) {
    return _mm512_sqrt_ps(x);
}
INLINE vf64 sqrt_f64(vf64 x) {
    return _mm512_sqrt_pd(x);
}
INLINE vf32 greater_f32(vf32 a, vf32 b) {
    return _mm512_max_ps(a, b);
}
INLINE vf64 greater_f64(vf64 a, vf64 b) {
    return _mm512_max_pd(a, b);
}
INLINE vf32 lesser_f32(vf32 a, vf32 b) {
    return _mm512_min_ps(a, b);
}
INLINE vf64 lesser_f64(vf64 a, vf64 b) {
    return _mm512_min_pd(a, b);
}
INLINE vf32 trunc_f32(vf32 x) {
    return _mm512_roundscale_ps(x, TOWARD_ZERO);
}
INLINE vf64 trunc_f64(vf64 x) {
    return _mm512_roundscale_pd(x, TOWARD_ZERO);
}
INLINE bool any(vu32 x) {
    return _mm512_test_epi32_mask((__m512i)x, (__m512i)x) != 0;
}
INLINE vu32 widen_u8(vbyte x) {
    return (vu32)_mm512_cvtepu8_epi32((__m128i)x);
}
INLINE vu32 widen_u16(vhalf x) {
    return (vu32)_mm512_cvtepu16_epi32((__m256i)x);
}
INLINE vhalf narrow_u16(vu32 x) {
    return (vhalf)_mm512_cvtepi32_epi16((__m512i)x);
}
INLINE vf32 widen_f16(vhalf x) {
    return _mm512_cvtph_ps((__m256i)x);
}
INLINE vhalf narrow_f16(vf32 x) {
    return (vhalf)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
}
