/* Template: random values from counters. Nothing here fuses a product and a sum or calls libm, so every
 * instruction set gives the same bits. */

typedef uint32_t F(lane_words) __attribute__((vector_size(VECTOR_BYTES / (BITS / 32))));

/* One word for each of the first `count` <= LANES lanes. */
INLINE VU F(load_lane_words)(const uint32_t *from, int64_t count) {
    vu32 all = load_words(from, (int)count);
    F(lane_words) words;
    memcpy(&words, &all, sizeof words);
    return __builtin_convertvector(words, VU);
}

/* Draw number `draw` of each lane's counter and key. The multipliers and shifts are those of Wellons's hash
 * triple32; the key enters after its first round. The low word of a wide lane is what a narrow lane gets. */
INLINE VU F(random_bits)(VU counter, VU key, uint32_t draw) {
    const uint32_t salt = 0x85ebca6b;
#if BITS == 32
    vu32 x = counter, y = key + 2 * draw * salt;
#else
    vu32 x = (vu32)(counter | counter << 32);
    vu32 y = (vu32)(key | key << 32) + (vu32)((VU){0} + ((uint64_t)salt << 32)) + 2 * draw * salt;
#endif
    x = (x ^ x >> 17) * 0xed5ad4bb;
    x = (x ^ x >> 11 ^ y) * 0xac4c1b51;
    x = (x ^ x >> 15) * 0x31848bab;
    return (VU)(x ^ x >> 14);
}

#if IS_FLOAT
#define FRACTION_BITS (BITS == 32 ? 23 : 52)

/* In [0, 1). */
INLINE V F(random_fraction)(VU bits) {
    return (V)(bits >> (BITS - FRACTION_BITS) | (VU)F(splat)(1)) - 1;
}

/* For x in (0, 1]: with x = 2^n m and s = (m - 1) / (m + 1), log x is n log 2 + 2 atanh s. */
INLINE V F(unfused_log)(V x) {
    const VU root_half = (VU)F(splat)((T)0.70710678118654752), one = (VU)F(splat)(1);
    const T shifter = (T)((S)1 << FRACTION_BITS);
    VU bits = (VU)x + (one - root_half);
    V n = (V)(bits >> FRACTION_BITS | (VU)F(splat)(shifter)) - (shifter + (BITS == 32 ? 127 : 1023));
    V m = (V)((bits & (((S)1 << FRACTION_BITS) - 1)) + root_half), s = (m - 1) / (m + 1), series = {0};
    UNROLL
    for (int i = BITS == 32 ? 4 : 10; i >= 0; i--)
        series = series * (s * s) + (T)2 / (T)(2 * i + 1);
    return n * (T)0.69314718055994531 + s * series;
}

/* For |x| <= pi / 2, by Taylor's series. */
INLINE V F(unfused_sine)(V x) {
    V series = F(splat)(1);
    UNROLL
    for (int i = BITS == 32 ? 6 : 10; i > 0; i--)
        series = 1 - series * (x * x * ((T)1 / (T)(2 * i * (2 * i + 1))));
    return x * series;
}

/* Box and Muller's method. The radius takes 31 bits in f32, so that its tail reaches 6.6 deviations. */
INLINE V F(random_normal)(VU first, VU second) {
    V chance = BITS == 32 ? (__builtin_convertvector((VI)(first >> 1), V) + (T)0.5) * (T)0x1p-31
                          : 1 - F(random_fraction)(first);
    V angle = (F(random_fraction)(second) - (T)0.5) * (T)3.14159265358979324;
    return F(sqrt)(-2 * F(unfused_log)(chance)) * F(unfused_sine)(angle);
}

INLINE V F(random_lanes)(spmx_distribution kind, const spmx_random *r, VU counter, VU key, int64_t at,
                         int64_t count) {
    VU bits = F(random_bits)(counter, key, 0);
    if (kind == SPMX_DROPOUT) {
        const T *from = (const T *)r->from + at;
        __builtin_prefetch((const char *)from + STREAM_AHEAD_BYTES);
        VI kept = (VI)((bits & UINT32_MAX) >> 1) >= (S)r->threshold;
        return (V)(kept & (VI)(F(load_up_to)(from, count) * (T)r->scale));
    }
    if (kind == SPMX_NORMAL)
        return F(random_normal)(bits, F(random_bits)(counter, key, 1)) * (T)r->scale + (T)r->shift;
    return F(lesser)(F(random_fraction)(bits) * (T)r->scale + (T)r->shift, F(splat)((T)r->most));
}

#undef FRACTION_BITS
#else
/* The high part of the product of the range and 64 random bits, which are the same for both dtypes. */
INLINE V F(random_lanes)(spmx_distribution kind, const spmx_random *r, VU counter, VU key, int64_t at,
                         int64_t count) {
    (void)kind, (void)at, (void)count;
    V high = F(random_bits)(counter, key, 0), low = F(random_bits)(counter, key, 1), values;
    for (int i = 0; i < LANES; i++) {
        uint64_t bits = (uint64_t)high[i] << 32 | (uint32_t)low[i];
        values[i] = (T)(r->least + (uint64_t)((unsigned __int128)bits * r->range >> 64));
    }
    return values;
}
#endif

INLINE void F(random_runs)(spmx_distribution kind, const spmx_random *given) {
    const spmx_random r = *given;
    T *to = r.to;
    if (r.length == 1) {
        for (int64_t at = 0; at < r.runs; at += LANES) {
            int64_t count = spmx_min(r.runs - at, LANES);
            VU counter = F(load_lane_words)(r.counters + at, count);
            VU key = F(load_lane_words)(r.keys + at, count);
            F(store_up_to)(to + at, F(random_lanes)(kind, &r, counter, key, at, count), count);
        }
        return;
    }
    VU steps;
    for (uint32_t i = 0; i < LANES; i++)
        steps[i] = (uint32_t)(i * SPMX_COUNTER_STEP);
    for (int64_t run = 0; run < r.runs; run++) {
        VU counter = (steps + r.counters[run]) & UINT32_MAX, key = (VU){0} + r.keys[run];
        int64_t at = run * r.length, end = at + r.length;
        for (; at + LANES <= end; at += LANES) {
            F(store)(to + at, F(random_lanes)(kind, &r, counter, key, at, LANES));
            counter = (counter + (uint32_t)(LANES * SPMX_COUNTER_STEP)) & UINT32_MAX;
        }
        if (at < end)
            F(store_part)(to + at, F(random_lanes)(kind, &r, counter, key, at, end - at), end - at);
    }
}

static void F(random)(const spmx_random *r) {
    if (!IS_FLOAT || r->distribution == SPMX_UNIFORM)
        F(random_runs)(SPMX_UNIFORM, r);
    else if (r->distribution == SPMX_NORMAL)
        F(random_runs)(SPMX_NORMAL, r);
    else
        F(random_runs)(SPMX_DROPOUT, r);
}
