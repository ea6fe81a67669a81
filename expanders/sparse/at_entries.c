/* The values of one tensor at the entries of another. */
#include "expanders/dense/dense.h"
#include "expanders/sparse/sparse.h"

SPMX_BUILTIN(sparse_at_entries);

static spmx_status type_at_entries(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->dtype = node->operands[1]->type.dtype;
    return SPMX_OK;
}

static spmx_status expand_at_entries(spmx_expansion *e, spmx_value **result) {
    spmx_value *ones = NULL, *x = e->operands[1], *zeros = NULL;
    spmx_label dtype = {""};
    *result = x;
    if (x->type.sparse && x->pattern == e->operands[0]->pattern)
        return SPMX_OK;
    spmx_label_add(&dtype, "dtype=\"%s\"", spmx_dtype_name(x->type.dtype));
    SPMX_TRY(spmx_emit_op(e, "pattern", e->operands, 1, NULL, &ones));
    SPMX_TRY(spmx_emit_op(e, "cast", &ones, 1, dtype.text, &ones));
    SPMX_TRY(spmx_emit_op(e, "mul", SPMX_INPUTS(ones, x), NULL, result));
    if (!x->type.sparse)
        return SPMX_OK;
    SPMX_TRY(spmx_emit_op(e, "zeros_like", &ones, 1, NULL, &zeros));
    return spmx_emit_op(e, "add", SPMX_INPUTS(zeros, *result), NULL, result);
}

/* The result has the pattern of the sparse `mask`, and there the values of `x`, which is dense and broadcasts
 * to the mask, or is sparse with the mask's shape and is 0 where it has no entry. */
SPMX_REGISTER_OP(at_entries, ".at_entries", "mask, x", .type = type_at_entries);
SPMX_REGISTER_SPARSE(at_entries, ".at_entries", expand_at_entries, .priority = 0);
SPMX_REGISTER_GRADIENT(at_entries, ".at_entries", "d_mask = 0; d_x = d_result");
