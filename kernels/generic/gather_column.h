/* Template: the gather-sum of one column, a sparse matrix times a vector.
 *
 * Gather instructions are no faster than single loads, and on many processors slower. */

typedef T F(quad) __attribute__((vector_size(4 * sizeof(T))));

/* Loads are what this kernel runs out of, so each brings two sources. */
INLINE void F(add_quad)(const spmx_gather *g, bool weighted, int64_t entry, F(quad) * sum) {
    const int first = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : 32, second = 32 - first;
    const T *from = g->from;
    const int64_t stride = g->from_stride;
    uint64_t a, b;
    memcpy(&a, g->source + entry, sizeof a);
    memcpy(&b, g->source + entry + 2, sizeof b);
    F(quad)
    x = {from[(uint32_t)(a >> first) * stride], from[(uint32_t)(a >> second) * stride],
         from[(uint32_t)(b >> first) * stride], from[(uint32_t)(b >> second) * stride]};
    if (weighted) {
        F(quad) weight;
        memcpy(&weight, (const T *)g->weights + entry, sizeof weight);
        x *= weight;
    }
    *sum += x;
}

INLINE T F(add_term)(const spmx_gather *g, bool weighted, int64_t entry, T total) {
    T x = ((const T *)g->from)[g->source[entry] * g->from_stride];
    return weighted ? F(scalar_fma)(((const T *)g->weights)[entry], x, total) : total + x;
}

INLINE T *F(column_target)(const spmx_gather *g, int64_t row) {
    return (T *)g->to + (g->target ? g->target[row] : row) * g->to_stride;
}

INLINE void F(column_row)(const spmx_gather *g, bool weighted, int64_t row) {
    const int64_t end = g->start[row + 1];
    int64_t e = g->start[row];
    T *to = F(column_target)(g, row), total = g->accumulate ? *to : 0;
    if (end - e >= LONG_ROW) {
        F(quad) even = {0}, odd = {0};
        for (; e + 8 <= end; e += 8) {
            F(add_quad)(g, weighted, e, &even);
            F(add_quad)(g, weighted, e + 4, &odd);
        }
        even += odd;
        total += (even[0] + even[2]) + (even[1] + even[3]);
    }
    for (; e < end; e++)
        total = F(add_term)(g, weighted, e, total);
    *to = total;
}

/* Short rows of one length share a loop, and get the bits that each would get alone. */
INLINE bool F(equal_rows)(const spmx_gather *g, bool weighted, int64_t row) {
    const int64_t *start = g->start + row, length = start[1] - start[0];
    if (length >= LONG_ROW || ((start[2] - start[1]) ^ length) | ((start[3] - start[2]) ^ length) |
                                  ((start[4] - start[3]) ^ length))
        return false;
    T totals[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        totals[i] = g->accumulate ? *F(column_target)(g, row + i) : 0;
    for (int64_t e = start[0]; e < start[1]; e++) {
        UNROLL
        for (int i = 0; i < 4; i++)
            totals[i] = F(add_term)(g, weighted, e + i * length, totals[i]);
    }
    UNROLL
    for (int i = 0; i < 4; i++)
        *F(column_target)(g, row + i) = totals[i];
    return true;
}

INLINE void F(column_rows)(const spmx_gather *work, bool weighted, bool plain) {
    spmx_gather g = *work;
    if (plain) {
        g.from_stride = g.to_stride = 1;
        g.accumulate = false;
    }
    for (int64_t r = g.first; r < g.last;) {
        while (r + 4 <= g.last && F(equal_rows)(&g, weighted, r))
            r += 4;
        for (int64_t end = spmx_min(r + 16, g.last); r < end; r++)
            F(column_row)(&g, weighted, r);
    }
}

OUTLINE void F(gather_column)(const spmx_gather *g) {
    if (g->from_stride != 1 || g->to_stride != 1 || g->accumulate)
        F(column_rows)(g, g->weights != NULL, false);
    else if (g->weights)
        F(column_rows)(g, true, true);
    else
        F(column_rows)(g, false, true);
}
