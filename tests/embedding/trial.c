#include "tests/embedding/trial.h"

#include "core/type.h"
#include "kernels/fingerprint.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

static const spmx_dtype dtypes[] = {SPMX_F32, SPMX_F64, SPMX_F16, SPMX_BF16};
/* A half that rounds the other way once stays a unit off. */
static const double tolerances[] = {
    [SPMX_F32] = 2e-5, [SPMX_F64] = 1e-12, [SPMX_F16] = 4e-3, [SPMX_BF16] = 3e-2};

static spmx_dtype real_of(const spmx_embedding_table *table) {
    return table->dtype == SPMX_F64 ? SPMX_F64 : SPMX_F32;
}

static double *read_part(trial *t, int table, spmx_embedding_part part, spmx_dtype dtype, int64_t rows,
                         int64_t width) {
    double *raw = calloc((size_t)(rows * width), sizeof *raw),
           *values = calloc((size_t)(rows * width), sizeof *raw);
    assert_ok(spmx_embedding_read(t->engine, &(spmx_embedding_range){table, part, 0, rows}, raw));
    for (int64_t i = 0; i < rows * width; i++)
        values[i] = spmx_load_real(dtype, raw, i);
    free(raw);
    return values;
}

static void add_table(trial *t, int i, uint64_t *seed) {
    static const int64_t rows[] = {1, 2, 7, 60, 300, 300}, widths[] = {1, 2, 5, 16, 19, WIDEST};
    snprintf(t->names[i], sizeof t->names[i], "t%d", i);
    t->tables[i] = (spmx_embedding_table){.struct_size = sizeof *t->tables,
                                          .name = t->names[i],
                                          .optimizer = i % 4,
                                          .sharding = i / 4 % 5,
                                          .dtype = dtypes[i / 20],
                                          .rank = i % t->ranks,
                                          .hash = i % 3 == 0 && spmx_fingerprint64,
                                          .learning_rate = 0.05,
                                          .epsilon = 1e-3,
                                          .initial_accumulator = i % 3 * 0.125,
                                          .beta2 = i % 8 == 3 ? 0.9 : 0};
    t->tables[i].rows = rows[random_below(seed, 6)];
    t->tables[i].width = widths[random_below(seed, 6)];
    for (int f = 0; f < (i < 20 || i % 7 == 0 ? 3 : i % 19 != 0); f++) {
        t->combiners[t->feature_count] = (i + f) % 3;
        t->feature_tables[t->feature_count++] = i;
    }
}

static void start_reference(trial *t, int i) {
    const spmx_embedding_table *c = &t->tables[i];
    size_t count = (size_t)(c->rows * c->width);
    reference_table *r = &t->references[i];
    *r = (reference_table){c->rows,
                           c->width,
                           c->optimizer,
                           0,
                           c->epsilon,
                           0.9,
                           c->beta2 != 0 ? c->beta2 : 0.999,
                           read_part(t, i, SPMX_PART_WEIGHTS, c->dtype, c->rows, c->width),
                           calloc(count, sizeof(double)),
                           calloc(count, sizeof(double)),
                           calloc(count, sizeof(double)),
                           calloc(count, 1)};
    for (size_t at = 0; at < count && c->optimizer != SPMX_OPTIMIZER_LAZY_ADAM; at++)
        r->first[at] = c->initial_accumulator;
    t->ever_touched[i] = calloc(count, 1);
}

trial *trial_open(spmx_context *context, bool progress_thread) {
    trial *t = calloc(1, sizeof *t);
    uint64_t seed = 1;
    t->context = context;
    t->rank = spmx_context_rank(context);
    t->ranks = spmx_context_size(context);
    for (; t->table_count < MOST_TABLES; t->table_count++)
        add_table(t, t->table_count, &seed);
    spmx_embedding_options options = {sizeof options, t->tables,        t->feature_tables,
                                      t->table_count, t->feature_count, .progress_thread = progress_thread};
    assert_ok(spmx_embedding_create(context, &options, &t->engine));
    assert_ok(spmx_embedding_initialize(t->engine));
    assert_ok(spmx_embedding_batch_state_create(t->combiners, t->feature_count, &t->state));
    for (int i = 0; i < t->table_count; i++)
        start_reference(t, i);
    return t;
}

void trial_close(trial *t) {
    for (int i = 0; i < t->table_count; i++) {
        reference_table *r = &t->references[i];
        free(r->weights), free(r->first), free(r->second), free(r->gradient), free(r->touched),
            free(t->ever_touched[i]);
    }
    spmx_embedding_batch_state_destroy(t->state);
    spmx_embedding_destroy(t->engine);
    free(t);
}

/* One feature of a whole step. */
typedef struct feature {
    reference_bags bags;
    int64_t sample[MOST_IDS], id[MOST_IDS];
    double weight[MOST_IDS], gradients[MOST_SAMPLES * WIDEST];
    char text[MOST_IDS][8];
    bool one_each, weighted, strings;
} feature;

static int64_t samples_in(int64_t step) {
    return step == 4 ? 0 : MOST_SAMPLES - step % 3;
}

static bool is_inference(int64_t step) {
    return step % 7 == 6;
}

static bool has_offsets(int64_t step) {
    return step % 2;
}

static void draw_id(feature *f, int64_t i, const spmx_embedding_table *table, uint64_t *seed) {
    int64_t id = random_below(seed, 8)
                     ? random_below(seed, random_below(seed, 2) ? table->rows : spmx_min(table->rows, 3))
                     : -1;
    f->text[i][0] = 0;
    size_t size = (size_t)(id < 0 ? 0 : snprintf(f->text[i], sizeof f->text[i], "s%d", (int)id % 1000));
    uint64_t hash = table->hash == SPMX_HASH_FARMHASH ? spmx_fingerprint64(f->text[i], size)
                                                      : XXH3_64bits(f->text[i], size);
    f->id[i] = f->strings && id >= 0 ? (int64_t)(hash % (uint64_t)table->rows) : id;
}

/* Weights are multiples of a half, so that divisors are often exactly zero. */
static void draw_feature(const trial *t, int64_t step, int index, feature *f) {
    const spmx_embedding_table *table = &t->tables[t->feature_tables[index]];
    uint64_t seed = (uint64_t)(step * MOST_FEATURES + index);
    int64_t samples = samples_in(step);
    f->one_each = random_below(&seed, 5) == 0;
    f->weighted = random_below(&seed, 2) && step != 2;
    f->strings = random_below(&seed, 4) == 0;
    f->bags = (reference_bags){samples,
                               f->one_each || !samples ? samples : random_below(&seed, MOST_IDS),
                               t->combiners[index],
                               f->sample,
                               f->id,
                               f->weight};
    for (int64_t i = 0; i < f->bags.count; i++) {
        f->sample[i] = f->one_each         ? i
                       : has_offsets(step) ? i * i * samples / (f->bags.count * f->bags.count)
                                           : random_below(&seed, samples);
        f->weight[i] = f->weighted ? (double)(random_below(&seed, 5) - 1) / 2 : 1;
        draw_id(f, i, table, &seed);
    }
    for (int64_t at = 0; at < samples * table->width; at++)
        f->gradients[at] = (float)random_real(&seed);
}

/* Uneven, and often empty. */
static int64_t first_sample(const trial *t, int64_t step, int rank) {
    uint64_t seed = (uint64_t)step;
    int64_t first = 0, samples = samples_in(step);
    for (int r = 0; r < rank; r++)
        first = spmx_min(samples, first + random_below(&seed, 2 * MOST_SAMPLES / t->ranks + 1));
    return rank == t->ranks ? samples : first;
}

typedef struct arrays {
    int64_t samples[MOST_IDS + 1];
    spmx_string ids[MOST_IDS];
    double weights[MOST_IDS];
    char text[MOST_IDS][8];
} arrays;

/* The samples from `first` to `end`, in dtypes that change with `variant`. */
static void present(const feature *f, int64_t first, int64_t end, bool offsets, int64_t variant, arrays *a,
                    spmx_embedding_array *samples, spmx_embedding_array *ids, spmx_embedding_array *weights) {
    *samples = (spmx_embedding_array){variant & 1 ? SPMX_I32 : SPMX_I64, 0, a->samples};
    *ids = (spmx_embedding_array){f->strings ? SPMX_STR : variant & 2 ? SPMX_I32 : SPMX_I64, 0, a->ids};
    *weights = (spmx_embedding_array){variant & 4 ? SPMX_F32 : SPMX_F64, 0, a->weights};
    memcpy(a->text, f->text, sizeof a->text);
    for (int64_t i = 0; i < f->bags.count; i++) {
        if (f->sample[i] < first || f->sample[i] >= end)
            continue;
        if (offsets)
            for (int64_t s = f->sample[i] - first + 1; s <= end - first; s++)
                spmx_store_integer(samples->dtype, a->samples, s, ids->count + 1);
        else
            spmx_store_integer(samples->dtype, a->samples, ids->count, f->sample[i] - first);
        if (f->strings)
            a->ids[ids->count] = (spmx_string){a->text[i], (int64_t)strlen(a->text[i])};
        else
            spmx_store_integer(ids->dtype, a->ids, ids->count, f->id[i]);
        spmx_store_real(weights->dtype, a->weights, ids->count++, f->weight[i]);
    }
    samples->count = f->one_each ? 0 : offsets ? end - first + 1 : ids->count;
    weights->count = f->weighted ? ids->count : 0;
}

void trial_enqueue(trial *t, int64_t step) {
    int64_t first = first_sample(t, step, t->rank), end = first_sample(t, step, t->rank + 1);
    spmx_embedding_array samples[MOST_FEATURES], ids[MOST_FEATURES], weights[MOST_FEATURES];
    arrays *memory = calloc(MOST_FEATURES, sizeof *memory);
    for (int i = 0; i < t->feature_count; i++) {
        feature f;
        draw_feature(t, step, i, &f);
        present(&f, first, end, has_offsets(step), step / 2 + i + t->rank, &memory[i], &samples[i], &ids[i],
                &weights[i]);
    }
    spmx_embedding_batch batch = {sizeof batch,
                                  t->state,
                                  end - first,
                                  {samples, t->feature_count},
                                  {ids, t->feature_count},
                                  {weights, step == 2 ? 0 : t->feature_count},
                                  has_offsets(step),
                                  is_inference(step)};
    assert_ok(spmx_embedding_enqueue(t->engine, &batch));
    free(memory);
}

static void assert_close(const spmx_embedding_table *table, const char *what, double got, double expected,
                         double scale) {
    if (!(fabs(got - expected) <= scale * fmax(1, fabs(expected))))
        fail_msg("%s of table %s: %.17g, not %.17g", what, table->name, got, expected);
}

static void allocate_rows(const trial *t, int64_t samples, void **rows) {
    for (int i = 0; i < t->feature_count; i++) {
        const spmx_embedding_table *table = &t->tables[t->feature_tables[i]];
        size_t bytes = (size_t)(samples * table->width) * spmx_dtype_size(real_of(table));
        rows[i] = samples ? memset(malloc(bytes), 0xff, bytes) : NULL;
    }
}

void trial_receive(trial *t, int64_t step) {
    int64_t first = first_sample(t, step, t->rank), samples = first_sample(t, step, t->rank + 1) - first;
    void *rows[MOST_FEATURES];
    allocate_rows(t, samples, rows);
    assert_ok(spmx_embedding_receive(t->engine, samples, rows, t->feature_count));
    for (int i = 0; i < t->feature_count; free(rows[i++])) {
        const spmx_embedding_table *table = &t->tables[t->feature_tables[i]];
        double expected[MOST_SAMPLES * WIDEST];
        feature f;
        draw_feature(t, step, i, &f);
        reference_forward(&t->references[t->feature_tables[i]], &f.bags, expected);
        for (int64_t at = 0; at < samples * table->width; at++)
            assert_close(table, "an activation", spmx_load_real(real_of(table), rows[i], at),
                         expected[first * table->width + at], 4 * tolerances[table->dtype]);
    }
}

/* Odd steps have rates of their own. */
static double rate_at(const trial *t, int64_t step, int table) {
    return step % 2 ? 0.1 / (double)(1 + (step + table) % 4) : t->tables[table].learning_rate;
}

void trial_imagine(trial *t, int64_t step) {
    if (is_inference(step))
        return;
    for (int i = 0; i < t->feature_count; i++) {
        feature f;
        draw_feature(t, step, i, &f);
        reference_backward(&t->references[t->feature_tables[i]], &f.bags, f.gradients);
    }
    for (int i = 0; i < t->table_count; i++) {
        reference_table *r = &t->references[i];
        for (int64_t row = 0; row < r->rows; row++)
            t->ever_touched[i][row] |= r->touched[row];
        reference_step(r, rate_at(t, step, i));
        for (int64_t at = 0; !spmx_dtype_computes(t->tables[i].dtype) && at < r->rows * r->width; at++) {
            uint16_t half = 0;
            spmx_store_real(t->tables[i].dtype, &half, 0, r->weights[at]);
            r->weights[at] = spmx_load_real(t->tables[i].dtype, &half, 0);
        }
    }
}

void trial_send(trial *t, int64_t step) {
    int64_t first = first_sample(t, step, t->rank), samples = first_sample(t, step, t->rank + 1) - first;
    void *rows[MOST_FEATURES];
    double rates[MOST_TABLES];
    if (is_inference(step))
        return;
    allocate_rows(t, samples, rows);
    for (int i = 0; i < t->feature_count; i++) {
        const spmx_embedding_table *table = &t->tables[t->feature_tables[i]];
        feature f;
        draw_feature(t, step, i, &f);
        for (int64_t at = 0; at < samples * table->width; at++)
            spmx_store_real(real_of(table), rows[i], at, f.gradients[first * table->width + at]);
    }
    for (int i = 0; i < t->table_count; i++)
        rates[i] = rate_at(t, step, i);
    assert_ok(spmx_embedding_send_gradients(t->engine, samples, (const void *const *)rows, t->feature_count,
                                            step % 2 ? rates : NULL));
    for (int i = 0; i < t->feature_count; i++)
        free(rows[i]);
    trial_imagine(t, step);
}

static void compare_part(trial *t, int i, spmx_embedding_part part, const double *expected, int64_t width) {
    const spmx_embedding_table *table = &t->tables[i];
    spmx_dtype dtype = part == SPMX_PART_WEIGHTS ? table->dtype : real_of(table);
    double *got = read_part(t, i, part, dtype, table->rows, width);
    for (int64_t at = 0; at < table->rows * width; at++)
        assert_close(table, part == SPMX_PART_WEIGHTS ? "a weight" : "a slot", got[at], expected[at],
                     t->ever_touched[i][at / width] ? tolerances[dtype] : 0);
    assert_ok(
        spmx_context_compare(t->context, got, (size_t)(table->rows * width) * sizeof *got, "a replica"));
    free(got);
}

void trial_compare(trial *t) {
    for (int i = 0; i < t->table_count; i++) {
        const reference_table *r = &t->references[i];
        int64_t step = -1;
        compare_part(t, i, SPMX_PART_WEIGHTS, r->weights, r->width);
        if (r->optimizer == REFERENCE_ADAGRAD || r->optimizer == REFERENCE_ROWWISE)
            compare_part(t, i, SPMX_PART_ACCUMULATOR, r->first,
                         r->optimizer == REFERENCE_ROWWISE ? 1 : r->width);
        if (r->optimizer != REFERENCE_ADAM)
            continue;
        compare_part(t, i, SPMX_PART_FIRST_MOMENT, r->first, r->width);
        compare_part(t, i, SPMX_PART_SECOND_MOMENT, r->second, r->width);
        assert_ok(spmx_embedding_read(t->engine, &(spmx_embedding_range){i, SPMX_PART_STEP, 0, 1}, &step));
        assert_int_equal(step, r->step);
    }
}
