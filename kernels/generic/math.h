/* Template: exp, log and the functions made from them, of a vector of floats. docs/performance.md gives their
 * errors. */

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
/* r coth(r / 2) on the same range, as a polynomial in r^2. */
static const T F(coth_terms)[] = {-2.7713e-3F, 1.0F / 6, 2};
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
static const T F(coth_terms)[] = {
    -691.0 / 653837184000, 1.0 / 23950080, -1.0 / 604800, 1.0 / 15120, -1.0 / 360, 1.0 / 6, 2};
#endif

/* Adding this to a small number rounds it to an integer, which then sits in the low bits of the sum. */
#define ROUNDER ((T)((S)3 << (FRACTION_BITS - 1)))

INLINE V F(magnitude)(V x) {
    return (V)((VU)x << 1 >> 1);
}

INLINE V F(with_sign_of)(V magnitude, V x) {
    return (V)((VU)magnitude | ((VU)x & (VU)F(splat)(-0.0F)));
}

INLINE V F(polynomial)(V x, const T *terms, size_t count, T scale) {
    V sum = F(splat)(terms[0] * scale);
    UNROLL
    for (size_t i = 1; i < count; i++)
        sum = F(fma)(sum, x, F(splat)(terms[i] * scale));
    return sum;
}

/* Returns the small r with exp(x) = 2^n exp(r); n + offset is in the low bits of `exponent`. `rough` allows
 * an error of |x| / 20 ulps. */
INLINE V F(exp_split)(V x, int offset, bool rough, VU *exponent) {
    V rounded = F(fma)(x, F(splat)((T)1.4426950408889634), F(splat)(ROUNDER + (T)offset));
    V n = rounded - (ROUNDER + (T)offset);
    *exponent = (VU)rounded;
    if (rough && VECTOR_FUSES && BITS == 32)
        return F(fma)(n, F(splat)(-LN2_HIGH - LN2_LOW), x);
    return F(fma)(n, F(splat)(-LN2_LOW), F(fma)(n, F(splat)(-LN2_HIGH), x));
}

/* For NaN or a difference x <= 0, whose own rounding counts for |x| / 2 ulps. Moving 2^64 from one factor to
 * the other keeps both normal when the result is not. */
INLINE V F(exp_nonpositive)(V x) {
    VU exponent;
    V r = F(exp_split)(F(greater)(F(splat)(EXP_LOW), x), EXPONENT_BIAS + 64, true, &exponent);
    return F(polynomial)(r, F(exp_terms), sizeof F(exp_terms) / sizeof(T), 0x1p-64F) *
           (V)(exponent << FRACTION_BITS);
}

/* 2^n is applied in two halves, since it need not be a float itself. */
INLINE V F(exp)(V x) {
    VU exponent;
    V r = F(exp_split)(F(greater)(F(splat)(EXP_LOW), F(lesser)(F(splat)(EXP_HIGH), x)), 2 * EXPONENT_BIAS,
                       false, &exponent);
    VU half = exponent >> 1;
    return F(polynomial)(r, F(exp_terms), sizeof F(exp_terms) / sizeof(T), 1) * (V)(half << FRACTION_BITS) *
           (V)((exponent - half) << FRACTION_BITS);
}

/* From 40 on a sigmoid rounds to 1. */
INLINE V F(begin_sigmoid)(V x, VU *exponent) {
    V r = F(exp_split)(F(greater)(F(splat)(EXP_LOW), F(lesser)(F(splat)(40), x)), 64, false, exponent);
    *exponent <<= FRACTION_BITS;
    return r;
}

/* With p = r coth(r / 2), exp(r) is (p + r) / (p - r), so one division serves both it and the sigmoid. Both
 * sides of that are 2^64 times too large, which keeps them normal. */
INLINE V F(end_sigmoid)(V r, VU exponent) {
    V p = F(polynomial)(r * r, F(coth_terms), sizeof F(coth_terms) / sizeof(T), 1);
    V top = (V)((VU)(p + r) + exponent);
    return top / F(fma)(p - r, F(splat)(0x1p64F), top);
}

INLINE V F(sigmoid)(V x) {
    VU exponent;
    V r = F(begin_sigmoid)(x, &exponent);
    return F(end_sigmoid)(r, exponent);
}

/* Does all whole groups of vectors but the last, and returns how many elements that was. A sigmoid is too
 * long a chain for the processor to overlap enough of them, so each group begins while the one before it
 * ends. */
INLINE int64_t F(leading_sigmoids)(T *to, const T *from, int64_t count) {
    enum { GROUP = 4 };
    V begun[GROUP];
    VU exponents[GROUP];
    int64_t i = 0;
    if (count < 2 * GROUP * LANES)
        return 0;
    UNROLL
    for (int v = 0; v < GROUP; v++)
        begun[v] = F(begin_sigmoid)(F(load)(from + v * LANES), &exponents[v]);
    for (; i + 2 * GROUP * LANES <= count; i += GROUP * LANES) {

        UNROLL
        for (int v = 0; v < GROUP; v++) {
            F(store)(to + i + v * LANES, F(end_sigmoid)(begun[v], exponents[v]));
            begun[v] = F(begin_sigmoid)(F(load)(from + i + (GROUP + v) * LANES), &exponents[v]);
        }
    }
    return i;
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

/* exp(x) - 1 for NaN or x <= 0, as 2^n (exp(r) - 1) + (2^n - 1), in which nothing cancels. From -40 on it
 * rounds to -1. */
INLINE V F(expm1_nonpositive)(V x) {
    VU exponent;
    V r = F(exp_split)(F(greater)(F(splat)(-40), x), EXPONENT_BIAS, false, &exponent);
    V higher = F(polynomial)(r, F(exp_terms), sizeof F(exp_terms) / sizeof(T) - 2, 1);
    V power = (V)(exponent << FRACTION_BITS);
    return F(fma)(power, F(fma)(r * r, higher, r), power - 1);
}

INLINE V F(tanh)(V x) {
    V e = F(expm1_nonpositive)(-2 * F(magnitude)(x));
    return F(with_sign_of)((0 - e) / (2 + e), x);
}

/* The second term makes up for the rounding of 1 + x. */
INLINE V F(log1p)(V x) {
    V sum = 1 + x, lost = (x - (sum - 1)) / sum;
    return F(select)(x == 0, x, F(log)(sum) + (V)((lost == lost) & (VI)lost));
}

/* log(1 + exp(-|x|)), which is what a softplus adds to a relu. With e = exp(-|x|) it is 2 atanh(e / (2 + e)),
 * whose argument is at most 1/3. */
INLINE V F(softplus_excess)(V x) {
    enum { TERMS = BITS == 32 ? 7 : 16 };
    V e = F(exp)(-F(magnitude)(x)), twice = e / F(fma)(e, F(splat)(0.5F), F(splat)(1)),
      square = twice * twice * 0.25F;
    V series = F(splat)((T)1 / (2 * TERMS + 1));
    UNROLL
    for (int i = TERMS - 1; i > 0; i--)
        series = F(fma)(series, square, F(splat)((T)1 / (T)(2 * i + 1)));
    return F(fma)(twice, series * square, twice);
}

/* softplus(x) - x * target. An infinite x on the side of its target costs nothing. */
INLINE V F(logistic_loss)(V x, V target) {
    V weight = F(select)(x > 0, 1 - target, -target);
    return (V)((weight != 0) & (VI)(weight * x)) + F(softplus_excess)(x);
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
