/* Two orders are tried against the given one. For a graph, single rows are taken breadth first, in tiles
 * whose sources fit the first-level cache. For a grid, whose rows are best read in long runs, each run is
 * followed by the one that shares most sources with it. */
#include "kernels/cache_order.h"

#include "core/block.h"

#include <string.h>

enum {
    TILE_BYTES = 40 << 10,
    LEAST_TILE_SOURCES = 20,
    RUN_BYTES = 128 << 10,  /* of the result */
    KEPT_BYTES = 900 << 10, /* what the second-level cache keeps */
    MOST_READERS = 64       /* a source with more is a hub, which says nothing about nearness */
};

/* In misses of the cache: what it costs to write a row of the result out of order, or one of a single cache
 * line, and what it gains to read a source that the row before has read, which is less if rows are very
 * narrow. An order must gain `least_gain` for each term. */
static const double scattered_row_cost = 0.45, scattered_line_cost = 0.9, repeat_gain = 0.25,
                    least_gain = 0.03;

typedef struct estimate {
    int64_t misses;
    double cost;
} estimate;

typedef struct orderer {
    const spmx_segments *given;
    int64_t row_bytes, sources;
    spmx_segments readers; /* by source: the segments that have it */
    uint32_t *order, *best;
    estimate least;
    bool found;
    spmx_scratch *scratch;
} orderer;

#define TAKE_ZEROS(o, array, count) take_zeros((o)->scratch, &(array), count, sizeof *(array))

static spmx_status take_zeros(spmx_scratch *scratch, void *out, int64_t count, size_t size) {
    void *array = NULL;
    SPMX_TRY(spmx_scratch_take(scratch, &array, count, size));
    memset(array, 0, (size_t)count * size);
    memcpy(out, &array, sizeof array);
    return SPMX_OK;
}

/* Runs `order`, or the given one if that is NULL, through a first-in, first-out cache. */
static spmx_status simulate(const orderer *o, const uint32_t *order, estimate *found) {
    struct {
        uint32_t loaded, reader;
    } *sources = NULL;
    const spmx_segments *given = o->given;
    const uint32_t kept = (uint32_t)(KEPT_BYTES / o->row_bytes);
    uint32_t misses = kept;
    int64_t repeats = 0, jumps = 0;
    SPMX_TRY(TAKE_ZEROS(o, sources, o->sources));
    for (int64_t i = 0; i < given->count; i++) {
        int64_t s = order ? order[i] : i;
        jumps += order && i && s != order[i - 1] + 1;
        for (int64_t t = given->start[s]; t < given->start[s + 1]; t++) {
            __typeof__(sources) source = &sources[given->source[t]];
            bool missed = misses - source->loaded >= kept;
            misses += missed;
            repeats += source->reader == i;
            source->loaded = missed ? misses : source->loaded;
            source->reader = (uint32_t)i + 1;
        }
    }
    o->scratch->used--;
    double jump_cost = o->row_bytes > SPMX_ALIGNMENT ? scattered_row_cost : scattered_line_cost;
    double gain = o->row_bytes < SPMX_ALIGNMENT / 2 ? repeat_gain / 3 : repeat_gain;
    bool result_is_cached = given->count * o->row_bytes <= KEPT_BYTES;
    found->misses = misses - kept;
    found->cost = misses + (result_is_cached ? 0 : jump_cost * (double)jumps) - gain * (double)repeats;
    return SPMX_OK;
}

static spmx_status list_readers(orderer *o) {
    const spmx_segments *given = o->given;
    SPMX_TRY(spmx_segments_reserve(&o->readers, o->sources, given->terms, SPMX_WITH_START));
    int64_t *next = spmx_segments_count_terms(&o->readers, given->source, given->terms);
    for (int64_t s = 0; s < given->count; s++)
        for (int64_t t = given->start[s]; t < given->start[s + 1]; t++)
            o->readers.source[next[given->source[t]]++] = (uint32_t)s;
    return SPMX_OK;
}

typedef struct search {
    const spmx_segments *readers;
    uint32_t *queue, *passed; /* sources; and by source, how many of its readers are known to be done */
    int64_t queued;
    bool *done; /* by segment */
} search;

/* A segment that is not done and reads one of the queue's sources from `*head` on, or -1. */
static int64_t next_reader(const search *s, int64_t *head) {
    for (; *head < s->queued; ++*head) {
        const uint32_t source = s->queue[*head];
        const int64_t *start = s->readers->start + source;
        for (uint32_t *passed = &s->passed[source]; start[0] + *passed < start[1]; ++*passed)
            if (!s->done[s->readers->source[start[0] + *passed]])
                return s->readers->source[start[0] + *passed];
    }
    return -1;
}

/* A tile grows from its own sources. When it has none left, or has just begun, it takes the oldest of all. */
static spmx_status order_breadth_first(const orderer *o) {
    const spmx_segments *given = o->given;
    const int64_t most = TILE_BYTES / o->row_bytes + LEAST_TILE_SOURCES;
    search s = {.readers = &o->readers};
    uint32_t *queued_in = NULL, tile = 1; /* by source: the last tile that read it */
    int64_t oldest = 0, head = 0, tile_start = 0, lowest = 0;
    SPMX_TRY(SPMX_TAKE(o->scratch, s.queue, given->terms));
    SPMX_TRY(TAKE_ZEROS(o, s.passed, o->sources));
    SPMX_TRY(TAKE_ZEROS(o, s.done, given->count));
    SPMX_TRY(TAKE_ZEROS(o, queued_in, o->sources));
    for (int64_t i = 0; i < given->count; i++) {
        if (s.queued - tile_start >= most) {
            head = tile_start = s.queued;
            tile++;
        }
        int64_t next = next_reader(&s, &head);
        next = next < 0 ? next_reader(&s, &oldest) : next;
        while (s.done[lowest])
            lowest++;
        next = next < 0 ? lowest : next;
        s.done[o->order[i] = (uint32_t)next] = true;
        for (int64_t t = given->start[next]; t < given->start[next + 1]; t++) {
            s.queue[s.queued] = given->source[t];
            s.queued += queued_in[given->source[t]] != tile;
            queued_in[given->source[t]] = tile;
        }
    }
    return SPMX_OK;
}

typedef struct run {
    int64_t shared, counted_for; /* the terms that it shares with that run, which counts from 1 */
    bool done;
} run;

/* The run that is not done and shares most with run `from`, or -1. A few of its segments stand for all. */
static int64_t closest_run(const orderer *o, run *runs, int bits, int64_t from) {
    enum { SAMPLED_EVERY = 7 };
    const spmx_segments *given = o->given;
    int64_t best = -1;
    for (int64_t s = from << bits; s < spmx_min((from + 1) << bits, given->count); s += SAMPLED_EVERY)
        for (int64_t t = given->start[s]; t < given->start[s + 1]; t++) {
            const int64_t *start = o->readers.start + given->source[t];
            for (int64_t i = start[0]; i < start[1] && start[1] - start[0] <= MOST_READERS; i++) {
                run *other = &runs[o->readers.source[i] >> bits];
                other->shared = other->counted_for == from + 1 ? other->shared + 1 : 1;
                other->counted_for = from + 1;
                if (!other->done && (best < 0 || other->shared > runs[best].shared))
                    best = other - runs;
            }
        }
    return best;
}

static spmx_status order_in_runs(const orderer *o) {
    const int bits = 63 - __builtin_clzll((uint64_t)(RUN_BYTES / o->row_bytes));
    const int64_t count = ((o->given->count - 1) >> bits) + 1;
    run *runs = NULL;
    SPMX_TRY(TAKE_ZEROS(o, runs, count));
    for (int64_t i = 0, lowest = 0, next = -1; i < o->given->count; next = closest_run(o, runs, bits, next)) {
        while (runs[lowest].done)
            lowest++;
        next = next < 0 ? lowest : next;
        runs[next].done = true;
        for (int64_t s = next << bits; s < spmx_min((next + 1) << bits, o->given->count); s++)
            o->order[i++] = (uint32_t)s;
    }
    return SPMX_OK;
}

static spmx_status try_order(orderer *o, spmx_status (*make)(const orderer *)) {
    const int used = o->scratch->used;
    estimate tried = {0};
    SPMX_TRY(make(o));
    o->scratch->used = used;
    SPMX_TRY(simulate(o, o->order, &tried));
    if (tried.cost >= o->least.cost)
        return SPMX_OK;
    o->found = true;
    o->least = tried;
    memcpy(o->best, o->order, (size_t)o->given->count * sizeof *o->best);
    return SPMX_OK;
}

static spmx_status choose_order(orderer *o) {
    const spmx_segments *given = o->given;
    o->sources = spmx_segments_reach(given);
    if (o->row_bytes < 1 || o->row_bytes > RUN_BYTES / 8 || o->sources >= given->terms ||
        given->terms > INT32_MAX / 2)
        return SPMX_OK;
    SPMX_TRY(simulate(o, NULL, &o->least));
    o->least.cost -= least_gain * (double)given->terms;
    SPMX_TRY(SPMX_TAKE(o->scratch, o->order, given->count));
    SPMX_TRY(SPMX_TAKE(o->scratch, o->best, given->count));
    SPMX_TRY(list_readers(o));
    SPMX_TRY(try_order(o, order_breadth_first));
    return try_order(o, order_in_runs);
}

/* Copies the segments, and any weights, in the best order. */
static spmx_status permute(const orderer *o, size_t weight_size, spmx_segments *to, const void **weights) {
    const spmx_segments *given = o->given;
    const char *from = *weights;
    char *moved = NULL;
    SPMX_TRY(spmx_segments_reserve(to, given->count, given->terms, SPMX_WITH_START | SPMX_WITH_TARGET));
    if (from)
        SPMX_TRY(spmx_scratch_take(o->scratch, &moved, given->terms, weight_size));
    for (int64_t i = 0; i < given->count; i++) {
        const int64_t *start = given->start + o->best[i];
        const size_t length = (size_t)(start[1] - start[0]);
        memcpy(to->source + to->start[i], given->source + start[0], length * sizeof *to->source);
        if (from)
            memcpy(moved + (size_t)to->start[i] * weight_size, from + (size_t)start[0] * weight_size,
                   length * weight_size);
        to->start[i + 1] = to->start[i] + (int64_t)length;
        to->target[i] = spmx_segments_target(given, o->best[i]);
    }
    *weights = moved;
    return SPMX_OK;
}

spmx_status spmx_tile_in_cache_order(spmx_tiling *tiling, const spmx_segments *segments, const void *weights,
                                     spmx_dtype dtype, spmx_summed_rows rows, spmx_scratch *scratch) {
    orderer o = {segments, rows.bytes, .scratch = scratch};
    spmx_segments ordered = {0};
    spmx_status status = choose_order(&o);
    spmx_segments_release(&o.readers);
    if (status == SPMX_OK && o.found)
        status = permute(&o, spmx_dtype_size(dtype), &ordered, &weights);
    if (status == SPMX_OK)
        status = spmx_tile(tiling, o.found ? &ordered : segments, weights, dtype, rows, NULL, scratch);
    tiling->scattered = o.found;
    tiling->hits_cache =
        rows.bytes <= SPMX_ALIGNMENT && o.least.misses && 4 * o.least.misses < segments->terms;
    spmx_segments_release(&ordered);
    return status;
}
