/* The embedding engine. The caller's own code runs the dense model; the engine looks up, combines and trains
 * tables that are spread over the ranks of a context.
 *
 * The rules at the top of spmx.h hold here too, and calls on an engine count as calls on its context. Tables
 * and features are numbered from 0, in the order of the options. */
#ifndef SPMX_EMBEDDING_H
#define SPMX_EMBEDDING_H

#include "spmx/spmx.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spmx_embedding spmx_embedding;
typedef struct spmx_embedding_batch_state spmx_embedding_batch_state;

/* Configuration */

/* g is the sum of all gradients that one step has for a row, over all ranks. Other rows are left alone. */
typedef enum spmx_optimizer {
    SPMX_OPTIMIZER_SGD = 0,             /* w -= rate g */
    SPMX_OPTIMIZER_ADAGRAD = 1,         /* a += g^2; w -= rate g / (sqrt(a) + epsilon) */
    SPMX_OPTIMIZER_ROWWISE_ADAGRAD = 2, /* the same, with one a for each row, which takes the mean of g^2 */
    SPMX_OPTIMIZER_LAZY_ADAM = 3        /* as PyTorch's SparseAdam */
} spmx_optimizer;

typedef enum spmx_sharding {
    SPMX_SHARD_AUTO = 0,      /* the planner picks one of the others */
    SPMX_SHARD_ROWS = 1,      /* each rank has a range of rows */
    SPMX_SHARD_COLUMNS = 2,   /* each rank has a range of columns */
    SPMX_SHARD_WHOLE = 3,     /* one rank has it all */
    SPMX_SHARD_REPLICATED = 4 /* every rank has it all */
} spmx_sharding;

/* How a string becomes an id: as in the op hash_bucket, with a bucket for each row. */
typedef enum spmx_hash { SPMX_HASH_XXH3 = 0, SPMX_HASH_FARMHASH = 1 } spmx_hash;

typedef struct spmx_embedding_table {
    size_t struct_size;
    const char *name; /* in messages, files and checkpoints */
    int64_t rows, width;
    /* A source, such as "fill:0" or "users.npy". Default: uniform within 1 / sqrt(width), seeded by the name.
     */
    const char *initializer;
    /* f32, f64, f16 or bf16. Weights, activations, gradients and slots are f64 for f64, and otherwise f32. */
    spmx_dtype dtype;
    spmx_hash hash;

    double learning_rate;
    double epsilon;             /* 0: 1e-10, or 1e-8 for Adam */
    double initial_accumulator; /* for both kinds of Adagrad */
    double beta1, beta2;        /* for Adam; 0: 0.9 and 0.999 */
    spmx_optimizer optimizer;

    spmx_sharding sharding;
    int64_t rank;         /* that holds it, for SPMX_SHARD_WHOLE */
    int64_t expected_ids; /* in one rank's batch, over all its features, for the planner; 0: 1024 */
} spmx_embedding_table;

typedef struct spmx_embedding_options {
    size_t struct_size;
    const spmx_embedding_table *tables;
    const int *feature_tables; /* the table of each feature; NULL: a feature for each table */
    int table_count, feature_count;
    int64_t
        memory_budget;    /* this rank's, in bytes, for tables and slots; 0: its share of the node's memory */
    int queue_length;     /* batches that the engine can hold at once; 0: 4 */
    bool progress_thread; /* does what spmx_embedding_progress does; needs MPI_THREAD_MULTIPLE */
} spmx_embedding_options;

/* Collective. Checks the options and places the tables, which take no memory yet. Only the budget and the
 * thread may differ between ranks. */
SPMX_API spmx_status spmx_embedding_create(spmx_context *context, const spmx_embedding_options *options,
                                           spmx_embedding **engine);
/* Collective, once. Allocates and fills the tables and slots, as all calls that use them need. */
SPMX_API spmx_status spmx_embedding_initialize(spmx_embedding *engine);
/* False for NULL. */
SPMX_API bool spmx_embedding_is_initialized(const spmx_embedding *engine);
/* Collective. Drops the batches that are left. */
SPMX_API void spmx_embedding_destroy(spmx_embedding *engine);

/* What one rank holds of a table. The engine owns this; later releases may add members at the end. */
typedef struct spmx_embedding_shard {
    spmx_sharding sharding; /* never SPMX_SHARD_AUTO */
    int64_t first_row, rows, first_column, columns;
    int64_t bytes; /* with the slots */
} spmx_embedding_shard;

/* SPMX_NOT_FOUND if there is no such table or rank. */
SPMX_API spmx_status spmx_embedding_placement(const spmx_embedding *engine, int table, int rank,
                                              const spmx_embedding_shard **shard);

/* Batches */

/* A sample's rows e with weights w give sum(w e), that over sum(w), or that over sqrt(sum(w^2)). A sample
 * with no ids, or with a zero divisor, gives zeros and trains nothing. */
typedef enum spmx_combiner {
    SPMX_COMBINE_SUM = 0,
    SPMX_COMBINE_MEAN = 1,
    SPMX_COMBINE_SQRTN = 2
} spmx_combiner;

/* What stays the same from batch to batch: a combiner for each feature. It is needed only while a call to
 * enqueue lasts. */
SPMX_API spmx_status spmx_embedding_batch_state_create(const spmx_combiner *combiners, int count,
                                                       spmx_embedding_batch_state **state);
SPMX_API void spmx_embedding_batch_state_destroy(spmx_embedding_batch_state *state);

/* These two structs never change. */
typedef struct spmx_embedding_array {
    spmx_dtype dtype;
    int64_t count;
    const void *values;
} spmx_embedding_array;

typedef struct spmx_embedding_list {
    const spmx_embedding_array *arrays; /* one for each feature */
    int count;
} spmx_embedding_list;

/* Sample indices and weights may be left out: for one feature by an empty array, or for all by an empty list.
 */
typedef struct spmx_embedding_batch {
    size_t struct_size;
    const spmx_embedding_batch_state *state;
    int64_t samples; /* on this rank; may be 0 */
    /* i32 or i64: the sample of each id, in any order. Left out: each sample has one id. */
    spmx_embedding_list sample_indices;
    /* i32, i64 or str. The id -1 and the empty string are padding. */
    spmx_embedding_list embedding_indices;
    /* f32 or f64: one for each id. Left out: all 1. */
    spmx_embedding_list aggregation_weights;
    /* Sample indices are samples + 1 offsets instead, which rise from 0 to the number of ids. */
    bool offsets;
    bool inference; /* no gradients will follow; the same on every rank */
} spmx_embedding_batch;

/* Takes what it needs from the batch, and starts its ids on their way. Every rank enqueues as many batches,
 * but none waits for another. So a bad batch takes its place like any other, and spmx_embedding_receive
 * reports it to all. SPMX_FULL, and nothing is enqueued, if the engine holds `queue_length` batches: it holds
 * each until it is received or, for training, until its gradients are sent. */
SPMX_API spmx_status spmx_embedding_enqueue(spmx_embedding *engine, const spmx_embedding_batch *batch);
/* Lets the ids travel, without waiting. `idle`, unless NULL, tells whether all that were enqueued are
 * through. */
SPMX_API spmx_status spmx_embedding_progress(spmx_embedding *engine, bool *idle);

/* Both are collective, and take an array of [samples, width] for each of the `count` features.
 *
 * Gives the activations of the oldest batch not yet received, from the tables as they are now. If that batch
 * was bad on any rank, it fails and is dropped. */
SPMX_API spmx_status spmx_embedding_receive(spmx_embedding *engine, int64_t samples, void *const *activations,
                                            int count);
/* Trains the tables on the gradients of the oldest training batch that was received and has had none.
 * `learning_rates` has one for each table, the same on every rank; NULL: those of the options. After a
 * failure no table has changed, and the batch still waits. */
SPMX_API spmx_status spmx_embedding_send_gradients(spmx_embedding *engine, int64_t samples,
                                                   const void *const *gradients, int count,
                                                   const double *learning_rates);
/* Collective. Lets that batch go with no gradients, so that it trains nothing. */
SPMX_API spmx_status spmx_embedding_skip_gradients(spmx_embedding *engine);

/* Parameters. All these calls are collective. */

typedef enum spmx_embedding_part {
    SPMX_PART_WEIGHTS = 0,       /* [rows, width], in the table's dtype */
    SPMX_PART_ACCUMULATOR = 1,   /* Adagrad's: [rows, width], or [rows] if row-wise */
    SPMX_PART_FIRST_MOMENT = 2,  /* Adam's: [rows, width] */
    SPMX_PART_SECOND_MOMENT = 3, /* the same */
    SPMX_PART_STEP = 4           /* Adam's count of steps: i64[1] */
} spmx_embedding_part;

/* This struct never changes. */
typedef struct spmx_embedding_range {
    int table;
    spmx_embedding_part part;
    int64_t first_row, rows;
} spmx_embedding_range;

/* Whole rows, whatever the sharding. The ranks name the same table and part, and each its own rows, or none.
 * Where they write the same row, the highest rank wins. */
SPMX_API spmx_status spmx_embedding_read(spmx_embedding *engine, const spmx_embedding_range *range,
                                         void *values);
SPMX_API spmx_status spmx_embedding_write(spmx_embedding *engine, const spmx_embedding_range *range,
                                          const void *values);
/* From a source of the range's shape, such as "users.npy" or "model.safetensors:users.weights". After a
 * failure nothing has changed. */
SPMX_API spmx_status spmx_embedding_import(spmx_embedding *engine, const spmx_embedding_range *range,
                                           const char *source);
/* One range to a .npy file, or any number to a .safetensors file, with keys such as "users.first_moment". */
SPMX_API spmx_status spmx_embedding_export(spmx_embedding *engine, const spmx_embedding_range *ranges,
                                           int count, const char *file);
/* Makes every table and slot part of a checkpoint, under those keys. Batches are no part of it. */
SPMX_API spmx_status spmx_embedding_track(spmx_embedding *engine, spmx_checkpoint *checkpoint);

#ifdef __cplusplus
}
#endif
#endif
