/* The registry, for the caller to read. */
#include "registry/registry.h"
#include "spmx/spmx.h"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

spmx_status spmx_registry_list(void (*visit)(void *listener, const spmx_listing *listing), void *listener) {
    SPMX_REQUIRE(visit);
    SPMX_TRY(spmx_registry_accept());
    for (const spmx_op *op = spmx_next_op(NULL); op; op = spmx_next_op(op)) {
        visit(listener, &(spmx_listing){SPMX_LISTS_OP, op->name, "", or_empty(op->signature),
                                        or_empty(op->summary), or_empty(op->sparse_summary), 0});
        for (const spmx_sparse_expander *e = spmx_next_sparse_expander(op->name, NULL); e;
             e = spmx_next_sparse_expander(op->name, e))
            visit(listener, &(spmx_listing){SPMX_LISTS_EXPANDER, e->name, op->name, "", "", "", e->priority});
    }
    for (const spmx_rewrite *r = spmx_next_rewrite(NULL); r; r = spmx_next_rewrite(r))
        visit(listener, &(spmx_listing){SPMX_LISTS_REWRITE, r->name, or_empty(r->op), "",
                                        or_empty(r->summary), "", r->priority});
    return SPMX_OK;
}
