/* Computes a plan's constants: early, when an expander needs to look at one, and otherwise when the plan is
 * finished. Each is made once, and only if it is needed and the donor (an earlier plan of the same function)
 * does not have it. */
#include "plan/build.h"
#include "plan/passes.h"
#include "plan/step.h"

/* From this size on, the ranks of a node check together that a constant fits. */
enum { CHECKED_BYTES = 64 << 20 };

static const spmx_value *find_made(const spmx_plan *donor, uint64_t key) {
    for (int v = 0; v < donor->value_count; v++)
        if (donor->values[v]->ready && donor->values[v]->key == key)
            return donor->values[v];
    return NULL;
}

/* Collective. A key may depend on this rank's sizes, so the donor's constant is used only if every rank finds
 * it. */
static spmx_status take_from_donor(spmx_plan *plan, spmx_value *value) {
    if (value->ready || !plan->donor)
        return SPMX_OK;
    const spmx_value *made = find_made(plan->donor, value->key);
    int64_t everywhere = made != NULL;
    SPMX_TRY(spmx_reduce(plan->mesh, &everywhere, 1, SPMX_REDUCE_MIN));
    if (made && everywhere) {
        spmx_block_view(&value->block, &made->block);
        value->ready = value->donated = true;
    }
    return SPMX_OK;
}

/* With `may_reuse_input`, a step that updates its first input takes that input's memory, if it is its last
 * user. */
static spmx_status reserve_output(spmx_plan *plan, const spmx_step *step, bool may_reuse_input) {
    spmx_value *value = step->output;
    if (value->grows || step->kind->flags & SPMX_VIEWS)
        return SPMX_OK;
    if (value->home) {
        spmx_block *whole = &value->home->block;
        SPMX_TRY(spmx_block_reserve_values(whole, whole->count));
        size_t column = whole->count ? (size_t)value->home_column : 0;
        value->block.values = (char *)whole->values + column * spmx_dtype_size(whole->dtype);
        return SPMX_OK;
    }
    spmx_value *first = step->kind->flags & SPMX_UPDATES ? step->inputs[0] : NULL;
    if (!value->local && spmx_type_dense_bytes(&value->type) >= CHECKED_BYTES && !first)
        SPMX_TRY(spmx_check_memory(plan->mesh,
                                   (double)value->block.count * (double)spmx_dtype_size(value->type.dtype)));
    if (!first || !may_reuse_input || first->references > 1 || !first->block.storage ||
        first->maker->kind->flags & SPMX_BORROWS || value->type.dtype == SPMX_STR)
        return spmx_block_reserve_values(&value->block, value->block.count);
    value->block.values = first->block.values;
    value->block.storage = first->block.storage;
    first->block.storage = NULL;
    return SPMX_OK;
}

static spmx_status make(spmx_plan *plan, const spmx_step *step, bool may_reuse_input) {
    const spmx_block **in = NULL;
    spmx_scratch scratch = {0};
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_allocate(&in, step->need_count, sizeof(spmx_block *)));
    for (int i = 0; i < step->need_count; i++)
        in[i] = &step->inputs[i]->block;
    SPMX_TRY_DONE(reserve_output(plan, step, may_reuse_input));
    if (spmx_step_exchanges(step)) {
        spmx_transfer transfer;
        SPMX_TRY_DONE(spmx_step_transfer(step, in, &step->output->block, &transfer));
        status = spmx_exchange(plan->mesh, &transfer, 1);
    } else {
        status = spmx_step_run(&(spmx_call){.in = in,
                                            .out = &step->output->block,
                                            .step = step,
                                            .kernels = plan->kernels,
                                            .mesh = plan->mesh,
                                            .scratch = &scratch,
                                            .workspace = &plan->workspace,
                                            .threads = plan->threads});
    }
    step->output->ready = status == SPMX_OK;
done:
    spmx_free((void *)in);
    spmx_scratch_release(&scratch);
    return status;
}

spmx_status spmx_plan_make(spmx_plan *plan, const spmx_step *step) {
    return make(plan, step, false);
}

/* Collective. A plan that is only explained (a sketch) makes the small constants, and those whose size is
 * known only once they are made. */
static spmx_status is_worth_making(spmx_plan *plan, const spmx_step *step, bool *worth) {
    const spmx_value *value = step->output;
    double bytes = value->grows ? 0 : (double)value->block.count * (double)spmx_dtype_size(value->type.dtype);
    int64_t all = bytes < CHECKED_BYTES ? (int64_t)bytes : CHECKED_BYTES;
    SPMX_TRY(spmx_reduce(plan->mesh, &all, 1, SPMX_REDUCE_SUM));
    *worth = all < CHECKED_BYTES;
    for (int i = 0; i < step->need_count; i++)
        *worth &= step->inputs[i]->ready;
    return SPMX_OK;
}

/* Collective. Marks as `pending` the constant and all that it depends on and that is not ready. `*first` is
 * the earliest step that makes one of them. */
static spmx_status mark_pending(spmx_plan *plan, spmx_value *constant, int *first) {
    constant->pending = true;
    *first = plan->step_count;
    for (int unvisited = 1; unvisited > 0 && *first > 0;) {
        const spmx_step *step = plan->steps[--*first];
        if (!step->output->constant || !step->output->pending)
            continue;
        unvisited--;
        SPMX_TRY(take_from_donor(plan, step->output));
        for (int i = 0; i < step->need_count && !step->output->ready; i++) {
            spmx_value *input = step->inputs[i];
            if (!input->ready && !input->pending) {
                input->pending = true;
                unvisited++;
            }
        }
    }
    return SPMX_OK;
}

/* A failure names the place in the program of the step that failed. The caller adds it for the node that is
 * being expanded, so this adds it only for the steps of earlier nodes. */
static spmx_status make_early(const spmx_expansion *e, const spmx_step *step) {
    spmx_status status = make(e->plan, step, false);
    return step->source == e->source ? status : spmx_fail_at_node(status, e->plan, step->source);
}

spmx_status spmx_evaluate(spmx_expansion *e, spmx_value *constant) {
    spmx_plan *plan = e->plan;
    if (constant->ready)
        return SPMX_OK;
    int first = 0;
    SPMX_TRY(mark_pending(plan, constant, &first));
    for (int s = first; s < plan->step_count; s++) {
        const spmx_step *step = plan->steps[s];
        if (step->output->pending && !step->output->ready)
            SPMX_TRY(make_early(e, step));
        step->output->pending = false;
    }
    return SPMX_OK;
}

/* Collective. A constant has one reference if runs read it, one for each constant that has yet to be made
 * from it, and one for each that points into its memory. */
static spmx_status count_references(spmx_plan *plan) {
    for (int v = 0; v < plan->value_count; v++)
        plan->values[v]->references = plan->values[v]->run_reads > 0;
    for (int s = plan->step_count - 1; s >= 0; s--) {
        const spmx_step *step = plan->steps[s];
        spmx_value *value = step->output;
        if (!value->constant || !value->references)
            continue;
        SPMX_TRY(take_from_donor(plan, value));
        for (int i = 0; i < step->need_count && !value->donated; i++)
            step->inputs[i]->references += !value->ready + spmx_step_borrows(step, i);
    }
    return SPMX_OK;
}

static void discard(spmx_value *value) {
    if (value->maker) {
        spmx_block_release(&value->block);
        value->ready = false;
    }
}

static void drop_reference(spmx_value *value) {
    if (--value->references > 0 || !value->maker)
        return;
    discard(value);
    for (int i = 0; i < value->maker->need_count && !value->donated; i++)
        if (spmx_step_borrows(value->maker, i))
            drop_reference(value->maker->inputs[i]);
}

spmx_status spmx_plan_make_constants(spmx_plan *plan) {
    SPMX_TRY(count_references(plan));
    for (int v = 0; v < plan->value_count; v++)
        if (plan->values[v]->ready && !plan->values[v]->references)
            discard(plan->values[v]);
    for (int s = 0; s < plan->step_count; s++) {
        const spmx_step *step = plan->steps[s];
        if (!step->output->constant || !step->output->references || step->output->ready)
            continue;
        bool worth = true;
        if (plan->sketch)
            SPMX_TRY(is_worth_making(plan, step, &worth));
        if (worth)
            SPMX_TRY(spmx_fail_at_node(make(plan, step, true), plan, step->source));
        for (int i = 0; i < step->need_count; i++)
            drop_reference(step->inputs[i]);
    }
    return SPMX_OK;
}
