/* add_n and zeros_like of plugins' opaque values. */
#include "registry/registry.h"

SPMX_BUILTIN(dense_opaque);

/* The configuration: whether the terms are added to the zero. */
static const bool sums = true, only_zeros = false;

static spmx_status type_terms(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    for (int i = 1; i < node->operand_count; i++)
        if (!spmx_same_type(result, &node->operands[i]->type))
            return spmx_fail(SPMX_INVALID, "opaque values add up only with others of their type");
    const spmx_opaque *opaque = spmx_find_opaque(result);
    if (!opaque->zeros_like || (node->op->config == &sums && !opaque->add))
        return spmx_fail(SPMX_INVALID, "the opaque type %s has no %s callback", opaque->name,
                         opaque->zeros_like ? "add" : "zeros_like");
    return SPMX_OK;
}

static spmx_status run_callbacks(spmx_call *call) {
    const spmx_opaque *opaque = *(const spmx_opaque *const *)call->params;
    SPMX_TRY(spmx_reserve_opaque(call->out, &call->step->output->type));
    SPMX_TRY(opaque->zeros_like(call->out->values, call->in[0]->values));
    for (int i = 0; call->step->node->op->config == &sums && i < call->input_count; i++)
        SPMX_TRY(opaque->add(call->out->values, call->in[i]->values));
    return SPMX_OK;
}

static const spmx_step_kind callbacks_step = {"opaque callbacks", run_callbacks, 0};

static spmx_status expand(spmx_expansion *e, spmx_value **result) {
    const spmx_opaque *opaque = spmx_find_opaque(&e->node->type);
    SPMX_TRY(spmx_new_value(e, &e->node->type, &(spmx_layout){0}, result));
    return spmx_emit(e, &callbacks_step, &opaque, sizeof opaque, e->operands, e->node->operand_count, result);
}

SPMX_REGISTER_OP(add_n, SPMX_OPAQUE_FORM "add_n", "terms...", .type = type_terms, .expand = expand,
                 .config = &sums);
SPMX_REGISTER_OP(zeros_like, SPMX_OPAQUE_FORM "zeros_like", "x", .type = type_terms, .expand = expand,
                 .config = &only_zeros);
