#include "runtime/node_work.h"

#include "plan/step.h"

/* The ops that expanders emit are nodes too, but have no index. */
static bool is_of_program(const spmx_plan *plan, const spmx_node *node) {
    return node && node->index >= 0 && node->index < plan->nodes.count &&
           plan->nodes.order[node->index] == node;
}

static spmx_status append(spmx_pool *pool, spmx_step_list *list, const spmx_step *step) {
    SPMX_TRY(spmx_pool_extend(pool, &list->items, list->count, sizeof(spmx_step *)));
    list->items[list->count++] = step;
    return SPMX_OK;
}

spmx_status spmx_group_by_node(spmx_plan *plan, spmx_node_work **work) {
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, *work, plan->nodes.count));
    for (int c = plan->choice_count - 1; c >= 0; c--)
        if (is_of_program(plan, plan->choices[c].node))
            (*work)[plan->choices[c].node->index].choice = &plan->choices[c];
    for (int s = 0; s < plan->step_count; s++)
        if (is_of_program(plan, plan->steps[s]->source))
            SPMX_TRY(append(&plan->pool, &(*work)[plan->steps[s]->source->index].steps, plan->steps[s]));
    for (int at = 0; at < plan->order_count; at++)
        if (spmx_step_exchanges(plan->order[at]) && is_of_program(plan, plan->order[at]->source))
            SPMX_TRY(
                append(&plan->pool, &(*work)[plan->order[at]->source->index].exchanges, plan->order[at]));
    return SPMX_OK;
}
