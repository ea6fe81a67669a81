/* The values that vars start with when nothing is bound to them. */
#ifndef SPMX_RUNTIME_FIRST_VALUES_H
#define SPMX_RUNTIME_FIRST_VALUES_H

#include "runtime/evaluation.h"

/* Checks the first values of an evaluated program. Of `nodes`, only the count of visits changes. */
spmx_status spmx_check_first_values(const spmx_evaluation *evaluation, spmx_nodes *nodes);
/* Types the program with one root for each of the `count` vars: its first value. */
spmx_status spmx_type_first_values(const spmx_function *function, const int *statements, int count,
                                   spmx_nodes *nodes);

#endif
