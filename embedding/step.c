#include "embedding/step.h"

enum { FEW_IDS = 1 << 14 }; /* take less time than waking threads for them */

typedef struct table_job {
    spmx_embedding *engine;
    spmx_table_task *task;
    const void *argument;
} table_job;

static void do_table(void *context, int64_t table, int thread) {
    const table_job *job = context;
    job->engine->work[table].status =
        job->task(job->engine, (int)table, &job->engine->spaces[thread], job->argument);
}

spmx_status spmx_for_each_table(spmx_embedding *engine, const spmx_held_batch *batch, spmx_table_task *task,
                                const void *argument) {
    spmx_parallel(batch->ids < FEW_IDS ? 1 : engine->context->options.threads, engine->table_count, do_table,
                  &(table_job){engine, task, argument});
    /* A message stays with its thread, so this one has to meet the failure itself. */
    for (int t = 0; t < engine->table_count; t++)
        if (engine->work[t].status != SPMX_OK)
            SPMX_TRY(spmx_fail_at_table(task(engine, t, engine->spaces, argument), &engine->tables[t]));
    return SPMX_OK;
}

spmx_status spmx_check_arrays(const spmx_embedding *engine, const spmx_held_batch *batch, const char *what,
                              int64_t samples, const void *const *arrays, int count) {
    if (count != engine->feature_count || !arrays)
        return spmx_fail(SPMX_INVALID, "the list of %s has %d entries, not one for each of the %d features",
                         what, arrays ? count : 0, engine->feature_count);
    if (samples != batch->samples)
        return spmx_fail(SPMX_INVALID, "the %s are for %" PRId64 " samples, but the batch has %" PRId64, what,
                         samples, batch->samples);
    for (int f = 0; samples && f < count; f++)
        if (!arrays[f])
            return spmx_fail(SPMX_INVALID, "feature %d: the %s are NULL", f, what);
    return SPMX_OK;
}

spmx_status spmx_fail_at_batch(spmx_status status, const spmx_embedding *engine,
                               const spmx_held_batch *batch) {
    return spmx_fail_at(status, "batch %" PRId64 " on rank %d", batch->number, engine->mesh->rank);
}

spmx_gather spmx_gather_of(const spmx_segments *sums, const void *weights, spmx_dtype real, int64_t width) {
    return (spmx_gather){.start = sums->start,
                         .source = sums->source,
                         .target = sums->target,
                         .weights = weights ? (const char *)weights +
                                                  (size_t)sums->first_weight * spmx_dtype_size(real)
                                            : NULL,
                         .from_stride = width,
                         .to_stride = width,
                         .width = width};
}

typedef struct shared_job {
    spmx_embedding *engine;
    spmx_task *run;
    void *context;
} shared_job;

static void run_and_test(void *context, int64_t task, int thread) {
    const shared_job *job = context;
    job->run(job->context, task, thread);
    if (thread == 0)
        spmx_round_test(&job->engine->round, job->engine->mesh);
}

void spmx_share_out(spmx_embedding *engine, int64_t count, spmx_task *run, void *context) {
    spmx_parallel(engine->context->options.threads, count, run_and_test, &(shared_job){engine, run, context});
}

int64_t spmx_first_sum(const spmx_segments *sums, int64_t task, int64_t tasks) {
    return spmx_segments_cut(
        &(spmx_segments){.count = sums->count, .terms = sums->terms, .start = sums->start}, sums->count, task,
        tasks);
}

typedef struct gather_job {
    void (*kernel)(const spmx_gather *);
    const spmx_segments *sums;
    const spmx_gather *gather;
    int64_t tasks;
} gather_job;

static void gather_some(void *context, int64_t task, int thread) {
    const gather_job *job = context;
    spmx_gather g = *job->gather;
    (void)thread;
    g.first = spmx_first_sum(job->sums, task, job->tasks);
    g.last = spmx_first_sum(job->sums, task + 1, job->tasks);
    job->kernel(&g);
}

void spmx_run_gather(spmx_embedding *engine, const spmx_segments *sums, const spmx_gather *gather,
                     spmx_dtype dtype) {
    gather_job job = {engine->context->kernels->gather[SPMX_REDUCE_SUM][dtype], sums, gather,
                      spmx_segments_tasks(sums, sums->count, gather->width)};
    if (sums->count && gather->width)
        spmx_share_out(engine, job.tasks, gather_some, &job);
}
