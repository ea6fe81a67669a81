#include "runtime/stated_layout.h"

spmx_status spmx_check_stated_layout(const spmx_evaluation *evaluation, const spmx_argument *value,
                                     const char *layout) {
    spmx_node *node = NULL;
    if (!layout || (!value->node && !*layout))
        return SPMX_OK;
    SPMX_TRY(spmx_as_tensor(evaluation->pool, value, 0, &node));
    return spmx_layout_parse(evaluation->function->context->mesh, layout, node->type.rank, &(spmx_layout){0});
}

spmx_status spmx_state_layout(const spmx_evaluation *evaluation, int statement, const char *layout,
                              spmx_argument *value) {
    spmx_node *node = NULL, *operand = value->node;
    if (!layout || !operand)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_NEW(evaluation->pool, node, 1));
    *node = (spmx_node){.kind = SPMX_NODE_LAYOUT,
                        .operand_count = 1,
                        .type = operand->type,
                        .line = evaluation->function->graph->statements[statement].line,
                        .statement = statement,
                        .layout = layout,
                        .constant = operand->constant};
    SPMX_TRY(spmx_pool_take(evaluation->pool, &node->operands, 1, sizeof(spmx_node *)));
    node->operands[0] = operand;
    *value = (spmx_argument){.node = node};
    return SPMX_OK;
}

spmx_status spmx_withdraw_layout(const spmx_evaluation *evaluation, const spmx_global *global) {
    const char *own = evaluation->function->graph->statements[global->statement].layout;
    spmx_node *node = global->value.node;
    if (node) {
        spmx_node_refresh(node);
        node->layout = own;
        node->replacement = own ? NULL : node->operands[0];
    }
    return spmx_check_stated_layout(evaluation, &global->value, own);
}
