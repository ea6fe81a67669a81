#include "embedding/table.h"

#include "core/number.h"
#include "kernels/fingerprint.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { LONGEST_NAME = 200, WIDEST = 1 << 24, USUAL_IDS = 1024 };

spmx_status spmx_fail_at_table(spmx_status status, const spmx_table *table) {
    return spmx_fail_at(status, "table %s", table->config.name);
}

static spmx_status check_range(const char *what, double value, double least, double most) {
    if (value >= least && value <= most)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "%s must be from %.9g to %.9g, not %.9g", what, least, most, value);
}

spmx_status spmx_check_learning_rate(double rate) {
    return check_range("the learning rate", rate, 0, FLT_MAX);
}

static spmx_status check(const spmx_embedding_table *c, int ranks) {
    if (c->rows < 1 || c->width < 1 || c->width > WIDEST)
        return spmx_fail(SPMX_INVALID, "it needs rows, and a width from 1 to %d, not %" PRId64 " by %" PRId64,
                         WIDEST, c->rows, c->width);
    if ((double)c->rows * (double)c->width > 0x1p52)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory: it has %" PRId64 " by %" PRId64 " elements",
                         c->rows, c->width);
    if (!spmx_dtype_is_float(c->dtype))
        return spmx_fail(SPMX_INVALID, "its dtype must be f32, f64, f16 or bf16, not %s",
                         spmx_dtype_name(c->dtype));
    if ((unsigned)c->hash > SPMX_HASH_FARMHASH)
        return spmx_fail(SPMX_INVALID, "unknown hash %d", (int)c->hash);
    if (c->hash == SPMX_HASH_FARMHASH)
        SPMX_TRY(spmx_require_farmhash());
    if ((unsigned)c->optimizer > SPMX_OPTIMIZER_LAZY_ADAM)
        return spmx_fail(SPMX_INVALID, "unknown optimizer %d", (int)c->optimizer);
    if ((unsigned)c->sharding > SPMX_SHARD_REPLICATED)
        return spmx_fail(SPMX_INVALID, "unknown sharding %d", (int)c->sharding);
    if (c->sharding == SPMX_SHARD_WHOLE && (c->rank < 0 || c->rank >= ranks))
        return spmx_fail(SPMX_INVALID, "it cannot go to rank %" PRId64 ": the job has %d", c->rank, ranks);
    if (c->expected_ids < 0)
        return spmx_fail(SPMX_INVALID, "expected_ids cannot be %" PRId64, c->expected_ids);
    SPMX_TRY(spmx_check_learning_rate(c->learning_rate));
    SPMX_TRY(check_range("epsilon", c->epsilon, FLT_MIN, FLT_MAX));
    SPMX_TRY(check_range("initial_accumulator", c->initial_accumulator, 0, FLT_MAX));
    SPMX_TRY(check_range("beta1", c->beta1, 0, 1 - FLT_EPSILON));
    return check_range("beta2", c->beta2, 0, 1 - FLT_EPSILON);
}

static spmx_label real_text(double value) {
    spmx_label label = {""};
    spmx_print_real(label.text, value);
    return label;
}

spmx_status spmx_table_configure(spmx_table *table, const void *given, int ranks, spmx_pool *pool) {
    spmx_embedding_table *c = &table->config;
    SPMX_TRY(spmx_read_options(c, sizeof *c, given));
    if (!c->name || !*c->name || strlen(c->name) > LONGEST_NAME)
        return spmx_fail(SPMX_INVALID, "each table needs a name of 1 to %d bytes", LONGEST_NAME);
    c->epsilon = c->epsilon != 0 ? c->epsilon : c->optimizer == SPMX_OPTIMIZER_LAZY_ADAM ? 1e-8 : 1e-10;
    c->beta1 = c->beta1 != 0 ? c->beta1 : 0.9;
    c->beta2 = c->beta2 != 0 ? c->beta2 : 0.999;
    c->expected_ids = c->expected_ids ? c->expected_ids : USUAL_IDS;
    SPMX_TRY(spmx_fail_at_table(check(c, ranks), table));
    spmx_label uniform = {""}, bound = real_text(1 / sqrt((double)c->width));
    spmx_label_add(&uniform, "random:seed=%" PRIu64 ",low=-%s,high=%s",
                   (uint64_t)XXH3_64bits(c->name, strlen(c->name)) >> 1, bound.text, bound.text);
    const char *initializer = c->initializer ? c->initializer : uniform.text;
    SPMX_TRY(spmx_pool_copy(pool, &c->initializer, initializer, strlen(initializer)));
    SPMX_TRY(spmx_pool_copy(pool, &c->name, c->name, strlen(c->name)));
    SPMX_TRY(SPMX_POOL_NEW(pool, table->shards, ranks));
    return SPMX_POOL_NEW(pool, table->bounds, ranks + 1);
}

uint64_t spmx_table_hash(const spmx_table *table, uint64_t seed) {
    const spmx_embedding_table *c = &table->config;
    int64_t rank = c->sharding == SPMX_SHARD_WHOLE ? c->rank : 0;
    int64_t integers[] = {c->rows,      c->width,    c->dtype, c->hash,
                          c->optimizer, c->sharding, rank,     c->expected_ids};
    double reals[] = {c->learning_rate, c->epsilon, c->initial_accumulator, c->beta1, c->beta2};
    seed = XXH3_64bits_withSeed(integers, sizeof integers, XXH3_64bits_withSeed(reals, sizeof reals, seed));
    seed = XXH3_64bits_withSeed(c->name, strlen(c->name), seed);
    return XXH3_64bits_withSeed(c->initializer, strlen(c->initializer), seed);
}

const char *spmx_part_name(spmx_embedding_part part) {
    static const char *const names[] = {"weights", "accumulator", "first_moment", "second_moment", "step"};
    return (unsigned)part < SPMX_PART_COUNT ? names[part] : "such part";
}

bool spmx_table_has(const spmx_table *table, spmx_embedding_part part) {
    spmx_optimizer optimizer = table->config.optimizer;
    if (part == SPMX_PART_ACCUMULATOR)
        return optimizer == SPMX_OPTIMIZER_ADAGRAD || optimizer == SPMX_OPTIMIZER_ROWWISE_ADAGRAD;
    return part == SPMX_PART_WEIGHTS ||
           ((unsigned)part < SPMX_PART_COUNT && optimizer == SPMX_OPTIMIZER_LAZY_ADAM);
}

spmx_type spmx_part_type(const spmx_table *table, spmx_embedding_part part) {
    const spmx_embedding_table *c = &table->config;
    if (part == SPMX_PART_STEP)
        return (spmx_type){SPMX_I64, false, 1, {1}};
    if (part == SPMX_PART_ACCUMULATOR && c->optimizer == SPMX_OPTIMIZER_ROWWISE_ADAGRAD)
        return (spmx_type){spmx_table_real(table), false, 1, {c->rows}};
    return (spmx_type){
        part == SPMX_PART_WEIGHTS ? c->dtype : spmx_table_real(table), false, 2, {c->rows, c->width}};
}

int64_t spmx_table_row_bytes(const spmx_table *table, int64_t columns) {
    int64_t bytes = 0;
    for (spmx_embedding_part part = SPMX_PART_WEIGHTS; part < SPMX_PART_STEP; part++) {
        spmx_type type = spmx_part_type(table, part);
        if (spmx_table_has(table, part))
            bytes += (type.rank == 2 ? columns : 1) * (int64_t)spmx_dtype_size(type.dtype);
    }
    return bytes;
}

/* A part that lacks the dimension in which the table is cut is on every rank. */
static spmx_layout layout_of(const spmx_table *table, spmx_embedding_part part, const spmx_mesh *mesh) {
    int d = table->sharding == SPMX_SHARD_COLUMNS;
    if (table->sharding == SPMX_SHARD_REPLICATED || part == SPMX_PART_STEP ||
        d == spmx_part_type(table, part).rank || mesh->size == 1)
        return (spmx_layout){0};
    spmx_layout layout = spmx_layout_along(mesh, d);
    layout.dim[d].bounds = table->bounds;
    return layout;
}

spmx_status spmx_load_as(spmx_context *context, const char *source, const spmx_type *type,
                         const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_source *opened = NULL;
    spmx_source_options options = spmx_context_source_options(context, NULL);
    SPMX_TRY(spmx_source_open(context->mesh, source, type, &options, &opened));
    spmx_status status = spmx_source_load(opened, type, layout, tensor);
    spmx_source_close(opened);
    return status;
}

static spmx_status fill_part(spmx_table *table, spmx_embedding_part part, spmx_context *context) {
    spmx_type type = spmx_part_type(table, part);
    spmx_layout layout = layout_of(table, part, context->mesh);
    spmx_tensor *tensor = NULL;
    spmx_label fill = {"fill:"};
    spmx_label_add(&fill, "%s",
                   real_text(part == SPMX_PART_ACCUMULATOR ? table->config.initial_accumulator : 0).text);
    SPMX_TRY(spmx_load_as(context, part == SPMX_PART_WEIGHTS ? table->config.initializer : fill.text, &type,
                          &layout, &tensor));
    spmx_status status = spmx_variable_new(context, tensor, &table->parts[part]);
    spmx_tensor_release(tensor);
    return status;
}

static spmx_status find_owners(spmx_table *table, const spmx_mesh *mesh) {
    spmx_layout layout = layout_of(table, SPMX_PART_WEIGHTS, mesh);
    spmx_ownership ownership = {.split = &layout.dim[0], .rows = table->config.rows, .planes = 1};
    if (table->sharding == SPMX_SHARD_REPLICATED)
        SPMX_TRY(spmx_owners_init(&table->own_copy, mesh, &ownership));
    ownership.among = spmx_mesh_axes(mesh);
    return spmx_owners_init(&table->owners, mesh, &ownership);
}

spmx_status spmx_table_fill(spmx_table *table, spmx_context *context) {
    SPMX_TRY(spmx_fail_at_table(find_owners(table, context->mesh), table));
    for (int part = 0; part < SPMX_PART_COUNT; part++)
        if (spmx_table_has(table, part))
            SPMX_TRY(spmx_fail_at_table(fill_part(table, part, context), table));
    return SPMX_OK;
}

void spmx_table_empty(spmx_table *table) {
    spmx_owners_release(&table->owners);
    spmx_owners_release(&table->own_copy);
    for (int part = 0; part < SPMX_PART_COUNT; part++) {
        spmx_variable_release(table->parts[part]);
        table->parts[part] = NULL;
    }
}
