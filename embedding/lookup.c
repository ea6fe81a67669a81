/* Batches in, activations out. */
#include "embedding/step.h"

#include <string.h>

typedef struct enqueueing {
    spmx_embedding_batch given;
    spmx_held_batch *batch;
} enqueueing;

static spmx_status plan_table_batch(spmx_embedding *engine, int t, spmx_thread_memory *space,
                                    const void *argument) {
    const enqueueing *e = argument;
    return spmx_table_batch_plan(&e->batch->portions[t], &e->given, &engine->tables[t], engine->context,
                                 space, &e->batch->requests[t]);
}

static spmx_status take_batch(spmx_embedding *engine, const spmx_embedding_batch *given,
                              spmx_held_batch *batch) {
    enqueueing e = {.batch = batch};
    SPMX_TRY(spmx_read_options(&e.given, sizeof e.given, given));
    SPMX_TRY(spmx_batch_check(&e.given, engine->feature_count, &batch->ids));
    batch->samples = e.given.samples;
    batch->inference = e.given.inference;
    return spmx_for_each_table(engine, batch, plan_table_batch, &e);
}

spmx_status spmx_embedding_enqueue(spmx_embedding *engine, const spmx_embedding_batch *batch) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_check_thread(engine->context));
    SPMX_TRY(spmx_engine_check_ready(engine));
    spmx_held_batch *held = spmx_queue_find(&engine->queue, SPMX_BATCH_FREE);
    if (!held)
        return spmx_fail(SPMX_FULL,
                         "the queue is full, with %d batches that wait to be received or for their gradients",
                         engine->queue.length);
    spmx_batch_note(held, take_batch(engine, batch, held));
    spmx_queue_add(&engine->queue, held);
    return SPMX_OK;
}

spmx_status spmx_embedding_progress(spmx_embedding *engine, bool *idle) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_check_thread(engine->context));
    bool through = spmx_queue_advance(&engine->queue);
    if (idle)
        *idle = through;
    return SPMX_OK;
}

typedef struct receiving {
    spmx_held_batch *batch;
    void *const *activations;
} receiving;

static int64_t row_bytes(const spmx_table *table) {
    return table->config.width * (int64_t)spmx_dtype_size(spmx_table_real(table));
}

/* Lays out the table's transfer, and packs the rows that others have asked for. */
static spmx_status lend_rows(spmx_embedding *engine, int t, spmx_thread_memory *space, const void *argument) {
    const receiving *r = argument;
    const spmx_table *table = &engine->tables[t];
    spmx_table_batch *portion = &r->batch->portions[t];
    spmx_table_work *work = &engine->work[t];
    int64_t size = (int64_t)spmx_dtype_size(table->config.dtype);
    int64_t staged =
        table->feature_count == 1 ? 0 : table->feature_count * r->batch->samples * row_bytes(table);
    (void)space;
    SPMX_TRY(spmx_service_plan(&portion->service, &portion->requested.route, &portion->inbox));
    spmx_manifest_clear(&work->lent);
    spmx_manifest_clear(&work->borrowed);
    if (table->sharding != SPMX_SHARD_REPLICATED)
        SPMX_TRY(spmx_table_batch_traffic(portion, table, engine->mesh, SPMX_OWNERS_COLUMNS, false,
                                          &work->lent, &work->borrowed));
    SPMX_TRY(spmx_buffer_reserve(&work->held_memory, &work->bags, staged + work->lent.end * size, 1));
    SPMX_TRY(spmx_buffer_reserve(&work->borrowed_memory, NULL, work->borrowed.end, (size_t)size));
    engine->transfers[t] = (spmx_transfer){
        &work->lent, &work->borrowed, work->bags + staged, work->borrowed_memory.data, (size_t)size, NULL};
    if (work->lent.end)
        engine->context->kernels->copy_rows(work->bags + staged, NULL,
                                            spmx_part_values(table, SPMX_PART_WEIGHTS),
                                            portion->service.copies.source, portion->service.copies.count,
                                            (size_t)(table->shards[engine->mesh->rank].columns * size));
    if (table->feature_count == 1)
        work->bags = r->activations[table->features[0]];
    return SPMX_OK;
}

/* Everything that can fail. A batch that was not delivered is dropped. */
static spmx_status prepare(spmx_embedding *engine, const receiving *r, int64_t samples, int count) {
    spmx_held_batch *batch = r->batch;
    SPMX_TRY(spmx_engine_agree(engine,
                               batch ? SPMX_OK
                                     : spmx_fail(SPMX_INVALID,
                                                 "rank %d has no batch to receive: enqueue one first",
                                                 engine->mesh->rank),
                               0));
    spmx_queue_await(&engine->queue, batch);
    if (batch->delivery != SPMX_DELIVERED)
        batch->state = SPMX_BATCH_FREE;
    if (batch->delivery == SPMX_DISPUTED)
        return spmx_fail(SPMX_INVALID,
                         "batch %" PRId64 " is for training on some ranks and for inference on others",
                         batch->number);
    if (batch->delivery == SPMX_CANCELLED)
        return spmx_agree(
            engine->mesh,
            batch->status == SPMX_OK
                ? SPMX_OK
                : spmx_fail_at_batch(spmx_fail(batch->status, "%s", batch->message), engine, batch));
    spmx_status status =
        spmx_check_arrays(engine, batch, "activations", samples, (const void *const *)r->activations, count);
    if (status == SPMX_OK)
        status = spmx_for_each_table(engine, batch, lend_rows, r);
    SPMX_TRY(spmx_fail_at_batch(status, engine, batch));
    return spmx_round_plan(&engine->round, engine->mesh, engine->transfers, engine->table_count);
}

/* Writes every bag, so one with no rows here starts at zero. */
static void sum_own_rows(spmx_embedding *engine, int t, const spmx_table_batch *portion) {
    const spmx_table *table = &engine->tables[t];
    const spmx_leg *leg = table->sharding == SPMX_SHARD_REPLICATED ? &portion->own : &portion->requested;
    spmx_gather g =
        spmx_gather_of(&leg->route.near, leg->weights, spmx_table_real(table), table->config.width);
    g.from = spmx_part_values(table, SPMX_PART_WEIGHTS);
    g.from_rows = table->shards[engine->mesh->rank].rows;
    g.to = engine->work[t].bags;
    spmx_run_gather(engine, &leg->route.near, &g, table->config.dtype);
}

static void add_borrowed_rows(spmx_embedding *engine, int t, const spmx_leg *leg) {
    const spmx_table *table = &engine->tables[t];
    const spmx_table_work *work = &engine->work[t];
    spmx_dtype real = spmx_table_real(table);
    for (int owner = 0; owner < spmx_slice_count(table, SPMX_OWNERS_COLUMNS, engine->mesh->size); owner++) {
        spmx_slice slice = spmx_slice_for(table, SPMX_OWNERS_COLUMNS, owner);
        spmx_gather g = spmx_gather_of(&leg->route.far, leg->weights, real, slice.width);
        g.from_rows = leg->route.rows_in.end;
        g.from = (char *)work->borrowed_memory.data +
                 g.from_rows * slice.first * (int64_t)engine->transfers[t].unit;
        g.to = work->bags + slice.first * (int64_t)spmx_dtype_size(real);
        g.to_stride = table->config.width;
        g.accumulate = true;
        spmx_run_gather(engine, &leg->route.far, &g, table->config.dtype);
    }
}

static void look_up(spmx_embedding *engine, const receiving *r) {
    const spmx_held_batch *batch = r->batch;
    spmx_round_start(&engine->round, engine->mesh, engine->transfers);
    for (int t = 0; t < engine->table_count; t++)
        sum_own_rows(engine, t, &batch->portions[t]);
    spmx_round_finish(&engine->round, engine->mesh);
    for (int t = 0; batch->samples && t < engine->table_count; t++) {
        const spmx_table *table = &engine->tables[t];
        int64_t bytes = batch->samples * row_bytes(table);
        if (engine->work[t].borrowed.end)
            add_borrowed_rows(engine, t, &batch->portions[t].requested);
        for (int i = 0; table->feature_count > 1 && i < table->feature_count; i++)
            memcpy(r->activations[table->features[i]], engine->work[t].bags + i * bytes, (size_t)bytes);
    }
}

spmx_status spmx_embedding_receive(spmx_embedding *engine, int64_t samples, void *const *activations,
                                   int count) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_enter(engine->mesh, "receiving activations"));
    receiving r = {spmx_queue_find(&engine->queue, SPMX_BATCH_ENQUEUED), activations};
    SPMX_TRY(spmx_conclude(engine->mesh, prepare(engine, &r, samples, count)));
    look_up(engine, &r);
    r.batch->state = r.batch->inference ? SPMX_BATCH_FREE : SPMX_BATCH_AWAITS_GRADIENTS;
    spmx_queue_advance(&engine->queue);
    return SPMX_OK;
}
