/* Stands in for the compiler's header, so that the x86 kernels run on any processor: SIMDe, and plain loops
 * for the instructions that its release 0.7.4 lacks or only approximates (fused and masked ones, and f16). */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include "core/half.h"

#include <math.h>
#include <stdlib.h>

typedef uint8_t __mmask8;
typedef uint16_t __mmask16;

#ifndef _MM_FROUND_NO_EXC
#define _MM_FROUND_NO_EXC SIMDE_MM_FROUND_NO_EXC
#endif

INLINE vf32 fused_f32(vf32 a, vf32 b, vf32 c) {
    for (int i = 0; i < WORDS; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

INLINE vf64 fused_f64(vf64 a, vf64 b, vf64 c) {
    for (int i = 0; i < WORDS / 2; i++)
        c[i] = fma(a[i], b[i], c[i]);
    return c;
}

INLINE void copy_masked(void *to, const void *from, unsigned mask) {
    for (size_t i = 0; i < WORDS; i++)
        if (mask >> i & 1)
            memcpy((char *)to + 4 * i, (const char *)from + 4 * i, 4);
}

INLINE vf32 load_masked(unsigned mask, const void *from) {
    vf32 x = {0};
    copy_masked(&x, from, mask);
    return x;
}

INLINE void store_masked(void *to, unsigned mask, vf32 x) {
    copy_masked(to, &x, mask);
}

INLINE void store_aligned(void *to, vu32 x) {
    if ((uintptr_t)to % sizeof x != 0)
        abort();
    memcpy(to, &x, sizeof x);
}

INLINE vf32 from_f16(vhalf x) {
    vf32 y = {0};
    for (int i = 0; i < WORDS; i++)
        y[i] = spmx_f16_widen(x[i]);
    return y;
}

INLINE vhalf to_f16(vf32 x) {
    vhalf y = {0};
    for (int i = 0; i < WORDS; i++)
        y[i] = spmx_f16_narrow(x[i]);
    return y;
}

#if VECTOR_BYTES == 32
#undef _mm256_fmadd_ps
#undef _mm256_fmadd_pd
#undef _mm256_maskload_ps
#undef _mm256_stream_si256
#undef _mm256_cvtph_ps
#undef _mm256_cvtps_ph
#define _mm256_fmadd_ps fused_f32
#define _mm256_fmadd_pd fused_f64
#define _mm256_maskload_ps(from, mask) load_masked(_mm256_movemask_ps((vf32)(mask)), from)
#define _mm256_stream_si256(to, x) store_aligned(to, (vu32)(x))
#define _mm256_cvtph_ps(x) from_f16((vhalf)(x))
#define _mm256_cvtps_ph(x, rounding) to_f16(x)
#else
#undef _mm512_fmadd_ps
#undef _mm512_fmadd_pd
#undef _mm512_maskz_loadu_ps
#undef _mm256_maskz_loadu_ps
#undef _mm512_zextps256_ps512
#undef _mm512_mask_storeu_ps
#undef _mm512_stream_si512
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepi32_epi16
#undef _mm512_shuffle_f32x4
#define _mm512_fmadd_ps fused_f32
#define _mm512_fmadd_pd fused_f64
#define _mm512_maskz_loadu_ps load_masked
#define _mm256_maskz_loadu_ps load_masked
#define _mm512_zextps256_ps512(x) (x)
#define _mm512_mask_storeu_ps store_masked
#define _mm512_stream_si512(to, x) store_aligned(to, (vu32)(x))
#define _mm512_cvtph_ps(x) from_f16((vhalf)(x))
#define _mm512_cvtps_ph(x, rounding) to_f16(x)
#define _mm512_cvtepu8_epi32(x) __builtin_convertvector((vbyte)(x), vu32)
#define _mm512_cvtepu16_epi32(x) __builtin_convertvector((vhalf)(x), vu32)
#define _mm512_cvtepi32_epi16(x) __builtin_convertvector((vu32)(x), vhalf)
#define _mm512_shuffle_f32x4 simde_mm512_shuffle_f32x4
#endif
