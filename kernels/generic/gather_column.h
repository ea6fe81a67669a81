/* Template: the gather-sum of one column, a sparse matrix times a vector.
 *
 * The products are made first, in a loop that ignores rows. A row is then summed with whole vectors, so all
 * rows up to a vector's length take the same branches. */

INLINE void F(gather_products)(T *products, const spmx_gather *g, int64_t first, int64_t count,
                               int64_t stride) {
    typedef T quad __attribute__((vector_size(16)));
    enum { STEP = sizeof(quad) / sizeof(T) };
    const uint32_t *source = g->source + first;
    const T *from = g->from, *weights = g->weights ? (const T *)g->weights + first : NULL;
    int64_t i = 0;
    UNROLL_TWICE
    for (; i < count / STEP * STEP; i += STEP) {
        quad x = {0}, weight;
        UNROLL
        for (int lane = 0; lane < STEP; lane++)
            x[lane] = from[source[i + lane] * stride];
        if (weights) {
            memcpy(&weight, weights + i, sizeof weight);
            x *= weight;
        }
        memcpy(products + i, &x, sizeof x);
    }
    for (; i < count; i++)
        products[i] = from[source[i] * stride] * (weights ? weights[i] : 1);
    F(store)(products + count, (V){0});
}

OUTLINE void F(gather_column)(const spmx_gather *work) {
    enum { CAPACITY = 512 };
    const spmx_gather g = *work;
    _Alignas(V) T products[CAPACITY + F(lanes)];
    int64_t e = g.start[g.first], base = e, filled = e;
    F(store)(products, (V){0});
    for (int64_t r = g.first; r < g.last; r++) {
        const int64_t end = g.start[r + 1];
        V sum = {0};
        while (__builtin_expect(end > filled, 0)) {
            for (; e + LANES <= filled; e += LANES)
                sum += F(load)(products + (e - base));
            base = e;
            filled = spmx_min(e + CAPACITY, g.start[g.last]);
            if (g.from_stride == 1)
                F(gather_products)(products, work, base, filled - base, 1);
            else
                F(gather_products)(products, work, base, filled - base, g.from_stride);
        }
        for (; e + LANES < end; e += LANES)
            sum += F(load)(products + (e - base));
        sum += F(keep_first)(F(load)(products + (e - base)), end - e, 0);
        e = end;
        T *to = (T *)g.to + (g.target ? g.target[r] : r) * g.to_stride, total = F(across)(SUM, sum)[0];
        *to = g.accumulate ? *to + total : total;
    }
}
