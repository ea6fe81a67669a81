#include "graph/expr.h"

#include "graph/syntax.h"

#include <math.h>
#include <string.h>

spmx_status spmx_check_expr(const spmx_graph *graph, const spmx_expr *expr) {
    if (!expr)
        return spmx_fail(SPMX_INVALID, "an expression is NULL");
    return expr->graph == graph ? SPMX_OK : spmx_fail(SPMX_INVALID, "an expression belongs to another graph");
}

spmx_status spmx_check_terms(int64_t terms) {
    if (terms <= SPMX_MAX_TERMS)
        return SPMX_OK;
    return spmx_fail(SPMX_UNSUPPORTED, "the program has more than %d terms", SPMX_MAX_TERMS);
}

static spmx_status keep(spmx_graph *graph, spmx_expr model, const spmx_expr **expr) {
    spmx_expr *made = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&graph->pool, made, 1));
    *made = model;
    made->graph = graph;
    made->line = graph->line;
    made->serial = -1;
    made->terms++;
    *expr = made;
    return SPMX_OK;
}

spmx_status spmx_make_literal(spmx_graph *graph, spmx_expr literal, const spmx_expr **expr) {
    if (isnan(literal.real))
        return spmx_fail(SPMX_INVALID, "a number in a program cannot be NaN");
    if (literal.kind == SPMX_EXPR_STRING) {
        if (literal.size && !literal.text)
            return spmx_fail(SPMX_INVALID, "the bytes of a string are NULL");
        if ((uint64_t)literal.size > SPMX_MAX_PROGRAM_BYTES)
            return spmx_fail(SPMX_UNSUPPORTED, "a string is longer than %d MiB",
                             SPMX_MAX_PROGRAM_BYTES >> 20);
        SPMX_TRY(spmx_pool_copy(&graph->pool, &literal.text, literal.text, (size_t)literal.size));
    }
    return keep(graph, literal, expr);
}

static const char *advice_on_name(const char *name) {
    static const char *const advice[][2] = {{"True", "; write true"},
                                            {"False", "; write false"},
                                            {"None", "; leave the argument out"},
                                            {"inf", "; write 1e999"}};
    for (size_t i = 0; i < sizeof advice / sizeof *advice; i++)
        if (strcmp(name, advice[i][0]) == 0)
            return advice[i][1];
    spmx_dtype dtype;
    return spmx_dtype_parse(name, &dtype) ? "; write a dtype in quotes" : " on any earlier line";
}

spmx_status spmx_check_visible(const spmx_graph *graph, const char *name) {
    const spmx_symbol *symbol = spmx_graph_symbol(graph, name);
    if (symbol->given_by >= 0 || symbol->loops ||
        (symbol->local_to >= 0 && symbol->local_to == graph->open_function))
        return SPMX_OK;
    if (symbol->function >= 0)
        return spmx_fail(SPMX_INVALID, "'%s' is a function, which can only be called", name);
    if (symbol->local_to >= 0)
        return spmx_fail(SPMX_INVALID, "'%s' is not defined here; it is local to the function %s", name,
                         graph->statements[symbol->local_to].name);
    return spmx_fail(SPMX_INVALID, "'%s' is not defined%s", name, advice_on_name(name));
}

spmx_status spmx_make_name(spmx_graph *graph, const char *name, const spmx_expr **expr) {
    spmx_expr model = {.kind = SPMX_EXPR_NAME};
    SPMX_TRY(spmx_check_spelling(name, false));
    if (!graph->free_names)
        SPMX_TRY(spmx_check_visible(graph, name));
    SPMX_TRY(spmx_pool_copy(&graph->pool, &model.text, name, strlen(name)));
    return keep(graph, model, expr);
}

static spmx_status set_items(spmx_graph *graph, spmx_expr *model, int count, const spmx_expr *const *items) {
    if (count < 0 || (count && !items))
        return spmx_fail(SPMX_INVALID, "an array of expressions is NULL or has a negative count");
    SPMX_TRY(SPMX_POOL_NEW(&graph->pool, model->items, count));
    for (int i = 0; i < count; i++) {
        SPMX_TRY(spmx_check_expr(graph, items[i]));
        model->items[i] = items[i];
        model->terms += items[i]->terms;
        SPMX_TRY(spmx_check_terms(model->terms));
    }
    model->count = count;
    return SPMX_OK;
}

static spmx_status keep_compound(spmx_graph *graph, spmx_expr *model, const spmx_expr **expr) {
    const spmx_infix *sign = spmx_operator_of(model);
    model->nesting = !sign;
    for (int i = 0; i < model->count; i++) {
        bool recurses = sign && sign->precedence >= SPMX_BINDS_SIGN && i == model->count - 1;
        int around = sign ? recurses + spmx_needs_parentheses(model, i) : 1;
        model->nesting = (int)spmx_max(model->nesting, around + model->items[i]->nesting);
    }
    SPMX_TRY(spmx_check_nesting(model->nesting));
    return keep(graph, *model, expr);
}

spmx_status spmx_make_list(spmx_graph *graph, int count, const spmx_expr *const *items,
                           const spmx_expr **expr) {
    spmx_expr model = {.kind = SPMX_EXPR_LIST};
    SPMX_TRY(set_items(graph, &model, count, items));
    return keep_compound(graph, &model, expr);
}

static spmx_status set_keywords(spmx_graph *graph, spmx_expr *call, const char *const *keywords) {
    SPMX_TRY(SPMX_POOL_NEW(&graph->pool, call->keywords, call->count));
    int first = 0;
    while (first < call->count && !(keywords && keywords[first]))
        first++;
    for (int i = first; i < call->count; i++) {
        if (!keywords[i])
            return spmx_fail(SPMX_INVALID, "%s: a positional argument follows the keyword '%s'", call->text,
                             keywords[i - 1]);
        SPMX_TRY(spmx_check_spelling(keywords[i], false));
        SPMX_TRY(spmx_pool_copy(&graph->pool, &call->keywords[i], keywords[i], strlen(keywords[i])));
    }
    const char *repeat = NULL;
    SPMX_TRY(spmx_find_repeat(call->keywords + first, call->count - first, &repeat));
    return repeat ? spmx_fail(SPMX_INVALID, "%s: the keyword '%s' is given twice", call->text, repeat)
                  : SPMX_OK;
}

spmx_status spmx_make_call(spmx_graph *graph, const char *op, int count, const spmx_expr *const *arguments,
                           const char *const *keywords, const spmx_expr **expr) {
    spmx_expr model = {.kind = SPMX_EXPR_CALL, .index = -1};
    SPMX_TRY(spmx_check_spelling(op, true));
    SPMX_TRY(spmx_pool_copy(&graph->pool, &model.text, op, strlen(op)));
    SPMX_TRY(set_items(graph, &model, count, arguments));
    SPMX_TRY(set_keywords(graph, &model, keywords));
    return keep_compound(graph, &model, expr);
}

spmx_status spmx_make_operation(spmx_graph *graph, const char *op, int count,
                                const spmx_expr *const *operands, const spmx_expr **expr) {
    SPMX_TRY(spmx_make_call(graph, op, count, operands, NULL, expr));
    ((spmx_expr *)*expr)->is_operator = true;
    return SPMX_OK;
}

typedef struct visit {
    spmx_expr *expr;
    int next_item;
} visit;

static spmx_status start_visit(spmx_graph *graph, const spmx_expr **place, visit *started) {
    spmx_expr *expr = (spmx_expr *)*place;
    if (expr->serial >= 0) {
        SPMX_TRY(SPMX_POOL_NEW(&graph->pool, expr, 1));
        *expr = **place;
        expr->line = graph->line;
        SPMX_TRY(SPMX_POOL_NEW(&graph->pool, expr->items, expr->count));
        for (int i = 0; i < expr->count; i++)
            expr->items[i] = (*place)->items[i];
        *place = expr;
    }
    *started = (visit){expr, 0};
    if (expr->kind == SPMX_EXPR_CALL && !expr->is_operator)
        expr->index = spmx_graph_symbol(graph, expr->text)->function;
    return expr->kind == SPMX_EXPR_NAME ? spmx_graph_intern(graph, expr->text, &expr->index) : SPMX_OK;
}

static spmx_status enlist(spmx_graph *graph, const spmx_expr **root, visit *path) {
    int count = graph->expr_count;
    SPMX_TRY(start_visit(graph, root, &path[0]));
    for (int depth = 0; depth >= 0;) {
        spmx_expr *expr = path[depth].expr;
        if (path[depth].next_item < expr->count) {
            SPMX_TRY(start_visit(graph, &expr->items[path[depth].next_item++], &path[depth + 1]));
            depth++;
        } else {
            SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->exprs, count));
            expr->serial = count;
            graph->exprs[count++] = expr;
            depth--;
        }
    }
    graph->expr_count = count;
    return SPMX_OK;
}

spmx_status spmx_enlist_expr(spmx_graph *graph, const spmx_expr **root) {
    visit *path = NULL;
    SPMX_TRY(spmx_allocate(&path, (*root)->terms, sizeof *path));
    spmx_status status = enlist(graph, root, path);
    spmx_free(path);
    return status;
}
