#include "tests/kernels/check.h"

/* Runs of every length up to 140, strips of every width up to 35, and a few that are long or wide. */
static spmx_along random_shape(int round) {
    spmx_along a = {.outer = 1 + pick(round < 17 ? 140 : 6), .n = round, .inner = 1, .stride = 1};
    if (round >= 215)
        a = (spmx_along){
            .outer = 2, .n = round % 2 ? 1100 + pick(1500) : 3, .inner = round % 2 ? 1 : 500 + pick(100)};
    else if (round >= 140)
        a = (spmx_along){.outer = pick(3), .n = pick(40), .inner = (round - 140) % 36};
    a.stride = a.inner + (round >= 140 && round < 215 ? pick(2) : 0);
    return a;
}

enum { SHAPES = 221 };

static void sprinkle(spmx_dtype dtype, void *array, int64_t count) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, -INFINITY};
    for (int64_t i = pick(4); i > 0 && count > 0 && spmx_dtype_is_float(dtype); i--)
        put(dtype, array, pick(count), specials[pick(COUNT(specials))]);
}

static void check_reductions(spmx_dtype dtype, spmx_along a) {
    int64_t count = span(a.outer * a.n, a.stride, a.inner), results = span(a.outer, a.stride, a.inner);
    void *from = guarded_numbers(dtype, count, true);
    for (int64_t i = 0, shift = 20 * pick(2); i < count; i++)
        put(dtype, from, i, spmx_load_real(dtype, from, i) + (double)(shift * (pick(30) == 0) - 2 * shift));
    sprinkle(dtype, from, count);
    void (*const run[])(const spmx_along *) = {kernels->sum[dtype], kernels->max[dtype],
                                               kernels->argmax[dtype], kernels->min[dtype]};
    for (int which = 0; which < 3 + (a.n > 0 || spmx_dtype_is_float(dtype)); which++) {
        spmx_dtype result = which == 2 ? SPMX_I64 : dtype;
        void *expected = guarded(results, spmx_dtype_size(result));
        for (int64_t o = 0; o < a.outer; o++)
            for (int64_t j = 0; j < a.inner; j++) {
                double found[4] = {0, least(dtype), 0, INFINITY};
                for (int64_t i = 0; i < a.n; i++) {
                    double x = spmx_load_real(dtype, from, (o * a.n + i) * a.stride + j);
                    found[0] += x;
                    found[3] = -larger(-found[3], -x);
                    if (!isnan(found[1]) && (isnan(x) || x > found[1])) {
                        found[1] = x;
                        found[2] = (double)i;
                    }
                }
                put(result, expected, o * a.stride + j, found[which]);
            }
        a.from = from;
        a.to = guarded(results, spmx_dtype_size(result));
        run[which](&a);
        assert_same_numbers(result, a.to, expected, results);
    }
    release_guarded();
}

void test_reductions(void **state) {
    (void)state;
    for (spmx_dtype dtype = SPMX_F32; dtype <= SPMX_I64; dtype++)
        for (int round = 0; round < SHAPES; round++)
            check_reductions(dtype, random_shape(round));
}

void test_first_above(void **state) {
    (void)state;
    for (int round = 0; round < 1200; round++) {
        spmx_dtype dtype = (spmx_dtype)(round % 4);
        int64_t n = round / 4, expected = 0;
        void *from = guarded(n, spmx_dtype_size(dtype)), *threshold = guarded(1, spmx_dtype_size(dtype));
        double bound = spmx_dtype_is_float(dtype) && !pick(20) ? NAN : (double)(pick(3) - 1);
        put(dtype, threshold, 0, bound);
        for (int64_t i = 0; i < n; i++)
            put(dtype, from, i, (double)(pick(n) ? -1 - pick(3) : 1));
        sprinkle(dtype, from, n);
        while (expected < n && (isnan(bound) || spmx_load_real(dtype, from, expected) <= bound))
            expected++;
        assert_int_equal(kernels->first_above[dtype](from, n, threshold), expected);
        release_guarded();
    }
}

/* Adding these one by one in f32 is off by about a hundredth. */
void test_long_sums(void **state) {
    (void)state;
    enum { N = 1000002 };
    float *x = guarded(N, sizeof *x), *y = guarded(N, sizeof *y);
    for (int64_t inner = 1; inner <= 3; inner += 2) {
        int64_t n = N / inner;
        for (int64_t i = 0; i < N; i++)
            x[i] = i < inner ? 1 : 0.1F;
        spmx_along a = {1, n, inner, inner, x, y};
        kernels->sum[SPMX_F32](&a);
        assert_true(ulps(SPMX_F32, y[0], 1 + (long double)(n - 1) * 0.1F) <= 8);
        kernels->softmax[SPMX_F32](&a);
        assert_true(ulps(SPMX_F32, y[0], 1 / (1 + (long double)(n - 1) * expl(0.1F - 1.0L))) <= 8);
    }
    release_guarded();
}

static void check_softmax(spmx_dtype dtype, bool logarithm, const void *from, const void *to, int64_t first,
                          int64_t n, int64_t stride) {
    double peak = -INFINITY;
    long double sum = 0;
    for (int64_t i = 0; i < n; i++)
        peak = larger(peak, spmx_load_real(dtype, from, first + i * stride));
    for (int64_t i = 0; i < n; i++)
        sum += expl(spmx_load_real(dtype, from, first + i * stride) - peak);
    for (int64_t i = 0; i < n; i++) {
        long double shifted = spmx_load_real(dtype, from, first + i * stride) - peak;
        double got = spmx_load_real(dtype, to, first + i * stride);
        double error =
            logarithm ? ulps(dtype, got - 1, shifted - logl(sum) - 1) : ulps(dtype, got, expl(shifted) / sum);
        if (error > 8)
            fail_msg("%s softmax of %" PRId64 " is %g ulps off at %" PRId64, spmx_dtype_name(dtype), n, error,
                     i);
    }
}

/* Far from 0, and on a grid that makes their differences exact. */
static void *logits(spmx_dtype dtype, int64_t count) {
    void *x = guarded(count, spmx_dtype_size(dtype));
    double centre = 1000 * (double)(pick(3) - 1);
    for (int64_t i = 0; i < count; i++)
        put(dtype, x, i,
            centre + (double)pick(1024) / 64 + (pick(200) == 0 ? 800 : 0) - (pick(4) ? 0 : (double)pick(95)));
    sprinkle(dtype, x, count);
    return x;
}

void test_softmax(void **state) {
    (void)state;
    for (int round = 0; round < 4 * SHAPES; round++) {
        spmx_dtype dtype = round % 2 ? SPMX_F32 : SPMX_F64;
        bool logarithm = round & 2;
        spmx_along a = random_shape(round / 4);
        int64_t count = span(a.outer * a.n, a.stride, a.inner);
        void *from = logits(dtype, count);
        a.to = guarded_copy(from, count, spmx_dtype_size(dtype));
        a.from = pick(2) ? a.to : from;
        (logarithm ? kernels->log_softmax : kernels->softmax)[dtype](&a);
        for (int64_t o = 0; o < a.outer; o++)
            for (int64_t j = 0; j < a.inner; j++)
                check_softmax(dtype, logarithm, from, a.to, o * a.n * a.stride + j, a.n, a.stride);
        release_guarded();
    }
}

/* Checks the row's gradient, and returns its loss. */
static long double check_labelled_row(spmx_dtype dtype, const spmx_labelled *work, int64_t r, double scale,
                                      const void *gradient) {
    int64_t n = work->classes, label = spmx_load_integer(work->label_dtype, work->labels, r);
    double peak = -INFINITY;
    long double sum = 0;
    for (int64_t i = 0; i < n; i++)
        peak = larger(peak, spmx_load_real(dtype, work->logits, r * n + i));
    for (int64_t i = 0; i < n; i++)
        sum += expl(spmx_load_real(dtype, work->logits, r * n + i) - peak);
    for (int64_t i = 0; i < n; i++) {
        long double share = expl(spmx_load_real(dtype, work->logits, r * n + i) - peak) / sum;
        double got = spmx_load_real(dtype, gradient, r * n + i) / scale;
        assert_true(label < 0 ? got == 0 : ulps(dtype, got + 2, share - (i == label) + 2) <= 8);
    }
    return label < 0 ? 0 : peak - spmx_load_real(dtype, work->logits, r * n + label) + logl(sum);
}

void test_cross_entropy(void **state) {
    (void)state;
    for (int round = 0; round < 180; round++) {
        spmx_dtype dtype = round % 2 ? SPMX_F32 : SPMX_F64, label_dtype = pick(2) ? SPMX_I32 : SPMX_I64;
        int64_t n = round < 170 ? round / 2 : 300 + pick(4000), rows = pick(n < 10 || n == 40 ? 400 : 9);
        void *labels = guarded(rows, spmx_dtype_size(label_dtype)),
             *gradient = guarded(rows * n, spmx_dtype_size(dtype));
        for (int64_t r = 0; r < rows; r++)
            put(label_dtype, labels, r, n && pick(4) ? (double)pick(n) : -1);
        spmx_labelled work = {rows, n, logits(dtype, rows * n), labels, label_dtype};
        long double loss = 0;
        kernels->cross_entropy_gradient[dtype](&work, -0.25, gradient);
        for (int64_t r = 0; r < rows; r++)
            loss += check_labelled_row(dtype, &work, r, -0.25, gradient);
        assert_true(ulps(dtype, kernels->cross_entropy[dtype](&work) + 1, loss + 1) <= 8);
        release_guarded();
    }
}

void test_segments(void **state) {
    (void)state;
    for (int round = 0; round < 120; round++) {
        spmx_dtype dtype = (spmx_dtype)(round % 4);
        int64_t rows = 1 + pick(20);
        spmx_segmented s = {pick(2),
                            rows,
                            guarded_starts(rows),
                            pick(2) ? guarded_permutation(rows) : NULL,
                            NULL,
                            guarded(rows, spmx_dtype_size(dtype))};
        void *expected = guarded(rows, spmx_dtype_size(dtype));
        s.from = guarded_numbers(dtype, s.start[rows], true);
        for (int64_t r = s.first; r < rows; r++) {
            double sum = 0;
            for (int64_t e = s.start[r]; e < s.start[r + 1]; e++)
                sum += spmx_load_real(dtype, s.from, e);
            put(dtype, expected, s.target ? s.target[r] : r, sum);
        }
        kernels->segment_sum[dtype](&s);
        assert_same_numbers(dtype, s.to, expected, rows);
        if (spmx_dtype_is_float(dtype)) {
            void *from = logits(dtype, s.start[rows]);
            s.to = guarded_copy(from, s.start[rows], spmx_dtype_size(dtype));
            s.from = pick(2) ? s.to : from;
            kernels->segment_softmax[dtype](&s);
            for (int64_t r = s.first; r < rows; r++)
                check_softmax(dtype, false, from, s.to, s.start[r], s.start[r + 1] - s.start[r], 1);
        }
        release_guarded();
    }
}
