/* Template: matrix products.
 *
 * A tile of `c` stays in registers while it runs along k, reading rows of `a` where they lie and a panel of
 * `b` that was packed to be contiguous. Each element is summed in the order of k, whatever tile it falls in.
 */

#ifndef SPMX_KERNELS_GENERIC_MATMUL_H
#define SPMX_KERNELS_GENERIC_MATMUL_H

enum {
    STREAMS = 6,
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    TILE_BYTES = TILE_VECTORS * VECTOR_BYTES,
    BLOCK_DEPTH = 256,
    /* A packed block of `b` has rows of this many bytes, and so stays in the second cache. */
    BLOCK_ROW_BYTES = 1024,
    /* A transposed `a` is read where it lies if its rows are at most this many bytes apart. Any other is
     * copied BLOCK_ROWS at a time, behind the block of `b` in the workspace. */
    NEAR_ROW_BYTES = 1024,
    BLOCK_ROWS = 8 * TILE_ROWS,
    /* In a product of many rows, those this far ahead are prefetched. */
    FETCHED_ROWS_AHEAD = 3 * TILE_ROWS
};

_Static_assert((BLOCK_ROW_BYTES + BLOCK_ROWS * sizeof(double)) * BLOCK_DEPTH <= SPMX_MATMUL_WORKSPACE,
               "the workspace holds a block of each operand");

typedef struct tile {
    const void *a;
    void *b, *c;
    int64_t a_stride, c_stride, depth, width;
    bool accumulate;
    const void *unpacked; /* where `b` lies, if the tile is to pack it as it goes */
    int64_t unpacked_stride;
    /* For each step of k, a transposed tile prefetches a line from `ahead` on. A fetching tile does the same,
     * and also from `c_ahead` and `next_ahead` on, which share a step. */
    const char *ahead, *c_ahead, *next_ahead;
    int64_t ahead_step, c_step;
} tile;

typedef enum tile_kind { PLAIN_TILE, PACKING_TILE, TRANSPOSED_TILE, FETCHING_TILE } tile_kind;

typedef void tile_kernel(const tile *);

/* The block of `b` that is packed next. It is prefetched bit by bit while the current one is multiplied. */
typedef struct upcoming {
    const char *row;
    int64_t rows, stride, row_bytes, at; /* all but `rows` in bytes */
    int64_t lines_per_tile;
} upcoming;

INLINE void prefetch_upcoming(upcoming *next) {
    for (int64_t line = 0; line < next->lines_per_tile && next->rows > 0; line++) {
        __builtin_prefetch(next->row + next->at, 0, 2);
        next->at += CACHE_LINE;
        if (next->at >= next->row_bytes) {
            next->at = 0;
            next->row += next->stride;
            next->rows--;
        }
    }
}

/* Tiles of fewer than 4 rows leave the multipliers idle, so the last of the `left` rows are shared out
 * evenly. */
INLINE int64_t tile_height(int64_t left) {
    static const uint8_t heights[16] = {0, 1, 1, 1, 4, 5, 6, 6, 4, 5, 6, 6, 6, 5, 6, 6};
    return left < 16 ? heights[left] : TILE_ROWS;
}

/* Has a tile prefetch the next part of `block`. If its rows follow one another, that is a run of `share`
 * bytes for each step of k, and else one line of each row. */
INLINE void aim_at_upcoming(tile *t, upcoming *block, int64_t share) {
    const bool whole_rows = block->row_bytes == block->stride;
    t->ahead = block->row + block->at * (whole_rows ? t->depth : 1);
    t->ahead_step = whole_rows ? share : block->stride;
    block->at += whole_rows ? share : CACHE_LINE;
}

/* The depth of the block that starts at `row` of `b`. Each run of SPMX_MATMUL_RUN rows is cut on its own, so
 * a run of a packed `b` is a packed matrix too. Its blocks are about equally deep, so that none is too
 * shallow to pay for its loads and stores of `c`. */
INLINE int64_t block_depth(int64_t k, int64_t row) {
    if (k <= BLOCK_DEPTH)
        return k;
    int64_t done = row % SPMX_MATMUL_RUN, run = spmx_min(k - (row - done), SPMX_MATMUL_RUN);
    int64_t blocks = (run + BLOCK_DEPTH - 1) / BLOCK_DEPTH;
    return spmx_min((run + blocks - 1) / blocks, run - done);
}

#endif

/* The next two read a matrix once, so memory sets their pace. That is fastest in several streams at once:
 * each takes its rows from a part of its own. */

INLINE void F(add_rows)(T *to, const T *weights, int64_t weights_apart, const T *from, int64_t rows_apart,
                        int64_t width, int count) {
    V w[STREAMS];
    UNROLL
    for (int s = 0; s < count; s++)
        w[s] = F(splat)(weights[s * weights_apart]);
    int64_t j = 0;
    for (; j + LANES <= width; j += LANES) {
        V sum = w[0] * F(load)(from + j);
        UNROLL
        for (int s = 1; s < count; s++)
            sum = F(fma)(w[s], F(load)(from + s * rows_apart + j), sum);
        F(store)(to + j, F(load)(to + j) + sum);
    }
    for (; j < width; j++) {
        T sum = w[0][0] * from[j];
        UNROLL
        for (int s = 1; s < count; s++)
            sum = F(scalar_fma)(w[s][0], from[s * rows_apart + j], sum);
        to[j] += sum;
    }
}

/* to[j] += the sum over i of weights[i * step] * from[i * stride + j]. */
OUTLINE void F(add_scaled_rows)(T *to, const T *weights, int64_t step, const T *from, int64_t stride,
                                int64_t rows, int64_t width) {
    const int64_t part = rows / STREAMS;
    for (int64_t i = 0; i < part; i++)
        F(add_rows)(to, weights + i * step, part * step, from + i * stride, part * stride, width, STREAMS);
    for (int64_t i = part * STREAMS; i < rows; i++)
        F(add_rows)(to, weights + i * step, 0, from + i * stride, 0, width, 1);
}

INLINE void F(add_dots)(T *to, int64_t to_apart, const T *x, const T *from, int64_t rows_apart, int64_t n,
                        int count) {
    V sums[STREAMS][2] = {0};
    int64_t i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
        UNROLL
        for (int s = 0; s < count; s++) {
            const T *row = from + s * rows_apart + i;

            sums[s][0] = F(fma)(F(load)(x + i), F(load)(row), sums[s][0]);
            sums[s][1] = F(fma)(F(load)(x + i + LANES), F(load)(row + LANES), sums[s][1]);
        }
    }
    for (; i < n; i += LANES) {
        UNROLL
        for (int s = 0; s < count; s++)
            sums[s][0] = F(fma)(F(load_up_to)(x + i, n - i), F(load_up_to)(from + s * rows_apart + i, n - i),
                                sums[s][0]);
    }
    UNROLL
    for (int s = 0; s < count; s++)
        to[s * to_apart] += F(across)(SUM, sums[s][0] + sums[s][1])[0];
}

/* to[i * step] += the sum over j of x[j] * from[i * stride + j]. */
OUTLINE void F(add_row_dots)(T *to, int64_t step, const T *x, const T *from, int64_t stride, int64_t rows,
                             int64_t n) {
    const int64_t part = rows / STREAMS;
    for (int64_t i = 0; i < part; i++)
        F(add_dots)(to + i * step, part * step, x, from + i * stride, part * stride, n, STREAMS);
    for (int64_t i = part * STREAMS; i < rows; i++)
        F(add_dots)(to + i * step, 0, x, from + i * stride, 0, n, 1);
}

/* A product without tiles: for integers, and where each element of an operand is used only once. */
OUTLINE void F(multiply_plainly)(const spmx_matmul *p) {
    const int64_t a_row = p->transpose_a ? 1 : p->a_stride, a_step = p->transpose_a ? p->a_stride : 1;
    const int64_t b_column = p->transpose_b ? p->b_stride : 1, b_step = p->transpose_b ? 1 : p->b_stride;
    const int64_t rows = p->last - p->first;
    T *c = (T *)p->c + p->first * p->c_stride;
    for (int64_t i = 0, step = p->c_stride == p->n ? rows : 1; i < rows && !p->accumulate; i += step)
        memset(c + i * p->c_stride, 0, (size_t)(step * p->n) * sizeof(T));
    if (p->k == 0)
        return;
    const T *a = (const T *)p->a + p->first * a_row, *b = p->b;
    if (p->n == 1 && a_step == 1 && b_step == 1) {
        F(add_row_dots)(c, p->c_stride, b, a, a_row, rows, p->k);
        return;
    }
    if (p->n == 1 && a_row == 1 && p->c_stride == 1) {
        F(add_scaled_rows)(c, b, b_step, a, a_step, p->k, rows);
        return;
    }
    for (int64_t i = 0; i < rows; i++, a += a_row, c += p->c_stride) {
        if (b_column == 1)
            F(add_scaled_rows)(c, a, a_step, b, b_step, p->k, p->n);
        else if (a_step == 1)
            F(add_row_dots)(c, 1, a, b, b_column, p->n, p->k);
        else
            for (int64_t j = 0; j < p->n; j++)
                F(add_scaled_rows)(c + j, a, a_step, b + j * b_column, 1, p->k, 1);
    }
}

#if IS_FLOAT
#include "kernels/generic/tiles.h"
#endif

static void F(matmul)(const spmx_matmul *work) {
    if (work->first >= work->last || work->n == 0)
        return;
    spmx_matmul p = *work;
    for (int64_t i = 0; i < work->batch; i++) {
        p.a = (const T *)work->a + i * p.a_next;
        p.b = (const T *)work->b + i * p.b_next;
        p.c = (T *)work->c + i * p.c_next;
        p.batch = work->batch - i;
#if IS_FLOAT
        if (p.k > 0 && (p.packed_b || (p.m > 1 && p.n > 1))) {
            int64_t rows_of_b = (p.b_next ? work->batch : 1) * spmx_max(p.k, p.whole_k);
            F(multiply_by_tiles)(&p, rows_of_b * p.n * (int64_t)sizeof(T) > COLD_BYTES);
            continue;
        }
#endif
        F(multiply_plainly)(&p);
    }
}
