/* From the parts of a graph to orders: part after part, and within each in an order that suits the cache. */
#ifndef SPMX_MESH_PARTITION_NUMBERING_H
#define SPMX_MESH_PARTITION_NUMBERING_H

#include "mesh/order.h"
#include "mesh/partition/adjacency.h"

/* Collective. The first `rows` vertices get of[0], and the rest of[1]; if there are no others, that is the
 * same order. The caller releases both, after a failure too. */
spmx_status spmx_number_parts(const spmx_adjacency *graph, const int64_t *parts, int64_t rows,
                              spmx_ordering *ordering);

#endif
