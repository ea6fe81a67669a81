/* The bytes of an exchange are read off the schedule that a run would use. Where that depends on inputs, it
 * is that of a rehearsal on the first inputs. */
#include "runtime/forecast.h"

#include "mesh/discovery.h"
#include "plan/build.h"
#include "plan/step.h"

#include <math.h>

typedef struct forecasting {
    spmx_function *function;
    spmx_plan *plan;
    spmx_mesh *mesh;
    spmx_forecast *forecast;
    spmx_rehearsal rehearsal;
    spmx_transfer *transfers;        /* by position: what the rank sends, where that is known */
    int64_t messages, control_bytes; /* of this rank, in one run */
} forecasting;

static int64_t unit_of(const spmx_step *step) {
    return step->kind == &spmx_all_to_all_step ? 1 : (int64_t) * (const size_t *)step->params;
}

static const spmx_value *tensor_behind(const spmx_step *step) {
    const spmx_value *behind = step->inputs[0];
    while (behind->local && behind->maker && behind->maker->input_count)
        behind = behind->maker->inputs[0];
    return behind;
}

/* Both guess that each entry of the tensor behind the schedule sends one unit to a rank picked at random. */
static int64_t guess_peers(const spmx_mesh *mesh, const spmx_step *step) {
    return (int64_t)fmin(ceil(tensor_behind(step)->entries / mesh->size), mesh->size - 1);
}

static int64_t guess_bytes(const spmx_mesh *mesh, const spmx_step *step) {
    const spmx_value *behind = tensor_behind(step);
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

static void count_collective(forecasting *f, int64_t words) {
    f->messages += spmx_collective_messages(f->mesh);
    f->control_bytes += f->mesh->size > 1 ? words * (int64_t)sizeof(int64_t) : 0;
}

static void count_discovery(forecasting *f, const spmx_stage *stage, int64_t guessed_peers) {
    const spmx_transfer *transfers = f->transfers + stage->first;
    int64_t peers = 0;
    int count = stage->end - stage->first;
    for (int peer = 0; (peer = spmx_discovery_next_peer(f->mesh, transfers, count, peer)) < f->mesh->size;
         peer++)
        peers++;
    peers = spmx_max(peers, guessed_peers);
    f->messages += peers;
    f->control_bytes += peers * stage->inboxes * (int64_t)sizeof(int64_t);
    count_collective(f, 0);
}

/* The exchanges of a round share their messages, so those are counted by laying the round out. */
static spmx_status forecast_round(forecasting *f, const spmx_stage *stage) {
    static const spmx_manifest nothing;
    static spmx_peer_bytes unused_inbox;
    int64_t guessed_peers = 0, guessed_notices = 0;
    for (int at = stage->first; at < stage->end; at++) {
        const spmx_step *step = f->plan->order[at];
        SPMX_TRY(forecast_exchange(f, step));
        const spmx_manifest *known = f->rehearsal.values[step->output->id].sends;
        bool discovers = step->kind == &spmx_all_to_all_step;
        f->transfers[at] = (spmx_transfer){.sends = known ? known : &nothing,
                                           .receives = &nothing,
                                           .unit = (size_t)unit_of(step),
                                           .inbox = discovers ? &unused_inbox : NULL};
        int64_t guess = known ? 0 : guess_peers(f->mesh, step);
        guessed_peers = spmx_max(guessed_peers, guess);
        guessed_notices = spmx_max(guessed_notices, discovers ? guess : 0);
    }
    if (stage->inboxes)
        count_discovery(f, stage, guessed_notices);
    if (!stage->fixed)
        count_collective(f, 1);
    spmx_round round = {0};
    spmx_status status =
        spmx_round_plan(&round, f->mesh, f->transfers + stage->first, stage->end - stage->first);
    f->messages += spmx_max(round.messages_sent, guessed_peers);
    spmx_round_release(&round);
    return status;
}

/* Besides its rounds, a run has an agreement at its end. Where threads may compete for the variables, it
 * starts with another, and a broadcast of their tickets. */
static spmx_status forecast_traffic(forecasting *f) {
    int64_t variables = f->function->port_counts[SPMX_VARIABLE];
    SPMX_TRY(SPMX_POOL_NEW(&f->function->pool, f->transfers, f->plan->order_count));
    if (variables && f->function->context->concurrent) {
        count_collective(f, 1);
        count_collective(f, f->mesh->rank == 0 ? variables * (f->mesh->size - 1) : 0);
    }
    for (int s = 0; s < f->plan->stage_count; s++)
        SPMX_TRY(forecast_round(f, &f->plan->stages[s]));
    count_collective(f, 1);
    SPMX_TRY(spmx_reduce(f->mesh, &f->control_bytes, 1, SPMX_REDUCE_SUM));
    SPMX_TRY(spmx_reduce(f->mesh, &f->messages, 1, SPMX_REDUCE_MAX));
    f->forecast->control_bytes = f->control_bytes;
    f->forecast->bytes_exchanged += f->control_bytes;
    f->forecast->most_messages = f->messages;
    return SPMX_OK;
}

spmx_status spmx_forecast_make(spmx_function *function, spmx_memory_counter *counter,
                               spmx_forecast *forecast) {
    spmx_plan *plan = &function->plan;
    forecasting f = {.function = function, .plan = plan, .mesh = plan->mesh, .forecast = forecast};
    spmx_footprint mine;
    spmx_footprint_begin(function, counter, &mine);
    *forecast = (spmx_forecast){0};
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, forecast->traffic, plan->value_count));
    SPMX_TRY(spmx_rehearse(function, counter, &f.rehearsal));
    SPMX_TRY(forecast_traffic(&f));
    SPMX_TRY(spmx_footprint_finish(function, &f.rehearsal, &mine, &forecast->ranks));
    return f.mesh->rank == 0 ? spmx_group_by_node(plan, &forecast->nodes) : SPMX_OK;
}
