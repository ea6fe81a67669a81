#include "plan/passes.h"
#include "plan/workspace.h"

spmx_status spmx_plan_finish(spmx_plan *plan) {
    SPMX_TRY(spmx_plan_order(plan));
    SPMX_TRY(spmx_plan_compare(plan));
    SPMX_TRY(spmx_plan_make_constants(plan));
    spmx_workspace_release(&plan->workspace);
    spmx_lifetimes lifetimes;
    SPMX_TRY(spmx_find_lifetimes(plan, &lifetimes));
    SPMX_TRY(spmx_plan_lay_out_arena(plan, &lifetimes));
    spmx_plan_set_swaps_apart(plan, &lifetimes);
    SPMX_TRY(spmx_plan_share_storage(plan, &lifetimes));
    return spmx_plan_assert_invariants(plan);
}

void spmx_plan_release(spmx_plan *plan) {
    for (int v = plan->value_count - 1; v >= 0; v--)
        spmx_block_release(&plan->values[v]->block);
    spmx_workspace_release(&plan->workspace);
    spmx_pool_release(&plan->pool);
    *plan = (spmx_plan){0};
}
