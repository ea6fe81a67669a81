/* Computes a plan's constants: early, when an expander needs to look at one, and otherwise when the plan is
 * finished. Each is made once, and only if it is needed and the donor (an earlier plan of the same function)
 * does not have it. */
#include "plan/build.h"
#include "plan/passes.h"
#include "plan/step.h"

/* From this size on, the ranks of a node check together that a constant fits. */
enum { CHECKED_BYTES = 64 << 20 };

/* Collective. A key may depend on this rank's sizes, so the donor's constant is used only if every rank finds
 * it. */
static spmx_status take_from_donor(spmx_plan *plan, spmx_value *value) {
    if (value->ready || !plan->donor)
        return SPMX_OK;
    const spmx_value *made = spmx_index_next(&plan->donor->constants, value->key, &(int64_t){0});
    int64_t everywhere = made != NULL;
    SPMX_TRY(spmx_reduce(plan->mesh, &everywhere, 1, SPMX_REDUCE_MIN));
    if (made && everywhere) {
        spmx_block_view(&value->block, &made->block);
        value->ready = value->donated = true;
    }
    return SPMX_OK;
}

/* The input whose memory the step's output could have, or NULL. All ranks choose the same. */
static spmx_value *input_to_reuse(const spmx_plan *plan, const spmx_step *step) {
    if (step->kind->flags & SPMX_UPDATES)
        return step->inputs[0];
    for (int i = 0; step->kind->flags & SPMX_IN_PLACE && i < step->input_count; i++) {
        spmx_value *input = step->inputs[i];
        if (input->maker && input->references == 1 && !input->local && !step->output->local &&
            !(input->maker->kind->flags & (SPMX_VIEWS | SPMX_BORROWS)) &&
            spmx_same_type(&input->type, &step->output->type) &&
            spmx_layout_equal(plan->mesh, &input->type, &input->layout, &step->output->layout))
            return input;
    }
    return NULL;
}

/* With `may_reuse_input`, a step that can work in place takes its input's memory, if it is its last user. */
static spmx_status reserve_output(spmx_plan *plan, const spmx_step *step, bool may_reuse_input) {
    spmx_value *value = step->output;
    if (step->kind->flags & SPMX_VIEWS || (value->grows && !(step->kind->flags & SPMX_UPDATES)))
        return SPMX_OK;
    if (value->home) {
        spmx_block *whole = &value->home->block;
        SPMX_TRY(spmx_block_reserve_values(whole, whole->count));
        size_t column = whole->count ? (size_t)value->home_column : 0;
        value->block.values = (char *)whole->values + column * spmx_dtype_size(whole->dtype);
        return SPMX_OK;
    }
    spmx_value *first = input_to_reuse(plan, step);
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

/* A failure names the place in the program of the step that failed. The caller adds it for the node that is
 * being expanded, so this adds it only for the steps of earlier nodes. */
static spmx_status make_early(const spmx_expansion *e, const spmx_step *step) {
    spmx_status status = make(e->plan, step, false);
    return step->source == e->source ? status : spmx_fail_at_node(status, e->plan, step->source);
}

/* Values that wait their turn. A chain of constants may be far too long for recursion. */
typedef struct value_stack {
    spmx_buffer memory;
    spmx_value **values;
    int64_t count;
} value_stack;

static spmx_status push(value_stack *stack, spmx_value *value) {
    SPMX_TRY(spmx_buffer_grow(&stack->memory, &stack->values, stack->count + 1, sizeof(spmx_value *)));
    stack->values[stack->count++] = value;
    return SPMX_OK;
}

/* Collective. Depth first: a constant is `pending` while the inputs that it pushed are made. */
static spmx_status make_stacked(spmx_expansion *e, value_stack *stack) {
    while (stack->count) {
        spmx_value *value = stack->values[stack->count - 1];
        if (value->ready) {
            stack->count--;
        } else if (value->pending) {
            value->pending = false;
            SPMX_TRY(make_early(e, value->maker));
        } else {
            SPMX_TRY(take_from_donor(e->plan, value));
            value->pending = !value->ready;
            for (int i = value->maker->need_count - 1; i >= 0 && value->pending; i--)
                SPMX_TRY(push(stack, value->maker->inputs[i]));
        }
    }
    return SPMX_OK;
}

spmx_status spmx_evaluate(spmx_expansion *e, spmx_value *constant) {
    SPMX_TRY(spmx_plan_compare_so_far(e->plan, constant));
    value_stack stack = {0};
    spmx_status status = constant->ready ? SPMX_OK : push(&stack, constant);
    if (status == SPMX_OK)
        status = make_stacked(e, &stack);
    spmx_buffer_release(&stack.memory);
    /* A plugin's expander may ignore the failure and go on, so the other ranks must hear of it now. */
    return status == SPMX_OK ? status : spmx_agree(e->plan->mesh, status);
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

/* Drops a reference to each input of `step`. An input that is freed drops those that it held in turn. */
static spmx_status drop_inputs(const spmx_step *step, value_stack *stack) {
    for (int i = 0; i < step->need_count; i++)
        SPMX_TRY(push(stack, step->inputs[i]));
    while (stack->count) {
        spmx_value *value = stack->values[--stack->count];
        if (--value->references > 0 || !value->maker)
            continue;
        discard(value);
        for (int i = 0; i < value->maker->need_count && !value->donated; i++)
            if (spmx_step_borrows(value->maker, i))
                SPMX_TRY(push(stack, value->maker->inputs[i]));
    }
    return SPMX_OK;
}

static spmx_status make_referenced(spmx_plan *plan, value_stack *stack) {
    for (int s = 0; s < plan->step_count; s++) {
        const spmx_step *step = plan->steps[s];
        if (!step->output->constant || !step->output->references || step->output->ready)
            continue;
        bool worth = true;
        if (plan->sketch)
            SPMX_TRY(is_worth_making(plan, step, &worth));
        if (worth)
            SPMX_TRY(spmx_fail_at_node(make(plan, step, true), plan, step->source));
        SPMX_TRY(drop_inputs(step, stack));
    }
    return SPMX_OK;
}

/* For the later plans of the same function, whose donor this one is. */
static spmx_status index_constants(spmx_plan *plan) {
    for (int v = 0; v < plan->value_count; v++) {
        const spmx_value *value = plan->values[v];
        if (value->ready && !spmx_index_next(&plan->constants, value->key, &(int64_t){0}))
            SPMX_TRY(spmx_index_add(&plan->constants, &plan->pool, value->key, value));
    }
    return SPMX_OK;
}

spmx_status spmx_plan_make_constants(spmx_plan *plan) {
    SPMX_TRY(count_references(plan));
    for (int v = 0; v < plan->value_count; v++)
        if (plan->values[v]->ready && !plan->values[v]->references)
            discard(plan->values[v]);
    value_stack stack = {0};
    spmx_status status = make_referenced(plan, &stack);
    spmx_buffer_release(&stack.memory);
    return status == SPMX_OK ? index_constants(plan) : status;
}

spmx_status spmx_take_result(spmx_plan *plan, int index, spmx_tensor **tensor) {
    spmx_value *value = plan->results[index];
    SPMX_TRY(spmx_tensor_outline(plan->mesh, &value->type, &value->layout, tensor));
    if (!value->maker || !value->block.storage || value->references > 1 || value->run_reads > 1 ||
        value->maker->kind->flags & (SPMX_BORROWS | SPMX_VIEWS) || value->type.dtype == SPMX_STR)
        return spmx_block_copy(&(*tensor)->block, &value->block);
    (*tensor)->block = value->block;
    value->block.storage = NULL;
    return SPMX_OK;
}
