#include "runtime/sizes.h"

#include "graph/dimension.h"
#include "io/format.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char step_mark[] = "{step}";

spmx_status spmx_sizing_init(spmx_sizing *sizing, const spmx_function *function, spmx_scratch *scratch) {
    int count = function->graph->dimension_count;
    sizing->function = function;
    SPMX_TRY(SPMX_TAKE(scratch, sizing->sizes, count));
    SPMX_TRY(SPMX_TAKE(scratch, sizing->setters, count));
    for (int i = 0; i < count; i++)
        sizing->sizes[i] = sizing->setters[i] = -1;
    return SPMX_OK;
}

void spmx_state_program_sizes(spmx_function *function) {
    const spmx_graph *graph = function->graph;
    for (int i = 0; i < graph->dimension_count; i++)
        function->stated_sizes[i] = -1;
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_statement *statement = &graph->statements[s];
        if (statement->kind == SPMX_DIMENSION && statement->value->kind == SPMX_EXPR_INTEGER)
            function->stated_sizes[graph->symbols[statement->symbol].dimension] = statement->value->integer;
    }
}

static spmx_label name_of(const spmx_function *function, int statement) {
    const char *source = function->slots[statement].source;
    spmx_label label = {""};
    spmx_label_add(&label, "%s", source ? source : "the tensor given");
    return label;
}

static spmx_status refuse_size(const spmx_sizing *sizing, int statement, int d, const char *how,
                               int64_t size) {
    const spmx_graph *graph = sizing->function->graph;
    spmx_extent extent = graph->statements[statement].shape[d];
    spmx_label wanted = {""};
    if (extent.index < 0) {
        spmx_label_add(&wanted, "%" PRId64 " is declared", extent.size);
    } else {
        int setter = sizing->setters[extent.index];
        spmx_label_add(&wanted, "%s is %" PRId64 ", as %s%s", graph->dimensions[extent.index],
                       sizing->sizes[extent.index], setter < 0 ? "stated" : "in ",
                       setter < 0 ? "" : graph->statements[setter].name);
    }
    spmx_status status = spmx_fail(SPMX_INVALID, "dimension %d of %s %s %" PRId64 ", but %s", d,
                                   name_of(sizing->function, statement).text, how, size, wanted.text);
    return spmx_fail_at_statement(status, sizing->function, statement);
}

static int64_t known_size(const spmx_sizing *sizing, spmx_extent extent) {
    return extent.index < 0 ? extent.size : sizing->sizes[extent.index];
}

spmx_status spmx_sizing_take(spmx_sizing *sizing, int statement, const spmx_type *type,
                             const spmx_size_claim *claims) {
    const spmx_statement *declared = &sizing->function->graph->statements[statement];
    if (type->dtype != declared->dtype || type->sparse != declared->sparse || type->rank != declared->rank) {
        spmx_status status =
            spmx_fail(SPMX_INVALID, "it is declared %s %s of rank %d, but %s is %s",
                      declared->sparse ? "sparse" : "dense", spmx_dtype_name(declared->dtype), declared->rank,
                      name_of(sizing->function, statement).text, spmx_type_text(type).text);
        return spmx_fail_at_statement(status, sizing->function, statement);
    }
    for (int d = 0; d < type->rank; d++) {
        int64_t known = known_size(sizing, declared->shape[d]);
        if (claims && claims[d] != SPMX_SIZE_EXACT)
            continue;
        if (known >= 0 && known != type->shape[d])
            return refuse_size(sizing, statement, d, "is", type->shape[d]);
        if (known < 0) {
            sizing->sizes[declared->shape[d].index] = type->shape[d];
            sizing->setters[declared->shape[d].index] = statement;
        }
    }
    return SPMX_OK;
}

/* Whether a dimension has a name, and no size that is stated or that a source has exactly. */
static bool is_open(const spmx_sizing *sizing, int dimension) {
    return dimension >= 0 && sizing->setters[dimension] < 0 && sizing->function->stated_sizes[dimension] < 0;
}

/* Gives each dimension that is still unknown the least size that holds all the sources. */
static void take_least_sizes(spmx_sizing *sizing, spmx_source *const *sources) {
    const spmx_graph *graph = sizing->function->graph;
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_source_shape *shape = sources[s] ? spmx_source_shape_of(sources[s]) : NULL;
        for (int d = 0; shape && d < shape->type.rank; d++) {
            int i = graph->statements[s].shape[d].index;
            if (shape->claims[d] == SPMX_SIZE_AT_LEAST && is_open(sizing, i))
                sizing->sizes[i] = spmx_max(sizing->sizes[i], shape->type.shape[d]);
        }
    }
}

spmx_status spmx_refuse_unbound(const spmx_function *function, int statement) {
    spmx_status status = spmx_fail(SPMX_INVALID, "it has no source or tensor; give one, as in %s=FILE",
                                   function->graph->statements[statement].name);
    return spmx_fail_at_statement(status, function, statement);
}

static spmx_status check_holds(const spmx_sizing *sizing, int statement, const spmx_source_shape *shape) {
    const spmx_statement *declared = &sizing->function->graph->statements[statement];
    for (int d = 0; d < declared->rank; d++) {
        int64_t known = known_size(sizing, declared->shape[d]);
        if (known < 0 && !shape && declared->role == SPMX_INPUT)
            return spmx_refuse_unbound(sizing->function, statement);
        if (known < 0) {
            spmx_status status =
                spmx_refuse_unknown_size(sizing->function->graph->dimensions[declared->shape[d].index]);
            return spmx_fail_at_statement(status, sizing->function, statement);
        }
        if (shape && shape->claims[d] == SPMX_SIZE_AT_LEAST && shape->type.shape[d] > known)
            return refuse_size(sizing, statement, d, "must be at least", shape->type.shape[d]);
    }
    return SPMX_OK;
}

/* What a source gave such a dimension is only checked, so arithmetic binds nothing. */
static spmx_status work_out(spmx_sizing *sizing, const spmx_expr *formula, int dimension, int statement) {
    const spmx_function *function = sizing->function;
    if (!formula || function->stated_sizes[dimension] >= 0)
        return SPMX_OK;
    int64_t size = 0, found = sizing->sizes[dimension];
    int setter = sizing->setters[dimension], d = 0;
    SPMX_TRY(spmx_fail_at_statement(spmx_work_out_size(formula, sizing->sizes, &size), function, statement));
    sizing->sizes[dimension] = size;
    sizing->setters[dimension] = -1;
    if (setter < 0 || found == size)
        return SPMX_OK;
    while (function->graph->statements[setter].shape[d].index != dimension)
        d++;
    return refuse_size(sizing, setter, d, "is", found);
}

spmx_status spmx_sizing_complete(spmx_sizing *sizing) {
    const spmx_graph *graph = sizing->function->graph;
    for (int i = 0; i < graph->dimension_count; i++)
        if (sizing->sizes[i] < 0)
            sizing->sizes[i] = sizing->function->stated_sizes[i];
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_statement *statement = &graph->statements[s];
        if (statement->kind == SPMX_DIMENSION)
            SPMX_TRY(work_out(sizing, statement->value, graph->symbols[statement->symbol].dimension, s));
        for (int d = 0; d < statement->rank; d++)
            SPMX_TRY(work_out(sizing, statement->shape[d].formula, statement->shape[d].index, s));
    }
    return SPMX_OK;
}

/* Tells each source of the dimensions whose size is only the least that holds its entries. */
static void tell_setters(const spmx_sizing *sizing, spmx_source *const *sources) {
    const spmx_graph *graph = sizing->function->graph;
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_source_shape *shape = sources[s] ? spmx_source_shape_of(sources[s]) : NULL;
        for (int d = 0; shape && d < shape->type.rank; d++) {
            int i = graph->statements[s].shape[d].index;
            if (shape->claims[d] == SPMX_SIZE_AT_LEAST && is_open(sizing, i) &&
                sizing->sizes[i] == shape->type.shape[d])
                spmx_source_sets_size(sources[s], d);
        }
    }
}

spmx_status spmx_sizing_finish(spmx_sizing *sizing, spmx_source *const *sources) {
    const spmx_graph *graph = sizing->function->graph;
    for (int s = 0; s < graph->statement_count; s++)
        if (sources[s])
            SPMX_TRY(spmx_sizing_take(sizing, s, &spmx_source_shape_of(sources[s])->type,
                                      spmx_source_shape_of(sources[s])->claims));
    take_least_sizes(sizing, sources);
    SPMX_TRY(spmx_sizing_complete(sizing));
    for (int s = 0; s < graph->statement_count; s++)
        if (!graph->statements[s].value)
            SPMX_TRY(check_holds(sizing, s, sources[s] ? spmx_source_shape_of(sources[s]) : NULL));
    tell_setters(sizing, sources);
    return SPMX_OK;
}

bool spmx_source_steps(const char *source) {
    return source && strstr(source, step_mark);
}

spmx_status spmx_source_names_file(const char *source, bool *is_file) {
    spmx_pool pool = {0};
    spmx_address address;
    spmx_status status = spmx_address_parse(source, &pool, &address);
    *is_file = address.path != NULL;
    spmx_pool_release(&pool);
    return status;
}

spmx_source_options spmx_bound_source_options(const spmx_function *function, int statement) {
    spmx_source_options options = spmx_context_source_options(function->context, function->options.missing);
    options.warned = &function->slots[statement].warned;
    return options;
}

spmx_status spmx_open_bound_source(const spmx_function *function, spmx_mesh *mesh, int statement,
                                   const int64_t *sizes, int64_t step, bool *found, spmx_source **source) {
    const spmx_statement *declared = &function->graph->statements[statement];
    char text[2 * PATH_MAX];
    const char *rest = function->slots[statement].source;
    size_t used = 0;
    for (const char *mark; (mark = strstr(rest, step_mark)) && used < sizeof text;
         rest = mark + strlen(step_mark))
        used +=
            (size_t)snprintf(text + used, sizeof text - used, "%.*s%" PRId64, (int)(mark - rest), rest, step);
    if (used + strlen(rest) >= sizeof text)
        return spmx_fail(SPMX_INVALID, "the source of %s is too long", declared->name);
    memcpy(text + used, rest, strlen(rest) + 1);
    if (found)
        SPMX_TRY(spmx_source_exists(mesh, text, found));
    if (found && !*found)
        return SPMX_OK;
    spmx_type type = spmx_declared_type(declared, sizes);
    spmx_source_options options = spmx_bound_source_options(function, statement);
    return spmx_fail_at(spmx_source_open(mesh, text, &type, &options, source), "%s", declared->name);
}
