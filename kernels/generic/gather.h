/* Template: the gather-reduce, and its adjoint, the sampled product.
 *
 * Columns are cut into panels whose sums fit in registers. The last vector of a panel is moved back to end
 * with it, so only a width below one vector needs masks. `stored` is the dtype of `from`. */

#ifndef SPMX_KERNELS_GENERIC_GATHER_H
#define SPMX_KERNELS_GENERIC_GATHER_H

/* A row of this many entries counts as long. */
enum { LONG_ROW = 16, TARGETS_AHEAD = 4 };

/* So many 8-bit rows are added at once. */
enum { BYTE_ROWS = 8 };

/* Panels come in every size up to PANEL_VECTORS, and with enough registers also in WIDEST_VECTORS. */
enum { PANEL_VECTORS = 8, WIDEST_VECTORS = VECTOR_REGISTERS / 2, PROBED_ROWS = 1024 };

typedef struct panel {
    int64_t first, last, column, width;
    int64_t
        prefetch_end; /* entries before this one may be looked at ahead of time; 0 turns prefetching off */
    bool streams, prefetches_targets;
} panel;

/* What a panel's code is specialised for. */
typedef struct panel_kind {
    enum reduction how;
    spmx_dtype stored;
    int vectors; /* 0: less than one */
    bool lean;   /* has `start`, and does not prefetch, stream or accumulate */
    bool unweighted;
    bool few; /* has at most half a vector */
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

INLINE bool streams_result(const spmx_gather *g, int64_t size) {
    return !g->accumulate && g->to_rows * g->width * size > STREAMED_BYTES &&
           ((uintptr_t)g->to | (uintptr_t)((g->to_stride | g->width) * size)) % CACHE_LINE == 0;
}

/* Cuts the work into panels of at most `most` vectors; kernels[v] does one of v vectors, and kernels[0] less
 * than one. Rows go through all panels one at a time, so that memory is used in order, or a few at a time if
 * it is cached. */
OUTLINE void gather_panels(const spmx_gather *g, panel_kernel *const *kernels, int most, int64_t from_size,
                           int64_t to_size) {
    const int64_t lanes = VECTOR_BYTES / to_size;
    /* An 8-bit row takes so many instructions that the processor sees few rows ahead by itself. */
    const bool cached = g->from_rows * g->from_stride * from_size <= CACHED_BYTES / (from_size == 1 ? 4 : 1);
    const int64_t step = panel_width(g->width, lanes, most) == g->width ? PROBED_ROWS : cached ? 8 : 1;
    panel p = {.streams = streams_result(g, to_size)};
    p.prefetches_targets = !p.streams && g->from_rows * g->from_stride * from_size > 4 * CACHED_BYTES;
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

INLINE int64_t F(panel_column)(int v, int vectors, int64_t width) {
    return vectors <= 1 ? 0 : v == vectors - 1 ? width - LANES : v * LANES;
}

/* Vector `v` of a panel's row. Only an 8-bit row has a `scale`. */
INLINE V F(panel_load)(spmx_dtype stored, const void *row, int v, int vectors, int64_t width,
                       row_scale scale) {
    int64_t at = F(panel_column)(v, vectors, width);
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

/* An 8-bit row takes as long to add as the f32 row that it stands for. */
INLINE int64_t F(entries_ahead)(panel_kind kind) {
    return rows_ahead((kind.vectors + !kind.vectors) * LANES *
                      F(stored_size)(kind.stored == SPMX_U8 ? DTYPE : kind.stored));
}

INLINE void F(panel_prefetch)(panel_kind kind, const F(cursor) * at) {
    const int64_t bytes = (kind.vectors + !kind.vectors) * LANES * F(stored_size)(kind.stored);
    if (!kind.lean && at->source < at->prefetch_end) {
        const char *coming = at->from + at->source[F(entries_ahead)(kind)] * at->stride;
        UNROLL
        for (int line = 0; line * CACHE_LINE < bytes; line++)
            __builtin_prefetch(coming + line * CACHE_LINE);
        /* Such rows start anywhere in a cache line, and so may reach into one more. */
        if (kind.stored == SPMX_U8)
            __builtin_prefetch(coming + at->width + SPMX_SCALE_BYTES - 1);
    }
}

/* Takes in the next entry. */
INLINE void F(panel_add)(panel_kind kind, V *sums, F(cursor) * at) {
    const int count = kind.vectors + !kind.vectors;
    F(panel_prefetch)(kind, at);
    const char *row = at->from + *at->source * at->stride;
    const row_scale scale =
        kind.stored == SPMX_U8 ? load_scale(at->scales + *at->source * at->stride) : (row_scale){0};
    const T weight = kind.unweighted ? 1 : *at->weight;
    UNROLL
    for (int v = 0; v < count; v++) {
        V x = kind.few ? F(load_few)((const T *)row, at->width)
                       : F(panel_load)(kind.stored, row, v, kind.vectors, at->width, scale);
        sums[v] = kind.unweighted   ? F(combine)(kind.how, x, sums[v])
                  : kind.how == SUM ? F(fma)(F(splat)(weight), x, sums[v])
                                    : F(combine)(kind.how, F(weigh)(at->adds_weights, weight, x), sums[v]);
    }
    at->source++;
    at->weight += at->weight_step;
}

/* Adds the next BYTE_ROWS 8-bit rows. Their least values are added up apart, which saves an instruction for
 * each vector. With more rows at once, the two sums would grow far beyond their total, and lose its digits.
 */
INLINE void F(panel_add_bytes)(panel_kind kind, V *sums, F(cursor) * at) {
    V least = {0};
    UNROLL_TWICE
    for (int i = 0; i < BYTE_ROWS; i++, at->source++, at->weight += at->weight_step) {
        F(panel_prefetch)(kind, at);
        const uint8_t *row = (const uint8_t *)at->from + *at->source * at->stride;
        const row_scale scale = load_scale(at->scales + *at->source * at->stride);
        const V weight = F(splat)(kind.unweighted ? 1 : *at->weight), step = weight * (V)scale.step;
        least += weight * (V)scale.least;
        UNROLL
        for (int v = 0; v < kind.vectors; v++)
            sums[v] = F(fma)(step, (V)load_levels(row + F(panel_column)(v, kind.vectors, at->width), LANES),
                             sums[v]);
    }
    UNROLL
    for (int v = 0; v < kind.vectors; v++)
        sums[v] += least;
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
    while (kind.stored == SPMX_U8 && kind.how == SUM && kind.vectors >= 4 && end - at->source >= BYTE_ROWS)
        F(panel_add_bytes)(kind, sums, at);
    while (at->source < end)
        F(panel_add)(kind, sums, at);
}

INLINE void F(panel_rows)(const spmx_gather *work, const panel *p, panel_kind kind) {
    static const T one = 1;
    const spmx_gather g = *work;
    const int count = kind.vectors + !kind.vectors;
    const int64_t size = F(stored_size)(kind.stored), first = row_start(g.start, p->first);
    const bool streams = !kind.lean && p->streams, accumulate = !kind.lean && g.accumulate;
    const bool prefetches_targets = accumulate || (!kind.lean && p->prefetches_targets);
    F(cursor)
    at = {
        .source = g.source + first,
        .prefetch_end = g.source + spmx_max(p->prefetch_end - F(entries_ahead)(kind), 0),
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
        if (prefetches_targets && r + TARGETS_AHEAD < g.last)
            prefetch_vectors(
                columns + (g.target ? g.target[r + TARGETS_AHEAD] : r + TARGETS_AHEAD) * g.to_stride, count);
        if (accumulate) {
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
    else if (F(is_narrow_sum)(kind) && !vectors && p->width <= LANES / 2)
        F(panel_rows)(g, p, (panel_kind){how, stored, vectors, .few = true});
    else if ((stored == DTYPE || (stored == SPMX_U8 && how == SUM)) &&
             (how != SUM || (vectors >= 4 && vectors % 4 == 0)) && !g->weights)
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
#include "kernels/generic/gather_groups.h"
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

/* Lane i of the result is the sum across dots[i], added in the order that F(across) takes. */
INLINE V F(sum_each)(V *dots) {
    VI place;
    UNROLL
    for (int i = 0; i < LANES; i++)
        place[i] = i;
    UNROLL
    for (int level = 3; level >= BITS / 64; level--) {
        const int half = (1 << level) / (BITS / 32);
        if (half >= LANES)
            continue;
        const VI upper = (place & half) != 0;
        UNROLL
        for (int i = 0; i < half; i++)
            dots[i] = F(select)(upper, dots[i + half], dots[i]) +
                      (V)swap_words((vu32)F(select)(upper, dots[i], dots[i + half]), 1 << level);
    }
    return dots[0];
}

/* Lists the left row of each of `count` entries from `first` on, and returns the row to go on from. Up to
 * LANES more places are written, so that few branches depend on a row's length. */
INLINE int64_t F(list_left_rows)(const spmx_sample *s, int64_t r, int64_t first, int64_t count,
                                 uint32_t *rows) {
    for (int64_t filled = 0; filled < count; r += s->start[r + 1] <= first + count) {
        const int64_t stop = spmx_min(s->start[r + 1] - first, count);
        const vu32 row = (vu32){0} + (s->target ? s->target[r] : (uint32_t)r);
        do
            memcpy(rows + filled, &row, LANES * sizeof *rows);
        while ((filled += LANES) < stop);
        filled = stop;
    }
    return r;
}

/* With rows of a few vectors, summing across the lanes would take most of the time, so LANES entries share
 * it. `narrow` rows have at most half a vector, as attention's heads do. */
INLINE void F(sample_in_groups)(const spmx_sample *work, bool narrow) {
    enum { BATCH = 256, MOST_AHEAD = 32 };
    const spmx_sample s = *work;
    const T *left = s.left, *right = s.right;
    const int64_t end = s.start[s.last], bytes = s.width * (int64_t)sizeof(T);
    const int64_t ahead = narrow ? MOST_AHEAD : spmx_min(rows_ahead(bytes), MOST_AHEAD);
    const bool prefetches = s.right_rows * bytes > CACHED_BYTES;
    uint32_t rows[BATCH + LANES], sources[BATCH + MOST_AHEAD];
    for (int64_t first = s.start[s.first], r = s.first; first < end; first += BATCH) {
        const int64_t count = spmx_min(BATCH, end - first);
        const uint32_t *source = s.source + first;
        r = F(list_left_rows)(&s, r, first, count, rows);
        /* The last group, and prefetching, run past the end. They repeat the last entry. */
        if (end - first < BATCH + MOST_AHEAD) {
            for (int64_t e = 0; e < spmx_min(count + LANES, BATCH) + MOST_AHEAD; e++)
                sources[e] = source[spmx_min(e, end - first - 1)];
            for (int64_t e = count; e < count + LANES; e++)
                rows[e] = rows[count - 1];
            source = sources;
        }
        for (int64_t at = 0; at < count; at += LANES) {
            V dots[F(lanes)];
            __builtin_prefetch((const char *)(s.source + first + at) + STREAM_AHEAD_BYTES);
            if (narrow) {
                UNROLL
                for (int i = 0; i < LANES; i++) {
                    __builtin_prefetch(right + source[at + i + ahead] * s.width);
                    dots[i] = F(fma)(F(load_few)(left + rows[at + i] * s.width, s.width),
                                     F(load_few)(right + source[at + i] * s.width, s.width), (V){0});
                }
            } else {
                for (int i = 0; i < LANES; i++) {
                    if (prefetches)
                        prefetch_bytes(right + source[at + i + ahead] * s.width, bytes);
                    dots[i] = F(dot_lanes)(left + rows[at + i] * s.width, right + source[at + i] * s.width,
                                           s.width);
                }
            }
            F(store_up_to)((T *)s.values + first + at, F(sum_each)(dots), count - at);
        }
    }
}

OUTLINE void F(sample)(const spmx_sample *s) {
    if (s->first >= s->last)
        return;
    if (IS_FLOAT && s->width > SPMX_PLAIN_TERMS * LANES)
        F(sample_rows)(s, true);
    else if (!IS_FLOAT || !s->start || !s->width || s->width > 4 * LANES)
        F(sample_rows)(s, false);
    else if (s->width <= LANES / 2)
        F(sample_in_groups)(s, true);
    else
        F(sample_in_groups)(s, false);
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
