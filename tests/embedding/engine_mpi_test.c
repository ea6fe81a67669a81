/* Calls, their order and their faults. */
#include "embedding/engine.h"
#include "tests/support/folder.h"

#include <math.h>
#include <time.h>

enum { ROWS = 10, WIDTH = 3, TABLES = 4, SAMPLES = 2 };

static spmx_context *context;
static spmx_embedding *engine;
static spmx_embedding_batch_state *sums;
static spmx_embedding_table tables[TABLES];
static float activations[TABLES][SAMPLES * WIDTH];
static void *const arrays[TABLES] = {activations[0], activations[1], activations[2], activations[3]};

/* A table of ones for each sharding. */
static spmx_embedding_options usual_options(void) {
    static const char *const names[] = {"rows", "columns", "whole", "replicated"};
    for (int t = 0; t < TABLES; t++)
        tables[t] = (spmx_embedding_table){sizeof *tables,     names[t],         ROWS, WIDTH, "fill:1",
                                           .learning_rate = 1, .sharding = t + 1};
    return (spmx_embedding_options){sizeof(spmx_embedding_options), tables, .table_count = TABLES,
                                    .queue_length = 2};
}

static void start(bool progress_thread) {
    spmx_embedding_options options = usual_options();
    options.progress_thread = progress_thread;
    assert_ok(spmx_embedding_create(context, &options, &engine));
    assert_ok(spmx_embedding_initialize(engine));
}

static bool is_last_rank(void) {
    return world->rank == world->size - 1;
}

static const int64_t usual_ids[] = {0, 9, 9}, usual_samples[] = {0, 1, 1};

typedef struct draft {
    spmx_embedding_array samples[TABLES], ids[TABLES], weights[TABLES];
    spmx_embedding_batch batch;
} draft;

static spmx_embedding_batch *usual_batch(draft *d) {
    *d = (draft){.batch = {sizeof d->batch,
                           sums,
                           SAMPLES,
                           {d->samples, TABLES},
                           {d->ids, TABLES},
                           {d->weights, TABLES},
                           false,
                           false}};
    for (int t = 0; t < TABLES; t++) {
        d->samples[t] = (spmx_embedding_array){SPMX_I64, 3, usual_samples};
        d->ids[t] = (spmx_embedding_array){SPMX_I64, 3, usual_ids};
    }
    return &d->batch;
}

static spmx_status enqueue(bool inference) {
    draft d;
    usual_batch(&d)->inference = inference;
    return spmx_embedding_enqueue(engine, &d.batch);
}

static spmx_status receive(void) {
    return spmx_embedding_receive(engine, SAMPLES, arrays, TABLES);
}

static spmx_status send_back(const double *rates) {
    return spmx_embedding_send_gradients(engine, SAMPLES, (const void *const *)arrays, TABLES, rates);
}

static void receive_untrained(void) {
    memset(activations, 0, sizeof activations);
    assert_ok(receive());
    for (int t = 0; t < TABLES; t++)
        for (int i = 0; i < SAMPLES * WIDTH; i++)
            assert_true(activations[t][i] == (i < WIDTH ? 1 : 2));
}

static spmx_embedding_array numbers(int64_t count, const int64_t *values) {
    return (spmx_embedding_array){SPMX_I64, count, values};
}

static void use_offsets(draft *d, int t, spmx_embedding_array offsets) {
    static const int64_t good[] = {0, 1, 3};
    d->batch.offsets = true;
    for (int other = 0; other < TABLES; other++)
        d->samples[other] = other == t ? offsets : numbers(3, good);
}

/* Spoils feature `t`, and returns words of the message; NULL after the last fault. */
static const char *spoil(draft *d, int fault, int t) {
    static const int64_t values[][3] = {{0, 10, 1}, {0, -2, 1}, {0, 2, 1},
                                        {1, 1, 3},  {0, 1, 2},  {0, 1, INT64_MAX}};
    static const spmx_string strings[3] = {{NULL, 2}};
    // clang-format off
    switch (fault) {
    case 0: return d->batch.sample_indices.count = 3, "the list of sample indices has 3 entries";
    case 1: return d->batch.embedding_indices.count = 0, "the list of embedding indices has 0 entries";
    case 2: return d->batch.aggregation_weights.count = 5, "the list of aggregation weights has 5 entries";
    case 3: return d->samples[t].count = 2, "2 sample indices for 3 ids";
    case 4: return d->samples[t].count = 0, "3 ids for 2 samples, and no sample indices";
    case 5: return d->weights[t] = (spmx_embedding_array){SPMX_F64, 2, values}, "2 weights for 3 ids";
    case 6: return d->weights[t] = numbers(3, values[0]), "weights must be f32 or f64, not i64";
    case 7: return d->ids[t] = numbers(3, values[0]), "id 10 is outside the table, which has 10 rows";
    case 8: return d->ids[t] = numbers(3, values[1]), "id -2 is outside the table";
    case 9: return d->ids[t].dtype = SPMX_F32, "ids must be i32, i64 or str, not f32";
    case 10: return d->ids[t].values = NULL, "the ids are NULL";
    case 11: return d->ids[t].count = -1, "there cannot be -1 ids";
    case 12: return d->ids[t] = (spmx_embedding_array){SPMX_STR, 3, strings}, "a size of 2 and no bytes";
    case 13: return d->samples[t] = numbers(3, values[2]), "sample 2 is outside the batch, which has 2";
    case 14: return d->samples[t] = numbers(3, values[1]), "sample -2 is outside the batch";
    case 15: return use_offsets(d, t, numbers(3, values[2])), "the offsets go down, from 2 to 1";
    case 16: return use_offsets(d, t, numbers(3, values[3])), "the offsets start at 1";
    case 17: return use_offsets(d, t, numbers(3, values[4])), "end at 2, not at the number of ids, 3";
    case 18: return use_offsets(d, t, numbers(3, values[5])), "not at the number of ids, 3";
    case 19: return use_offsets(d, t, numbers(2, values[4])), "2 samples need 3 offsets, not 2";
    case 20: return d->batch.samples = -1, "it cannot have -1 samples";
    case 21: return d->batch.state = NULL, "it has no batch state";
    case 22: return d->batch.struct_size = 0, "struct_size";
    default: return NULL;
    }
    // clang-format on
}

static void test_a_bad_batch_fails_everywhere_and_changes_nothing(void **state) {
    (void)state;
    start(false);
    draft bad, good;
    for (int i = 0; usual_batch(&bad); i++) {
        const char *words = spoil(&bad, i / TABLES, i % TABLES);
        if (!words)
            break;
        assert_ok(
            spmx_embedding_enqueue(engine, world->rank == i % world->size ? &bad.batch : usual_batch(&good)));
        assert_ok(enqueue(true));
        assert_fails(receive(), words);
        assert_fails(send_back(NULL), "no batch waits for gradients");
        receive_untrained();
    }
    assert_ok(enqueue(is_last_rank()));
    if (world->size > 1)
        assert_fails(receive(), "for training on some ranks and for inference on others");
    spmx_embedding_destroy(engine);
}

static void test_calls_out_of_order(void **state) {
    (void)state;
    spmx_embedding_options options = usual_options();
    assert_false(spmx_embedding_is_initialized(NULL));
    assert_ok(spmx_embedding_create(context, &options, &engine));
    assert_false(spmx_embedding_is_initialized(engine));
    assert_fails(enqueue(false), "not initialised");
    assert_fails(receive(), "not initialised");
    assert_fails(spmx_embedding_read(engine, &(spmx_embedding_range){0}, NULL), "not initialised");
    assert_ok(spmx_embedding_initialize(engine));
    assert_true(spmx_embedding_is_initialized(engine));
    assert_fails(spmx_embedding_initialize(engine), "initialised already");
    if (!is_last_rank())
        assert_ok(enqueue(false));
    assert_fails(receive(), "has no batch to receive");
    if (is_last_rank())
        assert_ok(enqueue(false));
    assert_fails(send_back(NULL), "no batch waits for gradients");
    assert_ok(enqueue(true));
    assert_int_equal(enqueue(true), SPMX_FULL);
    assert_fails(spmx_embedding_receive(engine, SAMPLES - is_last_rank(), arrays, TABLES),
                 "are for 1 samples, but the batch has 2");
    assert_fails(spmx_embedding_receive(engine, SAMPLES, arrays, 3), "activations has 3 entries");
    receive_untrained();
    assert_int_equal(enqueue(true), SPMX_FULL);
    assert_fails(send_back((double[TABLES]){1, is_last_rank() ? NAN : 1}),
                 "table columns: the learning rate");
    if (world->size > 1) {
        assert_fails(send_back((double[TABLES]){world->rank}), "differs between ranks");
        assert_fails(is_last_rank() ? send_back(NULL) : receive(), "differs between ranks");
    }
    receive_untrained();
    assert_ok(send_back(NULL));
    assert_fails(send_back(NULL), "no batch waits for gradients");
    for (int i = 0; i < world->rank % 3; i++) /* left for destroying to drop */
        assert_ok(enqueue(false));
    spmx_embedding_destroy(engine);
}

static void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

/* The last rank enqueues only once all others have, so an enqueue that waited would never return. Then the
 * others call nothing on the engine, and only their threads can see the last rank's delivery through. */
static void test_enqueue_waits_for_no_rank(void **state) {
    (void)state;
    for (int threads = 0; threads < 2; threads++) {
        bool idle = false;
        start(threads && !is_last_rank());
        if (is_last_rank())
            wait_for_ranks();
        assert_ok(enqueue(true));
        assert_ok(enqueue(true));
        if (!is_last_rank()) {
            assert_ok(spmx_embedding_progress(engine, &idle));
            assert_false(idle);
            wait_for_ranks();
        }
        for (; !idle && (!threads || is_last_rank()); nap())
            assert_ok(spmx_embedding_progress(engine, &idle));
        wait_for_ranks();
        receive_untrained();
        receive_untrained();
        spmx_embedding_destroy(engine);
    }
}

/* Those sent and those received, in the last run. */
static int messages_of(const spmx_pass *pass) {
    int count = 0;
    for (int stage = 0; stage < pass->plan.stage_count; stage++)
        count += pass->frame.rounds[stage].message_count;
    return count;
}

static int64_t bytes_of_step(int64_t repeats) {
    static const int64_t first_sample[300];
    int64_t ids[300];
    draft d;
    usual_batch(&d);
    for (int64_t i = 0; i < 3 * repeats; i++)
        ids[i] = i % 3 * 4;
    for (int t = 0; t < TABLES; t++) {
        d.samples[t] = numbers(3 * repeats, first_sample);
        d.ids[t] = numbers(3 * repeats, ids);
    }
    int64_t before = engine->mesh->bytes_sent + engine->queue.mesh->bytes_sent;
    assert_ok(spmx_embedding_enqueue(engine, &d.batch));
    assert_ok(receive());
    assert_true(messages_of(&engine->lookup) <= 2 * (world->size - 1));
    assert_ok(send_back(NULL));
    assert_true(messages_of(&engine->training) <= 2 * (world->size - 1));
    assert_true(engine->queue.round.message_count <= 2 * (world->size - 1));
    return engine->mesh->bytes_sent + engine->queue.mesh->bytes_sent - before;
}

static void test_ids_travel_once_and_tables_share_messages(void **state) {
    (void)state;
    start(false);
    int64_t pulled = bytes_of_step(20), memory = spmx_memory_in_use();
    assert_true(pulled > 0 || world->size == 1);
    assert_int_equal(bytes_of_step(20), pulled);
    assert_int_equal(spmx_memory_in_use(), memory);
    assert_int_equal(bytes_of_step(100), pulled);
    assert_true(bytes_of_step(1) <= pulled); /* Without repeats, it may pay to push. */
    spmx_embedding_destroy(engine);
}

/* Each rank has one bag of all rows, and only the odd ranks give weights. An owner sends one partial sum. */
static void test_a_long_bag_is_pushed(void **state) {
    (void)state;
    enum { LONG = 240, WIDE = 64 };
    static const int64_t first_sample[LONG];
    int64_t ids[LONG];
    float weights[LONG], row[WIDE], *rows[] = {row};
    spmx_embedding_options options = usual_options();
    spmx_embedding_batch_state *one_sum = NULL;
    draft d;
    options.table_count = 1;
    tables[0].rows = LONG;
    tables[0].width = WIDE;
    assert_ok(spmx_embedding_create(context, &options, &engine));
    assert_ok(spmx_embedding_initialize(engine));
    assert_ok(spmx_embedding_batch_state_create((spmx_combiner[1]){0}, 1, &one_sum));
    for (int i = 0; i < LONG; i++)
        ids[i] = i, weights[i] = 3;
    usual_batch(&d)->samples = 1;
    d.batch.state = one_sum;
    d.batch.sample_indices.count = d.batch.embedding_indices.count = d.batch.aggregation_weights.count = 1;
    d.samples[0] = numbers(LONG, first_sample);
    d.ids[0] = numbers(LONG, ids);
    if (world->rank % 2)
        d.weights[0] = (spmx_embedding_array){SPMX_F32, LONG, weights};

    int all_weights = world->size + world->size / 2 * 2;
    for (int step = 0; step < 2; step++) {
        int64_t before = engine->mesh->bytes_sent;
        assert_ok(spmx_embedding_enqueue(engine, &d.batch));
        assert_ok(spmx_embedding_receive(engine, 1, (void *const *)rows, 1));
        for (int j = 0; j < WIDE; j++) {
            assert_true(row[j] == (float)(LONG * (world->rank % 2 ? 3 : 1) * (1 - step * all_weights)));
            row[j] = 1;
        }
        assert_ok(spmx_embedding_send_gradients(engine, 1, (const void *const *)rows, 1, NULL));
        /* The agreements take less than a row. */
        assert_int_equal((engine->mesh->bytes_sent - before) / (int64_t)sizeof row, 2 * (world->size - 1));
    }
    spmx_embedding_batch_state_destroy(one_sum);
    spmx_embedding_destroy(engine);
}

/* Large enough for every phase to be shared among the threads. */
static void train_on_threads(int threads, float *weights, int64_t rows) {
    enum { MANY = 3000, BAG = 12 };
    static int64_t ids[MANY * BAG], offsets[MANY + 1];
    static float values[TABLES][MANY * WIDTH];
    void *const many[] = {values[0], values[1], values[2], values[3]};
    uint64_t seed = (uint64_t)world->rank;
    spmx_context *own = NULL;
    spmx_embedding_options options = usual_options();
    draft d;
    usual_batch(&d)->samples = MANY;
    d.batch.offsets = true;
    for (int64_t i = 0; i < MANY * BAG; offsets[i / BAG + 1] = i + 1, i++)
        ids[i] = random_below(&seed, rows);
    for (int t = 0; t < TABLES; t++) {
        tables[t].rows = rows;
        tables[t].initializer = "random";
        tables[t].optimizer = SPMX_OPTIMIZER_ADAGRAD;
        d.samples[t] = numbers(MANY + 1, offsets);
        d.ids[t] = numbers(MANY * BAG, ids);
    }
    assert_ok(spmx_context_create(
        MPI_COMM_WORLD, &(spmx_context_options){sizeof(spmx_context_options), .threads = threads}, &own));
    assert_ok(spmx_embedding_create(own, &options, &engine));
    assert_ok(spmx_embedding_initialize(engine));
    assert_ok(spmx_embedding_enqueue(engine, &d.batch));
    assert_ok(spmx_embedding_receive(engine, MANY, many, TABLES));
    assert_ok(spmx_embedding_send_gradients(engine, MANY, (const void *const *)many, TABLES, NULL));
    d.ids[3].count--;
    assert_ok(spmx_embedding_enqueue(engine, &d.batch));
    assert_fails(spmx_embedding_receive(engine, MANY, many, TABLES),
                 "batch 1 on rank 0: table replicated: feature 3");
    for (int t = 0; t < TABLES; t++)
        assert_ok(
            spmx_embedding_read(engine, &(spmx_embedding_range){t, 0, 0, rows}, weights + t * rows * WIDTH));
    spmx_embedding_destroy(engine);
    spmx_context_destroy(own);
}

static void test_threads_change_no_bit(void **state) {
    (void)state;
    enum { LONG = 5000 };
    static float weights[2][TABLES * LONG * WIDTH];
    train_on_threads(1, weights[0], LONG);
    train_on_threads(2, weights[1], LONG);
    assert_memory_equal(weights[0], weights[1], sizeof weights[0]);
}

#define assert_refused(change, words)                                                                        \
    do {                                                                                                     \
        spmx_embedding_options options = usual_options();                                                    \
        if (is_last_rank())                                                                                  \
            (change);                                                                                        \
        assert_fails(spmx_embedding_create(context, &options, &engine), words);                              \
        assert_null(engine);                                                                                 \
    } while (0)

static void test_bad_configurations(void **state) {
    (void)state;
    spmx_embedding_batch_state *unknown = NULL;
    static const int features[] = {0, 4};
    assert_fails(spmx_embedding_batch_state_create((spmx_combiner[]){0, 3}, 2, &unknown),
                 "feature 1: unknown combiner 3");
    assert_refused(options.table_count = 0, "at least one table");
    assert_refused((options.feature_tables = features, options.feature_count = 2), "there is no table 4");
    assert_refused(options.feature_count = 2, "need feature_tables");
    assert_refused(options.queue_length = -1, "a queue holds");
    assert_refused(options.memory_budget = 100, "not enough memory");
    assert_refused(tables[1].struct_size = 0, "struct_size");
    assert_refused(tables[1].name = NULL, "needs a name");
    assert_refused(tables[1].name = "rows", "two tables are named rows");
    assert_refused(tables[1].rows = 0, "table columns: it needs rows");
    assert_refused(tables[1].rows = INT64_MAX, "not enough memory");
    assert_refused(tables[1].dtype = SPMX_I32, "not i32");
    assert_refused(tables[1].optimizer = 4, "unknown optimizer 4");
    assert_refused(tables[1].beta1 = 1, "beta1");
    assert_refused(tables[2].rank = world->size, "cannot go to rank");
    if (world->size > 1)
        assert_refused(tables[3].learning_rate = 2, "configuration differs between ranks");
    spmx_embedding_options options = usual_options();
    tables[2].initializer = "absent.npy";
    assert_ok(spmx_embedding_create(context, &options, &engine));
    assert_fails(spmx_embedding_initialize(engine), "table whole: absent.npy");
    assert_false(spmx_embedding_is_initialized(engine));
    spmx_embedding_destroy(engine);
}

static int open_context(void **state) {
    assert_ok(spmx_context_create(
        MPI_COMM_WORLD, &(spmx_context_options){sizeof(spmx_context_options), .threads = 1}, &context));
    assert_ok(spmx_embedding_batch_state_create((spmx_combiner[TABLES]){0}, TABLES, &sums));
    return enter_folder(state);
}

static int close_context(void **state) {
    int failed = leave_folder(state);
    spmx_embedding_batch_state_destroy(sums);
    spmx_context_destroy(context);
    return failed;
}

#define test_in_context(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

int main(void) {
    const struct CMUnitTest calls[] = {
        test_in_context(test_a_bad_batch_fails_everywhere_and_changes_nothing),
        test_in_context(test_calls_out_of_order),
        test_in_context(test_enqueue_waits_for_no_rank),
        test_in_context(test_ids_travel_once_and_tables_share_messages),
        test_in_context(test_a_long_bag_is_pushed),
        test_in_context(test_threads_change_no_bit),
        test_in_context(test_bad_configurations),
    };
    return run_on_ranks(calls);
}
