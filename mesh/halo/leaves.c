/* The general planner of leaves. It finds the distinct ids that other ranks own, and chooses for each owner
 * between pulling them, having their bags pushed, and a mix. */
#include "mesh/halo/push.h"
#include "mesh/halo/request.h"
#include "mesh/vertex_cover.h"
#include "spmx/spmx.h"

#include <math.h>
#include <string.h>

enum { PROBED_IDS = 64, IDS_AHEAD = 256 };

/* A part of the table that this rank asks something of. */
typedef struct asked_part {
    int part;
    int64_t first_id, ids; /* among the distinct ids */
    spmx_tally asked, mixed;
    int64_t last_bag;    /* that had a term pushed by this part */
    uint32_t pushed_row; /* the row for that bag: its number in the cover's graph, and later its ghost row */
    uint32_t *lengths, *rows; /* where the request is being written */
    int64_t *weight_places;
} asked_part;

typedef struct planner {
    spmx_leaves *leaves;
    const spmx_bags *bags;
    const spmx_owners *owners;
    spmx_halo_options options;
    spmx_scratch *scratch;
    int64_t offset, extent; /* the rows that this rank reads in place */
    int64_t *local_places;  /* of the local ids, among all */
    /* The remote ids, in the order of the bags, each with its place among all ids and its bag. */
    int64_t count, *ids, *places;
    uint32_t *bag;
    /* The distinct ones, each with its part among `parts`, whether it is pulled, and if so its ghost row. */
    spmx_numbering distinct;
    int *part_of;
    bool *pulled;
    uint32_t *ghost;
    int part_count;
    asked_part *parts;
} planner;

/* Writes each id to both lists and advances only one, because a branch on its owner would be mispredicted.
 * Says whether all ids lie in the table. */
static inline __attribute__((always_inline)) bool split_ids_of(planner *p, spmx_dtype dtype) {
    const bool weighted = p->options.weighted;
    const spmx_bags bags = *p->bags;
    const uint64_t offset = (uint64_t)p->offset, extent = (uint64_t)p->extent;
    int64_t *local_start = p->leaves->local.start, *local_places = p->local_places;
    int64_t *ids = p->ids, *places = p->places;
    uint32_t *source = p->leaves->local.source, *bag = p->bag;
    int64_t local = 0, remote = 0;
    uint64_t highest = 0;
    for (int64_t b = 0, e = 0; b < bags.count; local_start[++b] = local)
        for (int64_t end = spmx_bag_start(&bags, b + 1); e < end; e++) {
            int64_t id = spmx_id_at(bags.ids, dtype, e);
            __builtin_prefetch((const char *)bags.ids + (e + IDS_AHEAD) * (dtype == SPMX_I32 ? 4 : 8));
            bool own = (uint64_t)id - offset < extent;
            highest = (uint64_t)id + 1 > highest ? (uint64_t)id + 1 : highest;
            source[local] = (uint32_t)((uint64_t)id - offset);
            if (weighted)
                local_places[local] = places[remote] = e;
            ids[remote] = id;
            bag[remote] = (uint32_t)b;
            local += own;
            remote += !own & (id != SPMX_PADDING);
        }
    p->leaves->local.terms = local;
    p->count = remote;
    return highest <= (uint64_t)p->owners->bounds[p->owners->parts];
}

/* Lists the local ids in `leaves->local`, and the remote ones in the planner. */
static spmx_status split_ids(planner *p, int64_t count) {
    const spmx_bags *bags = p->bags;
    int64_t most_local = p->extent ? count : 0;
    SPMX_TRY(spmx_segments_reserve(&p->leaves->local, bags->count, most_local, SPMX_WITH_START));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->local_places, most_local + 1));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->ids, count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->places, count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->bag, count));
    if (bags->dtype == SPMX_I32 ? split_ids_of(p, SPMX_I32) : split_ids_of(p, SPMX_I64))
        return SPMX_OK;
    return spmx_check_ids(bags->ids, bags->dtype, count, p->owners->bounds[p->owners->parts]);
}

static void drop_ignored_ids(planner *p) {
    int64_t kept = 0;
    for (int64_t i = 0; i < p->count; i++) {
        p->ids[kept] = p->ids[i];
        p->places[kept] = p->options.weighted ? p->places[i] : 0;
        p->bag[kept] = p->bag[i];
        kept += p->owners->ranks[spmx_owners_find(p->owners, p->ids[i])] != SPMX_NOBODY;
    }
    p->count = kept;
}

/* Adds a part, with the distinct ids from `*next` on that lie in it. */
static void add_part(planner *p, int part, int64_t *next) {
    int64_t first = *next;
    while (*next < p->distinct.count && p->distinct.ids[*next] < p->owners->bounds[part + 1])
        p->part_of[(*next)++] = p->part_count;
    p->parts[p->part_count++] = (asked_part){.part = part, .first_id = first, .ids = *next - first};
}

static spmx_status find_parts(planner *p) {
    const spmx_owners *owners = p->owners;
    bool all = p->options.strategy == SPMX_EXCHANGE_GATHER;
    int64_t next = 0;
    SPMX_TRY(spmx_number_ids(p->ids, p->count, owners->bounds[owners->parts], p->scratch, &p->distinct));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->part_of, p->distinct.count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->pulled, p->distinct.count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->ghost, p->distinct.count));
    SPMX_TRY(
        SPMX_TAKE(p->scratch, p->parts, all ? owners->parts : spmx_min(owners->parts, p->distinct.count)));
    for (int part = 0; all && part < owners->parts; part++)
        if ((part != owners->own || owners->all_ghosts) && owners->ranks[part] != SPMX_NOBODY &&
            spmx_owners_extent(owners, part) > 0)
            add_part(p, part, &next);
    while (next < p->distinct.count)
        add_part(p, spmx_owners_find(owners, p->distinct.ids[next]), &next);
    return SPMX_OK;
}

static void forget_bags(planner *p) {
    for (int i = 0; i < p->part_count; i++)
        p->parts[i].last_bag = -1;
}

/* Counts what would be asked of each part if the ids that are not `pulled` were pushed. */
static void count_asked(planner *p) {
    for (int i = 0; i < p->part_count; i++)
        p->parts[i].asked = (spmx_tally){0};
    for (int64_t id = 0; id < p->distinct.count; id++)
        p->parts[p->part_of[id]].asked.pulled += p->pulled[id];
    forget_bags(p);
    for (int64_t i = 0; i < p->count; i++) {
        uint32_t id = p->distinct.numbers[i];
        if (p->pulled[id])
            continue;
        asked_part *part = &p->parts[p->part_of[id]];
        part->asked.pushed += part->last_bag != p->bag[i];
        part->asked.terms++;
        part->last_bag = p->bag[i];
    }
}

/* The same when none is pulled. The ids of a single part need not be looked up. */
static void count_all_pushed(planner *p) {
    if (p->part_count != 1) {
        count_asked(p);
        return;
    }
    int64_t bags = p->count > 0;
    for (int64_t i = 1; i < p->count; i++)
        bags += p->bag[i] != p->bag[i - 1];
    p->parts->asked = (spmx_tally){.pushed = bags, .terms = p->count};
}

/* Each id must be pulled or be a term of a row that is pushed, so the fewest rows are a minimum vertex cover
 * of the graph between the distinct ids and the rows that could be pushed. */
static spmx_status count_mixed(planner *p) {
    uint32_t *pushed_row = NULL;
    int64_t rows = 0;
    SPMX_TRY(SPMX_TAKE(p->scratch, pushed_row, p->count));
    forget_bags(p);
    for (int64_t i = 0; i < p->count; i++) {
        asked_part *part = &p->parts[p->part_of[p->distinct.numbers[i]]];
        if (part->last_bag != p->bag[i])
            part->pushed_row = (uint32_t)rows++;
        part->last_bag = p->bag[i];
        pushed_row[i] = part->pushed_row;
    }
    SPMX_TRY(spmx_check_local_rows(rows));
    spmx_bipartite graph = {p->count, p->distinct.count, rows, p->distinct.numbers, pushed_row};
    SPMX_TRY(spmx_minimum_cover(&graph, p->scratch, p->pulled));
    count_asked(p);
    for (int i = 0; i < p->part_count; i++)
        p->parts[i].mixed = p->parts[i].asked;
    return SPMX_OK;
}

static double cost(const planner *p, const asked_part *part, spmx_tally asked) {
    const spmx_halo_options *options = &p->options;
    if (asked.terms > UINT32_MAX)
        return INFINITY;
    return (double)asked.pulled * (double)options->pulled_bytes +
           (double)asked.pushed * (double)options->pushed_bytes +
           (double)asked.terms * options->weight_bytes +
           (options->lasting ? 0
                             : (double)spmx_request_bytes(asked, spmx_owners_extent(p->owners, part->part)));
}

static bool only_pulls(int strategy) {
    return strategy == SPMX_EXCHANGE_PULL || strategy == SPMX_EXCHANGE_GATHER;
}

/* On entry `part->asked` counts what pushing everything asks; on return it and `pulled` hold the choice.
 * `cover` marks the ids that the mix would pull, or is NULL. Ties go to pulling, which leaves the work where
 * the layout put it. */
static void choose_for(planner *p, asked_part *part, const bool *cover) {
    int strategy = p->options.strategy;
    bool must_mix = cover && strategy == SPMX_EXCHANGE_MIXED;
    spmx_tally pull = {.pulled = strategy == SPMX_EXCHANGE_GATHER ? spmx_owners_extent(p->owners, part->part)
                                                                  : part->ids};
    double pulling = must_mix || strategy == SPMX_EXCHANGE_PUSH ? INFINITY : cost(p, part, pull);
    double pushing = must_mix || only_pulls(strategy) ? INFINITY : cost(p, part, part->asked);
    if (cover && cost(p, part, part->mixed) < fmin(pulling, pushing)) {
        part->asked = part->mixed;
        memcpy(p->pulled + part->first_id, cover + part->first_id, (size_t)part->ids);
    } else if (pulling <= pushing) {
        part->asked = pull;
        memset(p->pulled + part->first_id, true, (size_t)part->ids);
    }
}

static spmx_status choose(planner *p) {
    int strategy = p->options.strategy;
    const bool *cover = NULL;
    if (p->options.lasting && (strategy == SPMX_EXCHANGE_AUTO || strategy == SPMX_EXCHANGE_MIXED)) {
        SPMX_TRY(count_mixed(p));
        cover = p->pulled;
        SPMX_TRY(SPMX_TAKE(p->scratch, p->pulled, p->distinct.count));
    }
    memset(p->pulled, false, (size_t)p->distinct.count);
    if (!only_pulls(strategy))
        count_all_pushed(p);
    for (int i = 0; i < p->part_count; i++)
        choose_for(p, &p->parts[i], cover);
    return SPMX_OK;
}

/* Gives the pulled ids their ghost rows, and writes the request up to its pushed rows. */
static spmx_status open_request(planner *p, asked_part *part) {
    int64_t offset = p->owners->bounds[part->part], extent = spmx_owners_extent(p->owners, part->part);
    int64_t *ids = p->distinct.ids + part->first_id, pulled = 0;
    spmx_halo_link link;
    uint32_t *words = NULL;
    SPMX_TRY(spmx_request_open(p->leaves, p->owners, part->part, part->asked, &link, &words));
    for (int64_t i = 0; i < part->ids && link.pulled; i++) {
        p->ghost[part->first_id + i] =
            (uint32_t)(link.first + (link.pulled == extent ? ids[i] - offset : pulled));
        ids[pulled] = ids[i]; /* leaves the pulled ids at the front */
        pulled += p->pulled[part->first_id + i];
    }
    spmx_row_set_write(words, ids, link.pulled, offset, extent);
    part->lengths = words + spmx_row_set_words(link.pulled, extent);
    part->rows = part->lengths + link.pushed;
    part->pushed_row = (uint32_t)(link.first + link.pulled);
    part->weight_places = p->options.weighted ? p->leaves->weight_places + link.first_term : NULL;
    return SPMX_OK;
}

static spmx_status open_requests(planner *p) {
    spmx_leaves *leaves = p->leaves;
    int64_t bytes = 0, remote_terms = p->count, pushed_terms = 0;
    for (const asked_part *part = p->parts; part < p->parts + p->part_count; part++) {
        bytes += spmx_request_bytes(part->asked, spmx_owners_extent(p->owners, part->part));
        remote_terms += part->asked.pushed - part->asked.terms;
        pushed_terms += part->asked.terms;
    }
    SPMX_TRY(spmx_segments_reserve(&leaves->remote, spmx_min(remote_terms, p->bags->count), remote_terms,
                                   SPMX_WITH_START | SPMX_WITH_TARGET));
    SPMX_TRY(spmx_requests_reserve(leaves, bytes, leaves->local.terms + remote_terms, pushed_terms,
                                   p->options.weighted));
    if (p->options.weighted)
        memcpy(leaves->weight_places, p->local_places, (size_t)leaves->local.terms * sizeof(int64_t));
    for (int i = 0; i < p->part_count; i++)
        SPMX_TRY(open_request(p, &p->parts[i]));
    return SPMX_OK;
}

/* Asks the part to add remote id `i` to the row that it pushes for that bag. Says if that row is new. */
static bool ask_to_push(const planner *p, int64_t i, asked_part *part) {
    bool is_new = part->last_bag != p->bag[i];
    if (is_new)
        *part->lengths++ = 0;
    part->last_bag = p->bag[i];
    part->lengths[-1]++;
    *part->rows++ = (uint32_t)(p->ids[i] - p->owners->bounds[part->part]);
    if (part->weight_places)
        *part->weight_places++ = p->places[i];
    return is_new;
}

/* Works on copies of the planner and the lists, whose members the compiler then keeps in registers. */
static void list_remote_terms(planner *given) {
    const planner p = *given;
    const spmx_segments remote = p.leaves->remote;
    int64_t *weight_places = p.options.weighted ? p.leaves->weight_places + remote.first_weight : NULL;
    int64_t terms = 0, bags = 0, last_bag = -1;
    forget_bags(given);
    for (int64_t i = 0; i < p.count; i++) {
        uint32_t id = p.distinct.numbers[i], bag = p.bag[i];
        bool pulled = p.pulled[id];
        if (!pulled && !ask_to_push(given, i, &p.parts[p.part_of[id]]))
            continue;
        if (weight_places)
            weight_places[terms] = pulled ? p.places[i] : -1;
        remote.source[terms++] = pulled ? p.ghost[id] : p.parts[p.part_of[id]].pushed_row++;
        bags += bag != last_bag;
        last_bag = remote.target[bags - 1] = bag;
        remote.start[bags] = terms;
    }
    SPMX_ASSERT(terms == remote.terms && bags <= remote.count);
    p.leaves->remote.count = bags;
}

static void start_afresh(spmx_leaves *leaves, const spmx_owners *owners) {
    spmx_manifest_clear(&leaves->requests.manifest);
    leaves->links.count = 0;
    leaves->weight_places = NULL;
    leaves->ghosts = leaves->weight_count = leaves->remote.count = leaves->remote.terms = 0;
    leaves->extent = spmx_owners_extent(owners, owners->own);
}

/* Fills `leaves->local` with all ids, if all are this rank's own. Tries a few first, to give up early. */
static spmx_status try_all_local(const planner *p, const spmx_kernels *kernels, int64_t count,
                                 bool *planned) {
    const spmx_bags *bags = p->bags;
    spmx_segments *local = &p->leaves->local;
    bool (*local_rows)(uint32_t *, const void *, int64_t, int64_t, int64_t) =
        kernels->local_rows[bags->dtype];
    SPMX_TRY(spmx_segments_reserve(local, bags->count, count, bags->start ? SPMX_WITH_START : 0));
    *planned = local_rows(local->source, bags->ids, spmx_min(count, PROBED_IDS), p->offset, p->extent) &&
               local_rows(local->source, bags->ids, count, p->offset, p->extent);
    if (*planned && bags->start)
        memcpy(local->start, bags->start, (size_t)(bags->count + 1) * sizeof *bags->start);
    return SPMX_OK;
}

spmx_status spmx_leaves_plan(spmx_leaves *leaves, const spmx_bags *bags, const spmx_owners *owners,
                             const spmx_halo_options *options, const spmx_kernels *kernels,
                             spmx_scratch *scratch) {
    planner p = {.leaves = leaves, .bags = bags, .owners = owners, .options = *options, .scratch = scratch};
    int64_t count = spmx_bag_start(bags, bags->count);
    int used = scratch->used;
    bool planned = false;
    start_afresh(leaves, owners);
    SPMX_TRY(spmx_check_local_rows(bags->count));
    p.offset = owners->bounds[owners->own];
    p.extent = owners->all_ghosts ? 0 : leaves->extent;
    if (owners->all_ghosts && !only_pulls(options->strategy))
        p.options.strategy = SPMX_EXCHANGE_PULL;
    if (p.extent > 0 && (owners->parts == 1 || p.options.strategy != SPMX_EXCHANGE_GATHER))
        SPMX_TRY(try_all_local(&p, kernels, count, &planned));
    if (!planned && p.options.strategy == SPMX_EXCHANGE_AUTO && !options->lasting && !owners->ignores)
        SPMX_TRY(spmx_leaves_try_pushing(leaves, bags, owners, options, scratch, &planned));
    if (planned)
        return SPMX_OK;
    SPMX_TRY(split_ids(&p, count));
    if (owners->ignores)
        drop_ignored_ids(&p);
    SPMX_TRY(find_parts(&p));
    SPMX_TRY(choose(&p));
    SPMX_TRY(open_requests(&p));
    list_remote_terms(&p);
    scratch->used = used;
    return spmx_requests_address(leaves);
}

/* The places of a transposed list are scattered, so the weights to come are prefetched. */
static inline __attribute__((always_inline)) void take_weights(void *to, const char *weights, const void *one,
                                                               const int64_t *places, int64_t count,
                                                               size_t size) {
    enum { AHEAD = 64, STREAM_AHEAD = 256, LINE = 8, CACHED_WEIGHTS = 1 << 17 };
    for (int64_t first = 0; first < count; first += LINE) {
        if (count > CACHED_WEIGHTS && first + STREAM_AHEAD < count) {
            __builtin_prefetch(places + first + STREAM_AHEAD);
            __builtin_prefetch((char *)to + (size_t)(first + STREAM_AHEAD) * size, 1);
#pragma GCC unroll 8
            for (int i = 0; i < LINE; i++)
                __builtin_prefetch(weights + (size_t)spmx_max(places[first + AHEAD + i], 0) * size);
        }
#pragma GCC unroll 8
        for (int64_t i = first, end = spmx_min(first + LINE, count); i < end; i++)
            memcpy((char *)to + (size_t)i * size, places[i] < 0 ? one : weights + (size_t)places[i] * size,
                   size);
    }
}

void spmx_take_weights(void *to, const void *weights, spmx_dtype dtype, const int64_t *places,
                       int64_t count) {
    union {
        uint32_t narrow;
        uint64_t wide;
    } one = {0};
    spmx_store_integer(dtype, &one, 0, 1);
    if (spmx_dtype_size(dtype) == sizeof one.narrow)
        take_weights(to, weights, &one, places, count, sizeof one.narrow);
    else
        take_weights(to, weights, &one, places, count, sizeof one.wide);
}

void spmx_leaves_release(spmx_leaves *leaves) {
    spmx_peer_bytes_release(&leaves->requests);
    spmx_buffer_release(&leaves->links.memory);
    spmx_segments_release(&leaves->local);
    spmx_segments_release(&leaves->remote);
    spmx_buffer_release(&leaves->place_memory);
}
