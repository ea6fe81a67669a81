/* What the forms of `.aggregate` share. That op is the minimum or maximum of combine(a[i, j], b[j, k]) over
 * the entries of row i of `a`. `aggregate` is lowered to it, or for sums to products. */
#ifndef SPMX_EXPANDERS_GATHER_AGGREGATE_H
#define SPMX_EXPANDERS_GATHER_AGGREGATE_H

#include "expanders/gather/gather.h"

typedef struct spmx_semiring {
    spmx_reduction reduction;
    int16_t weighted;     /* the values of `a` count */
    int16_t adds_weights; /* and are added, not multiplied */
} spmx_semiring;

/* Of an `.aggregate` or an `.aggregate_gradient`. */
spmx_semiring spmx_semiring_of(const spmx_node *node);

#endif
