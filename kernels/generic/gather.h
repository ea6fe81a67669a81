/* Template: the gather-reduce, and its adjoint, the sampled product.
 *
 * Columns are cut into panels whose sums fit in registers. The last vector of a panel is moved back to end
 * with it, so only a width below one vector needs masks. `stored` is the dtype of `from`. */

#ifndef SPMX_KERNELS_GENERIC_GATHER_H
#define SPMX_KERNELS_GENERIC_GATHER_H

enum { PANEL_VECTORS = 8, PANEL_ROWS = 32 };

typedef struct panel {
    int64_t first, last, column, width;
    int64_t
        prefetch_end; /* entries before this one may be looked at ahead of time; 0 turns prefetching off */
    bool streams;
} panel;

typedef void panel_kernel(const spmx_gather *, const panel *);

INLINE int64_t row_start(const int64_t *start, int64_t row) {
    return start ? start[row] : row;
}

/* Cuts the work into panels of at most `most` vectors; kernels[v] does one of v vectors, and kernels[0] less
 * than one. A few rows at a time go through all panels, while their entries are still in the cache. */
OUTLINE void gather_panels(const spmx_gather *g, panel_kernel *const *kernels, int most, int64_t from_size,
                           int64_t to_size) {
    if (g->first >= g->last || g->width == 0)
        return;
    int64_t lanes = VECTOR_BYTES / to_size, vectors = (g->width + lanes - 1) / lanes;
    int64_t step = vectors <= most ? g->last - g->first : PANEL_ROWS;
    panel p = {0};
    if (g->from_rows * g->from_stride * from_size > CACHED_BYTES)
        p.prefetch_end = row_start(g->start, g->last);
    p.streams = !g->accumulate && g->to_rows * g->width * to_size > STREAMED_BYTES &&
                ((uintptr_t)g->to | (uintptr_t)((g->to_stride | g->width) * to_size)) % CACHE_LINE == 0;
    for (p.first = g->first; p.first < g->last; p.first = p.last) {
        p.last = spmx_min(p.first + step, g->last);
        for (p.column = 0; p.column < g->width; p.column += p.width) {
            int64_t left = g->width - p.column;
            p.width = left <= most * lanes        ? left
                      : left < (most + 1) * lanes ? most / 2 * lanes
                                                  : most * lanes;
            kernels[p.width < lanes ? 0 : (p.width + lanes - 1) / lanes](g, &p);
        }
    }
    if (p.streams)
        finish_streams();
}

#endif

/* Vector `v` of a panel's row. */
INLINE V F(panel_load)(spmx_dtype stored, const void *row, int v, int vectors, int64_t width) {
    int64_t at = vectors <= 1 ? 0 : v == vectors - 1 ? width - LANES : v * LANES;
    if (stored != DTYPE) {
        const uint16_t *halves = (const uint16_t *)row + at;
        return (V)widen_halves(stored, vectors ? load_halves(halves) : load_some_halves(halves, width));
    }
    return vectors ? F(load)((const T *)row + at) : F(load_part)(row, width);
}

INLINE void F(panel_store)(T *row, const V *sums, int vectors, int64_t width, bool streams) {
    if (vectors == 0) {
        F(store_part)(row, sums[0], width);
    } else if (streams) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            stream(row + v * LANES, (vu32)sums[v]);
    } else {
        UNROLL
        for (int v = 0; v < vectors; v++)
            F(store)(row + (v == vectors - 1 ? width - LANES : v * LANES), sums[v]);
    }
}

INLINE void F(panel_add)(enum reduction how, spmx_dtype stored, V *sums, const void *row, T weight,
                         int vectors, int64_t width) {
    UNROLL
    for (int v = 0; v < vectors + !vectors; v++) {
        V x = F(panel_load)(stored, row, v, vectors, width);
        sums[v] = how == SUM ? F(fma)(F(splat)(weight), x, sums[v]) : F(maximum)(x, sums[v]);
    }
}

INLINE void F(gather_panel)(const spmx_gather *work, const panel *part, enum reduction how, spmx_dtype stored,
                            int vectors) {
    static const T one = 1;
    const spmx_gather g = *work;
    const panel p = *part;
    const int64_t size = stored == DTYPE ? sizeof(T) : 2, stride = g.from_stride * size;
    const int64_t bytes = (vectors ? vectors : 1) * LANES * size, ahead = rows_ahead(bytes);
    const char *from = (const char *)g.from + p.column * size;
    const int64_t weight_step = g.weights != NULL;
    int64_t e = row_start(g.start, p.first);
    const T *weight = g.weights ? (const T *)g.weights + e : &one;
    for (int64_t r = p.first; r < p.last; r++) {
        T *to = (T *)g.to + (g.target ? g.target[r] : r) * g.to_stride + p.column;
        V sums[PANEL_VECTORS];
        UNROLL
        for (int v = 0; v < vectors + !vectors; v++)
            sums[v] = g.accumulate ? F(panel_load)(DTYPE, to, v, vectors, p.width)
                                   : F(splat)(how == SUM ? 0 : F(least));
        for (int64_t end = row_start(g.start, r + 1); e < end; e++, weight += weight_step) {
            if (e + ahead < p.prefetch_end)
                prefetch_bytes(from + g.source[e + ahead] * stride, bytes);
            F(panel_add)(how, stored, sums, from + g.source[e] * stride, *weight, vectors, p.width);
        }
        F(panel_store)(to, sums, vectors, p.width, p.streams);
    }
}

OUTLINE void F(sample)(const spmx_sample *work) {
    const spmx_sample s = *work;
    if (s.first >= s.last)
        return;
    const T *right = s.right;
    const int64_t bytes = s.width * (int64_t)sizeof(T), ahead = rows_ahead(bytes);
    const int64_t prefetch_end = s.right_rows * bytes > CACHED_BYTES ? row_start(s.start, s.last) : 0;
    for (int64_t r = s.first; r < s.last; r++) {
        const T *left = (const T *)s.left + (s.target ? s.target[r] : r) * s.width;
        for (int64_t e = row_start(s.start, r), end = row_start(s.start, r + 1); e < end; e++) {
            if (e + ahead < prefetch_end)
                prefetch_bytes(right + s.source[e + ahead] * s.width, spmx_min(bytes, AHEAD_BYTES));
            ((T *)s.values)[e] =
                F(across)(SUM, F(dot_lanes)(left, right + s.source[e] * s.width, s.width))[0];
        }
    }
}

#define STORED DTYPE
#define STORED_SUFFIX SUFFIX
#include "kernels/generic/gather_stored.h"

#if IS_FLOAT && BITS == 32
#define STORED SPMX_F16
#define STORED_SUFFIX _f16
#include "kernels/generic/gather_stored.h"

#define STORED SPMX_BF16
#define STORED_SUFFIX _bf16
#include "kernels/generic/gather_stored.h"
#endif
