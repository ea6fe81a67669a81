#include "tests/kernels/check.h"

enum { TABLE_ROWS = 45 };

static void *positive_numbers(spmx_dtype dtype, int64_t count) {
    void *numbers = guarded(count, spmx_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        put(dtype, numbers, i, 1.25 + pick_real());
    return numbers;
}

static double blend(spmx_dtype real, void *slot, int64_t at, double keep, double addend) {
    put(real, slot, at, keep * spmx_load_real(real, slot, at) + addend);
    return spmx_load_real(real, slot, at);
}

static void update_plainly(const spmx_update *u, spmx_dtype stored, spmx_dtype real) {
    for (int64_t r = 0; r < u->rows; r++) {
        double mean = 0;
        for (int64_t c = 0; c < u->gradient_width; c++)
            mean += pow(spmx_load_real(real, u->gradients, r * u->gradient_width + c), 2) /
                    (double)u->gradient_width;
        if (u->mean_squares)
            mean = spmx_load_real(real, u->mean_squares, r);
        double row_sum = u->rule == SPMX_ROWWISE_ADAGRAD ? blend(real, u->first, u->target[r], 1, mean) : 0;
        for (int64_t c = 0; c < u->width; c++) {
            int64_t at = u->target[r] * u->width + c;
            double w = spmx_load_real(stored, u->weights, at);
            double g = spmx_load_real(real, u->gradients, r * u->gradient_width + u->column + c) +
                       u->decay * w,
                   step = g;
            if (u->rule == SPMX_MOMENTUM)
                step = blend(real, u->first, at, u->beta1, g);
            if (u->rule == SPMX_ADAGRAD)
                step = g / (sqrt(blend(real, u->first, at, 1, g * g)) + u->epsilon);
            if (u->rule == SPMX_ROWWISE_ADAGRAD)
                step = g / (sqrt(row_sum) + u->epsilon);
            if (u->rule == SPMX_ADAM)
                step = blend(real, u->first, at, u->beta1, (1 - u->beta1) * g) /
                       (sqrt(blend(real, u->second, at, u->beta2, (1 - u->beta2) * g * g)) + u->epsilon);
            put(stored, u->weights, at, w * (1 - u->shrink) - u->rate * step);
        }
    }
}

/* Rows that are no target keep their bits. */
static void assert_close(const spmx_update *u, spmx_dtype dtype, const char *got, const char *expected,
                         int64_t width) {
    static const double tolerance[] = {
        [SPMX_F32] = 2e-6, [SPMX_F64] = 1e-14, [SPMX_F16] = 0x1p-10, [SPMX_BF16] = 0x1p-7};
    size_t bytes = (size_t)width * spmx_dtype_size(dtype);
    for (int64_t r = 0; r < TABLE_ROWS; r++) {
        const char *row = got + u->target[r] * bytes, *wanted = expected + u->target[r] * bytes;
        if (r >= u->rows && width)
            assert_memory_equal(row, wanted, bytes);
        for (int64_t c = 0; c < width; c++) {
            double x = spmx_load_real(dtype, wanted, c);
            assert_true(fabs(spmx_load_real(dtype, row, c) - x) <= tolerance[dtype] * fmax(fabs(x), 0.5));
        }
    }
}

static void check_update(spmx_dtype stored, spmx_rule rule, int64_t width) {
    spmx_dtype real = stored == SPMX_F64 ? SPMX_F64 : SPMX_F32;
    int64_t slot_width = rule == SPMX_ROWWISE_ADAGRAD ? 1 : width, slots = TABLE_ROWS * slot_width;
    spmx_update u = {.rule = rule,
                     .rows = pick(8),
                     .known_rows = TABLE_ROWS,
                     .target = guarded_permutation(TABLE_ROWS),
                     .width = width,
                     .column = pick(3),
                     .rate = 0.3,
                     .epsilon = 0.01,
                     .beta1 = 0.8,
                     .beta2 = 0.9,
                     .decay = pick(2) ? 0.1 : 0,
                     .shrink = pick(2) ? 0.05 : 0};
    u.mean_squares = pick(2) ? positive_numbers(real, u.rows) : NULL;
    u.gradient_width = u.column + width + (width ? pick(2) : 1);
    u.gradients = guarded_numbers(real, u.rows * u.gradient_width, false);
    u.weights = guarded_numbers(stored, TABLE_ROWS * width, false);
    spmx_update plain = u;
    plain.weights = guarded_copy(u.weights, TABLE_ROWS * width, spmx_dtype_size(stored));
    if (rule != SPMX_SGD)
        plain.first = guarded_copy(u.first = positive_numbers(real, slots), slots, spmx_dtype_size(real));
    if (rule == SPMX_ADAM)
        plain.second = guarded_copy(u.second = positive_numbers(real, slots), slots, spmx_dtype_size(real));
    update_plainly(&plain, stored, real);
    kernels->update[stored](&u);
    assert_close(&u, stored, u.weights, plain.weights, width);
    if (u.first)
        assert_close(&u, real, u.first, plain.first, slot_width);
    if (u.second)
        assert_close(&u, real, u.second, plain.second, slot_width);
    release_guarded();
}

void test_update(void **state) {
    static const spmx_dtype dtypes[] = {SPMX_F32, SPMX_F64, SPMX_F16, SPMX_BF16};
    (void)state;
    for (int d = 0; d < COUNT(dtypes); d++)
        for (spmx_rule rule = SPMX_SGD; rule <= SPMX_MOMENTUM; rule++)
            for (int64_t width = 0; width <= 65; width += width < 19        ? 1
                                                          : width % 16 == 0 ? 1
                                                                            : 16 - width % 16)
                check_update(dtypes[d], rule, width);
}
