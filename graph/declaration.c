/* The statements that have sizes: declarations and `dim`. */
#include "graph/dimension.h"
#include "graph/draft.h"
#include "graph/expr.h"
#include "graph/syntax.h"

#include <stdio.h>
#include <string.h>

static spmx_status new_dimension(spmx_graph *graph, const char *text, int *index) {
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->dimensions, graph->dimension_count));
    SPMX_TRY(spmx_pool_copy(&graph->pool, &graph->dimensions[graph->dimension_count], text, strlen(text)));
    *index = graph->dimension_count++;
    return SPMX_OK;
}

static spmx_status name_dimension(spmx_graph *graph, const char *name, int *index) {
    int symbol = 0;
    SPMX_TRY(spmx_graph_intern(graph, name, &symbol));
    SPMX_TRY(new_dimension(graph, name, index));
    graph->symbols[symbol].given_by = graph->statement_count;
    graph->symbols[symbol].dimension = *index;
    return SPMX_OK;
}

/* The first size that has a name gives that name to a dimension. */
static spmx_status meet_dimension(spmx_graph *graph, const spmx_statement *draft, const char *name,
                                  int *index) {
    *index = spmx_graph_find_dimension(graph, name);
    if (*index >= 0)
        return SPMX_OK;
    if (strcmp(name, draft->name) == 0)
        return spmx_fail(SPMX_INVALID,
                         draft->kind == SPMX_DIMENSION ? "the size of '%s' depends on itself"
                                                       : "'%s' names both a tensor and its dimension",
                         name);
    SPMX_TRY(spmx_fail_at(spmx_check_new_name(graph, name), "a dimension needs a name of its own"));
    return name_dimension(graph, name, index);
}

static spmx_status take_formula(spmx_graph *graph, const spmx_statement *draft, const spmx_expr **formula) {
    SPMX_TRY(spmx_draft_take_unchecked(graph, formula));
    SPMX_TRY(spmx_check_size(*formula));
    for (int e = spmx_first_serial(*formula); e <= (*formula)->serial; e++)
        if (graph->exprs[e]->kind == SPMX_EXPR_NAME)
            SPMX_TRY(meet_dimension(graph, draft, graph->exprs[e]->text, &(int){0}));
    return SPMX_OK;
}

static spmx_status take_declared(spmx_graph *graph, spmx_statement *draft, const spmx_written_type *written) {
    for (int d = 0; d < draft->rank; d++) {
        const spmx_expr *size = written->sizes[d];
        spmx_extent *extent = &draft->shape[d];
        *extent = (spmx_extent){.index = -1, .size = written->type.shape[d]};
        if (size && size->kind == SPMX_EXPR_NAME) {
            SPMX_TRY(meet_dimension(graph, draft, size->text, &extent->index));
        } else if (size) {
            extent->formula = size;
            SPMX_TRY(take_formula(graph, draft, &extent->formula));
            SPMX_TRY(new_dimension(graph, spmx_formula_text(extent->formula).text, &extent->index));
        }
    }
    if (draft->first_value)
        SPMX_TRY(spmx_draft_take(graph, &draft->first_value));
    graph->symbols[draft->symbol].given_by = graph->statement_count;
    return SPMX_OK;
}

spmx_status spmx_add_declaration(spmx_graph *graph, spmx_role role, const char *name,
                                 const spmx_written_type *type, spmx_written_layout layout,
                                 const spmx_expr *first_value) {
    spmx_statement *draft = NULL;
    if ((unsigned)role > SPMX_VAR)
        return spmx_fail(SPMX_INVALID, "%d is not a role", (int)role);
    SPMX_TRY(spmx_check_new_name(graph, name));
    SPMX_TRY(spmx_fail_at(spmx_type_check(&type->type), "'%s'", name));
    if (role == SPMX_VAR && type->type.sparse)
        return spmx_fail(SPMX_INVALID, "'%s' is a var, so it must be dense, not sparse", name);
    if (role != SPMX_VAR && first_value)
        return spmx_fail(SPMX_INVALID,
                         "only a var has a first value; give '%s' a source, or write %s = ... with no type",
                         name, name);
    if (layout.text && layout.entries != type->type.rank)
        return spmx_fail(SPMX_INVALID, "'%s' has rank %d, but its layout [%s] has %d %s", name,
                         type->type.rank, layout.text, layout.entries,
                         layout.entries == 1 ? "entry" : "entries");
    SPMX_TRY(spmx_draft_start(graph, SPMX_DECLARATION, name, layout.text, &draft));
    draft->role = role;
    draft->dtype = type->type.dtype;
    draft->sparse = type->type.sparse;
    draft->rank = type->type.rank;
    draft->first_value = first_value;
    return spmx_draft_finish(graph, take_declared(graph, draft, type));
}

spmx_status spmx_add_dimension(spmx_graph *graph, const char *name, const spmx_expr *size) {
    spmx_statement *draft = NULL;
    SPMX_TRY(spmx_check_new_name(graph, name));
    SPMX_TRY(spmx_draft_start(graph, SPMX_DIMENSION, name, NULL, &draft));
    draft->value = size;
    spmx_status status = take_formula(graph, draft, &draft->value);
    return spmx_draft_finish(graph, status == SPMX_OK ? name_dimension(graph, name, &(int){0}) : status);
}

static spmx_status name_slot(spmx_graph *graph, const char *var, const char *slot, spmx_statement *draft) {
    char *name = NULL;
    size_t size = strlen(var) + strlen(slot) + 2;
    SPMX_TRY(SPMX_POOL_NEW(&graph->pool, name, (int64_t)size));
    snprintf(name, size, "%s.%s", var, slot);
    draft->name = name;
    SPMX_TRY(spmx_graph_intern(graph, name, &draft->symbol));
    graph->symbols[draft->symbol].given_by = graph->statement_count;
    return SPMX_OK;
}

spmx_status spmx_add_slot(spmx_graph *graph, int var, const char *slot, spmx_dtype dtype, int most_rank,
                          double first_value) {
    const spmx_statement of = graph->statements[var];
    spmx_statement *draft = NULL;
    SPMX_TRY(spmx_draft_start(graph, SPMX_DECLARATION, of.name, NULL, &draft));
    draft->role = SPMX_VAR;
    draft->dtype = dtype;
    draft->rank = (int)spmx_min(of.rank, most_rank);
    draft->update_line = graph->line;
    memcpy(draft->shape, of.shape, sizeof of.shape);
    if (first_value != 0) {
        SPMX_TRY(spmx_make_literal(graph, (spmx_expr){.kind = SPMX_EXPR_REAL, .real = first_value},
                                   &draft->first_value));
        SPMX_TRY(spmx_draft_take(graph, &draft->first_value));
    }
    SPMX_TRY(spmx_draft_finish(graph, name_slot(graph, of.name, slot, draft)));
    graph->slot_count++;
    return SPMX_OK;
}
