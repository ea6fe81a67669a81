#include "mesh/halo/push.h"

#include "mesh/halo/request.h"

#include <string.h>

/* Each part takes a pass over the ids; with more, the general planner is faster. */
enum { MOST_PARTS = 12 };

typedef struct pusher {
    spmx_leaves *leaves;
    const spmx_bags *bags;
    const spmx_owners *owners;
    const spmx_halo_options *options;
    spmx_scratch *scratch;
    int64_t count;
    /* Sorted by part and then by bag: each id's row in its part and, with weights, its place among all ids.
     */
    uint32_t *rows;
    int64_t *places;
    int64_t *starts;                /* [parts][bags + 1], into those */
    int64_t pushed[MOST_PARTS];     /* by part: the bags that have ids in it */
    int64_t next_ghost[MOST_PARTS]; /* by part: the ghost row of the next of those bags */
} pusher;

static int64_t start_of(const pusher *p, int64_t bag, int part) {
    return p->starts[part * (p->bags->count + 1) + bag];
}

static int64_t terms_in(const pusher *p, int part) {
    return start_of(p, p->bags->count, part) - start_of(p, 0, part);
}

static spmx_tally tally_of(const pusher *p, int part) {
    return (spmx_tally){.pushed = p->pushed[part], .terms = terms_in(p, part)};
}

/* Lists the ids of one part from `at` on, with no branch on where an id lies, and returns the end. */
static inline __attribute__((always_inline)) int64_t fill_bucket(pusher *p, spmx_dtype dtype, bool weighted,
                                                                 int part, int64_t at) {
    const spmx_bags bags = *p->bags;
    const uint64_t offset = (uint64_t)p->owners->bounds[part],
                   extent = (uint64_t)spmx_owners_extent(p->owners, part);
    uint32_t *rows = p->rows;
    int64_t *places = p->places, *starts = p->starts + part * (bags.count + 1), filled = 0;
    starts[0] = at;
    for (int64_t bag = 0, i = 0; bag < bags.count; starts[++bag] = at) {
        for (int64_t end = bags.start[bag + 1]; i < end; i++) {
            uint64_t row = (uint64_t)spmx_id_at(bags.ids, dtype, i) - offset;
            rows[at] = (uint32_t)row;
            if (weighted)
                places[at] = i;
            at += row < extent;
        }
        filled += at > starts[bag];
    }
    p->pushed[part] = filled;
    return at;
}

static spmx_status sort_by_owner(pusher *p) {
    const spmx_bags *bags = p->bags;
    int parts = p->owners->parts;
    int64_t at = 0;
    SPMX_TRY(SPMX_TAKE(p->scratch, p->rows, p->count + 1));
    SPMX_TRY(SPMX_TAKE(p->scratch, p->starts, (bags->count + 1) * parts));
    if (p->options->weighted)
        SPMX_TRY(SPMX_TAKE(p->scratch, p->places, p->count + 1));
    for (int part = 0; part < parts; part++)
        at = p->places                 ? fill_bucket(p, bags->dtype, true, part, at)
             : bags->dtype == SPMX_I32 ? fill_bucket(p, SPMX_I32, false, part, at)
                                       : fill_bucket(p, SPMX_I64, false, part, at);
    return at == p->count ? SPMX_OK
                          : spmx_check_ids(bags->ids, bags->dtype, p->count, p->owners->bounds[parts]);
}

/* Pushing is best once there are more distinct rows than could be pulled for the same bytes. Rows whose
 * hashes collide count as one, so the count can be too low. That only leaves the choice to the general
 * planner. */
static spmx_status is_best_pushed(const pusher *p, int part, bool *best) {
    const spmx_halo_options *options = p->options;
    const spmx_tally asked = tally_of(p, part);
    int64_t bytes = asked.pushed * options->pushed_bytes + asked.terms * options->weight_bytes +
                    spmx_request_bytes(asked, spmx_owners_extent(p->owners, part));
    int64_t wanted = bytes / spmx_max(options->pulled_bytes, 1) + 1;
    const int shift = __builtin_clzll((uint64_t)spmx_min(wanted, asked.terms) * 4 + 1);
    const uint32_t *rows = p->rows + start_of(p, 0, part);
    bool *seen = NULL;
    SPMX_TRY(SPMX_TAKE(p->scratch, seen, (int64_t)(UINT64_MAX >> shift) + 1));
    memset(seen, false, (UINT64_MAX >> shift) + 1);
    for (int64_t i = 0; wanted > 0 && i + wanted <= asked.terms; i++) {
        bool *mark = &seen[rows[i] * UINT64_C(0x9e3779b97f4a7c15) >> shift];
        wanted -= !*mark;
        *mark = true;
    }
    p->scratch->used--;
    *best = asked.terms == 0 || wanted == 0;
    return SPMX_OK;
}

static void copy_weight_places(const pusher *p, int part, int64_t to) {
    if (p->places)
        memcpy(p->leaves->weight_places + to, p->places + start_of(p, 0, part),
               (size_t)terms_in(p, part) * sizeof *p->places);
}

static spmx_status list_local(const pusher *p) {
    spmx_segments *local = &p->leaves->local;
    const int own = p->owners->own;
    const int64_t first = start_of(p, 0, own);
    SPMX_TRY(spmx_segments_reserve(local, p->bags->count, terms_in(p, own), SPMX_WITH_START));
    memcpy(local->source, p->rows + first, (size_t)local->terms * sizeof *p->rows);
    for (int64_t bag = 1; bag <= local->count; bag++)
        local->start[bag] = start_of(p, bag, own) - first;
    return SPMX_OK;
}

static spmx_status write_request(pusher *p, int part) {
    spmx_halo_link link;
    uint32_t *words = NULL;
    SPMX_TRY(spmx_request_open(p->leaves, p->owners, part, tally_of(p, part), &link, &words));
    for (int64_t bag = 0; bag < p->bags->count; bag++) {
        *words = (uint32_t)(start_of(p, bag + 1, part) - start_of(p, bag, part));
        words += *words > 0;
    }
    memcpy(words, p->rows + start_of(p, 0, part), (size_t)link.terms * sizeof *words);
    copy_weight_places(p, part, link.first_term);
    p->next_ghost[part] = link.first;
    return SPMX_OK;
}

static void list_remote(pusher *p) {
    spmx_segments *remote = &p->leaves->remote;
    int64_t terms = 0, bags = 0;
    for (int64_t bag = 0; bag < p->bags->count; bag++) {
        for (int part = 0; part < p->owners->parts; part++)
            if (part != p->owners->own && start_of(p, bag + 1, part) > start_of(p, bag, part))
                remote->source[terms++] = (uint32_t)p->next_ghost[part]++;
        if (terms > remote->start[bags]) {
            remote->target[bags] = (uint32_t)bag;
            remote->start[++bags] = terms;
        }
    }
    SPMX_ASSERT(terms == remote->terms);
    remote->count = bags;
    for (int64_t t = 0; p->places && t < terms; t++)
        p->leaves->weight_places[remote->first_weight + t] = -1;
}

static bool is_asked(const pusher *p, int part) {
    return part != p->owners->own && p->pushed[part] > 0;
}

static spmx_status write_leaves(pusher *p) {
    spmx_leaves *leaves = p->leaves;
    int64_t bytes = 0, ghosts = 0, pushed_terms = 0;
    for (int part = 0; part < p->owners->parts; part++)
        if (is_asked(p, part)) {
            bytes += spmx_request_bytes(tally_of(p, part), spmx_owners_extent(p->owners, part));
            ghosts += p->pushed[part];
            pushed_terms += terms_in(p, part);
        }
    SPMX_TRY(list_local(p));
    SPMX_TRY(
        spmx_segments_reserve(&leaves->remote, p->bags->count, ghosts, SPMX_WITH_START | SPMX_WITH_TARGET));
    SPMX_TRY(
        spmx_requests_reserve(leaves, bytes, leaves->local.terms + ghosts, pushed_terms, p->places != NULL));
    copy_weight_places(p, p->owners->own, 0);
    for (int part = 0; part < p->owners->parts; part++)
        if (is_asked(p, part))
            SPMX_TRY(write_request(p, part));
    list_remote(p);
    return spmx_requests_address(leaves);
}

/* With about as many bags as a part has rows, as in a square matrix, pushing is too seldom best to be tried.
 */
spmx_status spmx_leaves_try_pushing(spmx_leaves *leaves, const spmx_bags *bags, const spmx_owners *owners,
                                    const spmx_halo_options *options, spmx_scratch *scratch, bool *planned) {
    pusher p = {leaves, bags, owners, options, scratch, .count = spmx_bag_start(bags, bags->count)};
    const int used = scratch->used;
    *planned = bags->start && owners->parts <= MOST_PARTS && p.count > bags->count * owners->parts &&
               p.count < UINT32_MAX && 2 * bags->count * owners->parts <= owners->bounds[owners->parts];
    if (*planned)
        SPMX_TRY(sort_by_owner(&p));
    for (int part = 0; *planned && part < owners->parts; part++)
        if (part != owners->own)
            SPMX_TRY(is_best_pushed(&p, part, planned));
    if (*planned)
        SPMX_TRY(write_leaves(&p));
    scratch->used = used;
    return SPMX_OK;
}
