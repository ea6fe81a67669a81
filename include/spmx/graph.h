/* Programs, from text or from C calls. Included by spmx.h. Nothing here is collective or needs MPI. */
#ifndef SPMX_GRAPH_H
#define SPMX_GRAPH_H

#include "spmx/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spmx_graph spmx_graph;
typedef struct spmx_expr spmx_expr;

typedef enum spmx_role { SPMX_CONST = 0, SPMX_INPUT = 1, SPMX_VAR = 2 } spmx_role;

/* `file` is the name that messages give the program. The caller owns the graph. */
SPMX_API spmx_status spmx_graph_parse(const char *text, size_t size, const char *file, spmx_graph **graph);
SPMX_API spmx_status spmx_graph_read(const char *path, spmx_graph **graph);
SPMX_API void spmx_graph_destroy(spmx_graph *graph);

#ifdef __cplusplus
}
#endif
#endif
