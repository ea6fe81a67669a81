#include "graph/statement.h"

#include "graph/expr.h"
#include "graph/syntax.h"

#include <string.h>

static spmx_status copy_text(spmx_graph *graph, const char **copy, const char *text) {
    return text ? spmx_pool_copy(&graph->pool, copy, text, strlen(text)) : SPMX_OK;
}

spmx_status spmx_add_mesh(spmx_graph *graph, const char *mesh) {
    if (graph->mesh)
        return spmx_fail(SPMX_INVALID, "the mesh is already stated on line %d", graph->mesh_line);
    SPMX_TRY(copy_text(graph, &graph->mesh, mesh));
    graph->mesh_line = graph->line;
    return SPMX_OK;
}

static int line_of_dimension(const spmx_graph *graph, int dimension) {
    for (const spmx_statement *statement = graph->statements;; statement++)
        for (int d = 0; d < statement->rank; d++)
            if (statement->shape[d].index == dimension)
                return statement->line;
}

static spmx_status check_new_name(const spmx_graph *graph, const char *name) {
    SPMX_TRY(spmx_check_spelling(name, false));
    if (strcmp(name, "true") == 0 || strcmp(name, "false") == 0)
        return spmx_fail(SPMX_INVALID, "'%s' is a value and cannot be a name", name);
    int statement = spmx_graph_find_statement(graph, name),
        dimension = spmx_graph_find_dimension(graph, name);
    if (statement >= 0) {
        const spmx_statement *earlier = &graph->statements[statement];
        return spmx_fail(SPMX_INVALID, "'%s' is already defined on line %d%s", name, earlier->line,
                         earlier->role == SPMX_VAR ? "; a var changes by 'update'" : "");
    }
    if (dimension >= 0)
        return spmx_fail(SPMX_INVALID, "'%s' is already defined, as a dimension, on line %d", name,
                         line_of_dimension(graph, dimension));
    return SPMX_OK;
}

static spmx_status check_room(const spmx_graph *graph, int terms) {
    return spmx_check_terms((int64_t)graph->statement_count + graph->expr_count + terms);
}

/* Fills in the slot after the last statement, which counts only once it is committed. */
static spmx_status prepare(spmx_graph *graph, const char *name, const char *layout, spmx_statement **slot) {
    SPMX_TRY(check_new_name(graph, name));
    SPMX_TRY(check_room(graph, 1));
    SPMX_TRY(spmx_names_reserve(&graph->statement_names, 1));
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->statements, graph->statement_count));
    *slot = &graph->statements[graph->statement_count];
    **slot = (spmx_statement){.line = graph->line};
    SPMX_TRY(copy_text(graph, &(*slot)->name, name));
    return copy_text(graph, &(*slot)->layout, layout);
}

static void commit(spmx_graph *graph) {
    spmx_names_add(&graph->statement_names, graph->statements[graph->statement_count].name,
                   graph->statement_count);
    graph->statement_count++;
}

/* A new dimension is stored after the graph's own, and `*count` includes it. It becomes part of the graph
 * only when the statement is committed. */
static spmx_status prepare_dimension(spmx_graph *graph, const char *name, int *count, int *index) {
    *index = spmx_graph_find_dimension(graph, name);
    for (int d = graph->dimension_count; d < *count; d++)
        if (strcmp(graph->dimensions[d], name) == 0)
            *index = d;
    if (*index >= 0)
        return SPMX_OK;
    SPMX_TRY(spmx_fail_at(check_new_name(graph, name), "a dimension needs a name of its own"));
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->dimensions, *count));
    *index = (*count)++;
    return copy_text(graph, &graph->dimensions[*index], name);
}

static spmx_status add_shape(spmx_graph *graph, spmx_statement *statement, const spmx_written_type *written) {
    int count = graph->dimension_count;
    SPMX_TRY(spmx_names_reserve(&graph->dimension_names, statement->rank));
    for (int d = 0; d < statement->rank; d++) {
        const char *dimension = written->dimensions[d];
        statement->shape[d] = (spmx_extent){-1, written->type.shape[d]};
        if (dimension && strcmp(dimension, statement->name) == 0)
            return spmx_fail(SPMX_INVALID, "'%s' names both a tensor and its dimension", dimension);
        if (dimension)
            SPMX_TRY(prepare_dimension(graph, dimension, &count, &statement->shape[d].index));
    }
    for (; graph->dimension_count < count; graph->dimension_count++)
        spmx_names_add(&graph->dimension_names, graph->dimensions[graph->dimension_count],
                       graph->dimension_count);
    return SPMX_OK;
}

spmx_status spmx_add_declaration(spmx_graph *graph, spmx_role role, const char *name,
                                 const spmx_written_type *type, spmx_written_layout layout) {
    spmx_statement *statement = NULL;
    if ((unsigned)role > SPMX_VAR)
        return spmx_fail(SPMX_INVALID, "%d is not a role", (int)role);
    SPMX_TRY(prepare(graph, name, layout.text, &statement));
    SPMX_TRY(spmx_fail_at(spmx_type_check(&type->type), "'%s'", name));
    if (role == SPMX_VAR && type->type.sparse)
        return spmx_fail(SPMX_INVALID, "'%s' is a var, so it must be dense, not sparse", name);
    if (layout.text && layout.entries != type->type.rank)
        return spmx_fail(SPMX_INVALID, "'%s' has rank %d, but its layout [%s] has %d %s", name,
                         type->type.rank, layout.text, layout.entries,
                         layout.entries == 1 ? "entry" : "entries");
    statement->role = role;
    statement->dtype = type->type.dtype;
    statement->sparse = type->type.sparse;
    statement->rank = type->type.rank;
    SPMX_TRY(add_shape(graph, statement, type));
    commit(graph);
    return SPMX_OK;
}

spmx_status spmx_add_assignment(spmx_graph *graph, const char *name, const spmx_expr *value,
                                spmx_written_layout layout) {
    spmx_statement *statement = NULL;
    SPMX_TRY(spmx_check_expr(graph, value));
    SPMX_TRY(prepare(graph, name, layout.text, &statement));
    SPMX_TRY(check_room(graph, 1 + value->terms));
    SPMX_TRY(spmx_enlist_expr(graph, &value));
    statement->value = value;
    commit(graph);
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

spmx_status spmx_add_update(spmx_graph *graph, const char *name, const spmx_expr *value) {
    int index = 0;
    SPMX_TRY(spmx_check_expr(graph, value));
    SPMX_TRY(find_tensor(graph, name, "update", &index));
    spmx_statement *statement = &graph->statements[index];
    if (statement->role != SPMX_VAR)
        return spmx_fail(SPMX_INVALID, "cannot update '%s': it is not a var (see line %d)", name,
                         statement->line);
    if (statement->update)
        return spmx_fail(SPMX_INVALID, "'%s' already has an update, on line %d", name,
                         statement->update->line);
    SPMX_TRY(check_room(graph, value->terms));
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->updates, graph->update_count));
    SPMX_TRY(spmx_enlist_expr(graph, &value));
    statement->update = value;
    graph->updates[graph->update_count++] = index;
    return SPMX_OK;
}

spmx_status spmx_add_output(spmx_graph *graph, const char *name) {
    int index = 0;
    SPMX_TRY(find_tensor(graph, name, "output", &index));
    if (graph->statements[index].output)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->outputs, graph->output_count));
    graph->outputs[graph->output_count++] = index;
    graph->statements[index].output = true;
    return SPMX_OK;
}
