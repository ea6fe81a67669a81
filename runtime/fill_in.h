/* The warning for an op that is no fallback, and still makes a sparse tensor's whole shape dense. */
#ifndef SPMX_RUNTIME_FILL_IN_H
#define SPMX_RUNTIME_FILL_IN_H

#include "runtime/function.h"

/* Warns once for each op but to_dense that makes over 256 MiB dense in the shape of a sparse operand. */
void spmx_warn_of_fill_in(const spmx_function *function, const spmx_plan *plan);

#endif
