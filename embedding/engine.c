/* An engine from its creation to its end. */
#include "embedding/engine.h"

#include "core/parallel.h"
#include "embedding/placement.h"

#include <string.h>
#include <xxhash.h>

enum { USUAL_QUEUE = 4, LONGEST_QUEUE = 1024 };
enum { FEW_IDS = 1 << 14 }; /* take less time than waking threads for them */

static spmx_status configure_tables(spmx_embedding *engine, const spmx_embedding_options *options) {
    if (!options->tables || options->table_count < 1)
        return spmx_fail(SPMX_INVALID, "an engine needs at least one table");
    SPMX_TRY(SPMX_POOL_NEW(&engine->pool, engine->tables, options->table_count));
    SPMX_TRY(SPMX_POOL_NEW(&engine->pool, engine->work, options->table_count));
    size_t size = options->tables->struct_size;
    for (int t = 0; t < options->table_count; t++) {
        const void *given = (const char *)options->tables + (size_t)t * size;
        if (size % _Alignof(spmx_embedding_table) || *(const size_t *)given != size)
            return spmx_fail(SPMX_INVALID, "set struct_size to the size of the struct in every table");
        SPMX_TRY(spmx_table_configure(&engine->tables[t], given, engine->mesh->size, &engine->pool));
        for (int other = 0; other < t; other++)
            if (strcmp(engine->tables[other].config.name, engine->tables[t].config.name) == 0)
                return spmx_fail(SPMX_INVALID, "two tables are named %s", engine->tables[t].config.name);
    }
    engine->table_count = options->table_count;
    return SPMX_OK;
}

static spmx_status configure_features(spmx_embedding *engine, const spmx_embedding_options *options) {
    engine->feature_count =
        options->feature_tables || options->feature_count ? options->feature_count : engine->table_count;
    if (engine->feature_count < 1)
        return spmx_fail(SPMX_INVALID, "an engine needs at least one feature");
    if (!options->feature_tables && engine->feature_count != engine->table_count)
        return spmx_fail(SPMX_INVALID, "%d features of %d tables need feature_tables", engine->feature_count,
                         engine->table_count);
    for (int f = 0; f < engine->feature_count; f++) {
        int t = options->feature_tables ? options->feature_tables[f] : f;
        if (t < 0 || t >= engine->table_count)
            return spmx_fail(SPMX_INVALID, "feature %d: there is no table %d", f, t);
        spmx_table *table = &engine->tables[t];
        SPMX_TRY(SPMX_POOL_EXTEND(&engine->pool, table->features, table->feature_count));
        table->features[table->feature_count++] = f;
    }
    return SPMX_OK;
}

static spmx_status configure(spmx_embedding *engine, spmx_embedding_options *options) {
    options->queue_length = options->queue_length ? options->queue_length : USUAL_QUEUE;
    if (options->queue_length < 1 || options->queue_length > LONGEST_QUEUE)
        return spmx_fail(SPMX_INVALID, "a queue holds 1 to %d batches, not %d", LONGEST_QUEUE,
                         options->queue_length);
    if (options->memory_budget < 0)
        return spmx_fail(SPMX_INVALID, "the memory budget cannot be %" PRId64, options->memory_budget);
    if (options->progress_thread && !engine->context->concurrent)
        return spmx_fail(SPMX_UNSUPPORTED,
                         "a progress thread needs MPI to be started with MPI_THREAD_MULTIPLE");
    SPMX_TRY(configure_tables(engine, options));
    SPMX_TRY(configure_features(engine, options));
    uint64_t digest = (uint64_t)options->queue_length;
    for (const spmx_table *table = engine->tables; table < engine->tables + engine->table_count; table++)
        digest = XXH3_64bits_withSeed(table->features, (size_t)table->feature_count * sizeof(int),
                                      spmx_table_hash(table, digest));
    return spmx_check_same(engine->mesh, digest, "the engine's configuration");
}

static spmx_status set_up(spmx_embedding *engine, const spmx_embedding_options *given) {
    spmx_mesh *mesh = engine->mesh;
    spmx_embedding_options options = {0};
    int64_t share = 0, *budgets = NULL;
    SPMX_TRY(spmx_read_options(&options, sizeof options, given));
    SPMX_TRY(configure(engine, &options));
    SPMX_TRY(spmx_context_fix_mesh(engine->context, NULL));
    SPMX_TRY(SPMX_POOL_NEW(&engine->pool, engine->spaces, engine->context->options.threads));
    SPMX_TRY(SPMX_POOL_NEW(&engine->pool, budgets, mesh->size));
    SPMX_TRY(spmx_memory_share(mesh, &share));
    SPMX_TRY(spmx_gather_all(mesh, options.memory_budget ? &options.memory_budget : &share, budgets,
                             sizeof share));
    SPMX_TRY(spmx_place_tables(engine->tables, engine->table_count, budgets, mesh->size));
    SPMX_TRY(spmx_plan_lookup(&engine->lookup, engine->context, engine->tables, engine->table_count));
    SPMX_TRY(spmx_plan_training(&engine->training, engine->context, engine->tables, engine->table_count));
    return spmx_queue_open(&engine->queue, mesh, options.queue_length, engine->table_count,
                           options.progress_thread, &engine->pool);
}

static void release(spmx_embedding *engine) {
    spmx_queue_close(&engine->queue);
    for (int t = 0; t < engine->table_count; t++) {
        spmx_table_work *work = &engine->work[t];
        spmx_table_empty(&engine->tables[t]);
        spmx_buffer_release(&work->bags);
        spmx_reverse_release(&work->reverse);
        for (int i = 0; i < SPMX_REVERSED_LISTS; i++)
            spmx_buffer_release(&work->weights[i].memory);
    }
    for (int thread = 0; engine->spaces && thread < engine->context->options.threads; thread++) {
        spmx_scratch_release(&engine->spaces[thread].scratch);
        spmx_segments_release(&engine->spaces[thread].by_sample);
    }
    spmx_pass_release(&engine->lookup);
    spmx_pass_release(&engine->training);
    spmx_pool_release(&engine->pool);
    spmx_free(engine);
}

spmx_status spmx_embedding_create(spmx_context *context, const spmx_embedding_options *options,
                                  spmx_embedding **engine) {
    SPMX_CLEAR(engine);
    SPMX_REQUIRE(context);
    SPMX_TRY(spmx_context_enter(context->mesh, "creating an embedding engine"));
    SPMX_REQUIRE_ON(context->mesh, engine);
    spmx_status status = SPMX_NEW(*engine, 1);
    if (status == SPMX_OK) {
        (*engine)->context = context;
        (*engine)->mesh = context->mesh;
        status = set_up(*engine, options);
    }
    status = spmx_conclude(context->mesh, status);
    if (status != SPMX_OK && *engine) {
        release(*engine);
        *engine = NULL;
    }
    return status;
}

void spmx_embedding_destroy(spmx_embedding *engine) {
    if (!engine)
        return;
    engine->mesh->activity = "destroying an embedding engine";
    spmx_queue_drain(&engine->queue, engine->mesh);
    release(engine);
}

static spmx_status agree_on_call(spmx_mesh *mesh, uint64_t digest) {
    return spmx_check_same(mesh, XXH3_64bits_withSeed(mesh->activity, strlen(mesh->activity), digest),
                           "the call on the engine, or an argument that all must share,");
}

static spmx_status fill_tables(spmx_embedding *engine) {
    double bytes = 0;
    SPMX_TRY(agree_on_call(engine->mesh, 0));
    for (int t = 0; t < engine->table_count; t++)
        bytes += (double)engine->tables[t].shards[engine->mesh->rank].bytes;
    SPMX_TRY(spmx_check_memory(engine->mesh, bytes));
    for (int t = 0; t < engine->table_count; t++)
        SPMX_TRY(spmx_table_fill(&engine->tables[t], engine->context));
    return SPMX_OK;
}

spmx_status spmx_embedding_initialize(spmx_embedding *engine) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_enter(engine->mesh, "initialising embedding tables"));
    if (engine->initialized)
        return spmx_conclude(engine->mesh, spmx_fail(SPMX_INVALID, "the engine is initialised already"));
    spmx_status status = spmx_conclude(engine->mesh, fill_tables(engine));
    engine->initialized = status == SPMX_OK;
    for (int t = 0; !engine->initialized && t < engine->table_count; t++)
        spmx_table_empty(&engine->tables[t]);
    return status;
}

bool spmx_embedding_is_initialized(const spmx_embedding *engine) {
    return engine && engine->initialized;
}

spmx_status spmx_embedding_placement(const spmx_embedding *engine, int table, int rank,
                                     const spmx_embedding_shard **shard) {
    SPMX_CLEAR(shard);
    SPMX_REQUIRE(engine);
    SPMX_REQUIRE(shard);
    if (table < 0 || table >= engine->table_count)
        return spmx_fail(SPMX_NOT_FOUND, "there is no table %d", table);
    if (rank < 0 || rank >= engine->mesh->size)
        return spmx_fail(SPMX_NOT_FOUND, "there is no rank %d", rank);
    *shard = &engine->tables[table].shards[rank];
    return SPMX_OK;
}

spmx_status spmx_engine_check_ready(const spmx_embedding *engine) {
    return engine->initialized
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID,
                           "the engine is not initialised: call spmx_embedding_initialize first");
}

spmx_status spmx_engine_agree(spmx_embedding *engine, spmx_status status, uint64_t digest) {
    SPMX_TRY(spmx_engine_check_ready(engine));
    SPMX_TRY(status);
    return agree_on_call(engine->mesh, digest);
}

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
    /* Error messages are thread-local, so this thread repeats a failed task to get its message. */
    for (int t = 0; t < engine->table_count; t++)
        if (engine->work[t].status != SPMX_OK)
            SPMX_TRY(spmx_fail_at_table(task(engine, t, engine->spaces, argument), &engine->tables[t]));
    return SPMX_OK;
}
