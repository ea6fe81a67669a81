/* Gradients back, by the lookup's halo plans in reverse. An owner adds up, for each row, the gradients of its
 * own bags and then those that arrive, in the order of the ranks; so replicas stay the same, bit for bit. */
#include "embedding/engine.h"
#include "expanders/gather/combiners.h"

#include <string.h>
#include <xxhash.h>

typedef struct sending {
    spmx_held_batch *batch;
    const void *const *gradients;
    const double *rates;
} sending;

/* Puts the gradients of the table's features in one array, each divided by its bag's divisor. With one
 * feature and no divisors, that is the caller's own array. */
static spmx_status gather_gradients(spmx_embedding *engine, int t, const sending *s, const void **gradients) {
    const spmx_table *table = &engine->tables[t];
    const char *divisors = s->batch->tables[t].divisors.values;
    spmx_dtype real = spmx_table_real(table);
    int64_t samples = s->batch->samples, width = table->config.width, size = (int64_t)spmx_dtype_size(real);
    char *joined = NULL;
    if (table->feature_count == 1 && !divisors) {
        *gradients = s->gradients[table->features[0]];
        return SPMX_OK;
    }
    SPMX_TRY(spmx_buffer_reserve(&engine->work[t].bags, &joined, table->feature_count * samples * width,
                                 (size_t)size));
    *gradients = joined;
    for (int i = 0; samples && i < table->feature_count; i++, joined += samples * width * size)
        if (divisors)
            spmx_divide_rows(engine->context->kernels, real, joined, s->gradients[table->features[i]],
                             divisors + i * samples * size, samples, width, width);
        else
            memcpy(joined, s->gradients[table->features[i]], (size_t)(samples * width * size));
    return SPMX_OK;
}

static spmx_status plan_reverse(spmx_table_work *work, const spmx_table_batch *part, spmx_dtype real,
                                int rank, spmx_scratch *scratch) {
    const spmx_transposed *lists[] = {&work->reverse.ghosts, &work->reverse.local, &work->reverse.arrived};
    const void *weights[] = {part->asked.weights.values, part->asked.weights.values,
                             part->pushed_weights.values};
    unsigned flags = (weights[0] ? SPMX_WEIGHTED_LEAVES : 0) | (weights[2] ? SPMX_WEIGHTED_ROOTS : 0);
    scratch->used = 0;
    SPMX_TRY(spmx_reverse_plan(&work->reverse, &part->asked.leaves, &part->roots, flags, rank, scratch));
    for (int i = 0; i < SPMX_REVERSED_LISTS; i++)
        SPMX_TRY(spmx_factors_take(&work->weights[i], weights[i], real, lists[i]->weight_places,
                                   lists[i]->segments.terms));
    return SPMX_OK;
}

static spmx_status prepare_table(spmx_embedding *engine, int t, spmx_thread_memory *space,
                                 const void *argument) {
    const sending *s = argument;
    const spmx_table *table = &engine->tables[t];
    const spmx_table_batch *part = &s->batch->tables[t];
    spmx_table_work *work = &engine->work[t];
    spmx_pass *pass = &engine->training;
    const void *gradients = NULL;
    SPMX_TRY(plan_reverse(work, part, spmx_table_real(table), engine->mesh->rank, &space->scratch));
    SPMX_TRY(gather_gradients(engine, t, s, &gradients));
    spmx_pass_point_parts(pass, t, table);
    spmx_pass_point(pass, t, SPMX_PORT_LEAVES, &part->asked.leaves, 0);
    spmx_pass_point(pass, t, SPMX_PORT_ROOTS, &part->roots, 0);
    spmx_pass_point(pass, t, SPMX_PORT_REVERSE, &work->reverse, 0);
    spmx_pass_point(pass, t, SPMX_PORT_BAGS, gradients,
                    table->feature_count * s->batch->samples * table->config.width);
    spmx_pass_point(pass, t, SPMX_PORT_RATE, s->rates ? &s->rates[t] : &table->config.learning_rate, 1);
    for (int i = 0; i < SPMX_REVERSED_LISTS; i++)
        spmx_pass_point(pass, t, SPMX_PORT_GHOST_WEIGHTS + i, work->weights[i].values, 0);
    return SPMX_OK;
}

static spmx_status refuse_without_batch(void) {
    return spmx_fail(SPMX_INVALID,
                     "no batch waits for gradients: receive the activations of a training batch first");
}

static spmx_status check_call(const spmx_embedding *engine, const sending *s, int64_t samples, int count) {
    if (!s->batch)
        return refuse_without_batch();
    for (int t = 0; s->rates && t < engine->table_count; t++)
        SPMX_TRY(spmx_fail_at_table(spmx_check_learning_rate(s->rates[t]), &engine->tables[t]));
    return spmx_fail_at_batch(
        spmx_batch_check_arrays(s->batch, engine->feature_count, "gradients", samples, s->gradients, count),
        s->batch, engine->mesh->rank);
}

/* Everything that can fail. */
static spmx_status exchange_gradients(spmx_embedding *engine, const sending *s, int64_t samples, int count) {
    uint64_t digest = s->rates ? XXH3_64bits(s->rates, (size_t)engine->table_count * sizeof *s->rates) : 0;
    SPMX_TRY(spmx_engine_agree(engine, check_call(engine, s, samples, count), digest));
    SPMX_TRY(spmx_for_each_table(engine, s->batch, prepare_table, s));
    return spmx_frame_run(&engine->training.frame);
}

spmx_status spmx_embedding_send_gradients(spmx_embedding *engine, int64_t samples,
                                          const void *const *gradients, int count,
                                          const double *learning_rates) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_enter(engine->mesh, "sending gradients"));
    sending s = {spmx_queue_find(&engine->queue, SPMX_BATCH_AWAITS_GRADIENTS), gradients, learning_rates};
    SPMX_TRY(spmx_conclude(engine->mesh, exchange_gradients(engine, &s, samples, count)));
    for (int t = 0; t < engine->table_count; t++) {
        spmx_queue_advance(&engine->queue);
        spmx_frame_commit(&engine->training.frame, t,
                          &spmx_variable_tensor(engine->tables[t].parts[SPMX_PART_WEIGHTS])->block);
    }
    s.batch->state = SPMX_BATCH_FREE;
    return SPMX_OK;
}

spmx_status spmx_embedding_skip_gradients(spmx_embedding *engine) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_enter(engine->mesh, "skipping gradients"));
    spmx_held_batch *batch = spmx_queue_find(&engine->queue, SPMX_BATCH_AWAITS_GRADIENTS);
    SPMX_TRY(spmx_conclude(engine->mesh, batch ? SPMX_OK : refuse_without_batch()));
    batch->state = SPMX_BATCH_FREE;
    return SPMX_OK;
}
