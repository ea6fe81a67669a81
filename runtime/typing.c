/* From the program as written to the typed graph. */
#include "runtime/differentiate.h"
#include "runtime/first_values.h"
#include "runtime/minimize.h"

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

/* An update by a plain number is broadcast to the var's shape. */
static spmx_status add_update(const spmx_evaluation *e, const spmx_statement *update, spmx_nodes *nodes) {
    const spmx_argument *var = &e->globals[update->symbol].value;
    spmx_argument terms[] = {*var, e->values[update->value->serial]}, value = terms[1];
    if (!value.node) {
        SPMX_TRY(spmx_apply(e->pool, "zeros_like", var, 1, update->line, &terms[0]));
        SPMX_TRY(spmx_apply(e->pool, "add", terms, 2, update->line, &value));
    }
    if (spmx_same_type(&value.node->type, &var->node->type))
        return spmx_nodes_add_update(nodes, var->node, value.node);
    return spmx_fail(SPMX_INVALID, "the var is %s, but its new value is %s",
                     spmx_type_text(&var->node->type).text, spmx_type_text(&value.node->type).text);
}

static spmx_status add_updates(const spmx_evaluation *e, spmx_nodes *nodes) {
    const spmx_graph *graph = e->function->graph;
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_statement *update = &graph->statements[s];
        if (update->kind == SPMX_UPDATE)
            SPMX_TRY(spmx_fail_at(add_update(e, update, nodes), "%s:%d: update %s", graph->file, update->line,
                                  update->name));
    }
    return spmx_add_training(e, nodes);
}

static spmx_status add_output(const spmx_evaluation *e, const spmx_global *global, spmx_nodes *nodes) {
    spmx_node *root = NULL;
    if (!spmx_has_value(&global->value))
        return spmx_fail(SPMX_INVALID, "it is an output, but only a loop that never runs assigns it");
    SPMX_TRY(spmx_as_tensor(e->pool, &global->value, e->function->graph->statements[global->statement].line,
                            &root));
    if (root->type.dtype == SPMX_OPAQUE)
        return spmx_fail(SPMX_INVALID, "an opaque value cannot be an output");
    return spmx_nodes_add_root(nodes, root);
}

spmx_status spmx_type_program(const spmx_function *function, const int64_t *sizes, spmx_nodes *nodes) {
    const spmx_graph *graph = function->graph;
    spmx_evaluation e = {.function = function, .sizes = sizes, .pool = nodes->pool};
    SPMX_TRY(spmx_evaluate_program(&e));
    SPMX_TRY(spmx_check_first_values(&e, nodes));
    for (int o = 0; o < graph->output_count; o++) {
        const spmx_global *global = &e.globals[graph->statements[graph->outputs[o]].symbol];
        SPMX_TRY(
            spmx_fail_at_statement(add_output(&e, global, nodes), function,
                                   spmx_has_value(&global->value) ? global->statement : graph->outputs[o]));
    }
    SPMX_TRY(add_updates(&e, nodes));
    nodes->gradient_count = function->options.gradient_count;
    for (int g = 0; g < nodes->gradient_count; g++)
        SPMX_TRY(spmx_nodes_add_root(
            nodes, e.globals[graph->statements[function->differentiated[g]].symbol].value.node));
    /* Stateful calls are expanded first, so that their writes come in the order of the program. */
    nodes->first_root = nodes->root_count;
    for (int i = 0; i < e.stateful_count; i++)
        SPMX_TRY(spmx_nodes_add_root(nodes, e.stateful[i]));
    nodes->more_steps = spmx_max(function->options.expected_steps, 1) - 1;
    SPMX_TRY(spmx_run_rewrites(nodes, SPMX_BEFORE_GRADIENTS, graph->file));
    SPMX_TRY(spmx_differentiate(nodes, graph->file));
    return nodes->gradient_count ? spmx_differentiate_outputs(nodes, graph->output_count, graph->file)
                                 : SPMX_OK;
}
