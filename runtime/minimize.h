/* The statement `minimize`: from a loss and an optimizer to slots, and to the updates of variables. */
#ifndef SPMX_RUNTIME_MINIMIZE_H
#define SPMX_RUNTIME_MINIMIZE_H

#include "runtime/evaluation.h"

/* The most statements that the graph can have once its slots are declared. */
int spmx_most_statements(const spmx_graph *graph);
/* Finds the vars that each `minimize` trains, and declares their slots as further vars of the function's own
 * graph. It needs the sizes, because those decide how often loops run. */
spmx_status spmx_declare_slots(spmx_function *function);
/* Adds the roots of those vars' updates, and then the losses. */
spmx_status spmx_add_training(const spmx_evaluation *evaluation, spmx_nodes *nodes);

#endif
