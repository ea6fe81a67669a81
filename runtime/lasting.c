#include "runtime/lasting.h"

#include "plan/step.h"

static int lasting_count(const spmx_instance *instance) {
    return instance->function->port_counts[SPMX_RESULT] + instance->function->options.gradient_count;
}

static const spmx_value *value_of(const spmx_instance *instance, int index) {
    const spmx_plan *plan = instance->frame->plan;
    bool is_gradient = index >= instance->function->port_counts[SPMX_RESULT];
    return plan->results[is_gradient ? plan->result_count - lasting_count(instance) + index : index];
}

static int64_t bytes_of(const spmx_value *value) {
    return value->block.count * (int64_t)spmx_dtype_size(value->type.dtype);
}

/* The value of the arena whose memory a dense result is, or NULL. The caller may write to its result, so one
 * that the backward pass reads has none. */
static const spmx_value *holder_of(const spmx_value *result) {
    const spmx_value *holder = result;
    while (holder->maker && holder->maker->kind == &spmx_view_step)
        holder = holder->maker->inputs[0];
    bool fits = holder->arena_offset >= 0 && !holder->home && bytes_of(holder) == bytes_of(result);
    return fits && !holder->saved && !result->type.sparse && result->type.dtype != SPMX_STR ? holder : NULL;
}

/* Gives, by value, 1 + the index of the result in whose memory it is made, or 0. Those are the holder, and
 * what its step overwrites or finds in place, and so on back. */
static spmx_status find_claims(const spmx_instance *instance, int **found) {
    const spmx_plan *plan = instance->frame->plan;
    int *claims = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&instance->frame->pool, claims, plan->value_count));
    for (int r = lasting_count(instance) - 1; r >= 0; r--) {
        const spmx_value *holder = holder_of(value_of(instance, r));
        if (holder)
            claims[holder->id] = r + 1;
    }
    for (int at = plan->order_count - 1; at >= 0; at--) {
        const spmx_step *step = plan->order[at];
        int claim = claims[step->output->id];
        const spmx_value *holder = claim ? holder_of(value_of(instance, claim - 1)) : NULL;
        for (int i = 0; holder && i < step->input_count; i++) {
            int64_t offset = step->inputs[i]->arena_offset - holder->arena_offset;
            if (offset >= 0 && offset < bytes_of(holder))
                claims[step->inputs[i]->id] = claim;
        }
    }
    *found = claims;
    return SPMX_OK;
}

static bool is_free_for(const spmx_tensor *tensor, const spmx_value *value) {
    return tensor && tensor->references == 1 && spmx_same_type(&tensor->type, &value->type) &&
           spmx_layout_equal(tensor->mesh, &value->type, &tensor->layout, &value->layout);
}

/* Makes `latest` a tensor for the value that nobody else holds, or NULL after a failure. */
static spmx_status renew(spmx_mesh *mesh, spmx_lasting *lasting, const spmx_value *value) {
    if (is_free_for(lasting->latest, value))
        return SPMX_OK;
    *lasting = (spmx_lasting){.latest = lasting->earlier, .earlier = lasting->latest};
    if (is_free_for(lasting->latest, value))
        return SPMX_OK;
    spmx_tensor_release(lasting->latest);
    SPMX_TRY(spmx_tensor_outline(mesh, &value->type, &value->layout, &lasting->latest));
    spmx_block *block = &lasting->latest->block;
    spmx_status status = block->sparse ? SPMX_OK : spmx_block_reserve_values(block, block->count);
    if (status != SPMX_OK) {
        spmx_tensor_release(lasting->latest);
        lasting->latest = NULL;
    }
    return status;
}

void spmx_lasting_prepare(spmx_instance *instance, int first, int end) {
    const spmx_plan *plan = instance->frame->plan;
    int **claims = &instance->variant->claims;
    for (int r = first; r < end; r++)
        if (value_of(instance, r)->origin != SPMX_OF_VARIABLE)
            renew(instance->function->context->mesh, &instance->lasting[r], value_of(instance, r));
    if (first == end || (!*claims && find_claims(instance, claims) != SPMX_OK))
        return;
    for (int v = 0; v < plan->value_count; v++) {
        int r = (*claims)[v] - 1;
        if (r < first || r >= end)
            continue;
        const spmx_tensor *tensor = instance->lasting[r].latest;
        int64_t offset = plan->values[v]->arena_offset - holder_of(value_of(instance, r))->arena_offset;
        spmx_frame_point(instance->frame, plan->values[v],
                         tensor ? (char *)tensor->block.values + offset : NULL);
    }
}

static spmx_status finish(spmx_instance *instance, spmx_lasting *lasting, const spmx_value *value) {
    if (!lasting->latest)
        SPMX_TRY(renew(instance->function->context->mesh, lasting, value));
    spmx_block *to = &lasting->latest->block, *made = &instance->frame->blocks[value->id];
    if (to->sparse && to->dtype != SPMX_STR && made->storage && !value->saved)
        return spmx_block_take(to, made);
    const spmx_block *from = spmx_frame_block(instance->frame, value);
    return !to->sparse && to->values == from->values ? SPMX_OK : spmx_block_copy(to, from);
}

spmx_status spmx_lasting_finish(spmx_instance *instance, int first, int end) {
    for (int r = first; r < end; r++)
        if (value_of(instance, r)->origin != SPMX_OF_VARIABLE)
            SPMX_TRY(finish(instance, &instance->lasting[r], value_of(instance, r)));
    return SPMX_OK;
}

void spmx_lasting_release(spmx_instance *instance) {
    for (int r = 0; instance->lasting && r < lasting_count(instance); r++) {
        spmx_tensor_release(instance->lasting[r].latest);
        spmx_tensor_release(instance->lasting[r].earlier);
        instance->lasting[r] = (spmx_lasting){0};
    }
}
