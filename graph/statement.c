/* The statements that have no sizes and no block. */
#include "graph/draft.h"
#include "graph/expr.h"
#include "graph/syntax.h"

#include <string.h>

spmx_status spmx_add_mesh(spmx_graph *graph, const char *mesh) {
    SPMX_TRY(spmx_check_outside_blocks(graph));
    if (graph->mesh)
        return spmx_fail(SPMX_INVALID, "the mesh is already stated on line %d", graph->mesh_line);
    SPMX_TRY(spmx_pool_copy(&graph->pool, &graph->mesh, mesh, strlen(mesh)));
    graph->mesh_line = graph->line;
    return SPMX_OK;
}

spmx_status spmx_add_assignment(spmx_graph *graph, const char *name, const spmx_expr *value,
                                spmx_written_layout layout) {
    spmx_statement *draft = NULL;
    int earlier = spmx_graph_find_statement(graph, name);
    bool in_loop = spmx_graph_symbol(graph, name)->loops, global = graph->open_function < 0 && !in_loop;
    if (global && (earlier < 0 || graph->statements[earlier].kind != SPMX_ASSIGNMENT))
        SPMX_TRY(spmx_check_new_name(graph, name));
    SPMX_TRY(spmx_draft_start(graph, SPMX_ASSIGNMENT, name, layout.text, &draft));
    draft->value = value;
    SPMX_TRY(spmx_draft_finish(graph, spmx_draft_take(graph, &draft->value)));
    if (global && earlier < 0)
        graph->symbols[draft->symbol].given_by = graph->statement_count - 1;
    if (!global && !in_loop)
        graph->symbols[draft->symbol].local_to = graph->open_function;
    return SPMX_OK;
}

static spmx_status find_tensor(const spmx_graph *graph, const char *name, const char *verb, int *index) {
    SPMX_TRY(spmx_check_spelling(name, false));
    *index = spmx_graph_find_statement(graph, name);
    if (*index >= 0)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "cannot %s '%s': it is %s", verb, name,
                     spmx_graph_find_dimension(graph, name) < 0 ? "not defined" : "a dimension");
}

static spmx_status find_var_to_update(const spmx_graph *graph, const char *name, int *index) {
    SPMX_TRY(find_tensor(graph, name, "update", index));
    const spmx_statement *var = &graph->statements[*index];
    if (var->role != SPMX_VAR)
        return spmx_fail(SPMX_INVALID, "cannot update '%s': it is not a var (see line %d)", name, var->line);
    if (var->update_line)
        return spmx_fail(SPMX_INVALID, "'%s' already has an update, on line %d", name, var->update_line);
    return SPMX_OK;
}

spmx_status spmx_add_update(spmx_graph *graph, const char *name, const spmx_expr *value) {
    int var = 0;
    spmx_statement *draft = NULL;
    SPMX_TRY(spmx_draft_start(graph, SPMX_UPDATE, name, NULL, &draft));
    SPMX_TRY(find_var_to_update(graph, name, &var));
    draft->value = value;
    SPMX_TRY(spmx_draft_finish(graph, spmx_draft_take(graph, &draft->value)));
    graph->statements[var].update_line = graph->line;
    return SPMX_OK;
}

static spmx_status list_vars(spmx_graph *graph, int count, const char *const *names, const spmx_expr **list) {
    const spmx_expr **items = NULL;
    const char *repeat = NULL;
    if (count < 0 || !names)
        return spmx_fail(SPMX_INVALID, "the names of the vars are NULL or have a negative count");
    SPMX_TRY(spmx_pool_take(&graph->pool, &items, count, sizeof(spmx_expr *)));
    for (int i = 0; i < count; i++) {
        int var = 0;
        SPMX_TRY(find_var_to_update(graph, names[i], &var));
        if (!spmx_dtype_is_float(graph->statements[var].dtype))
            return spmx_fail(SPMX_INVALID, "cannot minimize over '%s': it is %s, not a float", names[i],
                             spmx_dtype_name(graph->statements[var].dtype));
        SPMX_TRY(spmx_make_name(graph, names[i], &items[i]));
    }
    SPMX_TRY(spmx_find_repeat(names, count, &repeat));
    return repeat ? spmx_fail(SPMX_INVALID, "'%s' appears twice after 'over'", repeat)
                  : spmx_make_list(graph, count, items, list);
}

static spmx_status take_minimize(spmx_graph *graph, spmx_statement *draft) {
    SPMX_TRY(spmx_draft_take(graph, &draft->value));
    if (draft->over)
        SPMX_TRY(spmx_draft_take(graph, &draft->over));
    SPMX_TRY(spmx_draft_take_arguments(graph, &draft->optimizer));
    if (draft->optimizer->kind != SPMX_EXPR_CALL || spmx_operator_of(draft->optimizer) ||
        strchr(draft->optimizer->text, '.'))
        return spmx_fail(SPMX_INVALID, "expected the call of an optimizer, such as sgd(rate=0.1)");
    return SPMX_OK;
}

spmx_status spmx_add_minimize(spmx_graph *graph, const spmx_expr *loss, int count, const char *const *names,
                              const spmx_expr *optimizer) {
    spmx_statement *draft = NULL;
    SPMX_TRY(spmx_draft_start(graph, SPMX_MINIMIZE, "minimize", NULL, &draft));
    if (count)
        SPMX_TRY(list_vars(graph, count, names, &draft->over));
    draft->value = loss;
    draft->optimizer = optimizer;
    SPMX_TRY(spmx_draft_finish(graph, take_minimize(graph, draft)));
    for (int i = 0; i < count; i++)
        graph->statements[spmx_graph_find_statement(graph, names[i])].update_line = graph->line;
    return SPMX_OK;
}

spmx_status spmx_add_output(spmx_graph *graph, const char *name) {
    int index = 0;
    SPMX_TRY(spmx_check_outside_blocks(graph));
    SPMX_TRY(find_tensor(graph, name, "output", &index));
    if (graph->statements[index].output)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->outputs, graph->output_count));
    graph->outputs[graph->output_count++] = index;
    graph->statements[index].output = true;
    return SPMX_OK;
}
