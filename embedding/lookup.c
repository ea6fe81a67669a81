/* Batches in, activations out. */
#include "embedding/engine.h"

#include <string.h>

typedef struct enqueueing {
    spmx_embedding_batch given;
    spmx_held_batch *batch;
} enqueueing;

static spmx_status plan_table_batch(spmx_embedding *engine, int t, spmx_thread_memory *space,
                                    const void *argument) {
    const enqueueing *e = argument;
    return spmx_table_batch_plan(&e->batch->tables[t], &e->given, &engine->tables[t],
                                 engine->context->kernels, space,
                                 &e->batch->requests[t * SPMX_TRANSFERS_PER_TABLE]);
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

static int64_t feature_elements(const spmx_table *table, const spmx_held_batch *batch) {
    return batch->samples * table->config.width;
}

/* The activations of a table with one feature go straight to the caller's array. */
static spmx_status prepare_table(spmx_embedding *engine, int t, spmx_thread_memory *space,
                                 const void *argument) {
    const receiving *r = argument;
    const spmx_table *table = &engine->tables[t];
    spmx_table_batch *part = &r->batch->tables[t];
    const spmx_weighted_leaves *used = table->sharding == SPMX_SHARD_REPLICATED ? &part->own : &part->asked;
    spmx_pass *pass = &engine->lookup;
    int64_t count = table->feature_count * feature_elements(table, r->batch);
    void *bags = table->feature_count == 1 ? r->activations[table->features[0]] : NULL;
    (void)space;
    SPMX_TRY(spmx_table_batch_accept(part, table, engine->mesh->rank));
    if (table->feature_count > 1)
        SPMX_TRY(spmx_buffer_reserve(&engine->work[t].bags, &bags, count,
                                     spmx_dtype_size(spmx_table_real(table))));
    spmx_pass_point_parts(pass, t, table);
    spmx_pass_point(pass, t, SPMX_PORT_LEAVES, &used->leaves, 0);
    spmx_pass_point(pass, t, SPMX_PORT_ROOTS, &part->roots, 0);
    spmx_pass_point(pass, t, SPMX_PORT_WEIGHTS, used->weights.values, 0);
    spmx_pass_point(pass, t, SPMX_PORT_PUSHED_WEIGHTS, part->pushed_weights.values, 0);
    spmx_pass_point(pass, t, SPMX_PORT_DIVISORS, part->divisors.values, 0);
    spmx_pass_point(pass, t, SPMX_PORT_LOCAL_BAGS, bags, count);
    spmx_pass_point(pass, t, SPMX_PORT_BAGS, bags, count);
    return SPMX_OK;
}

/* A batch whose requests did not arrive is dropped. */
static spmx_status look_up(spmx_embedding *engine, const receiving *r, int64_t samples, int count) {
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
        return spmx_agree(engine->mesh,
                          batch->status == SPMX_OK
                              ? SPMX_OK
                              : spmx_fail_at_batch(spmx_fail(batch->status, "%s", batch->message), batch,
                                                   engine->mesh->rank));
    spmx_status status = spmx_batch_check_arrays(batch, engine->feature_count, "activations", samples,
                                                 (const void *const *)r->activations, count);
    if (status == SPMX_OK)
        status = spmx_for_each_table(engine, batch, prepare_table, r);
    SPMX_TRY(spmx_fail_at_batch(status, batch, engine->mesh->rank));
    return spmx_frame_run(&engine->lookup.frame);
}

static void hand_out_features(const spmx_embedding *engine, const receiving *r) {
    for (int t = 0; t < engine->table_count; t++) {
        const spmx_table *table = &engine->tables[t];
        size_t bytes = (size_t)feature_elements(table, r->batch) * spmx_dtype_size(spmx_table_real(table));
        for (int i = 0; bytes && table->feature_count > 1 && i < table->feature_count; i++)
            memcpy(r->activations[table->features[i]], (char *)engine->work[t].bags.data + (size_t)i * bytes,
                   bytes);
    }
}

spmx_status spmx_embedding_receive(spmx_embedding *engine, int64_t samples, void *const *activations,
                                   int count) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_enter(engine->mesh, "receiving activations"));
    receiving r = {spmx_queue_find(&engine->queue, SPMX_BATCH_ENQUEUED), activations};
    SPMX_TRY(spmx_conclude(engine->mesh, look_up(engine, &r, samples, count)));
    hand_out_features(engine, &r);
    r.batch->state = r.batch->inference ? SPMX_BATCH_FREE : SPMX_BATCH_AWAITS_GRADIENTS;
    spmx_queue_advance(&engine->queue);
    return SPMX_OK;
}
