#include "runtime/minimize.h"

#include "registry/formula.h"

#include <string.h>

typedef struct minimizing {
    const spmx_evaluation *evaluation;
    const spmx_statement *statement;
    spmx_nodes *nodes;
    spmx_node *loss;
    spmx_node **vars; /* the declared nodes */
    int var_count;
} minimizing;

static spmx_status add_var(minimizing *m, int symbol) {
    SPMX_TRY(spmx_pool_extend(m->nodes->pool, &m->vars, m->var_count, sizeof(spmx_node *)));
    m->vars[m->var_count++] = m->evaluation->globals[symbol].value.node;
    return SPMX_OK;
}

/* Without `over`: every float var that the loss depends on and that no other statement updates. */
static spmx_status find_vars(minimizing *m) {
    const spmx_graph *graph = m->evaluation->function->graph;
    spmx_nodes forward = {
        .pool = m->nodes->pool, .visit = m->nodes->visit, .roots = &m->loss, .root_count = 1};
    bool *taken = NULL;
    SPMX_TRY(spmx_nodes_settle(&forward));
    m->nodes->visit = forward.visit;
    SPMX_TRY(SPMX_POOL_NEW(m->nodes->pool, taken, graph->statement_count));
    for (int u = 0; u < m->nodes->update_count; u++)
        taken[m->nodes->updated[u]] = true;
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_statement *var = &graph->statements[s];
        if (var->role == SPMX_VAR && spmx_dtype_is_float(var->dtype) && !var->update_line && !taken[s] &&
            m->evaluation->globals[var->symbol].value.node->visit == forward.visit)
            SPMX_TRY(add_var(m, var->symbol));
    }
    return m->var_count
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID, "the loss depends on no float var that is not updated already");
}

static spmx_status descend(const minimizing *m, spmx_node *var, spmx_argument rate) {
    spmx_node *next = NULL;
    spmx_scope scope = {.pool = m->nodes->pool, .origin = &(spmx_node){.line = m->statement->line}};
    rate.keyword = "rate";
    scope.names[scope.count++] = rate;
    spmx_scope_name(&scope, "loss", m->loss);
    spmx_scope_name(&scope, "v", var);
    SPMX_TRY(spmx_formula(&scope, &next, "v - rate * grad(loss, v)"));
    return spmx_nodes_add_update(m->nodes, var, next);
}

spmx_status spmx_minimize(const spmx_evaluation *evaluation, const spmx_statement *statement,
                          spmx_nodes *nodes) {
    const spmx_expr *optimizer = statement->optimizer;
    minimizing m = {.evaluation = evaluation,
                    .statement = statement,
                    .nodes = nodes,
                    .loss = evaluation->values[statement->value->serial].node};
    spmx_argument *arguments = NULL;
    if (!m.loss || m.loss->type.rank || !spmx_dtype_is_float(m.loss->type.dtype))
        return spmx_fail(SPMX_INVALID, "the loss must be a float scalar, not %s",
                         m.loss ? spmx_type_text(&m.loss->type).text : "a literal");
    for (int i = 0; statement->over && i < statement->over->count; i++)
        SPMX_TRY(add_var(&m, statement->over->items[i]->index));
    if (!statement->over)
        SPMX_TRY(find_vars(&m));
    SPMX_TRY(spmx_call_arguments(evaluation, optimizer, &arguments));
    if (strcmp(optimizer->text, "sgd") != 0 || optimizer->count != 1 ||
        (arguments[0].keyword && strcmp(arguments[0].keyword, "rate") != 0) ||
        (arguments[0].node && arguments[0].node->type.rank))
        return spmx_fail(SPMX_INVALID, "the optimizer must be sgd(rate), with a number or a scalar");
    for (int v = 0; v < m.var_count; v++)
        SPMX_TRY(descend(&m, m.vars[v], arguments[0]));
    return SPMX_OK;
}
