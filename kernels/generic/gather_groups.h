/* Template: the gather-sum of row groups. A source is loaded once, and added to every row of its group that
 * has it. Each subset of the rows has a loop of its own, so nothing is multiplied by a padding zero, which
 * would turn an infinity into NaN. */

#ifndef SPMX_KERNELS_GENERIC_GATHER_GROUPS_H
#define SPMX_KERNELS_GENERIC_GATHER_GROUPS_H

enum { GROUP_VECTORS = VECTOR_REGISTERS / (2 * SPMX_GROUP_ROWS) };

#endif

/* The sources and weights that come next. Without weights, `weight` stays at a row of ones. */
typedef struct F(group_cursor) {
    const uint32_t *source;
    const T *weight;
    int64_t weighted;
} F(group_cursor);

typedef void F(group_kernel)(const spmx_gather *, const spmx_row_group *, const panel *, F(group_cursor) *);

/* Takes in `count` sources that the rows in `subset` have. `stride` is in bytes. */
INLINE void F(add_subset)(V sums[][GROUP_VECTORS], int subset, int vectors, const char *from, int64_t stride,
                          int64_t width, int64_t count, F(group_cursor) * at) {
    const int64_t step = at->weighted * __builtin_popcount(subset);
    const uint32_t *source = at->source;
    const T *weights = at->weight;
    if (!count)
        return;
    at->source += count;
    at->weight += count * step;
    do {
        const char *row = from + *source * stride;
        V x[GROUP_VECTORS];
        UNROLL
        for (int v = 0; v < vectors + !vectors; v++)
            x[v] = F(panel_load)(DTYPE, row, v, vectors, width, (row_scale){0});
        UNROLL
        for (int r = 0; r < SPMX_GROUP_ROWS; r++) {
            if (!(subset >> r & 1))
                continue;
            const V weight = F(splat)(weights[__builtin_popcount(subset & ((1 << r) - 1))]);
            UNROLL
            for (int v = 0; v < vectors + !vectors; v++)
                sums[r][v] = F(fma)(weight, x[v], sums[r][v]);
        }
        weights += step;
    } while (++source != at->source);
}

INLINE void F(group_panel)(const spmx_gather *g, const spmx_row_group *groups, const panel *p,
                           F(group_cursor) * cursor, int vectors) {
    const int64_t width = p->width, stride = g->from_stride * (int64_t)sizeof(T);
    const char *from = (const char *)((const T *)g->from + p->column);
    T *const columns = (T *)g->to + p->column;
    F(group_cursor) at = *cursor;
    for (const spmx_row_group *group = groups + p->first; group < groups + p->last; group++) {
        V sums[SPMX_GROUP_ROWS][GROUP_VECTORS];
        UNROLL
        for (int r = 0; r < SPMX_GROUP_ROWS; r++) {
            const T *to = columns + group->target[r] * g->to_stride;
            if (p->prefetches_targets)
                prefetch_vectors(to, vectors + !vectors);
            UNROLL
            for (int v = 0; v < vectors + !vectors; v++)
                sums[r][v] =
                    g->accumulate ? F(panel_load)(DTYPE, to, v, vectors, width, (row_scale){0}) : (V){0};
        }
        UNROLL
        for (int subset = 1; subset < SPMX_GROUP_SUBSETS; subset++)
            F(add_subset)(sums, subset, vectors, from, stride, width, group->counts[subset - 1], &at);
        UNROLL
        for (int r = 0; r < SPMX_GROUP_ROWS; r++) {
            T *to = columns + group->target[r] * g->to_stride;
            if (r < group->rows)
                F(panel_store)(to, sums[r], vectors, width, p->streams);
        }
    }
    *cursor = at;
}

#define GROUP_PANEL(vectors)                                                                                 \
    static void F(group_of_##vectors)(const spmx_gather *g, const spmx_row_group *groups, const panel *p,    \
                                      F(group_cursor) * at) {                                                \
        F(group_panel)(g, groups, p, at, vectors);                                                           \
    }

GROUP_PANEL(0)
GROUP_PANEL(1)
GROUP_PANEL(2)
#if VECTOR_REGISTERS == 32
GROUP_PANEL(3)
GROUP_PANEL(4)
#endif

#undef GROUP_PANEL

INLINE void F(add_source)(F(quad) * sum, const spmx_gather *g, int rows, F(group_cursor) * at) {
    F(quad) weights;
    memcpy(&weights, at->weight, sizeof weights);
    at->weight += at->weighted * rows;
    *sum += weights * ((const T *)g->from)[*at->source++ * g->from_stride];
}

/* With one column, the rows of a subset take a lane each. The lanes after theirs are not used. */
INLINE void F(group_column)(const spmx_gather *g, const spmx_row_group *group, F(group_cursor) * at) {
    T sums[SPMX_GROUP_ROWS];
    UNROLL
    for (int r = 0; r < SPMX_GROUP_ROWS; r++)
        sums[r] = g->accumulate ? ((const T *)g->to)[group->target[r] * g->to_stride] : 0;
    UNROLL
    for (int subset = 1; subset < SPMX_GROUP_SUBSETS; subset++) {
        const uint32_t *end = at->source + group->counts[subset - 1];
        F(quad) even = {0}, odd = {0};
        if (at->source == end)
            continue;
        while (at->source < end - 1) {
            F(add_source)(&even, g, __builtin_popcount(subset), at);
            F(add_source)(&odd, g, __builtin_popcount(subset), at);
        }
        if (at->source < end)
            F(add_source)(&even, g, __builtin_popcount(subset), at);
        even += odd;
        UNROLL
        for (int r = 0; r < SPMX_GROUP_ROWS; r++)
            if (subset >> r & 1)
                sums[r] += even[__builtin_popcount(subset & ((1 << r) - 1))];
    }
    UNROLL
    for (int r = 0; r < SPMX_GROUP_ROWS; r++)
        if (r < group->rows)
            ((T *)g->to)[group->target[r] * g->to_stride] = sums[r];
}

static void F(gather_groups)(const spmx_gather *work, const spmx_row_group *groups) {
    static const T ones[SPMX_GROUP_ROWS] = {1, 1, 1, 1};
    static F(group_kernel) *const kernels[] = {
        F(group_of_0),
        F(group_of_1),
        F(group_of_2),
#if VECTOR_REGISTERS == 32
        F(group_of_3),
        F(group_of_4),
#endif
    };
    const spmx_gather g = *work;
    F(group_cursor) at = {g.source, g.weights ? g.weights : ones, g.weights != NULL};
    const int64_t step = g.width <= GROUP_VECTORS * LANES ? g.last - g.first : 1;
    panel p = {.streams = streams_result(&g, sizeof(T))};
    p.prefetches_targets = !p.streams && g.from_rows * g.from_stride * (int64_t)sizeof(T) > CACHED_BYTES;
    for (int64_t i = g.first; i < g.last && g.width == 1; i++)
        F(group_column)(&g, &groups[i], &at);
    for (p.first = g.first; p.first < g.last && g.width > 1; p.first = p.last) {
        F(group_cursor) next = at;
        p.last = p.first + step;
        for (p.column = 0; p.column < g.width; p.column += p.width) {
            p.width = panel_width(g.width - p.column, LANES, GROUP_VECTORS);
            next.source = at.source;
            next.weight = at.weight;
            kernels[p.width < LANES ? 0 : (p.width + LANES - 1) / LANES](work, groups, &p, &next);
        }
        at.source = next.source;
        at.weight = next.weight;
    }
    if (p.streams)
        finish_streams();
}
