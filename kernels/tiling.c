#include "kernels/tiling.h"

#include "core/block.h"
#include "core/sort.h"
#include "kernels/kernels.h"

#include <string.h>

enum {
    CACHE_BYTES = 28 << 10, /* what the first-level cache keeps */
    PANEL_BYTES = 20 << 10,
    NARROW_BYTES = 64, /* only rows up to this size gain from sorting by length */
    WIDE_BYTES = 256,  /* narrower rows gain nothing from panels */
    WINDOW_SEGMENTS = 256,
    SORTED_BYTES = 16 << 10, /* of the result, in a window of very narrow rows */
    WINDOW_TERMS = 48 << 10,
    LONGEST_IN_PASSES = 4 * SPMX_PLAIN_TERMS,
    LONG_SEGMENT = 32, /* longer segments are not sorted by length */
    /* The loads that a row group must save for each of its loops. Those of very narrow rows cost little. */
    GROUP_SAVING = 3,
    NARROW_GROUP_SAVING = 8,
    PIECE_COST = 3 /* of loading and storing a result's row again, in cache misses */
};

/* Consecutive terms of one segment. */
typedef struct piece {
    int64_t first, length;
    uint32_t target;
} piece;

/* What the simulated cache knows of one row of the dense operand. */
typedef struct cached_row {
    uint32_t loaded; /* the count of misses when it was last loaded */
    uint32_t panel;
} cached_row;

typedef struct tiler {
    spmx_tiling *made;
    const spmx_segments *given;
    const void *weights;
    size_t weight_size;
    spmx_summed_rows rows;
    const bool *begun;
    spmx_scratch *scratch;
    cached_row *cache; /* by row; NULL if panels would not pay */
    uint32_t misses;
    int64_t first, last; /* the window's segments */
    bool *grouped;       /* by segment of the window; NULL if it has no groups */
} tiler;

static spmx_status make_room(spmx_segments *segments, int64_t more) {
    SPMX_TRY(SPMX_GROW(&segments->start_memory, segments->start, segments->count + more + 1));
    return SPMX_GROW(&segments->target_memory, segments->target, segments->count + more);
}

/* Appends a piece as a segment of the tiling. Its positions count in the given terms or, if `order` is set,
 * in that permutation of the window's terms. */
static void append(const tiler *a, const piece *p, const uint32_t *order) {
    spmx_segments *segments = &a->made->segments;
    const int64_t base = a->given->start[a->first];
    for (int64_t i = 0; i < p->length; i++) {
        int64_t term = order ? base + order[p->first + i] : p->first + i;
        segments->source[segments->terms + i] = a->given->source[term];
        if (a->weights)
            spmx_copy_element(a->made->weights, segments->terms + i, a->weights, term, a->weight_size);
    }
    segments->target[segments->count++] = p->target;
    segments->start[segments->count] = segments->terms += p->length;
    a->made->longest = spmx_max(a->made->longest, p->length);
}

/* Appends the pieces of one pass. With `sorted`, a counting sort puts them in order of length. */
static spmx_status append_pass(const tiler *a, const piece *pieces, int64_t count, const uint32_t *order,
                               bool sorted) {
    int64_t next[LONG_SEGMENT + 2] = {0}, *ranked = NULL;
    SPMX_TRY(make_room(&a->made->segments, count));
    SPMX_TRY(SPMX_TAKE(a->scratch, ranked, count));
    const int64_t longest = sorted ? LONG_SEGMENT : 0;
    for (int64_t i = 0; i < count; i++)
        next[spmx_min(pieces[i].length, longest) + 1]++;
    for (int length = 0; length < longest; length++)
        next[length + 1] += next[length];
    for (int64_t i = 0; i < count; i++)
        ranked[next[spmx_min(pieces[i].length, longest)]++] = i;
    for (int64_t i = 0; i < count; i++)
        append(a, &pieces[ranked[i]], order);
    a->scratch->used--;
    return SPMX_OK;
}

/* Appends those of the window's segments that add to a row, or those that set one. */
static spmx_status append_whole(const tiler *a, bool adding) {
    const int64_t *start = a->given->start;
    int64_t count = 0;
    piece *pieces = NULL;
    SPMX_TRY(SPMX_TAKE(a->scratch, pieces, a->last - a->first));
    for (int64_t s = a->first; s < a->last; s++)
        if ((a->begun && a->begun[s]) == adding && (!adding || start[s + 1] > start[s]) &&
            !(a->grouped && a->grouped[s - a->first]))
            pieces[count++] = (piece){start[s], start[s + 1] - start[s], spmx_segments_target(a->given, s)};
    return append_pass(a, pieces, count, NULL, a->begun || a->rows.bytes <= NARROW_BYTES);
}

/* Lists the distinct rows that the window reads, and counts its misses in a simulated first-in, first-out
 * cache. */
static int64_t count_misses(tiler *a, spmx_pair *distinct, int64_t *count) {
    const uint32_t kept = (uint32_t)(CACHE_BYTES / a->rows.bytes), before = a->misses;
    for (int64_t t = a->given->start[a->first]; t < a->given->start[a->last]; t++) {
        cached_row *row = &a->cache[a->given->source[t]];
        bool new = row->loaded - before - 1 >= a->misses - before;
        distinct[*count].key = a->given->source[t];
        *count += new;
        bool misses = new | (a->misses - row->loaded >= kept);
        a->misses += misses;
        row->loaded = misses ? a->misses : row->loaded;
    }
    return a->misses - before;
}

/* Gives each of the window's terms its panel, and counts the pieces that the passes after the first would
 * have. */
static int64_t assign_panels(const tiler *a, const spmx_pair *distinct, int64_t count, uint32_t *panels) {
    const int64_t *start = a->given->start, base = start[a->first], height = PANEL_BYTES / a->rows.bytes;
    int64_t further = 0;
    for (int64_t i = 0; i < count; i++)
        a->cache[distinct[i].key].panel = (uint32_t)(i / height);
    for (int64_t s = a->first; s < a->last; s++)
        for (int64_t t = start[s], previous = 0; t < start[s + 1]; previous = panels[t++ - base]) {
            panels[t - base] = a->cache[a->given->source[t]].panel;
            further += panels[t - base] != previous;
        }
    return further;
}

/* A sum that is made in passes is a plain one, since the kernel sees only its short pieces. */
static bool is_too_long_for_passes(const tiler *a) {
    for (int64_t s = a->first; s < a->last; s++)
        if (a->given->start[s + 1] - a->given->start[s] > LONGEST_IN_PASSES)
            return true;
    return false;
}

/* Groups the window's terms by panel, or leaves `passes` empty if that would save no time. */
static spmx_status plan_passes(tiler *a, spmx_segments *passes) {
    const int64_t terms = a->given->start[a->last] - a->given->start[a->first];
    spmx_pair *distinct = NULL;
    uint32_t *panels = NULL;
    int64_t count = 0;
    passes->count = 0;
    if (!a->cache || a->grouped || terms > WINDOW_TERMS || is_too_long_for_passes(a))
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(a->scratch, distinct, terms));
    int64_t saved = count_misses(a, distinct, &count);
    saved -= count;
    if (saved <= terms / 2)
        return SPMX_OK;
    SPMX_TRY(spmx_sort_pairs(distinct, count, a->scratch));
    SPMX_TRY(SPMX_TAKE(a->scratch, panels, terms));
    if (saved <= PIECE_COST * assign_panels(a, distinct, count, panels))
        return SPMX_OK;
    return spmx_segments_group(passes, a->cache[distinct[count - 1].key].panel + 1, panels, terms);
}

static spmx_status append_passes(const tiler *a, const spmx_segments *passes) {
    const int64_t *start = a->given->start;
    piece *pieces = NULL;
    SPMX_TRY(SPMX_TAKE(a->scratch, pieces, a->last - a->first));
    for (int64_t pass = 0, at = 0; pass < passes->count; pass++) {
        int64_t count = 0;
        for (int64_t s = a->first; s < a->last; s++) {
            int64_t first = at;
            while (at < passes->start[pass + 1] && start[a->first] + passes->source[at] < start[s + 1])
                at++;
            if (pass == 0 || at > first)
                pieces[count++] = (piece){first, at - first, spmx_segments_target(a->given, s)};
        }
        SPMX_TRY(append_pass(a, pieces, count, passes->source, true));
    }
    return SPMX_OK;
}

static spmx_status open_band(spmx_tiling *made, int64_t first_row) {
    SPMX_TRY(SPMX_GROW(&made->band_memory, made->bands, made->band_count + 1));
    made->bands[made->band_count++] =
        (spmx_band){first_row, made->segments.count, made->segments.count, made->groups.end};
    return SPMX_OK;
}

static bool is_full(const tiler *a, const spmx_band *band) {
    const spmx_segments *segments = &a->made->segments;
    const spmx_segments own = {.terms = segments->terms - segments->start[band->first] +
                                        a->made->groups.end.term - band->grouped.term};
    return band->further < segments->count ||
           spmx_segments_tasks(&own, segments->count - band->first, a->rows.width) > 1;
}

/* Appends the window's row groups, unless all together would save few of its loads. */
static spmx_status append_groups(tiler *a) {
    spmx_row_groups *groups = &a->made->groups;
    const spmx_group_place before = groups->end;
    const spmx_grouping how = {a->given, a->weights, a->weight_size,
                               a->rows.bytes < NARROW_BYTES / 2 ? NARROW_GROUP_SAVING : GROUP_SAVING};
    a->grouped = NULL;
    if (!a->rows.may_group || a->begun)
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(a->scratch, a->grouped, a->last - a->first));
    SPMX_TRY(spmx_group_rows(groups, &how, a->first, a->last, a->grouped));
    int64_t saved = (groups->end.term - before.term) - (groups->end.source - before.source);
    if (saved * 8 <= a->given->start[a->last] - a->given->start[a->first]) {
        groups->end = before;
        a->grouped = NULL;
    }
    return SPMX_OK;
}

static spmx_status append_window(tiler *a, spmx_segments *passes) {
    spmx_tiling *made = a->made;
    const int64_t most = spmx_max(WINDOW_SEGMENTS, SORTED_BYTES / spmx_max(a->rows.bytes, 8));
    const int64_t *start = a->given->start, end = spmx_min(a->first + most, a->given->count);
    for (a->last = a->first + 1; a->last < end && start[a->last + 1] - start[a->first] <= WINDOW_TERMS;)
        a->last++;
    if (is_full(a, &made->bands[made->band_count - 1]))
        SPMX_TRY(open_band(made, spmx_segments_target(a->given, a->first)));
    SPMX_TRY(append_groups(a));
    SPMX_TRY(plan_passes(a, passes));
    spmx_band *band = &made->bands[made->band_count - 1];
    if (passes->count) {
        band->further += a->last - a->first;
        return append_passes(a, passes);
    }
    SPMX_TRY(append_whole(a, false));
    band->further = made->segments.count;
    return a->begun ? append_whole(a, true) : SPMX_OK;
}

static bool all_ones(const void *weights, spmx_dtype dtype, int64_t count) {
    const size_t size = spmx_dtype_size(dtype);
    return count == 0 || (spmx_load_real(dtype, weights, 0) == 1 &&
                          memcmp(weights, (const char *)weights + size, (size_t)(count - 1) * size) == 0);
}

static spmx_status start_cache(tiler *a) {
    if (a->begun || a->rows.bytes < WIDE_BYTES || a->rows.bytes > PANEL_BYTES / 8 ||
        a->given->terms > INT32_MAX)
        return SPMX_OK;
    int64_t reach = spmx_segments_reach(a->given);
    if (!reach || reach > a->given->terms) /* Too few terms to use rows many times. */
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(a->scratch, a->cache, reach));
    memset(a->cache, 0, (size_t)reach * sizeof *a->cache);
    return SPMX_OK;
}

spmx_status spmx_tile(spmx_tiling *tiling, const spmx_segments *segments, const void *weights,
                      spmx_dtype dtype, spmx_summed_rows rows, const bool *begun, spmx_scratch *scratch) {
    tiler a = {tiling, segments, .weight_size = spmx_dtype_size(dtype), rows, begun, scratch};
    spmx_segments passes = {0};
    spmx_status status = SPMX_OK;
    if (weights && !all_ones(weights, dtype, segments->terms)) {
        a.weights = weights;
        SPMX_TRY(
            spmx_buffer_reserve(&tiling->weight_memory, &tiling->weights, segments->terms, a.weight_size));
    }
    SPMX_TRY(spmx_segments_reserve(&tiling->segments, segments->count, segments->terms,
                                   SPMX_WITH_START | SPMX_WITH_TARGET));
    tiling->segments.count = tiling->segments.terms = tiling->longest = 0;
    tiling->groups.end = (spmx_group_place){0};
    SPMX_TRY(start_cache(&a));
    SPMX_TRY(open_band(tiling, 0));
    for (int used = scratch->used; a.first < segments->count; a.first = a.last, scratch->used = used)
        SPMX_TRY_DONE(append_window(&a, &passes));
    SPMX_TRY_DONE(open_band(tiling, INT64_MAX));
    tiling->band_count--;
done:
    spmx_segments_release(&passes);
    return status;
}

void spmx_tiling_release(spmx_tiling *tiling) {
    spmx_segments_release(&tiling->segments);
    spmx_row_groups_release(&tiling->groups);
    spmx_buffer_release(&tiling->weight_memory);
    spmx_buffer_release(&tiling->band_memory);
}
