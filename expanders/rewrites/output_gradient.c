#include "expanders/rewrites/output_gradient.h"

#include "mesh/tensor.h"
#include "registry/registry.h"

#include <string.h>

SPMX_BUILTIN(rewrites_output_gradient);

static spmx_status type_cotangent(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    return SPMX_OK;
}

static spmx_status run_cotangent(spmx_call *call) {
    const spmx_tensor *given = call->cotangents[*(const int *)call->params];
    spmx_block *out = call->out;
    if (given && out->sparse && !spmx_block_same_pattern(out, &given->block))
        return spmx_fail(SPMX_INVALID, "the gradient by a sparse output must have its pattern");
    if (given)
        out->values = given->block.values;
    else
        memset(out->values, 0, (size_t)out->count * spmx_dtype_size(out->dtype));
    return SPMX_OK;
}

static const spmx_step_kind cotangent_step = {"cotangent", run_cotangent, SPMX_VARIES | SPMX_BORROWS};

int spmx_cotangent_of(const spmx_step *step) {
    return step->kind == &cotangent_step ? *(const int *)step->params : -1;
}

/* The output gives only its layout and its pattern. */
static spmx_status expand_cotangent(spmx_expansion *e, spmx_value **result) {
    int output = (int)spmx_node_attribute(e->node, "output")->integer;
    SPMX_TRY(spmx_new_like(e, e->operands[0], e->node->type.dtype, result));
    return spmx_emit(e, &cotangent_step, &output, sizeof output, NULL, 0, result);
}

SPMX_REGISTER_OP(cotangent, ".cotangent", "x, output: int", .type = type_cotangent,
                 .expand = expand_cotangent, .varies = true);
SPMX_REGISTER_SPARSE(sparse_cotangent, ".cotangent", expand_cotangent, .priority = 0);
