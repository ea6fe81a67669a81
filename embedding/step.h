/* What enqueueing, receiving and sending gradients share. */
#ifndef SPMX_EMBEDDING_STEP_H
#define SPMX_EMBEDDING_STEP_H

#include "core/parallel.h"
#include "embedding/engine.h"

typedef spmx_status spmx_table_task(spmx_embedding *engine, int table, spmx_thread_memory *space,
                                    const void *argument);
/* Does each table, on one of the threads unless the batch is small, and reports the first that fails. A task
 * must bear repeating. */
spmx_status spmx_for_each_table(spmx_embedding *engine, const spmx_held_batch *batch, spmx_table_task *task,
                                const void *argument);

/* Checks the caller's arrays of activations or gradients against the batch that they are for. */
spmx_status spmx_check_arrays(const spmx_embedding *engine, const spmx_held_batch *batch, const char *what,
                              int64_t samples, const void *const *arrays, int count);
/* Puts the batch and this rank before the message of a failure. */
spmx_status spmx_fail_at_batch(spmx_status status, const spmx_embedding *engine,
                               const spmx_held_batch *batch);

/* A gather that lacks its `from` and its `to`. `weights` are the route's, or NULL. */
spmx_gather spmx_gather_of(const spmx_segments *sums, const void *weights, spmx_dtype real, int64_t width);
/* Runs tasks on the threads, and keeps the engine's round moving between them. */
void spmx_share_out(spmx_embedding *engine, int64_t count, spmx_task *run, void *context);
/* Which of the sums one of `tasks` starts at. */
int64_t spmx_first_sum(const spmx_segments *sums, int64_t task, int64_t tasks);
/* Runs it for all the sums, of rows that are stored as `dtype`. */
void spmx_run_gather(spmx_embedding *engine, const spmx_segments *sums, const spmx_gather *gather,
                     spmx_dtype dtype);

#endif
