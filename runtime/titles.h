/* What reports call each line of a program. */
#ifndef SPMX_RUNTIME_TITLES_H
#define SPMX_RUNTIME_TITLES_H

#include "graph/program.h"

/* Where each statement and each update starts, by ascending line. */
typedef struct spmx_titles {
    struct spmx_title *items;
    int count;
} spmx_titles;

/* The graph and the pool outlast the titles. */
spmx_status spmx_titles_init(spmx_titles *titles, const spmx_graph *graph, spmx_pool *pool);
/* The name that the statement on `line` gives, or "update NAME". */
spmx_label spmx_line_title(const spmx_titles *titles, int line);

#endif
