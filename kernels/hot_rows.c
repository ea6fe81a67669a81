#include "kernels/hot_rows.h"

#include "core/block.h"
#include "core/sort.h"

#include <string.h>

enum {
    PANEL_BYTES = 640 << 10,
    LEAST_PANELS = 4, /* that the operand would fill */
    NARROWEST_BYTES = 32,
    WIDEST_BYTES = 4096,
    /* A segment's terms in one panel are a piece. Each costs about two cache misses, for its row of the
       result. */
    SHORTEST_PIECE = 4,
    PIECE_COST = 2,
    REST = SPMX_MOST_HOT_PANELS
};

typedef struct splitter {
    const spmx_segments *given;
    const void *weights;
    size_t weight_size;
    int64_t height, row_count; /* of a panel, and of the dense operand */
    uint32_t *ranks; /* by row: its place when rows fall by their terms; UINT32_MAX if it is not hot */
    uint8_t *panels; /* by term, or REST */
    int64_t terms[REST + 1], pieces[REST + 1];
    spmx_scratch *scratch;
} splitter;

/* Counts each row's terms in `ranks`, and returns the share of the terms that read a row again after a
 * first-in, first-out cache as large as a panel has dropped it. */
static double count_terms(splitter *s, uint32_t *loaded) {
    uint32_t misses = 0, distinct = 0;
    for (int64_t t = 0; t < s->given->terms; t++) {
        uint32_t row = s->given->source[t];
        bool new = s->ranks[row]++ == 0, missed = new | (misses - loaded[row] >= s->height);
        distinct += new;
        misses += missed;
        loaded[row] = missed ? misses : loaded[row];
    }
    return (double)(misses - distinct) / (double)s->given->terms;
}

static spmx_status rank_rows(splitter *s, spmx_hot_tiling *made) {
    spmx_pair *pairs = NULL;
    uint32_t *rows = NULL;
    int64_t count = 0;
    SPMX_TRY(SPMX_TAKE(s->scratch, pairs, s->row_count));
    for (int64_t row = 0; row < s->row_count; s->ranks[row++] = UINT32_MAX)
        if (s->ranks[row] >= SHORTEST_PIECE)
            pairs[count++] = (spmx_pair){UINT32_MAX - s->ranks[row], row};
    SPMX_TRY(spmx_sort_pairs(pairs, count, s->scratch));
    count = spmx_min(count, REST * s->height);
    SPMX_TRY(SPMX_RESERVE(&made->row_memory, rows, count));
    for (int64_t i = 0; i < count; i++) {
        spmx_hot_panel *panel = &made->panels[i / s->height];
        s->ranks[rows[i] = (uint32_t)pairs[i].value] = (uint32_t)i;
        panel->rows = rows + i - i % s->height;
        panel->row_count = i % s->height + 1;
    }
    s->scratch->used--;
    return SPMX_OK;
}

/* Gives each term its panel, unless its piece would be short, and counts the terms and pieces of each. */
static void assign_terms(splitter *s) {
    const spmx_segments *given = s->given;
    int64_t lengths[REST + 1] = {0};
    for (int64_t i = 0; i < given->count; i++) {
        uint64_t met = 0;
        for (int64_t t = given->start[i]; t < given->start[i + 1]; t++) {
            int panel = s->panels[t] =
                (uint8_t)spmx_min(s->ranks[given->source[t]] / (uint32_t)s->height, REST);
            lengths[panel]++;
            met |= UINT64_C(1) << panel;
        }
        for (int64_t t = given->start[i]; t < given->start[i + 1]; t++)
            s->panels[t] = lengths[s->panels[t]] < SHORTEST_PIECE ? REST : s->panels[t];
        for (; met; met &= met - 1) {
            int panel = __builtin_ctzll(met);
            s->pieces[panel] += lengths[panel] >= SHORTEST_PIECE;
            s->terms[lengths[panel] >= SHORTEST_PIECE ? panel : REST] += lengths[panel];
            lengths[panel] = 0;
        }
    }
}

/* The lists of one panel, or of the rest. Starts as all zeros. */
typedef struct part {
    spmx_segments segments;
    void *weights;
    bool *begun;
} part;

static spmx_status reserve_part(const splitter *s, part *p, int64_t pieces, int64_t terms) {
    SPMX_TRY(spmx_segments_reserve(&p->segments, pieces, terms, SPMX_WITH_START | SPMX_WITH_TARGET));
    p->segments.count = p->segments.terms = 0;
    if (s->weights)
        SPMX_TRY(spmx_allocate(&p->weights, terms, s->weight_size));
    return SPMX_NEW(p->begun, pieces);
}

/* Deals the terms out to `count` panels and the rest, which comes after them, and has every segment. */
static void deal_terms(const splitter *s, part *parts, int count) {
    const spmx_segments *given = s->given;
    for (int64_t i = 0; i < given->count; i++) {
        uint64_t met = UINT64_C(1) << count;
        for (int64_t t = given->start[i]; t < given->start[i + 1]; t++) {
            int panel = (int)spmx_min(s->panels[t], count);
            part *p = &parts[panel];
            uint32_t row = given->source[t];
            if (s->weights)
                spmx_copy_element(p->weights, p->segments.terms, s->weights, t, s->weight_size);
            p->segments.source[p->segments.terms++] =
                panel < count ? s->ranks[row] - (uint32_t)(panel * s->height) : row;
            met |= UINT64_C(1) << panel;
        }
        for (bool begun = false; met; met &= met - 1, begun = true) {
            part *p = &parts[__builtin_ctzll(met)];
            p->begun[p->segments.count] = begun;
            p->segments.target[p->segments.count++] = spmx_segments_target(given, i);
            p->segments.start[p->segments.count] = p->segments.terms;
        }
    }
}

static void release_part(part *p) {
    spmx_segments_release(&p->segments);
    spmx_free(p->weights);
    spmx_free(p->begun);
    *p = (part){0};
}

static spmx_status tile_parts(const splitter *s, spmx_hot_tiling *made, spmx_dtype dtype,
                              spmx_summed_rows rows) {
    part parts[REST + 1] = {0};
    int64_t left = s->given->terms;
    spmx_status status = SPMX_OK;
    for (int i = 0; i < made->count; left -= s->terms[i++])
        SPMX_TRY_DONE(reserve_part(s, &parts[i], s->pieces[i], s->terms[i]));
    SPMX_TRY_DONE(reserve_part(s, &parts[made->count], s->given->count, left));
    deal_terms(s, parts, made->count);
    for (int i = 0; i <= made->count; release_part(&parts[i++]))
        SPMX_TRY_DONE(spmx_tile(i < made->count ? &made->panels[i].tiling : &made->rest, &parts[i].segments,
                                parts[i].weights, dtype, rows, parts[i].begun, s->scratch));
done:
    for (int i = 0; i <= made->count; i++)
        release_part(&parts[i]);
    return status;
}

/* Sets `made->count`. */
static spmx_status find_panels(splitter *s, spmx_hot_tiling *made) {
    uint32_t *loaded = NULL;
    int64_t hot_terms = 0;
    s->row_count = spmx_segments_reach(s->given);
    if (s->row_count < LEAST_PANELS * s->height || s->row_count > s->given->terms)
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(s->scratch, s->ranks, 2 * s->row_count));
    loaded = (uint32_t *)memset(s->ranks, 0, 2 * (size_t)s->row_count * sizeof *loaded) + s->row_count;
    double missed = count_terms(s, loaded);
    if (missed < 0.25)
        return SPMX_OK;
    SPMX_TRY(rank_rows(s, made));
    SPMX_TRY(SPMX_TAKE(s->scratch, s->panels, s->given->terms));
    assign_terms(s);
    for (int i = 0; i < REST && (double)s->terms[i] * missed >
                                    (double)(PIECE_COST * s->pieces[i] + made->panels[i].row_count);
         i++)
        hot_terms += s->terms[made->count++];
    /* The last-level cache holds a small operand, so a few hot rows gain less than another order would. */
    if (s->row_count < REST * s->height && (double)hot_terms < 0.6 * (double)s->given->terms)
        made->count = 0;
    return SPMX_OK;
}

spmx_status spmx_tile_with_hot_rows(spmx_hot_tiling *tiling, const spmx_segments *segments,
                                    const void *weights, spmx_dtype dtype, spmx_summed_rows rows,
                                    spmx_scratch *scratch) {
    splitter s = {segments, weights, spmx_dtype_size(dtype), PANEL_BYTES / spmx_max(rows.bytes, 1),
                  .scratch = scratch};
    tiling->count = 0;
    if (rows.bytes >= NARROWEST_BYTES && rows.bytes <= WIDEST_BYTES && segments->terms <= INT32_MAX)
        SPMX_TRY(find_panels(&s, tiling));
    return tiling->count ? tile_parts(&s, tiling, dtype, rows) : SPMX_OK;
}

void spmx_hot_tiling_release(spmx_hot_tiling *tiling) {
    spmx_tiling_release(&tiling->rest);
    for (int i = 0; i < SPMX_MOST_HOT_PANELS; i++)
        spmx_tiling_release(&tiling->panels[i].tiling);
    spmx_buffer_release(&tiling->row_memory);
}
