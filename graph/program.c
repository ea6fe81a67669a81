#include "graph/program.h"

#include <string.h>
#include <xxhash.h>

spmx_status spmx_graph_create(const char *file, spmx_graph **graph) {
    if (!graph)
        return spmx_fail(SPMX_INVALID, "the place for the new graph is NULL");
    *graph = NULL;
    file = file ? file : "<program>";
    spmx_graph *made = NULL;
    SPMX_TRY(SPMX_NEW(made, 1));
    made->line = 1;
    made->open_block = made->open_function = -1;
    spmx_status status = spmx_pool_copy(&made->pool, &made->file, file, strlen(file));
    if (status == SPMX_OK)
        *graph = made;
    else
        spmx_graph_destroy(made);
    return status;
}

void spmx_graph_destroy(spmx_graph *graph) {
    if (!graph)
        return;
    spmx_names_release(&graph->symbol_names);
    spmx_pool_release(&graph->pool);
    spmx_free(graph);
}

const char *spmx_graph_mesh(const spmx_graph *graph) {
    return graph ? graph->mesh : NULL;
}

const char *spmx_graph_output_name(const spmx_graph *graph, int index) {
    return graph && index >= 0 && index < graph->output_count ? graph->statements[graph->outputs[index]].name
                                                              : NULL;
}

static const spmx_symbol unknown = {.given_by = -1, .dimension = -1, .function = -1, .local_to = -1};

spmx_status spmx_graph_intern(spmx_graph *graph, const char *name, int *symbol) {
    *symbol = spmx_names_find(&graph->symbol_names, name);
    if (*symbol >= 0)
        return SPMX_OK;
    spmx_symbol made = unknown;
    SPMX_TRY(spmx_pool_copy(&graph->pool, &made.name, name, strlen(name)));
    SPMX_TRY(spmx_names_reserve(&graph->symbol_names, 1));
    SPMX_TRY(SPMX_POOL_EXTEND(&graph->pool, graph->symbols, graph->symbol_count));
    *symbol = graph->symbol_count++;
    graph->symbols[*symbol] = made;
    spmx_names_add(&graph->symbol_names, made.name, *symbol);
    return SPMX_OK;
}

const spmx_symbol *spmx_graph_symbol(const spmx_graph *graph, const char *name) {
    int symbol = spmx_names_find(&graph->symbol_names, name);
    return symbol < 0 ? &unknown : &graph->symbols[symbol];
}

int spmx_graph_find_statement(const spmx_graph *graph, const char *name) {
    const spmx_symbol *symbol = spmx_graph_symbol(graph, name);
    return symbol->dimension < 0 ? symbol->given_by : -1;
}

int spmx_graph_find_dimension(const spmx_graph *graph, const char *name) {
    return spmx_graph_symbol(graph, name)->dimension;
}

spmx_status spmx_graph_check_complete(const spmx_graph *graph) {
    if (graph->open_block < 0)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "%s:%d: the block that starts here has no end; call spmx_graph_end",
                     graph->file, graph->statements[graph->open_block].line);
}

spmx_status spmx_graph_fail_here(const spmx_graph *graph, spmx_status status) {
    return spmx_fail_at(status, "%s:%d", graph->file, graph->line);
}

/* The `own_` functions turn what `graph` shares with its original into copies of its own. */
static spmx_status own_text(spmx_graph *graph, const char **text) {
    return *text ? spmx_pool_copy(&graph->pool, text, *text, strlen(*text)) : SPMX_OK;
}

static spmx_status own_array(spmx_graph *graph, void *array, int count, size_t size) {
    const void *original = NULL;
    char *copy = NULL;
    int64_t capacity = 1; /* a power of two, as spmx_pool_extend expects */
    while (capacity < count)
        capacity *= 2;
    memcpy(&original, array, sizeof original);
    if (count) {
        SPMX_TRY(spmx_pool_take(&graph->pool, &copy, capacity, size));
        memcpy(copy, original, (size_t)count * size);
    }
    memcpy(array, &copy, sizeof copy);
    return SPMX_OK;
}
#define OWN_ARRAY(graph, array, count) own_array(graph, &(array), count, sizeof *(array))

static const spmx_expr *counterpart(const spmx_graph *graph, const spmx_expr *original) {
    return original ? graph->exprs[original->serial] : NULL;
}

static spmx_status own_expr(spmx_graph *graph, int serial) {
    spmx_expr *expr = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&graph->pool, expr, 1));
    *expr = *graph->exprs[serial];
    expr->graph = graph;
    graph->exprs[serial] = expr;
    if (expr->kind == SPMX_EXPR_STRING)
        return spmx_pool_copy(&graph->pool, &expr->text, expr->text, (size_t)expr->size);
    SPMX_TRY(own_text(graph, &expr->text));
    SPMX_TRY(OWN_ARRAY(graph, expr->items, expr->count));
    for (int i = 0; i < expr->count; i++)
        expr->items[i] = counterpart(graph, expr->items[i]);
    if (expr->kind != SPMX_EXPR_CALL)
        return SPMX_OK;
    SPMX_TRY(OWN_ARRAY(graph, expr->keywords, expr->count));
    for (int i = 0; i < expr->count; i++)
        SPMX_TRY(own_text(graph, &expr->keywords[i]));
    return SPMX_OK;
}

static spmx_status own_statement(spmx_graph *graph, spmx_statement *statement) {
    statement->name = graph->symbols[statement->symbol].name;
    statement->value = counterpart(graph, statement->value);
    statement->first_value = counterpart(graph, statement->first_value);
    statement->over = counterpart(graph, statement->over);
    statement->optimizer = counterpart(graph, statement->optimizer);
    for (int d = 0; d < statement->rank; d++)
        statement->shape[d].formula = counterpart(graph, statement->shape[d].formula);
    return own_text(graph, &statement->layout);
}

static spmx_status own_everything(spmx_graph *graph) {
    SPMX_TRY(own_text(graph, &graph->file));
    SPMX_TRY(own_text(graph, &graph->mesh));
    SPMX_TRY(OWN_ARRAY(graph, graph->statements, graph->statement_count));
    SPMX_TRY(OWN_ARRAY(graph, graph->dimensions, graph->dimension_count));
    SPMX_TRY(OWN_ARRAY(graph, graph->outputs, graph->output_count));
    SPMX_TRY(OWN_ARRAY(graph, graph->symbols, graph->symbol_count));
    SPMX_TRY(OWN_ARRAY(graph, graph->exprs, graph->expr_count));
    SPMX_TRY(spmx_names_reserve(&graph->symbol_names, graph->symbol_count));
    for (int e = 0; e < graph->expr_count; e++)
        SPMX_TRY(own_expr(graph, e));
    for (int d = 0; d < graph->dimension_count; d++)
        SPMX_TRY(own_text(graph, &graph->dimensions[d]));
    for (int i = 0; i < graph->symbol_count; i++) {
        SPMX_TRY(own_text(graph, &graph->symbols[i].name));
        spmx_names_add(&graph->symbol_names, graph->symbols[i].name, i);
    }
    for (int s = 0; s < graph->statement_count; s++)
        SPMX_TRY(own_statement(graph, &graph->statements[s]));
    return SPMX_OK;
}

spmx_status spmx_graph_copy(const spmx_graph *graph, spmx_graph **copy) {
    spmx_graph *made = NULL;
    *copy = NULL;
    SPMX_TRY(SPMX_NEW(made, 1));
    *made = *graph;
    made->pool = (spmx_pool){0};
    made->symbol_names = (spmx_names){0};
    spmx_status status = own_everything(made);
    if (status == SPMX_OK)
        *copy = made;
    else
        spmx_graph_destroy(made);
    return status;
}

static uint64_t mix(uint64_t hash, const void *bytes, size_t size) {
    return XXH3_64bits_withSeed(bytes, size, hash);
}

static uint64_t mix_text(uint64_t hash, const char *text) {
    return mix(hash, text, text ? strlen(text) + 1 : 0);
}

/* Pointers to items are left out: the order of the expressions and their counts of items determine every
 * tree. */
static uint64_t mix_expr(uint64_t hash, const spmx_expr *expr) {
    const int64_t numbers[] = {expr->kind, expr->kind == SPMX_EXPR_CALL ? expr->index : 0, expr->integer,
                               expr->count};
    hash = mix(mix(hash, numbers, sizeof numbers), &expr->real, sizeof expr->real);
    if (expr->kind != SPMX_EXPR_CALL)
        return expr->kind == SPMX_EXPR_NAME ? mix_text(hash, expr->text)
                                            : mix(hash, expr->text, (size_t)expr->size);
    for (int i = 0; i < expr->count; i++)
        hash = mix_text(hash, expr->keywords[i]);
    return mix_text(hash, expr->text);
}

static int serial_of(const spmx_expr *expr) {
    return expr ? expr->serial : -1;
}

static uint64_t mix_statement(uint64_t hash, const spmx_statement *statement) {
    const int64_t numbers[] = {statement->kind,
                               statement->end,
                               serial_of(statement->value),
                               serial_of(statement->first_value),
                               serial_of(statement->over),
                               statement->role,
                               statement->dtype,
                               statement->sparse};
    hash = mix(hash, numbers, sizeof numbers);
    for (int d = 0; d < statement->rank; d++) {
        const int64_t extent[] = {statement->shape[d].index, statement->shape[d].size};
        hash = mix(hash, extent, sizeof extent);
    }
    return mix_text(mix_text(hash, statement->name), statement->layout);
}

uint64_t spmx_graph_hash(const spmx_graph *graph) {
    uint64_t hash = mix_text(0, graph->mesh);
    for (int d = 0; d < graph->dimension_count; d++)
        hash = mix_text(hash, graph->dimensions[d]);
    for (int e = 0; e < graph->expr_count; e++)
        hash = mix_expr(hash, graph->exprs[e]);
    for (int s = 0; s < graph->statement_count; s++)
        hash = mix_statement(hash, &graph->statements[s]);
    return mix(hash, graph->outputs, (size_t)graph->output_count * sizeof *graph->outputs);
}
