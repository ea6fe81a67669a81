/* The statements that begin and end functions and loops. */
#include "graph/draft.h"
#include "graph/expr.h"
#include "graph/syntax.h"

#include <string.h>

static spmx_status open_block(spmx_graph *graph, spmx_status status) {
    SPMX_TRY(spmx_draft_finish(graph, status == SPMX_OK ? spmx_check_depth(graph->depth + 1) : status));
    graph->open_block = graph->statement_count - 1;
    graph->depth++;
    return SPMX_OK;
}

static spmx_status take_signature(spmx_graph *graph, const spmx_expr **signature, int *symbols) {
    const char *names[SPMX_MAX_FUNCTION_PARAMETERS], *repeat = NULL;
    SPMX_TRY(spmx_draft_take_unchecked(graph, signature));
    for (int p = 0; p < (*signature)->count; p++) {
        const spmx_expr *item = (*signature)->items[p];
        if ((*signature)->keywords[p])
            SPMX_TRY(spmx_draft_check_names(graph, item));
        else if (item->kind != SPMX_EXPR_NAME)
            return spmx_fail(SPMX_INVALID, "a parameter is a name, or NAME=DEFAULT");
        names[p] = spmx_parameter_name(*signature, p);
        SPMX_TRY(spmx_check_name(names[p]));
        SPMX_TRY(spmx_graph_intern(graph, names[p], &symbols[p]));
    }
    SPMX_TRY(spmx_find_repeat(names, (*signature)->count, &repeat));
    return repeat ? spmx_fail(SPMX_INVALID, "two parameters are named '%s'", repeat) : SPMX_OK;
}

spmx_status spmx_begin_function(spmx_graph *graph, const spmx_expr *signature) {
    spmx_statement *draft = NULL;
    int symbols[SPMX_MAX_FUNCTION_PARAMETERS] = {0},
        earlier = spmx_graph_symbol(graph, signature->text)->function;
    if (earlier >= 0)
        return spmx_fail(SPMX_INVALID, "the function %s is already defined on line %d", signature->text,
                         graph->statements[earlier].line);
    if (signature->count > SPMX_MAX_FUNCTION_PARAMETERS)
        return spmx_fail(SPMX_UNSUPPORTED, "a function has at most %d parameters",
                         SPMX_MAX_FUNCTION_PARAMETERS);
    SPMX_TRY(spmx_draft_start(graph, SPMX_FUNCTION, signature->text, NULL, &draft));
    draft->value = signature;
    SPMX_TRY(open_block(graph, take_signature(graph, &draft->value, symbols)));
    graph->open_function = graph->symbols[draft->symbol].function = graph->open_block;
    ((spmx_expr *)draft->value)->index = graph->open_block;
    for (int p = 0; p < signature->count; p++)
        graph->symbols[symbols[p]].local_to = graph->open_block;
    return SPMX_OK;
}

spmx_status spmx_begin_loop(spmx_graph *graph, const char *name, const spmx_expr *range) {
    spmx_statement *draft = NULL;
    SPMX_TRY(spmx_check_expr(graph, range));
    if (range->kind != SPMX_EXPR_CALL || strcmp(range->text, "range") != 0 || range->count < 1 ||
        range->count > 3 || range->keywords[range->count - 1])
        return spmx_fail(SPMX_INVALID,
                         "a loop goes over range(stop), range(start, stop) or range(start, stop, step)");
    SPMX_TRY(spmx_draft_start(graph, SPMX_LOOP, name, NULL, &draft));
    draft->value = range;
    SPMX_TRY(open_block(graph, spmx_draft_take_arguments(graph, &draft->value)));
    graph->symbols[draft->symbol].loops++;
    return SPMX_OK;
}

static spmx_status end_function(spmx_graph *graph, const spmx_expr *result) {
    const char *name = graph->statements[graph->open_function].name;
    spmx_statement *draft = NULL;
    if (!result)
        return spmx_fail(SPMX_INVALID, "the function %s needs an indented block that ends in 'return'", name);
    SPMX_TRY(spmx_draft_start(graph, SPMX_RETURN, name, NULL, &draft));
    draft->value = result;
    SPMX_TRY(spmx_draft_finish(graph, spmx_draft_take(graph, &draft->value)));
    graph->open_function = -1;
    return SPMX_OK;
}

static spmx_status end_loop(spmx_graph *graph, const spmx_expr *result) {
    if (result)
        return spmx_fail(SPMX_INVALID, "a loop has no result");
    if (graph->open_block == graph->statement_count - 1)
        return spmx_fail(SPMX_INVALID, "the loop needs an indented block with a statement in it");
    graph->symbols[graph->statements[graph->open_block].symbol].loops--;
    return SPMX_OK;
}

spmx_status spmx_end_block(spmx_graph *graph, const spmx_expr *result) {
    if (graph->open_block < 0)
        return spmx_fail(SPMX_INVALID, "there is no function or loop to end");
    SPMX_TRY(graph->open_block == graph->open_function ? end_function(graph, result)
                                                       : end_loop(graph, result));
    spmx_statement *block = &graph->statements[graph->open_block];
    block->end = graph->statement_count;
    graph->open_block = block->parent;
    graph->depth--;
    return SPMX_OK;
}
