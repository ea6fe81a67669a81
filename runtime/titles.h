/* What reports call each line of a program. */
#ifndef SPMX_RUNTIME_TITLES_H
#define SPMX_RUNTIME_TITLES_H

#include "graph/program.h"

/* The name that the statement on `line` gives, "update NAME", "minimize", or for a `return` its function's
 * name. */
spmx_label spmx_line_title(const spmx_graph *graph, int line);

#endif
