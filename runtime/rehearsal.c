#include "runtime/rehearsal.h"

#include "plan/step.h"
#include "runtime/loading.h"

#include <math.h>

/* Shares of the node's memory: for the whole rehearsal, and for one dense tensor that traffic depends on. */
static const double rehearsal_share = 0.5, dense_share = 0.25;
/* Larger dense tensors are not made merely to learn the size of a buffer. */
enum { MOST_DENSE_BYTES_FOR_A_SIZE = 256 << 20 };

typedef enum purpose { UNNEEDED, FOR_MEMORY, FOR_TRAFFIC } purpose;

typedef struct rehearsing {
    spmx_function *function;
    spmx_plan *plan;
    spmx_memory_counter *counter;
    spmx_rehearsal *learned;
    int64_t
        *largest; /* by value: the bytes, on all ranks, of the largest dense tensor that making it takes */
    purpose *purposes; /* by value */
    bool *sent;        /* by value: a buffer whose size follows from the schedule that sends it */
} rehearsing;

bool spmx_size_depends_on_data(const spmx_value *value) {
    return value->grows || value->type.dtype == SPMX_STR;
}

static int64_t element_bytes(const spmx_value *value, int64_t count) {
    return count * (int64_t)spmx_dtype_size(value->type.dtype);
}

static bool exchanges_rows(const spmx_step *step) {
    return spmx_step_exchanges(step) && step->kind != &spmx_all_to_all_step;
}

/* Collective. An input with no source counts as too large. */
static spmx_status find_largest(rehearsing *r) {
    const spmx_plan *plan = r->plan;
    double too_large = (double)spmx_memory_limit();
    for (int v = 0; v < plan->value_count; v++) {
        const spmx_value *value = plan->values[v];
        double bytes = (double)value->block.count * (double)element_bytes(value, 1);
        r->largest[v] = value->ready ? 0 : (int64_t)fmin(bytes, too_large);
    }
    for (int s = 0; s < r->function->graph->statement_count; s++) {
        const spmx_slot *slot = &r->function->slots[s];
        if (plan->declared[s] && plan->declared[s]->origin == SPMX_OF_ARGUMENT && !slot->source &&
            !slot->tensor)
            r->largest[plan->declared[s]->id] = (int64_t)too_large;
    }
    SPMX_TRY(spmx_reduce(plan->mesh, r->largest, plan->value_count, SPMX_REDUCE_SUM));
    for (int s = 0; s < plan->step_count; s++) {
        const spmx_step *step = plan->steps[s];
        int64_t *largest = &r->largest[step->output->id];
        for (int i = 0; i < step->need_count && !step->output->ready; i++)
            *largest = spmx_max(*largest, r->largest[step->inputs[i]->id]);
    }
    return SPMX_OK;
}

static void need(rehearsing *r, const spmx_value *value, purpose why) {
    if (!value->ready && why > r->purposes[value->id])
        r->purposes[value->id] = why;
}

/* Whether the size of a value is known only once it has been made. See `work_out_size` for the others. */
static bool must_be_measured(const rehearsing *r, const spmx_value *value) {
    const spmx_step *step = value->maker;
    if (!spmx_size_depends_on_data(value) || value->constant || !value->run_reads)
        return false;
    if (!step || value->type.dtype == SPMX_STR)
        return true;
    if (step->need_count > step->input_count || (step->kind->flags & SPMX_VIEWS && !value->type.sparse))
        return false;
    return !(step->kind->flags & SPMX_UPDATES) && !exchanges_rows(step) && !r->sent[value->id];
}

/* Collective: the ranks must agree on the limit, though their nodes may differ. */
static spmx_status find_purposes(rehearsing *r) {
    const spmx_plan *plan = r->plan;
    int64_t most = (int64_t)(dense_share * (double)spmx_memory_limit());
    SPMX_TRY(spmx_reduce(plan->mesh, &most, 1, SPMX_REDUCE_MIN));
    for (int at = 0; at < plan->order_count; at++) {
        const spmx_step *step = plan->order[at];
        if (spmx_step_exchanges(step) && r->largest[step->inputs[0]->id] < most)
            need(r, step->inputs[0], FOR_TRAFFIC);
        if (exchanges_rows(step))
            r->sent[step->inputs[1]->id] = step->inputs[1]->local;
    }
    for (int v = 0; v < plan->value_count; v++)
        if (must_be_measured(r, plan->values[v]) &&
            r->largest[v] < spmx_min(most, MOST_DENSE_BYTES_FOR_A_SIZE))
            need(r, plan->values[v], FOR_MEMORY);
    for (int s = plan->step_count - 1; s >= 0; s--)
        for (int i = 0; i < plan->steps[s]->need_count; i++)
            need(r, plan->steps[s]->inputs[i], r->purposes[plan->steps[s]->output->id]);
    return SPMX_OK;
}

/* Capacity that is never written to takes no memory, so this counts what is used. */
static int64_t used_bytes(const spmx_value *value) {
    const spmx_block *block = &value->block;
    int64_t pattern = value->pattern == value ? block->count + block->rows * block->rank : 0;
    return spmx_min(element_bytes(value, block->count) + pattern * (int64_t)sizeof(int64_t),
                    spmx_block_bytes(block));
}

static void measure(rehearsing *r, const spmx_value *value, int64_t added) {
    spmx_rehearsed *learned = &r->learned->values[value->id];
    learned->sized = spmx_size_depends_on_data(value);
    if (value->type.dtype == SPMX_OPAQUE || value->type.dtype == SPMX_STR)
        learned->added_bytes =
            spmx_max(added - (value->grows ? 0 : element_bytes(value, value->block.count)), 0);
    else if (value->grows)
        learned->bytes = used_bytes(value);
}

static spmx_status make_or_load(rehearsing *r, spmx_value *value, int statement) {
    if (!value->maker)
        return spmx_load_late(r->function, statement, value, &value->block);
    if (value->storage_of && value->storage_of != value)
        SPMX_TRY(spmx_block_share_storage(&value->block, &value->storage_of->block));
    return spmx_fail_at_node(spmx_plan_make(r->plan, value->maker), r->plan, value->maker->source);
}

/* A stateful step may have effects that only traffic is worth. */
static bool can_make(const rehearsing *r, const spmx_value *value) {
    const spmx_step *step = value->maker;
    for (int i = 0; step && i < step->need_count; i++)
        if (!step->inputs[i]->ready)
            return false;
    return r->purposes[value->id] >= (step && step->kind->flags & SPMX_STATEFUL ? FOR_TRAFFIC : FOR_MEMORY);
}

/* Collective. `statement` declares a value that no step makes. A failure leaves the value not `ready`, and is
 * an error only if it is not for want of memory and hides the traffic. */
static spmx_status try_to_make(rehearsing *r, spmx_value *value, int statement) {
    if (!can_make(r, value))
        return SPMX_OK;
    int64_t before = r->counter->peak = r->counter->held;
    r->counter->limit = (int64_t)(rehearsal_share * (double)spmx_memory_limit());
    spmx_status status = make_or_load(r, value, statement);
    r->counter->limit = 0;
    status = spmx_conclude(r->plan->mesh, status);
    value->ready = status == SPMX_OK;
    if (!value->ready)
        return status != SPMX_NO_MEMORY && r->purposes[value->id] == FOR_TRAFFIC ? status : SPMX_OK;
    if (value->maker && !value->constant)
        r->learned->scratch_bytes = spmx_max(r->learned->scratch_bytes, r->counter->peak - r->counter->held);
    measure(r, value, r->counter->held - before);
    return SPMX_OK;
}

static void note_size(rehearsing *r, const spmx_value *value, int64_t bytes) {
    spmx_rehearsed *learned = &r->learned->values[value->id];
    if (value->grows && !value->ready && value->type.dtype != SPMX_STR) {
        learned->sized = true;
        learned->bytes = spmx_max(learned->bytes, bytes);
    }
}

/* Sizes that follow from those of other values, so that the step need not run. */
static void work_out_size(rehearsing *r, const spmx_step *step) {
    const spmx_value *value = step->output;
    if (step->kind->flags & SPMX_VIEWS) {
        note_size(r, value, 0);
    } else if (step->need_count > step->input_count) {
        if (value->pattern->ready)
            note_size(r, value, element_bytes(value, value->pattern->block.count));
    } else if (exchanges_rows(step) && step->inputs[0]->ready) {
        const spmx_schedule *schedule = step->inputs[0]->block.values;
        int64_t unit = (int64_t) * (const size_t *)step->params;
        note_size(r, value, schedule->receives.end * unit);
        if (r->sent[step->inputs[1]->id])
            note_size(r, step->inputs[1], schedule->sends.end * unit);
    } else if (step->kind->flags & SPMX_UPDATES && r->learned->values[step->inputs[0]->id].sized) {
        note_size(r, value, r->learned->values[step->inputs[0]->id].bytes);
    }
}

/* A later step may reuse the object that holds the manifest, so this copies it. */
static spmx_status note_sends(rehearsing *r, const spmx_step *step) {
    const void *object = step->inputs[0]->block.values;
    const spmx_manifest *sends = exchanges_rows(step) ? &((const spmx_schedule *)object)->sends
                                                      : &((const spmx_peer_bytes *)object)->manifest;
    spmx_manifest *copy = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&r->function->pool, copy, 1));
    SPMX_TRY(SPMX_POOL_NEW(&r->function->pool, copy->parcels, sends->count));
    for (; copy->count < sends->count; copy->count++)
        copy->parcels[copy->count] = sends->parcels[copy->count];
    copy->end = sends->end;
    r->learned->values[step->output->id].sends = copy;
    return SPMX_OK;
}

/* Collective. The steps of a run go in its order, so that they can share storage as they do in it. */
static spmx_status run_needed_steps(rehearsing *r) {
    const spmx_plan *plan = r->plan;
    for (int s = 0; s < r->function->graph->statement_count; s++)
        if (plan->declared[s] && !plan->declared[s]->maker)
            SPMX_TRY(try_to_make(r, plan->declared[s], s));
    for (int s = 0; s < plan->step_count; s++)
        if (plan->steps[s]->output->constant)
            SPMX_TRY(try_to_make(r, plan->steps[s]->output, -1));
    for (int at = 0; at < plan->order_count; at++) {
        const spmx_step *step = plan->order[at];
        SPMX_TRY(try_to_make(r, step->output, -1));
        work_out_size(r, step);
        if (spmx_step_exchanges(step) && step->inputs[0]->ready)
            SPMX_TRY(note_sends(r, step));
    }
    return SPMX_OK;
}

spmx_status spmx_rehearse(spmx_function *function, spmx_memory_counter *counter, spmx_rehearsal *rehearsal) {
    rehearsing r = {function, &function->plan, counter, .learned = rehearsal};
    *rehearsal = (spmx_rehearsal){0};
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, rehearsal->values, r.plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, r.largest, r.plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, r.purposes, r.plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, r.sent, r.plan->value_count));
    SPMX_TRY(find_largest(&r));
    SPMX_TRY(find_purposes(&r));
    return run_needed_steps(&r);
}
