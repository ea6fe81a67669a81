/* The route of long bags that serve one run. As a rule all their sums are best pushed, and both that choice
 * and the requests follow from sorting the ids by owner, with no need to find the distinct ids. */
#include "mesh/route.h"

#include "core/sort.h"

#include <string.h>

/* Each part takes a pass over the ids; with more, the general planner is faster. */
enum { MOST_PARTS = 12 };

typedef struct pusher {
    spmx_route *route;
    const spmx_bags *bags;
    const struct spmx_cut *cut;
    const spmx_route_terms *terms;
    spmx_scratch *scratch;
    int64_t count;
    int own; /* this rank's part */
    /* By owner and then by bag: each id's row in its part and, if there are weights, its place. */
    uint32_t *rows;
    int64_t *entry;
    int64_t *starts; /* [parts][bags + 1], into those */
    int64_t *sums;   /* by part: its bags that are not empty, and then the place of the next that arrives */
} pusher;

static int64_t start_of(const pusher *p, int64_t bag, int part) {
    return p->starts[part * (p->bags->count + 1) + bag];
}

static int64_t terms_in(const pusher *p, int part) {
    return start_of(p, p->bags->count, part) - start_of(p, 0, part);
}

/* Lists the ids of one part from `at` on, with no branch on where an id lies, and returns the end. */
static inline __attribute__((always_inline)) int64_t sift(const pusher *p, spmx_dtype dtype, bool weighted,
                                                          int part, int64_t at) {
    const spmx_bags bags = *p->bags;
    const uint64_t offset = (uint64_t)p->cut->bounds[part],
                   extent = (uint64_t)p->cut->bounds[part + 1] - offset;
    uint32_t *rows = p->rows;
    int64_t *entry = p->entry, *starts = p->starts + part * (bags.count + 1), sums = 0;
    starts[0] = at;
    for (int64_t bag = 0, i = 0; bag < bags.count; starts[++bag] = at) {
        for (int64_t end = bags.start[bag + 1]; i < end; i++) {
            uint64_t row = (uint64_t)spmx_id_at(bags.ids, dtype, i) - offset;
            rows[at] = (uint32_t)row;
            if (weighted)
                entry[at] = i;
            at += row < extent;
        }
        sums += at > starts[bag];
    }
    p->sums[part] = sums;
    return at;
}

static spmx_status sort_by_owner(pusher *p) {
    const spmx_bags *bags = p->bags;
    int64_t at = 0;
    SPMX_TRY(SPMX_TAKE(p->scratch, p->rows, p->count + 1));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->starts, (bags->count + 1) * p->cut->parts));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->sums, p->cut->parts));
    if (p->terms->weighted)
        SPMX_TRY(SPMX_TAKE(p->scratch, p->entry, p->count + 1));
    for (int part = 0; part < p->cut->parts; part++)
        at = p->entry                  ? sift(p, bags->dtype, true, part, at)
             : bags->dtype == SPMX_I32 ? sift(p, SPMX_I32, false, part, at)
                                       : sift(p, SPMX_I64, false, part, at);
    return at == p->count ? SPMX_OK
                          : spmx_check_ids(bags->ids, bags->dtype, p->count, p->cut->bounds[p->cut->parts]);
}

static int64_t request_bytes(const pusher *p, int part) {
    int64_t words = p->sums[part] + terms_in(p, part);
    return words ? (int64_t)sizeof(spmx_request) + words * (int64_t)sizeof(uint32_t) : 0;
}

/* Looks for more distinct rows than could be pulled for the bytes of pushing. Rows whose hashes collide count
 * as one, so a doubt goes to the general planner. */
static spmx_status is_best_pushed(const pusher *p, int part, bool *best) {
    const int64_t terms = terms_in(p, part), row_bytes = spmx_max(p->terms->row_bytes, 1);
    int64_t wanted =
        p->sums[part] + (request_bytes(p, part) + terms * p->terms->weight_bytes) / row_bytes + 1;
    const int shift = __builtin_clzll((uint64_t)spmx_min(wanted, terms) * 4 + 1);
    const uint32_t *rows = p->rows + start_of(p, 0, part);
    bool *seen = NULL;
    SPMX_TRY(SPMX_TAKE(p->scratch, seen, (int64_t)(UINT64_MAX >> shift) + 1));
    memset(seen, false, (UINT64_MAX >> shift) + 1);
    for (int64_t i = 0; wanted > 0 && i + wanted <= terms; i++) {
        bool *mark = &seen[rows[i] * UINT64_C(0x9e3779b97f4a7c15) >> shift];
        wanted -= !*mark;
        *mark = true;
    }
    p->scratch->used--;
    *best = terms == 0 || wanted == 0;
    return SPMX_OK;
}

static void copy_entries(const pusher *p, int part, int64_t to) {
    if (p->entry)
        memcpy(p->route->entry + to, p->entry + start_of(p, 0, part),
               (size_t)terms_in(p, part) * sizeof *p->entry);
}

static spmx_status list_near(const pusher *p) {
    spmx_segments *near = &p->route->near;
    const int64_t first = start_of(p, 0, p->own);
    SPMX_TRY(spmx_segments_reserve(near, p->bags->count, terms_in(p, p->own), SPMX_WITH_START));
    memcpy(near->source, p->rows + first, (size_t)near->terms * sizeof *p->rows);
    for (int64_t bag = 1; bag <= near->count; bag++)
        near->start[bag] = start_of(p, bag, p->own) - first;
    copy_entries(p, p->own, 0);
    return SPMX_OK;
}

static spmx_status write_request(const pusher *p, int part, int64_t first_weight) {
    spmx_route *route = p->route;
    const int peer = p->cut->ranks[part];
    const int64_t terms = terms_in(p, part), sums = p->sums[part];
    spmx_request *request = (void *)((char *)route->requests.bytes.data + route->requests.manifest.end);
    *request = (spmx_request){0, (uint32_t)sums, (uint32_t)terms};
    uint32_t *words = (uint32_t *)(request + 1);
    for (int64_t bag = 0; bag < p->bags->count; bag++) {
        *words = (uint32_t)(start_of(p, bag + 1, part) - start_of(p, bag, part));
        words += *words > 0;
    }
    memcpy(words, p->rows + start_of(p, 0, part), (size_t)terms * sizeof *words);
    copy_entries(p, part, first_weight);
    SPMX_TRY(spmx_manifest_append(&route->requests.manifest, peer, request_bytes(p, part)));
    p->sums[part] = route->rows_in.end;
    SPMX_TRY(spmx_manifest_append(&route->rows_in, peer, sums));
    return spmx_manifest_add(&route->weights_out, peer, first_weight, p->entry ? terms : 0);
}

static void list_far(const pusher *p) {
    spmx_segments *far = &p->route->far;
    int64_t terms = 0, sums = 0;
    for (int64_t bag = 0; bag < p->bags->count; bag++) {
        for (int part = 0; part < p->cut->parts; part++)
            if (part != p->own && start_of(p, bag + 1, part) > start_of(p, bag, part))
                far->source[terms++] = (uint32_t)p->sums[part]++;
        if (terms > far->start[sums]) {
            far->target[sums] = (uint32_t)bag;
            far->start[++sums] = terms;
        }
    }
    far->count = sums;
    for (int64_t t = 0; p->entry && t < terms; t++)
        p->route->entry[far->first_weight + t] = -1;
}

static spmx_status write_route(const pusher *p) {
    spmx_route *route = p->route;
    spmx_pair *by_rank = NULL;
    int64_t asked = 0, bytes = 0, far = 0;
    SPMX_TRY(SPMX_TAKE(p->scratch, by_rank, p->cut->parts));
    for (int part = 0; part < p->cut->parts; part++) {
        route->entry_count += terms_in(p, part);
        if (part == p->own || !p->sums[part])
            continue;
        by_rank[asked++] = (spmx_pair){(uint64_t)p->cut->ranks[part], part};
        bytes += request_bytes(p, part);
        far += p->sums[part];
    }
    route->entry_count += far;
    if (p->entry)
        SPMX_TRY(SPMX_RESERVE(&route->entry_memory, route->entry, route->entry_count));
    SPMX_TRY(spmx_sort_pairs(by_rank, asked, p->scratch));
    SPMX_TRY(spmx_buffer_reserve(&route->requests.bytes, NULL, bytes, 1));
    SPMX_TRY(spmx_segments_reserve(&route->far, p->bags->count, far, SPMX_WITH_START | SPMX_WITH_TARGET));
    SPMX_TRY(list_near(p));
    route->far.first_weight = route->near.terms;
    for (int64_t i = 0, weight = route->near.terms + far; i < asked;
         weight += terms_in(p, (int)by_rank[i++].value))
        SPMX_TRY(write_request(p, (int)by_rank[i].value, weight));
    list_far(p);
    return SPMX_OK;
}

spmx_status spmx_route_try_pushing(spmx_route *route, const spmx_bags *bags, const struct spmx_cut *owners,
                                   int own, const spmx_route_terms *terms, spmx_scratch *scratch,
                                   bool *planned) {
    pusher p = {route, bags, owners, terms, scratch, spmx_bag_start(bags, bags->count), .own = own};
    const int used = scratch->used;
    *planned = bags->start && owners->parts <= MOST_PARTS && p.count > bags->count * owners->parts &&
               p.count < UINT32_MAX;
    if (*planned)
        SPMX_TRY(sort_by_owner(&p));
    for (int part = 0; *planned && part < owners->parts; part++)
        if (part != own)
            SPMX_TRY(is_best_pushed(&p, part, planned));
    if (*planned)
        SPMX_TRY(write_route(&p));
    scratch->used = used;
    return SPMX_OK;
}
