/* Template: the cross-entropy of rows of logits, and its gradient. Rows go in blocks that stay in the
 * first-level cache. */

#ifndef SPMX_KERNELS_GENERIC_CROSS_ENTROPY_H
#define SPMX_KERNELS_GENERIC_CROSS_ENTROPY_H

enum { LOSS_ROWS = 64, LOSS_BLOCK_BYTES = 8192 };

INLINE int64_t label_of(const spmx_labelled *work, int64_t row) {
    return work->label_dtype == SPMX_I32 ? ((const int32_t *)work->labels)[row]
                                         : ((const int64_t *)work->labels)[row];
}

#endif

/* The maximum of each of `rows` <= LOSS_ROWS rows, and its sum of exp(x - maximum). Rows shorter than a
 * vector are turned into columns, which fill all lanes. */
INLINE void F(short_row_sums)(T *peaks, T *sums, const T *from, int64_t rows, int64_t n) {
    _Alignas(V) T tile[F(lanes) * LOSS_ROWS];
    transpose(tile, LOSS_ROWS, from, n, rows, n, sizeof(T));
    for (int64_t r = 0; r < rows; r += LANES) {
        V peak = F(load_up_to)(tile + r, rows - r), sum = {0};
        for (int64_t i = 1; i < n; i++)
            peak = F(greater)(peak, F(load_up_to)(tile + i * LOSS_ROWS + r, rows - r));
        for (int64_t i = 0; i < n; i++)
            sum += F(exp_nonpositive)(F(load_up_to)(tile + i * LOSS_ROWS + r, rows - r) - peak);
        F(store)(peaks + r, peak);
        F(store)(sums + r, sum);
    }
}

/* The same for n >= LANES. The last vector of a row overlaps the one before it. */
INLINE void F(long_row_sums)(T *peaks, T *sums, const T *from, int64_t rows, int64_t n) {
    for (int64_t r = 0; r < rows; r++)
        peaks[r] = F(run_peak)(from + r * n, n)[0];
    for (int64_t r = 0; r < rows; r++, from += n) {
        V peak = F(splat)(peaks[r]), last = F(exp_nonpositive)(F(load)(from + n - LANES) - peak);
        V sum = (V)((VI)last ^ (VI)F(keep_first)(last, -n & (LANES - 1), 0));
        F(total) total = {{0}, {0}};
        for (int64_t i = 0; i < n - LANES; i += LANES) {
            sum += F(exp_nonpositive)(F(load)(from + i) - peak);
            if ((uint64_t)(i + LANES) % (BLOCK_TERMS * LANES) == 0) {
                F(total_add)(SUM, &total, sum);
                sum = (V){0};
            }
        }
        sums[r] = F(across)(SUM, sum + (total.value + total.error))[0];
    }
}

static double F(cross_entropy)(const spmx_labelled *work) {
    const int64_t n = work->classes;
    const int64_t block =
        spmx_clamp(2 * LOSS_BLOCK_BYTES / (int64_t)sizeof(T) / spmx_max(n, 1), 1, LOSS_ROWS);
    _Alignas(V) T peaks[LOSS_ROWS], sums[LOSS_ROWS] = {0};
    double loss = 0;
    for (int64_t first = 0; first < work->rows && n > 0; first += block) {
        const T *from = (const T *)work->logits + first * n;
        int64_t rows = spmx_min(block, work->rows - first);
        if (n < LANES)
            F(short_row_sums)(peaks, sums, from, rows, n);
        else
            F(long_row_sums)(peaks, sums, from, rows, n);
        for (int64_t r = 0; r < rows; r += LANES)
            F(store)(sums + r, F(log)(F(load)(sums + r)));
        double part = 0;
        for (int64_t r = 0; r < rows; r++) {
            int64_t label = label_of(work, first + r);
            if (label >= 0)
                part += ((double)peaks[r] - from[r * n + label]) + sums[r];
        }
        loss += part;
    }
    return loss;
}

static void F(cross_entropy_gradient)(const spmx_labelled *work, double scale, void *gradient) {
    const int64_t n = work->classes;
    const int64_t block =
        spmx_max(LOSS_BLOCK_BYTES / (int64_t)sizeof(T) / spmx_max(n, 1) / ROW_GROUP, 1) * ROW_GROUP;
    const T factor = (T)scale;
    for (int64_t first = 0; first < work->rows && n > 0; first += block) {
        int64_t rows = spmx_min(block, work->rows - first);
        T *to = (T *)gradient + first * n;
        F(softmax)(&(spmx_along){rows, n, 1, 1, (const T *)work->logits + first * n, to});
        for (int64_t r = 0; r < rows; r++)
            if (label_of(work, first + r) >= 0)
                to[r * n + label_of(work, first + r)] -= 1;
        F(rows_mul)(&(spmx_map){1, rows * n, to, 0, {to, 0, 1}, {&factor, 0, 0}});
        for (int64_t r = 0; r < rows; r++)
            if (label_of(work, first + r) < 0)
                memset(to + r * n, 0, (size_t)n * sizeof(T));
    }
}
