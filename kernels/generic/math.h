/* Template: exp, log and sigmoid of a vector of floats. docs/kernels.md gives their errors. */

#if BITS == 32
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define EXP_LOW (-104.0F)     /* exp rounds to 0 here */
#define EXP_HIGH 89.0F        /* and overflows here */
#define LN2_HIGH 0x1.62e4p-1F /* short enough for its product with any exponent to be exact */
#define LN2_LOW 0x1.7f7d1cp-20F
#define LOG_TERMS 4
/* The minimax polynomial for the relative error of exp on [-ln(2) / 2, ln(2) / 2], highest power first. */
static const T F(exp_terms)[] = {
    0x1.6a21acp-10F, 0x1.123b6ap-7F, 0x1.5558fap-5F, 0x1.55549p-3F, 0x1.fffffcp-2F, 1, 1};
#else
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define EXP_LOW (-746.0)
#define EXP_HIGH 710.0
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define LOG_TERMS 10
static const T F(exp_terms)[] = {
    1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040,
    1.0 / 720,        1.0 / 120,       1.0 / 24,       1.0 / 6,       0.5,          1,           1};
#endif

/* Adding this to a small number rounds it to an integer, which then sits in the low bits of the sum. */
#define ROUNDER ((T)((S)3 << (FRACTION_BITS - 1)))

INLINE V F(magnitude)(V x) {
    return (V)((VU)x << 1 >> 1);
}

INLINE V F(with_sign_of)(V magnitude, V x) {
    return (V)((VU)magnitude | ((VU)x & (VU)F(splat)(-0.0F)));
}

/* Splits exp(x) into 2^n and a factor near 1. Returns the factor times `scale`; n + offset is in the low bits
 * of `exponent`. */
INLINE V F(exp_split)(V x, T scale, int offset, VU *exponent) {
    V rounded = F(fma)(x, F(splat)((T)1.4426950408889634), F(splat)(ROUNDER + (T)offset));
    V n = rounded - (ROUNDER + (T)offset);
    V r = F(fma)(n, F(splat)(-LN2_LOW), F(fma)(n, F(splat)(-LN2_HIGH), x));
    V factor = F(splat)(F(exp_terms)[0] * scale);
    UNROLL
    for (size_t i = 1; i < sizeof F(exp_terms) / sizeof(T); i++)
        factor = F(fma)(factor, r, F(splat)(F(exp_terms)[i] * scale));
    *exponent = (VU)rounded;
    return factor;
}

/* For x <= 0 or NaN. Moving 2^64 from one factor to the other keeps both normal when the result is not. */
INLINE V F(exp_nonpositive)(V x) {
    VU exponent;
    V factor = F(exp_split)(F(greater)(F(splat)(EXP_LOW), x), 0x1p-64F, EXPONENT_BIAS + 64, &exponent);
    return factor * (V)(exponent << FRACTION_BITS);
}

/* 2^n is applied in two halves, since it need not be a float itself. */
INLINE V F(exp)(V x) {
    VU exponent;
    x = F(greater)(F(splat)(EXP_LOW), F(select)(x > EXP_HIGH, F(splat)(EXP_HIGH), x));
    V factor = F(exp_split)(x, 1, 2 * EXPONENT_BIAS, &exponent);
    VU half = exponent >> 1;
    return factor * (V)(half << FRACTION_BITS) * (V)((exponent - half) << FRACTION_BITS);
}

INLINE V F(sigmoid)(V x) {
    V small = F(exp_nonpositive)((V)((VU)x | (VU)F(splat)(-0.0F)));
    return F(greater)((V)((x >= 0) & (VI)F(splat)(1)), small) / (1 + small);
}

/* With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) is 2 atanh(s). Its series is arranged as f less a
 * small correction, so that the rounding of s hardly counts. */
INLINE V F(log)(V x) {
    const VU root_half = (VU)F(splat)((T)0.70710678118654752);
    VI tiny = x < 0x1p-64F;
    VU bits = (VU)F(select)(tiny, x * 0x1p64F, x) + ((VU)F(splat)(1) - root_half);
    V n = (V)((bits >> FRACTION_BITS) + (VU)F(splat)(ROUNDER) - ((VU)tiny & 64)) - (ROUNDER + EXPONENT_BIAS);
    V f = (V)((bits & (((S)1 << FRACTION_BITS) - 1)) + root_half) - 1;
    V s = f / (2 + f), square = s * s, half_f_squared = 0.5F * f * f;
    V series = F(splat)((T)2 / (2 * LOG_TERMS + 1));
    UNROLL
    for (int i = LOG_TERMS - 1; i > 0; i--)
        series = F(fma)(series, square, F(splat)((T)2 / (T)(2 * i + 1)));
    V correction = half_f_squared - F(fma)(s, F(fma)(series, square, half_f_squared), n * LN2_LOW);
    V y = F(fma)(n, F(splat)(LN2_HIGH), f - correction);
    V special = F(select)(x == 0, F(splat)(-INFINITY), F(select)(x < 0, F(splat)(NAN), x));
    return F(select)((x > 0) & (x < INFINITY), y, special);
}

/* The exact remainder of magnitudes, lane by lane. */
OUTLINE V F(slow_remainder)(V a, V b) {
    for (int i = 0; i < LANES; i++)
        a[i] = LIBM(fmod)(a[i], b[i]);
    return a;
}

/* While the quotient is below 2^FRACTION_BITS, its rounded value truncates to the true one or the next, and
 * in both cases a fused a - q * b is exact. */
INLINE V F(floormod)(V a, V b) {
    V top = F(magnitude)(a), bottom = F(magnitude)(b), quotient = top / bottom, r;
    if (!VECTOR_FUSES || any((vu32) ~((quotient < (T)((S)1 << FRACTION_BITS)) & (bottom < INFINITY)))) {
        r = F(slow_remainder)(top, bottom);
    } else {
        r = F(fma)(-F(trunc)(quotient), bottom, top);
        r += (V)((r < 0) & (VI)bottom);
    }
    return F(with_sign_of)(F(select)((((VI)a ^ (VI)b) < 0) & (r != 0), bottom - r, r), b);
}

#undef FRACTION_BITS
#undef EXPONENT_BIAS
#undef EXP_LOW
#undef EXP_HIGH
#undef LN2_HIGH
#undef LN2_LOW
#undef LOG_TERMS
#undef ROUNDER
