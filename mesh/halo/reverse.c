#include "mesh/halo/reverse.h"

/* The places of many terms are in no cache, so they are prefetched. */
enum { CACHED_TERMS = 1 << 16, AHEAD = 16 };

/* A counting sort of terms into the segments that `numbers` names. Terms of one segment keep their order. */
typedef struct transposer {
    const uint32_t *numbers; /* of the terms still to come */
    const uint32_t *prefetch_end;
    int64_t *next; /* by segment: where its next term goes */
    uint32_t *source;
    int64_t *weight_places;
} transposer;

static spmx_status begin(transposer *t, spmx_transposed *to, int64_t count, const uint32_t *numbers,
                         int64_t terms, bool weighted) {
    SPMX_TRY(spmx_segments_reserve(&to->segments, count, terms, SPMX_WITH_START));
    to->weight_places = NULL;
    if (weighted)
        SPMX_TRY(SPMX_RESERVE(&to->place_memory, to->weight_places, terms));
    *t = (transposer){numbers, terms > CACHED_TERMS ? numbers + terms - 2 * (int64_t)AHEAD : numbers,
                      spmx_segments_count_terms(&to->segments, numbers, terms), to->segments.source,
                      to->weight_places};
    return SPMX_OK;
}

/* Puts the next `count` terms, which all come from row `source`. Their weights start at `weight`, or are 1 if
 * that is -1. */
static inline void put(transposer *t, int64_t source, int64_t count, int64_t weight) {
    for (int64_t i = 0; i < count; i++) {
        if (t->numbers < t->prefetch_end) {
            int64_t coming = t->next[t->numbers[AHEAD]];
            __builtin_prefetch(&t->next[t->numbers[2 * (int64_t)AHEAD]], 1);
            __builtin_prefetch(&t->source[coming], 1);
            if (t->weight_places)
                __builtin_prefetch(&t->weight_places[coming], 1);
        }
        int64_t at = t->next[*t->numbers++]++;
        t->source[at] = (uint32_t)source;
        if (t->weight_places)
            t->weight_places[at] = weight < 0 ? -1 : weight + i;
    }
}

static spmx_status transpose_bags(spmx_transposed *to, const spmx_segments *bags, int64_t count,
                                  const uint32_t *numbers, bool weighted) {
    transposer t;
    SPMX_TRY(begin(&t, to, count, numbers, bags->terms, weighted));
    for (int64_t s = 0; bags->terms && s < bags->count; s++) {
        int64_t first = spmx_segments_start(bags, s);
        put(&t, bags->target ? bags->target[s] : s, spmx_segments_start(bags, s + 1) - first,
            bags->first_weight + first);
    }
    return SPMX_OK;
}

static spmx_status transpose_arrivals(spmx_transposed *to, const spmx_roots *roots, int64_t count,
                                      const uint32_t *numbers, int64_t terms, bool weighted) {
    transposer t;
    int64_t row = 0;
    SPMX_TRY(begin(&t, to, count, numbers, terms, weighted));
    for (int i = 0; roots && i < roots->links.count; i++) {
        const spmx_halo_link *link = &roots->links.items[i];
        const int64_t *start = roots->pushed.start + link->first_pushed;
        for (int64_t pulled = 0; pulled < link->pulled; pulled++)
            put(&t, row++, 1, -1);
        for (int64_t pushed = 0; pushed < link->pushed; pushed++)
            put(&t, row++, start[pushed + 1] - start[pushed], start[pushed]);
    }
    return spmx_check_local_rows(row);
}

static int64_t count_arrivals(const spmx_roots *roots) {
    int64_t terms = 0;
    for (int i = 0; roots && i < roots->links.count; i++)
        terms += roots->links.items[i].pulled + roots->links.items[i].terms;
    return terms;
}

static int64_t *widen(int64_t *to, const uint32_t *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i];
    return to + count;
}

/* The table's row for each term of what arrives. */
static void list_arrivals(int64_t *rows, const spmx_roots *roots, int rank) {
    for (int i = 0; roots && i < roots->links.count; i++) {
        const spmx_halo_link *link = &roots->links.items[i];
        const spmx_segments *copies = link->peer == rank ? &roots->own : &roots->pulled;
        rows = widen(rows, copies->source + link->first_pulled, link->pulled);
        rows = widen(rows, roots->pushed.source + link->first_term, link->terms);
    }
}

static spmx_status set_targets(spmx_segments *segments, const spmx_numbering *touched) {
    SPMX_TRY(SPMX_RESERVE(&segments->target_memory, segments->target, touched->count));
    for (int64_t s = 0; s < touched->count; s++)
        segments->target[s] = (uint32_t)touched->ids[s];
    return SPMX_OK;
}

spmx_status spmx_reverse_plan(spmx_reverse *reverse, const spmx_leaves *leaves, const spmx_roots *roots,
                              unsigned flags, int rank, spmx_scratch *scratch) {
    const spmx_segments *local = &leaves->local;
    bool every_row = flags & SPMX_EVERY_ROW, weighted = flags & SPMX_WEIGHTED_LEAVES;
    int64_t local_terms = every_row ? 0 : local->terms, arrived_terms = count_arrivals(roots), *rows = NULL;
    int used = scratch->used;
    spmx_numbering touched;
    if (!(flags & SPMX_GHOSTS_GIVEN))
        SPMX_TRY(transpose_bags(&reverse->ghosts, &leaves->remote, leaves->ghosts, leaves->remote.source,
                                weighted));
    SPMX_TRY(SPMX_TAKE(scratch, rows, local_terms + arrived_terms));
    list_arrivals(widen(rows, local->source, local_terms), roots, rank);
    SPMX_TRY(spmx_number_ids(rows, local_terms + arrived_terms, leaves->extent, scratch, &touched));
    SPMX_TRY(transpose_bags(&reverse->local, local, every_row ? leaves->extent : touched.count,
                            every_row ? local->source : touched.numbers, weighted));
    if (!every_row)
        SPMX_TRY(set_targets(&reverse->local.segments, &touched));
    /* With nothing to arrive, there is no need to list an empty segment for each row. */
    touched.count = arrived_terms ? touched.count : 0;
    SPMX_TRY(transpose_arrivals(&reverse->arrived, roots, touched.count, touched.numbers + local_terms,
                                arrived_terms, flags & SPMX_WEIGHTED_ROOTS));
    SPMX_TRY(set_targets(&reverse->arrived.segments, &touched));
    scratch->used = used;
    return SPMX_OK;
}

void spmx_reverse_release(spmx_reverse *reverse) {
    spmx_transposed *lists[] = {&reverse->ghosts, &reverse->local, &reverse->arrived};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        spmx_segments_release(&lists[i]->segments);
        spmx_buffer_release(&lists[i]->place_memory);
    }
}
