/* Making constants: only those that are needed, once, and not at all if the donor has them. */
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

/* Keys may cover one rank's sizes only, so a constant is taken over only if every rank finds it. */
static spmx_status take_from_donor(spmx_plan *plan, spmx_value *value) {
    const spmx_value *made = find_made(plan->donor, value->key);
    int64_t everywhere = made != NULL;
    SPMX_TRY(spmx_reduce(plan->mesh, &everywhere, 1, SPMX_REDUCE_MIN));
    if (made && everywhere) {
        spmx_block_view(&value->block, &made->block);
        value->ready = value->donated = true;
    }
    return SPMX_OK;
}

static spmx_status reserve_output(spmx_plan *plan, const spmx_step *step, bool may_take_over) {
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
    if (!first || !may_take_over || first->holds > 1 || !first->block.storage ||
        first->maker->kind->flags & SPMX_BORROWS || value->type.dtype == SPMX_STR)
        return spmx_block_reserve_values(&value->block, value->block.count);
    value->block.values = first->block.values;
    value->block.storage = first->block.storage;
    first->block.storage = NULL;
    return SPMX_OK;
}

static spmx_status make(spmx_plan *plan, const spmx_step *step, bool may_take_over) {
    const spmx_block **in = NULL;
    spmx_scratch scratch = {0};
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_allocate(&in, step->need_count, sizeof(spmx_block *)));
    for (int i = 0; i < step->need_count; i++)
        in[i] = &step->inputs[i]->block;
    SPMX_TRY_DONE(reserve_output(plan, step, may_take_over));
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

/* Collective. A sketch makes what it cannot tell the size of otherwise, and what is cheap. */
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

/* Goes back from the constants that are held, down to step `*first`, holding what is needed to make them or
 * to keep them valid. With `to_keep`, it goes back through those that are ready too. */
static spmx_status hold_sources(spmx_plan *plan, bool to_keep, int missing, int *first) {
    for (*first = plan->step_count; *first > 0 && (to_keep || missing > 0);) {
        const spmx_step *step = plan->steps[--*first];
        spmx_value *value = step->output;
        if (!value->constant || !value->holds)
            continue;
        missing -= !value->ready;
        if (!value->ready && plan->donor)
            SPMX_TRY(take_from_donor(plan, value));
        for (int i = 0; i < step->need_count && !value->donated; i++) {
            spmx_value *input = step->inputs[i];
            if (to_keep)
                input->holds += !value->ready + spmx_step_borrows(step, i);
            else if (!value->ready && !input->ready && !input->holds++)
                missing++;
        }
    }
    return SPMX_OK;
}

/* The caller puts the place of the node that it is expanding before a failure, but the fault may be
 * another's. */
static spmx_status make_early(const spmx_expansion *e, const spmx_step *step) {
    spmx_status status = make(e->plan, step, false);
    return step->source == e->source ? status : spmx_fail_at_node(status, e->plan, step->source);
}

spmx_status spmx_evaluate(spmx_expansion *e, spmx_value *constant) {
    spmx_plan *plan = e->plan;
    if (constant->ready)
        return SPMX_OK;
    int first = 0;
    constant->holds = 1;
    SPMX_TRY(hold_sources(plan, false, 1, &first));
    for (int s = first; s < plan->step_count; s++) {
        const spmx_step *step = plan->steps[s];
        if (step->output->holds && !step->output->ready)
            SPMX_TRY(make_early(e, step));
        step->output->holds = 0;
    }
    return SPMX_OK;
}

static void discard(spmx_value *value) {
    if (value->maker) {
        spmx_block_release(&value->block);
        value->ready = false;
    }
}

static void let_go(spmx_value *value) {
    if (--value->holds > 0 || !value->maker)
        return;
    discard(value);
    for (int i = 0; i < value->maker->need_count && !value->donated; i++)
        if (spmx_step_borrows(value->maker, i))
            let_go(value->maker->inputs[i]);
}

spmx_status spmx_plan_make_constants(spmx_plan *plan) {
    int first = 0;
    SPMX_TRY(hold_sources(plan, true, 0, &first));
    for (int v = 0; v < plan->value_count; v++)
        if (plan->values[v]->ready && !plan->values[v]->holds)
            discard(plan->values[v]);
    for (int s = first; s < plan->step_count; s++) {
        const spmx_step *step = plan->steps[s];
        if (!step->output->constant || !step->output->holds || step->output->ready)
            continue;
        bool worth = true;
        if (plan->sketch)
            SPMX_TRY(is_worth_making(plan, step, &worth));
        if (worth)
            SPMX_TRY(spmx_fail_at_node(make(plan, step, true), plan, step->source));
        for (int i = 0; i < step->need_count; i++)
            let_go(step->inputs[i]);
    }
    return SPMX_OK;
}
