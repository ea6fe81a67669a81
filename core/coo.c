#include "core/coo.h"

#include <math.h>

spmx_status spmx_block_repeat(spmx_block *block, int64_t at, const int64_t *coords, const void *value,
                              spmx_repeats repeats, spmx_remainder *remainder) {
    spmx_dtype dtype = block->dtype;
    if (repeats == SPMX_REPEATS_MERGE)
        return SPMX_OK;
    if (repeats == SPMX_REPEATS_ANY) {
        if (spmx_load_real(dtype, value, 0) != 0)
            spmx_store_integer(dtype, block->values, at, 1);
    } else if (spmx_dtype_is_float(dtype)) {
        double sum = spmx_load_real(dtype, block->values, at);
        if (remainder->at == at && remainder->lost != 0)
            sum += remainder->lost;
        sum += spmx_load_real(dtype, value, 0);
        spmx_store_real(dtype, block->values, at, sum);
        double lost = sum - spmx_load_real(dtype, block->values, at);
        *remainder = (spmx_remainder){at, isfinite(lost) ? lost : 0};
    } else if (repeats == SPMX_REPEATS_ADD && dtype != SPMX_STR) {
        uint64_t sum = (uint64_t)spmx_load_integer(dtype, block->values, at) +
                       (uint64_t)spmx_load_integer(dtype, value, 0);
        spmx_store_integer(dtype, block->values, at, (int64_t)sum);
    } else {
        return spmx_fail(SPMX_INVALID,
                         "the entry at %s (counted from 0) is given twice; repeats add up in a float tensor "
                         "only, not in one of %s",
                         spmx_list_text(coords, block->rank).text, spmx_dtype_name(dtype));
    }
    return SPMX_OK;
}
