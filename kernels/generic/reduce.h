/* Template: sums, minima, maxima and their places. A run is contiguous; columns are reduced a strip at a
 * time. */

#ifndef SPMX_KERNELS_GENERIC_REDUCE_H
#define SPMX_KERNELS_GENERIC_REDUCE_H

/* Blocks of this many terms are added plainly, and then their sums with compensation. */
enum { BLOCK_TERMS = 16, STRIP_VECTORS = 32 };

#endif

typedef struct F(total) {
    V value, error;
} F(total);

/* Knuth's two-sum finds exactly what the addition loses. */
INLINE void F(total_add)(enum reduction how, F(total) * total, V x) {
    V next = F(combine)(how, total->value, x), taken = next - total->value;
    if (IS_FLOAT && how == SUM)
        total->error += (total->value - (next - taken)) + (x - taken);
    total->value = next;
}

/* Infinite terms make the error NaN. */
INLINE V F(total_value)(enum reduction how, F(total) total) {
    if (!IS_FLOAT || how != SUM)
        return total.value;
    return total.value + (V)((total.error * 0 == 0) & (VI)total.error);
}

INLINE T F(reduce_run)(enum reduction how, const T *x, int64_t n) {
    V rest = F(identity)(how);
    F(total) total = {rest, {0}};
    int64_t i = 0;
    while (i + 4 * LANES <= n) {
        V parts[4] = {rest, rest, rest, rest};
        for (int term = 0; term < BLOCK_TERMS && i + 4 * LANES <= n; term++, i += 4 * LANES) {
            UNROLL
            for (int v = 0; v < 4; v++)
                parts[v] = F(combine)(how, F(load)(x + i + v * LANES), parts[v]);
        }
        F(total_add)
        (how, &total,
         F(combine)(how, F(combine)(how, parts[0], parts[1]), F(combine)(how, parts[2], parts[3])));
    }
    for (; i + LANES <= n; i += LANES)
        rest = F(combine)(how, F(load)(x + i), rest);
    if (i < n)
        rest = F(combine)(how, F(keep_first)(F(load_part)(x + i, n - i), n - i, F(identity)(how)[0]), rest);
    if (n >= 4 * LANES)
        rest = F(combine)(how, F(total_value)(how, total), rest);
    return F(across)(how, rest)[0];
}

/* For width <= STRIP_VECTORS * LANES. */
INLINE void F(reduce_strip)(enum reduction how, T *to, const T *from, int64_t n, int64_t stride,
                            int64_t width) {
    F(total) totals[STRIP_VECTORS];
    for (int64_t j = 0; j < width; j += LANES)
        totals[j / LANES] = (F(total)){F(identity)(how), {0}};
    for (int64_t first = 0; first < n; first += BLOCK_TERMS)
        for (int64_t j = 0; j < width; j += LANES) {
            V block = F(identity)(how);
            for (int64_t i = first; i < spmx_min(first + BLOCK_TERMS, n); i++)
                block = F(combine)(how, F(load_up_to)(from + i * stride + j, width - j), block);
            F(total_add)(how, &totals[j / LANES], block);
        }
    for (int64_t j = 0; j < width; j += LANES)
        F(store_up_to)(to + j, F(total_value)(how, totals[j / LANES]), width - j);
}

INLINE void F(reduce)(enum reduction how, const spmx_along *work) {
    const spmx_along a = *work;
    for (int64_t o = 0; o < a.outer && a.inner > 0; o++) {
        const T *from = (const T *)a.from + o * a.n * a.stride;
        T *to = (T *)a.to + o * a.stride;
        if (a.stride == 1)
            *to = F(reduce_run)(how, from, a.n);
        else
            for (int64_t j = 0; j < a.inner; j += STRIP_VECTORS * LANES)
                F(reduce_strip)
        (how, to + j, from + j, a.n, a.stride, spmx_min(STRIP_VECTORS * LANES, a.inner - j));
    }
}

OUTLINE void F(sum)(const spmx_along *a) {
    F(reduce)(SUM, a);
}

OUTLINE void F(max)(const spmx_along *a) {
    F(reduce)(MAX, a);
}

static void F(min)(const spmx_along *a) {
    F(reduce)(MIN, a);
}

static void F(segment_sum)(const spmx_segmented *work) {
    const spmx_segmented s = *work;
    for (int64_t r = s.first; r < s.last; r++)
        ((T *)s.to)[s.target ? s.target[r] : r] =
            F(reduce_run)(SUM, (const T *)s.from + s.start[r], s.start[r + 1] - s.start[r]);
}

/* The first place that holds the maximum `best`, which is NaN if any element is. */
INLINE int64_t F(place_of)(T best, const T *x, int64_t n, int64_t stride) {
    int64_t i = 0;
    while (stride == 1 && !isnan((double)best) && i + LANES <= n && !any((vu32)(F(load)(x + i) == best)))
        i += LANES;
    while (i < n && x[i * stride] != best && !isnan((double)x[i * stride]))
        i++;
    return i;
}

static void F(argmax)(const spmx_along *a) {
    enum { COLUMNS = 64 };
    T best[COLUMNS];
    for (int64_t o = 0; o < a->outer; o++)
        for (int64_t first = 0; first < a->inner; first += COLUMNS) {
            const T *from = (const T *)a->from + o * a->n * a->stride + first;
            int64_t width = spmx_min(COLUMNS, a->inner - first);
            F(max)(&(spmx_along){1, a->n, width, a->stride, from, best});
            for (int64_t j = 0; j < width; j++)
                ((int64_t *)a->to)[o * a->stride + first + j] =
                    F(place_of)(best[j], from + j, a->n, a->stride);
        }
}
