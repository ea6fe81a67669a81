/* From a graph to that of its clusters, and from the parts of the clusters back to the vertices. */
#include "core/random.h"
#include "mesh/partition/phases.h"

enum { AHEAD = 6 };

typedef struct contracting {
    const spmx_adjacency *fine;
    spmx_numbering seen;   /* the clusters of all vertices in the halo */
    spmx_segments members; /* for each of those, this rank's vertices in it */
    spmx_links *links;
    double share;
} contracting;

/* Both ends of an edge decide alike. */
static bool is_sampled(uint64_t a, uint64_t b, double share) {
    return (double)(spmx_draw(a ^ b, a + b) >> 11) * 0x1p-53 < share;
}

static spmx_status list_coarse_edges(const void *source, spmx_edge_sink *sink) {
    const contracting *c = source;
    for (int64_t cluster = 0; cluster < c->seen.count; cluster++) {
        for (int64_t m = c->members.start[cluster]; m < c->members.start[cluster + 1]; m++) {
            spmx_prefetch_neighbours(c->fine, c->members.source[spmx_min(m + AHEAD, c->members.terms - 1)]);
            spmx_links_add(c->links, c->fine, c->members.source[m], c->seen.numbers);
        }
        for (int64_t i = 0; i < c->links->count; i++) {
            int64_t from = c->seen.ids[cluster], to = c->seen.ids[c->links->groups[i]];
            if (is_sampled((uint64_t)from, (uint64_t)to, c->share))
                SPMX_TRY(spmx_add_edge(sink, from, to, c->links->weights[c->links->groups[i]]));
        }
        spmx_links_clear(c->links);
    }
    return SPMX_OK;
}

static spmx_status add_up_loads(spmx_contraction *coarse, const spmx_adjacency *fine, spmx_pool *pool) {
    for (int k = 0; k < SPMX_LOADS; k++) {
        int64_t *sums = NULL;
        SPMX_TRY(SPMX_POOL_NEW(pool, sums, coarse->members.count));
        for (int64_t v = 0; v < fine->vertices.count; v++)
            sums[coarse->members.numbers[v]] += fine->loads[k][v];
        SPMX_TRY(spmx_vertex_sum(&coarse->halo, sums, coarse->graph.loads[k]));
    }
    return SPMX_OK;
}

spmx_status spmx_contract(spmx_contraction *coarse, const spmx_adjacency *fine, const int64_t *clusters,
                          const spmx_vertices *vertices, double share) {
    spmx_links links;
    contracting c = {fine, .links = &links, .share = share};
    spmx_scratch scratch = {0};
    spmx_pool pool = {0};
    int64_t *halo_clusters = NULL, count = fine->vertices.count;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(SPMX_POOL_NEW(&pool, halo_clusters, fine->halo.count));
    SPMX_TRY_DONE(spmx_vertex_gather(&fine->halo, clusters, halo_clusters));
    SPMX_TRY_DONE(spmx_number_ids(halo_clusters, fine->halo.count, vertices->size, &scratch, &c.seen));
    SPMX_TRY_DONE(spmx_segments_group(&c.members, c.seen.count, c.seen.numbers + fine->halo.own, count));
    SPMX_TRY_DONE(spmx_links_init(&links, c.seen.count, &pool));
    SPMX_TRY_DONE(spmx_adjacency_build(&coarse->graph, vertices, true, list_coarse_edges, &c));
    SPMX_TRY_DONE(spmx_number_ids(clusters, count, vertices->size, &coarse->scratch, &coarse->members));
    SPMX_TRY_DONE(spmx_vertex_halo_plan(&coarse->halo, vertices, coarse->members.ids, coarse->members.count));
    status = add_up_loads(coarse, fine, &pool);
done:
    spmx_segments_release(&c.members);
    spmx_scratch_release(&scratch);
    spmx_pool_release(&pool);
    return status;
}

spmx_status spmx_project(const spmx_contraction *coarse, const int64_t *coarse_parts, int64_t *parts,
                         int64_t count) {
    int64_t *named = NULL;
    SPMX_TRY(SPMX_NEW(named, coarse->members.count));
    spmx_status status = spmx_vertex_gather(&coarse->halo, coarse_parts, named);
    for (int64_t v = 0; v < count; v++)
        parts[v] = named[coarse->members.numbers[v]];
    spmx_free(named);
    return status;
}

void spmx_contraction_release(spmx_contraction *coarse) {
    spmx_adjacency_release(&coarse->graph);
    spmx_vertex_halo_release(&coarse->halo);
    spmx_scratch_release(&coarse->scratch);
}
