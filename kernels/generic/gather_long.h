/* Template: the gather-sum of floats, with rows of any length.
 *
 * The rounding error of a plain sum grows with its length. So a row of more than SPMX_PLAIN_TERMS entries is
 * cut into runs of that many. The plain kernel sums each run, and their sums are added with compensation. */

#ifndef SPMX_KERNELS_GENERIC_GATHER_LONG_H
#define SPMX_KERNELS_GENERIC_GATHER_LONG_H

/* One call of the plain kernel sums so many runs, and prefetches from each into the next. */
enum { RUNS_AT_ONCE = 8 };

typedef void gather_kernel(const spmx_gather *);

/* The first row from `row` on that is too long for a plain sum, or `last`. Short rows are passed over many at
 * a time, so the search looks at about one start in every SPMX_PLAIN_TERMS entries. */
INLINE int64_t find_long_row(const int64_t *start, int64_t row, int64_t last) {
    for (int64_t step = 32; row < last;) {
        const int64_t end = spmx_min(row + step, last);
        if (start[end] - start[row] <= SPMX_PLAIN_TERMS) {
            row = end;
            step += step / 4 + 1;
        } else if (step == 1) {
            break;
        } else {
            step /= 2;
        }
    }
    return row;
}

#endif

/* `g` has one row, and at most STRIP_VECTORS vectors of columns. */
INLINE void F(sum_in_runs)(const spmx_gather *g, gather_kernel *plain) {
    T sums[RUNS_AT_ONCE][STRIP_VECTORS * LANES];
    T *to = (T *)g->to + (g->target ? g->target[g->first] : g->first) * g->to_stride;
    F(total) totals[STRIP_VECTORS];
    int64_t start[RUNS_AT_ONCE + 1];
    spmx_gather runs = {.start = start,
                        .source = g->source,
                        .weights = g->weights,
                        .from = g->from,
                        .scales = g->scales,
                        .to = sums,
                        .from_stride = g->from_stride,
                        .to_stride = g->width == 1 ? 1 : STRIP_VECTORS * LANES,
                        .width = g->width,
                        .from_rows = g->from_rows};
    for (int64_t j = 0; j < g->width; j += LANES)
        totals[j / LANES] = (F(total)){g->accumulate ? F(load_up_to)(to + j, g->width - j) : (V){0}, {0}};
    for (int64_t e = g->start[g->first], end = g->start[g->first + 1]; e < end;) {
        for (start[0] = e, runs.last = 0; runs.last < RUNS_AT_ONCE && e < end;)
            start[++runs.last] = e = spmx_min(e + SPMX_PLAIN_TERMS, end);
        plain(&runs);
        for (int64_t run = 0; run < runs.last; run++) {
            const T *sum = (const T *)runs.to + run * runs.to_stride;
            for (int64_t j = 0; j < g->width; j += LANES)
                F(total_add)(SUM, &totals[j / LANES], F(load_up_to)(sum + j, g->width - j));
        }
    }
    for (int64_t j = 0; j < g->width; j += LANES)
        F(store_up_to)(to + j, F(total_value)(SUM, totals[j / LANES]), g->width - j);
}

OUTLINE void F(gather_long_row)(const spmx_gather *g, int64_t row, gather_kernel *plain, int64_t from_size) {
    spmx_gather strip = *g;
    strip.first = row;
    strip.last = row + 1;
    for (int64_t column = 0; column < g->width; column += strip.width) {
        strip.width = spmx_min(STRIP_VECTORS * LANES, g->width - column);
        strip.from = (const char *)g->from + column * from_size;
        strip.to = (T *)g->to + column;
        F(sum_in_runs)(&strip, plain);
    }
}

/* `from_size` is that of an element of `from`. */
OUTLINE void F(gather_any_rows)(const spmx_gather *g, gather_kernel *plain, int64_t from_size) {
    spmx_gather part = *g;
    for (; part.first < g->last; part.first = part.last + 1) {
        part.last = find_long_row(g->start, part.first, g->last);
        plain(&part);
        if (part.last < g->last)
            F(gather_long_row)(g, part.last, plain, from_size);
    }
}
