#include "mesh/route.h"

#include "mesh/row_set.h"
#include "mesh/vertex_cover.h"
#include "spmx/spmx.h"

#include <math.h>
#include <string.h>

enum { PROBED_IDS = 64 };

typedef struct tally {
    int64_t rows, sums, terms;
} tally;

/* One part of the table. */
typedef struct owner {
    int64_t first_name, names; /* the distinct ids that lie in it */
    tally asked, mixed;
    int64_t last_bag;
    uint32_t sum;            /* the one for `last_bag`: its number, or its place among the rows that arrive */
    uint32_t *length, *term; /* where the request is being written */
    int64_t *entry;
} owner;

typedef struct planner {
    spmx_route *route;
    const spmx_bags *bags;
    const struct spmx_cut *cut;
    const spmx_route_terms *terms;
    spmx_scratch *scratch;
    int64_t offset, extent; /* this rank's rows */
    int64_t *near_entry;
    /* The ids that others hold, in the order of the bags. */
    int64_t count, *ids, *entry;
    uint32_t *bag;
    /* The distinct ones among them, which we call names. */
    spmx_numbering names;
    int *part;
    bool *pulled;
    uint32_t *place; /* of a pulled one, among the rows that arrive */
    owner *owners;
} planner;

/* Has no branch on where an id lies, since nothing predicts that. Says whether all lie in the table. */
static inline __attribute__((always_inline)) bool deal_ids(planner *p, spmx_dtype dtype) {
    const spmx_bags bags = *p->bags;
    const uint64_t offset = (uint64_t)p->offset, extent = (uint64_t)p->extent;
    int64_t *near_start = p->route->near.start, *near_entry = p->near_entry, *ids = p->ids, *entry = p->entry;
    uint32_t *source = p->route->near.source, *bag = p->bag;
    int64_t near = 0, far = 0;
    uint64_t highest = 0;
    for (int64_t b = 0, e = 0; b < bags.count; near_start[++b] = near)
        for (int64_t end = spmx_bag_start(&bags, b + 1); e < end; e++) {
            int64_t id = spmx_id_at(bags.ids, dtype, e);
            bool own = (uint64_t)id - offset < extent;
            highest = (uint64_t)id + 1 > highest ? (uint64_t)id + 1 : highest;
            source[near] = (uint32_t)((uint64_t)id - offset);
            near_entry[near] = entry[far] = e;
            ids[far] = id;
            bag[far] = (uint32_t)b;
            near += own;
            far += !own & (id != SPMX_PADDING);
        }
    p->route->near.terms = near;
    p->count = far;
    return highest <= (uint64_t)p->cut->bounds[p->cut->parts];
}

static spmx_status split_ids(planner *p, int64_t count) {
    const spmx_bags *bags = p->bags;
    SPMX_TRY(spmx_segments_reserve(&p->route->near, bags->count, count, SPMX_WITH_START));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->near_entry, count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->ids, count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->entry, count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->bag, count));
    if (bags->dtype == SPMX_I32 ? deal_ids(p, SPMX_I32) : deal_ids(p, SPMX_I64))
        return SPMX_OK;
    return spmx_check_ids(bags->ids, bags->dtype, count, p->cut->bounds[p->cut->parts]);
}

static spmx_status find_owners(planner *p) {
    const struct spmx_cut *cut = p->cut;
    SPMX_TRY(spmx_number_ids(p->ids, p->count, cut->bounds[cut->parts], p->scratch, &p->names));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->part, p->names.count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->pulled, p->names.count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->place, p->names.count));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->owners, cut->parts));
    int64_t name = 0;
    for (int part = 0; part < cut->parts; part++) {
        int64_t first = name;
        while (name < p->names.count && p->names.ids[name] < cut->bounds[part + 1])
            p->part[name++] = part;
        p->owners[part] = (owner){.first_name = first, .names = name - first};
    }
    return SPMX_OK;
}

static void forget_bags(planner *p) {
    for (int part = 0; part < p->cut->parts; part++)
        p->owners[part].last_bag = -1;
}

/* Counts what would be asked of each owner if the names that are not `pulled` were pushed. */
static void count_asked(planner *p) {
    for (int part = 0; part < p->cut->parts; part++)
        p->owners[part].asked = (tally){0};
    for (int64_t name = 0; name < p->names.count; name++)
        p->owners[p->part[name]].asked.rows += p->pulled[name];
    forget_bags(p);
    for (int64_t i = 0; i < p->count; i++) {
        uint32_t name = p->names.numbers[i];
        if (p->pulled[name])
            continue;
        owner *h = &p->owners[p->part[name]];
        h->asked.sums += h->last_bag != p->bag[i];
        h->asked.terms++;
        h->last_bag = p->bag[i];
    }
}

/* Each id must be pulled or be in a sum that is pushed, so the fewest rows are a minimum vertex cover of the
 * graph between names and sums. */
static spmx_status count_mixed(planner *p) {
    uint32_t *sum = NULL;
    int64_t sums = 0;
    SPMX_TRY(SPMX_TAKE(p->scratch, sum, p->count));
    forget_bags(p);
    for (int64_t i = 0; i < p->count; i++) {
        owner *h = &p->owners[p->part[p->names.numbers[i]]];
        if (h->last_bag != p->bag[i])
            h->sum = (uint32_t)sums++;
        h->last_bag = p->bag[i];
        sum[i] = h->sum;
    }
    SPMX_TRY(spmx_check_local_rows(sums));
    spmx_bipartite graph = {p->count, p->names.count, sums, p->names.numbers, sum};
    SPMX_TRY(spmx_minimum_cover(&graph, p->scratch, p->pulled));
    count_asked(p);
    for (int part = 0; part < p->cut->parts; part++)
        p->owners[part].mixed = p->owners[part].asked;
    return SPMX_OK;
}

static int64_t extent_of(const planner *p, int part) {
    return p->cut->bounds[part + 1] - p->cut->bounds[part];
}

static int64_t request_words(const planner *p, int part, tally asked) {
    if (asked.rows + asked.sums == 0)
        return 0;
    return (int64_t)(sizeof(spmx_request) / sizeof(uint32_t)) +
           spmx_row_set_words(asked.rows, extent_of(p, part)) + asked.sums + asked.terms;
}

static double cost(const planner *p, int part, tally asked) {
    if (asked.terms > UINT32_MAX)
        return INFINITY;
    return (double)(asked.rows + asked.sums) * (double)p->terms->row_bytes +
           (double)asked.terms * p->terms->weight_bytes +
           (p->terms->lasting ? 0 : (double)request_words(p, part, asked) * sizeof(uint32_t));
}

/* Sets `asked`, which so far is what pushing all would take, and `pulled`. Ties go to pulling, which leaves
 * the work where the layout put it. */
static void choose_for(planner *p, int part, const bool *cover) {
    owner *h = &p->owners[part];
    int strategy = p->terms->strategy;
    tally pull = {.rows = strategy == SPMX_EXCHANGE_GATHER ? extent_of(p, part) : h->names};
    bool forced = strategy == SPMX_EXCHANGE_PUSH || (cover && strategy == SPMX_EXCHANGE_MIXED);
    double pulling = forced ? INFINITY : cost(p, part, pull);
    double pushing = strategy == SPMX_EXCHANGE_PULL || strategy == SPMX_EXCHANGE_GATHER || (forced && cover)
                         ? INFINITY
                         : cost(p, part, h->asked);
    if (cover && cost(p, part, h->mixed) < fmin(pulling, pushing)) {
        h->asked = h->mixed;
        memcpy(p->pulled + h->first_name, cover + h->first_name, (size_t)h->names);
    } else if (pulling <= pushing) {
        h->asked = pull;
        memset(p->pulled + h->first_name, true, (size_t)h->names);
    }
}

static spmx_status choose(planner *p, int rank) {
    int strategy = p->terms->strategy;
    const bool *cover = NULL;
    if (p->terms->lasting && (strategy == SPMX_EXCHANGE_AUTO || strategy == SPMX_EXCHANGE_MIXED)) {
        SPMX_TRY(count_mixed(p));
        cover = p->pulled;
        SPMX_TRY(SPMX_TAKE(p->scratch, p->pulled, p->names.count));
    }
    memset(p->pulled, false, (size_t)p->names.count);
    if (strategy != SPMX_EXCHANGE_PULL && strategy != SPMX_EXCHANGE_GATHER)
        count_asked(p);
    for (int part = 0; part < p->cut->parts; part++)
        if (p->cut->ranks[part] != rank)
            choose_for(p, part, cover);
    return SPMX_OK;
}

/* Gives the pulled names their places, writes the request up to its sums, and enters it in the manifests. */
static spmx_status open_request(planner *p, int part, int64_t first_weight) {
    spmx_route *route = p->route;
    owner *h = &p->owners[part];
    int peer = p->cut->ranks[part];
    int64_t offset = p->cut->bounds[part], extent = extent_of(p, part), rows = 0;
    int64_t *ids = p->names.ids + h->first_name;
    for (int64_t n = 0; n < h->names && h->asked.rows; n++) {
        p->place[h->first_name + n] =
            (uint32_t)(route->rows_in.end + (h->asked.rows == extent ? ids[n] - offset : rows));
        ids[rows] = ids[n];
        rows += p->pulled[h->first_name + n];
    }
    spmx_request *request = (void *)((char *)route->requests.bytes.data + route->requests.manifest.end);
    *request = (spmx_request){(uint32_t)h->asked.rows, (uint32_t)h->asked.sums, (uint32_t)h->asked.terms};
    uint32_t *words = (uint32_t *)(request + 1);
    spmx_row_set_write(words, ids, h->asked.rows, offset, extent);
    h->length = words + spmx_row_set_words(h->asked.rows, extent);
    h->term = h->length + h->asked.sums;
    h->sum = (uint32_t)(route->rows_in.end + h->asked.rows);
    h->entry = route->entry ? route->entry + first_weight : NULL;
    SPMX_TRY(spmx_manifest_append(&route->requests.manifest, peer, 4 * request_words(p, part, h->asked)));
    SPMX_TRY(spmx_manifest_append(&route->rows_in, peer, h->asked.rows + h->asked.sums));
    return spmx_manifest_add(&route->weights_out, peer, first_weight, route->entry ? h->asked.terms : 0);
}

static spmx_status open_requests(planner *p) {
    spmx_route *route = p->route;
    spmx_pair *by_rank = NULL;
    int64_t asked = 0, words = 0, far = p->count, first_weight = 0;
    SPMX_TRY(SPMX_TAKE(p->scratch, by_rank, p->cut->parts));
    for (int part = 0; part < p->cut->parts; part++) {
        tally t = p->owners[part].asked;
        if (t.rows + t.sums)
            by_rank[asked++] = (spmx_pair){(uint64_t)p->cut->ranks[part], part};
        words += request_words(p, part, t);
        far += t.sums - t.terms;
        route->entry_count += t.terms;
    }
    SPMX_TRY(spmx_sort_pairs(by_rank, asked, p->scratch));
    SPMX_TRY(spmx_buffer_reserve(&route->requests.bytes, NULL, words, sizeof(uint32_t)));
    SPMX_TRY(spmx_segments_reserve(&route->far, spmx_min(far, p->bags->count), far,
                                   SPMX_WITH_START | SPMX_WITH_TARGET));
    route->far.first_weight = route->near.terms;
    route->entry_count += first_weight = route->near.terms + far;
    if (p->terms->weighted) {
        SPMX_TRY(SPMX_RESERVE(&route->entry_memory, route->entry, route->entry_count));
        memcpy(route->entry, p->near_entry, (size_t)route->near.terms * sizeof *route->entry);
    }
    for (int64_t i = 0; i < asked; first_weight += p->owners[by_rank[i++].value].asked.terms)
        SPMX_TRY(open_request(p, (int)by_rank[i].value, first_weight));
    return spmx_check_local_rows(route->rows_in.end);
}

/* Adds id `i` to the owner's sum for its bag, and says whether that sum is new. */
static bool delegate(const planner *p, int64_t i, int part) {
    owner *h = &p->owners[part];
    bool new = h->last_bag != p->bag[i];
    if (new)
        *h->length++ = 0;
    h->last_bag = p->bag[i];
    h->length[-1]++;
    *h->term++ = (uint32_t)(p->ids[i] - p->cut->bounds[part]);
    if (h->entry)
        *h->entry++ = p->entry[i];
    return new;
}

static void list_far_terms(planner *p) {
    spmx_segments *far = &p->route->far;
    int64_t *entry = p->route->entry ? p->route->entry + far->first_weight : NULL;
    int64_t terms = 0, sums = 0;
    forget_bags(p);
    for (int64_t i = 0; i < p->count; i++) {
        uint32_t name = p->names.numbers[i];
        bool pulled = p->pulled[name];
        if (!pulled && !delegate(p, i, p->part[name]))
            continue;
        if (entry)
            entry[terms] = pulled ? p->entry[i] : -1;
        far->source[terms++] = pulled ? p->place[name] : p->owners[p->part[name]].sum++;
        sums += sums == 0 || far->target[sums - 1] != p->bag[i];
        far->target[sums - 1] = p->bag[i];
        far->start[sums] = terms;
    }
    far->count = sums;
}

static void start_afresh(spmx_route *route) {
    spmx_manifest_clear(&route->requests.manifest);
    spmx_manifest_clear(&route->rows_in);
    spmx_manifest_clear(&route->weights_out);
    route->entry = NULL;
    route->extent = route->entry_count = route->far.count = route->far.terms = 0;
}

static bool are_all_near(const planner *p, const spmx_kernels *kernels, int64_t count) {
    return kernels->local_rows[p->bags->dtype](p->route->near.source, p->bags->ids, count, p->offset,
                                               p->extent);
}

spmx_status spmx_route_plan(spmx_route *route, const spmx_bags *bags, const struct spmx_cut *owners, int rank,
                            const spmx_route_terms *terms, const spmx_kernels *kernels,
                            spmx_scratch *scratch) {
    planner p = {.route = route, .bags = bags, .cut = owners, .terms = terms, .scratch = scratch};
    int64_t count = spmx_bag_start(bags, bags->count);
    int used = scratch->used, own = -1;
    start_afresh(route);
    SPMX_TRY(spmx_check_local_rows(bags->count));
    for (int part = 0; part < owners->parts; part++) {
        SPMX_TRY(spmx_check_local_rows(extent_of(&p, part)));
        if (owners->ranks[part] == rank) {
            own = part;
            p.offset = owners->bounds[part];
            p.extent = route->extent = extent_of(&p, part);
        }
    }
    if (owners->parts == 1 ? p.extent > 0 : terms->strategy != SPMX_EXCHANGE_GATHER) {
        SPMX_TRY(spmx_segments_reserve(&route->near, bags->count, count, bags->start ? SPMX_WITH_START : 0));
        if (bags->start)
            memcpy(route->near.start, bags->start, (size_t)(bags->count + 1) * sizeof *bags->start);
        if (are_all_near(&p, kernels, spmx_min(count, PROBED_IDS)) && are_all_near(&p, kernels, count))
            return SPMX_OK;
    }
    bool planned = false;
    if (terms->strategy == SPMX_EXCHANGE_AUTO && !terms->lasting && own >= 0)
        SPMX_TRY(spmx_route_try_pushing(route, bags, owners, own, terms, scratch, &planned));
    if (planned)
        return SPMX_OK;
    SPMX_TRY(split_ids(&p, count));
    SPMX_TRY(find_owners(&p));
    SPMX_TRY(choose(&p, rank));
    SPMX_TRY(open_requests(&p));
    list_far_terms(&p);
    scratch->used = used;
    return SPMX_OK;
}

void spmx_route_weigh(const spmx_route *route, spmx_dtype dtype, void *to, const void *weights) {
    union {
        uint32_t narrow;
        uint64_t wide;
    } one = {0};
    spmx_store_integer(dtype, &one, 0, 1);
    const int64_t *entry = route->entry, count = route->entry_count;
    if (spmx_dtype_size(dtype) == sizeof one.narrow)
        for (int64_t i = 0; i < count; i++)
            ((uint32_t *)to)[i] = entry[i] < 0 ? one.narrow : ((const uint32_t *)weights)[entry[i]];
    else
        for (int64_t i = 0; i < count; i++)
            ((uint64_t *)to)[i] = entry[i] < 0 ? one.wide : ((const uint64_t *)weights)[entry[i]];
}

void spmx_route_release(spmx_route *route) {
    spmx_peer_bytes_release(&route->requests);
    spmx_segments_release(&route->near);
    spmx_segments_release(&route->far);
    spmx_manifest_release(&route->rows_in);
    spmx_manifest_release(&route->weights_out);
    spmx_buffer_release(&route->entry_memory);
}
