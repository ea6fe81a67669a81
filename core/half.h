/* f16 and bf16, one number at a time. Narrowing rounds to nearest even and keeps NaN. */
#ifndef SPMX_CORE_HALF_H
#define SPMX_CORE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t spmx_f32_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float spmx_f32_from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float spmx_bf16_widen(uint16_t half) {
    return spmx_f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t spmx_bf16_narrow(float x) {
    uint32_t bits = spmx_f32_bits(x);
    if (x != x)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float spmx_f16_widen(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = half & 0x7fffU;
    if (rest >= 0x7c00)
        return spmx_f32_from_bits(sign | 0x7f800000 | rest << 13);
    if (rest < 0x400)
        return spmx_f32_from_bits(sign | spmx_f32_bits((float)rest * 0x1p-24F));
    return spmx_f32_from_bits(sign | ((rest << 13) + ((127U - 15) << 23)));
}

static inline uint16_t spmx_f16_narrow(float x) {
    uint32_t sign = spmx_f32_bits(x) >> 16 & 0x8000, rest = spmx_f32_bits(x) & 0x7fffffff;
    float size = spmx_f32_from_bits(rest);
    if (x != x)
        return (uint16_t)(sign | 0x7e00 | (rest >> 13 & 0x3ff));
    if (size >= 65520)
        return (uint16_t)(sign | 0x7c00);
    if (size <
        0x1p-14F) /* Floats near 0.5 are spaced like f16's subnormals, so adding 0.5 does the rounding. */
        return (uint16_t)(sign | (spmx_f32_bits(size + 0.5F) - spmx_f32_bits(0.5F)));
    return (uint16_t)(sign | (rest - ((127U - 15) << 23) + 0xfff + (rest >> 13 & 1)) >> 13);
}

/* Rounds to odd: an inexact result gets its last bit set. Narrowing that float further then gives the same as
 * rounding `x` directly, with no error from rounding twice. */
static inline float spmx_f64_round_to_odd(double x) {
    float near = (float)x;
    if ((double)near == x || x != x)
        return near;
    uint32_t overshoot = x > 0 ? (double)near > x : (double)near < x;
    return spmx_f32_from_bits((spmx_f32_bits(near) - overshoot) | 1);
}

#endif
