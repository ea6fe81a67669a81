#include "tests/kernels/check.h"

#include <string.h>

enum { FROM_ROWS = 11 };

static spmx_dtype result_dtype(spmx_dtype stored) {
    return spmx_dtype_computes(stored) ? stored : SPMX_F32;
}

/* Every width up to 40, then those around each size of panel. */
static int64_t next_width(int64_t width) {
    return width + (width < 40 || (width + 1) % 16 < 2 ? 1 : width % 16 == 1 ? 7 : 15 - width % 16);
}

/* Runs of equally long rows, as in a matrix that has been sorted. */
static int64_t *starts_in_runs(int64_t rows) {
    int64_t *start = guarded_starts(rows);
    for (int64_t r = 0, length = 0; r < rows; r++) {
        length = r == 0 || pick(8) == 0 ? pick(20) : length;
        start[r + 1] = start[r] + length;
    }
    return start;
}

/* Gives 8-bit rows scales under which their sums are exact. */
static const void *guarded_bytes(spmx_gather *g) {
    g->from_stride += SPMX_SCALE_BYTES;
    uint8_t *bytes = guarded(span(FROM_ROWS, g->from_stride, g->width + SPMX_SCALE_BYTES), 1);
    for (int64_t r = 0; r < FROM_ROWS; r++)
        memcpy(bytes + r * g->from_stride + g->width, (float[]){(float)pick(4) / 2, (float)-pick(99)},
               SPMX_SCALE_BYTES);
    g->scales = bytes + g->width;
    return bytes;
}

static spmx_gather random_gather(spmx_dtype stored, int64_t rows, int64_t width, bool exact) {
    spmx_gather g = {.last = rows, .width = width, .accumulate = pick(3) == 0};
    g.start = pick(5) ? (pick(3) ? guarded_starts : starts_in_runs)(rows) : NULL;
    int64_t entries = g.start ? g.start[rows] : rows;
    g.source = guarded_indices(entries, FROM_ROWS);
    g.weights = pick(3) ? guarded_numbers(result_dtype(stored), entries, exact) : NULL;
    g.target = pick(2) ? guarded_permutation(rows) : NULL;
    g.from_stride = width + 3 * (pick(3) == 0);
    g.to_stride = width + 2 * (pick(3) == 0);
    g.from = stored == SPMX_U8 ? guarded_bytes(&g)
                               : guarded_numbers(stored, span(FROM_ROWS, g.from_stride, width), exact);
    g.to = guarded_numbers(result_dtype(stored), span(rows, g.to_stride, width), exact);
    /* Sizes that turn on prefetching and streaming stores. */
    g.from_rows = pick(2) ? FROM_ROWS : 1 << 30;
    g.to_rows = pick(2) ? 0 : 1 << 30;
    return g;
}

static double identity_of(spmx_reduction how, spmx_dtype dtype) {
    return how == SPMX_REDUCE_SUM ? 0 : how == SPMX_REDUCE_MAX ? least(dtype) : -least(dtype) - 1;
}

static double term_of(const spmx_gather *g, spmx_dtype stored, int64_t e, int64_t c) {
    double x = spmx_load_real(stored, g->from, g->source[e] * g->from_stride + c);
    float scale[2] = {1, 0};
    if (stored == SPMX_U8)
        memcpy(scale, (const char *)g->scales + g->source[e] * g->from_stride, sizeof scale);
    x = x * scale[0] + scale[1];
    if (!g->weights)
        return x;
    double weight = spmx_load_real(result_dtype(stored), g->weights, e);
    return g->adds_weights ? x + weight : x * weight;
}

void gather_plainly(const spmx_gather *g, spmx_dtype stored, spmx_reduction how, void *to) {
    spmx_dtype dtype = result_dtype(stored);
    for (int64_t r = g->first; r < g->last; r++)
        for (int64_t c = 0; c < g->width; c++) {
            int64_t at = (g->target ? g->target[r] : r) * g->to_stride + c;
            double result = g->accumulate ? spmx_load_real(dtype, to, at) : identity_of(how, dtype);
            for (int64_t e = g->start ? g->start[r] : r; e < (g->start ? g->start[r + 1] : r + 1); e++) {
                double x = term_of(g, stored, e, c);
                result = how == SPMX_REDUCE_MAX   ? larger(x, result)
                         : how == SPMX_REDUCE_MIN ? -larger(-x, -result)
                                                  : result + x;
            }
            if (dtype == SPMX_I64 && result >= 0x1p63) /* No double is the greatest i64. */
                ((int64_t *)to)[at] = INT64_MAX;
            else
                put(dtype, to, at, result);
        }
}

static void check_gather(spmx_dtype stored, int64_t width, spmx_reduction how) {
    spmx_dtype dtype = result_dtype(stored);
    int64_t rows = pick(width < 3 || pick(12) == 0 ? 70 : 7);
    spmx_gather g = random_gather(stored, rows, width, true);
    g.first = spmx_min(pick(3), rows);
    g.adds_weights = how != SPMX_REDUCE_SUM && pick(2);
    g.weights = how == SPMX_REDUCE_SUM || stored == dtype ? g.weights : NULL;
    if (width > 0 && spmx_dtype_is_float(stored) && pick(2))
        put(stored, (void *)g.from, pick(width), pick(2) ? NAN : INFINITY);
    int64_t count = span(rows, g.to_stride, width);
    void *expected = guarded_copy(g.to, count, spmx_dtype_size(dtype));
    gather_plainly(&g, stored, how, expected);
    kernels->gather[how][stored](&g);
    assert_same_numbers(dtype, g.to, expected, count);
    release_guarded();
}

void test_gather(void **state) {
    (void)state;
    static const spmx_dtype stored[] = {SPMX_F32, SPMX_F64, SPMX_I32, SPMX_I64, SPMX_F16, SPMX_BF16, SPMX_U8};
    for (int s = 0; s < COUNT(stored); s++)
        for (int64_t width = 0; width <= 273; width = next_width(width))
            for (int round = 0; round < (width < 3 ? 30 : 5); round++)
                check_gather(stored[s], width,
                             round % 5 < 3 ? SPMX_REDUCE_SUM : (spmx_reduction)(round % 5 - 2));
}

void test_gather_cuts(void **state) {
    (void)state;
    enum { ROWS = 40 };
    for (int64_t width = 1, trial = 0; width <= 160; width = ++trial < 40 ? 1 : next_width(width)) {
        spmx_gather g = random_gather(SPMX_F32, ROWS, width, false), part = g;
        int64_t count = span(ROWS, g.to_stride, width);
        part.to = guarded_copy(g.to, count, sizeof(float));
        kernels->gather[SPMX_REDUCE_SUM][SPMX_F32](&g);
        for (part.first = 0; part.first < ROWS; part.first = part.last) {
            part.last = spmx_min(ROWS, part.first + pick(19));
            part.from_rows = pick(2) ? FROM_ROWS : 1 << 30;
            kernels->gather[SPMX_REDUCE_SUM][SPMX_F32](&part);
        }
        assert_memory_equal(g.to, part.to, count * sizeof(float));
        release_guarded();
    }
}

/* Adds a group's terms to `expected` one at a time. Advances the source and the weights of `g` past them. */
static void add_group_plainly(spmx_gather *g, spmx_dtype dtype, const spmx_row_group *group, void *expected) {
    spmx_gather term = *g;
    term.last = group->rows;
    term.target = group->target;
    term.start = (int64_t[SPMX_GROUP_ROWS + 1]){0};
    gather_plainly(&term, dtype, SPMX_REDUCE_SUM, expected); /* starts the sums */
    for (int subset = 1; subset < SPMX_GROUP_SUBSETS; subset++)
        for (int i = 0; i < group->counts[subset - 1]; i++, g->source++)
            for (int r = 0; r < group->rows; r++) {
                if (!(subset >> r & 1))
                    continue;
                term = *g;
                term.last = 1;
                term.target = &group->target[r];
                term.accumulate = true;
                gather_plainly(&term, dtype, SPMX_REDUCE_SUM, expected);
                g->weights = g->weights ? (const char *)g->weights + spmx_dtype_size(dtype) : NULL;
            }
}

static void check_groups(spmx_dtype dtype, int64_t width) {
    enum { GROUPS = 3, ROWS = GROUPS * SPMX_GROUP_ROWS };
    spmx_row_group groups[GROUPS] = {0};
    spmx_gather g = random_gather(dtype, ROWS, width, true);
    const uint32_t *targets = guarded_permutation(ROWS);
    int64_t sources = 0, terms = 0, count = span(ROWS, g.to_stride, width);
    for (spmx_row_group *group = groups; group < groups + GROUPS; group++, targets += SPMX_GROUP_ROWS) {
        group->rows = (uint16_t)(2 + pick(SPMX_GROUP_ROWS - 1));
        for (int r = 0; r < SPMX_GROUP_ROWS; r++)
            group->target[r] = targets[spmx_min(r, group->rows - 1)];
        for (unsigned subset = 1; subset < 1U << group->rows; subset++) {
            sources += group->counts[subset - 1] = (uint16_t)pick(4);
            terms += (int64_t)group->counts[subset - 1] * __builtin_popcount(subset);
        }
    }
    g.start = NULL;
    g.last = GROUPS;
    g.source = guarded_indices(sources, FROM_ROWS);
    g.weights = pick(3) ? guarded_numbers(dtype, terms + SPMX_GROUP_ROWS, true) : NULL;
    put(dtype, (void *)g.from, pick(width), INFINITY);
    void *expected = guarded_copy(g.to, count, spmx_dtype_size(dtype));
    kernels->gather_groups[dtype](&g, groups);
    for (int i = 0; i < GROUPS; i++)
        add_group_plainly(&g, dtype, &groups[i], expected);
    assert_same_numbers(dtype, g.to, expected, count);
    release_guarded();
}

void test_gather_groups(void **state) {
    (void)state;
    for (int64_t width = 1; width <= 150; width = next_width(width))
        for (int round = 0; round < (width == 1 ? 20 : 4); round++)
            check_groups(round % 2 ? SPMX_F64 : SPMX_F32, width);
}

static void share_plainly(const spmx_ties *t, spmx_dtype dtype, spmx_reduction how, int64_t r, int64_t c,
                          void *gradient) {
    const spmx_gather *g = &t->gather;
    double sign = how == SPMX_REDUCE_MAX ? 1 : -1, most = -INFINITY, ties = 0;
    for (int64_t e = g->start[r]; e < g->start[r + 1]; e++)
        most = fmax(most, sign * term_of(g, dtype, e, c));
    for (int64_t e = g->start[r]; e < g->start[r + 1]; e++)
        ties += sign * term_of(g, dtype, e, c) == most;
    for (int64_t e = g->start[r]; e < g->start[r + 1]; e++) {
        int64_t element = g->source[e] * g->from_stride + c, at = t->by_weights ? e : element;
        double share = spmx_load_real(dtype, g->to, (g->target ? g->target[r] : r) * g->to_stride + c) / ties;
        if (g->weights && !g->adds_weights)
            share *= t->by_weights ? spmx_load_real(dtype, g->from, element)
                                   : spmx_load_real(dtype, g->weights, e);
        if (sign * term_of(g, dtype, e, c) == most)
            put(dtype, gradient, at, spmx_load_real(dtype, gradient, at) + share);
    }
}

void test_ties(void **state) {
    (void)state;
    for (int64_t width = 0, round = 0; width <= 273; width = ++round % 4 ? width : next_width(width)) {
        spmx_dtype dtype = round % 2 ? SPMX_F32 : SPMX_F64;
        spmx_reduction how = pick(2) ? SPMX_REDUCE_MIN : SPMX_REDUCE_MAX;
        spmx_ties t = {.gather = random_gather(dtype, 1 + pick(5), width, true)};
        if (t.gather.start) {
            t.gather.adds_weights = pick(2);
            t.by_weights = t.gather.weights && pick(2);
            int64_t count =
                t.by_weights ? t.gather.start[t.gather.last] : span(FROM_ROWS, t.gather.from_stride, width);
            t.gradient = guarded_numbers(dtype, count, true);
            void *expected = guarded_copy(t.gradient, count, spmx_dtype_size(dtype));
            for (int64_t i = 0; i < t.gather.last * width; i++)
                share_plainly(&t, dtype, how, i / width, i % width, expected);
            kernels->ties[how][dtype](&t);
            for (int64_t i = 0; i < count; i++)
                assert_true(fabs(spmx_load_real(dtype, t.gradient, i) - spmx_load_real(dtype, expected, i)) <
                            1e-3);
        }
        release_guarded();
    }
}

void test_quantize(void **state) {
    (void)state;
    enum { ROWS = 3 };
    for (int64_t width = 1; width <= 70; width++) {
        const int64_t stride = width + SPMX_SCALE_BYTES;
        float *from = guarded_numbers(SPMX_F32, ROWS * width, false),
              *back = guarded(ROWS * width, sizeof *back);
        uint8_t *bytes = guarded(ROWS * stride, 1);
        kernels->quantize(bytes, from, ROWS, width);
        kernels->dequantize(back, bytes, ROWS, width);
        for (int64_t r = 0; r < ROWS; r++) {
            float low = INFINITY, high = -INFINITY;
            for (int64_t i = r * width; i < (r + 1) * width; i++) {
                low = fminf(low, from[i]);
                high = fmaxf(high, from[i]);
            }
            assert_memory_equal(bytes + r * stride + width, ((float[]){(high - low) / 255, low}),
                                SPMX_SCALE_BYTES);
            for (int64_t c = 0, i = r * width; c < width; c++, i++) {
                assert_int_equal(bytes[r * stride + c],
                                 lrintf((from[i] - low) * (255 / (high - low + 1e-8F))));
                assert_true(fabsf(back[i] - from[i]) <= (high - low) / 510 + 1e-6F);
            }
        }
        release_guarded();
    }
}

void test_sample(void **state) {
    (void)state;
    for (spmx_dtype dtype = SPMX_F32; dtype <= SPMX_I64; dtype++)
        for (int64_t width = 0; width <= 130; width = next_width(width)) {
            int64_t rows = 1 + pick(pick(3) ? 9 : 60);
            spmx_sample s = {.first = pick(2), .last = rows, .start = guarded_starts(rows), .width = width};
            int64_t entries = s.start[rows];
            s.source = guarded_indices(entries, FROM_ROWS);
            s.target = pick(2) ? guarded_permutation(rows) : NULL;
            s.left = guarded_numbers(dtype, rows * width, true);
            s.right = guarded_numbers(dtype, FROM_ROWS * width, true);
            s.right_rows = pick(2) ? FROM_ROWS : 1 << 30;
            s.values = guarded_numbers(dtype, entries, true);
            void *expected = guarded_copy(s.values, entries, spmx_dtype_size(dtype));
            for (int64_t r = s.first; r < rows; r++)
                for (int64_t e = s.start[r]; e < s.start[r + 1]; e++) {
                    double sum = 0;
                    for (int64_t c = 0; c < width; c++)
                        sum += spmx_load_real(dtype, s.left, (s.target ? s.target[r] : r) * width + c) *
                               spmx_load_real(dtype, s.right, s.source[e] * width + c);
                    put(dtype, expected, e, sum);
                }
            kernels->sample[dtype](&s);
            assert_same_numbers(dtype, s.values, expected, entries);
            release_guarded();
        }
}
