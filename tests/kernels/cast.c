#include "tests/kernels/check.h"

static long double value_at(spmx_dtype dtype, const void *array, int64_t i) {
    if (spmx_dtype_is_float(dtype))
        return spmx_load_real(dtype, array, i);
    return (long double)spmx_load_integer(dtype, array, i);
}

static bool fits(spmx_dtype dtype, long double x) {
    long double whole = truncl(x), limit = ldexpl(1, 8 * (int)spmx_dtype_size(dtype) - 1);
    if (spmx_dtype_is_float(dtype))
        return true;
    return dtype == SPMX_U8 ? whole >= 0 && whole <= 255 : whole >= -limit && whole < limit;
}

/* What `dtype` makes of a value that fits, from the definition of rounding. */
static long double converted(spmx_dtype dtype, long double x) {
    static const struct {
        int fraction_bits, top_exponent;
    } formats[] = {
        [SPMX_F32] = {23, 127}, [SPMX_F64] = {52, 1023}, [SPMX_F16] = {10, 15}, [SPMX_BF16] = {7, 127}};
    if (spmx_dtype_is_integer(dtype))
        return truncl(x);
    if (!isfinite(x) || x == 0)
        return x;
    int top = formats[dtype].top_exponent,
        unit = (int)spmx_max(ilogbl(x), 1 - top) - formats[dtype].fraction_bits;
    long double rounded = ldexpl(rintl(ldexpl(x, -unit)), unit);
    return fabsl(rounded) >= ldexpl(2, top) ? copysignl(INFINITY, x) : rounded;
}

static void check_cast(spmx_dtype to_dtype, spmx_dtype from_dtype, const void *from, int64_t n) {
    void *to = guarded(n, spmx_dtype_size(to_dtype));
    int64_t misfit = kernels->cast(to_dtype, to, from_dtype, from, n), i = 0;
    for (; i < n && fits(to_dtype, value_at(from_dtype, from, i)); i++) {
        long double x = value_at(from_dtype, from, i), got = value_at(to_dtype, to, i),
                    expected = converted(to_dtype, x);
        bool sign_is_right = spmx_dtype_is_integer(to_dtype) || !signbit(got) == !signbit(expected);
        if (isnan(expected) ? !isnan(got) : got != expected || !sign_is_right)
            fail_msg("%s %La became %s %La", spmx_dtype_name(from_dtype), x, spmx_dtype_name(to_dtype), got);
    }
    assert_int_equal(misfit, i < n ? i : -1);
}

/* Limits of every dtype, and values at or next to a tie, where rounding twice goes wrong. */
static void put_hard_value(spmx_dtype dtype, void *array, int64_t i) {
    static const double limits[] = {0,           -0.0,    NAN,     INFINITY, -INFINITY,    -0.9,
                                    -1,          127.9,   128,     -128.9,   -129,         255.9,
                                    256,         65519.9, 65520,   0x1p31,   0x1p31 - 0.5, -0x1p31 - 0.5,
                                    -0x1p31 - 1, 0x1p63,  -0x1p63, 0x1p-25,  0x1p-134,     1e300};
    static const int precisions[] = {8, 11, 24, 53};
    int bits = precisions[pick(4)];
    int64_t tie = (int64_t)((pick_bits() >> (63 - bits) | 1ULL << bits | 1) << (62 - bits));
    int64_t value = ((tie >> pick(63)) + pick(3) - 1) * (pick(2) ? 1 : -1);
    if (spmx_dtype_is_integer(dtype))
        spmx_store_integer(dtype, array, i, value);
    else
        put(dtype, array, i,
            pick(3) ? ldexp((double)value, -(int)pick(pick(4) ? 60 : 200)) : limits[pick(COUNT(limits))]);
}

void test_casts(void **state) {
    (void)state;
    for (spmx_dtype from_dtype = SPMX_F32; from_dtype <= SPMX_U8; from_dtype++)
        for (spmx_dtype to_dtype = SPMX_F32; to_dtype <= SPMX_U8; to_dtype++)
            for (int round = 0; round < 10; round++) {
                int64_t n = pick(round < 2 ? 600 : 40), unchecked = round % 2 ? pick(n + 1) : n;
                void *from = guarded(n, spmx_dtype_size(from_dtype));
                for (int64_t i = 0; i < n; i++)
                    do
                        put_hard_value(from_dtype, from, i);
                    while (i < unchecked && !fits(to_dtype, value_at(from_dtype, from, i)));
                check_cast(to_dtype, from_dtype, from, n);
                release_guarded();
            }
}

void test_halves(void **state) {
    (void)state;
    enum { ALL = 1 << 16 };
    for (spmx_dtype dtype = SPMX_F16; dtype <= SPMX_BF16; dtype++) {
        uint16_t *halves = guarded(ALL, sizeof *halves);
        float *ties = guarded(ALL - 1, sizeof *ties);
        for (int i = 0; i < ALL; i++)
            halves[i] = (uint16_t)i;
        for (int i = 0; i < ALL - 1; i++)
            ties[i] = (float)((spmx_load_real(dtype, halves, i) + spmx_load_real(dtype, halves, i + 1)) / 2);
        check_cast(SPMX_F32, dtype, halves, ALL);
        check_cast(dtype, SPMX_F32, ties, ALL - 1);
        release_guarded();
    }
}
