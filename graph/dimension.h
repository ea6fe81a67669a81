/* Arithmetic in dimensions, as in f32[2 * h]. Messages here name no place. */
#ifndef SPMX_GRAPH_DIMENSION_H
#define SPMX_GRAPH_DIMENSION_H

#include "graph/program.h"

/* Refuses all but whole numbers and names, joined by + - * / % and **. */
spmx_status spmx_check_size(const spmx_expr *formula);
/* `sizes` are by dimension, and -1 where unknown. Allocates nothing. */
spmx_status spmx_work_out_size(const spmx_expr *formula, const int64_t *sizes, int64_t *size);
/* The error for a dimension whose size is unknown. */
spmx_status spmx_refuse_unknown_size(const char *name);

#endif
