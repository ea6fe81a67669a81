/* Comparing the plans of the ranks. Ranks whose plans differ would wait for each other's messages for ever.
 */
#include "plan/passes.h"

#include <string.h>
#include <xxhash.h>

static void add_bytes(uint64_t *digest, const void *bytes, size_t size) {
    *digest = XXH3_64bits_withSeed(bytes, size, *digest);
}

#define ADD(digest, ...) add_bytes(digest, (int64_t[]){__VA_ARGS__}, sizeof(int64_t[]){__VA_ARGS__})

/* The shape of a local value is the rank's own, and so is left out. */
static void add_value(const spmx_plan *plan, spmx_digest *digest, const spmx_value *value) {
    ADD(&digest->structure, value->id, value->origin, value->type.dtype, value->local, value->grows,
        value->constant, value->kept, value->pattern ? value->pattern->id : -1,
        value->home ? value->home->id : -1);
    if (value->local)
        return;
    ADD(&digest->structure, (int64_t)spmx_layout_hash(plan->mesh, &value->type, &value->layout));
    add_bytes(&digest->details, &value->entries, sizeof value->entries);
}

static void add_step(const spmx_plan *plan, spmx_digest *digest, const spmx_step *step) {
    add_bytes(&digest->structure, step->kind->name, strlen(step->kind->name));
    ADD(&digest->structure, step->kind->flags, step->input_count,
        step->node ? (int64_t)spmx_node_hash(step->node) : 0);
    for (int i = 0; i < step->need_count; i++)
        if (step->inputs[i]->maker)
            ADD(&digest->structure, step->inputs[i]->id);
        else
            add_value(plan, digest, step->inputs[i]);
    add_value(plan, digest, step->output);
    if (step->kind->flags & SPMX_SHARED)
        add_bytes(&digest->details, step->params, step->params_size);
}

static void add_new_steps(spmx_plan *plan) {
    for (; plan->digest.step_count < plan->step_count; plan->digest.step_count++)
        add_step(plan, &plan->digest, plan->steps[plan->digest.step_count]);
}

static spmx_status compare(spmx_plan *plan) {
    const spmx_digest *own = &plan->digest;
    int64_t most[] = {(int64_t)own->structure, (int64_t)~own->structure, (int64_t)own->details,
                      (int64_t)~own->details};
    SPMX_TRY(spmx_reduce(plan->mesh, most, 4, SPMX_REDUCE_MAX));
    /* Once agreed on, a failure also stops every later collective, even if an expander ignores it. */
    if (most[0] != ~most[1])
        return spmx_agree(plan->mesh,
                          spmx_fail(SPMX_INVALID, "the plan differs between ranks; type rules and "
                                                  "expanders must act alike on all"));
    SPMX_ASSERT(most[2] == ~most[3]);
    return SPMX_OK;
}

spmx_status spmx_plan_compare_so_far(spmx_plan *plan, const spmx_value *wanted) {
    if (plan->mesh->size == 1)
        return SPMX_OK;
    add_new_steps(plan);
    add_value(plan, &plan->digest, wanted);
    return compare(plan);
}

spmx_status spmx_plan_compare(spmx_plan *plan) {
    if (plan->mesh->size == 1)
        return SPMX_OK;
    uint64_t *structure = &plan->digest.structure;
    add_new_steps(plan);
    ADD(structure, plan->result_count, plan->commit_count, plan->order_count, plan->stage_count);
    for (int v = 0; v < plan->value_count; v++)
        add_value(plan, &plan->digest, plan->values[v]);
    for (int r = 0; r < plan->result_count; r++)
        ADD(structure, plan->results[r]->id);
    for (int c = 0; c < plan->commit_count; c++)
        add_step(plan, &plan->digest, plan->commits[c].step);
    for (int at = 0; at < plan->order_count; at++)
        ADD(structure, plan->order[at]->output->id);
    for (int s = 0; s < plan->stage_count; s++)
        ADD(structure, plan->stages[s].first, plan->stages[s].end, plan->stages[s].finish,
            plan->stages[s].fixed);
    return compare(plan);
}
