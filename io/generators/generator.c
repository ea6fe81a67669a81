#include "io/generators/generator.h"

#include "core/number.h"
#include "io/convert.h"
#include "io/tiles.h"
#include "mesh/assemble.h"

#include <math.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

enum { PROGRESS_ELEMENTS = 1 << 22 };

spmx_status spmx_generator_open(spmx_source *source, size_t state_size) {
    if (!source->declared)
        return spmx_fail(SPMX_INVALID, "a generator takes its shape from a declaration in a program");
    source->stored.type = *source->declared;
    for (int d = 0; d < SPMX_MAX_RANK; d++)
        source->stored.claims[d] = SPMX_SIZE_FREE;
    return spmx_pool_take(&source->pool, &source->state, 1, state_size);
}

static char *trim(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' '; length--)
        text[length - 1] = '\0';
    return text;
}

static spmx_status set_parameter(char *item, spmx_generator_option *parameters, unsigned *given) {
    spmx_label known = {""};
    const char *name = trim(strsep(&item, "="));
    for (int i = 0; parameters[i].name; i++) {
        spmx_label_add(&known, "%s%s", i ? ", " : "", parameters[i].name);
        if (strcmp(name, parameters[i].name) != 0)
            continue;
        if (!item || *given >> i & 1)
            return spmx_fail(SPMX_INVALID, item ? "%s is given twice" : "%s needs a value, after =", name);
        *given |= 1U << i;
        parameters[i].text = trim(item);
        return SPMX_OK;
    }
    return spmx_fail(SPMX_INVALID, "unknown parameter \"%s\"; write NAME=VALUE for any of: %s", name,
                     known.text);
}

spmx_status spmx_parameters_parse(spmx_source *source, spmx_generator_option *parameters) {
    const char *key = source->address.key;
    char *rest = NULL;
    unsigned given = 0;
    if (key && *key)
        SPMX_TRY(spmx_pool_copy(&source->pool, &rest, key, strlen(key)));
    while (rest)
        SPMX_TRY(set_parameter(strsep(&rest, ","), parameters, &given));
    return SPMX_OK;
}

static spmx_status refuse(const spmx_generator_option *parameter, const char *wanted) {
    if (!parameter->text)
        return spmx_fail(SPMX_INVALID, "the parameter %s is missing: it must be %s", parameter->name, wanted);
    return spmx_fail(SPMX_INVALID, "%s must be %s, not \"%s\"", parameter->name, wanted, parameter->text);
}

spmx_status spmx_parameter_real(const spmx_generator_option *parameter, double *value) {
    const char *text = parameter->text, *end = text ? text + strlen(text) : NULL;
    bool good = text && spmx_parse_real(text, end, value) == end && isfinite(*value);
    return good ? SPMX_OK : refuse(parameter, "a finite number");
}

spmx_status spmx_parameter_integer(const spmx_generator_option *parameter, int64_t *value) {
    const char *text = parameter->text, *end = text ? text + strlen(text) : NULL;
    double real = 0;
    if (text && spmx_parse_integer(text, end, value) == end)
        return SPMX_OK;
    bool good = spmx_parameter_real(parameter, &real) == SPMX_OK && real > -0x1p63 &&
                spmx_convert_real(SPMX_I64, value, 0, real) == SPMX_OK;
    return good ? SPMX_OK : refuse(parameter, "a 64-bit integer");
}

spmx_status spmx_parameter_flag(const spmx_generator_option *parameter, bool *value) {
    const char *text = parameter->text ? parameter->text : "";
    *value = strcasecmp(text, "true") == 0;
    return *value || strcasecmp(text, "false") == 0 ? SPMX_OK : refuse(parameter, "true or false");
}

spmx_status spmx_parameter_seed(const spmx_generator_option *parameter, const char *purpose, uint64_t *key) {
    int64_t seed = 0;
    SPMX_TRY(spmx_parameter_integer(parameter, &seed));
    *key = XXH3_64bits_withSeed(purpose, strlen(purpose), (uint64_t)seed);
    return SPMX_OK;
}

spmx_shuffle spmx_shuffle_of(uint64_t key, int64_t size) {
    int bits = spmx_bits_below(size);
    return (spmx_shuffle){.size = (uint64_t)size,
                          .mask = (UINT64_C(1) << bits) - 1,
                          .keys = {spmx_draw(key, 0), spmx_draw(key, 1), spmx_draw(key, 2)},
                          .shift = bits / 2 + 1};
}

static void make_tile(const spmx_source *source, spmx_run_maker *make, const spmx_box *whole,
                      const spmx_box *tile, spmx_dtype dtype, char *values) {
    int64_t run = spmx_run_length(tile, whole), run_bytes = run * (int64_t)spmx_dtype_size(dtype);
    spmx_box starts = *tile, at = *tile;
    while (starts.rank > 0 && spmx_box_count(&starts) * run > spmx_box_count(tile))
        starts.rank--;
    do {
        make(source->state, (uint64_t)spmx_box_index(whole, at.offset), run, dtype, values);
        values += run_bytes;
    } while (spmx_box_next(&starts, at.offset));
}

spmx_status spmx_generate_dense(spmx_source *source, spmx_run_maker *make, const spmx_type *type,
                                const spmx_layout *layout, spmx_tensor **tensor) {
    SPMX_TRY(spmx_tensor_allocate(source->mesh, type, layout, tensor));
    spmx_box whole = spmx_whole_box(type), mine = spmx_block_box(&(*tensor)->block);
    spmx_tile_grid tiling = spmx_tile_grid_of(&mine, PROGRESS_ELEMENTS, 1);
    char *values = (*tensor)->block.values;
    for (int64_t t = 0; t < tiling.count; t++) {
        spmx_box tile = spmx_tile_at(&tiling, t);
        make_tile(source, make, &whole, &tile, type->dtype, values);
        values += spmx_box_count(&tile) * (int64_t)spmx_dtype_size(type->dtype);
        spmx_source_progress(source, (double)(t + 1) / (double)tiling.count);
    }
    return SPMX_OK;
}

typedef struct generated_rows {
    const void *state;
    spmx_run_maker *make;
    spmx_entries row;
} generated_rows;

static spmx_status make_row(void *state, int64_t row, spmx_entries *values) {
    const generated_rows *g = state;
    *values = g->row;
    if (values->count)
        g->make(g->state, (uint64_t)row * (uint64_t)values->count, values->count, values->dtype,
                values->values);
    return SPMX_OK;
}

spmx_status spmx_generate_rows(spmx_source *source, spmx_run_maker *make, const spmx_type *type) {
    generated_rows *g = NULL;
    if (source->stored.type.sparse)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, g, 1));
    *g = (generated_rows){
        source->state, make, {.dtype = type->dtype, .count = spmx_product(type->shape + 1, type->rank - 1)}};
    source->rows = (spmx_row_reader){.read = make_row, .state = g};
    return spmx_pool_take(&source->pool, &g->row.values, g->row.count, spmx_dtype_size(type->dtype));
}

static spmx_status make_room(spmx_draws *draws, int64_t capacity) {
    spmx_entries *entries = &draws->entries;
    draws->capacity = capacity;
    SPMX_TRY(SPMX_GROW(&draws->coords, entries->coords, capacity * entries->rank));
    return spmx_buffer_grow(&draws->values, &entries->values, capacity, spmx_dtype_size(entries->dtype));
}

spmx_status spmx_draws_add(spmx_draws *draws, const int64_t *coords) {
    spmx_entries *entries = &draws->entries;
    if (entries->count == draws->capacity)
        SPMX_TRY(make_room(draws, 2 * draws->capacity));
    for (int d = 0; d < entries->rank; d++)
        entries->coords[entries->count * entries->rank + d] = coords[d];
    if (++entries->count % PROGRESS_ELEMENTS == 0)
        spmx_source_progress(draws->source, (double)entries->count / (double)draws->capacity);
    return SPMX_OK;
}

spmx_status spmx_generate_sparse(spmx_source *source, spmx_share_maker *make, double expected,
                                 const spmx_type *type, const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_draws draws = {.entries = {.dtype = type->dtype, .rank = type->rank}, .source = source};
    spmx_status status = SPMX_OK;
    double share = expected / source->mesh->size;
    double entry_bytes = (double)((size_t)type->rank * sizeof(int64_t) + spmx_dtype_size(type->dtype));
    /* Twice, since the list of entries and the block made from it exist at the same time. */
    SPMX_TRY_DONE(spmx_check_memory(source->mesh, 2 * share * entry_bytes));
    SPMX_TRY_DONE(make_room(&draws, (int64_t)(1.01 * share) + 4096));
    SPMX_TRY_DONE(make(source, type, &draws));
    status = spmx_tensor_assemble(source->mesh, type, layout, &draws.entries, SPMX_REPEATS_MERGE, tensor);
done:
    spmx_buffer_release(&draws.coords);
    spmx_buffer_release(&draws.values);
    return status;
}
