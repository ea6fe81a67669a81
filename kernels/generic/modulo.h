/* Integer floormod. No vector unit divides integers, but below 2^50 doubles find these remainders exactly. */

/* Divisors, none of them 0. */
typedef struct divisors {
    vi64 value;
    vf64 real, inverse, offset;
    /* The rest only if one divisor serves all lanes. */
    bool large;          /* too large for the doubles to serve */
    uint64_t reciprocal; /* 2^64 over its magnitude, rounded down */
    vf64 fold;           /* 2^48 modulo it */
    vu64 base;           /* ROUNDERS, and a number that is -2^63 modulo it */
} divisors;

/* Adding this to a double below 2^51 rounds it to an integer, which then sits in the low bits of the sum. */
#define ROUNDERS (0x1.8p52 - (vf64){0})

INLINE vf64 plus_rounders(vi64 x) {
    return (vf64)((vu64)x + (vu64)ROUNDERS);
}

INLINE bool any_large(vi64 x) {
    return any((vu32)(((vu64)x + (1ULL << 50)) >> 51));
}

INLINE vf64 magnitudes(vf64 x) {
    return (vf64)((vu64)x & INT64_MAX);
}

INLINE divisors divisors_of(vi64 value) {
    vf64 real = plus_rounders(value) - ROUNDERS, inverse = 1 / real;
    return (divisors){value, real, inverse, .offset = 0.5 * magnitudes(inverse) - 0.5};
}

/* Takes x + ROUNDERS. The floor of x / d is the integer nearest to x / d + 1 / |2 d| - 1 / 2, which lies at
 * least 1 / |2 d| from a tie: more than all rounding errors together. */
INLINE vu64 real_floormod(vf64 shifted, const divisors *d) {
    vf64 quotient = fma_f64(shifted - ROUNDERS, d->inverse, d->offset) + ROUNDERS;
    return (vu64)fma_f64(ROUNDERS - quotient, d->real, shifted) - (vu64)ROUNDERS;
}

/* `reciprocal` may be 0, and then this divides. */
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

/* The upper half of `x` is reduced first, by any quotient that is nearly right. */
INLINE vu64 floormod_i64(vu64 x, vu64 by) {
    const divisors d = divisors_of((vi64)by);
    if (__builtin_expect(!VECTOR_FUSES || any_large((vi64)by), !VECTOR_FUSES))
        return slow_floormod(x, (vi64)by, 0);
    const vf64 high_unit = 0x1p84 + 0x1p63 - (vf64){0};
    vf64 high = (vf64)(x >> 32 ^ (vu64)high_unit) - high_unit,
         low = (vf64)((x & UINT32_MAX) | (vu64)ROUNDERS);
    return real_floormod(fma_f64(-trunc_f64(high * d.inverse), d.real, high) + low, &d);
}

INLINE divisors one_divisor(int64_t value) {
    const uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    divisors d = divisors_of(value - (vi64){0});
    d.large = magnitude >> 33;
    d.reciprocal = UINT64_MAX / magnitude;
    uint64_t fold = scalar_floormod(1LL << 48, value, d.reciprocal);
    d.fold = (double)(int64_t)fold - (vf64){0};
    d.base = (vu64)ROUNDERS + scalar_floormod(INT64_MIN, value, d.reciprocal) +
             (value < 0 ? fold - (UINT64_C(1) << 48) : 0);
    return d;
}

/* The top 16 bits of x + 2^63 are folded into the others. With the base, that makes a number below 2^50 which
 * has the remainder of `x` and the divisor's sign, so that truncating finds the floor of its quotient. */
INLINE vu64 floormod_by_i64(vu64 x, const divisors *d) {
    if (!VECTOR_FUSES || d->large)
        return slow_floormod(x, d->value, d->reciprocal);
    vf64 top = (vf64)(x >> 48 ^ ((vu64)ROUNDERS | 0x8000)) - ROUNDERS;
    vf64 shifted = fma_f64(top, d->fold, (vf64)((x & UINT64_MAX >> 16) + d->base));
    vf64 quotient = trunc_f64(fma_f64(shifted - ROUNDERS, d->inverse, 0.5 * magnitudes(d->inverse)));
    return (vu64)fma_f64(-quotient, d->real, shifted) - (vu64)ROUNDERS;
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
