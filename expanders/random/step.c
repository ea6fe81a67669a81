/* step(): the number of the run. */
#include "registry/registry.h"

SPMX_BUILTIN(random_step);

static spmx_status type_step(const spmx_node *node, spmx_type *result) {
    (void)node;
    result->dtype = SPMX_I64;
    return SPMX_OK;
}

static spmx_status run_step(spmx_call *call) {
    *(int64_t *)call->out->values = call->step_number;
    return SPMX_OK;
}

static spmx_status expand_step(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"step number", run_step, SPMX_VARIES | SPMX_SHARED};
    SPMX_TRY(spmx_new_value(e, &e->node->type, &(spmx_layout){0}, result));
    return spmx_emit(e, &kind, NULL, 0, NULL, 0, result);
}

SPMX_REGISTER_OP(step, "step", "", .type = type_step, .expand = expand_step, .varies = true,
                 .summary = "The step's number, from 0, as i64[]. A checkpoint restores it.");
