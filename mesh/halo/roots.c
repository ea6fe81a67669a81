/* The owner's side of a halo plan, from the requests that have arrived. */
#include "mesh/halo/request.h"

#include <string.h>

typedef struct reader {
    spmx_roots *roots;
    const spmx_leaves *leaves;
    const spmx_block *stored;
    int64_t pulled, pushed;  /* rows listed so far */
    spmx_halo_link all_rows; /* of the first peer that asked for all rows; `pulled` is 0 until one has */
} reader;

static const spmx_request *request_at(const spmx_peer_bytes *requests, int index) {
    return (const void *)((const char *)requests->bytes.data + requests->manifest.parcels[index].first);
}

/* Peers that ask for all rows are served from one copy of them. */
static bool takes_all(const spmx_request *request, int64_t extent) {
    return request->pulled == extent && !request->pushed;
}

static spmx_status reserve(spmx_roots *roots, const spmx_peer_bytes *requests, int64_t extent, int rank) {
    int64_t own = 0, pulled = 0, pushed = 0, terms = 0;
    bool has_all = false;
    for (int i = 0; i < requests->manifest.count; i++) {
        const spmx_request *request = request_at(requests, i);
        if (requests->manifest.parcels[i].peer == rank) {
            own = request->pulled;
            continue;
        }
        pulled += has_all && takes_all(request, extent) ? 0 : request->pulled;
        has_all |= takes_all(request, extent);
        pushed += request->pushed;
        terms += request->terms;
    }
    SPMX_TRY(spmx_check_local_rows(pulled + pushed));
    SPMX_TRY(spmx_segments_reserve(&roots->own, own, own, SPMX_WITH_TARGET));
    SPMX_TRY(spmx_segments_reserve(&roots->pulled, pulled, pulled, SPMX_WITH_TARGET));
    return spmx_segments_reserve(&roots->pushed, pushed, terms, SPMX_WITH_START | SPMX_WITH_TARGET);
}

/* Lists the request's pulled rows in `copies` from `at` on, with targets from `target` on. */
static void read_pulled(const reader *r, const spmx_request *request, spmx_segments *copies, int64_t at,
                        int64_t target) {
    const uint32_t *words = (const uint32_t *)(request + 1);
    if (r->stored)
        spmx_row_set_find(copies->source + at, words, request->pulled, r->stored);
    else
        spmx_row_set_read(copies->source + at, words, request->pulled, r->leaves->extent);
    for (int64_t i = 0; i < request->pulled; i++)
        copies->target[at + i] = (uint32_t)(target + i);
}

static void read_pushed(const reader *r, const spmx_request *request, const spmx_halo_link *link) {
    const uint32_t *lengths =
        (const uint32_t *)(request + 1) + spmx_row_set_words(request->pulled, r->leaves->extent);
    spmx_segments *pushed = &r->roots->pushed;
    memcpy(pushed->source + link->first_term, lengths + request->pushed, request->terms * sizeof(uint32_t));
    for (int64_t i = 0, row = link->first_pushed; i < request->pushed; i++, row++) {
        pushed->target[row] = (uint32_t)(link->first + link->pulled + i);
        pushed->start[row + 1] = pushed->start[row] + lengths[i];
    }
    SPMX_ASSERT(pushed->start[link->first_pushed + link->pushed] == link->first_term + link->terms);
}

static spmx_halo_link read_request(reader *r, const spmx_request *request) {
    bool all = takes_all(request, r->leaves->extent);
    if (all && r->all_rows.pulled)
        return r->all_rows;
    spmx_halo_link link = {.pulled = request->pulled,
                           .pushed = request->pushed,
                           .terms = request->terms,
                           .first = r->pulled + r->pushed,
                           .first_pulled = r->pulled,
                           .first_pushed = r->pushed,
                           .first_term = r->roots->pushed.start[r->pushed]};
    read_pulled(r, request, &r->roots->pulled, link.first_pulled, link.first);
    read_pushed(r, request, &link);
    r->pulled += link.pulled;
    r->pushed += link.pushed;
    r->all_rows = all ? link : r->all_rows;
    return link;
}

/* What a rank asks of itself goes straight from the table to its ghost rows. */
static spmx_halo_link read_own_request(const reader *r, const spmx_request *request, int rank) {
    const spmx_halo_link *asked = spmx_halo_links_find(&r->leaves->links, rank);
    SPMX_ASSERT(asked->pulled == request->pulled && !request->pushed);
    read_pulled(r, request, &r->roots->own, 0, asked->first);
    return (spmx_halo_link){.pulled = request->pulled};
}

spmx_status spmx_roots_plan(spmx_roots *roots, const spmx_leaves *leaves, const spmx_peer_bytes *requests,
                            const spmx_block *stored, int rank) {
    reader r = {.roots = roots, .leaves = leaves, .stored = stored};
    roots->links.count = 0;
    if (stored)
        SPMX_TRY(spmx_check_local_rows(stored->rows));
    SPMX_TRY(reserve(roots, requests, leaves->extent, rank));
    for (int i = 0; i < requests->manifest.count; i++) {
        const spmx_request *request = request_at(requests, i);
        int peer = requests->manifest.parcels[i].peer;
        SPMX_ASSERT(requests->manifest.parcels[i].count ==
                    spmx_request_bytes((spmx_tally){request->pulled, request->pushed, request->terms},
                                       leaves->extent));
        spmx_halo_link link = peer == rank ? read_own_request(&r, request, rank) : read_request(&r, request);
        link.peer = peer;
        SPMX_TRY(spmx_halo_links_add(&roots->links, &link));
    }
    return SPMX_OK;
}

void spmx_roots_release(spmx_roots *roots) {
    spmx_buffer_release(&roots->links.memory);
    spmx_segments_release(&roots->pulled);
    spmx_segments_release(&roots->pushed);
    spmx_segments_release(&roots->own);
}
