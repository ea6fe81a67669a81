/* Making expressions. Each is given the graph's current line; messages here name no place. */
#ifndef SPMX_GRAPH_EXPR_H
#define SPMX_GRAPH_EXPR_H

#include "graph/program.h"

/* A number, bool or string, with the kind and value of `literal`. */
spmx_status spmx_make_literal(spmx_graph *graph, spmx_expr literal, const spmx_expr **expr);
spmx_status spmx_make_name(spmx_graph *graph, const char *name, const spmx_expr **expr);
spmx_status spmx_make_list(spmx_graph *graph, int count, const spmx_expr *const *items,
                           const spmx_expr **expr);
spmx_status spmx_make_call(spmx_graph *graph, const char *op, int count, const spmx_expr *const *arguments,
                           const char *const *keywords, const spmx_expr **expr);

/* A call that is written as an operator. */
spmx_status spmx_make_operation(spmx_graph *graph, const char *op, int count,
                                const spmx_expr *const *operands, const spmx_expr **expr);

/* Refuses a name that the next statement could not use. */
spmx_status spmx_check_visible(const spmx_graph *graph, const char *name);
/* Refuses NULL and the expressions of other graphs. */
spmx_status spmx_check_expr(const spmx_graph *graph, const spmx_expr *expr);
/* Fails if `terms`, a program's count of statements and expressions, is over the limit. */
spmx_status spmx_check_terms(int64_t terms);

/* Appends every expression of the tree `*root` to the graph's `exprs` or, after a failure, none. A subtree
 * that is there already is copied, so that a graph built by C calls is identical to one parsed from its text.
 */
spmx_status spmx_enlist_expr(spmx_graph *graph, const spmx_expr **root);

#endif
