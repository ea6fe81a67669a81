#include "mesh/halo/owners.h"

#include "kernels/segments.h"

static spmx_status list_copies(spmx_owners *owners, const spmx_mesh *mesh, spmx_axes axes) {
    spmx_split along = {0};
    SPMX_TRY(spmx_split_refine(mesh, &along, axes, NULL));
    owners->copies = spmx_split_parts(mesh, &along);
    SPMX_TRY(SPMX_POOL_NEW(&owners->pool, owners->offsets, owners->copies));
    for (int copy = 0; copy < owners->copies; copy++)
        owners->offsets[copy] = spmx_split_rank(mesh, &along, copy);
    return SPMX_OK;
}

spmx_status spmx_owners_init(spmx_owners *owners, const spmx_mesh *mesh, const spmx_ownership *ownership) {
    const spmx_split *split = ownership->split;
    spmx_axes cutting = spmx_split_axes(split), fixed = cutting & ~ownership->among;
    int base = spmx_mesh_project(mesh, mesh->rank, ~(ownership->among | cutting));
    owners->parts = spmx_split_parts(mesh, split);
    owners->own = spmx_split_part(mesh, split, mesh->rank);
    SPMX_TRY(SPMX_POOL_NEW(&owners->pool, owners->bounds, owners->parts + 1));
    SPMX_TRY(SPMX_POOL_NEW(&owners->pool, owners->ranks, owners->parts));
    for (int part = 0; part < owners->parts; part++) {
        int rank = base + spmx_split_rank(mesh, split, part);
        bool reached = spmx_mesh_project(mesh, rank, fixed) == spmx_mesh_project(mesh, mesh->rank, fixed);
        owners->bounds[part + 1] =
            spmx_split_bound(mesh, split, ownership->rows, part + 1) * ownership->planes;
        owners->ranks[part] = reached ? rank : SPMX_NOBODY;
        owners->ignores |= !reached;
        if (!ownership->hypersparse)
            SPMX_TRY(spmx_check_local_rows(spmx_owners_extent(owners, part)));
    }
    SPMX_TRY(list_copies(owners, mesh, ownership->among & ~cutting));
    owners->all_ghosts = ownership->all_ghosts || owners->copies > 1;
    return SPMX_OK;
}

void spmx_owners_release(spmx_owners *owners) {
    spmx_pool_release(&owners->pool);
    *owners = (spmx_owners){0};
}
