#include "expanders/gather/combiners.h"

#include <math.h>

static double count_ids(const spmx_bags *bags, int64_t first, int64_t end) {
    int64_t count = 0;
    if (bags->dtype == SPMX_I32)
        for (const int32_t *ids = bags->ids; first < end; first++)
            count += ids[first] >= 0;
    else
        for (const int64_t *ids = bags->ids; first < end; first++)
            count += (int64_t)(~(uint64_t)ids[first] >> 63);
    return (double)count;
}

static double sum_weights(const spmx_bags *bags, spmx_dtype dtype, const void *weights, int64_t first,
                          int64_t end, bool squared) {
    double sum = 0;
    for (int64_t i = first; i < end; i++) {
        double weight = dtype == SPMX_F32 ? ((const float *)weights)[i] : ((const double *)weights)[i];
        if (spmx_id_at(bags->ids, bags->dtype, i) != SPMX_PADDING)
            sum += squared ? weight * weight : weight;
    }
    return sum;
}

void spmx_find_divisors(void *divisors, spmx_dtype dtype, const spmx_bags *bags, const void *weights,
                        bool root) {
    for (int64_t bag = 0; bag < bags->count; bag++) {
        int64_t first = bags->start[bag], end = bags->start[bag + 1];
        double sum =
            weights ? sum_weights(bags, dtype, weights, first, end, root) : count_ids(bags, first, end);
        if (spmx_dtype_is_float(dtype))
            spmx_store_real(dtype, divisors, bag, root ? sqrt(sum) : sum);
        else
            spmx_store_integer(dtype, divisors, bag, sum > 0);
    }
}

void spmx_divide_rows(const spmx_kernels *kernels, spmx_dtype dtype, void *to, const void *from,
                      const void *divisors, int64_t rows, int64_t width, int64_t stride) {
    kernels->map[SPMX_DIV_OR_ZERO][dtype](
        &(spmx_map){rows, width, to, stride, {from, stride, 1}, {divisors, 1, 0}});
}
