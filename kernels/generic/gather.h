/* Template: the gather-reduce, and its adjoint, the sampled product.
 *
 * Columns are cut into panels whose sums fit in registers. The last vector of a panel is moved back to end
 * with it, so only a width below one vector needs masks. `stored` is the dtype of `from`. */

#ifndef SPMX_KERNELS_GENERIC_GATHER_H
#define SPMX_KERNELS_GENERIC_GATHER_H

/* A row of this many entries counts as long. */
enum { LONG_ROW = 16, TARGETS_AHEAD = 4 };

/* Panels come in every size up to PANEL_VECTORS, and with enough registers also in WIDEST_VECTORS. */
enum { PANEL_VECTORS = 8, WIDEST_VECTORS = VECTOR_REGISTERS / 2, PROBED_ROWS = 1024 };

typedef struct panel {
    int64_t first, last, column, width;
    int64_t
        prefetch_end; /* entries before this one may be looked at ahead of time; 0 turns prefetching off */
    bool streams;
} panel;

/* What a panel's code is specialised for. */
typedef struct panel_kind {
    enum reduction how;
    spmx_dtype stored;
    int vectors; /* 0: less than one */
    bool lean;   /* has `start`, and does not prefetch, stream or accumulate */
    bool unweighted;
} panel_kind;

typedef void panel_kernel(const spmx_gather *, const panel *);

INLINE int64_t row_start(const int64_t *start, int64_t row) {
    return start ? start[row] : row;
}

/* Whether long rows name nearly the same sources as the rows before them, as in a banded matrix or a stencil.
 * Those sources are cached or in streams that the processor follows by itself, and prefetching only costs
 * time. */
INLINE bool has_locality(const spmx_gather *g, int64_t first, int64_t last) {
    enum { PROBES = 8, NEAR = 32 };
    if (row_start(g->start, last) - row_start(g->start, first) < LONG_ROW * (last - first))
        return false;
    int64_t step = spmx_max((last - first) / PROBES, 1), balance = 0;
    for (int64_t r = first + 1; r < last; r += step) {
        int64_t before = row_start(g->start, r - 1), begin = row_start(g->start, r),
                end = row_start(g->start, r + 1);
        if (before == begin || begin == end)
            continue;
        int64_t low = (int64_t)g->source[begin] - g->source[before],
                high = (int64_t)g->source[end - 1] - g->source[begin - 1];
        int64_t middle = (int64_t)g->source[(begin + end) / 2] - g->source[(before + begin) / 2];
        balance += (llabs(low) <= NEAR) + (llabs(middle) <= NEAR) + (llabs(high) <= NEAR) >= 2 ? 1 : -1;
    }
    return balance > 0;
}

/* The width of the next panel when `left` columns remain. It leaves none, or at least a whole vector. */
INLINE int64_t panel_width(int64_t left, int64_t lanes, int most) {
    if (most > PANEL_VECTORS && left != most * lanes && left < (most + 1) * lanes)
        most = PANEL_VECTORS;
    return left <= most * lanes ? left : left < (most + 1) * lanes ? most / 2 * lanes : most * lanes;
}

/* Cuts the work into panels of at most `most` vectors; kernels[v] does one of v vectors, and kernels[0] less
 * than one. Rows go through all panels one at a time, so that memory is used in order, or a few at a time if
 * it is cached. */
OUTLINE void gather_panels(const spmx_gather *g, panel_kernel *const *kernels, int most, int64_t from_size,
                           int64_t to_size) {
    const int64_t lanes = VECTOR_BYTES / to_size;
    const bool cached = g->from_rows * g->from_stride * from_size <= CACHED_BYTES;
    const int64_t step = panel_width(g->width, lanes, most) == g->width ? PROBED_ROWS : cached ? 8 : 1;
    panel p = {0};
    p.streams = !g->accumulate && g->to_rows * g->width * to_size > STREAMED_BYTES &&
                ((uintptr_t)g->to | (uintptr_t)((g->to_stride | g->width) * to_size)) % CACHE_LINE == 0;
    for (p.first = g->first; p.first < g->last; p.first = p.last) {
        p.last = spmx_min(p.first + step, g->last);
        if (!cached && (p.first - g->first) % PROBED_ROWS == 0)
            p.prefetch_end = has_locality(g, p.first, spmx_min(p.first + PROBED_ROWS, g->last))
                                 ? 0
                                 : row_start(g->start, g->last);
        for (p.column = 0; p.column < g->width; p.column += p.width) {
            p.width = panel_width(g->width - p.column, lanes, most);
            kernels[p.width < lanes ? 0 : (p.width + lanes - 1) / lanes](g, &p);
        }
    }
    if (p.streams)
        finish_streams();
}

#endif

INLINE int64_t F(stored_size)(spmx_dtype stored) {
    return stored == DTYPE ? sizeof(T) : stored == SPMX_U8 ? 1 : 2;
}

/* weight * x or weight + x, with no branch. Adding -0 changes no number. */
INLINE V F(weigh)(bool adds, T weight, V x) {
    return F(fma)(F(splat)(adds ? 1 : weight), x, F(splat)(adds ? weight : (T)-0.0));
}

/* Vector `v` of a panel's row. Only an 8-bit row has a `scale`. */
INLINE V F(panel_load)(spmx_dtype stored, const void *row, int v, int vectors, int64_t width,
                       row_scale scale) {
    int64_t at = vectors <= 1 ? 0 : v == vectors - 1 ? width - LANES : v * LANES;
    if (stored == SPMX_U8)
        return (V)load_quantized((const uint8_t *)row + at, vectors ? LANES : width, scale);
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

/* What the loop over a panel's entries needs. */
typedef struct F(cursor) {
    const uint32_t *source, *prefetch_end;
    const T *weight;
    const char *from, *scales;
    int64_t weight_step, stride, width;
    bool adds_weights;
} F(cursor);

/* Takes in the next entry. */
INLINE void F(panel_add)(panel_kind kind, V *sums, F(cursor) * at) {
    const int count = kind.vectors + !kind.vectors;
    const int64_t bytes = count * LANES * F(stored_size)(kind.stored);
    if (!kind.lean && at->source < at->prefetch_end) {
        const char *coming = at->from + at->source[rows_ahead(bytes)] * at->stride;
        UNROLL
        for (int line = 0; line * CACHE_LINE < bytes; line++)
            __builtin_prefetch(coming + line * CACHE_LINE);
        /* Such rows start anywhere in a cache line, and so may reach into one more. */
        if (kind.stored == SPMX_U8)
            __builtin_prefetch(coming + at->width + SPMX_SCALE_BYTES - 1);
    }
    const char *row = at->from + *at->source * at->stride;
    const row_scale scale =
        kind.stored == SPMX_U8 ? load_scale(at->scales + *at->source * at->stride) : (row_scale){0};
    const T weight = kind.unweighted ? 1 : *at->weight;
    UNROLL
    for (int v = 0; v < count; v++) {
        V x = F(panel_load)(kind.stored, row, v, kind.vectors, at->width, scale);
        sums[v] = kind.unweighted   ? F(combine)(kind.how, x, sums[v])
                  : kind.how == SUM ? F(fma)(F(splat)(weight), x, sums[v])
                                    : F(combine)(kind.how, F(weigh)(at->adds_weights, weight, x), sums[v]);
    }
    at->source++;
    at->weight += at->weight_step;
}

INLINE bool F(is_narrow_sum)(panel_kind kind) {
    return IS_FLOAT && kind.stored == DTYPE && kind.how == SUM && kind.vectors <= 4;
}

/* A narrow panel has too few sums to hide the latency of adding, so a long row gets a second set. */
INLINE void F(panel_row)(panel_kind kind, V *sums, F(cursor) * at, const uint32_t *end) {
    if (F(is_narrow_sum)(kind) && end - at->source >= LONG_ROW) {
        V others[WIDEST_VECTORS];
        UNROLL
        for (int v = 0; v < kind.vectors + !kind.vectors; v++)
            others[v] = (V){0};
        while (at->source < end - 1) {
            F(panel_add)(kind, sums, at);
            F(panel_add)(kind, others, at);
        }
        UNROLL
        for (int v = 0; v < kind.vectors + !kind.vectors; v++)
            sums[v] += others[v];
    }
    while (at->source < end)
        F(panel_add)(kind, sums, at);
}

INLINE void F(panel_rows)(const spmx_gather *work, const panel *p, panel_kind kind) {
    static const T one = 1;
    const spmx_gather g = *work;
    const int count = kind.vectors + !kind.vectors;
    const int64_t size = F(stored_size)(kind.stored), first = row_start(g.start, p->first);
    const bool streams = !kind.lean && p->streams, accumulate = !kind.lean && g.accumulate;
    F(cursor)
    at = {
        .source = g.source + first,
        .prefetch_end = g.source + spmx_max(p->prefetch_end - rows_ahead(count * LANES * size), 0),
        .weight = g.weights ? (const T *)g.weights + first : &one,
        .weight_step = g.weights != NULL,
        .from = (const char *)g.from + p->column * size,
        .scales = g.scales,
        .stride = g.from_stride * size,
        .width = p->width,
        .adds_weights = g.adds_weights,
    };
    T *const columns = (T *)g.to + p->column;
    for (int64_t r = p->first, last = p->last; r < last; r++) {
        T *to = columns + (g.target ? g.target[r] : r) * g.to_stride;
        V sums[WIDEST_VECTORS];
        UNROLL
        for (int v = 0; v < count; v++)
            sums[v] = F(identity)(kind.how);
        if (accumulate) {
            if (r + TARGETS_AHEAD < g.last)
                prefetch_bytes(columns +
                                   (g.target ? g.target[r + TARGETS_AHEAD] : r + TARGETS_AHEAD) * g.to_stride,
                               count * VECTOR_BYTES);
            UNROLL
            for (int v = 0; v < count; v++)
                sums[v] = F(panel_load)(DTYPE, to, v, kind.vectors, at.width, (row_scale){0});
        }
        F(panel_row)(kind, sums, &at, g.source + (kind.lean || g.start ? g.start[r + 1] : r + 1));
        F(panel_store)(to, sums, kind.vectors, at.width, streams);
    }
}

INLINE void F(gather_panel)(const spmx_gather *g, const panel *p, enum reduction how, spmx_dtype stored,
                            int vectors) {
    const panel_kind kind = {how, stored, vectors, .unweighted = how != SUM && stored != DTYPE};
    if (F(is_narrow_sum)(kind) && !p->prefetch_end && !p->streams && !g->accumulate && g->start)
        F(panel_rows)(g, p, (panel_kind){how, stored, vectors, .lean = true});
    else if (stored == DTYPE && (how != SUM || (vectors >= 4 && vectors % 4 == 0)) && !g->weights)
        F(panel_rows)(g, p, (panel_kind){how, stored, vectors, .unweighted = true});
    else
        F(panel_rows)(g, p, kind);
}

/* The minimum or maximum of one column. A vector's loads would be masked, and slower than single ones. */
INLINE void F(extreme_column)(enum reduction how, const spmx_gather *work) {
    const spmx_gather g = *work;
    for (int64_t r = g.first; r < g.last; r++) {
        T *to = (T *)g.to + (g.target ? g.target[r] : r) * g.to_stride;
        T extreme = g.accumulate ? *to : F(identity)(how)[0];
        bool has_nan = false;
        for (int64_t e = g.start[r], end = g.start[r + 1]; e < end; e++) {
            T x = ((const T *)g.from)[g.source[e] * g.from_stride];
            if (g.weights)
                x = g.adds_weights ? x + ((const T *)g.weights)[e] : x * ((const T *)g.weights)[e];
#if IS_FLOAT
            has_nan |= x != x;
            extreme = (how == MIN ? x < extreme : x > extreme) ? x : extreme;
#else
            extreme = (how == MIN ? (S)x < (S)extreme : (S)x > (S)extreme) ? x : extreme;
#endif
        }
        *to = has_nan ? (T)(IS_FLOAT ? NAN : 0) : extreme;
    }
}

#if IS_FLOAT
#include "kernels/generic/gather_column.h"
#include "kernels/generic/gather_long.h"
#include "kernels/generic/gather_ties.h"
#endif

/* As dot_lanes, with compensation between runs of SPMX_PLAIN_TERMS for each lane. */
INLINE V F(long_dot_lanes)(const T *a, const T *b, int64_t n) {
    const int64_t run = SPMX_PLAIN_TERMS * LANES;
    F(total) total = {{0}, {0}};
    for (int64_t i = 0; i < n; i += run)
        F(total_add)(SUM, &total, F(dot_lanes)(a + i, b + i, spmx_min(run, n - i)));
    return F(total_value)(SUM, total);
}

INLINE void F(sample_rows)(const spmx_sample *work, bool in_runs) {
    const spmx_sample s = *work;
    const T *right = s.right;
    const int64_t bytes = s.width * (int64_t)sizeof(T), ahead = rows_ahead(bytes);
    const int64_t prefetch_end = s.right_rows * bytes > CACHED_BYTES ? row_start(s.start, s.last) : 0;
    for (int64_t r = s.first; r < s.last; r++) {
        const T *left = (const T *)s.left + (s.target ? s.target[r] : r) * s.width;
        for (int64_t e = row_start(s.start, r), end = row_start(s.start, r + 1); e < end; e++) {
            if (e + ahead < prefetch_end)
                prefetch_bytes(right + s.source[e + ahead] * s.width, spmx_min(bytes, AHEAD_BYTES));
            const T *row = right + s.source[e] * s.width;
            V dot = in_runs ? F(long_dot_lanes)(left, row, s.width) : F(dot_lanes)(left, row, s.width);
            ((T *)s.values)[e] = F(across)(SUM, dot)[0];
        }
    }
}

OUTLINE void F(sample)(const spmx_sample *s) {
    if (s->first >= s->last)
        return;
    if (IS_FLOAT && s->width > SPMX_PLAIN_TERMS * LANES)
        F(sample_rows)(s, true);
    else
        F(sample_rows)(s, false);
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

#define STORED SPMX_U8
#define STORED_SUFFIX _u8
#include "kernels/generic/gather_stored.h"
#endif
