/* Template: matrix products.
 *
 * A tile of `c` stays in registers while it runs along k, reading rows of `a` where they lie and a panel of
 * `b` that was packed to be contiguous. Each element is summed in the order of k, whatever tile it falls in.
 */

#ifndef SPMX_KERNELS_GENERIC_MATMUL_H
#define SPMX_KERNELS_GENERIC_MATMUL_H

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VECTOR_REGISTERS / 8,
    TILE_BYTES = TILE_VECTORS * VECTOR_BYTES,
    BLOCK_DEPTH = 256,
    /* A packed block of `b` has rows of this many bytes, and so stays in the second cache. */
    BLOCK_ROW_BYTES = 1024,
    /* A transposed `a` is copied this many rows at a time, behind the block of `b` in the workspace. */
    BLOCK_ROWS = 8 * TILE_ROWS
};

_Static_assert((BLOCK_ROW_BYTES + BLOCK_ROWS * sizeof(double)) * BLOCK_DEPTH <= SPMX_MATMUL_WORKSPACE,
               "the workspace holds a block of each operand");

typedef struct tile {
    const void *a, *b;
    void *c;
    int64_t a_stride, c_stride, depth, width;
    bool accumulate;
} tile;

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

/* Blocks of equal depth, so that none is too shallow to pay for its loads and stores of `c`. */
INLINE int64_t block_depth(int64_t k) {
    int64_t blocks = (k + BLOCK_DEPTH - 1) / BLOCK_DEPTH;
    return (k + blocks - 1) / blocks;
}

#endif

/* to[j] += the sum over i of weights[i * step] * from[i * stride + j], reading `from` nearly in order. */
OUTLINE void F(add_scaled_rows)(T *to, const T *weights, int64_t step, const T *from, int64_t stride,
                                int64_t rows, int64_t width) {
    enum { GROUP = 4 };
    int64_t i = 0;
    for (; i + GROUP <= rows; i += GROUP) {
        const T *x = from + i * stride;
        V w[GROUP];
        UNROLL
        for (int g = 0; g < GROUP; g++)
            w[g] = F(splat)(weights[(i + g) * step]);
        for (int64_t j = 0; j < width; j += LANES) {
            V sum = w[0] * F(load_up_to)(x + j, width - j);
            UNROLL
            for (int g = 1; g < GROUP; g++)
                sum = F(fma)(w[g], F(load_up_to)(x + g * stride + j, width - j), sum);
            F(store_up_to)(to + j, F(load_up_to)(to + j, width - j) + sum, width - j);
        }
    }
    for (; i < rows; i++)
        for (int64_t j = 0; j < width; j += LANES)
            F(store_up_to)
    (to + j,
     F(load_up_to)(to + j, width - j) + weights[i * step] * F(load_up_to)(from + i * stride + j, width - j),
     width - j);
}

OUTLINE T F(dot)(const T *a, int64_t a_step, const T *b, int64_t b_step, int64_t n) {
    if (a_step == 1 && b_step == 1)
        return F(across)(SUM, F(dot_lanes)(a, b, n))[0];
    T sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += a[i * a_step] * b[i * b_step];
    return sum;
}

/* A product without tiles: for integers, and where each element of an operand is used only once. */
OUTLINE void F(multiply_plainly)(const spmx_matmul *p) {
    const int64_t a_row = p->transpose_a ? 1 : p->a_stride, a_step = p->transpose_a ? p->a_stride : 1;
    const int64_t b_column = p->transpose_b ? p->b_stride : 1, b_step = p->transpose_b ? 1 : p->b_stride;
    const T *a = p->a, *b = p->b;
    T *c = p->c;
    bool by_columns = p->n == 1 && a_step != 1 && p->c_stride == 1, by_rows = p->n > 1 && b_column == 1;
    if (!p->accumulate && (by_columns || by_rows || p->k == 0))
        for (int64_t i = p->first; i < p->last; i++)
            memset(c + i * p->c_stride, 0, (size_t)p->n * sizeof(T));
    if (p->k == 0)
        return;
    if (by_columns) {
        F(add_scaled_rows)(c + p->first, b, b_step, a + p->first, a_step, p->k, p->last - p->first);
        return;
    }
    for (int64_t i = p->first; i < p->last; i++) {
        T *row = c + i * p->c_stride;
        if (by_rows)
            F(add_scaled_rows)(row, a + i * a_row, a_step, b, b_step, p->k, p->n);
        for (int64_t j = 0; j < p->n && !by_rows; j++)
            row[j] =
                (p->accumulate ? row[j] : 0) + F(dot)(a + i * a_row, a_step, b + j * b_column, b_step, p->k);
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
            F(multiply_by_tiles)
            (&p, (p.b_next ? work->batch : 1) * p.k * p.n * (int64_t)sizeof(T) > COLD_BYTES);
            continue;
        }
#endif
        F(multiply_plainly)(&p);
    }
}
