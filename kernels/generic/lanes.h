/* Template: loads, stores and lane-wise helpers for the type T. */

enum { F(lanes) = VECTOR_BYTES / sizeof(T) };

INLINE V F(splat)(T x) {
    return x - (V){0};
}

INLINE V F(load)(const T *from) {
    V x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void F(store)(T *to, V x) {
    memcpy(to, &x, sizeof x);
}

/* The first `count` <= LANES elements, then zeros. */
INLINE V F(load_part)(const T *from, int64_t count) {
    return (V)load_words(from, (int)count * (BITS / 32));
}

/* The same for count <= LANES / 2. */
INLINE V F(load_few)(const T *from, int64_t count) {
#ifdef VECTOR_LOADS_FEW
    return (V)load_few_words(from, (int)count * (BITS / 32));
#else
    return F(load_part)(from, count);
#endif
}

INLINE void F(store_part)(T *to, V x, int64_t count) {
    store_words(to, (vu32)x, (int)count * (BITS / 32));
}

/* As many of `count` elements as a vector holds. */
INLINE V F(load_up_to)(const T *from, int64_t count) {
    return count >= LANES ? F(load)(from) : F(load_part)(from, count);
}

INLINE void F(store_up_to)(T *to, V x, int64_t count) {
    if (count >= LANES)
        F(store)(to, x);
    else
        F(store_part)(to, x, count);
}

INLINE V F(select)(VI mask, V yes, V no) {
    return (V)((mask & (VI)yes) | (~mask & (VI)no));
}

/* `x` in the first `count` <= LANES lanes and `filler` in the rest. */
INLINE V F(keep_first)(V x, int64_t count, T filler) {
    static const S places[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    VI place;
    memcpy(&place, places, sizeof place);
    return F(select)(place < (S)count, x, F(splat)(filler));
}

#if IS_FLOAT
static const T F(least) = -INFINITY, F(greatest) = INFINITY;

INLINE V F(minimum)(V a, V b) {
    return F(select)((a != a) | (a < b), a, b);
}

INLINE V F(maximum)(V a, V b) {
    return F(select)(a != a, a, F(greater)(a, b));
}

INLINE T F(scalar_fma)(T a, T b, T c) {
    return VECTOR_FUSES ? LIBM(fma)(a, b, c) : a * b + c;
}
#else
static const T F(least) = (T)1 << (BITS - 1), F(greatest) = ((T)1 << (BITS - 1)) - 1;

INLINE V F(minimum)(V a, V b) {
    return F(select)((VI)a < (VI)b, a, b);
}

INLINE V F(maximum)(V a, V b) {
    return F(select)((VI)a > (VI)b, a, b);
}

INLINE V F(fma)(V a, V b, V c) {
    return a * b + c;
}

INLINE T F(scalar_fma)(T a, T b, T c) {
    return a * b + c;
}
#endif

INLINE V F(combine)(enum reduction how, V a, V b) {
    return how == SUM ? a + b : how == MIN ? F(minimum)(a, b) : F(maximum)(a, b);
}

INLINE V F(identity)(enum reduction how) {
    return F(splat)(how == SUM ? 0 : how == MIN ? F(greatest) : F(least));
}

/* The sum or maximum of all lanes, in every lane. */
INLINE V F(across)(enum reduction how, V x) {
    UNROLL
    for (int level = 3; level >= BITS / 64; level--)
        if (1 << level < WORDS)
            x = F(combine)(how, x, (V)swap_words((vu32)x, 1 << level));
    return x;
}

/* The dot product of two runs, still spread over the lanes. */
INLINE V F(dot_lanes)(const T *a, const T *b, int64_t n) {
    V even = {0}, odd = {0};
    int64_t i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
        even = F(fma)(F(load)(a + i), F(load)(b + i), even);
        odd = F(fma)(F(load)(a + i + LANES), F(load)(b + i + LANES), odd);
    }
    if (i + LANES <= n) {
        even = F(fma)(F(load)(a + i), F(load)(b + i), even);
        i += LANES;
    }
    if (i < n)
        odd = F(fma)(F(load_part)(a + i, n - i), F(load_part)(b + i, n - i), odd);
    return even + odd;
}
