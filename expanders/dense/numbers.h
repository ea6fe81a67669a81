/* Element-wise ops on numbers alone, worked out as Python would, but for integers that have 64 bits. */
#ifndef SPMX_EXPANDERS_DENSE_NUMBERS_H
#define SPMX_EXPANDERS_DENSE_NUMBERS_H

#include "expanders/dense/fused_map.h"

/* `code` is as in spmx_operation. An operation of one operand gets it as both `a` and `b`. */
spmx_status spmx_fold_numbers(int code, spmx_literal a, spmx_literal b, spmx_literal *result);

#endif
