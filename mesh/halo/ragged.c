#include "mesh/halo/ragged.h"

#include "core/box.h"
#include "mesh/halo/request.h"

static spmx_status add_link(spmx_halo_links *links, int peer, int64_t first, int64_t count) {
    return spmx_halo_links_add(
        links, &(spmx_halo_link){.peer = peer, .pulled = count, .first = first, .first_pulled = first});
}

spmx_status spmx_leaves_of_entries(spmx_leaves *entries, const spmx_leaves *rows, const uint32_t *lengths,
                                   spmx_scratch *scratch) {
    int64_t *start = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, start, rows->ghosts + 1));
    start[0] = 0;
    for (int64_t row = 0; row < rows->ghosts; row++)
        start[row + 1] = start[row] + lengths[row];
    entries->links.count = 0;
    entries->ghosts = start[rows->ghosts];
    for (const spmx_halo_link *link = rows->links.items; link < rows->links.items + rows->links.count;
         link++) {
        int64_t first = start[link->first];
        SPMX_ASSERT(!link->pushed);
        SPMX_TRY(add_link(&entries->links, link->peer, first, start[link->first + link->pulled] - first));
    }
    return SPMX_OK;
}

/* Lists the runs of the `count` rows that one peer asks for, from `place` on, and returns where they end. A
 * row that is not stored has the number after the last. */
static int64_t list_runs(spmx_ragged_roots *entries, const uint32_t *asked, int64_t count,
                         const spmx_block *stored, int64_t place, bool own) {
    spmx_entry_run *run = NULL;
    for (int64_t i = 0; i < count; i++) {
        if (asked[i] >= stored->rows)
            continue;
        int64_t first = stored->row_start[asked[i]], length = stored->row_start[asked[i] + 1] - first;
        if (!run || run->first + run->count != first) {
            run = &entries->runs[entries->run_count++];
            *run = (spmx_entry_run){first, 0, place, own};
        }
        run->count += length;
        place += length;
    }
    return place;
}

spmx_status spmx_roots_of_entries(spmx_ragged_roots *entries, const spmx_roots *rows,
                                  const spmx_leaves *leaves, const spmx_block *stored, int rank) {
    entries->roots.links.count = 0;
    entries->served = entries->run_count = 0;
    int64_t most_runs = 0;
    for (int i = 0; i < rows->links.count; i++)
        most_runs += rows->links.items[i].pulled;
    SPMX_TRY(SPMX_RESERVE(&entries->run_memory, entries->runs, most_runs));
    for (const spmx_halo_link *link = rows->links.items; link < rows->links.items + rows->links.count;
         link++) {
        bool own = link->peer == rank;
        const uint32_t *asked = (own ? rows->own.source : rows->pulled.source) + link->first_pulled;
        int64_t first = own ? spmx_halo_links_find(&leaves->links, rank)->first : entries->served;
        int64_t count = list_runs(entries, asked, link->pulled, stored, first, own) - first;
        SPMX_TRY(add_link(&entries->roots.links, link->peer, first, count));
        entries->served += own ? 0 : count;
    }
    return SPMX_OK;
}

void spmx_ragged_roots_release(spmx_ragged_roots *entries) {
    spmx_roots_release(&entries->roots);
    spmx_buffer_release(&entries->run_memory);
}

void spmx_ragged_reduce(const spmx_ragged_roots *entries, spmx_reduction reduction, spmx_dtype dtype,
                        void *values, const void *arrived) {
    size_t size = spmx_dtype_size(dtype);
    const char *from = arrived;
    for (const spmx_entry_run *run = entries->runs; run < entries->runs + entries->run_count; run++) {
        spmx_combine(dtype, reduction, (char *)values + (size_t)run->first * size, from, run->count);
        from += (size_t)run->count * size;
    }
}
