/* spmx_instance_backward: the steps of the last run's plan that only the gradients need. */
#include "expanders/rewrites/output_gradient.h"
#include "plan/workspace.h"
#include "runtime/lasting.h"
#include "runtime/tensor.h"

/* An update copies a variable that somebody holds. */
void spmx_instance_save_variables(spmx_instance *instance) {
    const spmx_function *function = instance->function;
    for (int v = 0; v < function->port_counts[SPMX_VARIABLE]; v++) {
        int s = function->port_statements[SPMX_VARIABLE][v];
        if (instance->frame->plan->declared[s]->saved)
            instance->saved[v] = spmx_tensor_retain((spmx_tensor *)instance->given[s]);
    }
}

static void point_at_saved_variables(spmx_instance *instance) {
    const spmx_function *function = instance->function;
    for (int v = 0; v < function->port_counts[SPMX_VARIABLE]; v++) {
        const spmx_value *value =
            instance->frame->plan->declared[function->port_statements[SPMX_VARIABLE][v]];
        if (instance->saved[v])
            spmx_block_view(&instance->frame->blocks[value->id], &instance->saved[v]->block);
    }
}

static spmx_status place_cotangent(spmx_mesh *mesh, const spmx_tensor *given, const spmx_value *value,
                                   spmx_tensor **placed) {
    SPMX_TRY(spmx_check_same(mesh, given ? spmx_layout_hash(mesh, &given->type, &given->layout) : 0,
                             "the type or layout of its gradient"));
    if (!given)
        return SPMX_OK;
    if (!spmx_same_type(&given->type, &value->type))
        return spmx_fail(SPMX_INVALID, "it is %s, but its gradient is %s", spmx_type_text(&value->type).text,
                         spmx_type_text(&given->type).text);
    spmx_tensor *view = NULL;
    spmx_status status = spmx_tensor_borrow(mesh, given, &view);
    if (status == SPMX_OK)
        status = spmx_tensor_move(view, &value->layout, placed);
    spmx_tensor_release(view);
    return status;
}

static spmx_status place_cotangents(spmx_instance *instance, const spmx_tensor *const *given,
                                    spmx_tensor **placed) {
    const spmx_plan *plan = instance->frame->plan;
    for (int at = plan->forward_steps; at < plan->order_count; at++) {
        int output = spmx_cotangent_of(plan->order[at]);
        if (output >= 0)
            SPMX_TRY(spmx_fail_at(
                place_cotangent(instance->mesh, given[output], plan->order[at]->output, &placed[output]),
                "%s", instance->function->ports[SPMX_RESULT][output].name));
    }
    return spmx_agree(instance->mesh, SPMX_OK);
}

static spmx_status run_backward(spmx_instance *instance, spmx_tensor *const *cotangents) {
    spmx_frame *frame = instance->frame;
    int first = instance->function->port_counts[SPMX_RESULT],
        end = first + instance->function->options.gradient_count;
    point_at_saved_variables(instance);
    spmx_lasting_prepare(instance, first, end);
    frame->cotangents = cotangents;
    spmx_status status = spmx_frame_run_backward(frame);
    frame->cotangents = NULL;
    if (status == SPMX_OK)
        status = spmx_lasting_finish(instance, first, end);
    spmx_workspace_clear(&frame->workspace);
    return spmx_agree_in_order(instance->mesh, status, frame->failed_at);
}

spmx_status spmx_instance_backward(spmx_instance *instance, const spmx_tensor *const *cotangents,
                                   spmx_tensor **gradients) {
    SPMX_REQUIRE(instance);
    int outputs = instance->function->port_counts[SPMX_RESULT],
        count = instance->function->options.gradient_count;
    for (int g = 0; gradients && g < count; g++)
        gradients[g] = NULL;
    SPMX_TRY(spmx_context_enter(instance->mesh, "the backward pass"));
    SPMX_REQUIRE_ON(instance->mesh, cotangents);
    SPMX_REQUIRE_ON(instance->mesh, gradients);
    spmx_tensor **placed = NULL;
    spmx_status status = SPMX_OK;
    if (!count || !instance->has_results)
        SPMX_TRY_DONE(spmx_fail(SPMX_INVALID, "there is no backward pass: %s",
                                count ? "no run has succeeded with the present arguments"
                                      : "the function was compiled without the option gradients"));
    SPMX_TRY_DONE(spmx_allocate_zeros(&placed, outputs, sizeof(spmx_tensor *)));
    SPMX_TRY_DONE(place_cotangents(instance, cotangents, placed));
    SPMX_TRY_DONE(run_backward(instance, placed));
    for (int g = 0; g < count; g++)
        gradients[g] = spmx_tensor_retain(instance->lasting[outputs + g].latest);
done:
    for (int r = 0; placed && r < outputs; r++)
        spmx_tensor_release(placed[r]);
    spmx_free(placed);
    return status == SPMX_OK ? status : spmx_conclude(instance->mesh, status);
}
