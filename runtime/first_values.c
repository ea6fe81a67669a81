#include "runtime/first_values.h"

#include "runtime/differentiate.h"

/* A number or a scalar fills the var. */
static spmx_status first_value_of(const spmx_evaluation *e, int statement, spmx_node **node) {
    const spmx_statement *var = &e->function->graph->statements[statement];
    const spmx_argument *given = &e->values[var->first_value->serial];
    spmx_type type = spmx_declared_type(var, e->sizes);
    spmx_literal *shape = NULL;
    spmx_argument result = {0};
    SPMX_TRY(spmx_as_tensor(e->pool, given, var->line, node));
    if (!given->node)
        SPMX_TRY(spmx_number_node(e->pool, &given->literal, type.dtype, var->line, node));
    const spmx_type *found = &(*node)->type;
    if (spmx_same_type(found, &type))
        return SPMX_OK;
    if (found->rank || found->dtype != type.dtype)
        return spmx_fail(SPMX_INVALID, "the var is %s, but its first value is %s%s",
                         spmx_type_text(&type).text, spmx_type_text(found).text,
                         found->dtype != type.dtype ? "; nothing is promoted, so state a dtype or use cast"
                                                    : "");
    SPMX_TRY(SPMX_POOL_NEW(e->pool, shape, type.rank));
    for (int d = 0; d < type.rank; d++)
        shape[d] = spmx_integer_argument(type.shape[d]).literal;
    spmx_argument arguments[] = {{.node = *node},
                                 {.literal = {SPMX_LIST, .count = type.rank, .items = shape}}};
    SPMX_TRY(spmx_apply(e->pool, "broadcast_to", arguments, 2, var->line, &result));
    *node = result.node;
    return SPMX_OK;
}

/* `reached` lists what the first value is computed from. */
static spmx_status check_sources(const spmx_graph *graph, const spmx_nodes *reached) {
    for (int n = 0; n < reached->count; n++) {
        const spmx_node *node = reached->order[n];
        const spmx_statement *declared =
            node->kind == SPMX_NODE_DECLARED ? &graph->statements[node->statement] : NULL;
        if (declared ? declared->role != SPMX_CONST : spmx_node_is_stateful(node))
            return spmx_fail(
                SPMX_INVALID,
                "a first value is made from numbers, constants and random ops, not from the %s %s",
                !declared                    ? "stateful op"
                : declared->role == SPMX_VAR ? "var"
                                             : "input",
                declared ? declared->name : spmx_node_name(node));
    }
    return SPMX_OK;
}

static spmx_status check_first_value(const spmx_evaluation *e, int statement, int *visit) {
    spmx_node *root = NULL;
    spmx_nodes reached = {.pool = e->pool, .visit = *visit, .roots = &root, .root_count = 1};
    SPMX_TRY(first_value_of(e, statement, &root));
    SPMX_TRY(spmx_nodes_settle(&reached));
    *visit = reached.visit;
    return check_sources(e->function->graph, &reached);
}

spmx_status spmx_check_first_values(const spmx_evaluation *evaluation, spmx_nodes *nodes) {
    const spmx_function *function = evaluation->function;
    for (int s = 0; s < function->graph->statement_count; s++)
        if (function->graph->statements[s].first_value)
            SPMX_TRY(spmx_fail_at_statement(check_first_value(evaluation, s, &nodes->visit), function, s));
    return SPMX_OK;
}

spmx_status spmx_type_first_values(const spmx_function *function, const int *statements, int count,
                                   spmx_nodes *nodes) {
    spmx_evaluation e = {.function = function, .sizes = function->sizes, .pool = nodes->pool};
    SPMX_TRY(spmx_evaluate_program(&e));
    for (int i = 0; i < count; i++) {
        spmx_node *root = NULL;
        SPMX_TRY(first_value_of(&e, statements[i], &root));
        SPMX_TRY(spmx_nodes_add_root(nodes, root));
    }
    return spmx_differentiate(nodes, function->graph->file);
}
