/* Tiled sums against the given ones, in whole numbers, so that the order of adding does not show. */
#include "kernels/cache_order.h"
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
            assert_true(tiling->scattered || (row >= band->first_row && row < band[1].first_row));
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
    spmx_summed_rows rows = {s.row_bytes / 4, .bytes = s.row_bytes};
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
                                      (spmx_summed_rows){s.row_bytes / 4, .bytes = s.row_bytes}, &scratch));
    for (const spmx_hot_panel *panel = made.panels; panel < made.panels + made.count; panel++)
        run_tiling(&panel->tiling, panel->rows, result, starts);
    run_tiling(&made.rest, NULL, result, starts);
    for (int64_t sum = 0; made.count && sum < segments.count; sum++) {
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

/* Tiles the five-point stencil on a grid of `width` columns, whose point p has the number p * `multiplier`.
 * Says whether its rows are made in another order. */
static bool check_order(int64_t width, int64_t multiplier) {
    enum { POINTS = 1 << 16 };
    const int64_t steps[] = {-width, -1, 0, 1, width};
    spmx_segments segments = {0};
    spmx_tiling made = {0};
    spmx_scratch scratch = {0};
    int64_t *result = NULL, *point = NULL;
    int32_t *weights = NULL;
    assert_ok(spmx_segments_reserve(&segments, POINTS, 5 * (int64_t)POINTS, SPMX_WITH_START));
    assert_ok(SPMX_NEW(result, 3 * (int64_t)POINTS));
    assert_ok(SPMX_NEW(weights, segments.terms));
    point = result + 2 * (int64_t)POINTS;
    for (int64_t p = 0; p < POINTS; p++)
        point[p * multiplier % POINTS] = p;
    for (int64_t t = 0; t < segments.terms; t++) {
        segments.source[t] = (uint32_t)((point[t / 5] + steps[t % 5] + POINTS) * multiplier % POINTS);
        segments.start[t / 5 + 1] = t + 1;
        weights[t] = (int32_t)(t % 7);
    }
    spmx_summed_rows rows = {256, .bytes = 1024};
    assert_ok(spmx_tile_in_cache_order(&made, &segments, weights, SPMX_I32, rows, &scratch));
    run_tiling(&made, NULL, result, result + POINTS);
    for (int64_t sum = 0; sum < POINTS; sum++)
        assert_int_equal(result[sum], sum_of(&segments, weights, sum));
    bool scattered = made.scattered;
    spmx_free(weights);
    spmx_free(result);
    spmx_segments_release(&segments);
    spmx_tiling_release(&made);
    spmx_scratch_release(&scratch);
    return scattered;
}

static void rows_change_order_where_the_cache_would_lose_their_sources(void **state) {
    (void)state;
    assert_false(check_order(64, 1));
    assert_true(check_order(2048, 1));
    assert_true(check_order(64, 12345));
}

/* Rows 0 to 5 are alike, row 6 repeats a source, and row 7 has nothing in common with any. */
static void alike_rows_are_grouped_by_the_subsets_of_their_sources(void **state) {
    (void)state;
    enum { ROWS = 8, LENGTH = 20 };
    int64_t start[ROWS + 1] = {0};
    uint32_t source[ROWS * LENGTH];
    int32_t weights[ROWS * LENGTH];
    bool grouped[ROWS];
    for (int t = 0; t < ROWS * LENGTH; start[t / LENGTH + 1] = t + 1, t++) {
        source[t] = (uint32_t)(t % LENGTH + (t / LENGTH == 7 ? 100 : t / LENGTH % 2));
        weights[t] = t;
    }
    source[6 * LENGTH + 1] = 0;
    spmx_segments segments = {ROWS, start[ROWS], start, .source = source};
    spmx_row_groups made = {0};
    assert_ok(
        spmx_group_rows(&made, &(spmx_grouping){&segments, weights, sizeof *weights, 3}, 0, ROWS, grouped));
    assert_memory_equal(grouped, ((bool[ROWS]){1, 1, 1, 1, 1, 1, 0, 0}), sizeof grouped);
    spmx_row_group wanted[] = {{{0, 1, 2, 3}, {[5 - 1] = 1, [10 - 1] = 1, [15 - 1] = LENGTH - 1}, 4},
                               {{4, 5, 5, 5}, {1, 1, LENGTH - 1}, 2}};
    assert_memory_equal(made.groups, wanted, sizeof wanted);
    assert_memory_equal(made.source, ((uint32_t[]){0, LENGTH, 1, 2}), 4 * sizeof *source);
    assert_memory_equal(made.weights, ((int32_t[]){0, 40, 39, 79, 1, 20, 41, 60}), 8 * sizeof *weights);
    assert_int_equal(made.end.term, 6 * LENGTH);
    spmx_row_groups_release(&made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_is_begun_once_within_its_band_and_gets_its_sum),
        cmocka_unit_test(only_wide_rows_that_are_used_often_get_panels),
        cmocka_unit_test(hot_rows_get_panels_where_the_cache_would_lose_them),
        cmocka_unit_test(rows_change_order_where_the_cache_would_lose_their_sources),
        cmocka_unit_test(alike_rows_are_grouped_by_the_subsets_of_their_sources),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
