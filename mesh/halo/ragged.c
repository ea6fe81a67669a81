#include "mesh/halo/ragged.h"

#include "mesh/halo/request.h"

spmx_status spmx_leaves_of_entries(spmx_leaves *entries, const spmx_leaves *rows, const uint32_t *lengths,
                                   const spmx_block *stored, spmx_scratch *scratch) {
    int64_t *start = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, start, rows->ghosts + 1));
    start[0] = 0;
    for (int64_t row = 0; row < rows->ghosts; row++)
        start[row + 1] = start[row] + lengths[row];
    entries->links.count = 0;
    entries->ghosts = start[rows->ghosts];
    entries->extent = stored->count;
    for (int i = 0; i < rows->links.count; i++) {
        const spmx_halo_link *link = &rows->links.items[i];
        int64_t first = start[link->first], count = start[link->first + link->pulled] - first;
        SPMX_ASSERT(!link->pushed);
        SPMX_TRY(spmx_halo_links_add(
            &entries->links,
            &(spmx_halo_link){.peer = link->peer, .pulled = count, .first = first, .first_pulled = first}));
    }
    SPMX_TRY(spmx_check_local_rows(entries->extent));
    return spmx_check_local_rows(entries->ghosts);
}

/* A row that is not stored has the number after the last. */
static int64_t length_of(const spmx_block *stored, int64_t row) {
    return row < stored->rows ? stored->row_start[row + 1] - stored->row_start[row] : 0;
}

static const uint32_t *rows_of(const spmx_roots *rows, const spmx_halo_link *link, int rank) {
    return (link->peer == rank ? rows->own.source : rows->pulled.source) + link->first_pulled;
}

spmx_status spmx_roots_of_entries(spmx_roots *entries, const spmx_roots *rows, const spmx_leaves *leaves,
                                  const spmx_block *stored, int rank) {
    int64_t served = 0, own = 0;
    entries->links.count = 0;
    for (int i = 0; i < rows->links.count; i++) {
        const spmx_halo_link *link = &rows->links.items[i];
        int64_t count = 0, *end = link->peer == rank ? &own : &served;
        for (int64_t row = 0; row < link->pulled; row++)
            count += length_of(stored, rows_of(rows, link, rank)[row]);
        SPMX_TRY(spmx_halo_links_add(
            &entries->links,
            &(spmx_halo_link){.peer = link->peer, .pulled = count, .first = *end, .first_pulled = *end}));
        *end += count;
    }
    SPMX_TRY(spmx_check_local_rows(served));
    SPMX_TRY(spmx_segments_reserve(&entries->own, own, own, SPMX_WITH_TARGET));
    SPMX_TRY(spmx_segments_reserve(&entries->pulled, served, served, 0));
    SPMX_TRY(spmx_segments_reserve(&entries->pushed, 0, 0, SPMX_WITH_START));
    for (int i = 0; i < rows->links.count; i++) {
        const spmx_halo_link *link = &rows->links.items[i];
        const uint32_t *asked = rows_of(rows, link, rank);
        uint32_t *next = (link->peer == rank ? entries->own.source : entries->pulled.source) +
                         entries->links.items[i].first;
        for (int64_t row = 0; row < link->pulled; row++)
            for (int64_t e = stored->row_start[asked[row]], end = e + length_of(stored, asked[row]); e < end;
                 e++)
                *next++ = (uint32_t)e;
    }
    for (int64_t i = 0, first = own ? spmx_halo_links_find(&leaves->links, rank)->first : 0; i < own; i++)
        entries->own.target[i] = (uint32_t)(first + i);
    return SPMX_OK;
}
