#include "runtime/minimize.h"

#include "expanders/dense/optimize.h"
#include "graph/statement.h"

int spmx_most_statements(const spmx_graph *graph) {
    int count = graph->statement_count;
    for (int s = 0; s < graph->statement_count; s++)
        count += graph->statements[s].role == SPMX_VAR ? SPMX_MOST_SLOTS : 0;
    return count;
}

static spmx_status read_statement(const spmx_evaluation *e, int index, spmx_node **loss, spmx_node **call) {
    const spmx_statement *statement = &e->function->graph->statements[index];
    spmx_argument *arguments = NULL;
    *loss = e->values[statement->value->serial].node;
    if (!*loss)
        return spmx_fail(SPMX_INVALID,
                         "the loss must be a float scalar that depends on a var, not a literal");
    const spmx_type *type = &(*loss)->type;
    if (type->rank || !spmx_dtype_is_float(type->dtype))
        return spmx_fail(SPMX_INVALID, "the loss must be a float scalar, not %s%s", spmx_type_text(type).text,
                         type->rank ? "; reduce_sum() or reduce_mean() makes one" : "");
    SPMX_TRY(spmx_call_arguments(e, statement->optimizer, &arguments));
    return spmx_call_optimizer(e->pool, statement->optimizer->text, arguments, statement->optimizer->count,
                               statement->line, call);
}

static spmx_status train(spmx_graph *graph, int var, int minimize, const spmx_optimizer_settings *optimizer) {
    graph->line = graph->statements[var].update_line = graph->statements[minimize].line;
    graph->statements[var].trained_by = minimize;
    graph->statements[var].first_slot = graph->statement_count;
    for (const spmx_slot_kind *slot = optimizer->slots; slot < optimizer->slots + optimizer->slot_count;
         slot++)
        SPMX_TRY(spmx_add_slot(graph, var, slot->name,
                               slot->counts ? SPMX_I64 : spmx_training_dtype(graph->statements[var].dtype),
                               slot->most_rank, optimizer->initial));
    return SPMX_OK;
}

/* Without `over`, it takes every float var that the loss depends on and that no other statement updates. */
static spmx_status choose_vars(const spmx_evaluation *e, int minimize, int *visit) {
    spmx_graph *graph = e->function->graph;
    const spmx_expr *over = graph->statements[minimize].over;
    spmx_node *loss = NULL, *call = NULL;
    SPMX_TRY(read_statement(e, minimize, &loss, &call));
    spmx_optimizer_settings optimizer = spmx_optimizer_of(call);
    for (int i = 0; over && i < over->count; i++)
        SPMX_TRY(train(graph, graph->symbols[over->items[i]->index].given_by, minimize, &optimizer));
    if (over)
        return SPMX_OK;
    spmx_nodes forward = {.pool = e->pool, .visit = *visit, .roots = &loss, .root_count = 1};
    bool found = false;
    SPMX_TRY(spmx_nodes_settle(&forward));
    *visit = forward.visit;
    for (int s = 0; s < minimize; s++) {
        const spmx_statement *var = &graph->statements[s];
        if (var->role != SPMX_VAR || !spmx_dtype_is_float(var->dtype) || var->update_line ||
            e->globals[var->symbol].value.node->visit != forward.visit)
            continue;
        SPMX_TRY(train(graph, s, minimize, &optimizer));
        found = true;
    }
    return found ? SPMX_OK
                 : spmx_fail(SPMX_INVALID, "the loss depends on no float var that is not updated already");
}

spmx_status spmx_declare_slots(spmx_function *function) {
    spmx_pool pool = {0};
    spmx_evaluation e = {.function = function, .sizes = function->sizes, .pool = &pool};
    spmx_status status = SPMX_OK;
    for (int s = 0, visit = 0; s < function->graph->statement_count; s++) {
        if (function->graph->statements[s].kind != SPMX_MINIMIZE)
            continue;
        if (!e.values)
            SPMX_TRY_DONE(spmx_evaluate_program(&e));
        SPMX_TRY_DONE(spmx_fail_at_statement(choose_vars(&e, s, &visit), function, s));
    }
done:
    spmx_pool_release(&pool);
    return status;
}

static spmx_status add_updates(const spmx_evaluation *e, int minimize, spmx_nodes *nodes) {
    const spmx_graph *graph = e->function->graph;
    spmx_node *loss = NULL, *call = NULL;
    SPMX_TRY(read_statement(e, minimize, &loss, &call));
    int slot_count = spmx_optimizer_of(call).slot_count;
    for (const spmx_statement *var = graph->statements; var < graph->statements + minimize; var++) {
        if (var->trained_by != minimize)
            continue;
        spmx_node *vars[1 + SPMX_MOST_SLOTS] = {e->globals[var->symbol].value.node}, *update = NULL;
        for (int i = 0; i < slot_count; i++)
            vars[1 + i] = e->globals[graph->statements[var->first_slot + i].symbol].value.node;
        SPMX_TRY(spmx_optimize_node(e->pool, call, loss, vars, &update));
        SPMX_TRY(spmx_nodes_add_update(nodes, vars[0], update));
    }
    return SPMX_OK;
}

static spmx_status add_loss(spmx_nodes *nodes, spmx_node *loss, int line) {
    for (int i = 1; i <= nodes->loss_count; i++)
        if (nodes->roots[nodes->root_count - i] == loss)
            return SPMX_OK;
    SPMX_TRY(SPMX_POOL_EXTEND(nodes->pool, nodes->loss_lines, nodes->loss_count));
    nodes->loss_lines[nodes->loss_count++] = line;
    return spmx_nodes_add_root(nodes, loss);
}

/* A program may train by `update` and `grad`. Its loss is watched if it is an output, and so is computed
 * anyway. */
static spmx_status add_losses_of_updates(spmx_nodes *nodes, int output_count) {
    SPMX_TRY(spmx_nodes_settle(nodes));
    for (int n = 0; n < nodes->count; n++)
        for (int o = 0; o < output_count && spmx_node_is(nodes->order[n], "grad"); o++)
            if (nodes->roots[o] == nodes->order[n]->operands[0])
                SPMX_TRY(add_loss(nodes, nodes->roots[o], nodes->roots[o]->line));
    return SPMX_OK;
}

spmx_status spmx_add_training(const spmx_evaluation *evaluation, spmx_nodes *nodes) {
    const spmx_graph *graph = evaluation->function->graph;
    for (int s = 0; s < graph->statement_count; s++)
        if (graph->statements[s].kind == SPMX_MINIMIZE)
            SPMX_TRY(spmx_fail_at_statement(add_updates(evaluation, s, nodes), evaluation->function, s));
    for (const spmx_statement *s = graph->statements; s < graph->statements + graph->statement_count; s++)
        if (s->kind == SPMX_MINIMIZE)
            SPMX_TRY(add_loss(nodes, evaluation->values[s->value->serial].node, s->line));
    return nodes->update_count ? add_losses_of_updates(nodes, graph->output_count) : SPMX_OK;
}
