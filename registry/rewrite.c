#include "plan/step.h"
#include "registry/registry.h"

static bool belongs_to(const spmx_rewrite *rewrite, spmx_rewrite_phase phase) {
    return phase == (rewrite->priority >= SPMX_BEFORE_GRADIENTS    ? SPMX_BEFORE_GRADIENTS
                     : rewrite->priority >= SPMX_BEFORE_REORDERING ? SPMX_BEFORE_REORDERING
                                                                   : SPMX_BEFORE_EXPANSION);
}

spmx_status spmx_run_rewrites(spmx_nodes *nodes, spmx_rewrite_phase phase, const char *file) {
    const spmx_plan place = {.file = file};
    SPMX_TRY(spmx_nodes_settle(nodes));
    for (const spmx_rewrite *r = spmx_next_rewrite(NULL); r; r = spmx_next_rewrite(r)) {
        if (r->lowers || !belongs_to(r, phase))
            continue;
        if (!r->op)
            SPMX_TRY(r->rewrite(nodes, NULL));
        for (int n = 0; r->op && n < nodes->count; n++) {
            spmx_node *node = nodes->order[n];
            spmx_node_refresh(node);
            if (spmx_node_is(node, r->op))
                SPMX_TRY(spmx_fail_at_node(r->rewrite(nodes, node), &place, node));
        }
        SPMX_TRY(spmx_nodes_settle(nodes));
    }
    return SPMX_OK;
}
