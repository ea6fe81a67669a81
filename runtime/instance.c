/* Creating an instance, setting its arguments, and reading its results and figures. */
#include "runtime/instance.h"

#include "core/clock.h"
#include "runtime/batches.h"
#include "runtime/lasting.h"
#include "runtime/reordering.h"
#include "runtime/sizes.h"
#include "runtime/variable.h"

#include <sys/resource.h>

static spmx_status build(spmx_instance *instance, const spmx_instance_options *options) {
    const spmx_function *function = instance->function;
    const int *counts = function->port_counts;
    spmx_pool *pool = &instance->pool;
    SPMX_TRY(spmx_read_options(&instance->options, sizeof instance->options, options));
    SPMX_TRY(spmx_check_same(function->context->mesh, instance->options.never_set, "the option never_set"));
    SPMX_TRY(SPMX_POOL_NEW(pool, instance->arguments, counts[SPMX_ARGUMENT]));
    for (int a = 0; a < counts[SPMX_ARGUMENT]; a++) {
        spmx_tensor *first = function->slots[function->port_statements[SPMX_ARGUMENT][a]].tensor;
        instance->arguments[a] = (spmx_argument_state){.tensor = first ? spmx_tensor_retain(first) : NULL};
    }
    SPMX_TRY(spmx_pool_take(pool, &instance->given, function->graph->statement_count, sizeof(spmx_tensor *)));
    SPMX_TRY(spmx_pool_take(pool, &instance->recut, counts[SPMX_ARGUMENT], sizeof(spmx_tensor *)));
    SPMX_TRY(SPMX_POOL_NEW(pool, instance->tickets, counts[SPMX_VARIABLE]));
    SPMX_TRY(spmx_pool_take(pool, &instance->rewritten, counts[SPMX_VARIABLE], sizeof(spmx_tensor *)));
    SPMX_TRY(SPMX_POOL_NEW(pool, instance->results, counts[SPMX_RESULT]));
    SPMX_TRY(spmx_pool_take(pool, &instance->snapshots, counts[SPMX_RESULT], sizeof(spmx_tensor *)));
    SPMX_TRY(SPMX_POOL_NEW(pool, instance->lasting, counts[SPMX_RESULT] + function->options.gradient_count));
    SPMX_TRY(spmx_pool_take(pool, &instance->saved, counts[SPMX_VARIABLE], sizeof(spmx_tensor *)));
    SPMX_TRY(SPMX_POOL_NEW(pool, instance->peak_rss, function->context->mesh->size));
    if (instance->options.profile || instance->options.trace) {
        SPMX_TRY(SPMX_POOL_NEW(pool, instance->profile, 1));
        SPMX_TRY(spmx_profile_init(instance->profile, function->graph, function->context->mesh->size,
                                   instance->options.trace));
    }
    SPMX_TRY(spmx_mesh_duplicate(function->context->mesh, &instance->mesh));
    SPMX_TRY(spmx_fail_at(spmx_check_memory(function->context->mesh, (double)(function->plan.arena_bytes +
                                                                              function->plan.swapped_bytes)),
                          "%s", function->graph->file));
    SPMX_TRY(spmx_buffer_reserve(&instance->arena, NULL, function->plan.arena_bytes, 1));
    instance->frame = &instance->variants[0].frame;
    return spmx_frame_init(instance->frame, &function->plan, instance->mesh, function->context,
                           &instance->scratch, instance->profile);
}

spmx_status spmx_instance_create(spmx_function *function, const spmx_instance_options *options,
                                 spmx_instance **instance) {
    SPMX_CLEAR(instance);
    SPMX_REQUIRE(function);
    SPMX_TRY(spmx_context_enter(function->context->mesh, "creating an instance"));
    SPMX_REQUIRE_ON(function->context->mesh, instance);
    spmx_status status = SPMX_NEW(*instance, 1);
    if (status == SPMX_OK) {
        (*instance)->function = function;
        status = build(*instance, options);
    }
    status = spmx_conclude(function->context->mesh, status);
    if (status != SPMX_OK) {
        spmx_instance_destroy(*instance);
        *instance = NULL;
    }
    return status;
}

void spmx_instance_drop_results(spmx_instance *instance) {
    for (int r = 0; instance->snapshots && r < instance->function->port_counts[SPMX_RESULT]; r++) {
        spmx_tensor_release(instance->snapshots[r]);
        instance->snapshots[r] = NULL;
    }
    for (int a = 0; instance->arguments && a < instance->function->port_counts[SPMX_ARGUMENT]; a++) {
        spmx_tensor_release(instance->arguments[a].replaced);
        instance->arguments[a].replaced = NULL;
    }
    for (int a = 0; instance->recut && a < instance->function->port_counts[SPMX_ARGUMENT]; a++) {
        spmx_tensor_release(instance->recut[a]);
        instance->recut[a] = NULL;
    }
    for (int v = 0; instance->saved && v < instance->function->port_counts[SPMX_VARIABLE]; v++) {
        spmx_tensor_release(instance->saved[v]);
        instance->saved[v] = NULL;
    }
    instance->has_results = false;
}

void spmx_instance_destroy(spmx_instance *instance) {
    if (!instance)
        return;
    spmx_instance_drop_results(instance);
    spmx_lasting_release(instance);
    for (int v = 0; v < SPMX_KEPT_PLANS; v++) {
        spmx_frame_release(&instance->variants[v].frame);
        spmx_plan_release(&instance->variants[v].plan);
    }
    for (int a = 0; instance->arguments && a < instance->function->port_counts[SPMX_ARGUMENT]; a++)
        spmx_tensor_release(instance->arguments[a].tensor);
    spmx_mesh_close(instance->mesh);
    spmx_profile_release(instance->profile);
    spmx_buffer_release(&instance->arena);
    spmx_scratch_release(&instance->scratch);
    spmx_pool_release(&instance->pool);
    spmx_free(instance);
}

/* Takes over the caller's reference. */
static void replace_argument(spmx_instance *instance, int index, spmx_argument_state argument) {
    spmx_instance_drop_results(instance);
    spmx_tensor_release(instance->arguments[index].tensor);
    instance->arguments[index] = argument;
}

static bool placed_alike(const spmx_tensor *a, const spmx_tensor *b) {
    return a && b && a->free_cut == b->free_cut && spmx_same_type(&a->type, &b->type) &&
           spmx_layout_equal(a->mesh, &a->type, &a->layout, &b->layout);
}

/* The last run's results stay valid, so that the caller can pass several of them back in turn. If copying the
 * tensor fails, the argument is left unset, and the next run fails on every rank. */
spmx_status spmx_instance_set(spmx_instance *instance, int index, spmx_tensor *tensor) {
    const spmx_port *port = NULL;
    SPMX_REQUIRE(instance);
    SPMX_TRY(spmx_function_port(instance->function, SPMX_ARGUMENT, index, &port));
    if (instance->options.never_set)
        return spmx_fail(SPMX_INVALID, "%s cannot be set: the instance has the option never_set", port->name);
    if (!tensor || tensor->mesh != instance->function->context->mesh)
        return spmx_fail(SPMX_INVALID, "the tensor for %s is null or belongs to another context", port->name);
    spmx_argument_state *argument = &instance->arguments[index],
                        next = {.replaced = argument->replaced, .step = -1};
    spmx_status status = spmx_tensor_keep(tensor, &next.tensor);
    instance->unchecked |= !placed_alike(argument->tensor, next.tensor);
    if (instance->has_results && !next.replaced)
        next.replaced = argument->tensor;
    else
        spmx_tensor_release(argument->tensor);
    *argument = next;
    return status;
}

static spmx_status make_buffer(spmx_instance *instance, int index, spmx_tensor **buffer) {
    const spmx_function *function = instance->function;
    const spmx_port *port = NULL;
    SPMX_TRY(spmx_function_port(function, SPMX_ARGUMENT, index, &port));
    if (port->type.sparse)
        return spmx_fail(SPMX_INVALID, "%s is sparse, so it has no buffer of a fixed size; set a tensor",
                         port->name);
    const spmx_argument_state *old = &instance->arguments[index];
    const spmx_value *value = function->plan.declared[function->port_statements[SPMX_ARGUMENT][index]];
    if (old->own) {
        *buffer = spmx_tensor_retain(old->tensor);
        return SPMX_OK;
    }
    if (!old->tensor)
        return spmx_tensor_zeros(instance->mesh, &value->type, &value->layout, buffer);
    SPMX_TRY(spmx_tensor_allocate(instance->mesh, &old->tensor->type, &old->tensor->layout, buffer));
    return spmx_block_copy(&(*buffer)->block, &old->tensor->block);
}

spmx_status spmx_instance_buffer(spmx_instance *instance, int index, const spmx_block **block) {
    SPMX_CLEAR(block);
    SPMX_REQUIRE(instance);
    spmx_tensor *buffer = NULL;
    SPMX_TRY(spmx_context_enter(instance->mesh, "making a buffer"));
    SPMX_REQUIRE_ON(instance->mesh, block);
    spmx_status status = spmx_conclude(instance->mesh, make_buffer(instance, index, &buffer));
    if (status != SPMX_OK) {
        spmx_tensor_release(buffer);
        return status;
    }
    replace_argument(instance, index, (spmx_argument_state){.tensor = buffer, .own = true, .step = -1});
    instance->unchecked = true;
    *block = &buffer->block;
    return SPMX_OK;
}

/* The layout that the function was compiled for, so that its plan serves; bounds hold for the same size only.
 */
static spmx_layout layout_like(const spmx_value *compiled, const spmx_type *type) {
    spmx_layout layout = compiled->layout;
    for (int d = 0; d < type->rank; d++)
        if (type->shape[d] != compiled->type.shape[d])
            layout.dim[d].bounds = NULL;
    return layout;
}

static spmx_status open_sources(spmx_instance *instance, int64_t step, bool *found, spmx_sizing *sizing,
                                spmx_source **sources) {
    const spmx_function *function = instance->function;
    const char *present = NULL, *absent = NULL; /* sources that name a file for each step */
    for (int s = 0; s < function->graph->statement_count; s++) {
        const spmx_slot *slot = &function->slots[s];
        const spmx_value *compiled = function->plan.declared[s];
        const spmx_argument_state *argument =
            compiled && compiled->origin == SPMX_OF_ARGUMENT ? &instance->arguments[slot->port] : NULL;
        bool is_file = false, exists = true;
        if (found && spmx_source_steps(slot->source))
            SPMX_TRY(spmx_source_names_file(slot->source, &is_file));
        if (argument && spmx_source_steps(slot->source) && argument->step != step)
            SPMX_TRY(spmx_open_bound_source(function, instance->mesh, s, sizing->sizes, step,
                                            found ? &exists : NULL, &sources[s]));
        else if (compiled)
            SPMX_TRY(spmx_sizing_take(
                sizing, s, argument && argument->tensor ? &argument->tensor->type : &compiled->type, NULL));
        if (is_file)
            *(exists ? &present : &absent) = slot->source;
    }
    if (present && absent)
        spmx_context_warn(function->context, "step %" PRId64 " has a file for %s, but none for %s", step,
                          present, absent);
    if (found)
        *found = !absent && (present || step == 0 || function->stream);
    return SPMX_OK;
}

static spmx_status load(spmx_instance *instance, int64_t step, bool *found, spmx_source **sources) {
    const spmx_function *function = instance->function;
    spmx_sizing sizing;
    SPMX_TRY(spmx_batches_load(instance, step));
    SPMX_TRY(spmx_sizing_init(&sizing, function, &instance->scratch));
    SPMX_TRY(open_sources(instance, step, found, &sizing, sources));
    if (found && !*found)
        return SPMX_OK;
    SPMX_TRY(spmx_sizing_finish(&sizing, sources));
    for (int s = 0; s < function->graph->statement_count; s++) {
        if (!sources[s])
            continue;
        const spmx_statement *statement = &function->graph->statements[s];
        spmx_type type = spmx_declared_type(statement, sizing.sizes);
        spmx_layout layout = layout_like(function->plan.declared[s], &type);
        spmx_tensor *tensor = NULL;
        SPMX_TRY(spmx_fail_at(spmx_source_load(sources[s], &type, &layout, &tensor), "%s", statement->name));
        replace_argument(instance, function->slots[s].port,
                         (spmx_argument_state){.tensor = tensor, .step = step});
    }
    return SPMX_OK;
}

spmx_status spmx_instance_load(spmx_instance *instance, int64_t step, bool *found) {
    SPMX_REQUIRE(instance);
    SPMX_TRY(spmx_context_enter(instance->mesh, "loading the inputs"));
    int count = instance->function->graph->statement_count;
    spmx_source **sources = NULL;
    double start = spmx_now();
    instance->scratch.used = 0;
    spmx_status status = spmx_scratch_take(&instance->scratch, &sources, count, sizeof(spmx_source *));
    for (int s = 0; sources && s < count; s++)
        sources[s] = NULL;
    if (found)
        *found = true;
    if (status == SPMX_OK)
        status = load(instance, step, found, sources);
    for (int s = 0; sources && s < count; s++)
        spmx_source_close(sources[s]);
    instance->load_seconds += spmx_now() - start;
    spmx_profile_record(instance->profile, (spmx_stretch){SPMX_ENCLOSING, .step = "load", .start = start});
    return spmx_conclude(instance->mesh, status);
}

spmx_status spmx_instance_set_step(spmx_instance *instance, int64_t step) {
    SPMX_REQUIRE(instance);
    SPMX_TRY(spmx_context_enter(instance->mesh, "setting the step"));
    spmx_status status = step < 0 ? spmx_fail(SPMX_INVALID, "the step's number cannot be %" PRId64, step)
                                  : spmx_check_same(instance->mesh, (uint64_t)step, "the step's number");
    SPMX_TRY(spmx_conclude(instance->mesh, status));
    instance->step_number = step;
    return SPMX_OK;
}

int64_t spmx_instance_step(const spmx_instance *instance) {
    return instance ? instance->step_number : 0;
}

bool spmx_instance_should_stop(const spmx_instance *instance) {
    return instance && instance->should_stop;
}

/* Collective. Puts a copy of `inner` that has the caller's numbering among the snapshots. */
static spmx_status convert_result(spmx_instance *instance, int index, const spmx_tensor *inner,
                                  const spmx_tensor **result) {
    spmx_tensor *outer = NULL;
    SPMX_TRY(spmx_context_enter(instance->mesh, "reading a result"));
    SPMX_TRY(spmx_conclude(instance->mesh,
                           spmx_tensor_reorder(instance->mesh, inner, &(spmx_ordering){0}, NULL, &outer)));
    spmx_tensor_release(instance->snapshots[index]);
    *result = instance->snapshots[index] = outer;
    return SPMX_OK;
}

spmx_status spmx_instance_result(spmx_instance *instance, int index, const spmx_tensor **result) {
    SPMX_CLEAR(result);
    SPMX_REQUIRE(instance);
    SPMX_REQUIRE(result);
    const spmx_function *function = instance->function;
    const spmx_port *port = NULL;
    SPMX_TRY(spmx_function_port(function, SPMX_RESULT, index, &port));
    const spmx_value *value =
        (instance->has_results ? instance->frame->plan : &function->plan)->results[index];
    if (!instance->has_results && (instance->runs > 0 || value->origin != SPMX_OF_VARIABLE))
        return spmx_fail(SPMX_INVALID, "%s has no value: no run has succeeded with the present arguments",
                         port->name);
    if (value->origin == SPMX_OF_VARIABLE && !instance->snapshots[index])
        instance->snapshots[index] = spmx_variable_snapshot(function->variables[value->port]);
    const spmx_tensor *snapshot = instance->snapshots[index];
    if (snapshot && spmx_is_reordered(&snapshot->ordering))
        return function->options.lazy_results
                   ? convert_result(instance, index, snapshot, result)
                   : spmx_fail(
                         SPMX_INVALID,
                         "%s has no value before the first run, since another function has reordered it",
                         port->name);
    const spmx_ordering *ordering = &instance->frame->plan->orderings[index];
    if (snapshot || (instance->options.lasting_results && !spmx_is_reordered(ordering))) {
        *result = snapshot ? snapshot : instance->lasting[index].latest;
        return SPMX_OK;
    }
    spmx_tensor *view = &instance->results[index];
    *view =
        (spmx_tensor){.transient = true,
                      .mesh = function->context->mesh,
                      .type = value->type,
                      .layout = value->layout,
                      .ordering = *ordering,
                      .block = instance->options.lasting_results ? instance->lasting[index].latest->block
                                                                 : *spmx_frame_block(instance->frame, value)};
    view->block.storage = NULL;
    if (spmx_is_reordered(ordering))
        return convert_result(instance, index, view, result);
    *result = view;
    return SPMX_OK;
}

static spmx_status gather_stats(spmx_instance *instance) {
    const spmx_function *function = instance->function;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    int64_t rss = usage.ru_maxrss * 1024, bytes = instance->step_bytes, messages = instance->step_messages;
    int64_t nanoseconds[] = {(int64_t)(1e9 * (function->load_seconds + instance->load_seconds)),
                             (int64_t)(1e9 * (function->compile_seconds + instance->compile_seconds)),
                             (int64_t)(1e9 * instance->step_seconds)};
    SPMX_TRY(spmx_gather_all(instance->mesh, &rss, instance->peak_rss, sizeof rss));
    SPMX_TRY(spmx_reduce(instance->mesh, &bytes, 1, SPMX_REDUCE_SUM));
    SPMX_TRY(spmx_reduce(instance->mesh, &messages, 1, SPMX_REDUCE_MAX));
    SPMX_TRY(spmx_reduce(instance->mesh, nanoseconds, 3, SPMX_REDUCE_MAX));
    if (!instance->platform.nodes)
        SPMX_TRY(spmx_platform_survey(instance->mesh, &instance->pool, &instance->platform));
    double phases[SPMX_ENCLOSING];
    SPMX_TRY(spmx_profile_last_run(instance->profile, instance->mesh, phases));
    instance->stats =
        (spmx_stats){.isa = function->context->kernels->name,
                     .load_seconds = (double)nanoseconds[0] / 1e9,
                     .compile_seconds = (double)nanoseconds[1] / 1e9,
                     .step_seconds = (double)nanoseconds[2] / 1e9,
                     .bytes_exchanged = bytes,
                     .most_messages = messages,
                     .arena_bytes = (int64_t)instance->arena.capacity + function->plan.swapped_bytes,
                     .peak_rss_bytes = instance->peak_rss,
                     .densified_count = function->densified_count,
                     .densified = function->densified,
                     .compute_seconds = phases[SPMX_COMPUTING],
                     .exchange_seconds = phases[SPMX_EXCHANGING],
                     .wait_seconds = phases[SPMX_WAITING],
                     .mpi = instance->platform.mpi.text,
                     .processors = instance->platform.processors,
                     .nodes = instance->platform.nodes};
    return SPMX_OK;
}

spmx_status spmx_instance_stats(spmx_instance *instance, const spmx_stats **stats) {
    SPMX_CLEAR(stats);
    SPMX_REQUIRE(instance);
    SPMX_TRY(spmx_context_enter(instance->mesh, "gathering the figures"));
    SPMX_REQUIRE_ON(instance->mesh, stats);
    SPMX_TRY(spmx_conclude(instance->mesh, gather_stats(instance)));
    *stats = &instance->stats;
    return SPMX_OK;
}

spmx_status spmx_instance_counter(const spmx_instance *instance, int index, const spmx_counter **counter) {
    SPMX_CLEAR(counter);
    SPMX_REQUIRE(instance);
    SPMX_REQUIRE(counter);
    const spmx_frame *frame = instance->frame;
    if (!instance->options.profile)
        return spmx_fail(SPMX_INVALID, "the instance was created without the profile option");
    if (index < 0 || index >= frame->plan->order_count)
        return spmx_fail(SPMX_NOT_FOUND, "the plan has no step number %d", index);
    *counter = &frame->counters[index];
    return SPMX_OK;
}
