/* Template: powers. */

#if !IS_FLOAT
/* By squaring. A negative exponent gives the quotient 1 / a^-b, truncated, and 0 if `a` is 0. */
INLINE V F(pow)(V a, V b) {
    VI negative = (VI)b < 0, vanishes = negative & (a != 1) & (a != (T)-1);
    V power = F(splat)(1);
    for (b = F(select)(negative, b & 1, b); any((vu32)b); b >>= 1, a *= a)
        power = F(select)((b & 1) != 0, power * a, power);
    return (V)(~vanishes & (VI)power);
}
#elif BITS == 64
/* A logarithm in f64 is too coarse for large powers, so these are the C library's. */
OUTLINE V F(pow)(V a, V b) {
    for (int i = 0; i < LANES; i++)
        a[i] = pow(a[i], b[i]);
    return a;
}
#else
/* exp(b log |a|) is worked out in f64, whose kernels come first in table.h. The special cases are C's. */
OUTLINE V F(pow)(V a, V b) {
    typedef double wide __attribute__((vector_size(2 * VECTOR_BYTES)));
    union {
        wide all;
        vf64 halves[2];
    } x = {__builtin_convertvector(F(magnitude)(a), wide)}, y = {__builtin_convertvector(b, wide)};
    UNROLL
    for (int h = 0; h < 2; h++)
        x.halves[h] = exp_f64(y.halves[h] * log_f64(x.halves[h]));
    VI whole = F(trunc)(b) == b, odd = whole & (F(trunc)(b * 0.5F) != b * 0.5F);
    VI one = (b == 0) | (a == 1) | ((a == -1) & whole);
    V power = F(select)(one, F(splat)(1), __builtin_convertvector(x.all, V));
    power = F(with_sign_of)(power, (V)(odd & (VI)a));
    return F(select)((a < 0) & (a > -INFINITY) & ~whole, F(splat)(NAN), power);
}
#endif

#if IS_FLOAT
INLINE bool F(is_small_exponent)(T b) {
    return b == 0 || b == 1 || b == 2 || b == 3 || b == 4 || b == -1 || b == -2 || b == 0.5F || b == -0.5F;
}

/* a^b for such an exponent. Unlike a square root, the power 1/2 is +0 at -0 and +inf at -inf. */
INLINE V F(small_power)(V a, T b) {
    if (b == 2)
        return a * a;
    if (b == 0.5F || b == -0.5F) {
        V root = F(select)(a == -INFINITY, -a, F(sqrt)(a + 0));
        return b > 0 ? root : 1 / root;
    }
    if (b < 0)
        return b == -1 ? 1 / a : 1 / a / a;
    if (b > 2)
        return a * a * (b == 3 ? a : a * a);
    return b == 1 ? a : F(splat)(1);
}
#endif
