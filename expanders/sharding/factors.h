/* Chooses the layouts of any op whose work splits as an einsum's does. A factor is a letter of that einsum:
 * `ij,jk->ik` has three. Dimensions with the same factor must be split alike. */
#ifndef SPMX_EXPANDERS_SHARDING_FACTORS_H
#define SPMX_EXPANDERS_SHARDING_FACTORS_H

#include "registry/registry.h"

enum { SPMX_MAX_FACTORS = 2 * SPMX_MAX_RANK + 1, SPMX_WHOLE = -1 };

/* The factor of each dimension of one tensor, or SPMX_WHOLE for a dimension that is broadcast or needed
 * whole. */
typedef struct spmx_factor_map {
    int8_t of[SPMX_MAX_RANK];
    bool stays_cut; /* of an operand: copies of it are a last resort */
} spmx_factor_map;

/* Gives mesh axes to factors by the fewest bytes moved, and brings each operand, dense or sparse, to match. A
 * factor that the result lacks is summed over: `layout`, the result's, is then partial over its axes. */
spmx_status spmx_align(spmx_expansion *e, spmx_value **operands, const spmx_factor_map *maps, int count,
                       const spmx_type *result, const spmx_factor_map *result_map, spmx_layout *layout);

/* For an op whose factors may all be renumbered. */
static inline spmx_letters spmx_letters_of_factors(spmx_factor_map map) {
    spmx_letters letters = {0};
    for (int d = 0; d < SPMX_MAX_RANK; d++)
        letters.of[d] = (int8_t)(map.of[d] == SPMX_WHOLE ? 0 : map.of[d] + 1);
    return letters;
}

#endif
