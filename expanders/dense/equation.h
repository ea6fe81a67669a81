/* The equation of an einsum. */
#ifndef SPMX_EXPANDERS_DENSE_EQUATION_H
#define SPMX_EXPANDERS_DENSE_EQUATION_H

#include "expanders/dense/dense.h"

enum { SPMX_OUTPUT_TERM = 2 };

/* The factors of both operands' dimensions, and of the output's. Those of size 1 have none. */
typedef struct spmx_equation {
    char letters[SPMX_MAX_FACTORS + 1]; /* by factor */
    int64_t sizes[SPMX_MAX_FACTORS];
    spmx_factor_map maps[SPMX_OUTPUT_TERM + 1];
    int ranks[SPMX_OUTPUT_TERM + 1];
} spmx_equation;

/* Also checks it against the operands. */
spmx_status spmx_read_equation(const spmx_node *node, spmx_equation *q);

#endif
