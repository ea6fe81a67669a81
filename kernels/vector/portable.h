/* Vectors without intrinsics, for any processor. */
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#define VECTOR_FUSES 0

#include "core/half.h"
#include "kernels/vector/types.h"

#include "kernels/vector/four_words.h"

#include <math.h>

/* a * b + c */
INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c) {
    return a * b + c;
}
INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c) {
    return a * b + c;
}

INLINE vf32 sqrt_f32(vf32 x) {
    return (vf32){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}
INLINE vf64 sqrt_f64(vf64 x) {
    return (vf64){sqrt(x[0]), sqrt(x[1])};
}

/* a > b ? a : b. NaN in `b` is kept; with NaN in `a` alone the result is either. */
INLINE vf32 greater_f32(vf32 a, vf32 b) {
    return (vf32)(((a > b) & (vi32)a) | (~(a > b) & (vi32)b));
}
INLINE vf64 greater_f64(vf64 a, vf64 b) {
    return (vf64)(((a > b) & (vi64)a) | (~(a > b) & (vi64)b));
}

/* a < b ? a : b, with NaN as above. */
INLINE vf32 lesser_f32(vf32 a, vf32 b) {
    return (vf32)(((a < b) & (vi32)a) | (~(a < b) & (vi32)b));
}
INLINE vf64 lesser_f64(vf64 a, vf64 b) {
    return (vf64)(((a < b) & (vi64)a) | (~(a < b) & (vi64)b));
}

/* Rounds toward zero. */
INLINE vf32 trunc_f32(vf32 x) {
    return (vf32){truncf(x[0]), truncf(x[1]), truncf(x[2]), truncf(x[3])};
}
INLINE vf64 trunc_f64(vf64 x) {
    return (vf64){trunc(x[0]), trunc(x[1])};
}

/* Whether any bit is set. */
INLINE bool any(vu32 x) {
    return (((vu64)x)[0] | ((vu64)x)[1]) != 0;
}

INLINE vu32 widen_u8(vbyte x) {
    return __builtin_convertvector(x, vu32);
}
INLINE vu32 widen_u16(vhalf x) {
    return __builtin_convertvector(x, vu32);
}
/* For lanes below 2^16. */
INLINE vhalf narrow_u16(vu32 x) {
    return __builtin_convertvector(x, vhalf);
}

INLINE vf32 widen_f16(vhalf x) {
    return (vf32){spmx_f16_widen(x[0]), spmx_f16_widen(x[1]), spmx_f16_widen(x[2]), spmx_f16_widen(x[3])};
}

INLINE vhalf narrow_f16(vf32 x) {
    return (vhalf){spmx_f16_narrow(x[0]), spmx_f16_narrow(x[1]), spmx_f16_narrow(x[2]),
                   spmx_f16_narrow(x[3])};
}
