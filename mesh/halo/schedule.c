/* The messages of a halo plan, read off its links. */
#include "mesh/halo/halo.h"

static spmx_parcel parcel_of(const spmx_halo_link *link, spmx_halo_traffic traffic, bool of_roots,
                             int64_t end) {
    switch (traffic) {
    case SPMX_HALO_PULLED:
        return (spmx_parcel){link->peer, link->first_pulled, link->pulled};
    case SPMX_HALO_PUSHED:
        return (spmx_parcel){link->peer, of_roots ? link->first_pushed : link->first + link->pulled,
                             link->pushed};
    case SPMX_HALO_WEIGHTS:
        return (spmx_parcel){link->peer, link->first_term, link->terms};
    case SPMX_HALO_REVERSE:
        return (spmx_parcel){link->peer, of_roots ? end : link->first, link->pulled + link->pushed};
    default:
        return (spmx_parcel){link->peer, link->first, link->pulled + link->pushed};
    }
}

static spmx_status list(spmx_manifest *manifest, const spmx_halo_links *links, spmx_halo_traffic traffic,
                        bool of_roots, int rank) {
    spmx_manifest_clear(manifest);
    for (int i = 0; i < links->count; i++) {
        spmx_parcel parcel = parcel_of(&links->items[i], traffic, of_roots, manifest->end);
        if (parcel.peer != rank || traffic == SPMX_HALO_REVERSE)
            SPMX_TRY(spmx_manifest_add(manifest, parcel.peer, parcel.first, parcel.count));
    }
    return SPMX_OK;
}

spmx_status spmx_halo_schedule(spmx_schedule *schedule, const spmx_leaves *leaves, const spmx_roots *roots,
                               spmx_halo_traffic traffic, int rank) {
    bool to_roots = traffic == SPMX_HALO_WEIGHTS || traffic == SPMX_HALO_REVERSE;
    SPMX_TRY(list(to_roots ? &schedule->sends : &schedule->receives, &leaves->links, traffic, false, rank));
    SPMX_TRY(list(to_roots ? &schedule->receives : &schedule->sends, &roots->links, traffic, true, rank));
    /* The buffer also needs room for the ghost rows that later steps copy or widen into it. */
    if (traffic == SPMX_HALO_ROWS || traffic == SPMX_HALO_PUSHED)
        schedule->receives.end = leaves->ghosts;
    return SPMX_OK;
}
