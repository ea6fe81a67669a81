/* The order of a run. Exchanges go as early as they can, which puts independent ones in the same round. Each
 * round starts as soon as what it sends is ready, and the other work of its level is done while it is under
 * way. A backward pass that the caller runs comes after all the rest. */
#include "plan/passes.h"
#include "plan/step.h"

enum { FEEDS_ROUND, EXCHANGES, OVERLAPS, PHASES };

static void count_reads(const spmx_step *step) {
    for (int i = 0; i < step->need_count; i++)
        step->inputs[i]->run_reads++;
}

static bool runs_each_time(const spmx_step *step) {
    return step->output->run_reads && !step->output->constant;
}

static void count_all_reads(spmx_plan *plan) {
    for (int r = 0; r < plan->result_count; r++)
        plan->results[r]->run_reads++;
    for (int v = 0; v < plan->value_count; v++)
        plan->values[v]->run_reads += plan->values[v]->kept;
    for (int c = 0; c < plan->commit_count; c++)
        count_reads(plan->commits[c].step);
    for (int s = plan->step_count - 1; s >= 0; s--)
        if (runs_each_time(plan->steps[s]))
            count_reads(plan->steps[s]);
    for (int s = 0; s < plan->step_count; s++)
        plan->order_count += runs_each_time(plan->steps[s]);
}

/* Marks the pending sums that nothing but a commit waits for, and whose result is replicated, as the
 * gradients of replicated variables are. */
static spmx_status mark_sums_for_commits(spmx_plan *plan, bool *marked) {
    int *reads = NULL; /* by value: those of its `run_reads` that only lead to commits */
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, reads, plan->value_count));
    for (int c = 0; c < plan->commit_count; c++)
        for (int i = 0; i < plan->commits[c].step->need_count; i++)
            reads[plan->commits[c].step->inputs[i]->id]++;
    for (int s = plan->step_count - 1; s >= 0; s--) {
        const spmx_step *step = plan->steps[s];
        const spmx_value *value = step->output;
        if (!runs_each_time(step) || reads[value->id] < value->run_reads || value->layout.partial ||
            value->local || spmx_layout_axes(&value->layout))
            continue;
        if (value->original->layout.partial)
            marked[value->original->id] = true;
        else
            for (int i = 0; i < step->need_count; i++)
                reads[step->inputs[i]->id]++;
    }
    return SPMX_OK;
}

static int ready_level(const spmx_value *value) {
    const spmx_step *maker = value->maker;
    return maker && maker->level >= 0 ? maker->level + spmx_step_exchanges(maker) : 0;
}

static void need_forward(const spmx_value *value) {
    if (value->maker)
        value->maker->backward = false;
}

static void need_inputs_forward(const spmx_step *step) {
    for (int i = 0; i < step->need_count; i++)
        need_forward(step->inputs[i]);
}

static void mark_backward_pass(const spmx_plan *plan) {
    for (int s = 0; s < plan->step_count; s++)
        plan->steps[s]->backward = !plan->steps[s]->output->kept;
    for (int r = 0; r < plan->result_count - plan->nodes.gradient_count; r++)
        need_forward(plan->results[r]);
    for (int c = 0; c < plan->commit_count; c++)
        need_inputs_forward(plan->commits[c].step);
    for (int s = plan->step_count - 1; s >= 0; s--)
        if (!plan->steps[s]->backward)
            need_inputs_forward(plan->steps[s]);
}

/* For the steps of one pass, from level `first`. No marked sum is taken before `sums_level`. Returns the
 * level after the last. */
static int set_levels(spmx_plan *plan, bool backward, int first, const bool *marked, int sums_level) {
    int levels = first;
    for (int s = 0; s < plan->step_count; s++) {
        spmx_step *step = plan->steps[s];
        if (!runs_each_time(step) || step->backward != backward)
            continue;
        step->level = first;
        for (int i = 0; i < step->need_count; i++) {
            const spmx_value *input = step->inputs[i];
            step->level = (int)spmx_max(step->level, ready_level(input));
            if (marked[input->id])
                step->level = (int)spmx_max(step->level, sums_level);
        }
        levels = (int)spmx_max(levels, step->level + 1);
    }
    return levels;
}

/* The sums for commits all wait for the last of them, and so travel as one all-reduce. */
static spmx_status count_levels(spmx_plan *plan, int *forward_levels, int *levels) {
    bool *marked = NULL;
    int sums_level = 0;
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, marked, plan->value_count));
    count_all_reads(plan);
    SPMX_TRY(mark_sums_for_commits(plan, marked));
    mark_backward_pass(plan);
    *forward_levels = set_levels(plan, false, 0, marked, 0);
    for (int v = 0; v < plan->value_count; v++)
        if (marked[v])
            sums_level = (int)spmx_max(sums_level, ready_level(plan->values[v]));
    if (sums_level)
        *forward_levels = set_levels(plan, false, 0, marked, sums_level);
    *levels = set_levels(plan, true, *forward_levels, marked, 0);
    return SPMX_OK;
}

/* Sets, by the id of each step's output, its level times PHASES plus its phase; `feeds` starts as all false.
 */
static void set_slots(const spmx_plan *plan, bool *feeds, int *slots) {
    for (int s = plan->step_count - 1; s >= 0; s--) {
        const spmx_step *step = plan->steps[s];
        int id = step->output->id;
        if (step->level < 0)
            continue;
        int phase = spmx_step_exchanges(step) ? EXCHANGES : feeds[id] ? FEEDS_ROUND : OVERLAPS;
        slots[id] = step->level * PHASES + phase;
        for (int i = 0; i < step->need_count && phase != OVERLAPS; i++)
            if (step->inputs[i]->maker && step->inputs[i]->maker->level == step->level)
                feeds[step->inputs[i]->id] = true;
    }
}

static bool is_fixed(const spmx_step *step) {
    return step->kind == &spmx_exchange_step && step->inputs[0]->constant && !step->output->grows &&
           (step->inputs[1]->constant || !step->inputs[1]->grows);
}

static spmx_status add_stage(spmx_plan *plan, const int *ends) {
    spmx_stage stage = {ends[FEEDS_ROUND], ends[EXCHANGES], ends[OVERLAPS], .fixed = true};
    if (stage.first == stage.end)
        return SPMX_OK;
    for (int at = stage.first; at < stage.end; at++) {
        stage.fixed &= is_fixed(plan->order[at]);
        stage.inboxes += plan->order[at]->kind == &spmx_all_to_all_step;
    }
    SPMX_TRY(SPMX_POOL_EXTEND(&plan->pool, plan->stages, plan->stage_count));
    plan->stages[plan->stage_count++] = stage;
    return SPMX_OK;
}

spmx_status spmx_plan_order(spmx_plan *plan) {
    int forward_levels = 0, levels = 0;
    SPMX_TRY(count_levels(plan, &forward_levels, &levels));
    int slot_count = levels * PHASES, *slots = NULL, *next = NULL;
    bool *feeds = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, feeds, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, slots, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, next, slot_count + 1));
    SPMX_TRY(spmx_pool_take(&plan->pool, &plan->order, plan->order_count, sizeof(spmx_step *)));
    set_slots(plan, feeds, slots);
    for (int s = 0; s < plan->step_count; s++)
        if (plan->steps[s]->level >= 0)
            next[slots[plan->steps[s]->output->id] + 1]++;
    for (int slot = 0; slot < slot_count; slot++)
        next[slot + 1] += next[slot];
    for (int s = 0; s < plan->step_count; s++)
        if (plan->steps[s]->level >= 0)
            plan->order[next[slots[plan->steps[s]->output->id]]++] = plan->steps[s];
    for (int slot = 0; slot < slot_count; slot += PHASES) {
        SPMX_TRY(add_stage(plan, next + slot));
        if (slot < forward_levels * PHASES) {
            plan->forward_steps = next[slot + OVERLAPS];
            plan->forward_stages = plan->stage_count;
        }
    }
    return SPMX_OK;
}
