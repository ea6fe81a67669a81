/* Converts a tensor between orders outside any run, by a small plan in which it is a constant. */
#include "expanders/gather/reorder.h"
#include "runtime/reordering.h"

#include <string.h>

static spmx_status make(spmx_plan *plan, const spmx_tensor *tensor, const spmx_ordering *ordering,
                        const spmx_layout *layout) {
    spmx_node *node = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, node, 1));
    *node = (spmx_node){SPMX_NODE_LAYOUT, .type = tensor->type, .alias = "reordering"};
    spmx_expansion e = {.plan = plan, .mesh = plan->mesh, .pool = &plan->pool, .node = node, .source = node};
    SPMX_TRY(spmx_new_constant(&e, &tensor->type, &tensor->layout, &tensor->block, 0, plan->results));
    if (spmx_is_reordered(&tensor->ordering))
        SPMX_TRY(spmx_emit_reorder(&e, &tensor->ordering, false, plan->results));
    if (spmx_is_reordered(ordering))
        SPMX_TRY(spmx_emit_reorder(&e, ordering, true, plan->results));
    if (layout)
        SPMX_TRY(spmx_relayout(&e, plan->results, layout));
    return spmx_plan_finish(plan);
}

spmx_status spmx_tensor_reorder(spmx_mesh *mesh, const spmx_tensor *tensor, const spmx_ordering *ordering,
                                const spmx_layout *layout, spmx_tensor **reordered) {
    const spmx_context *context = tensor->mesh->context;
    spmx_order *orders[2 * SPMX_MAX_RANK];
    spmx_value *result = NULL;
    memcpy(orders, tensor->ordering.of, sizeof ordering->of);
    memcpy(orders + SPMX_MAX_RANK, ordering->of, sizeof ordering->of);
    spmx_plan plan = {.mesh = mesh,
                      .kernels = context->kernels,
                      .threads = context->options.threads,
                      .exchange = SPMX_EXCHANGE_PULL,
                      .orders = orders,
                      .results = &result,
                      .result_count = 1};
    *reordered = NULL;
    spmx_status status = make(&plan, tensor, ordering, layout);
    if (status == SPMX_OK)
        status = spmx_take_result(&plan, 0, reordered);
    spmx_plan_release(&plan);
    status = spmx_agree(mesh, status);
    if (status != SPMX_OK) {
        spmx_tensor_release(*reordered);
        *reordered = NULL;
        return status;
    }
    (*reordered)->mesh = tensor->mesh;
    spmx_tensor_set_ordering(*reordered, ordering);
    return SPMX_OK;
}

spmx_status spmx_reorder_in_place(spmx_mesh *mesh, spmx_tensor **tensor, const spmx_ordering *ordering,
                                  const spmx_layout *layout) {
    spmx_tensor *reordered = NULL;
    if (spmx_same_ordering(&(*tensor)->ordering, ordering))
        return SPMX_OK;
    SPMX_TRY(spmx_tensor_reorder(mesh, *tensor, ordering, layout, &reordered));
    spmx_tensor_release(*tensor);
    *tensor = reordered;
    return SPMX_OK;
}
