/* Sums that are cut into runs. Whole numbers show that each term counts once, and tenths, whose rounding
 * errors all lean one way, that the error does not grow. */
#include "tests/kernels/check.h"

#include <stdlib.h>

enum { FROM_ROWS = 5, MANY_TERMS = 200000 };

static const double allowed_error = 3e-5;

static float *filled(int64_t count, float value) {
    float *array = malloc((size_t)count * sizeof *array);
    assert_non_null(array);
    for (int64_t i = 0; i < count; i++)
        array[i] = value;
    return array;
}

static void assert_tenths(const float *sums, int64_t count, int64_t terms) {
    for (int64_t i = 0; i < count; i++)
        assert_true(fabs(sums[i] / (0.1 * (double)terms) - 1) < allowed_error);
}

/* Long rows come first, last, side by side and among short ones. */
static spmx_gather mixed_rows(spmx_dtype stored, int64_t width, bool exact) {
    enum { PLAIN = SPMX_PLAIN_TERMS };
    static const int64_t lengths[] = {PLAIN + 1, 3, 0, PLAIN, 8 * PLAIN + 5, 2 * PLAIN, 20, PLAIN + 7};
    const spmx_dtype dtype = stored == SPMX_F64 ? SPMX_F64 : SPMX_F32;
    const int64_t rows = COUNT(lengths);
    int64_t *start = guarded(rows + 1, sizeof *start);
    start[0] = 0;
    for (int64_t r = 0; r < rows; r++)
        start[r + 1] = start[r] + lengths[r];
    return (spmx_gather){.last = rows,
                         .start = start,
                         .source = guarded_indices(start[rows], FROM_ROWS),
                         .weights = pick(2) ? guarded_numbers(dtype, start[rows], exact) : NULL,
                         .target = pick(2) ? guarded_permutation(rows) : NULL,
                         .from = guarded_numbers(stored, FROM_ROWS * width, exact),
                         .to = guarded_numbers(dtype, rows * width, exact),
                         .from_stride = width,
                         .to_stride = width,
                         .width = width,
                         .from_rows = pick(2) ? FROM_ROWS : 1 << 30,
                         .accumulate = pick(2)};
}

static void check_every_term(spmx_dtype stored, int64_t width) {
    const spmx_dtype dtype = stored == SPMX_F64 ? SPMX_F64 : SPMX_F32;
    spmx_gather g = mixed_rows(stored, width, true);
    if (!g.weights)
        put(stored, (void *)g.from, pick(width), INFINITY);
    void *expected = guarded_copy(g.to, g.last * width, spmx_dtype_size(dtype));
    gather_plainly(&g, stored, SPMX_REDUCE_SUM, expected);
    kernels->gather[SPMX_REDUCE_SUM][stored](&g);
    assert_same_numbers(dtype, g.to, expected, g.last * width);
    release_guarded();
}

static void check_cuts(int64_t width) {
    spmx_gather g = mixed_rows(SPMX_F32, width, false), part = g;
    part.to = guarded_copy(g.to, g.last * width, sizeof(float));
    kernels->gather[SPMX_REDUCE_SUM][SPMX_F32](&g);
    for (; part.first < g.last; part.first = part.last) {
        part.last = spmx_min(g.last, part.first + pick(3));
        kernels->gather[SPMX_REDUCE_SUM][SPMX_F32](&part);
    }
    assert_memory_equal(g.to, part.to, g.last * width * sizeof(float));
    release_guarded();
}

static void check_error(int64_t width) {
    uint32_t *source = calloc(MANY_TERMS, sizeof *source);
    assert_non_null(source);
    float *from = filled(width, 0.1F), *to = filled(width, NAN);
    kernels->gather[SPMX_REDUCE_SUM][SPMX_F32](&(spmx_gather){.last = 1,
                                                              .start = (int64_t[]){0, MANY_TERMS},
                                                              .source = source,
                                                              .from = from,
                                                              .to = to,
                                                              .width = width});
    assert_tenths(to, width, MANY_TERMS);
    free(source);
    free(from);
    free(to);
}

void test_long_gathers(void **state) {
    (void)state;
    static const spmx_dtype dtypes[] = {SPMX_F32, SPMX_F64, SPMX_F16, SPMX_BF16};
    static const int64_t widths[] = {1, 3, 16, 41};
    for (int w = 0; w < COUNT(widths); w++) {
        for (int d = 0; d < COUNT(dtypes); d++)
            check_every_term(dtypes[d], widths[w]);
        check_cuts(widths[w]);
        check_error(widths[w]);
    }
    check_every_term(SPMX_F16, 513); /* more than one strip of columns */
}

void test_long_samples(void **state) {
    (void)state;
    enum { WIDTH = 5 * MANY_TERMS + 3 };
    float *left = filled(WIDTH, 0.1F), *right = filled(WIDTH, 1), dot = 0;
    kernels->sample[SPMX_F32](&(spmx_sample){
        .last = 1, .source = &(uint32_t){0}, .left = left, .right = right, .width = WIDTH, .values = &dot});
    assert_tenths(&dot, 1, WIDTH);
    free(left);
    free(right);
}
