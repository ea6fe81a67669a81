/* A minimum vertex cover of a bipartite graph. */
#ifndef SPMX_MESH_VERTEX_COVER_H
#define SPMX_MESH_VERTEX_COVER_H

#include "core/memory.h"

/* Edge e joins left[e], one of `lefts` vertices, to right[e], one of `rights`. */
typedef struct spmx_bipartite {
    int64_t edges, lefts, rights;
    const uint32_t *left, *right;
} spmx_bipartite;

/* Marks the left vertices of the minimum cover that has the most of them. The cover's right vertices are the
 * neighbours of the other left ones. */
spmx_status spmx_minimum_cover(const spmx_bipartite *graph, spmx_scratch *scratch, bool *chosen);

#endif
