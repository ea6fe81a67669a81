#include "runtime/evaluation.h"

#include "graph/syntax.h"
#include "runtime/scopes.h"
#include "runtime/stated_layout.h"

#include <string.h>

typedef struct walk {
    spmx_evaluation *e;
    const spmx_graph *graph;
    spmx_scopes scopes;
    const spmx_call_site *site;
    int function;     /* the statement that defines the one under way, or -1 */
    int depth;        /* of the loops and calls under way */
    int calls;        /* of functions so far, and one for the program itself */
    int streams;      /* calls of random ops so far */
    int64_t expanded; /* terms, in loops and functions */
} walk;

static spmx_status run_block(walk *w, int first, int end);

static spmx_status fail_on(const walk *w, spmx_status status, int line) {
    return status == SPMX_OK
               ? status
               : spmx_fail_at(status, "%s:%s", w->graph->file, spmx_place_text(line, w->site).text);
}

static spmx_status fail_in(const walk *w, spmx_status status, const spmx_statement *statement) {
    return fail_on(w, spmx_fail_at(status, "%s", statement->name), statement->line);
}

static spmx_status spend(walk *w, uint64_t terms, int line) {
    if (terms > (uint64_t)(SPMX_MAX_EXPANSION - w->expanded))
        return fail_on(
            w,
            spmx_fail(
                SPMX_UNSUPPORTED,
                "loops and functions expand to more than %d terms; to repeat so often, use a var and --steps",
                SPMX_MAX_EXPANSION),
            line);
    w->expanded += (int64_t)terms;
    return SPMX_OK;
}

spmx_status spmx_as_tensor(spmx_pool *pool, const spmx_argument *argument, int line, spmx_node **node) {
    spmx_literal_kind kind = argument->literal.kind;
    *node = argument->node;
    if (*node)
        return SPMX_OK;
    if (kind != SPMX_INTEGER && kind != SPMX_REAL)
        return spmx_fail(SPMX_INVALID, "it is neither a tensor nor a number");
    return spmx_number_node(pool, &argument->literal, kind == SPMX_REAL ? SPMX_F64 : SPMX_I64, line, node);
}

spmx_status spmx_call_arguments(const spmx_evaluation *evaluation, const spmx_expr *call,
                                spmx_argument **arguments) {
    SPMX_TRY(SPMX_POOL_NEW(evaluation->pool, *arguments, call->count));
    for (int i = 0; i < call->count; i++) {
        (*arguments)[i] = evaluation->values[call->items[i]->serial];
        (*arguments)[i].keyword = call->keywords ? call->keywords[i] : NULL;
    }
    return SPMX_OK;
}

static spmx_status look_up(const walk *w, int index, spmx_argument *value) {
    const spmx_symbol *symbol = &w->graph->symbols[index];
    const spmx_argument *local = spmx_find_local(&w->scopes, index);
    *value = local                    ? *local
             : symbol->dimension >= 0 ? spmx_integer_argument(w->e->sizes[symbol->dimension])
                                      : w->e->globals[index].value;
    if (local || (spmx_has_value(value) && (w->function < 0 || symbol->given_by < w->function)))
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "'%s' has no value: only a loop that never runs assigns it", symbol->name);
}

static spmx_status call_op(walk *w, const spmx_expr *expr, spmx_argument *value) {
    spmx_evaluation *e = w->e;
    spmx_argument *arguments = NULL;
    SPMX_TRY(spmx_call_arguments(e, expr, &arguments));
    if (expr->kind == SPMX_EXPR_LIST)
        return spmx_list_of(e->pool, arguments, expr->count, &value->literal);
    int later = spmx_graph_symbol(w->graph, expr->text)->function;
    if (later >= 0 && !spmx_find_op(expr->text))
        return spmx_fail(SPMX_INVALID,
                         "the function %s is defined only on line %d; a call comes below its def, so there "
                         "is no recursion",
                         expr->text, w->graph->statements[later].line);
    SPMX_TRY(spmx_apply(e->pool, expr->text, arguments, expr->count, expr->line, value));
    if (!value->node)
        return SPMX_OK;
    value->node->site = w->site;
    if (value->node->op->random)
        value->node->stream = ++w->streams;
    if (spmx_node_is_stateful(value->node)) {
        SPMX_TRY(spmx_pool_extend(e->pool, &e->stateful, e->stateful_count, sizeof(spmx_node *)));
        e->stateful[e->stateful_count++] = value->node;
    }
    return SPMX_OK;
}

/* Gives the parameters their values, in the call that has just begun. */
static spmx_status bind_parameters(walk *w, const spmx_expr *signature, const spmx_expr *call) {
    const spmx_expr *given[SPMX_MAX_FUNCTION_PARAMETERS] = {0};
    if (call->count > signature->count && !call->keywords[signature->count])
        return spmx_fail(SPMX_INVALID, "too many arguments: it takes %d, not %d", signature->count,
                         call->count);
    for (int a = 0; a < call->count; a++) {
        int p = call->keywords[a] ? 0 : a;
        while (call->keywords[a] && p < signature->count &&
               strcmp(spmx_parameter_name(signature, p), call->keywords[a]) != 0)
            p++;
        if (p == signature->count)
            return spmx_fail(SPMX_INVALID, "no parameter is named %s", call->keywords[a]);
        if (given[p])
            return spmx_fail(SPMX_INVALID, "%s is given twice", call->keywords[a]);
        given[p] = call->items[a];
    }
    for (int p = 0; p < signature->count; p++) {
        const char *name = spmx_parameter_name(signature, p);
        if (!given[p] && !signature->keywords[p])
            return spmx_fail(SPMX_INVALID, "the argument %s is missing", name);
        SPMX_TRY(spmx_add_local(&w->scopes, spmx_names_find(&w->graph->symbol_names, name),
                                w->e->values[(given[p] ? given[p] : signature->items[p])->serial]));
    }
    return SPMX_OK;
}

/* No function is under way twice, so each expression needs only one place for its value. */
static spmx_status call_function(walk *w, const spmx_expr *call, spmx_argument *value) {
    const spmx_statement *def = &w->graph->statements[call->index];
    const spmx_scopes outer = w->scopes;
    int caller = w->function;
    spmx_call_site *site = NULL;
    SPMX_TRY(fail_on(w, spmx_check_depth(++w->depth), call->line));
    SPMX_TRY(spend(w, (uint64_t)def->value->count, call->line));
    w->scopes.call = ++w->calls;
    SPMX_TRY(fail_on(w, spmx_fail_at(bind_parameters(w, def->value, call), "%s", def->name), call->line));
    SPMX_TRY(SPMX_POOL_NEW(w->e->pool, site, 1));
    *site = (spmx_call_site){def->name, call->line, w->site};
    w->site = site;
    w->function = call->index;
    SPMX_TRY(run_block(w, call->index + 1, def->end));
    *value = w->e->values[w->graph->statements[def->end - 1].value->serial];
    spmx_end_locals(&w->scopes, outer.hidden_count);
    w->scopes.call = outer.call;
    w->function = caller;
    w->site = site->caller;
    w->depth--;
    return SPMX_OK;
}

static spmx_status evaluate(walk *w, const spmx_expr *root) {
    if (w->depth)
        SPMX_TRY(spend(w, (uint64_t)root->terms, root->line));
    for (int serial = spmx_first_serial(root); serial <= root->serial; serial++) {
        const spmx_expr *expr = w->graph->exprs[serial];
        spmx_argument *value = &w->e->values[serial];
        if (expr->kind == SPMX_EXPR_NAME)
            SPMX_TRY(fail_on(w, look_up(w, expr->index, value), expr->line));
        else if (expr->kind == SPMX_EXPR_CALL && expr->index >= 0)
            SPMX_TRY(call_function(w, expr, value));
        else if (expr->kind == SPMX_EXPR_CALL || expr->kind == SPMX_EXPR_LIST)
            SPMX_TRY(fail_on(w, call_op(w, expr, value), expr->line));
        else
            value->literal = spmx_literal_of(expr);
    }
    return SPMX_OK;
}

/* Those of a signature, of range or of an optimizer, none of which is called. */
static spmx_status evaluate_arguments(walk *w, const spmx_expr *call, bool only_keywords) {
    for (int i = 0; i < call->count; i++)
        if (!only_keywords || call->keywords[i])
            SPMX_TRY(evaluate(w, call->items[i]));
    return SPMX_OK;
}

static spmx_status read_range(const walk *w, const spmx_expr *range, int64_t *start, int64_t *step,
                              uint64_t *count) {
    int64_t bounds[3] = {0, 0, 1};
    for (int i = 0; i < range->count; i++) {
        const spmx_argument *given = &w->e->values[range->items[i]->serial];
        if (given->node || given->literal.kind != SPMX_INTEGER)
            return spmx_fail(SPMX_INVALID, "range takes integers that are known when compiling, not %s",
                             given->node                        ? "a tensor"
                             : given->literal.kind == SPMX_REAL ? "a real number"
                                                                : "a bool, a string or a list");
        bounds[range->count == 1 ? 1 : i] = given->literal.integer;
    }
    *start = bounds[0];
    *step = bounds[2];
    if (!*step)
        return spmx_fail(SPMX_INVALID, "the step of range cannot be 0");
    int64_t low = bounds[*step < 0], high = bounds[*step > 0];
    uint64_t stride = *step > 0 ? (uint64_t)*step : 0 - (uint64_t)*step;
    *count = low < high ? ((uint64_t)high - (uint64_t)low - 1) / stride + 1 : 0;
    return SPMX_OK;
}

static spmx_status run_loop(walk *w, int index) {
    const spmx_statement *loop = &w->graph->statements[index];
    int64_t start = 0, step = 0;
    uint64_t count = 0;
    SPMX_TRY(evaluate_arguments(w, loop->value, false));
    SPMX_TRY(fail_on(w, read_range(w, loop->value, &start, &step, &count), loop->line));
    SPMX_TRY(fail_on(w, spmx_check_depth(++w->depth), loop->line));
    SPMX_TRY(spend(w, count, loop->line));
    /* The names that the block adds outlast it, so the counter is not on their stack. */
    spmx_local_name *counter = &w->scopes.current[loop->symbol], hidden = *counter;
    for (uint64_t i = 0; i < count; i++) {
        *counter = (spmx_local_name){spmx_integer_argument((int64_t)((uint64_t)start + i * (uint64_t)step)),
                                     loop->symbol, w->scopes.call};
        SPMX_TRY(run_block(w, index + 1, loop->end));
    }
    *counter = hidden;
    w->depth--;
    return SPMX_OK;
}

static spmx_status assign(walk *w, int index) {
    const spmx_statement *statement = &w->graph->statements[index];
    spmx_argument value = w->e->values[statement->value->serial],
                  *local = spmx_find_local(&w->scopes, statement->symbol);
    spmx_global *global = local || w->function >= 0 ? NULL : &w->e->globals[statement->symbol];
    const char *callers =
        global ? w->e->function->slots[w->graph->symbols[statement->symbol].given_by].layout : NULL;
    if (callers && spmx_has_value(&global->value))
        SPMX_TRY(fail_in(w, spmx_withdraw_layout(w->e, global), &w->graph->statements[global->statement]));
    if (!callers)
        SPMX_TRY(fail_in(w, spmx_check_stated_layout(w->e, &value, statement->layout), statement));
    SPMX_TRY(spmx_state_layout(w->e, index, callers ? callers : statement->layout, &value));
    if (statement->layout && value.node)
        value.node->site = w->site;
    if (global)
        *global = (spmx_global){value, index};
    else if (local)
        *local = value;
    return global || local ? SPMX_OK : spmx_add_local(&w->scopes, statement->symbol, value);
}

static spmx_status declare(walk *w, int index) {
    const spmx_statement *statement = &w->graph->statements[index];
    spmx_node *node = NULL;
    SPMX_TRY(SPMX_POOL_NEW(w->e->pool, node, 1));
    *node = (spmx_node){.kind = SPMX_NODE_DECLARED,
                        .type = spmx_declared_type(statement, w->e->sizes),
                        .line = statement->line,
                        .statement = index,
                        .layout = w->e->function->slots[index].layout,
                        .constant = statement->role == SPMX_CONST};
    w->e->globals[statement->symbol] = (spmx_global){{.node = node}, index};
    return statement->first_value ? evaluate(w, statement->first_value) : SPMX_OK;
}

static spmx_status run_statement(walk *w, int index) {
    const spmx_statement *statement = &w->graph->statements[index];
    switch (statement->kind) {
    case SPMX_DECLARATION:
        return declare(w, index);
    case SPMX_DIMENSION:
        return SPMX_OK;
    case SPMX_FUNCTION:
        return evaluate_arguments(w, statement->value, true);
    case SPMX_LOOP:
        return run_loop(w, index);
    case SPMX_ASSIGNMENT:
        SPMX_TRY(evaluate(w, statement->value));
        return assign(w, index);
    case SPMX_MINIMIZE:
        SPMX_TRY(evaluate(w, statement->value));
        return evaluate_arguments(w, statement->optimizer, false);
    default:
        return evaluate(w, statement->value);
    }
}

static spmx_status run_block(walk *w, int first, int end) {
    for (int s = first; s < end; s = w->graph->statements[s].end)
        SPMX_TRY(run_statement(w, s));
    return SPMX_OK;
}

spmx_status spmx_evaluate_program(spmx_evaluation *evaluation) {
    const spmx_graph *graph = evaluation->function->graph;
    walk w = {.e = evaluation, .graph = graph, .scopes.call = 1, .calls = 1, .function = -1};
    SPMX_TRY(SPMX_POOL_NEW(evaluation->pool, evaluation->values, graph->expr_count));
    SPMX_TRY(SPMX_POOL_NEW(evaluation->pool, evaluation->globals, graph->symbol_count));
    SPMX_TRY(SPMX_POOL_NEW(evaluation->pool, w.scopes.current, graph->symbol_count));
    spmx_status status = run_block(&w, 0, graph->statement_count);
    spmx_buffer_release(&w.scopes.hidden);
    for (int i = 0; status == SPMX_OK && i < graph->symbol_count; i++) {
        const spmx_global *global = &evaluation->globals[i];
        if (spmx_has_value(&global->value))
            status = fail_in(
                &w,
                spmx_check_stated_layout(evaluation, &global->value,
                                         evaluation->function->slots[graph->symbols[i].given_by].layout),
                &graph->statements[global->statement]);
    }
    return status;
}
