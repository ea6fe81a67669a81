/* An undirected graph of fewer than 2^32 vertices, of which each rank has the edges of its own. */
#ifndef SPMX_MESH_PARTITION_ADJACENCY_H
#define SPMX_MESH_PARTITION_ADJACENCY_H

#include "mesh/partition/vertex_halo.h"

/* What parts are balanced by: the entries, rows and columns of the matrix that a vertex stands for. The
 * columns of a square matrix go with its rows, and do not count. */
enum { SPMX_ENTRIES_LOAD, SPMX_ROWS_LOAD, SPMX_COLUMNS_LOAD, SPMX_LOADS };

/* Starts as all zeros. Each edge is listed at both its ends, and none is a loop. */
typedef struct spmx_adjacency {
    spmx_vertices vertices;
    int64_t edges;        /* in the lists of all ranks */
    int64_t *start;       /* [vertices.count + 1] */
    uint32_t *neighbours; /* places in halo.ids, which has all of this rank's vertices and their neighbours */
    uint32_t *weights;    /* by edge; if NULL, each weighs 1, and a neighbour may be listed twice */
    int64_t *loads[SPMX_LOADS]; /* by owned vertex; zeros until the caller sets them */
    spmx_vertex_halo halo;
    spmx_pool pool;
} spmx_adjacency;

typedef struct spmx_edge_sink spmx_edge_sink;

/* Adds `to` to the list of `from`, whichever rank owns that. It may communicate. */
spmx_status spmx_add_edge(spmx_edge_sink *sink, int64_t from, int64_t to, int64_t weight);

/* Collective. `list` is called twice, to count and to fill, and adds the same edges both times. They travel
 * in batches, so nothing but the graph itself is as large as they are. With weights, repeated edges merge. */
spmx_status spmx_adjacency_build(spmx_adjacency *graph, const spmx_vertices *vertices, bool weighted,
                                 spmx_status (*list)(const void *source, spmx_edge_sink *sink),
                                 const void *source);
void spmx_adjacency_release(spmx_adjacency *graph);

static inline int64_t spmx_edge_weight(const spmx_adjacency *graph, int64_t edge) {
    return graph->weights ? graph->weights[edge] : 1;
}

/* For a walk that takes the owned vertices in no order. */
static inline void spmx_prefetch_neighbours(const spmx_adjacency *graph, int64_t v) {
    __builtin_prefetch(graph->neighbours + graph->start[v]);
    __builtin_prefetch(graph->neighbours + (graph->start[v] + graph->start[v + 1]) / 2);
    __builtin_prefetch(graph->neighbours + graph->start[v + 1]);
}

/* The total weight of the edges from some vertices to each of a number of groups. */
typedef struct spmx_links {
    int64_t count;    /* of the groups that have any */
    uint32_t *groups; /* those groups */
    int64_t *weights; /* by group */
} spmx_links;

spmx_status spmx_links_init(spmx_links *links, int64_t groups, spmx_pool *pool);

/* Adds the edges of the owned vertex `v`. `groups` is by place in the halo. */
static inline void spmx_links_add(spmx_links *links, const spmx_adjacency *graph, int64_t v,
                                  const uint32_t *groups) {
    for (int64_t e = graph->start[v]; e < graph->start[v + 1]; e++) {
        uint32_t group = groups[graph->neighbours[e]];
        links->groups[links->count] = group;
        links->count += !links->weights[group];
        links->weights[group] += spmx_edge_weight(graph, e);
    }
}

static inline void spmx_links_clear(spmx_links *links) {
    while (links->count)
        links->weights[links->groups[--links->count]] = 0;
}

/* Collective: the sums of the loads over the whole graph. */
spmx_status spmx_total_loads(const spmx_adjacency *graph, int64_t totals[SPMX_LOADS]);

#endif
