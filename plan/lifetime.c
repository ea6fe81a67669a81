#include "plan/lifetime.h"

#include "plan/step.h"

#include <limits.h>

static void read_at(spmx_lifetime *span, int time) {
    span->last = (int)spmx_max(span->last, time);
}

/* The backward pass may run more than once, so it leaves what it reads of the forward pass as it is. */
static void save_for_backward(spmx_value *value, spmx_lifetime *lifetimes) {
    value->saved = !value->maker || !value->maker->backward;
    if (value->saved)
        read_at(&lifetimes[value->id], INT_MAX);
}

static void find_last_reads(const spmx_plan *plan, spmx_lifetime *lifetimes) {
    for (int r = 0; r < plan->result_count; r++)
        read_at(&lifetimes[plan->results[r]->id], INT_MAX);
    for (int r = plan->result_count - plan->nodes.gradient_count; r < plan->result_count; r++)
        save_for_backward(plan->results[r], lifetimes);
    for (int v = 0; v < plan->value_count; v++)
        if (plan->values[v]->kept)
            read_at(&lifetimes[v], INT_MAX);
    for (int c = 0; c < plan->commit_count; c++)
        for (int i = 0; i < plan->commits[c].step->need_count; i++)
            read_at(&lifetimes[plan->commits[c].step->inputs[i]->id], INT_MAX);
    for (int at = plan->order_count - 1, stage = plan->stage_count - 1; at >= 0; at--) {
        const spmx_step *step = plan->order[at];
        while (stage > 0 && plan->stages[stage].first > at)
            stage--;
        for (int i = 0; i < step->need_count; i++) {
            spmx_lifetime *input = &lifetimes[step->inputs[i]->id];
            read_at(input, spmx_step_exchanges(step) ? 2 * plan->stages[stage].finish - 1 : 2 * at);
            if (step->backward || (step->output->saved && spmx_step_borrows(step, i)))
                save_for_backward(step->inputs[i], lifetimes);
            if (spmx_step_borrows(step, i)) {
                input->lent_until = (int)spmx_max(input->lent_until, lifetimes[step->output->id].last);
                read_at(input, input->lent_until);
            }
        }
    }
}

spmx_status spmx_find_lifetimes(spmx_plan *plan, spmx_lifetimes *lifetimes) {
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, lifetimes->of, plan->value_count));
    SPMX_TRY(spmx_pool_take(&plan->pool, &lifetimes->dying, plan->order_count, sizeof(spmx_value *)));
    find_last_reads(plan, lifetimes->of);
    for (int at = 0; at < plan->order_count; at++) {
        spmx_value *value = plan->order[at]->output;
        spmx_lifetime *span = &lifetimes->of[value->id];
        SPMX_ASSERT(span->last > 2 * at);
        if (span->last < INT_MAX) {
            span->next_dying = lifetimes->dying[span->last / 2];
            lifetimes->dying[span->last / 2] = value;
        }
    }
    return SPMX_OK;
}

bool spmx_may_overwrite(const spmx_lifetimes *lifetimes, const spmx_step *step, int at, int i) {
    const spmx_value *input = step->inputs[i];
    const spmx_lifetime *span = &lifetimes->of[input->id];
    unsigned flags = step->kind->flags;
    if (span->last != 2 * at || span->lent_until >= 2 * at ||
        spmx_dtype_size(input->type.dtype) != spmx_dtype_size(step->output->type.dtype))
        return false;
    /* An input that borrows may point elsewhere, and only an update copies it from there. */
    if (flags & SPMX_IN_PLACE && input->maker->kind->flags & SPMX_BORROWS)
        return false;
    if (!(flags & SPMX_UPDATES))
        return flags & SPMX_IN_PLACE;
    for (int other = 1; other < step->input_count; other++)
        if (step->inputs[other] == input)
            return false;
    return i == 0;
}
