/* A statement on its way into a graph: what statement.c, declaration.c and block.c share. */
#ifndef SPMX_GRAPH_DRAFT_H
#define SPMX_GRAPH_DRAFT_H

#include "graph/statement.h"

/* Starts a statement in the slot after the last one. It counts only once it is committed. */
spmx_status spmx_draft_start(spmx_graph *graph, spmx_statement_kind kind, const char *name,
                             const char *layout, spmx_statement **draft);
/* Takes in an expression, whose names must be defined. */
spmx_status spmx_draft_take(spmx_graph *graph, const spmx_expr **expr);
/* The same, but the names are left to the caller, who has spmx_draft_check_names for parts of the tree. */
spmx_status spmx_draft_take_unchecked(spmx_graph *graph, const spmx_expr **expr);
spmx_status spmx_draft_check_names(spmx_graph *graph, const spmx_expr *root);
/* Takes in the call of range or of an optimizer, which no function hides. */
spmx_status spmx_draft_take_arguments(spmx_graph *graph, const spmx_expr **call);
/* Commits the draft, or after a failure forgets its expressions and dimensions. Returns `status`. */
spmx_status spmx_draft_finish(spmx_graph *graph, spmx_status status);

spmx_status spmx_check_outside_blocks(const spmx_graph *graph);
/* Refuses what is misspelled or is a value. */
spmx_status spmx_check_name(const char *name);
/* Refuses a name that has been given, too. */
spmx_status spmx_check_new_name(const spmx_graph *graph, const char *name);

#endif
