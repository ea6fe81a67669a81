/* What turns a bag's weighted sum into its mean or its sqrtn. */
#ifndef SPMX_EXPANDERS_GATHER_COMBINERS_H
#define SPMX_EXPANDERS_GATHER_COMBINERS_H

#include "mesh/halo/halo.h"

/* Writes a divisor of `dtype` for each bag: the sum of its weights or, with `root`, the root of the sum of
 * their squares. Padding does not count. `weights` is NULL for all 1, or has that dtype. An integer divisor
 * only says whether the bag has any ids. */
void spmx_find_divisors(void *divisors, spmx_dtype dtype, const spmx_bags *bags, const void *weights,
                        bool root);

/* to[r, :] = from[r, :] / divisors[r], or zeros where that is 0. `to` may be `from`, and both have rows that
 * are `stride` apart. */
void spmx_divide_rows(const spmx_kernels *kernels, spmx_dtype dtype, void *to, const void *from,
                      const void *divisors, int64_t rows, int64_t width, int64_t stride);

#endif
