#include "graph/draft.h"

#include "graph/expr.h"
#include "graph/syntax.h"

#include <string.h>

spmx_status spmx_check_outside_blocks(const spmx_graph *graph) {
    return graph->open_block < 0 ? SPMX_OK
                                 : spmx_fail(SPMX_INVALID, "a block holds only assignments and loops");
}

spmx_status spmx_check_name(const char *name) {
    SPMX_TRY(spmx_check_spelling(name, false));
    if (strcmp(name, "true") == 0 || strcmp(name, "false") == 0)
        return spmx_fail(SPMX_INVALID, "'%s' is a value and cannot be a name", name);
    return SPMX_OK;
}

spmx_status spmx_check_new_name(const spmx_graph *graph, const char *name) {
    SPMX_TRY(spmx_check_name(name));
    const spmx_symbol *symbol = spmx_graph_symbol(graph, name);
    if (symbol->given_by < 0)
        return SPMX_OK;
    const spmx_statement *earlier = &graph->statements[symbol->given_by];
    if (symbol->dimension >= 0)
        return spmx_fail(SPMX_INVALID, "'%s' is already a dimension, defined on line %d", name,
                         earlier->line);
    return spmx_fail(SPMX_INVALID, "'%s' is already defined on line %d%s", name, earlier->line,
                     earlier->role == SPMX_VAR ? "; a var changes by 'update'" : "");
}

static spmx_status check_room(const spmx_graph *graph, int terms) {
    return spmx_check_terms((int64_t)graph->statement_count + 1 + graph->expr_count + terms);
}

spmx_status spmx_draft_start(spmx_graph *graph, spmx_statement_kind kind, const char *name,
                             const char *layout, spmx_statement **draft) {
    spmx_statement made = {
        .kind = kind, .line = graph->line, .parent = graph->open_block, .end = graph->statement_count + 1};
    if (kind != SPMX_ASSIGNMENT && kind != SPMX_LOOP && kind != SPMX_RETURN)
        SPMX_TRY(spmx_check_outside_blocks(graph));
    SPMX_TRY(spmx_check_name(name));
    SPMX_TRY(check_room(graph, 0));
    SPMX_TRY(spmx_graph_intern(graph, name, &made.symbol));
    made.name = graph->symbols[made.symbol].name;
    if (layout)
        SPMX_TRY(spmx_pool_copy(&graph->pool, &made.layout, layout, strlen(layout)));
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->statements, graph->statement_count));
    *draft = &graph->statements[graph->statement_count];
    **draft = made;
    graph->kept_exprs = graph->expr_count;
    graph->kept_dimensions = graph->dimension_count;
    return SPMX_OK;
}

spmx_status spmx_draft_take_unchecked(spmx_graph *graph, const spmx_expr **expr) {
    SPMX_TRY(spmx_check_expr(graph, *expr));
    SPMX_TRY(check_room(graph, (*expr)->terms));
    return spmx_enlist_expr(graph, expr);
}

static spmx_status check_use(const spmx_graph *graph, const spmx_expr *expr) {
    if (expr->kind == SPMX_EXPR_CALL && expr->index >= 0 && expr->index == graph->open_function)
        return spmx_fail(SPMX_INVALID,
                         "%s calls itself, and recursion is not supported; a function hides the op of its "
                         "name inside itself too",
                         expr->text);
    return expr->kind == SPMX_EXPR_NAME ? spmx_check_visible(graph, expr->text) : SPMX_OK;
}

spmx_status spmx_draft_check_names(spmx_graph *graph, const spmx_expr *root) {
    for (int e = spmx_first_serial(root); e <= root->serial; e++) {
        spmx_status status = check_use(graph, graph->exprs[e]);
        if (status != SPMX_OK) {
            graph->line = graph->exprs[e]->line;
            return status;
        }
    }
    return SPMX_OK;
}

spmx_status spmx_draft_take(spmx_graph *graph, const spmx_expr **expr) {
    SPMX_TRY(spmx_draft_take_unchecked(graph, expr));
    return spmx_draft_check_names(graph, *expr);
}

spmx_status spmx_draft_take_arguments(spmx_graph *graph, const spmx_expr **call) {
    SPMX_TRY(spmx_draft_take_unchecked(graph, call));
    ((spmx_expr *)*call)->index = -1;
    return spmx_draft_check_names(graph, *call);
}

spmx_status spmx_draft_finish(spmx_graph *graph, spmx_status status) {
    if (status == SPMX_OK) {
        graph->statement_count++;
        return SPMX_OK;
    }
    graph->expr_count = graph->kept_exprs;
    while (graph->dimension_count > graph->kept_dimensions) {
        int symbol = spmx_names_find(&graph->symbol_names, graph->dimensions[--graph->dimension_count]);
        if (symbol >= 0)
            graph->symbols[symbol].given_by = graph->symbols[symbol].dimension = -1;
    }
    return status;
}
