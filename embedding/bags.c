/* From the caller's lists to bags, and every way in which those lists can be wrong. */
#include "embedding/batch.h"
#include "expanders/gather/combiners.h"
#include "kernels/hash_bucket.h"

#include <string.h>

struct spmx_embedding_batch_state {
    int count;
    spmx_combiner combiners[];
};

spmx_status spmx_embedding_batch_state_create(const spmx_combiner *combiners, int count,
                                              spmx_embedding_batch_state **state) {
    SPMX_REQUIRE(state);
    *state = NULL;
    if (!combiners || count < 1)
        return spmx_fail(SPMX_INVALID, "a batch state needs a combiner for each feature");
    for (int f = 0; f < count; f++)
        if ((unsigned)combiners[f] > SPMX_COMBINE_SQRTN)
            return spmx_fail(SPMX_INVALID, "feature %d: unknown combiner %d; there are sum, mean and sqrtn",
                             f, (int)combiners[f]);
    SPMX_TRY(spmx_allocate(state, 1, sizeof **state + (size_t)count * sizeof *combiners));
    (*state)->count = count;
    memcpy((*state)->combiners, combiners, (size_t)count * sizeof *combiners);
    return SPMX_OK;
}

void spmx_embedding_batch_state_destroy(spmx_embedding_batch_state *state) {
    spmx_free(state);
}

static spmx_status check_list(const spmx_embedding_list *list, const char *name, int features,
                              bool optional) {
    if (list->count != features && !(optional && list->count == 0))
        return spmx_fail(SPMX_INVALID, "the list of %s has %d entries, not one for each of the %d features",
                         name, list->count, features);
    return list->arrays || !list->count ? SPMX_OK : spmx_fail(SPMX_INVALID, "the list of %s is NULL", name);
}

spmx_status spmx_batch_check(const spmx_embedding_batch *batch, int feature_count, int64_t *ids) {
    if (!batch->state)
        return spmx_fail(SPMX_INVALID, "it has no batch state");
    if (batch->state->count != feature_count)
        return spmx_fail(SPMX_INVALID,
                         "its batch state has %d combiners, not one for each of the %d features",
                         batch->state->count, feature_count);
    if (batch->samples < 0)
        return spmx_fail(SPMX_INVALID, "it cannot have %" PRId64 " samples", batch->samples);
    SPMX_TRY(spmx_check_local_rows(batch->samples));
    SPMX_TRY(check_list(&batch->sample_indices, "sample indices", feature_count, true));
    SPMX_TRY(check_list(&batch->embedding_indices, "embedding indices", feature_count, false));
    *ids = 0;
    for (int f = 0; f < feature_count; f++)
        *ids += spmx_clamp(batch->embedding_indices.arrays[f].count, 0, UINT32_MAX);
    return check_list(&batch->aggregation_weights, "aggregation weights", feature_count, true);
}

typedef struct feature {
    spmx_embedding_array samples, ids, weights;
    spmx_combiner combiner;
} feature;

static feature feature_of(const spmx_embedding_batch *batch, int index) {
    feature f = {.ids = batch->embedding_indices.arrays[index], .combiner = batch->state->combiners[index]};
    if (batch->sample_indices.count)
        f.samples = batch->sample_indices.arrays[index];
    if (batch->aggregation_weights.count)
        f.weights = batch->aggregation_weights.arrays[index];
    return f;
}

static spmx_status check_array(const spmx_embedding_array *array, const char *name, bool fits,
                               const char *dtypes) {
    if (array->count < 0 || array->count >= UINT32_MAX)
        return spmx_fail(SPMX_INVALID, "there cannot be %" PRId64 " %s", array->count, name);
    if (array->count && !array->values)
        return spmx_fail(SPMX_INVALID, "the %s are NULL", name);
    if (array->count && !fits)
        return spmx_fail(SPMX_INVALID, "%s must be %s, not %s", name, dtypes, spmx_dtype_name(array->dtype));
    return SPMX_OK;
}

static bool is_index(spmx_dtype dtype) {
    return dtype == SPMX_I32 || dtype == SPMX_I64;
}

static spmx_status check_lengths(const feature *f, const spmx_embedding_batch *batch) {
    const char *name = batch->offsets ? "offsets" : "sample indices";
    SPMX_TRY(check_array(&f->samples, name, is_index(f->samples.dtype), "i32 or i64"));
    SPMX_TRY(
        check_array(&f->ids, "ids", is_index(f->ids.dtype) || f->ids.dtype == SPMX_STR, "i32, i64 or str"));
    SPMX_TRY(check_array(&f->weights, "weights", f->weights.dtype == SPMX_F32 || f->weights.dtype == SPMX_F64,
                         "f32 or f64"));
    if (f->weights.count && f->weights.count != f->ids.count)
        return spmx_fail(SPMX_INVALID, "there are %" PRId64 " weights for %" PRId64 " ids", f->weights.count,
                         f->ids.count);
    if (!f->samples.count && f->ids.count && f->ids.count != batch->samples)
        return spmx_fail(SPMX_INVALID, "there are %" PRId64 " ids for %" PRId64 " samples, and no %s",
                         f->ids.count, batch->samples, name);
    if (f->samples.count && batch->offsets && f->samples.count != batch->samples + 1)
        return spmx_fail(SPMX_INVALID, "%" PRId64 " samples need %" PRId64 " offsets, not %" PRId64,
                         batch->samples, batch->samples + 1, f->samples.count);
    if (f->samples.count && !batch->offsets && f->samples.count != f->ids.count)
        return spmx_fail(SPMX_INVALID, "there are %" PRId64 " sample indices for %" PRId64 " ids",
                         f->samples.count, f->ids.count);
    return SPMX_OK;
}

/* One feature's share of the table's bags. */
typedef struct filling {
    int64_t samples;
    int64_t *start;        /* [samples + 1], of which the first is set; counts in the table's ids */
    const uint32_t *order; /* the caller's place of each id; NULL: as it comes */
    int64_t *ids;          /* the table's, as are the weights */
    void *weights;
    char *divisors; /* of the feature's own bags */
    spmx_dtype real;
} filling;

static spmx_status start_by_offsets(const feature *f, filling *to) {
    int64_t before = spmx_id_at(f->samples.values, f->samples.dtype, 0);
    if (before != 0)
        return spmx_fail(SPMX_INVALID, "the offsets start at %" PRId64 ", not at 0", before);
    for (int64_t s = 1; s <= to->samples; s++) {
        int64_t offset = spmx_id_at(f->samples.values, f->samples.dtype, s);
        if (offset < before)
            return spmx_fail(SPMX_INVALID,
                             "the offsets go down, from %" PRId64 " to %" PRId64 " at position %" PRId64,
                             before, offset, s);
        to->start[s] = to->start[0] + spmx_min(offset, f->ids.count);
        before = offset;
    }
    if (before != f->ids.count)
        return spmx_fail(SPMX_INVALID, "the offsets end at %" PRId64 ", not at the number of ids, %" PRId64,
                         before, f->ids.count);
    return SPMX_OK;
}

static spmx_status start_by_indices(const feature *f, spmx_thread_memory *space, filling *to) {
    uint32_t *numbers = NULL;
    SPMX_TRY(SPMX_TAKE(&space->scratch, numbers, f->samples.count));
    for (int64_t i = 0; i < f->samples.count; i++) {
        int64_t sample = spmx_id_at(f->samples.values, f->samples.dtype, i);
        if (sample < 0 || sample >= to->samples)
            return spmx_fail(SPMX_INVALID, "sample %" PRId64 " is outside the batch, which has %" PRId64,
                             sample, to->samples);
        numbers[i] = (uint32_t)sample;
    }
    SPMX_TRY(spmx_segments_group(&space->by_sample, to->samples, numbers, f->samples.count));
    space->scratch.used--;
    for (int64_t s = 1; s <= to->samples; s++)
        to->start[s] = to->start[0] + space->by_sample.start[s];
    to->order = space->by_sample.source;
    return SPMX_OK;
}

static spmx_status fill_ids(const feature *f, const spmx_embedding_table *table, const filling *to) {
    const spmx_embedding_array from = f->ids;
    const uint32_t *order = to->order;
    int64_t *ids = to->ids + to->start[0];
    if (from.dtype != SPMX_STR) {
        for (int64_t i = 0; i < from.count; i++)
            ids[i] = spmx_id_at(from.values, from.dtype, order ? order[i] : i);
        return SPMX_OK;
    }
    uint64_t buckets = (uint64_t)table->rows, reciprocal = UINT64_MAX / buckets;
    bool farmhash = table->hash == SPMX_HASH_FARMHASH;
    for (int64_t i = 0; i < from.count; i++) {
        spmx_string text = ((const spmx_string *)from.values)[order ? order[i] : i];
        if (text.size < 0 || (text.size && !text.bytes))
            return spmx_fail(SPMX_INVALID, "a string has a size of %" PRId64 "%s", text.size,
                             text.bytes ? "" : " and no bytes");
        ids[i] = text.size ? (int64_t)spmx_hash_to_bucket(text, farmhash, buckets, reciprocal) : SPMX_PADDING;
    }
    return SPMX_OK;
}

static void fill_weights(const feature *f, const filling *to) {
    for (int64_t i = 0; i < f->ids.count; i++) {
        int64_t from = to->order ? to->order[i] : i;
        double weight = !f->weights.count              ? 1
                        : f->weights.dtype == SPMX_F32 ? ((const float *)f->weights.values)[from]
                                                       : ((const double *)f->weights.values)[from];
        if (to->real == SPMX_F32)
            ((float *)to->weights)[to->start[0] + i] = (float)weight;
        else
            ((double *)to->weights)[to->start[0] + i] = weight;
    }
}

/* A bag whose divisor is zero becomes padding, so that it trains nothing. */
static spmx_status fill_divisors(const feature *f, int64_t rows, const filling *to) {
    if (f->combiner == SPMX_COMBINE_SUM) {
        for (int64_t s = 0; s < to->samples; s++)
            spmx_store_real(to->real, to->divisors, s, 1);
        return SPMX_OK;
    }
    spmx_find_divisors(to->divisors, to->real, &(spmx_bags){to->samples, to->start, to->ids, SPMX_I64},
                       f->weights.count ? to->weights : NULL, f->combiner == SPMX_COMBINE_SQRTN);
    for (int64_t s = 0; f->weights.count && s < to->samples; s++) {
        if (spmx_load_real(to->real, to->divisors, s) != 0)
            continue;
        SPMX_TRY(spmx_check_ids(to->ids + to->start[s], SPMX_I64, to->start[s + 1] - to->start[s], rows));
        for (int64_t at = to->start[s]; at < to->start[s + 1]; at++)
            to->ids[at] = SPMX_PADDING;
    }
    return SPMX_OK;
}

static spmx_status fill(const feature *f, bool offsets, const spmx_table *table, spmx_thread_memory *space,
                        filling to) {
    if (f->samples.count)
        SPMX_TRY(offsets ? start_by_offsets(f, &to) : start_by_indices(f, space, &to));
    else
        for (int64_t s = 1; s <= to.samples; s++)
            to.start[s] = to.start[0] + spmx_min(s, f->ids.count);
    SPMX_TRY(fill_ids(f, &table->config, &to));
    if (to.weights)
        fill_weights(f, &to);
    return to.divisors ? fill_divisors(f, table->config.rows, &to) : SPMX_OK;
}

spmx_status spmx_batch_bags(const spmx_embedding_batch *batch, const spmx_table *table,
                            spmx_thread_memory *space, spmx_bags *bags, void **weights,
                            spmx_factors *divisors) {
    filling to = {.samples = batch->samples, .real = spmx_table_real(table)};
    int64_t count = 0;
    bool weighted = false, divides = false;
    size_t size = spmx_dtype_size(to.real);
    for (int i = 0; i < table->feature_count; i++) {
        feature f = feature_of(batch, table->features[i]);
        SPMX_TRY(spmx_fail_at(check_lengths(&f, batch), "feature %d", table->features[i]));
        count += f.ids.count;
        weighted |= f.weights.count > 0;
        divides |= f.combiner != SPMX_COMBINE_SUM;
    }
    SPMX_TRY(SPMX_TAKE(&space->scratch, to.start, to.samples * table->feature_count + 1));
    SPMX_TRY(SPMX_TAKE(&space->scratch, to.ids, count));
    if (weighted)
        SPMX_TRY(spmx_scratch_take(&space->scratch, &to.weights, count, size));
    if (divides)
        SPMX_TRY(
            spmx_buffer_reserve(&divisors->memory, &to.divisors, to.samples * table->feature_count, size));
    divisors->values = to.divisors;
    *bags = (spmx_bags){to.samples * table->feature_count, to.start, to.ids, SPMX_I64};
    *weights = to.weights;
    to.start[0] = 0;
    for (int i = 0; i < table->feature_count; i++, to.start += to.samples) {
        feature f = feature_of(batch, table->features[i]);
        SPMX_TRY(spmx_fail_at(fill(&f, batch->offsets, table, space, to), "feature %d", table->features[i]));
        if (divides)
            to.divisors += (size_t)to.samples * size;
    }
    return SPMX_OK;
}

spmx_status spmx_batch_check_arrays(const spmx_held_batch *batch, int feature_count, const char *what,
                                    int64_t samples, const void *const *arrays, int count) {
    if (count != feature_count || !arrays)
        return spmx_fail(SPMX_INVALID, "the list of %s has %d entries, not one for each of the %d features",
                         what, arrays ? count : 0, feature_count);
    if (samples != batch->samples)
        return spmx_fail(SPMX_INVALID, "the %s are for %" PRId64 " samples, but the batch has %" PRId64, what,
                         samples, batch->samples);
    for (int f = 0; samples && f < count; f++)
        if (!arrays[f])
            return spmx_fail(SPMX_INVALID, "feature %d: the %s are NULL", f, what);
    return SPMX_OK;
}

spmx_status spmx_fail_at_batch(spmx_status status, const spmx_held_batch *batch, int rank) {
    return spmx_fail_at(status, "batch %" PRId64 " on rank %d", batch->number, rank);
}
