/* The bytes of an exchange are read off the schedule that a run would use. Where that depends on inputs, the
 * steps that lead to it, and no others, are rehearsed on the first inputs. */
#include "runtime/forecast.h"

#include "plan/build.h"
#include "plan/step.h"
#include "runtime/late_load.h"

#include <string.h>

/* A rehearsal may take this share of the node's memory for dense tensors. */
static const double rehearsal_share = 0.25;

typedef struct forecasting {
    spmx_function *function;
    spmx_plan *plan;
    spmx_mesh *mesh;
    spmx_forecast *forecast;
    int64_t *grown; /* by value: the bytes of one that grows, if known */
    bool *needed;   /* by value */
} forecasting;

static double dense_bytes(const spmx_value *value) {
    return (double)value->block.count * (double)spmx_dtype_size(value->type.dtype);
}

/* Collective: marks what has yet to be made for the sake of `goal`, and says whether that can be done. */
static spmx_status mark_needed(forecasting *f, const spmx_value *goal, bool *feasible) {
    const spmx_plan *plan = f->plan;
    double bytes = 0, most = rehearsal_share * (double)spmx_memory_limit();
    memset(f->needed, 0, (size_t)plan->value_count * sizeof *f->needed);
    f->needed[goal->id] = !goal->ready;
    for (int s = plan->step_count - 1; s >= 0; s--)
        for (int i = 0; f->needed[plan->steps[s]->output->id] && i < plan->steps[s]->need_count; i++)
            f->needed[plan->steps[s]->inputs[i]->id] = !plan->steps[s]->inputs[i]->ready;
    for (int v = 0; v < plan->value_count; v++)
        bytes += f->needed[v] ? dense_bytes(plan->values[v]) : 0;
    int64_t hindrance[] = {(int64_t)(bytes < most ? bytes : most), 0};
    for (int s = 0; s < f->function->graph->statement_count; s++) {
        const spmx_slot *slot = &f->function->slots[s];
        const spmx_value *value = plan->declared[s];
        hindrance[1] |= value && f->needed[value->id] && value->origin == SPMX_OF_ARGUMENT && !slot->source &&
                        !slot->tensor;
    }
    SPMX_TRY(spmx_reduce(f->mesh, hindrance, 2, SPMX_REDUCE_SUM));
    int64_t possible = hindrance[0] < (int64_t)most && !hindrance[1];
    SPMX_TRY(spmx_reduce(f->mesh, &possible, 1, SPMX_REDUCE_MIN));
    *feasible = possible;
    return SPMX_OK;
}

/* Collective: makes the marked values, as if the first inputs were constants. */
static spmx_status rehearse(forecasting *f) {
    spmx_plan *plan = f->plan;
    for (int s = 0; s < f->function->graph->statement_count; s++) {
        spmx_value *value = plan->declared[s];
        if (!value || !f->needed[value->id] || value->maker)
            continue;
        SPMX_TRY(spmx_load_late(f->function, s, value, &value->block));
        value->ready = true;
    }
    for (int s = 0; s < plan->step_count; s++) {
        const spmx_step *step = plan->steps[s];
        int64_t before = spmx_memory_in_use();
        if (!f->needed[step->output->id])
            continue;
        SPMX_TRY(spmx_fail_at_node(spmx_plan_make(plan, step), plan, step->source));
        f->grown[step->output->id] = spmx_memory_in_use() - before;
    }
    return SPMX_OK;
}

static const spmx_manifest *sends_of(const spmx_step *step) {
    const void *object = step->inputs[0]->block.values;
    return step->kind == &spmx_all_to_all_step ? &((const spmx_peer_bytes *)object)->manifest
                                               : &((const spmx_schedule *)object)->sends;
}

static int64_t unit_of(const spmx_step *step) {
    return step->kind == &spmx_all_to_all_step ? 1 : (int64_t) * (const size_t *)step->params;
}

/* As if each entry of the tensor behind the schedule sent one unit to a rank picked at random. */
static int64_t guess_bytes(const spmx_mesh *mesh, const spmx_step *step) {
    const spmx_value *behind = step->inputs[0];
    while (behind->local && behind->maker && behind->maker->input_count)
        behind = behind->maker->inputs[0];
    double bytes = step->kind == &spmx_all_to_all_step ? spmx_value_bytes(behind)
                                                       : behind->entries * (double)unit_of(step);
    return (int64_t)(bytes / mesh->size * (mesh->size - 1) / mesh->size);
}

/* The buffers at the two ends of an exchange, where they grow and were not rehearsed. */
static void size_ends(forecasting *f, const spmx_step *step, int64_t sent, int64_t received) {
    int64_t *from = &f->grown[step->inputs[step->input_count - 1]->id], *to = &f->grown[step->output->id];
    *from = spmx_max(*from, sent);
    *to = spmx_max(*to, received);
}

static spmx_status forecast_exchange(forecasting *f, const spmx_step *step) {
    spmx_traffic *traffic = &f->forecast->traffic[step->output->id];
    bool constant = step->inputs[0]->constant, feasible = false;
    int64_t sums[2] = {0};
    SPMX_TRY(mark_needed(f, step->inputs[0], &feasible));
    if (feasible) {
        SPMX_TRY(rehearse(f));
        const spmx_manifest *sends = sends_of(step);
        for (const spmx_parcel *parcel = sends->parcels; parcel < sends->parcels + sends->count; parcel++) {
            sums[0] += parcel->peer == f->mesh->rank ? 0 : parcel->count * unit_of(step);
            sums[1] += parcel->peer != f->mesh->rank;
        }
    } else {
        sums[0] = guess_bytes(f->mesh, step);
    }
    const spmx_schedule *schedule =
        feasible && step->kind != &spmx_all_to_all_step ? step->inputs[0]->block.values : NULL;
    size_ends(f, step, sums[0], schedule ? schedule->receives.end * unit_of(step) : sums[0]);
    int64_t most[] = {sums[0], sums[1]};
    SPMX_TRY(spmx_reduce(f->mesh, sums, 2, SPMX_REDUCE_SUM));
    SPMX_TRY(spmx_reduce(f->mesh, most, 2, SPMX_REDUCE_MAX));
    spmx_basis basis = !feasible ? SPMX_FROM_SHAPES : constant ? SPMX_FROM_CONSTANTS : SPMX_FROM_FIRST_INPUTS;
    *traffic = (spmx_traffic){basis, sums[0], sums[1], most[0], most[1]};
    f->forecast->bytes_exchanged += traffic->bytes;
    f->forecast->basis = basis > f->forecast->basis ? basis : f->forecast->basis;
    return SPMX_OK;
}

/* What a run sends besides its exchanges: one agreement at its end and one for each round that is not fixed,
 * the sizes of payload, and the variables' tickets where threads may compete for them. */
static int64_t control_bytes(const spmx_function *function) {
    const spmx_plan *plan = &function->plan;
    int64_t ranks = plan->mesh->size, variables = function->port_counts[SPMX_VARIABLE], words = ranks;
    for (int s = 0; s < plan->stage_count; s++)
        words += plan->stages[s].fixed ? 0 : ranks;
    for (int at = 0; at < plan->order_count; at++)
        words += plan->order[at]->kind == &spmx_all_to_all_step ? ranks * (ranks - 1) : 0;
    if (variables && function->context->concurrent)
        words += ranks + variables * (ranks - 1);
    return ranks > 1 ? words * (int64_t)sizeof(int64_t) : 0;
}

spmx_status spmx_forecast_make(spmx_function *function, const spmx_memory_counter *counter,
                               spmx_forecast *forecast) {
    spmx_plan *plan = &function->plan;
    forecasting f = {.function = function, .plan = plan, .mesh = plan->mesh, .forecast = forecast};
    spmx_footprint mine;
    spmx_footprint_begin(function, counter, &mine);
    int64_t control = control_bytes(function);
    *forecast = (spmx_forecast){.bytes_exchanged = control, .control_bytes = control};
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, forecast->traffic, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, f.grown, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, f.needed, plan->value_count));
    for (int at = 0; at < plan->order_count; at++)
        if (spmx_step_exchanges(plan->order[at]))
            SPMX_TRY(forecast_exchange(&f, plan->order[at]));
    return spmx_footprint_finish(function, f.grown, &mine, &forecast->ranks);
}
