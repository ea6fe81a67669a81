/* A batch that the engine holds: for each table, the halo plan of its ids. A table's bags are the samples of
 * its first feature, then those of its second, and so on. */
#ifndef SPMX_EMBEDDING_BATCH_H
#define SPMX_EMBEDDING_BATCH_H

#include "embedding/table.h"
#include "mesh/halo/halo.h"

/* What one thread needs for a while. Starts as all zeros. */
typedef struct spmx_thread_memory {
    spmx_scratch scratch;
    spmx_segments by_sample;
} spmx_thread_memory;

/* Weights or divisors, of the table's spmx_table_real. Starts as all zeros; its memory only grows. */
typedef struct spmx_factors {
    void *values; /* NULL if all are 1 */
    spmx_buffer memory;
} spmx_factors;

/* Checks what a batch has besides its features, and counts its ids. */
spmx_status spmx_batch_check(const spmx_embedding_batch *batch, int feature_count, int64_t *ids);
/* Checks the table's features, all but the range of the ids. Makes their bags and their weights, which are
 * NULL if all are 1, from the thread's scratch, and finds the combiners' divisors. */
spmx_status spmx_batch_bags(const spmx_embedding_batch *batch, const spmx_table *table,
                            spmx_thread_memory *space, spmx_bags *bags, void **weights,
                            spmx_factors *divisors);

typedef struct spmx_weighted_leaves {
    spmx_leaves leaves;
    spmx_factors weights; /* in the order of the leaves' terms */
} spmx_weighted_leaves;

/* One table's part of a batch. Starts as all zeros; its memory only grows. */
typedef struct spmx_table_batch {
    spmx_weighted_leaves asked; /* of the owners: rows come along these, and gradients go back */
    spmx_weighted_leaves own;   /* rows come along these instead if the table is replicated */
    spmx_factors divisors;      /* by bag */
    spmx_manifest weights_out;
    spmx_peer_bytes requests_in, weights_in;
    spmx_roots roots;
    spmx_factors pushed_weights;
} spmx_table_batch;

/* A table's requests, and the weights of the rows that are to be pushed. */
enum { SPMX_TRANSFERS_PER_TABLE = 2 };

/* Local: plans the leaves, and describes the transfers for the sparse all-to-all. */
spmx_status spmx_table_batch_plan(spmx_table_batch *part, const spmx_embedding_batch *batch,
                                  const spmx_table *table, const spmx_kernels *kernels,
                                  spmx_thread_memory *space, spmx_transfer *transfers);
/* Local, once those have arrived: plans the roots. */
spmx_status spmx_table_batch_accept(spmx_table_batch *part, const spmx_table *table, int rank);
void spmx_table_batch_release(spmx_table_batch *part);

/* Sets `to` to `count` of the weights, as spmx_take_weights does; or to all 1 if `weights` is NULL. */
spmx_status spmx_factors_take(spmx_factors *to, const void *weights, spmx_dtype dtype, const int64_t *places,
                              int64_t count);

/* What has become of a batch's requests. All ranks come to the same end. */
typedef enum spmx_delivery {
    SPMX_UNDER_WAY,
    SPMX_DELIVERED,
    SPMX_CANCELLED, /* some rank has failed */
    SPMX_DISPUTED   /* the batch is for inference on some ranks only */
} spmx_delivery;

typedef struct spmx_held_batch {
    enum { SPMX_BATCH_FREE, SPMX_BATCH_ENQUEUED, SPMX_BATCH_AWAITS_GRADIENTS } state;
    int64_t number, samples, ids;
    bool inference;
    spmx_table_batch *tables;
    spmx_transfer *requests; /* [tables][SPMX_TRANSFERS_PER_TABLE] */
    spmx_delivery delivery;
    spmx_status status; /* on this rank */
    char message[SPMX_MESSAGE_SIZE];
} spmx_held_batch;

/* Checks the caller's arrays of activations or gradients against the batch that they are for. */
spmx_status spmx_batch_check_arrays(const spmx_held_batch *batch, int feature_count, const char *what,
                                    int64_t samples, const void *const *arrays, int count);
/* Puts the batch and the rank before the message of a failure. */
spmx_status spmx_fail_at_batch(spmx_status status, const spmx_held_batch *batch, int rank);

#endif
