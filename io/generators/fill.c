/* fill:V, or the number V alone. */
#include "core/number.h"
#include "io/convert.h"
#include "io/generators/generator.h"
#include "mesh/assemble.h"

#include <string.h>

static spmx_status parse_number(const char *text, spmx_dtype dtype, void *value) {
    const char *end = text + strlen(text);
    int64_t integer = 0;
    double real = 0;
    if (spmx_dtype_is_integer(dtype) && spmx_parse_integer(text, end, &integer) == end)
        return spmx_convert_integer(dtype, value, 0, integer);
    if (spmx_parse_real(text, end, &real) == end)
        return spmx_convert_real(dtype, value, 0, real);
    return spmx_fail(SPMX_INVALID, "\"%s\" is not a number", text);
}

/* With no declaration, a bare number is a scalar. */
static spmx_status open_scalar(spmx_source *source) {
    const char *text = source->address.key, *end = text + strlen(text);
    source->stored.type.dtype = spmx_parse_integer(text, end, &(int64_t){0}) == end ? SPMX_I64 : SPMX_F64;
    SPMX_TRY(spmx_pool_take(&source->pool, &source->state, 1, sizeof(double)));
    return parse_number(text, source->stored.type.dtype, source->state);
}

static spmx_status open_fill(spmx_source *source) {
    const char *text = source->address.key;
    spmx_type *stored = &source->stored.type;
    if (source->address.is_number && !source->declared)
        return open_scalar(source);
    SPMX_TRY(spmx_generator_open(source, sizeof(spmx_string)));
    if (!text)
        return spmx_fail(SPMX_INVALID, "the value is missing, as in fill:0");
    if (stored->dtype == SPMX_STR)
        *(spmx_string *)source->state = (spmx_string){text, (int64_t)strlen(text)};
    else
        SPMX_TRY(parse_number(text, stored->dtype, source->state));
    /* A sparse tensor of zeros has no entries, and so costs nothing however large it is. */
    stored->sparse &=
        spmx_dtype_is_float(stored->dtype) && spmx_load_real(stored->dtype, source->state, 0) == 0;
    return SPMX_OK;
}

static void fill_run(const void *value, uint64_t first, int64_t count, spmx_dtype dtype, void *values) {
    (void)first;
    size_t size = spmx_dtype_size(dtype);
    memcpy(values, value, size);
    for (int64_t done = 1; done < count; done *= 2)
        memcpy((char *)values + (size_t)done * size, values, (size_t)spmx_min(done, count - done) * size);
}

static spmx_status load_fill(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                             spmx_tensor **tensor) {
    spmx_entries none = {.dtype = type->dtype, .rank = type->rank};
    if (type->sparse)
        return spmx_tensor_assemble(source->mesh, type, layout, &none, SPMX_REPEATS_MERGE, tensor);
    SPMX_TRY(spmx_generate_dense(source, fill_run, type, layout, tensor));
    return spmx_block_own_text(&(*tensor)->block);
}

static spmx_status open_fill_rows(spmx_source *source, const spmx_type *type) {
    return spmx_generate_rows(source, fill_run, type);
}

const spmx_format spmx_fill_format = {
    .name = "fill", .open = open_fill, .load = load_fill, .open_rows = open_fill_rows};
