/* A batch that the engine holds: for each table, the routes of its ids. A table's bags are the samples of its
 * first feature, then those of its second, and so on. */
#ifndef SPMX_EMBEDDING_BATCH_H
#define SPMX_EMBEDDING_BATCH_H

#include "embedding/table.h"
#include "mesh/all_to_all.h"
#include "mesh/route.h"

/* What one thread needs for a while. Starts as all zeros. */
typedef struct spmx_thread_memory {
    spmx_scratch scratch;
    spmx_segments by_sample;
    spmx_buffer tile;
} spmx_thread_memory;

/* Checks what a batch has besides its features, and counts its ids. */
spmx_status spmx_batch_check(const spmx_embedding_batch *batch, int feature_count, int64_t *ids);
/* Checks the table's features, all but the range of the ids, and makes their bags from the workspace's
 * scratch. The weights, NULL if all are 1, include the combiners' divisors. */
spmx_status spmx_batch_bags(const spmx_embedding_batch *batch, const spmx_table *table,
                            spmx_thread_memory *space, spmx_bags *bags, void **weights);

typedef struct spmx_leg {
    spmx_route route;
    void *weights; /* in the route's order, or NULL */
    spmx_buffer weight_memory;
} spmx_leg;

/* One table's portion of a batch. Starts as all zeros; its memory only grows. */
typedef struct spmx_table_batch {
    spmx_leg requested;     /* rows come along this, and gradients go back */
    spmx_leg own;           /* rows come along this instead if the table is replicated */
    spmx_manifest everyone; /* where all ranks hold each row, they all get the one request */
    spmx_peer_bytes inbox;
    spmx_service service;
} spmx_table_batch;

/* Local: plans the routes, and describes the delivery of their requests. */
spmx_status spmx_table_batch_plan(spmx_table_batch *portion, const spmx_embedding_batch *batch,
                                  const spmx_table *table, const spmx_context *context,
                                  spmx_thread_memory *space, spmx_transfer *requests);
void spmx_table_batch_release(spmx_table_batch *portion);

/* Which columns of each requested row pass between a rank and one owner. */
typedef enum spmx_columns { SPMX_ALL_COLUMNS, SPMX_OWNERS_COLUMNS } spmx_columns;

typedef struct spmx_slice {
    int64_t first, width;
} spmx_slice;

static inline spmx_slice spmx_slice_for(const spmx_table *table, spmx_columns columns, int owner) {
    const spmx_embedding_shard *shard = &table->shards[owner];
    return columns == SPMX_ALL_COLUMNS ? (spmx_slice){0, table->config.width}
                                       : (spmx_slice){shard->first_column, shard->columns};
}

/* The slices of owners 0 up to this many make up a row. */
static inline int spmx_slice_count(const spmx_table *table, spmx_columns columns, int ranks) {
    return columns == SPMX_OWNERS_COLUMNS && table->sharding == SPMX_SHARD_COLUMNS ? ranks : 1;
}

/* Lays out that traffic, in elements. `lent` is the owner's side, by requester. `borrowed` is the
 * requester's, with the rows in the route's order: whole, or one owner's columns of all of them after
 * another's. Requesters may share a copy of the rows, but each has a place of its own for `gradients`. */
spmx_status spmx_table_batch_traffic(const spmx_table_batch *portion, const spmx_table *table,
                                     const spmx_mesh *mesh, spmx_columns columns, bool gradients,
                                     spmx_manifest *lent, spmx_manifest *borrowed);

typedef struct spmx_held_batch {
    enum { SPMX_BATCH_FREE, SPMX_BATCH_ENQUEUED, SPMX_BATCH_AWAITS_GRADIENTS } state;
    int64_t number, samples, ids;
    bool inference;
    spmx_table_batch *portions; /* by table */
    spmx_transfer *requests;    /* by table */
    spmx_delivery delivery;
    spmx_status status; /* on this rank */
    char message[SPMX_MESSAGE_SIZE];
} spmx_held_batch;

#endif
