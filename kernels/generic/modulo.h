/* Integer floormod. No vector unit divides integers, but below 2^50 doubles find these remainders exactly. */

/* Divisors, none of them 0. */
typedef struct divisors {
    vi64 value;
    vf64 real, inverse, offset;
    bool large; /* whether one is too large for the doubles to serve */
    /* Only if one divisor serves all lanes: 2^64 over its magnitude, rounded down. Otherwise 0. */
    uint64_t reciprocal;
} divisors;

/* Adding this to a double below 2^51 rounds it to an integer, which then sits in the low bits of the sum. */
#define ROUNDERS (0x1.8p52 - (vf64){0})

INLINE vf64 plus_rounders(vi64 x) {
    return (vf64)((vu64)x + (vu64)ROUNDERS);
}

INLINE bool any_large(vi64 x) {
    return any((vu32)(((vu64)x + (1ULL << 50)) >> 51));
}

INLINE divisors divisors_of(vi64 value) {
    vf64 real = plus_rounders(value) - ROUNDERS, inverse = 1 / real;
    return (divisors){value, real, inverse, 0.5 * (vf64)((vu64)inverse & INT64_MAX) - 0.5, any_large(value),
                      0};
}

INLINE divisors one_divisor(int64_t value) {
    divisors d = divisors_of(value - (vi64){0});
    d.reciprocal = UINT64_MAX / (value < 0 ? -(uint64_t)value : (uint64_t)value);
    return d;
}

/* Takes x + ROUNDERS. The floor of x / d is the integer nearest to x / d + 1 / |2 d| - 1 / 2, which lies at
 * least 1 / |2 d| from a tie: more than all rounding errors together. */
INLINE vu64 real_floormod(vf64 shifted, const divisors *d) {
    vf64 quotient = fma_f64(shifted - ROUNDERS, d->inverse, d->offset) + ROUNDERS;
    return (vu64)fma_f64(ROUNDERS - quotient, d->real, shifted) - (vu64)ROUNDERS;
}

INLINE uint64_t scalar_floormod(int64_t x, int64_t divisor, uint64_t reciprocal) {
    uint64_t top = (uint64_t)(x < 0 ? ~x : x), bottom = divisor < 0 ? -(uint64_t)divisor : (uint64_t)divisor;
    uint64_t r =
        reciprocal ? top - (uint64_t)((unsigned __int128)top * reciprocal >> 64) * bottom : top % bottom;
    r -= r >= bottom ? bottom : 0;
    r = x < 0 ? bottom - 1 - r : r;
    return divisor < 0 && r != 0 ? r - bottom : r;
}

OUTLINE vu64 slow_floormod(vu64 x, vi64 divisor, uint64_t reciprocal) {
    for (int i = 0; i < WORDS / 2; i++)
        x[i] = scalar_floormod((int64_t)x[i], divisor[i], reciprocal);
    return x;
}

/* The upper half of a large number is reduced first, by any quotient that is nearly right. */
INLINE vu64 floormod_by_i64(vu64 x, const divisors *d) {
    if (__builtin_expect(!VECTOR_FUSES || d->large, !VECTOR_FUSES))
        return slow_floormod(x, d->value, d->reciprocal);

    const vf64 high_unit = 0x1p84 + 0x1p63 - (vf64){0};
    vf64 high = (vf64)(x >> 32 ^ (vu64)high_unit) - high_unit,
         low = (vf64)((x & UINT32_MAX) | (vu64)ROUNDERS);
    return real_floormod(fma_f64(-trunc_f64(high * d->inverse), d->real, high) + low, d);
}

INLINE vu64 floormod_i64(vu64 a, vu64 b) {
    divisors d = divisors_of((vi64)b);
    return floormod_by_i64(a, &d);
}

/* The low or the high word of each 64-bit lane, with its sign. */
INLINE vi64 signed_word(vu32 x, bool high) {
    vu64 biased = (vu64)(x ^ 0x80000000U);
    return (vi64)(high ? biased >> 32 : biased & UINT32_MAX) - 0x80000000LL;
}

INLINE vu32 floormod_words(vu32 x, const divisors *low, const divisors *high) {
    return (vu32)((real_floormod(plus_rounders(signed_word(x, false)), low) & UINT32_MAX) |
                  real_floormod(plus_rounders(signed_word(x, true)), high) << 32);
}

INLINE vu32 floormod_by_i32(vu32 x, const divisors *d) {
    return floormod_words(x, d, d);
}

INLINE vu32 floormod_i32(vu32 a, vu32 b) {
    divisors low = divisors_of(signed_word(b, false)), high = divisors_of(signed_word(b, true));
    return floormod_words(a, &low, &high);
}
