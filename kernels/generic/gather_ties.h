/* Template: the gradients of a gather's minimum or maximum. One pass over a row's entries finds the extreme
 * and counts the terms that tie for it, and a second gives each of those its share. */

/* A strip of columns, whose extremes and shares stay in the nearest cache. */
typedef struct F(ties) {
    int64_t column, width;
    V extremes[STRIP_VECTORS], shares[STRIP_VECTORS];
} F(ties);

INLINE VI F(is_same)(V a, V b) {
    return (a == b) | ((a != a) & (b != b));
}

INLINE V F(term_of)(const spmx_gather *g, int64_t entry, V x) {
    return g->weights ? F(weigh)(g->adds_weights, ((const T *)g->weights)[entry], x) : x;
}

INLINE void F(count_ties)(enum reduction how, const spmx_ties *t, int64_t r, F(ties) * strip) {
    const spmx_gather *g = &t->gather;
    const T *cotangent = (const T *)g->to + (g->target ? g->target[r] : r) * g->to_stride + strip->column;
    for (int64_t j = 0; j < strip->width; j += LANES) {
        strip->extremes[j / LANES] = F(identity)(how);
        strip->shares[j / LANES] = (V){0};
    }
    for (int64_t e = g->start[r]; e < g->start[r + 1]; e++) {
        const T *row = (const T *)g->from + g->source[e] * g->from_stride + strip->column;
        for (int64_t j = 0, v = 0; j < strip->width; j += LANES, v++) {
            V term = F(term_of)(g, e, F(load_up_to)(row + j, strip->width - j));
            V extreme = F(combine)(how, term, strip->extremes[v]);
            strip->shares[v] = F(select)(F(is_same)(extreme, strip->extremes[v]), strip->shares[v], (V){0}) +
                               F(select)(F(is_same)(extreme, term), F(splat)(1), (V){0});
            strip->extremes[v] = extreme;
        }
    }
    for (int64_t j = 0; j < strip->width; j += LANES)
        strip->shares[j / LANES] = F(load_up_to)(cotangent + j, strip->width - j) / strip->shares[j / LANES];
}

INLINE void F(share_with_entry)(const spmx_ties *t, int64_t e, const F(ties) * strip) {
    const spmx_gather *g = &t->gather;
    const int64_t first = g->source[e] * g->from_stride + strip->column;
    const bool multiplies = g->weights && !g->adds_weights;
    V total = {0};
    for (int64_t j = 0; j < strip->width; j += LANES) {
        const int64_t count = spmx_min(strip->width - j, LANES);
        V x = F(load_up_to)((const T *)g->from + first + j, count), share = strip->shares[j / LANES];
        VI wins = F(is_same)(F(term_of)(g, e, x), strip->extremes[j / LANES]);
        if (multiplies)
            share *= t->by_weights ? x : F(splat)(((const T *)g->weights)[e]);
        share = F(select)(wins, share, (V){0});
        if (t->by_weights) {
            total += F(keep_first)(share, count, 0);
        } else {
            T *to = (T *)t->gradient + first + j;
            F(store_up_to)(to, F(load_up_to)(to, count) + share, count);
        }
    }
    if (t->by_weights)
        ((T *)t->gradient)[e] += F(across)(SUM, total)[0];
}

INLINE void F(share_among_ties)(enum reduction how, const spmx_ties *work) {
    const spmx_ties t = *work;
    F(ties) strip;
    for (int64_t r = t.gather.first; r < t.gather.last; r++)
        for (strip.column = 0; strip.column < t.gather.width; strip.column += strip.width) {
            strip.width = spmx_min(STRIP_VECTORS * LANES, t.gather.width - strip.column);
            F(count_ties)(how, &t, r, &strip);
            for (int64_t e = t.gather.start[r]; e < t.gather.start[r + 1]; e++)
                F(share_with_entry)(&t, e, &strip);
        }
}

static void F(ties_min)(const spmx_ties *t) {
    F(share_among_ties)(MIN, t);
}

static void F(ties_max)(const spmx_ties *t) {
    F(share_among_ties)(MAX, t);
}
