#include "plan/step.h"

#include "core/parallel.h"

#include <string.h>

const spmx_step_kind spmx_exchange_step = {"exchange", NULL, 0},
                     spmx_all_to_all_step = {"sparse all-to-all", NULL, SPMX_SHARED};

static spmx_status run_view(spmx_call *call) {
    if (call->out->sparse)
        spmx_block_view_pattern(call->out, call->in[0]);
    call->out->values = call->in[0]->values;
    return SPMX_OK;
}

const spmx_step_kind spmx_view_step = {"view", run_view, SPMX_VIEWS};

static spmx_status assign(spmx_call *call) {
    if (call->out->count)
        memcpy(call->out->values, call->in[0]->values,
               (size_t)call->out->count * spmx_dtype_size(call->out->dtype));
    return SPMX_OK;
}

const spmx_step_kind spmx_assign_step = {"assign", assign, 0};

bool spmx_step_borrows(const spmx_step *step, int i) {
    const spmx_step_kind *kind = step->kind;
    return i >= step->input_count || kind->flags & (SPMX_BORROWS | SPMX_VIEWS) ||
           (step->output->type.dtype == SPMX_STR && step->inputs[i]->type.dtype == SPMX_STR);
}

spmx_status spmx_step_run(spmx_call *call) {
    const spmx_step *step = call->step;
    spmx_block *out = call->out;
    unsigned flags = step->kind->flags;
    if (step->need_count > step->input_count && !(flags & SPMX_VIEWS)) {
        spmx_block_view_pattern(out, call->in[step->input_count]);
        SPMX_TRY(spmx_block_reserve_values(out, out->count));
    }
    if (flags & SPMX_UPDATES && step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(out, call->in[0]->count));
    if (flags & SPMX_UPDATES && out->values != call->in[0]->values && out->count)
        memcpy(out->values, call->in[0]->values, (size_t)out->count * spmx_dtype_size(out->dtype));
    const spmx_block *rows = step->output->home ? &step->output->home->block : out;
    call->out_stride = rows->rank ? rows->extent[rows->rank - 1] : 1;
    call->params = step->params;
    call->input_count = step->input_count;
    call->scratch->used = 0;
    call->flops = 0;
    return step->kind->run(call);
}

static void release_peer_bytes(void *payload) {
    spmx_peer_bytes_release(payload);
}

spmx_status spmx_reserve_peer_bytes(spmx_block *block, spmx_peer_bytes **payload) {
    return spmx_block_reserve_object(block, payload, sizeof **payload, release_peer_bytes);
}

static void release_schedule(void *schedule) {
    spmx_schedule_release(schedule);
}

spmx_status spmx_reserve_schedule(spmx_block *block, spmx_schedule **schedule) {
    return spmx_block_reserve_object(block, schedule, sizeof **schedule, release_schedule);
}

spmx_status spmx_step_transfer(const spmx_step *step, const spmx_block *const *in, spmx_block *out,
                               spmx_transfer *transfer) {
    if (step->kind == &spmx_all_to_all_step) {
        const spmx_peer_bytes *outbox = in[0]->values;
        *transfer = (spmx_transfer){.sends = &outbox->manifest, .from = outbox->bytes.data, .unit = 1};
        return spmx_reserve_peer_bytes(out, &transfer->inbox);
    }
    const spmx_schedule *schedule = in[0]->values;
    size_t unit = *(const size_t *)step->params;
    if (step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(out, schedule->receives.end *
                                                    (int64_t)(unit / spmx_dtype_size(out->dtype))));
    *transfer =
        (spmx_transfer){&schedule->sends, &schedule->receives, in[1]->values, out->values, unit, NULL};
    return SPMX_OK;
}

spmx_status spmx_fail_at_node(spmx_status status, const spmx_plan *plan, const spmx_node *node) {
    if (status == SPMX_OK || !node)
        return status;
    if (!plan->file)
        return spmx_fail_at(status, "%s", spmx_node_name(node));
    return spmx_fail_at(status, "%s:%s: %s", plan->file, spmx_place_text(node->line, node->site).text,
                        spmx_node_name(node));
}

typedef struct attended {
    spmx_call *call;
    spmx_task *task;
    void *context;
} attended;

static void run_and_attend(void *context, int64_t task, int thread) {
    const attended *work = context;
    work->task(work->context, task, thread);
    if (thread == 0)
        spmx_round_test(work->call->round, work->call->mesh);
}

spmx_status spmx_call_parallel(spmx_call *call, int64_t count, spmx_task_function *task, void *context) {
    SPMX_REQUIRE(call);
    SPMX_REQUIRE(task);
    if (call->round && call->round->under_way)
        spmx_parallel(call->threads, count, run_and_attend, &(attended){call, task, context});
    else
        spmx_parallel(call->threads, count, task, context);
    return SPMX_OK;
}
