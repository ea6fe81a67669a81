/* Orders for the rows and columns of a sparse matrix, and what a product costs in an order. */
#ifndef SPMX_MESH_PARTITION_PARTITION_H
#define SPMX_MESH_PARTITION_PARTITION_H

#include "kernels/kernels.h"
#include "mesh/order.h"

/* A graph with at most this many edges and vertices goes to one rank whole. A larger one is contracted first.
 */
enum { SPMX_WHOLE_GRAPH = 1 << 20 };

/* Collective. Sets of[0] and of[1] to new references; with `symmetric`, for a square matrix, to one order.
 * The matrix has entries, and fewer than 2^32 rows and columns together. `whole_graph` is SPMX_WHOLE_GRAPH,
 * except in tests. The same matrix, layout and number of ranks always give the same orders. */
spmx_status spmx_order_matrix(const spmx_tensor *matrix, bool symmetric, int64_t whole_graph,
                              const spmx_kernels *kernels, spmx_ordering *ordering);

/* Of one product with a dense matrix, over all ranks. */
typedef struct spmx_product_cost {
    int64_t entries, most_entries; /* in all, and on one rank */
    int64_t ghost_rows;            /* if each rank has its share of the rows, and pulls what they name */
    int64_t misses;                /* rows that a simulated cache has neither kept nor prefetched */
} spmx_product_cost;

/* Collective. A row of the dense matrix has `row_bytes`. */
spmx_status spmx_measure_product(const spmx_tensor *matrix, int64_t row_bytes, spmx_product_cost *cost);

#endif
