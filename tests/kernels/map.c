#include "tests/kernels/check.h"

#include <float.h>

/* The bounds in docs/performance.md. All other operators must round correctly. */
static const double allowed_ulps[SPMX_OPERATOR_COUNT] = {
    [SPMX_RSQRT] = 1.5,     [SPMX_SIGMOID] = 3, [SPMX_EXP] = 1.5,        [SPMX_LOG] = 1,
    [SPMX_TANH] = 3,        [SPMX_LOG1P] = 2,   [SPMX_SOFTPLUS] = 3,     [SPMX_ELU] = 2,
    [SPMX_ELU_SLOPE] = 1.5, [SPMX_POW] = 2,     [SPMX_LOGISTIC_LOSS] = 4};

static long double softplus(long double x) {
    return x > 0 ? x + log1pl(expl(-x)) : log1pl(expl(x));
}

static long double approximated(spmx_operator operation, long double a, long double b) {
    switch (operation) {
    case SPMX_RSQRT:
        return 1 / sqrtl(a);
    case SPMX_EXP:
        return expl(a);
    case SPMX_LOG:
        return logl(a);
    case SPMX_TANH:
        return tanhl(a);
    case SPMX_LOG1P:
        return log1pl(a);
    case SPMX_SOFTPLUS:
        return softplus(a);
    case SPMX_ELU:
        return a > 0 ? a : expm1l(a);
    case SPMX_ELU_SLOPE:
        return a > 0 ? 1 : expl(a);
    case SPMX_POW:
        return powl(a, b);
    case SPMX_LOGISTIC_LOSS:
        return (b == 0 ? 0 : b * softplus(-a)) + (b == 1 ? 0 : (1 - b) * softplus(a));
    default:
        return 1 / (1 + expl(-a));
    }
}

static double real_floormod(double a, double b) {
    double r = fmod(a, b);
    return r == 0 ? copysign(0, b) : (r < 0) != (b < 0) ? r + b : r;
}

/* Rounding these to f32 gives what f32 arithmetic does, since a double has more than twice the bits. */
static double real_result(spmx_operator operation, double a, double b) {
    const double results[SPMX_OPERATOR_COUNT] = {[SPMX_NEG] = -a,
                                                 [SPMX_RELU] = larger(a, 0),
                                                 [SPMX_SQRT] = sqrt(a),
                                                 [SPMX_ADD] = a + b,
                                                 [SPMX_SUB] = a - b,
                                                 [SPMX_MUL] = a * b,
                                                 [SPMX_MAXIMUM] = larger(a, b),
                                                 [SPMX_MINIMUM] = -larger(-a, -b),
                                                 [SPMX_ABS] = fabs(a),
                                                 [SPMX_FLOOR] = floor(a),
                                                 [SPMX_SIGN] = (a > 0) - (a < 0),
                                                 [SPMX_LESS] = (a < b),
                                                 [SPMX_LESS_EQUAL] = (a <= b),
                                                 [SPMX_GREATER] = (a > b),
                                                 [SPMX_GREATER_EQUAL] = (a >= b),
                                                 [SPMX_EQUAL] = (a == b),
                                                 [SPMX_NOT_EQUAL] = (a != b),
                                                 [SPMX_LEAKY_RELU] = a > 0 ? a : a * b,
                                                 [SPMX_LEAKY_SLOPE] = a > 0 ? 1 : b,
                                                 [SPMX_IF_POSITIVE] = a <= 0 ? 0 : b,
                                                 [SPMX_DIV] = a / b,
                                                 [SPMX_DIV_OR_ZERO] = b == 0 ? 0 : a / b};
    return operation == SPMX_FLOORMOD ? real_floormod(a, b) : results[operation];
}

static uint64_t integer_power(int64_t a, int64_t b) {
    if (b < 0)
        return a == 1 || a == -1 ? (uint64_t)(b % 2 ? a : 1) : 0;
    uint64_t power = 1;
    for (int bit = 62; bit >= 0; bit--)
        power *= power * (b >> bit & 1 ? (uint64_t)a : 1);
    return power;
}

static int64_t integer_result(spmx_operator operation, int64_t a, int64_t b) {
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    int64_t r = b == -1 ? 0 : a % b;
    const uint64_t results[] = {[SPMX_NEG] = -x,
                                [SPMX_RELU] = a > 0 ? x : 0,
                                [SPMX_ADD] = x + y,
                                [SPMX_SUB] = x - y,
                                [SPMX_MUL] = x * y,
                                [SPMX_MAXIMUM] = a > b ? x : y,
                                [SPMX_MINIMUM] = a < b ? x : y,
                                [SPMX_ABS] = a < 0 ? -x : x,
                                [SPMX_FLOOR] = x,
                                [SPMX_LESS] = (a < b),
                                [SPMX_LESS_EQUAL] = (a <= b),
                                [SPMX_GREATER] = (a > b),
                                [SPMX_GREATER_EQUAL] = (a >= b),
                                [SPMX_EQUAL] = (a == b),
                                [SPMX_NOT_EQUAL] = (a != b),
                                [SPMX_POW] = operation == SPMX_POW ? integer_power(a, b) : 0,
                                [SPMX_FLOORMOD] = (uint64_t)(r != 0 && (r < 0) != (b < 0) ? r + b : r)};
    return (int64_t)results[operation];
}

/* Integers are never 0. A tame array has nothing that takes a vector off its fast path. */
static void *hard_numbers(spmx_dtype dtype, int64_t count, bool tame) {
    static const double reals[] = {0,       -0.0,    1,     -1,     3,      NAN,     INFINITY, -INFINITY,
                                   FLT_MAX, DBL_MAX, 1e-44, -3e-45, 1e-320, -0x1p23, 0x1p52};
    static const int64_t integers[] = {1,
                                       -1,
                                       2,
                                       INT32_MIN,
                                       INT32_MAX,
                                       INT64_MIN,
                                       INT64_MAX,
                                       (1LL << 33) - 1,
                                       1 - (1LL << 33),
                                       (1LL << 50) - 1,
                                       -(1LL << 50),
                                       1LL << 50};
    void *array = guarded(count, spmx_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) {
        bool special = !tame && pick(4) == 0;
        if (spmx_dtype_is_float(dtype)) {
            put(dtype, array, i,
                special ? reals[pick(COUNT(reals))]
                        : ldexp(pick(4) ? pick_real() : (double)pick(9) - 4,
                                (int)pick(dtype == SPMX_F32 ? 22 : 51)));
            continue;
        }
        spmx_store_integer(dtype, array, i,
                           special ? integers[pick(COUNT(integers))]
                                   : (int64_t)pick_bits() >> (tame ? 13 + pick(50) : pick(2) * pick(63)));
        if (spmx_load_integer(dtype, array, i) == 0)
            put(dtype, array, i, 7);
    }
    return array;
}

static spmx_map_operand random_operand(spmx_dtype dtype, int64_t rows, int64_t width, int64_t *count) {
    const spmx_map_operand kinds[] = {{NULL, width, 1},     {NULL, width, 1}, {NULL, width, 1},
                                      {NULL, width + 1, 1}, {NULL, 0, 1},     {NULL, 1, 0},
                                      {NULL, 0, 0}};
    spmx_map_operand x = kinds[pick(COUNT(kinds))];
    *count = span(rows, x.stride, x.step ? width : 1);
    x.data = hard_numbers(dtype, *count, pick(2));
    return x;
}

static void check_element(spmx_operator operation, spmx_dtype dtype, const spmx_map *m, int64_t r,
                          int64_t c) {
    int64_t i = r * m->a.stride + c * m->a.step, j = r * m->b.stride + c * m->b.step,
            at = r * m->to_stride + c;
    if (spmx_dtype_is_integer(dtype)) {
        int64_t expected = integer_result(operation, spmx_load_integer(dtype, m->a.data, i),
                                          spmx_load_integer(dtype, m->b.data, j));
        assert_int_equal(spmx_load_integer(dtype, m->to, at),
                         dtype == SPMX_I32 ? (int32_t)expected : expected);
        return;
    }
    double a = spmx_load_real(dtype, m->a.data, i), b = spmx_load_real(dtype, m->b.data, j);
    double got = spmx_load_real(dtype, m->to, at), expected = real_result(operation, a, b);
    bool right =
        got == (dtype == SPMX_F32 ? (float)expected : expected) &&
        (operation == SPMX_MAXIMUM || operation == SPMX_MINIMUM || !signbit(got) == !signbit(expected));
    if (allowed_ulps[operation] > 0)
        right = ulps(dtype, got, approximated(operation, a, b)) <= allowed_ulps[operation];
    else if (isnan(expected))
        right = isnan(got);
    if (!right)
        fail_msg("%s operator %d of %a and %a gave %a", spmx_dtype_name(dtype), operation, a, b, got);
}

static void check_map(spmx_operator operation, spmx_dtype dtype, int64_t rows, int64_t width) {
    spmx_map m = {.rows = rows, .width = width, .to_stride = width + (pick(4) == 0)};
    int64_t a_count, b_count, count = span(rows, m.to_stride, width);
    size_t size = spmx_dtype_size(dtype);
    m.a = random_operand(dtype, rows, width, &a_count);
    m.b = random_operand(dtype, rows, width, &b_count);
    for (int64_t i = 0; operation == SPMX_LOGISTIC_LOSS && i < b_count; i++)
        put(dtype, (void *)m.b.data, i, (double)pick(5) / 4);
    spmx_map call = m;
    m.to = call.to = guarded(count, size);
    if (m.a.step == 1 && m.a.stride == m.to_stride && pick(2))
        call.a.data = memcpy(m.to, m.a.data, a_count * size);
    else if (m.b.step == 1 && m.b.stride == m.to_stride && pick(2))
        call.b.data = memcpy(m.to, m.b.data, b_count * size);
    if (operation < SPMX_ADD)
        call.b = (spmx_map_operand){0};
    const char *before = guarded_copy(m.to, count, size);
    assert_true(kernels->map[operation][dtype](&call));
    for (int64_t at = 0; at < count; at++)
        if (at % m.to_stride < width)
            check_element(operation, dtype, &m, at / m.to_stride, at % m.to_stride);
        else
            assert_memory_equal((char *)m.to + at * size, before + at * size, size);
    release_guarded();
}

void test_map(void **state) {
    (void)state;
    for (spmx_operator operation = 0; operation < SPMX_OPERATOR_COUNT; operation++)
        for (spmx_dtype dtype = SPMX_F32; dtype <= SPMX_I64; dtype++) {
            bool floats_only = (operation >= SPMX_SQRT && operation <= SPMX_LOG) || operation >= SPMX_DIV;
            assert_int_equal(!kernels->map[operation][dtype], floats_only && spmx_dtype_is_integer(dtype));
            int rounds = operation == SPMX_FLOORMOD ? 600 : operation == SPMX_SUB ? 200 : 70;
            for (int round = 0; round < rounds && kernels->map[operation][dtype]; round++)
                check_map(operation, dtype, pick(10) == 0 ? 60 + pick(40) : pick(5), round % 35);
        }
}

void test_zero_divisors(void **state) {
    (void)state;
    for (int round = 0; round < 300; round++) {
        spmx_dtype dtype = round % 2 ? SPMX_I32 : SPMX_I64;
        int64_t rows = 1 + pick(80), width = 1 + pick(20), count;
        spmx_map m = {rows,
                      width,
                      guarded(rows * width, spmx_dtype_size(dtype)),
                      width,
                      random_operand(dtype, rows, width, &count),
                      {0}};
        m.b = random_operand(dtype, rows, width, &count);
        put(dtype, (void *)m.b.data, pick(rows) * m.b.stride + pick(width) * m.b.step, 0);
        assert_false(kernels->map[SPMX_FLOORMOD][dtype](&m));
        release_guarded();
    }
}

void test_where(void **state) {
    (void)state;
    for (int round = 0; round < 400; round++) {
        spmx_dtype dtype = (spmx_dtype)(round % 4);
        size_t size = spmx_dtype_size(dtype);
        int64_t rows = pick(5), width = pick(40), count, stride = width + (pick(4) == 0);
        spmx_map m = {rows,
                      width,
                      guarded(span(rows, stride, width), size),
                      stride,
                      random_operand(dtype, rows, width, &count),
                      {0}};
        m.b = random_operand(dtype, rows, width, &count);
        spmx_map_operand test = random_operand(dtype, rows, width, &count);
        for (int64_t i = 0; i < count / 2; i++)
            put(dtype, (void *)test.data, pick(count), 0);
        kernels->where[dtype](&m, test);
        for (int64_t r = 0; r < rows; r++)
            for (int64_t c = 0; c < width; c++) {
                spmx_map_operand x =
                    spmx_load_real(dtype, test.data, r * test.stride + c * test.step) != 0 ? m.a : m.b;
                assert_memory_equal((char *)m.to + (r * stride + c) * size,
                                    (const char *)x.data + (r * x.stride + c * x.step) * size, size);
            }
        release_guarded();
    }
}

/* Exponents that are one number, which may take a short cut, and the same ones element by element. */
void test_powers(void **state) {
    (void)state;
    enum { N = 300 };
    static const double exponents[] = {0,   1,    2,   3,   4,  5,     -1,       -2,        -3,
                                       0.5, -0.5, 1.5, 0.1, 37, -21.3, INFINITY, -INFINITY, NAN};
    for (int round = 0; round < 4 * COUNT(exponents); round++) {
        spmx_dtype dtype = round % 2 ? SPMX_F32 : SPMX_F64;
        void *b = guarded(N, spmx_dtype_size(dtype));
        spmx_map m = {1,
                      N,
                      guarded(N, spmx_dtype_size(dtype)),
                      N,
                      {hard_numbers(dtype, N, false), 0, 1},
                      {b, 0, round / 2 % 2}};
        for (int64_t i = 0; i < N; i++)
            put(dtype, b, i, exponents[round / 4]);
        assert_true(kernels->map[SPMX_POW][dtype](&m));
        for (int64_t i = 0; i < N; i++)
            check_element(SPMX_POW, dtype, &m, 0, i);
        release_guarded();
    }
}

/* Arguments near 0 and 1, over the whole range of exp, and of every magnitude. */
void test_approximations(void **state) {
    (void)state;
    enum { N = 40000 };
    for (spmx_dtype dtype = SPMX_F32; dtype <= SPMX_F64; dtype++) {
        int top = dtype == SPMX_F32 ? 150 : 1075;
        void *x = guarded(N, spmx_dtype_size(dtype));
        spmx_map m = {1, N, guarded(N, spmx_dtype_size(dtype)), N, {x, N, 1}, {x, N, 1}};
        for (int64_t i = 0; i < N; i++) {
            double u = pick_real(),
                   kinds[] = {8 * u, 1 + u / 2, 0.7 * top * u, ldexp(u, (int)pick(2LL * top) - top)};
            put(dtype, x, i, kinds[i % 4]);
        }
        for (spmx_operator operation = SPMX_RSQRT; operation <= SPMX_LOG; operation++) {
            assert_true(kernels->map[operation][dtype](&m));
            for (int64_t i = 0; i < N; i++)
                check_element(operation, dtype, &m, 0, i);
        }
        release_guarded();
    }
}
