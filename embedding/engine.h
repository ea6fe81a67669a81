/* What an engine holds, and what its calls share. */
#ifndef SPMX_EMBEDDING_ENGINE_H
#define SPMX_EMBEDDING_ENGINE_H

#include "embedding/queue.h"

/* The sums of one gather-reduce, each term with its weight. */
typedef struct spmx_weighted_segments {
    spmx_segments sums;
    void *weights; /* or NULL */
    spmx_buffer weight_memory;
} spmx_weighted_segments;

/* What one table needs during one call. Rows go from `lent` to `borrowed`, and gradients the other way. */
typedef struct spmx_table_work {
    spmx_manifest lent, borrowed;
    spmx_buffer held_memory, borrowed_memory; /* the first has the rows of `lent`, after any of the bags */
    char *bags;                               /* a row for each: the caller's own array, where that will do */
    spmx_weighted_segments outgoing;          /* from the bags' gradients to those of the borrowed rows */
    spmx_weighted_segments incoming;          /* from the bags' and the lent rows' gradients to the table's */
    spmx_status status;
} spmx_table_work;

struct spmx_embedding {
    spmx_context *context;
    spmx_mesh *mesh; /* the context's */
    spmx_pool pool;
    int table_count, feature_count;
    spmx_table *tables;
    bool initialized;
    spmx_queue queue;
    spmx_thread_memory *spaces; /* by thread */
    spmx_table_work *work;      /* by table */
    spmx_transfer *transfers;   /* by table */
    spmx_round round;
};

/* Collective: how a call starts once it has entered the context and checked its arguments, which gave
 * `status`. Refuses an engine that is not initialised, and ranks that differ in the activity or in `digest`.
 */
spmx_status spmx_engine_agree(spmx_embedding *engine, spmx_status status, uint64_t digest);
spmx_status spmx_engine_check_ready(const spmx_embedding *engine);
/* Gives the part's tensor, if the range lies within it. */
spmx_status spmx_engine_find(const spmx_embedding *engine, const spmx_embedding_range *range,
                             spmx_tensor **tensor);

#endif
