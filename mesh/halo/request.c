#include "mesh/halo/request.h"

#include "mesh/sort_by_peer.h"

#include <string.h>

static int64_t words_per_row(int64_t extent) {
    return extent > UINT32_MAX ? 2 : 1;
}

static bool is_list(int64_t count, int64_t extent) {
    return count != extent && (extent > UINT32_MAX || count <= (extent + 31) / 32);
}

int64_t spmx_row_set_words(int64_t count, int64_t extent) {
    return is_list(count, extent) ? count * words_per_row(extent) : count == extent ? 0 : (extent + 31) / 32;
}

void spmx_row_set_write(uint32_t *words, const int64_t *ids, int64_t count, int64_t offset, int64_t extent) {
    if (words_per_row(extent) == 2) {
        for (int64_t i = 0; i < count; i++)
            memcpy(words + 2 * i, &(int64_t){ids[i] - offset}, sizeof(int64_t));
    } else if (is_list(count, extent)) {
        for (int64_t i = 0; i < count; i++)
            words[i] = (uint32_t)(ids[i] - offset);
    } else if (count != extent) {
        memset(words, 0, (size_t)spmx_row_set_words(count, extent) * sizeof *words);
        for (int64_t i = 0; i < count; i++)
            words[(ids[i] - offset) >> 5] |= UINT32_C(1) << ((ids[i] - offset) & 31);
    }
}

void spmx_row_set_read(uint32_t *rows, const uint32_t *words, int64_t count, int64_t extent) {
    if (is_list(count, extent) || count == extent) {
        for (int64_t i = 0; i < count; i++)
            rows[i] = count == extent ? (uint32_t)i : words[i];
        return;
    }
    for (int64_t w = 0, length = spmx_row_set_words(count, extent); w < length; w++)
        for (uint32_t bits = words[w]; bits; bits &= bits - 1)
            *rows++ = (uint32_t)(w * 32 + __builtin_ctz(bits));
}

/* The first stored row, from `first` on, that is not before `id`. It is usually near, so steps double. */
static int64_t gallop(const spmx_block *stored, int64_t first, int64_t id) {
    int64_t step = 1;
    for (; first + step <= stored->rows && stored->row_coords[first + step - 1] < id; step *= 2)
        first += step;
    return first + spmx_lower_bound(stored->row_coords + first, spmx_min(step - 1, stored->rows - first), id);
}

void spmx_row_set_find(uint32_t *places, const uint32_t *words, int64_t count, const spmx_block *stored) {
    bool wide = words_per_row(stored->extent[0]) == 2;
    if (!wide)
        spmx_row_set_read(places, words, count, stored->extent[0]);
    for (int64_t i = 0, at = 0; i < count; i++) {
        int64_t id = wide ? 0 : places[i];
        if (wide)
            memcpy(&id, words + 2 * i, sizeof id);
        id += stored->offset[0];
        at = gallop(stored, at, id);
        places[i] = (uint32_t)(at < stored->rows && stored->row_coords[at] == id ? at : stored->rows);
    }
}

int64_t spmx_request_bytes(spmx_tally asked, int64_t extent) {
    if (asked.pulled + asked.pushed == 0)
        return 0;
    int64_t words = spmx_row_set_words(asked.pulled, extent) + asked.pushed + asked.terms;
    return (int64_t)sizeof(spmx_request) + words * (int64_t)sizeof(uint32_t);
}

spmx_status spmx_halo_links_add(spmx_halo_links *links, const spmx_halo_link *link) {
    SPMX_TRY(SPMX_GROW(&links->memory, links->items, spmx_max(links->count + 1, 8)));
    links->items[links->count++] = *link;
    return SPMX_OK;
}

const spmx_halo_link *spmx_halo_links_find(const spmx_halo_links *links, int peer) {
    const spmx_halo_link *link = links->items;
    while (link->peer != peer)
        link++;
    return link;
}

spmx_status spmx_requests_reserve(spmx_leaves *leaves, int64_t bytes, int64_t weights_before,
                                  int64_t pushed_terms, bool weighted) {
    leaves->remote.first_weight = leaves->local.terms;
    leaves->weight_count = weights_before;
    if (weighted)
        SPMX_TRY(SPMX_RESERVE(&leaves->place_memory, leaves->weight_places, weights_before + pushed_terms));
    return spmx_buffer_reserve(&leaves->requests.bytes, NULL, bytes, 1);
}

spmx_status spmx_request_open(spmx_leaves *leaves, const spmx_owners *owners, int part, spmx_tally asked,
                              spmx_halo_link *link, uint32_t **words) {
    const spmx_halo_links *links = &leaves->links;
    spmx_halo_link last = links->count ? links->items[links->count - 1] : (spmx_halo_link){0};
    *link = (spmx_halo_link){.peer = owners->ranks[part],
                             .pulled = asked.pulled,
                             .pushed = asked.pushed,
                             .terms = asked.terms,
                             .first = leaves->ghosts,
                             .first_pulled = last.first_pulled + last.pulled,
                             .first_pushed = last.first_pushed + last.pushed,
                             .first_term = leaves->weight_count,
                             .request = last.request + last.request_bytes,
                             .request_bytes = spmx_request_bytes(asked, spmx_owners_extent(owners, part))};
    SPMX_ASSERT(link->peer != SPMX_NOBODY && link->request_bytes > 0);
    SPMX_ASSERT((size_t)(link->request + link->request_bytes) <= leaves->requests.bytes.capacity);
    leaves->ghosts += asked.pulled + asked.pushed;
    leaves->weight_count += asked.terms;
    SPMX_TRY(spmx_check_local_rows(leaves->ghosts));
    spmx_request *request = (void *)((char *)leaves->requests.bytes.data + link->request);
    *request = (spmx_request){(uint32_t)asked.pulled, (uint32_t)asked.pushed, (uint32_t)asked.terms};
    *words = (uint32_t *)(request + 1);
    for (int copy = 0; copy < owners->copies; copy++) {
        spmx_halo_link to_copy = *link;
        to_copy.peer += owners->offsets[copy];
        SPMX_TRY(spmx_halo_links_add(&leaves->links, &to_copy));
    }
    return SPMX_OK;
}

spmx_status spmx_requests_address(spmx_leaves *leaves) {
    spmx_halo_links *links = &leaves->links;
    bool ascend = true;
    for (int i = 1; i < links->count; i++)
        ascend &= links->items[i - 1].peer < links->items[i].peer;
    if (!ascend)
        spmx_sort_by_peer(links->items, links->count, sizeof *links->items, &(spmx_halo_link){0});
    for (int i = 0; i < links->count; i++)
        SPMX_TRY(spmx_manifest_add(&leaves->requests.manifest, links->items[i].peer, links->items[i].request,
                                   links->items[i].request_bytes));
    return SPMX_OK;
}
