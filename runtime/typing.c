/* From the program as written to the typed graph. */
#include "registry/registry.h"
#include "runtime/differentiate.h"
#include "runtime/function.h"

typedef struct typing {
    const spmx_function *function;
    const spmx_graph *graph;
    const int64_t *sizes;
    spmx_pool *pool;
    spmx_argument *of_expr, *of_statement;
    int *streams; /* how many calls of random ops there have been */
} typing;

spmx_type spmx_declared_type(const spmx_statement *statement, const int64_t *sizes) {
    spmx_type type = {.dtype = statement->dtype, .sparse = statement->sparse, .rank = statement->rank};
    for (int d = 0; d < type.rank; d++)
        type.shape[d] =
            statement->shape[d].index < 0 ? statement->shape[d].size : sizes[statement->shape[d].index];
    return type;
}

spmx_status spmx_fail_at_statement(spmx_status status, const spmx_function *function, int statement) {
    const spmx_statement *s = &function->graph->statements[statement];
    return spmx_fail_at(status, "%s:%d: %s", function->graph->file, s->line, s->name);
}

static spmx_status as_tensor(const typing *t, const spmx_argument *argument, int line, spmx_node **node) {
    spmx_literal_kind kind = argument->literal.kind;
    *node = argument->node;
    if (*node)
        return SPMX_OK;
    if (kind != SPMX_INTEGER && kind != SPMX_REAL)
        return spmx_fail(SPMX_INVALID, "it is neither a tensor nor a number");
    return spmx_number_node(t->pool, &argument->literal, kind == SPMX_REAL ? SPMX_F64 : SPMX_I64, line, node);
}

static spmx_status work_out_statement(const typing *t, int index) {
    const spmx_statement *statement = &t->graph->statements[index];
    const char *layout = t->function->slots[index].layout;
    spmx_argument *result = &t->of_statement[index];
    spmx_node *node = NULL;
    if (statement->value)
        *result = t->of_expr[statement->value->serial];
    if (statement->value && (!layout || (!result->node && !*layout)))
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_NEW(t->pool, node, 1));
    *node = (spmx_node){.kind = SPMX_NODE_DECLARED, .line = statement->line, .statement = index};
    if (statement->value) {
        SPMX_TRY(spmx_pool_take(t->pool, &node->operands, 1, sizeof(spmx_node *)));
        SPMX_TRY(as_tensor(t, result, statement->line, &node->operands[node->operand_count++]));
        node->kind = SPMX_NODE_LAYOUT;
        node->type = node->operands[0]->type;
        node->constant = node->operands[0]->constant;
    } else {
        node->type = spmx_declared_type(statement, t->sizes);
        node->constant = statement->role == SPMX_CONST;
    }
    *result = (spmx_argument){.node = node};
    return layout ? spmx_layout_parse(t->function->context->mesh, layout, node->type.rank, &(spmx_layout){0})
                  : SPMX_OK;
}

static spmx_status type_statement(const typing *t, int index, spmx_argument *result) {
    const spmx_argument *known = &t->of_statement[index];
    if (!known->node && known->literal.kind == SPMX_ABSENT)
        SPMX_TRY(spmx_fail_at_statement(work_out_statement(t, index), t->function, index));
    *result = *known;
    return SPMX_OK;
}

static spmx_status type_compound(const typing *t, const spmx_expr *expr, spmx_argument *result) {
    spmx_argument *arguments = NULL;
    SPMX_TRY(SPMX_POOL_NEW(t->pool, arguments, expr->count));
    for (int i = 0; i < expr->count; i++) {
        arguments[i] = t->of_expr[expr->items[i]->serial];
        arguments[i].keyword = expr->keywords ? expr->keywords[i] : NULL;
    }
    if (expr->kind == SPMX_EXPR_LIST)
        return spmx_list_of(t->pool, arguments, expr->count, &result->literal);
    SPMX_TRY(spmx_apply(t->pool, expr->text, arguments, expr->count, expr->line, result));
    if (result->node && result->node->op->random)
        result->node->stream = ++*t->streams;
    return SPMX_OK;
}

static spmx_literal integer_literal(int64_t value) {
    return (spmx_literal){.kind = SPMX_INTEGER, .integer = value, .real = (double)value};
}

static spmx_status type_expr(const typing *t, const spmx_expr *expr, spmx_argument *result) {
    if (expr->kind == SPMX_EXPR_NAME)
        return type_statement(t, expr->index, result);
    if (expr->kind == SPMX_EXPR_LIST || expr->kind == SPMX_EXPR_CALL)
        return spmx_fail_at(type_compound(t, expr, result), "%s:%d", t->graph->file, expr->line);
    result->literal =
        expr->kind == SPMX_EXPR_DIMENSION ? integer_literal(t->sizes[expr->index]) : spmx_literal_of(expr);
    return SPMX_OK;
}

/* An update by a plain number is broadcast to the var's shape. */
static spmx_status type_update(const typing *t, int index, spmx_node **root) {
    const spmx_expr *update = t->graph->statements[index].update;
    spmx_argument terms[] = {t->of_statement[index], t->of_expr[update->serial]}, value = terms[1];
    const spmx_type *wanted = &terms[0].node->type;
    if (!value.node) {
        SPMX_TRY(spmx_apply(t->pool, "zeros_like", &t->of_statement[index], 1, update->line, &terms[0]));
        SPMX_TRY(spmx_apply(t->pool, "add", terms, 2, update->line, &value));
    }
    *root = value.node;
    if (spmx_same_type(&value.node->type, wanted))
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "the var is %s, but its new value is %s", spmx_type_text(wanted).text,
                     spmx_type_text(&value.node->type).text);
}

static spmx_status type_output(const typing *t, int index, spmx_node **root) {
    SPMX_TRY(as_tensor(t, &t->of_statement[index], t->graph->statements[index].line, root));
    if ((*root)->type.dtype == SPMX_OPAQUE)
        return spmx_fail(SPMX_INVALID, "an opaque value cannot be an output");
    return SPMX_OK;
}

/* Stateful calls are expanded first, so that their writes come in the order of the program. */
static void add_stateful_roots(const typing *t, spmx_nodes *nodes) {
    nodes->first_root = nodes->root_count;
    for (int i = 0; i < t->graph->expr_count; i++) {
        spmx_node *node = t->of_expr[i].node;
        if (t->graph->exprs[i]->kind == SPMX_EXPR_CALL && node && spmx_node_is_stateful(node))
            nodes->roots[nodes->root_count++] = node;
    }
}

spmx_status spmx_type_program(const spmx_function *function, const int64_t *sizes, spmx_nodes *nodes) {
    const spmx_graph *graph = function->graph;
    typing t = {
        .function = function, .graph = graph, .sizes = sizes, .pool = nodes->pool, .streams = &(int){0}};
    SPMX_TRY(SPMX_POOL_NEW(t.pool, t.of_expr, graph->expr_count));
    SPMX_TRY(SPMX_POOL_NEW(t.pool, t.of_statement, graph->statement_count));
    SPMX_TRY(spmx_pool_take(t.pool, &nodes->roots,
                            graph->output_count + graph->update_count + graph->expr_count,
                            sizeof(spmx_node *)));
    for (int i = 0; i < graph->expr_count; i++)
        SPMX_TRY(type_expr(&t, graph->exprs[i], &t.of_expr[i]));
    for (int s = 0; s < graph->statement_count; s++)
        SPMX_TRY(type_statement(&t, s, &(spmx_argument){0}));
    for (int o = 0; o < graph->output_count; o++) {
        spmx_status status = type_output(&t, graph->outputs[o], &nodes->roots[nodes->root_count++]);
        SPMX_TRY(spmx_fail_at_statement(status, function, graph->outputs[o]));
    }
    for (int u = 0; u < graph->update_count; u++) {
        const spmx_statement *var = &graph->statements[graph->updates[u]];
        spmx_status status = type_update(&t, graph->updates[u], &nodes->roots[nodes->root_count++]);
        SPMX_TRY(spmx_fail_at(status, "%s:%d: update %s", graph->file, var->update->line, var->name));
    }
    add_stateful_roots(&t, nodes);
    return spmx_differentiate(nodes, graph->file);
}
