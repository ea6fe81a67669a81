#include "runtime/frame.h"

#include "core/clock.h"
#include "plan/step.h"

/* Waking the threads costs some microseconds; a step should be worth several times that. */
static const double worth_threads = 30e-6, seconds_per_element = 0.5e-9;

const spmx_block *spmx_frame_block(const spmx_frame *frame, const spmx_value *value) {
    return value->constant ? &value->block : &frame->blocks[value->id];
}

static spmx_status list_inputs(spmx_frame *frame, const spmx_step *step, const spmx_block ***inputs) {
    SPMX_TRY(spmx_pool_take(&frame->pool, inputs, step->need_count, sizeof(spmx_block *)));
    for (int i = 0; i < step->need_count; i++)
        (*inputs)[i] = spmx_frame_block(frame, step->inputs[i]);
    return SPMX_OK;
}

static spmx_status describe_transfers(spmx_frame *frame, const spmx_stage *stage) {
    for (int at = stage->first; at < stage->end; at++)
        SPMX_TRY(spmx_step_transfer(frame->plan->order[at], frame->inputs[at], frame->outputs[at],
                                    &frame->transfers[at]));
    return SPMX_OK;
}

/* Takes now all the memory that a rank needs to play its part in a round after it has failed. */
static spmx_status prepare_round(spmx_frame *frame, const spmx_stage *stage, spmx_round *round) {
    if (!stage->fixed)
        return stage->inboxes ? spmx_discovery_reserve(&frame->discovery, frame->mesh, stage->inboxes)
                              : SPMX_OK;
    SPMX_TRY(describe_transfers(frame, stage));
    return spmx_round_plan(round, frame->mesh, frame->transfers + stage->first, stage->end - stage->first);
}

static spmx_status prepare_commits(spmx_frame *frame) {
    const spmx_plan *plan = frame->plan;
    SPMX_TRY(SPMX_POOL_NEW(&frame->pool, frame->spares, plan->commit_count));
    for (int c = 0; c < plan->commit_count; c++) {
        const spmx_step *step = plan->commits[c].step;
        SPMX_TRY(list_inputs(frame, step, &frame->inputs[plan->order_count + c]));
        if (!plan->commits[c].swaps)
            continue;
        frame->spares[c] = step->inputs[0]->block;
        SPMX_TRY(spmx_block_reserve_values(&frame->spares[c], frame->spares[c].count));
    }
    return SPMX_OK;
}

static double guess_cost(const spmx_step *step) {
    double elements = (double)step->output->block.count;
    for (int i = 0; i < step->input_count; i++)
        elements += step->inputs[i]->entries;
    return elements * seconds_per_element;
}

spmx_status spmx_frame_init(spmx_frame *frame, const spmx_plan *plan, spmx_mesh *mesh,
                            const spmx_context *context, spmx_scratch *scratch, spmx_profile *profile) {
    *frame = (spmx_frame){.plan = plan,
                          .mesh = mesh,
                          .scratch = scratch,
                          .profile = profile,
                          .threads = context->options.threads};
    spmx_pool *pool = &frame->pool;
    SPMX_TRY(SPMX_POOL_NEW(pool, frame->blocks, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(pool, frame->addresses, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(pool, frame->rounds, plan->stage_count));
    SPMX_TRY(SPMX_POOL_NEW(pool, frame->inputs, plan->order_count + plan->commit_count));
    SPMX_TRY(spmx_pool_take(pool, &frame->outputs, plan->order_count, sizeof(spmx_block *)));
    SPMX_TRY(SPMX_POOL_NEW(pool, frame->transfers, plan->order_count));
    if (frame->threads > 1)
        SPMX_TRY(SPMX_POOL_NEW(pool, frame->costs, plan->order_count));
    if (profile)
        SPMX_TRY(SPMX_POOL_NEW(pool, frame->counters, plan->order_count));
    for (int v = 0; v < plan->value_count; v++)
        if (!plan->values[v]->constant)
            frame->blocks[v] = plan->values[v]->block;
    for (int at = 0; at < plan->order_count; at++) {
        const spmx_step *step = plan->order[at];
        const spmx_value *first_user = step->output->storage_of;
        frame->outputs[at] = &frame->blocks[step->output->id];
        if (first_user && first_user != step->output)
            SPMX_TRY(spmx_block_share_storage(frame->outputs[at], &frame->blocks[first_user->id]));
        SPMX_TRY(list_inputs(frame, step, &frame->inputs[at]));
        if (frame->costs)
            frame->costs[at] = guess_cost(step);
        if (profile)
            frame->counters[at] = (spmx_counter){
                .op = spmx_node_name(step->source), .step = step->kind->name, .line = step->source->line};
    }
    SPMX_TRY(prepare_commits(frame));
    for (int s = 0; s < plan->stage_count; s++)
        SPMX_TRY(prepare_round(frame, &plan->stages[s], &frame->rounds[s]));
    return SPMX_OK;
}

/* How far into the spare of commit `c` the value lies, or -1. */
static int64_t offset_in_spare(const spmx_frame *frame, int c, const spmx_value *value) {
    const spmx_commit *commit = &frame->plan->commits[c];
    const spmx_block *spare = &frame->spares[c];
    int64_t offset = commit->swaps ? value->arena_offset - commit->step->inputs[0]->arena_offset : -1;
    return offset >= 0 && offset < spare->count * (int64_t)spmx_dtype_size(spare->dtype) ? offset : -1;
}

static char *own_memory(const spmx_frame *frame, const spmx_value *value) {
    for (int c = 0; value->arena_offset >= frame->plan->arena_bytes && c < frame->plan->commit_count; c++)
        if (offset_in_spare(frame, c, value) >= 0)
            return (char *)frame->spares[c].values + offset_in_spare(frame, c, value);
    return frame->arena + value->arena_offset;
}

void spmx_frame_point(spmx_frame *frame, const spmx_value *value, char *memory) {
    frame->addresses[value->id] = memory ? memory : own_memory(frame, value);
    frame->blocks[value->id].values = frame->addresses[value->id];
}

void spmx_frame_move_in(spmx_frame *frame, char *arena) {
    frame->arena = arena;
    for (int v = 0; v < frame->plan->value_count; v++)
        if (frame->plan->values[v]->arena_offset >= 0)
            spmx_frame_point(frame, frame->plan->values[v], NULL);
}

void spmx_frame_shrink(spmx_frame *frame) {
    frame->arena = NULL;
    for (int at = frame->plan ? frame->plan->order_count : 0; at > 0; at--) {
        const spmx_step *step = frame->plan->order[at - 1];
        spmx_block *block = frame->outputs[at - 1], outline = step->output->block;
        spmx_block_empty_storage(block);
        outline.storage = block->storage;
        *block = outline;
    }
}

void spmx_frame_release(spmx_frame *frame) {
    for (int v = frame->blocks ? frame->plan->value_count : 0; v > 0; v--)
        spmx_block_release(&frame->blocks[v - 1]);
    for (int c = 0; frame->spares && c < frame->plan->commit_count; c++)
        spmx_block_release(&frame->spares[c]);
    for (int s = 0; frame->rounds && s < frame->plan->stage_count; s++)
        spmx_round_release(&frame->rounds[s]);
    spmx_discovery_release(&frame->discovery);
    spmx_workspace_release(&frame->workspace);
    spmx_pool_release(&frame->pool);
    *frame = (spmx_frame){0};
}

static spmx_call blank_call(spmx_frame *frame) {
    return (spmx_call){.kernels = frame->plan->kernels,
                       .mesh = frame->mesh,
                       .scratch = frame->scratch,
                       .workspace = &frame->workspace,
                       .threads = 1,
                       .step_number = frame->step_number,
                       .cotangents = frame->cotangents};
}

static void note_activity(spmx_frame *frame, int at) {
    const spmx_node *source = frame->plan->order[at]->source;
    frame->mesh->activity = spmx_node_name(source);
    frame->mesh->file = frame->plan->file;
    frame->mesh->line = source->line;
}

static spmx_stretch stretch_of(const spmx_step *step, spmx_phase phase, double start) {
    return (spmx_stretch){.phase = phase,
                          .line = step->source->line,
                          .op = spmx_node_name(step->source),
                          .step = step->kind->name,
                          .start = start};
}

static void count_stretch(spmx_frame *frame, int at, spmx_stretch stretch) {
    spmx_counter *counter = &frame->counters[at];
    double *seconds[] = {&counter->compute_seconds, &counter->exchange_seconds, &counter->wait_seconds};
    *seconds[stretch.phase] += stretch.end - stretch.start;
    counter->bytes_sent += stretch.bytes;
    counter->flops += (double)stretch.flops;
    spmx_profile_record(frame->profile, stretch);
}

static spmx_status run_timed(spmx_frame *frame, int at, spmx_call *call) {
    call->threads = frame->costs && frame->costs[at] > worth_threads ? frame->threads : 1;
    spmx_stretch stretch = stretch_of(call->step, SPMX_COMPUTING, spmx_now());
    spmx_status status = spmx_step_run(call);
    stretch.end = spmx_now();
    stretch.flops = (int64_t)call->flops;
    if (frame->costs)
        frame->costs[at] = (frame->costs[at] + (stretch.end - stretch.start) * call->threads) / 2;
    if (frame->counters) {
        frame->counters[at].runs++;
        count_stretch(frame, at, stretch);
    }
    return status;
}

static int64_t bytes_sent(const spmx_transfer *transfer, int rank) {
    int64_t units = 0;
    for (int p = 0; p < transfer->sends->count; p++)
        units += transfer->sends->parcels[p].peer == rank ? 0 : transfer->sends->parcels[p].count;
    return units * (int64_t)transfer->unit;
}

/* The exchanges of a round share the time since `start` equally. Starting it counts their runs and bytes. */
static void count_round(spmx_frame *frame, const spmx_stage *stage, spmx_phase phase, double start,
                        bool starts) {
    if (!frame->counters)
        return;
    double each = (spmx_now() - start) / (stage->end - stage->first);
    for (int at = stage->first; at < stage->end; at++) {
        spmx_stretch stretch = stretch_of(frame->plan->order[at], phase, start);
        start = stretch.end = start + each;
        stretch.step = starts ? "send" : phase == SPMX_WAITING ? "wait" : "advance";
        stretch.bytes = starts ? bytes_sent(&frame->transfers[at], frame->mesh->rank) : 0;
        frame->counters[at].runs += starts;
        count_stretch(frame, at, stretch);
    }
}

/* After a failure only pointers are kept up, so that what the exchanges send is at least memory. */
static spmx_status run_steps(spmx_frame *frame, int first, int end, spmx_round *round, spmx_status status) {
    spmx_call call = blank_call(frame);
    call.round = round;
    for (int at = first; at < end; at++) {
        const spmx_step *step = call.step = frame->plan->order[at];
        call.in = frame->inputs[at];
        call.out = frame->outputs[at];
        if (step->kind->flags & SPMX_BORROWS && step->output->arena_offset >= 0)
            call.out->values = frame->addresses[step->output->id];
        if (status != SPMX_OK) {
            if (step->kind->flags & SPMX_VIEWS)
                spmx_step_run(&call);
            continue;
        }
        status = frame->costs || frame->counters ? run_timed(frame, at, &call) : spmx_step_run(&call);
        if (status != SPMX_OK) {
            frame->failed_at = at;
            status = spmx_fail_at_node(status, frame->plan, step->source);
        }
        if (round && round->under_way) {
            double start = spmx_profile_clock(frame->profile);
            spmx_round_test(round, frame->mesh);
            count_round(frame, &frame->plan->stages[round - frame->rounds], SPMX_EXCHANGING, start, false);
        }
    }
    return status;
}

/* Learns sizes, allocates and agrees, once for all the exchanges of the round. */
static spmx_status open_round(spmx_frame *frame, const spmx_stage *stage, spmx_round *round,
                              spmx_status status) {
    spmx_transfer *transfers = frame->transfers + stage->first;
    int count = stage->end - stage->first;
    bool failed_before = status != SPMX_OK;
    if (status == SPMX_OK)
        status = describe_transfers(frame, stage);
    if (stage->inboxes) {
        spmx_discovery_start(&frame->discovery, frame->mesh, status == SPMX_OK ? transfers : NULL, count,
                             stage->inboxes);
        spmx_discovery_advance(&frame->discovery, frame->mesh, true);
        status = status == SPMX_OK ? frame->discovery.status : status;
    }
    if (status == SPMX_OK)
        status = spmx_round_plan(round, frame->mesh, transfers, count);
    if (status != SPMX_OK && !failed_before) {
        frame->failed_at = stage->first;
        status = spmx_fail_at_node(status, frame->plan, frame->plan->order[stage->first]->source);
    }
    return spmx_agree_in_order(frame->mesh, status, frame->failed_at);
}

/* Runs the steps from `done` up to `end`, which have the stages from `first_stage` up to `end_stage`. */
static spmx_status run_pass(spmx_frame *frame, int done, int end, int first_stage, int end_stage) {
    const spmx_plan *plan = frame->plan;
    spmx_status status = SPMX_OK;
    frame->failed_at = plan->order_count;
    for (int s = first_stage; s < end_stage; done = plan->stages[s++].finish) {
        const spmx_stage *stage = &plan->stages[s];
        spmx_round *round = &frame->rounds[s];
        status = run_steps(frame, done, stage->first, NULL, status);
        note_activity(frame, stage->first);
        double start = spmx_profile_clock(frame->profile);
        if (stage->fixed) {
            describe_transfers(frame, stage); /* It reserves nothing here, and so cannot fail. */
        } else {
            SPMX_TRY(open_round(frame, stage, round, status));
            count_round(frame, stage, SPMX_WAITING, start, false);
            start = spmx_profile_clock(frame->profile);
        }
        spmx_round_start(round, frame->mesh, frame->transfers + stage->first);
        count_round(frame, stage, SPMX_EXCHANGING, start, true);
        status = run_steps(frame, stage->end, stage->finish, round, status);
        start = spmx_profile_clock(frame->profile);
        spmx_round_finish(round, frame->mesh);
        count_round(frame, stage, SPMX_WAITING, start, false);
    }
    return run_steps(frame, done, end, NULL, status);
}

spmx_status spmx_frame_run(spmx_frame *frame) {
    return run_pass(frame, 0, frame->plan->forward_steps, 0, frame->plan->forward_stages);
}

spmx_status spmx_frame_run_backward(spmx_frame *frame) {
    const spmx_plan *plan = frame->plan;
    return run_pass(frame, plan->forward_steps, plan->order_count, plan->forward_stages, plan->stage_count);
}

void spmx_frame_commit(spmx_frame *frame, int commit, spmx_block *variable) {
    spmx_call call = blank_call(frame);
    call.step = frame->plan->commits[commit].step;
    call.in = frame->inputs[frame->plan->order_count + commit];
    call.out = variable;
    call.threads = frame->threads;
    spmx_stretch stretch = stretch_of(call.step, SPMX_COMPUTING, spmx_profile_clock(frame->profile));
    spmx_step_run(&call);
    stretch.flops = (int64_t)call.flops;
    spmx_profile_record(frame->profile, stretch);
}

void spmx_frame_swap(spmx_frame *frame, int commit, spmx_block *variable) {
    spmx_block *spare = &frame->spares[commit], old = *variable;
    variable->storage = spare->storage;
    variable->values = spare->values;
    spare->storage = old.storage;
    spare->values = old.values;
    for (int v = 0; v < frame->plan->value_count; v++)
        if (offset_in_spare(frame, commit, frame->plan->values[v]) >= 0)
            spmx_frame_point(frame, frame->plan->values[v], NULL);
}
