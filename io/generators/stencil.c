/* stencil:points=27. The diagonal is points - 1, each neighbour is -1, and nothing lies outside the cube. */
#include "io/generators/generator.h"

#include <math.h>

typedef struct stencil {
    int64_t points, side;
} stencil;

static spmx_status open_stencil(spmx_source *source) {
    spmx_generator_option parameters[] = {{"points", "27"}, {0}};
    SPMX_TRY(spmx_generator_open(source, sizeof(stencil)));
    stencil *cube = source->state;
    const spmx_type *declared = source->declared;
    if (declared->rank != 2 || declared->dtype == SPMX_STR || declared->dtype == SPMX_U8)
        return spmx_fail(SPMX_INVALID, "this makes a matrix of signed numbers, which the declaration is not");
    source->stored.type.sparse = true;
    SPMX_TRY(spmx_parameters_parse(source, parameters));
    SPMX_TRY(spmx_parameter_integer(parameters, &cube->points));
    if (cube->points != 7 && cube->points != 27)
        return spmx_fail(SPMX_INVALID, "points must be 7 or 27, not %" PRId64, cube->points);
    return SPMX_OK;
}

static spmx_status make_row(const stencil *cube, int64_t row, spmx_draws *draws) {
    int64_t side = cube->side, at[3] = {row / side / side, row / side % side, row % side};
    spmx_box all = {3, {0}, {side, side, side}}, around = {3, {at[0] - 1, at[1] - 1, at[2] - 1}, {3, 3, 3}};
    spmx_box near = spmx_box_intersect(&all, &around), other = near;
    do {
        int steps = (other.offset[0] != at[0]) + (other.offset[1] != at[1]) + (other.offset[2] != at[2]);
        if (cube->points == 7 && steps > 1)
            continue;
        SPMX_TRY(spmx_draws_add(draws, (int64_t[]){row, spmx_box_index(&all, other.offset)}));
        spmx_entries *entries = &draws->entries;
        spmx_store_integer(entries->dtype, entries->values, entries->count - 1,
                           steps ? -1 : cube->points - 1);
    } while (spmx_box_next(&near, other.offset));
    return SPMX_OK;
}

static spmx_status make_share(const spmx_source *source, const spmx_type *type, spmx_draws *draws) {
    const spmx_mesh *mesh = source->mesh;
    int64_t end = spmx_share(type->shape[0], mesh->rank + 1, mesh->size);
    for (int64_t row = spmx_share(type->shape[0], mesh->rank, mesh->size); row < end; row++)
        SPMX_TRY(make_row(source->state, row, draws));
    return SPMX_OK;
}

static spmx_status load_stencil(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                spmx_tensor **tensor) {
    stencil *cube = source->state;
    int64_t rows = type->shape[0], side = cube->side = llround(cbrt((double)rows));
    int64_t volume = spmx_product((int64_t[]){side, side, side}, 3);
    if (rows != volume || type->shape[1] != volume)
        return spmx_fail(SPMX_INVALID, "the shape must be [n, n] with n a cube, such as %" PRId64 ", not %s",
                         volume, spmx_list_text(type->shape, 2).text);
    return spmx_generate_sparse(source, make_share, (double)cube->points * (double)rows, type, layout,
                                tensor);
}

const spmx_format spmx_stencil_format = {.name = "stencil", .open = open_stencil, .load = load_stencil};
