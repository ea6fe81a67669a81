/* The bytes of an exchange are read off the schedule that a run would use. Where that depends on inputs, it
 * is that of a rehearsal on the first inputs. */
#include "runtime/forecast.h"

#include "plan/build.h"
#include "plan/step.h"

typedef struct forecasting {
    spmx_function *function;
    spmx_plan *plan;
    spmx_mesh *mesh;
    spmx_forecast *forecast;
    spmx_rehearsal rehearsal;
} forecasting;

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

static spmx_status forecast_exchange(forecasting *f, const spmx_step *step) {
    spmx_traffic *traffic = &f->forecast->traffic[step->output->id];
    const spmx_manifest *sends = f->rehearsal.values[step->output->id].sends;
    bool constant = step->inputs[0]->constant;
    int64_t sums[2] = {0};
    if (sends) {
        for (const spmx_parcel *parcel = sends->parcels; parcel < sends->parcels + sends->count; parcel++) {
            sums[0] += parcel->peer == f->mesh->rank ? 0 : parcel->count * unit_of(step);
            sums[1] += parcel->peer != f->mesh->rank;
        }
    } else {
        sums[0] = guess_bytes(f->mesh, step);
    }
    int64_t most[] = {sums[0], sums[1]};
    SPMX_TRY(spmx_reduce(f->mesh, sums, 2, SPMX_REDUCE_SUM));
    SPMX_TRY(spmx_reduce(f->mesh, most, 2, SPMX_REDUCE_MAX));
    spmx_basis basis = !sends ? SPMX_FROM_SHAPES : constant ? SPMX_FROM_CONSTANTS : SPMX_FROM_FIRST_INPUTS;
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

spmx_status spmx_forecast_make(spmx_function *function, spmx_memory_counter *counter,
                               spmx_forecast *forecast) {
    spmx_plan *plan = &function->plan;
    forecasting f = {.function = function, .plan = plan, .mesh = plan->mesh, .forecast = forecast};
    spmx_footprint mine;
    spmx_footprint_begin(function, counter, &mine);
    int64_t control = control_bytes(function);
    *forecast = (spmx_forecast){.bytes_exchanged = control, .control_bytes = control};
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, forecast->traffic, plan->value_count));
    SPMX_TRY(spmx_rehearse(function, counter, &f.rehearsal));
    for (int at = 0; at < plan->order_count; at++)
        if (spmx_step_exchanges(plan->order[at]))
            SPMX_TRY(forecast_exchange(&f, plan->order[at]));
    SPMX_TRY(spmx_footprint_finish(function, &f.rehearsal, &mine, &forecast->ranks));
    return f.mesh->rank == 0 ? spmx_group_by_node(plan, &forecast->nodes) : SPMX_OK;
}
