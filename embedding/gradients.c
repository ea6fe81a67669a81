/* Gradients back: the routes of the lookup, reversed. A rank sums the gradients of each row that it borrowed
 * and sends them to the owners. A owner sums, for each row, those of its own bags and then those that
 * arrive, in the order of the ranks; so replicas stay the same, bit for bit. Each sum goes to the optimizer
 * while it is in the nearest cache. */
#include "embedding/step.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { TILE_BYTES = 4096 };

typedef struct sending {
    spmx_held_batch *batch;
    const void *const *gradients;
    const double *rates;
} sending;

/* A row-wise accumulator takes in the whole row, whichever columns a owner has. */
static spmx_columns columns_sent(const spmx_table *table) {
    return table->config.optimizer == SPMX_OPTIMIZER_ROWWISE_ADAGRAD ? SPMX_ALL_COLUMNS : SPMX_OWNERS_COLUMNS;
}

static spmx_status reverse_weights(spmx_weighted_segments *to, const spmx_segments *forward,
                                   const char *weights, spmx_dtype real) {
    size_t size = spmx_dtype_size(real);
    double one = 0;
    spmx_store_real(real, &one, 0, 1);
    SPMX_TRY(spmx_buffer_reserve(&to->weight_memory, &to->weights, to->sums.terms, size));
    for (int64_t i = 0; i < to->sums.terms; i++) {
        int64_t place = to->sums.source[i];
        if (place < forward->terms)
            spmx_copy_element(to->weights, i, weights, forward->first_weight + place, size);
        else
            spmx_copy_element(to->weights, i, &one, 0, size);
    }
    return SPMX_OK;
}

/* `to` has been grouped, so its sources are places: the terms of `forward`, which now become their bags, and
 * then whole rows, which follow the bags if there are such terms. */
static spmx_status reverse(spmx_weighted_segments *to, const spmx_segments *forward, const void *weights,
                           spmx_dtype real, spmx_scratch *scratch) {
    uint32_t *origin = NULL, *source = to->sums.source;
    int64_t place = 0, terms = to->sums.terms;
    to->weights = NULL;
    if (forward->terms == 0)
        return SPMX_OK;
    if (weights)
        SPMX_TRY(reverse_weights(to, forward, weights, real));
    SPMX_TRY(spmx_check_local_rows(forward->count + terms));
    SPMX_TRY(SPMX_TAKE(scratch, origin, terms));
    for (int64_t s = 0; s < forward->count; s++) {
        uint32_t bag = forward->target ? forward->target[s] : (uint32_t)s;
        for (int64_t end = forward->start[s + 1]; place < end; place++)
            origin[place] = bag;
    }
    for (int64_t row = forward->count; place < terms; place++)
        origin[place] = (uint32_t)row++;
    for (int64_t i = 0; i < terms; i++)
        source[i] = origin[source[i]];
    return SPMX_OK;
}

/* The table's row for each term of the rank's own bags, and then for each gradient that arrives. */
static spmx_status list_rows(const spmx_table_batch *portion, spmx_scratch *scratch, uint32_t **rows,
                             int64_t *count) {
    const spmx_segments *near = &portion->requested.route.near;
    const spmx_manifest *lent = &portion->service.rows.sends;
    *rows = near->source;
    *count = near->terms;
    if (lent->count == 0)
        return SPMX_OK;
    for (int p = 0; p < lent->count; p++)
        *count += lent->parcels[p].count;
    SPMX_TRY(SPMX_TAKE(scratch, *rows, *count));
    uint32_t *next = mempcpy(*rows, near->source, (size_t)near->terms * sizeof *next);
    for (int p = 0; p < lent->count; p++)
        next = mempcpy(next, portion->service.copies.source + lent->parcels[p].first,
                       (size_t)lent->parcels[p].count * sizeof *next);
    return SPMX_OK;
}

static spmx_status plan_sums(spmx_table_work *work, const spmx_table_batch *portion, spmx_dtype real,
                             spmx_scratch *scratch) {
    const spmx_route *route = &portion->requested.route;
    uint32_t *rows = NULL;
    int64_t count = 0;
    SPMX_TRY(spmx_segments_group(&work->outgoing.sums, route->rows_in.end, route->far.source,
                                 route->far.terms, 0));
    SPMX_TRY(reverse(&work->outgoing, &route->far, portion->requested.weights, real, scratch));
    SPMX_TRY(list_rows(portion, scratch, &rows, &count));
    SPMX_TRY(spmx_segments_group_touched(&work->incoming.sums, rows, count, route->extent, scratch));
    return reverse(&work->incoming, &route->near, portion->requested.weights, real, scratch);
}

static spmx_status plan_gradients(spmx_embedding *engine, int t, spmx_thread_memory *space,
                                  const void *argument) {
    const sending *s = argument;
    const spmx_table *table = &engine->tables[t];
    const spmx_table_batch *portion = &s->batch->portions[t];
    spmx_table_work *work = &engine->work[t];
    int64_t size = (int64_t)spmx_dtype_size(spmx_table_real(table)),
            bytes = s->batch->samples * table->config.width * size;
    space->scratch.used = 0;
    SPMX_TRY(plan_sums(work, portion, spmx_table_real(table), &space->scratch));
    SPMX_TRY(spmx_table_batch_traffic(portion, table, engine->mesh, columns_sent(table), true, &work->lent,
                                      &work->borrowed));
    /* One gather reads one array. */
    bool stages = table->feature_count != 1 || (portion->requested.route.near.terms && work->lent.end);
    int64_t staged = stages ? table->feature_count * bytes : 0;
    SPMX_TRY(spmx_buffer_reserve(&work->held_memory, &work->bags, staged + work->lent.end * size, 1));
    SPMX_TRY(spmx_buffer_reserve(&work->borrowed_memory, NULL, work->borrowed.end, (size_t)size));
    engine->transfers[t] = (spmx_transfer){&work->borrowed,     &work->lent,  work->borrowed_memory.data,
                                           work->bags + staged, (size_t)size, NULL};
    for (int i = 0; staged && i < table->feature_count; i++)
        memcpy(work->bags + i * bytes, s->gradients[table->features[i]], (size_t)bytes);
    if (!stages)
        work->bags = (char *)s->gradients[table->features[0]];
    return SPMX_OK;
}

static spmx_status check_call(const spmx_embedding *engine, const sending *s, int64_t samples, int count) {
    if (!s->batch)
        return spmx_fail(SPMX_INVALID,
                         "no batch waits for gradients: receive the activations of a training batch first");
    for (int t = 0; s->rates && t < engine->table_count; t++)
        SPMX_TRY(spmx_fail_at_table(spmx_check_learning_rate(s->rates[t]), &engine->tables[t]));
    return spmx_fail_at_batch(spmx_check_arrays(engine, s->batch, "gradients", samples, s->gradients, count),
                              engine, s->batch);
}

/* Everything that can fail. */
static spmx_status prepare(spmx_embedding *engine, const sending *s, int64_t samples, int count) {
    uint64_t digest = s->rates ? XXH3_64bits(s->rates, (size_t)engine->table_count * sizeof *s->rates) : 0;
    int64_t tile_bytes = TILE_BYTES;
    SPMX_TRY(spmx_engine_agree(engine, check_call(engine, s, samples, count), digest));
    SPMX_TRY(spmx_for_each_table(engine, s->batch, plan_gradients, s));
    for (int t = 0; t < engine->table_count; t++)
        tile_bytes =
            spmx_max(tile_bytes, engine->tables[t].config.width * (int64_t)engine->transfers[t].unit);
    for (int thread = 0; thread < engine->context->options.threads; thread++)
        SPMX_TRY(spmx_buffer_reserve(&engine->spaces[thread].tile, NULL, tile_bytes, 1));
    return spmx_round_plan(&engine->round, engine->mesh, engine->transfers, engine->table_count);
}

static void sum_outgoing(spmx_embedding *engine, int t, int64_t samples) {
    const spmx_table *table = &engine->tables[t];
    const spmx_table_work *work = &engine->work[t];
    const spmx_segments *sums = &work->outgoing.sums;
    int64_t size = (int64_t)engine->transfers[t].unit;
    for (int owner = 0;
         sums->count && owner < spmx_slice_count(table, columns_sent(table), engine->mesh->size); owner++) {
        spmx_slice slice = spmx_slice_for(table, columns_sent(table), owner);
        spmx_gather g = spmx_gather_of(sums, work->outgoing.weights, spmx_table_real(table), slice.width);
        g.from = work->bags + slice.first * size;
        g.from_stride = table->config.width;
        g.from_rows = samples * table->feature_count;
        g.to = (char *)work->borrowed_memory.data + sums->count * slice.first * size;
        spmx_run_gather(engine, sums, &g, spmx_table_real(table));
    }
}

typedef struct training {
    const spmx_embedding *engine;
    const spmx_table *table;
    const spmx_segments *sums;
    spmx_gather gather;
    spmx_update update;
    int64_t tasks;
} training;

static void train_some(void *context, int64_t task, int thread) {
    const training *job = context;
    const spmx_kernels *kernels = job->engine->context->kernels;
    spmx_dtype real = spmx_table_real(job->table);
    spmx_gather g = job->gather;
    spmx_update u = job->update;
    int64_t end = spmx_first_sum(job->sums, task + 1, job->tasks);
    int64_t at_once = spmx_max(TILE_BYTES / (g.width * (int64_t)spmx_dtype_size(real)), 1);
    u.gradients = g.to = job->engine->spaces[thread].tile.data;
    for (int64_t first = spmx_first_sum(job->sums, task, job->tasks); first < end; first += at_once) {
        u.known_rows = end - first;
        u.rows = g.last = spmx_min(at_once, u.known_rows);
        u.target = job->sums->target + first;
        g.start = job->sums->start + first;
        kernels->gather[SPMX_REDUCE_SUM][real](&g);
        kernels->update[job->table->config.dtype](&u);
    }
}

/* Counts the step, for Adam. */
static spmx_update next_update(const spmx_table *table, double rate) {
    static const spmx_rule rules[] = {[SPMX_OPTIMIZER_SGD] = SPMX_SGD,
                                      [SPMX_OPTIMIZER_ADAGRAD] = SPMX_ADAGRAD,
                                      [SPMX_OPTIMIZER_ROWWISE_ADAGRAD] = SPMX_ROWWISE_ADAGRAD,
                                      [SPMX_OPTIMIZER_LAZY_ADAM] = SPMX_ADAM};
    const spmx_embedding_table *c = &table->config;
    int64_t *step = spmx_part_values(table, SPMX_PART_STEP);
    if (step) {
        *step = spmx_clamp(*step, 0, INT64_MAX - 1) + 1;
        rate *= sqrt(1 - pow(c->beta2, (double)*step)) / (1 - pow(c->beta1, (double)*step));
    }
    return (spmx_update){.rule = rules[c->optimizer],
                         .weights = spmx_part_values(table, SPMX_PART_WEIGHTS),
                         .first =
                             spmx_part_values(table, step ? SPMX_PART_FIRST_MOMENT : SPMX_PART_ACCUMULATOR),
                         .second = spmx_part_values(table, SPMX_PART_SECOND_MOMENT),
                         .rate = rate,
                         .epsilon = c->epsilon,
                         .beta1 = c->beta1,
                         .beta2 = c->beta2};
}

static void train(spmx_embedding *engine, int t, const sending *s) {
    const spmx_table *table = &engine->tables[t];
    const spmx_table_work *work = &engine->work[t];
    const spmx_table_batch *portion = &s->batch->portions[t];
    const spmx_segments *sums = &work->incoming.sums, *near = &portion->requested.route.near;
    const spmx_embedding_shard *shard = &table->shards[engine->mesh->rank];
    spmx_slice slice = spmx_slice_for(table, columns_sent(table), engine->mesh->rank);
    training job = {engine,
                    table,
                    sums,
                    spmx_gather_of(sums, work->incoming.weights, spmx_table_real(table), slice.width),
                    next_update(table, s->rates ? s->rates[t] : table->config.learning_rate),
                    spmx_segments_tasks(sums, sums->count, slice.width)};
    job.gather.target = NULL;
    job.gather.from = near->terms ? work->bags : engine->transfers[t].to;
    job.gather.from_rows = (near->terms ? near->count : 0) + sums->terms - near->terms;
    job.update.width = shard->columns;
    job.update.gradient_width = slice.width;
    job.update.column = shard->first_column - slice.first;
    if (sums->count && slice.width)
        spmx_share_out(engine, job.tasks, train_some, &job);
}

spmx_status spmx_embedding_send_gradients(spmx_embedding *engine, int64_t samples,
                                          const void *const *gradients, int count,
                                          const double *learning_rates) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_enter(engine->mesh, "sending gradients"));
    sending s = {spmx_queue_find(&engine->queue, SPMX_BATCH_AWAITS_GRADIENTS), gradients, learning_rates};
    SPMX_TRY(spmx_conclude(engine->mesh, prepare(engine, &s, samples, count)));
    for (int t = 0; t < engine->table_count; t++)
        sum_outgoing(engine, t, samples);
    spmx_round_start(&engine->round, engine->mesh, engine->transfers);
    spmx_round_finish(&engine->round, engine->mesh);
    for (int t = 0; t < engine->table_count; t++) {
        spmx_queue_advance(&engine->queue);
        train(engine, t, &s);
    }
    s.batch->state = SPMX_BATCH_FREE;
    return SPMX_OK;
}
