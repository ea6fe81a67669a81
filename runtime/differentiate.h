/* Reverse-mode differentiation, as a pass from graph to graph. */
#ifndef SPMX_RUNTIME_DIFFERENTIATE_H
#define SPMX_RUNTIME_DIFFERENTIATE_H

#include "graph/node.h"

/* Gives each call of `grad` a replacement. All gradients of one loss share one backward pass. `file` is for
 * messages. */
spmx_status spmx_differentiate(spmx_nodes *nodes, const char *file);
/* After that: replaces each root that stands for a gradient, and is so far its input, by that gradient. The
 * backward pass starts from a `.cotangent` of each of the first `output_count` roots. */
spmx_status spmx_differentiate_outputs(spmx_nodes *nodes, int output_count, const char *file);

#endif
