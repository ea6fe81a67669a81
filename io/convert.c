#include "io/convert.h"

#include "core/number.h"

#include <string.h>

spmx_status spmx_convert_integer(spmx_dtype dtype, void *values, int64_t index, int64_t value) {
    if (spmx_dtype_is_integer(dtype) && !spmx_dtype_holds(dtype, value))
        return spmx_fail(SPMX_INVALID, "%s cannot hold the value %" PRId64, spmx_dtype_name(dtype), value);
    spmx_store_integer(dtype, values, index, value);
    return SPMX_OK;
}

spmx_status spmx_convert_real(spmx_dtype dtype, void *values, int64_t index, double value) {
    if (spmx_dtype_is_float(dtype)) {
        spmx_store_real(dtype, values, index, value);
        return SPMX_OK;
    }
    if (value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value)
        return spmx_convert_integer(dtype, values, index, (int64_t)value);
    char text[SPMX_NUMBER_SIZE];
    *spmx_print_real(text, value) = '\0';
    return spmx_fail(SPMX_INVALID, "%s cannot hold the value %s", spmx_dtype_name(dtype), text);
}

spmx_status spmx_convert_values(spmx_dtype to_dtype, void *to, spmx_dtype from_dtype, const void *from,
                                int64_t count) {
    if (to_dtype == from_dtype) {
        if (count)
            memcpy(to, from, (size_t)count * spmx_dtype_size(to_dtype));
    } else if (to_dtype == SPMX_F32 && from_dtype == SPMX_F64) { /* NumPy's default into the usual dtype */
        for (int64_t i = 0; i < count; i++)
            ((float *)to)[i] = (float)((const double *)from)[i];
    } else if (spmx_dtype_is_float(from_dtype)) {
        for (int64_t i = 0; i < count; i++)
            SPMX_TRY(spmx_convert_real(to_dtype, to, i, spmx_load_real(from_dtype, from, i)));
    } else {
        for (int64_t i = 0; i < count; i++)
            SPMX_TRY(spmx_convert_integer(to_dtype, to, i, spmx_load_integer(from_dtype, from, i)));
    }
    return SPMX_OK;
}

/* Whether an element of a dense file becomes an entry of a sparse tensor. An integer 0 does, since it may be
 * an id. */
static bool is_worth_storing(const spmx_block *block, int64_t index) {
    if (block->dtype == SPMX_STR)
        return ((const spmx_string *)block->values)[index].size > 0;
    return spmx_dtype_is_integer(block->dtype) || spmx_load_real(block->dtype, block->values, index) != 0;
}

spmx_status spmx_convert_to_entries(const spmx_block *block, spmx_scratch *scratch, spmx_entries *entries) {
    size_t size = spmx_dtype_size(block->dtype);
    *entries = (spmx_entries){.dtype = block->dtype, .rank = block->rank};
    for (int64_t i = 0; i < block->count; i++)
        entries->count += is_worth_storing(block, i);
    SPMX_TRY(SPMX_TAKE(scratch, entries->coords, entries->count * block->rank));
    SPMX_TRY(spmx_scratch_take(scratch, &entries->values, entries->count, size));
    spmx_box box = spmx_block_box(block), at = box;
    for (int64_t i = 0, e = 0; i < block->count; i++, spmx_box_next(&box, at.offset))
        if (is_worth_storing(block, i)) {
            memcpy(entries->coords + e * block->rank, at.offset, (size_t)block->rank * sizeof *at.offset);
            spmx_copy_element(entries->values, e++, block->values, i, size);
        }
    return SPMX_OK;
}
