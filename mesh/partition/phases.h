/* The phases of the multilevel partitioner. Arrays of clusters and of parts are by owned vertex. */
#ifndef SPMX_MESH_PARTITION_PHASES_H
#define SPMX_MESH_PARTITION_PHASES_H

#include "mesh/partition/adjacency.h"

/* How far above the mean a part's load may be. */
static inline double spmx_load_tolerance(int load) {
    return load == SPMX_ENTRIES_LOAD ? 1.12 : 1.15;
}

/* Collective: groups neighbours into clusters that are small against a part, and numbers those from 0. */
spmx_status spmx_cluster(const spmx_adjacency *graph, int64_t *clusters, int64_t *cluster_count);

/* A graph with a vertex for each cluster of another. Starts as all zeros. */
typedef struct spmx_contraction {
    spmx_adjacency graph;
    spmx_numbering members; /* the clusters of this rank's vertices in the finer graph */
    spmx_vertex_halo halo;  /* of those */
    spmx_scratch scratch;
} spmx_contraction;

/* Collective. Keeps a random `share` of the edges. */
spmx_status spmx_contract(spmx_contraction *coarse, const spmx_adjacency *fine, const int64_t *clusters,
                          const spmx_vertices *vertices, double share);
/* Collective: gives each vertex of the finer graph the part of its cluster. */
spmx_status spmx_project(const spmx_contraction *coarse, const int64_t *coarse_parts, int64_t *parts,
                         int64_t count);
void spmx_contraction_release(spmx_contraction *coarse);

/* Local: cuts a weighted graph, all of which this rank owns, into as many parts as there are ranks. */
spmx_status spmx_partition_whole(const spmx_adjacency *graph, int64_t *parts);

/* Collective: moves vertices to the part of most of their neighbours, while that has room. */
spmx_status spmx_refine(const spmx_adjacency *graph, int64_t *parts);

/* Local, for a graph that has no edges between ranks: lists this rank's vertices, counted from its first,
 * so that neighbours are close to one another. */
spmx_status spmx_list_by_locality(const spmx_adjacency *graph, uint32_t *sequence);

#endif
