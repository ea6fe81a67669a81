/* Template: softmax and its logarithm. NaN need not win the maximum, since it reaches the sum anyway. */

#define ROW_GROUP 4

INLINE V F(peak_of_lanes)(V x) {
    UNROLL
    for (int level = 3; level >= BITS / 64; level--)
        if (1 << level < WORDS)
            x = F(greater)(x, (V)swap_words((vu32)x, 1 << level));
    return x;
}

INLINE V F(run_peak)(const T *x, int64_t n) {
    if (n < LANES)
        return F(peak_of_lanes)(F(keep_first)(F(load_part)(x, n), n, F(least)));
    V peak = F(load)(x + n - LANES);
    int64_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES)
        peak =
            F(greater)(peak, F(greater)(F(greater)(F(load)(x + i), F(load)(x + i + LANES)),
                                        F(greater)(F(load)(x + i + 2 * LANES), F(load)(x + i + 3 * LANES))));
    for (; i + LANES < n; i += LANES)
        peak = F(greater)(peak, F(load)(x + i));
    return F(peak_of_lanes)(peak);
}

/* Writes x - peak for the logarithm and its exponential otherwise, and returns the exponential. */
INLINE V F(softmax_term)(bool logarithm, T *to, const T *from, int64_t count, V peak) {
    V shifted = F(load_up_to)(from, count) - peak, term = F(exp_nonpositive)(shifted);
    F(store_up_to)(to, logarithm ? shifted : term, count);
    return term;
}

INLINE V F(run_terms)(bool logarithm, T *to, const T *from, int64_t n, V peak) {
    F(total) total = {{0}, {0}};
    V sum = {0};
    int64_t i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        V shifted[4], terms[4];

        UNROLL
        for (int v = 0; v < 4; v++) {
            shifted[v] = F(load)(from + i + v * LANES) - peak;
            terms[v] = F(exp_nonpositive)(shifted[v]);
        }
        UNROLL
        for (int v = 0; v < 4; v++)
            F(store)(to + i + v * LANES, logarithm ? shifted[v] : terms[v]);
        sum += (terms[0] + terms[1]) + (terms[2] + terms[3]);
        if ((uint64_t)(i + 4 * LANES) % (4 * BLOCK_TERMS * LANES) == 0) {
            F(total_add)(SUM, &total, sum);
            sum = (V){0};
        }
    }
    for (; i + LANES <= n; i += LANES)
        sum += F(softmax_term)(logarithm, to + i, from + i, LANES, peak);
    if (i < n)
        sum += F(keep_first)(F(softmax_term)(logarithm, to + i, from + i, n - i, peak), n - i, 0);
    return F(across)(SUM, sum + (total.value + total.error));
}

INLINE V F(softmax_scale)(bool logarithm, V sum) {
    return logarithm ? F(log)(sum) : 1 / sum;
}

INLINE void F(softmax_finish)(bool logarithm, T *to, int64_t count, V scale) {
    V x = F(load_up_to)(to, count);
    F(store_up_to)(to, logarithm ? x - scale : x * scale, count);
}

/* Run r starts at start[r], or at r * n if `start` is NULL. Each pass over a run waits for the one before it,
 * so short runs go through the passes in groups. */
INLINE void F(softmax_runs)(bool logarithm, spmx_segmented s, int64_t n) {
    const int64_t group = n > 1024 ? 1 : ROW_GROUP;
    const T *from = s.from;
    T *to = s.to;
    for (int64_t r = s.first; r < s.last; r += group) {
        int64_t count = spmx_min(group, s.last - r), at[ROW_GROUP + 1];
        V found[ROW_GROUP];
        for (int64_t g = 0; g <= count; g++)
            at[g] = s.start ? s.start[r + g] : (r + g) * n;
        for (int64_t g = 0; g < count; g++)
            found[g] = F(run_peak)(from + at[g], at[g + 1] - at[g]);
        for (int64_t g = 0; g < count; g++)
            found[g] = F(softmax_scale)(
                logarithm, F(run_terms)(logarithm, to + at[g], from + at[g], at[g + 1] - at[g], found[g]));
        for (int64_t g = 0; g < count; g++) {
            int64_t i = at[g], end = at[g + 1];
            V scale = found[g];
            for (; i + 4 * LANES <= end; i += 4 * LANES) {
                UNROLL
                for (int v = 0; v < 4; v++)
                    F(softmax_finish)(logarithm, to + i + v * LANES, LANES, scale);
            }
            for (; i + LANES <= end; i += LANES)
                F(softmax_finish)(logarithm, to + i, LANES, scale);
            if (i < end)
                F(softmax_finish)(logarithm, to + i, end - i, scale);
        }
    }
}

/* The first two passes of softmax_group. The last vector of each row overlaps the one before it, and stays in
 * `last`. */
INLINE void F(group_terms)(bool logarithm, T *to, const T *from, int64_t n, int64_t apart, V *last, V *sums) {
    V peaks[ROW_GROUP], x[ROW_GROUP];
    UNROLL
    for (int g = 0; g < ROW_GROUP; g++)
        peaks[g] = last[g] = F(load)(from + g * apart + n - LANES);
    for (int64_t i = 0; i < n - LANES; i += LANES) {
        UNROLL
        for (int g = 0; g < ROW_GROUP; g++)
            peaks[g] = F(greater)(peaks[g], F(load)(from + g * apart + i));
    }
    UNROLL
    for (int g = 0; g < ROW_GROUP; g++) {
        peaks[g] = F(peak_of_lanes)(peaks[g]);
        V shifted = last[g] - peaks[g], term = F(exp_nonpositive)(shifted);
        last[g] = logarithm ? shifted : term;
        sums[g] = (V)((VI)term ^ (VI)F(keep_first)(term, -n & (LANES - 1), 0));
    }
    for (int64_t i = 0; i < n - LANES; i += LANES) {
        UNROLL
        for (int g = 0; g < ROW_GROUP; g++) {
            V shifted = F(load)(from + g * apart + i) - peaks[g], term = F(exp_nonpositive)(shifted);
            x[g] = logarithm ? shifted : term;
            sums[g] += term;
        }
        UNROLL
        for (int g = 0; g < ROW_GROUP; g++)
            F(store)(to + g * apart + i, x[g]);
    }
}

/* ROW_GROUP rows of n >= LANES side by side, `apart` elements from each other, which may be 0. */
INLINE void F(softmax_group)(bool logarithm, T *to, const T *from, int64_t n, int64_t apart) {
    V last[ROW_GROUP], scales[ROW_GROUP], x[ROW_GROUP];
    F(group_terms)(logarithm, to, from, n, apart, last, scales);
    UNROLL
    for (int g = 0; g < ROW_GROUP; g++)
        scales[g] = F(softmax_scale)(logarithm, F(across)(SUM, scales[g]));
    for (int64_t i = 0; i < n - LANES; i += LANES) {
        UNROLL
        for (int g = 0; g < ROW_GROUP; g++)
            x[g] = F(load)(to + g * apart + i);
        UNROLL
        for (int g = 0; g < ROW_GROUP; g++)
            F(store)(to + g * apart + i, logarithm ? x[g] - scales[g] : x[g] * scales[g]);
    }
    UNROLL
    for (int g = 0; g < ROW_GROUP; g++)
        F(store)(to + g * apart + n - LANES, logarithm ? last[g] - scales[g] : last[g] * scales[g]);
}

INLINE void F(softmax_in_groups)(bool logarithm, const spmx_along *a) {
    for (int64_t r = 0, whole = a->outer / ROW_GROUP * ROW_GROUP; r < a->outer;
         r += r < whole ? ROW_GROUP : 1) {
        int64_t first = r * a->n, apart = r < whole ? a->n : 0;
        F(softmax_group)(logarithm, (T *)a->to + first, (const T *)a->from + first, a->n, apart);
    }
}

/* For width <= STRIP_VECTORS * LANES. */
OUTLINE void F(softmax_strip)(bool logarithm, T *to, const T *from, int64_t n, int64_t stride,
                              int64_t width) {
    _Alignas(V) T peaks[STRIP_VECTORS * F(lanes)];
    F(total) totals[STRIP_VECTORS];
    V scales[STRIP_VECTORS];
    F(max)(&(spmx_along){1, n, width, stride, from, peaks});
    for (int64_t j = 0; j < width; j += LANES)
        totals[j / LANES] = (F(total)){{0}, {0}};
    for (int64_t first = 0; first < n; first += BLOCK_TERMS)
        for (int64_t j = 0; j < width; j += LANES) {
            V block = {0}, peak = F(load_up_to)(peaks + j, width - j);
            for (int64_t i = first; i < spmx_min(first + BLOCK_TERMS, n); i++)
                block +=
                    F(softmax_term)(logarithm, to + i * stride + j, from + i * stride + j, width - j, peak);
            F(total_add)(SUM, &totals[j / LANES], block);
        }
    for (int64_t j = 0; j < width; j += LANES)
        scales[j / LANES] = F(softmax_scale)(logarithm, F(total_value)(SUM, totals[j / LANES]));
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < width; j += LANES)
            F(softmax_finish)(logarithm, to + i * stride + j, width - j, scales[j / LANES]);
}

/* Rows shorter than a vector are turned into columns, which fill all lanes. */
OUTLINE void F(softmax_short_rows)(bool logarithm, T *to, const T *from, int64_t rows, int64_t n) {
    enum { ROWS = 64 };
    _Alignas(V) T tile[F(lanes) * ROWS];
    for (int64_t r = 0; r < rows; r += ROWS) {
        int64_t count = spmx_min(ROWS, rows - r);
        transpose(tile, ROWS, from + r * n, n, count, n, sizeof(T));
        F(softmax_strip)(logarithm, tile, tile, n, ROWS, count);
        transpose(to + r * n, n, tile, ROWS, n, count, sizeof(T));
    }
}

OUTLINE void F(plain_softmax_runs)(const spmx_segmented *s, int64_t n) {
    F(softmax_runs)(false, *s, n);
}

INLINE void F(softmax_along)(bool logarithm, const spmx_along *a) {
    if (a->outer == 0 || a->n == 0 || a->inner == 0)
        return;
    spmx_segmented rows = {.last = a->outer, .from = a->from, .to = a->to};
    if (a->stride > 1) {
        for (int64_t o = 0; o < a->outer; o++)
            for (int64_t j = 0, at = o * a->n * a->stride; j < a->inner; j += STRIP_VECTORS * LANES)
                F(softmax_strip)
        (logarithm, (T *)a->to + at + j, (const T *)a->from + at + j, a->n, a->stride,
         spmx_min(STRIP_VECTORS * LANES, a->inner - j));
    } else if (a->n < LANES) {
        F(softmax_short_rows)(logarithm, a->to, a->from, a->outer, a->n);
    } else if (a->n <= 2 * BLOCK_TERMS * LANES) {
        F(softmax_in_groups)(logarithm, a);
    } else if (logarithm) {
        F(softmax_runs)(true, rows, a->n);
    } else {
        F(plain_softmax_runs)(&rows, a->n);
    }
}

static void F(softmax)(const spmx_along *a) {
    F(softmax_along)(false, a);
}

static void F(log_softmax)(const spmx_along *a) {
    F(softmax_along)(true, a);
}

static void F(segment_softmax)(const spmx_segmented *s) {
    F(plain_softmax_runs)(s, 0);
}
