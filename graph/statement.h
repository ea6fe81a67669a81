/* Checking statements and adding them to a graph, at its current line. A failure changes nothing, and its
 * message names no place. */
#ifndef SPMX_GRAPH_STATEMENT_H
#define SPMX_GRAPH_STATEMENT_H

#include "graph/program.h"

typedef struct spmx_written_type {
    spmx_type type;
    const spmx_expr *sizes[SPMX_MAX_RANK]; /* a name or arithmetic; NULL where the size is a number */
} spmx_written_type;

typedef struct spmx_written_layout {
    const char *text; /* as in spmx_statement */
    int entries;
} spmx_written_layout;

spmx_status spmx_add_mesh(spmx_graph *graph, const char *mesh);
spmx_status spmx_add_declaration(spmx_graph *graph, spmx_role role, const char *name,
                                 const spmx_written_type *type, spmx_written_layout layout,
                                 const spmx_expr *first_value);
/* Declares the var VAR.SLOT, whose shape is the first `most_rank` dimensions of the statement `var`. No
 * program can name it, so this is for a function's own copy of a graph, after the last statement. */
spmx_status spmx_add_slot(spmx_graph *graph, int var, const char *slot, spmx_dtype dtype, int most_rank,
                          double first_value);
spmx_status spmx_add_dimension(spmx_graph *graph, const char *name, const spmx_expr *size);
spmx_status spmx_add_assignment(spmx_graph *graph, const char *name, const spmx_expr *value,
                                spmx_written_layout layout);
spmx_status spmx_add_update(spmx_graph *graph, const char *name, const spmx_expr *value);
/* With a `count` of 0 there is no `over`. */
spmx_status spmx_add_minimize(spmx_graph *graph, const spmx_expr *loss, int count, const char *const *names,
                              const spmx_expr *optimizer);
spmx_status spmx_add_output(spmx_graph *graph, const char *name);

/* The statements between a beginning and its end are the block. A loop has no `result`. */
spmx_status spmx_begin_function(spmx_graph *graph, const spmx_expr *signature);
spmx_status spmx_begin_loop(spmx_graph *graph, const char *name, const spmx_expr *range);
spmx_status spmx_end_block(spmx_graph *graph, const spmx_expr *result);

#endif
