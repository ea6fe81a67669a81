/* Clustering by size-constrained label propagation (Meyerhenke, Sanders and Schulz, 2017). A label is the
 * number of a vertex, whose owner keeps the cluster's mass. In each round some vertices take the label that
 * most of their neighbours have, if that cluster has room. */
#include "core/random.h"
#include "mesh/partition/phases.h"

enum {
    ROUNDS = 6,
    CLUSTERS_IN_A_PART = 64, /* at least, so that parts can be balanced */
    FEWEST_CLUSTERS = 1024,
    WHOLE_MASS = 1 << 30 /* of each load, over the whole graph */
};

typedef struct clustering {
    const spmx_adjacency *graph;
    int64_t limit;            /* of a cluster's mass */
    int64_t *labels, *masses; /* by owned vertex, as are the next three */
    int64_t *favourites;      /* the best label that the vertex has seen, whether it had room or not */
    int64_t *cluster_masses, *askers; /* of the cluster with that vertex's label; and the ranks that see it */
    int64_t *halo_labels;             /* by place in the graph's halo */
    spmx_links links;
    spmx_pool pool;
    /* Made anew by survey(). */
    spmx_numbering seen;   /* of `halo_labels` */
    spmx_vertex_halo halo; /* of those labels */
    int64_t *shares;       /* one number for each of them */
    spmx_scratch scratch;
} clustering;

static spmx_status begin(clustering *c) {
    const spmx_adjacency *graph = c->graph;
    int64_t totals[SPMX_LOADS], count = graph->vertices.count;
    int64_t **arrays[] = {&c->masses, &c->favourites, &c->cluster_masses, &c->askers};
    for (size_t a = 0; a < sizeof arrays / sizeof *arrays; a++)
        SPMX_TRY(SPMX_POOL_NEW(&c->pool, *arrays[a], count));
    SPMX_TRY(SPMX_POOL_NEW(&c->pool, c->halo_labels, graph->halo.count));
    SPMX_TRY(SPMX_POOL_NEW(&c->pool, c->shares, graph->halo.count));
    SPMX_TRY(spmx_links_init(&c->links, graph->halo.count, &c->pool));
    SPMX_TRY(spmx_total_loads(graph, totals));
    for (int k = 0; k < SPMX_LOADS; k++)
        for (int64_t v = 0; v < count && totals[k]; v++)
            c->masses[v] += (int64_t)((double)graph->loads[k][v] / (double)totals[k] * WHOLE_MASS);
    for (int64_t v = 0; v < count; v++) {
        c->masses[v]++;
        c->labels[v] = graph->vertices.first + v;
        c->favourites[v] = graph->vertices.size;
    }
    c->limit = (2 * (int64_t)WHOLE_MASS + graph->vertices.size) /
               spmx_max((int64_t)CLUSTERS_IN_A_PART * graph->vertices.mesh->size, FEWEST_CLUSTERS);
    return SPMX_OK;
}

/* Collective: learns the neighbours' labels, and tells the owners of the labels what their clusters weigh. */
static spmx_status survey(clustering *c) {
    const spmx_adjacency *graph = c->graph;
    spmx_vertex_halo_release(&c->halo);
    c->scratch.used = 0;
    SPMX_TRY(spmx_vertex_gather(&graph->halo, c->labels, c->halo_labels));
    SPMX_TRY(spmx_number_ids(c->halo_labels, graph->halo.count, graph->vertices.size, &c->scratch, &c->seen));
    SPMX_TRY(spmx_vertex_halo_plan(&c->halo, &graph->vertices, c->seen.ids, c->seen.count));
    for (int64_t i = 0; i < c->seen.count; i++)
        c->shares[i] = 0;
    for (int64_t v = 0; v < graph->vertices.count; v++)
        c->shares[c->seen.numbers[graph->halo.own + v]] += c->masses[v];
    return spmx_vertex_sum(&c->halo, c->shares, c->cluster_masses);
}

/* Collective: sets `shares` to the mass that this rank may add to each cluster. */
static spmx_status share_room(clustering *c) {
    SPMX_TRY(spmx_vertex_sum(&c->halo, NULL, c->askers));
    for (int64_t v = 0; v < c->graph->vertices.count; v++)
        c->cluster_masses[v] = (c->limit - c->cluster_masses[v]) / spmx_max(c->askers[v], 1);
    return spmx_vertex_gather(&c->halo, c->cluster_masses, c->shares);
}

/* Ties go by a hash of the label, which all ranks rate alike. */
static uint64_t rate(const clustering *c, uint32_t group) {
    return (uint64_t)c->links.weights[group] << 16 | spmx_draw(0, (uint64_t)c->seen.ids[group]) >> 48;
}

static void join_neighbours(clustering *c, int64_t v) {
    uint32_t *own = &c->seen.numbers[c->graph->halo.own + v], best = *own;
    spmx_links_add(&c->links, c->graph, v, c->seen.numbers);
    uint64_t best_rating = rate(c, best), favourite_rating = 0;
    for (int64_t i = 0; i < c->links.count; i++) {
        uint32_t group = c->links.groups[i];
        if ((uint64_t)c->links.weights[group] <
            (best_rating < favourite_rating ? best_rating : favourite_rating) >> 16)
            continue;
        uint64_t rating = rate(c, group);
        if (rating > favourite_rating) {
            favourite_rating = rating;
            c->favourites[v] = c->seen.ids[group];
        }
        if (rating > best_rating && c->masses[v] <= c->shares[group]) {
            best_rating = rating;
            best = group;
        }
    }
    spmx_links_clear(&c->links);
    c->shares[*own] += c->masses[v];
    c->shares[best] -= c->masses[v];
    c->labels[v] = c->seen.ids[ *own = best];
}

/* Vertices with no edges, and those whose neighbours' clusters are full, would never shrink. Those that are
 * alone under their own label join others of this rank that have the same favourite. */
static spmx_status group_loners(clustering *c) {
    const spmx_vertices *vertices = &c->graph->vertices;
    spmx_pair *loners = NULL;
    int64_t count = 0;
    SPMX_TRY(SPMX_TAKE(&c->scratch, loners, vertices->count));
    for (int64_t v = 0; v < vertices->count; v++)
        if (c->labels[v] == vertices->first + v && c->cluster_masses[v] == c->masses[v])
            loners[count++] = (spmx_pair){(uint64_t)c->favourites[v], v};
    SPMX_TRY(spmx_sort_pairs(loners, count, &c->scratch));
    for (int64_t i = 1, leader = 0; i < count; i++) {
        int64_t v = loners[i].value, *mass = &c->cluster_masses[loners[leader].value];
        if (loners[i].key != loners[leader].key || *mass + c->masses[v] > c->limit) {
            leader = i;
            continue;
        }
        *mass += c->masses[v];
        c->labels[v] = c->labels[loners[leader].value];
    }
    return SPMX_OK;
}

/* Collective: replaces the labels by consecutive numbers. */
static spmx_status number_clusters(clustering *c, int64_t *cluster_count) {
    const spmx_adjacency *graph = c->graph;
    int64_t used = 0, next = 0;
    SPMX_TRY(survey(c));
    for (int64_t v = 0; v < graph->vertices.count; v++)
        used += c->cluster_masses[v] > 0;
    SPMX_TRY(spmx_prefix_sum(graph->vertices.mesh, used, &next, cluster_count));
    for (int64_t v = 0; v < graph->vertices.count; v++)
        c->askers[v] = c->cluster_masses[v] ? next++ : -1;
    SPMX_TRY(spmx_vertex_gather(&c->halo, c->askers, c->shares));
    for (int64_t v = 0; v < graph->vertices.count; v++)
        c->labels[v] = c->shares[c->seen.numbers[graph->halo.own + v]];
    return SPMX_OK;
}

spmx_status spmx_cluster(const spmx_adjacency *graph, int64_t *clusters, int64_t *cluster_count) {
    clustering c = {.graph = graph, .labels = clusters};
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(begin(&c));
    /* Only half the vertices move in a round, or neighbours on two ranks would swap labels for ever. */
    for (int round = 0; round < ROUNDS; round++) {
        SPMX_TRY_DONE(survey(&c));
        SPMX_TRY_DONE(share_room(&c));
        for (int64_t v = 0; v < graph->vertices.count; v++)
            if ((spmx_draw((uint64_t)round / 2, (uint64_t)(graph->vertices.first + v)) + (uint64_t)round) & 1)
                join_neighbours(&c, v);
    }
    SPMX_TRY_DONE(survey(&c));
    SPMX_TRY_DONE(group_loners(&c));
    status = number_clusters(&c, cluster_count);
done:
    spmx_vertex_halo_release(&c.halo);
    spmx_scratch_release(&c.scratch);
    spmx_pool_release(&c.pool);
    return status;
}
