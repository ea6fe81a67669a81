#include "mesh/partition/vertex_halo.h"

#include "spmx/spmx.h"

#include <string.h>

spmx_vertices spmx_other_vertices(const spmx_vertices *like, int64_t size, const int64_t *bounds) {
    spmx_mesh *mesh = like->mesh;
    spmx_vertices v = {mesh, like->kernels, size, .split = spmx_layout_along(mesh, 0).dim[0]};
    v.split.bounds = v.split.count ? bounds : NULL;
    v.first = spmx_split_bound(mesh, &v.split, size, mesh->rank);
    v.count = spmx_split_bound(mesh, &v.split, size, mesh->rank + 1) - v.first;
    return v;
}

spmx_status spmx_vertex_halo_plan(spmx_vertex_halo *halo, const spmx_vertices *vertices, const int64_t *ids,
                                  int64_t count) {
    spmx_mesh *mesh = vertices->mesh;
    spmx_owners owners = {0};
    spmx_leaves leaves = {0};
    spmx_peer_bytes requests = {0};
    spmx_scratch scratch = {0};
    spmx_status status = SPMX_OK;
    *halo = (spmx_vertex_halo){*vertices, count, ids, .own = spmx_lower_bound(ids, count, vertices->first)};
    SPMX_TRY_DONE(spmx_owners_init(
        &owners, mesh,
        &(spmx_ownership){&vertices->split, vertices->size, 1, .among = spmx_mesh_axes(mesh)}));
    SPMX_TRY_DONE(spmx_leaves_plan(&leaves, &(spmx_bags){count, NULL, ids, SPMX_I64}, &owners,
                                   &(spmx_halo_options){.strategy = SPMX_EXCHANGE_PULL}, vertices->kernels,
                                   &scratch));
    SPMX_TRY_DONE(spmx_sparse_all_to_all(mesh, &leaves.requests, &requests));
    SPMX_TRY_DONE(spmx_roots_plan(&halo->roots, &leaves, &requests, NULL, mesh->rank));
    SPMX_TRY_DONE(spmx_halo_schedule(&halo->schedule, &leaves, &halo->roots, SPMX_HALO_PULLED, mesh->rank));
    SPMX_TRY_DONE(spmx_halo_schedule(&halo->reverse, &leaves, &halo->roots, SPMX_HALO_REVERSE, mesh->rank));
    halo->ghosts = leaves.ghosts;
done:
    spmx_owners_release(&owners);
    spmx_leaves_release(&leaves);
    spmx_peer_bytes_release(&requests);
    spmx_scratch_release(&scratch);
    return status;
}

static int64_t place_of_ghost(const spmx_vertex_halo *halo, int64_t ghost) {
    return ghost < halo->own ? ghost : ghost + halo->count - halo->ghosts;
}

spmx_status spmx_vertex_gather(const spmx_vertex_halo *halo, const int64_t *owned, int64_t *named) {
    const spmx_segments *pulled = &halo->roots.pulled;
    int64_t *served = NULL;
    SPMX_TRY(SPMX_NEW(served, pulled->count + halo->ghosts));
    int64_t *ghosts = served + pulled->count;
    for (int64_t i = 0; i < pulled->count; i++)
        served[i] = owned[pulled->source[i]];
    spmx_transfer transfer = {&halo->schedule.sends, &halo->schedule.receives, served, ghosts,
                              .unit = sizeof *served};
    spmx_status status = spmx_exchange(halo->vertices.mesh, &transfer, 1);
    for (int64_t g = 0; g < halo->ghosts; g++)
        named[place_of_ghost(halo, g)] = ghosts[g];
    for (int64_t i = halo->own; i < halo->own + halo->count - halo->ghosts; i++)
        named[i] = owned[halo->ids[i] - halo->vertices.first];
    spmx_free(served);
    return status;
}

/* Peers that name all of a rank's vertices share one list of them, but each sends numbers of its own. */
spmx_status spmx_vertex_sum(const spmx_vertex_halo *halo, const int64_t *named, int64_t *owned) {
    const spmx_halo_links *links = &halo->roots.links;
    int64_t *arrived = NULL;
    SPMX_TRY(SPMX_NEW(arrived, halo->reverse.receives.end + halo->ghosts));
    int64_t *ghosts = arrived + halo->reverse.receives.end;
    for (int64_t g = 0; g < halo->ghosts; g++)
        ghosts[g] = named ? named[place_of_ghost(halo, g)] : 1;
    spmx_transfer transfer = {&halo->reverse.sends, &halo->reverse.receives, ghosts, arrived,
                              .unit = sizeof *arrived};
    spmx_status status = spmx_exchange(halo->vertices.mesh, &transfer, 1);
    memset(owned, 0, (size_t)halo->vertices.count * sizeof *owned);
    for (int64_t l = 0, next = 0; l < links->count; l++)
        for (int64_t i = 0; i < links->items[l].pulled; i++)
            owned[halo->roots.pulled.source[links->items[l].first_pulled + i]] += arrived[next++];
    for (int64_t i = halo->own; i < halo->own + halo->count - halo->ghosts; i++)
        owned[halo->ids[i] - halo->vertices.first] += named ? named[i] : 1;
    spmx_free(arrived);
    return status;
}

void spmx_vertex_halo_release(spmx_vertex_halo *halo) {
    spmx_roots_release(&halo->roots);
    spmx_schedule_release(&halo->schedule);
    spmx_schedule_release(&halo->reverse);
}
