#include "runtime/batches.h"

/* `changing` says by dimension whether it is the size of a batch, or is worked out from that. */
static bool changes(const spmx_expr *formula, const bool *changing) {
    bool found = formula && formula->kind == SPMX_EXPR_NAME &&
                 changing[formula->graph->symbols[formula->index].dimension];
    for (int i = 0; formula && i < formula->count && !found; i++)
        found = changes(formula->items[i], changing);
    return found;
}

static spmx_status check_use(const spmx_function *function, int s, const bool *changing) {
    const spmx_statement *statement = &function->graph->statements[s];
    const char *name = function->graph->dimensions[function->batch_dimension];
    for (int d = 0; d < statement->rank; d++)
        if (((statement->shape[d].index >= 0 && changing[statement->shape[d].index]) ||
             changes(statement->shape[d].formula, changing)) &&
            (d > 0 || statement->role != SPMX_INPUT || !function->slots[s].is_batched))
            return spmx_fail(SPMX_INVALID,
                             "%s is the size of a batch, so it can only be the first dimension of an input",
                             name);
    if (!function->slots[s].is_batched)
        return SPMX_OK;
    if (spmx_source_steps(function->slots[s].source))
        return spmx_fail(SPMX_INVALID, "it is read in batches from one source, so that cannot hold {step}");
    return function->slots[s].source
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID, "it is read in batches, so it needs a source, as in %s=FILE",
                           statement->name);
}

spmx_status spmx_batches_find_inputs(spmx_function *function) {
    const spmx_graph *graph = function->graph;
    spmx_compile_options *options = &function->options;
    const char *name = options->batch.name;
    options->batch.name = NULL;
    if (!name)
        return options->batch.size || options->shuffle
                   ? spmx_fail(SPMX_INVALID, "batches need the name of a dimension")
                   : SPMX_OK;
    if ((function->batch_dimension = spmx_graph_find_dimension(graph, name)) < 0)
        return spmx_fail(SPMX_NOT_FOUND, "%s has no dimension named '%s' to cut into batches", graph->file,
                         name);
    if (options->batch.size < 1)
        return spmx_fail(SPMX_INVALID, "a batch cannot have %" PRId64 " rows", options->batch.size);
    bool *changing = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, changing, graph->dimension_count));
    changing[function->batch_dimension] = true;
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_statement *statement = &graph->statements[s];
        if (statement->kind == SPMX_DIMENSION)
            changing[graph->symbols[statement->symbol].dimension] |= changes(statement->value, changing);
        if (statement->value || !statement->rank)
            continue;
        function->slots[s].is_batched = statement->shape[0].index == function->batch_dimension;
        SPMX_TRY(spmx_fail_at_statement(check_use(function, s, changing), function, s));
        if (!function->slots[s].is_batched)
            continue;
        SPMX_TRY(SPMX_POOL_EXTEND(&function->pool, function->batched, function->batched_count));
        function->batched[function->batched_count++] = s;
    }
    return function->batched_count
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID, "%s has no input whose first dimension is %s", graph->file, name);
}

spmx_status spmx_batches_open_source(const spmx_function *function, int statement, const int64_t *sizes,
                                     spmx_source **sources) {
    const spmx_statement *declared = &function->graph->statements[statement];
    spmx_type type = spmx_declared_type(declared, sizes);
    spmx_source_options options = spmx_bound_source_options(function, statement);
    options.by_rows = true;
    options.siblings = sources;
    options.sibling_count = statement;
    return spmx_fail_at(spmx_source_open(function->context->mesh, function->slots[statement].source, &type,
                                         &options, &sources[statement]),
                        "%s", declared->name);
}

static spmx_status open_stream(spmx_function *function, const int64_t *sizes, spmx_source **sources,
                               spmx_scratch *scratch) {
    spmx_mesh *mesh = function->context->mesh;
    spmx_stream_input *inputs = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, inputs, function->batched_count));
    for (int i = 0; i < function->batched_count; i++) {
        int s = function->batched[i];
        const spmx_statement *statement = &function->graph->statements[s];
        const char *stated = function->slots[s].layout;
        inputs[i] = (spmx_stream_input){statement->name, sources[s], spmx_declared_type(statement, sizes),
                                        spmx_layout_along(mesh, 0)};
        if (stated)
            SPMX_TRY(spmx_fail_at_statement(
                spmx_layout_parse(mesh, stated, statement->rank, &inputs[i].layout), function, s));
    }
    if (inputs->type.shape[0] == 0)
        return spmx_fail_at_statement(spmx_fail(SPMX_INVALID, "it has no rows to make batches of"), function,
                                      function->batched[0]);
    spmx_stream_options options = {.batch = spmx_min(function->options.batch.size, inputs->type.shape[0]),
                                   .shuffle = function->options.shuffle,
                                   .seed = function->options.seed};
    function->stated_sizes[function->batch_dimension] = options.batch;
    return spmx_stream_open(mesh, inputs, function->batched_count, &options, &function->stream);
}

spmx_status spmx_batches_open(spmx_sizing *sizing, spmx_function *function, spmx_source **sources,
                              spmx_tensor **given, spmx_scratch *scratch) {
    spmx_tensor **first = NULL;
    if (!function->batched_count || function->stream)
        return SPMX_OK;
    SPMX_TRY(spmx_pool_take(&function->pool, &first, function->batched_count, sizeof(spmx_tensor *)));
    SPMX_TRY(open_stream(function, sizing->sizes, sources, scratch));
    for (int i = 0; i < function->batched_count; i++)
        sources[function->batched[i]] = NULL;
    sizing->sizes[function->batch_dimension] = function->stated_sizes[function->batch_dimension];
    SPMX_TRY(spmx_sizing_finish(sizing, sources));
    SPMX_TRY(spmx_stream_load(function->stream, function->context->mesh, 0, first));
    for (int i = 0; i < function->batched_count; i++)
        given[function->batched[i]] =
            spmx_tensor_retain(function->slots[function->batched[i]].tensor = first[i]);
    return SPMX_OK;
}

spmx_status spmx_batches_load(spmx_instance *instance, int64_t step) {
    const spmx_function *function = instance->function;
    spmx_tensor **tensors = NULL;
    if (!function->stream)
        return SPMX_OK;
    if (step < 0)
        return spmx_fail(SPMX_INVALID, "there is no batch %" PRId64, step);
    SPMX_TRY(spmx_scratch_take(&instance->scratch, &tensors, function->batched_count, sizeof(spmx_tensor *)));
    spmx_instance_drop_results(instance);
    for (int i = 0; i < function->batched_count; i++)
        tensors[i] = instance->arguments[function->slots[function->batched[i]].port].tensor;
    spmx_status status = spmx_stream_load(function->stream, instance->mesh, step, tensors);
    for (int i = 0; i < function->batched_count; i++)
        instance->arguments[function->slots[function->batched[i]].port] =
            (spmx_argument_state){.tensor = tensors[i], .step = step};
    if (status == SPMX_OK)
        spmx_stream_read_ahead(function->stream);
    return status;
}

int64_t spmx_function_batches(const spmx_function *function) {
    return function && function->stream ? spmx_stream_batches(function->stream) : 0;
}
