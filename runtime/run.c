/* One run: take the variables' turn, find or make the plan for these shapes, execute, agree, commit. */
#include "core/clock.h"
#include "mesh/order.h"
#include "runtime/lasting.h"
#include "runtime/recut.h"
#include "runtime/sizes.h"
#include "runtime/variable.h"

#include <math.h>

/* Arguments that stay for more runs than this are worth a plan of their own. */
enum { MOST_RECUT_RUNS = 8 };

static spmx_status collect_arguments(spmx_instance *instance) {
    const spmx_function *function = instance->function;
    for (int a = 0; a < function->port_counts[SPMX_ARGUMENT]; a++) {
        int s = function->port_statements[SPMX_ARGUMENT][a];
        instance->given[s] = instance->arguments[a].tensor;
        if (!instance->given[s])
            return spmx_refuse_unbound(function, s);
    }
    return SPMX_OK;
}

static bool has_compiled_shapes(const spmx_function *function) {
    for (int v = 0; v < function->port_counts[SPMX_VARIABLE]; v++)
        if (!spmx_same_shape(&spmx_variable_tensor(function->variables[v])->type,
                             &function->ports[SPMX_VARIABLE][v].type))
            return false;
    return true;
}

/* A variable that a caller or another function has used goes back to this function's ordering. That does not
 * count as the step's traffic. If one has changed its shape, all take the caller's numbering, because an
 * optimizer changes a var and its slots in place and so needs them in one order. */
static spmx_status collect_variables(spmx_instance *instance) {
    static const spmx_ordering outer = {0};
    const spmx_function *function = instance->function;
    int64_t bytes_sent = instance->mesh->bytes_sent, messages_sent = instance->mesh->messages_sent;
    bool same = has_compiled_shapes(function);
    for (int v = 0; v < function->port_counts[SPMX_VARIABLE]; v++) {
        int s = function->port_statements[SPMX_VARIABLE][v];
        SPMX_TRY(spmx_variable_reorder(instance->mesh, function->variables[v],
                                       same ? &function->slots[s].ordering : &outer,
                                       same ? &function->plan.declared[s]->layout : NULL));
        instance->given[s] = spmx_variable_tensor(function->variables[v]);
    }
    instance->mesh->bytes_sent = bytes_sent;
    instance->mesh->messages_sent = messages_sent;
    return SPMX_OK;
}

/* Ranks that chose different plans would wait for one another for ever. Only the rank whose argument has
 * changed knows of it, so all have to ask. The same agreement comes before the variables' turn. */
static spmx_status agree_to_start(spmx_instance *instance) {
    const spmx_function *function = instance->function;
    uint64_t digest = 0;
    bool changed = instance->unchecked;
    SPMX_TRY(collect_arguments(instance));
    if (changed || (!instance->options.never_set && function->port_counts[SPMX_ARGUMENT] > 0) ||
        spmx_variables_contended(instance->mesh, function->variables, function->port_counts[SPMX_VARIABLE]))
        SPMX_TRY(spmx_agree_with_flag(instance->mesh, SPMX_OK, 0, &changed));
    if (!changed)
        return SPMX_OK;
    for (int a = 0; a < instance->function->port_counts[SPMX_ARGUMENT]; a++) {
        const spmx_tensor *tensor = instance->arguments[a].tensor;
        digest =
            31 * digest + spmx_layout_hash(instance->mesh, &tensor->type, &tensor->layout) + tensor->free_cut;
    }
    SPMX_TRY(spmx_compare_digests(instance->mesh, digest, "the shape or layout of an argument"));
    instance->unchecked = false;
    instance->recut_runs = 0;
    return SPMX_OK;
}

static bool suits(const spmx_instance *instance, const spmx_plan *plan) {
    const spmx_function *function = instance->function;
    for (int kind = SPMX_ARGUMENT; kind <= SPMX_VARIABLE; kind++)
        for (int p = 0; p < function->port_counts[kind]; p++) {
            int s = function->port_statements[kind][p];
            const spmx_tensor *tensor = instance->given[s];
            if (!spmx_same_type(&tensor->type, &plan->declared[s]->type) ||
                !spmx_layout_equal(instance->mesh, &tensor->type, &tensor->layout,
                                   &plan->declared[s]->layout))
                return false;
        }
    return true;
}

static spmx_status make_variant(spmx_instance *instance, spmx_variant *variant) {
    const spmx_function *function = instance->function;
    spmx_sizing sizing;
    instance->scratch.used = 0;
    SPMX_TRY(spmx_sizing_init(&sizing, function, &instance->scratch));
    for (int s = 0; s < function->graph->statement_count; s++)
        if (function->plan.declared[s])
            SPMX_TRY(spmx_sizing_take(
                &sizing, s,
                instance->given[s] ? &instance->given[s]->type : &function->plan.declared[s]->type, NULL));
    SPMX_TRY(spmx_sizing_complete(&sizing));
    SPMX_TRY(spmx_plan_function(function, instance->mesh, sizing.sizes, instance->given, &variant->plan));
    SPMX_TRY(spmx_check_memory(
        instance->mesh, (double)spmx_max(variant->plan.arena_bytes - (int64_t)instance->arena.capacity, 0)));
    /* Growing leaves the arena as it was if it fails, so the other variants stay usable. */
    SPMX_TRY(spmx_buffer_grow(&instance->arena, NULL, variant->plan.arena_bytes, 1));
    return spmx_frame_init(&variant->frame, &variant->plan, instance->mesh, function->context,
                           &instance->scratch, instance->profile);
}

static void forget(spmx_variant *variant) {
    spmx_frame_release(&variant->frame);
    spmx_plan_release(&variant->plan);
    variant->last_run = 0;
    variant->claims = NULL;
}

/* What planning sends does not count as the step's traffic. */
static spmx_status replace_variant(spmx_instance *instance, spmx_variant *variant) {
    double start = spmx_now();
    int64_t bytes_sent = instance->mesh->bytes_sent, messages_sent = instance->mesh->messages_sent;
    instance->frame = &instance->variants[0].frame;
    forget(variant);
    spmx_status status = spmx_agree(instance->mesh, make_variant(instance, variant));
    instance->mesh->bytes_sent = bytes_sent;
    instance->mesh->messages_sent = messages_sent;
    instance->compile_seconds += spmx_now() - start;
    spmx_profile_record(instance->profile, (spmx_stretch){SPMX_ENCLOSING, .step = "plan", .start = start});
    if (status != SPMX_OK)
        forget(variant);
    return status;
}

static spmx_status choose_variant(spmx_instance *instance) {
    spmx_variant *chosen = NULL, *oldest = &instance->variants[1];
    for (spmx_variant *v = instance->variants; v < instance->variants + SPMX_KEPT_PLANS && !chosen; v++) {
        chosen = v->frame.plan && suits(instance, v->frame.plan) ? v : NULL;
        oldest = v > instance->variants && v->last_run < oldest->last_run ? v : oldest;
    }
    if (!chosen && oldest->frame.plan && instance->recut_runs++ < MOST_RECUT_RUNS)
        SPMX_TRY(spmx_recut_arguments(instance, &chosen));
    if (!chosen)
        SPMX_TRY(replace_variant(instance, chosen = oldest));
    chosen->last_run = ++instance->runs;
    instance->variant = chosen;
    instance->frame = &chosen->frame;
    if (chosen->frame.arena != instance->arena.data)
        spmx_frame_move_in(&chosen->frame, instance->arena.data);
    return SPMX_OK;
}

static void point_at_given(spmx_instance *instance) {
    const spmx_function *function = instance->function;
    spmx_frame *frame = instance->frame;
    for (int kind = SPMX_ARGUMENT; kind <= SPMX_VARIABLE; kind++)
        for (int p = 0; p < function->port_counts[kind]; p++) {
            int s = function->port_statements[kind][p];
            spmx_block_view(&frame->blocks[frame->plan->declared[s]->id], &instance->given[s]->block);
        }
}

/* A variable that a reader holds is changed in a copy. So is one of strings, whose bytes need new memory. */
static spmx_status copy_if_held(spmx_instance *instance, const spmx_value *variable) {
    const spmx_tensor *old = spmx_variable_tensor(instance->function->variables[variable->port]);
    spmx_tensor **copy = &instance->rewritten[variable->port];
    if (*copy || (old->references == 1 && old->block.storage && old->type.dtype != SPMX_STR))
        return SPMX_OK;
    SPMX_TRY(spmx_tensor_outline(old->mesh, &old->type, &old->layout, copy));
    spmx_tensor_set_ordering(*copy, &old->ordering);
    SPMX_TRY(spmx_block_reserve_values(&(*copy)->block, old->block.count));
    spmx_box box = spmx_block_box(&old->block);
    spmx_box_copy(old->type.dtype, &box, (*copy)->block.values, &box, old->block.values, &box);
    spmx_block_view(&instance->frame->blocks[variable->id], &(*copy)->block);
    return SPMX_OK;
}

/* All that can fail in changing the variables is done here, before the agreement. */
static spmx_status prepare_commits(spmx_instance *instance) {
    const spmx_plan *plan = instance->frame->plan;
    for (int c = 0; c < plan->commit_count; c++) {
        const spmx_step *step = plan->commits[c].step;
        SPMX_TRY(copy_if_held(instance, step->output));
        for (int i = 0; i < step->input_count; i++)
            if (step->inputs[i]->origin == SPMX_OF_VARIABLE)
                SPMX_TRY(copy_if_held(instance, step->inputs[i]));
        if (step->output->type.dtype == SPMX_STR)
            spmx_frame_commit(instance->frame, c, &instance->rewritten[plan->commits[c].port]->block);
    }
    for (int v = 0; v < instance->function->port_counts[SPMX_VARIABLE]; v++)
        if (instance->rewritten[v])
            SPMX_TRY(spmx_block_own_text(&instance->rewritten[v]->block));
    return SPMX_OK;
}

static void commit(spmx_instance *instance, bool succeeded) {
    spmx_variable *const *variables = instance->function->variables;
    const spmx_plan *plan = instance->frame->plan;
    for (int swapping = 0; succeeded && swapping < 2; swapping++)
        for (int c = 0; c < plan->commit_count; c++) {
            int port = plan->commits[c].port;
            spmx_tensor *next =
                instance->rewritten[port] ? instance->rewritten[port] : spmx_variable_tensor(variables[port]);
            if (next->type.dtype != SPMX_STR && plan->commits[c].swaps == swapping)
                (swapping ? spmx_frame_swap : spmx_frame_commit)(instance->frame, c, &next->block);
        }
    for (int v = 0; v < instance->function->port_counts[SPMX_VARIABLE]; v++) {
        if (succeeded && instance->rewritten[v])
            spmx_variable_replace(variables[v], instance->rewritten[v]);
        else
            spmx_tensor_release(instance->rewritten[v]);
        instance->rewritten[v] = NULL;
    }
}

/* Within the turn: later, another thread's run might have reached some ranks and not others. */
static void snapshot_results(spmx_instance *instance) {
    const spmx_plan *plan = instance->frame->plan;
    for (int r = 0; r < plan->result_count; r++)
        if (plan->results[r]->origin == SPMX_OF_VARIABLE)
            instance->snapshots[r] = spmx_tensor_retain(
                spmx_variable_tensor(instance->function->variables[plan->results[r]->port]));
}

static void watch_losses(spmx_instance *instance) {
    const spmx_plan *plan = instance->frame->plan;
    spmx_value *const *losses = plan->results + instance->function->graph->output_count;
    for (int i = 0; i < plan->nodes.loss_count && !instance->warned_of_nan; i++) {
        const spmx_block *loss = spmx_frame_block(instance->frame, losses[i]);
        instance->warned_of_nan = isnan(spmx_load_real(loss->dtype, loss->values, 0));
        if (instance->warned_of_nan)
            spmx_context_warn(instance->function->context,
                              "%s:%d: the loss is NaN in step %" PRId64
                              "; try a lower rate, and check the inputs",
                              plan->file, plan->nodes.loss_lines[i], instance->step_number);
    }
}

static spmx_status run_in_turn(spmx_instance *instance) {
    spmx_mesh *mesh = instance->mesh;
    SPMX_TRY(collect_variables(instance));
    SPMX_TRY(choose_variant(instance));
    point_at_given(instance);
    instance->frame->step_number = instance->step_number;
    int lasting = instance->options.lasting_results ? instance->function->port_counts[SPMX_RESULT] : 0;
    spmx_instance_save_variables(instance);
    spmx_lasting_prepare(instance, 0, lasting);
    spmx_status status = spmx_frame_run(instance->frame);
    if (status == SPMX_OK)
        status = spmx_lasting_finish(instance, 0, lasting);
    if (status == SPMX_OK)
        status = prepare_commits(instance);
    mesh->activity = "the end of the step";
    mesh->file = NULL;
    mesh->line = 0;
    double start = spmx_profile_clock(instance->profile);
    instance->should_stop = instance->options.stop && *instance->options.stop;
    status = spmx_agree_with_flag(mesh, status, instance->frame->failed_at, &instance->should_stop);
    spmx_profile_record(instance->profile, (spmx_stretch){SPMX_WAITING, .step = "agree", .start = start});
    commit(instance, status == SPMX_OK);
    spmx_workspace_clear(&instance->frame->workspace);
    if (status == SPMX_OK)
        snapshot_results(instance);
    return status;
}

/* What a run took before memory ran out would leave no room for a smaller one. */
static void give_back_memory(spmx_instance *instance) {
    for (int v = 0; v < SPMX_KEPT_PLANS; v++)
        spmx_frame_shrink(&instance->variants[v].frame);
    spmx_lasting_release(instance);
    spmx_scratch_release(&instance->scratch);
}

spmx_status spmx_instance_run(spmx_instance *instance) {
    SPMX_REQUIRE(instance);
    const spmx_function *function = instance->function;
    spmx_mesh *mesh = instance->mesh;
    int variable_count = function->port_counts[SPMX_VARIABLE];
    SPMX_TRY(spmx_context_enter(mesh, "the start of the step"));
    double start = spmx_now() - instance->compile_seconds;
    spmx_stretch whole = {SPMX_ENCLOSING, .step = "step", .start = spmx_profile_start_run(instance->profile)};
    mesh->bytes_sent = mesh->messages_sent = 0;
    spmx_instance_drop_results(instance);
    spmx_status status = agree_to_start(instance);
    if (status == SPMX_OK) {
        spmx_variables_take_turn(mesh, function->variables, variable_count, instance->tickets);
        status = run_in_turn(instance);
        spmx_variables_yield(function->variables, variable_count);
    }
    if (status == SPMX_OK)
        watch_losses(instance);
    if (status == SPMX_NO_MEMORY)
        give_back_memory(instance);
    instance->has_results = status == SPMX_OK;
    instance->step_number += status == SPMX_OK && instance->step_number < INT64_MAX;
    instance->should_stop &= status == SPMX_OK;
    whole.bytes = instance->step_bytes = mesh->bytes_sent;
    instance->step_messages = mesh->messages_sent;
    spmx_profile_record(instance->profile, whole);
    instance->step_seconds = spmx_now() - instance->compile_seconds - start;

    /* A success has been agreed on already. */
    return status == SPMX_OK ? status : spmx_conclude(mesh, status);
}
