/* random:seed=0,low=-1,high=1,density=D. Each element is an entry with probability D, by itself. */
#include "io/generators/generator.h"
#include "io/tiles.h"

#include <math.h>
#include <string.h>

enum { SEED, LOW, HIGH, DENSITY };
enum { ENTRIES_IN_TILE = 1024 };

typedef struct uniform {
    uint64_t key, pattern_key;
    double density;
    double low, high, least, most; /* for floats; the last two are the dtype's extremes within [low, high) */
    int64_t first;                 /* for integers */
    uint64_t span;
} uniform;

static bool is_past(double value, double bound, bool upward) {
    return upward ? value >= bound : value < bound;
}

/* The dtype's least value that is not below `bound` or, downward, its greatest that is. */
static double nearest_past(spmx_dtype dtype, double bound, bool upward) {
    union {
        uint64_t bits;
        uint16_t half;
        float single;
        double real;
    } number = {0};
    uint64_t sign = UINT64_C(1) << (8 * spmx_dtype_size(dtype) - 1);
    spmx_store_real(dtype, &number, 0, bound);
    double value = spmx_load_real(dtype, &number, 0);
    if (is_past(value, bound, upward))
        return value;
    if (value == 0)
        number.bits = upward ? 1 : sign | 1;
    else
        number.bits += (value > 0) == upward ? 1 : UINT64_MAX;
    return spmx_load_real(dtype, &number, 0);
}

static spmx_status set_float_range(uniform *u, spmx_generator_option *parameters, spmx_dtype dtype) {
    parameters[LOW].text = parameters[LOW].text ? parameters[LOW].text : "-1";
    parameters[HIGH].text = parameters[HIGH].text ? parameters[HIGH].text : "1";
    SPMX_TRY(spmx_parameter_real(&parameters[LOW], &u->low));
    SPMX_TRY(spmx_parameter_real(&parameters[HIGH], &u->high));
    u->least = nearest_past(dtype, u->low, true);
    u->most = nearest_past(dtype, u->high, false);
    if (isinf(nearest_past(dtype, nextafter(u->low, INFINITY), false)) ||
        isinf(nearest_past(dtype, u->high, true)))
        return spmx_fail(SPMX_INVALID, "low and high pass the range of %s", spmx_dtype_name(dtype));
    if (u->least > u->most)
        return spmx_fail(SPMX_INVALID, "no %s is at least low (%s) and below high (%s)",
                         spmx_dtype_name(dtype), parameters[LOW].text, parameters[HIGH].text);
    return SPMX_OK;
}

static spmx_status set_integer_range(uniform *u, spmx_generator_option *parameters, spmx_dtype dtype) {
    int64_t high = 0;
    if (parameters[LOW].text)
        SPMX_TRY(spmx_parameter_integer(&parameters[LOW], &u->first));
    SPMX_TRY(spmx_parameter_integer(&parameters[HIGH], &high));
    if (high <= u->first)
        return spmx_fail(SPMX_INVALID, "high (%" PRId64 ") must be above low (%" PRId64 ")", high, u->first);
    if (!spmx_dtype_holds(dtype, u->first) || !spmx_dtype_holds(dtype, high - 1))
        return spmx_fail(SPMX_INVALID, "low and high pass the range of %s", spmx_dtype_name(dtype));
    u->span = (uint64_t)high - (uint64_t)u->first;
    return SPMX_OK;
}

static spmx_status open_random(spmx_source *source) {
    spmx_generator_option parameters[] = {
        {"seed", "0"}, {"low", NULL}, {"high", NULL}, {"density", NULL}, {0}};
    spmx_type *stored = &source->stored.type;
    SPMX_TRY(spmx_generator_open(source, sizeof(uniform)));
    uniform *u = source->state;
    if (stored->dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "this makes numbers, not strings");
    SPMX_TRY(spmx_parameters_parse(source, parameters));
    SPMX_TRY(spmx_parameter_seed(&parameters[SEED], "random values", &u->key));
    SPMX_TRY(spmx_parameter_seed(&parameters[SEED], "random pattern", &u->pattern_key));
    SPMX_TRY((spmx_dtype_is_float(stored->dtype) ? set_float_range : set_integer_range)(u, parameters,
                                                                                        stored->dtype));
    stored->sparse |= parameters[DENSITY].text != NULL;
    if (stored->sparse)
        SPMX_TRY(spmx_parameter_real(&parameters[DENSITY], &u->density));
    if (u->density < 0 || u->density > 1)
        return spmx_fail(SPMX_INVALID, "density must be from 0 to 1, not %s", parameters[DENSITY].text);
    return SPMX_OK;
}

static inline double draw_real(const uniform *u, uint64_t counter) {
    double fraction = spmx_draw_fraction(u->key, counter);
    double value = u->low * (1 - fraction) + u->high * fraction;
    value = value > u->least ? value : u->least;
    return value < u->most ? value : u->most;
}

static void random_run(const void *state, uint64_t first, int64_t count, spmx_dtype dtype, void *values) {
    const uniform u = *(const uniform *)state;
    if (dtype == SPMX_F32)
        for (int64_t i = 0; i < count; i++)
            ((float *)values)[i] = (float)draw_real(&u, first + (uint64_t)i);
    else if (spmx_dtype_is_float(dtype))
        for (int64_t i = 0; i < count; i++)
            spmx_store_real(dtype, values, i, draw_real(&u, first + (uint64_t)i));
    else
        for (int64_t i = 0; i < count; i++)
            spmx_store_integer(
                dtype, values, i,
                (int64_t)((uint64_t)u.first + spmx_draw_below(u.key, first + (uint64_t)i, u.span)));
}

static double count_elements(const int64_t *sizes, int rank) {
    double count = 1;
    for (int d = 0; d < rank; d++)
        count *= (double)sizes[d];
    return count;
}

/* Skips from entry to entry by exponential gaps. In a tile too large for a double to tell its elements apart,
 * the gaps only decide how many entries there are, and their places are drawn. */
static spmx_status draw_tile(const uniform *u, const spmx_box *tile, uint64_t key, spmx_draws *draws) {
    spmx_entries *entries = &draws->entries;
    double elements = count_elements(tile->extent, tile->rank), rate = -log1p(-u->density);
    uint64_t counter = 0;
    for (double place = 0;;) {
        place += floor(-log(1 - spmx_draw_fraction(key, counter++)) / rate);
        if (place >= elements)
            return SPMX_OK;
        int64_t coords[SPMX_MAX_RANK];
        if (elements < 0x1p40)
            spmx_box_coords(tile, (int64_t)place, coords);
        else
            for (int d = 0; d < tile->rank; d++)
                coords[d] =
                    tile->offset[d] + (int64_t)spmx_draw_below(key, counter++, (uint64_t)tile->extent[d]);
        place++;
        SPMX_TRY(spmx_draws_add(draws, coords));
        char *value =
            (char *)entries->values + (size_t)(entries->count - 1) * spmx_dtype_size(entries->dtype);
        random_run(u, spmx_draw(key, counter++), 1, entries->dtype, value);
    }
}

static spmx_status draw_share(const spmx_source *source, const spmx_type *type, spmx_draws *draws) {
    const uniform *u = source->state;
    const spmx_mesh *mesh = source->mesh;
    if (u->density == 0)
        return SPMX_OK;
    spmx_box whole = spmx_whole_box(type);
    spmx_tile_grid tiling = spmx_tile_grid_of(&whole, ENTRIES_IN_TILE / u->density, 1);
    int64_t end = spmx_share(tiling.count, mesh->rank + 1, mesh->size);
    for (int64_t t = spmx_share(tiling.count, mesh->rank, mesh->size); t < end; t++) {
        spmx_box tile = spmx_tile_at(&tiling, t);
        SPMX_TRY(draw_tile(u, &tile, spmx_draw(u->pattern_key, (uint64_t)t), draws));
    }
    return SPMX_OK;
}

static spmx_status load_random(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                               spmx_tensor **tensor) {
    const uniform *u = source->state;
    if (!source->stored.type.sparse)
        return spmx_generate_dense(source, random_run, type, layout, tensor);
    double expected = u->density * count_elements(type->shape, type->rank);
    return spmx_generate_sparse(source, draw_share, expected, type, layout, tensor);
}

static spmx_status open_random_rows(spmx_source *source, const spmx_type *type) {
    return spmx_generate_rows(source, random_run, type);
}

const spmx_format spmx_random_format = {
    .name = "random", .open = open_random, .load = load_random, .open_rows = open_random_rows};
