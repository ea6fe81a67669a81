/* Reverse-mode differentiation, as a pass from graph to graph. */
#ifndef SPMX_RUNTIME_DIFFERENTIATE_H
#define SPMX_RUNTIME_DIFFERENTIATE_H

#include "graph/node.h"

/* Gives each call of `grad` a replacement. All gradients of one loss share one backward pass. `file` is for
 * messages. */
spmx_status spmx_differentiate(spmx_nodes *nodes, const char *file);

#endif
