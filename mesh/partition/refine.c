/* Refinement by label propagation, with the parts as labels. */
#include "mesh/partition/phases.h"

#include <string.h>

/* Only every FULL_ROUND-th round looks at the vertices whose neighbours were all in their own part. */
enum { ROUNDS = 6, FULL_ROUND = 4 };

typedef struct refining {
    const spmx_adjacency *graph;
    int64_t *parts, *halo_parts;
    uint32_t *groups;            /* `halo_parts`, as this rank changes them */
    int64_t (*room)[SPMX_LOADS]; /* by part: what this rank may still add to it */
    int64_t totals[SPMX_LOADS];
    spmx_links links;
    bool *interior; /* by owned vertex */
} refining;

/* Collective. */
static spmx_status survey(refining *r) {
    const spmx_adjacency *graph = r->graph;
    spmx_mesh *mesh = graph->vertices.mesh;
    SPMX_TRY(spmx_vertex_gather(&graph->halo, r->parts, r->halo_parts));
    for (int64_t i = 0; i < graph->halo.count; i++)
        r->groups[i] = (uint32_t)r->halo_parts[i];
    memset(r->room, 0, (size_t)mesh->size * sizeof *r->room);
    for (int k = 0; k < SPMX_LOADS; k++)
        for (int64_t v = 0; v < graph->vertices.count; v++)
            r->room[r->parts[v]][k] += graph->loads[k][v];
    SPMX_TRY(spmx_reduce(mesh, *r->room, mesh->size * SPMX_LOADS, SPMX_REDUCE_SUM));
    for (int k = 0; k < SPMX_LOADS; k++) {
        int64_t most = (int64_t)(spmx_load_tolerance(k) * (double)r->totals[k] / mesh->size);
        for (int part = 0; part < mesh->size; part++)
            r->room[part][k] = spmx_max(most - r->room[part][k], 0) / mesh->size;
    }
    return SPMX_OK;
}

static bool has_room(const refining *r, uint32_t part, int64_t v) {
    for (int k = 0; k < SPMX_LOADS; k++)
        if (r->graph->loads[k][v] > r->room[part][k])
            return false;
    return true;
}

/* All moves of a round go one way, so that neighbours on two ranks do not swap parts. */
static void move(refining *r, int64_t v, bool upward) {
    uint32_t *own = &r->groups[r->graph->halo.own + v], best = *own;
    spmx_links_add(&r->links, r->graph, v, r->groups);
    for (int64_t i = 0; i < r->links.count; i++) {
        uint32_t part = r->links.groups[i];
        if ((part > *own) == upward && r->links.weights[part] > r->links.weights[best] &&
            has_room(r, part, v))
            best = part;
    }
    r->interior[v] = r->links.count == (r->links.weights[*own] > 0);
    spmx_links_clear(&r->links);
    for (int k = 0; k < SPMX_LOADS && best != *own; k++)
        r->room[best][k] -= r->graph->loads[k][v];
    r->parts[v] = *own = best;
}

spmx_status spmx_refine(const spmx_adjacency *graph, int64_t *parts) {
    refining r = {graph, .parts = parts};
    spmx_pool pool = {0};
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(SPMX_POOL_NEW(&pool, r.halo_parts, graph->halo.count));
    SPMX_TRY_DONE(SPMX_POOL_NEW(&pool, r.groups, graph->halo.count));
    SPMX_TRY_DONE(SPMX_POOL_NEW(&pool, r.room, graph->vertices.mesh->size));
    SPMX_TRY_DONE(SPMX_POOL_NEW(&pool, r.interior, graph->vertices.count));
    SPMX_TRY_DONE(spmx_links_init(&r.links, graph->vertices.mesh->size, &pool));
    SPMX_TRY_DONE(spmx_total_loads(graph, r.totals));
    for (int round = 0; round < ROUNDS; round++) {
        SPMX_TRY_DONE(survey(&r));
        for (int64_t v = 0; v < graph->vertices.count; v++)
            if (round % FULL_ROUND == 0 || !r.interior[v])
                move(&r, v, round % 2);
    }
done:
    spmx_pool_release(&pool);
    return status;
}
