/* What an engine holds, and what its calls share. */
#ifndef SPMX_EMBEDDING_ENGINE_H
#define SPMX_EMBEDDING_ENGINE_H

#include "embedding/pass.h"
#include "embedding/queue.h"
#include "mesh/halo/reverse.h"

enum { SPMX_REVERSED_LISTS = 3 };

/* What one table needs during one call. */
typedef struct spmx_table_work {
    spmx_buffer bags; /* a row for each, where the caller's arrays will not do */
    spmx_reverse reverse;
    spmx_factors weights[SPMX_REVERSED_LISTS]; /* of its ghosts, its local terms and those that arrive */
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
    spmx_pass lookup, training;
};

/* Collective: how a call starts once it has entered the context and checked its arguments, which gave
 * `status`. Refuses an engine that is not initialised, and ranks that differ in the activity or in `digest`.
 */
spmx_status spmx_engine_agree(spmx_embedding *engine, spmx_status status, uint64_t digest);
spmx_status spmx_engine_check_ready(const spmx_embedding *engine);

typedef spmx_status spmx_table_task(spmx_embedding *engine, int table, spmx_thread_memory *space,
                                    const void *argument);
/* Does each table, on one of the threads unless the batch is small, and reports the first that fails. A task
 * that fails is run again, for its message. */
spmx_status spmx_for_each_table(spmx_embedding *engine, const spmx_held_batch *batch, spmx_table_task *task,
                                const void *argument);

/* Gives the part's tensor, if the range lies within it. */
spmx_status spmx_engine_find(const spmx_embedding *engine, const spmx_embedding_range *range,
                             spmx_tensor **tensor);

#endif
