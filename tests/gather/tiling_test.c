/* Tiled sums against the given ones, in whole numbers, so that the order of adding does not show. */
#include "kernels/hot_rows.h"
#include "tests/support/test.h"

typedef struct shape {
    int64_t segments, from_rows, longest, row_bytes;
    bool with_target, ones;
} shape;

static int64_t value_of(uint32_t row) {
    return (int64_t)(row * UINT32_C(2654435761) >> 8);
}

static int64_t sum_of(const spmx_segments *segments, const int32_t *weights, int64_t sum) {
    int64_t total = 0;
    for (int64_t t = segments->start[sum]; t < segments->start[sum + 1]; t++)
        total += value_of(segments->source[t]) * (weights ? weights[t] : 1);
    return total;
}

static int32_t *draw_sums(spmx_segments *segments, const shape *s, uint64_t seed) {
    int32_t *weights = NULL;
    assert_ok(spmx_segments_reserve(segments, s->segments, s->segments * s->longest,
                                    SPMX_WITH_START | (s->with_target ? SPMX_WITH_TARGET : 0)));
    assert_ok(SPMX_NEW(weights, segments->terms));
    segments->terms = 0;
    for (int64_t sum = 0; sum < s->segments; segments->start[++sum] = segments->terms) {
        if (s->with_target)
            segments->target[sum] = (uint32_t)(2 * sum + random_below(&seed, 2));
        int64_t length = random_below(&seed, 8) ? 1 + random_below(&seed, s->longest) : 0;
        for (int64_t i = 0; i < length; i++) {
            /* Mostly ascending, as in a matrix; the rest in any order, as in a bag. */
            int64_t row = sum % 16 ? i * s->from_rows / length + random_below(&seed, 3) : i * 37;
            weights[segments->terms] = s->ones ? 1 : (int32_t)random_below(&seed, 9);
            segments->source[segments->terms++] = (uint32_t)(row % s->from_rows);
        }
    }
    return weights;
}

/* `rows` is NULL, or has the row of each source. */
static void run_tiling(const spmx_tiling *tiling, const uint32_t *rows, int64_t *result, int64_t *starts) {
    const spmx_segments *segments = &tiling->segments;
    for (const spmx_band *band = tiling->bands; band < tiling->bands + tiling->band_count; band++)
        for (int64_t sum = band->first; sum < band[1].first; sum++) {
            uint32_t row = segments->target[sum];
            assert_in_range(row, band->first_row, band[1].first_row - 1);
            assert_int_equal(starts[row], sum >= band->further);
            starts[row] = 1;
            for (int64_t t = segments->start[sum]; t < segments->start[sum + 1]; t++)
                result[row] += value_of(rows ? rows[segments->source[t]] : segments->source[t]) *
                               (tiling->weights ? ((const int32_t *)tiling->weights)[t] : 1);
        }
}

/* Returns the number of sums that add to others. */
static int64_t check(shape s, uint64_t seed) {
    spmx_segments segments = {0};
    spmx_tiling made = {0};
    spmx_scratch scratch = {0};
    int32_t *weights = draw_sums(&segments, &s, seed);
    int64_t *result = NULL, *starts = NULL;
    assert_ok(SPMX_NEW(result, 2 * s.segments));
    assert_ok(SPMX_NEW(starts, 2 * s.segments));
    spmx_summed_rows rows = {s.row_bytes / 4, s.row_bytes};
    assert_ok(spmx_tile(&made, &segments, weights, SPMX_I32, rows, NULL, &scratch));
    assert_true(!s.ones || !made.weights);
    assert_int_equal(made.bands[0].first_row, 0);
    assert_int_equal(made.segments.terms, segments.terms);
    run_tiling(&made, NULL, result, starts);
    for (int64_t sum = 0; sum < segments.count; sum++) {
        int64_t row = segments.target ? segments.target[sum] : sum;
        assert_int_equal(starts[row]--, 1);
        assert_int_equal(result[row], sum_of(&segments, weights, sum));
    }
    for (int64_t row = 0; row < 2 * s.segments; row++)
        assert_int_equal(starts[row], 0);
    int64_t further = made.segments.count - segments.count;
    spmx_free(weights);
    spmx_free(result);
    spmx_free(starts);
    spmx_segments_release(&segments);
    spmx_tiling_release(&made);
    spmx_scratch_release(&scratch);
    return further;
}

static void every_row_is_begun_once_within_its_band_and_gets_its_sum(void **state) {
    (void)state;
    for (uint64_t trial = 0; trial < 100; trial++) {
        uint64_t seed = trial;
        shape s = {.segments = random_below(&seed, trial % 4 ? 700 : 4)};
        s.from_rows = 1 + random_below(&seed, 600);
        s.longest = 1 + random_below(&seed, 300);
        s.row_bytes = trial % 10 ? 4 << random_below(&seed, 11) : 0;
        s.with_target = random_below(&seed, 2);
        s.ones = random_below(&seed, 3) == 0;
        check(s, seed);
    }
    check((shape){.segments = 9000, .from_rows = 9000, .longest = 20, .row_bytes = 4}, 1);
    check((shape){.segments = 5, .from_rows = 500, .longest = 150000, .row_bytes = 256}, 1);
}

static void only_wide_rows_that_are_used_often_get_panels(void **state) {
    (void)state;
    shape s = {.segments = 600, .from_rows = 500, .longest = 300, .row_bytes = 256};
    assert_true(check(s, 0) > s.segments);
    s.row_bytes = 64;
    assert_int_equal(check(s, 0), 0);
    s.row_bytes = 256;
    s.longest = 6;
    assert_int_equal(check(s, 0), 0);
}

/* Returns the number of panels. With `skewed`, a few rows are in most terms. */
static int check_hot_rows(shape s, bool skewed) {
    spmx_segments segments = {0};
    spmx_hot_tiling made = {0};
    spmx_scratch scratch = {0};
    uint64_t seed = 1;
    int32_t *weights = draw_sums(&segments, &s, seed);
    int64_t *result = NULL;
    for (int64_t t = 0; t < segments.terms; t++)
        segments.source[t] =
            (uint32_t)(skewed ? random_below(&seed, 1 + (s.from_rows >> random_below(&seed, 8)))
                              : t * s.from_rows / segments.terms);
    assert_ok(SPMX_NEW(result, 4 * s.segments));
    int64_t *starts = result + 2 * s.segments;
    assert_ok(spmx_tile_with_hot_rows(&made, &segments, weights, SPMX_I32,
                                      (spmx_summed_rows){s.row_bytes / 4, s.row_bytes}, &scratch));
    for (const spmx_hot_panel *panel = made.panels; panel < made.panels + made.count; panel++)
        run_tiling(&panel->tiling, panel->rows, result, starts);
    run_tiling(&made.rest, NULL, result, starts);
    for (int64_t sum = 0; sum < segments.count; sum++) {
        int64_t row = segments.target ? segments.target[sum] : sum;
        assert_int_equal(starts[row], 1);
        assert_int_equal(result[row], sum_of(&segments, weights, sum));
    }
    int count = made.count;
    spmx_free(weights);
    spmx_free(result);
    spmx_segments_release(&segments);
    spmx_hot_tiling_release(&made);
    spmx_scratch_release(&scratch);
    return count;
}

static void hot_rows_get_panels_where_the_cache_would_lose_them(void **state) {
    (void)state;
    shape s = {.segments = 2000, .from_rows = 9000, .longest = 200, .row_bytes = 2048};
    assert_true(check_hot_rows(s, true) > 1);
    assert_int_equal(check_hot_rows(s, false), 0);
    s.with_target = s.ones = true;
    assert_true(check_hot_rows(s, true) > 1);
    s.row_bytes = 64;
    assert_int_equal(check_hot_rows(s, true), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_begun_once_within_its_band_and_gets_its_sum),
        cmocka_unit_test(only_wide_rows_that_are_used_often_get_panels),
        cmocka_unit_test(hot_rows_get_panels_where_the_cache_would_lose_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
