/* The statement `minimize`: from a loss and an optimizer to the updates of variables. */
#ifndef SPMX_RUNTIME_MINIMIZE_H
#define SPMX_RUNTIME_MINIMIZE_H

#include "runtime/evaluation.h"

/* Adds the updates of one evaluated statement to `nodes`, which has those of the `update` statements and of
 * each `minimize` above it. Its messages name no place. */
spmx_status spmx_minimize(const spmx_evaluation *evaluation, const spmx_statement *statement,
                          spmx_nodes *nodes);

#endif
