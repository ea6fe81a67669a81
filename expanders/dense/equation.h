/* The equation of an einsum. */
#ifndef SPMX_EXPANDERS_DENSE_EQUATION_H
#define SPMX_EXPANDERS_DENSE_EQUATION_H

#include "expanders/dense/dense.h"
#include "registry/gradient.h"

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
/* The gradient rule of an op that computes this equation of its operands `a` and `b`. It reads only the maps
 * and the ranks. */
spmx_status spmx_contract_back(spmx_backward *b, const spmx_equation *q, spmx_node **gradient);

#endif
