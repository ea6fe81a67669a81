/* broadcast_to: its type for all operands, and its dense form. */
#include "expanders/dense/dense.h"

#include <string.h>

SPMX_BUILTIN(dense_broadcast);

static spmx_status type_broadcast(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type;
    const spmx_literal *shape = spmx_node_attribute(node, "shape");
    if (shape->count > SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "a shape has %d dimensions at most", SPMX_MAX_RANK);
    *result = (spmx_type){.dtype = x->dtype, .sparse = x->sparse, .rank = (int)shape->count};
    for (int d = 0; d < result->rank; d++)
        result->shape[d] = shape->items[d].integer;
    bool fits = x->rank <= result->rank;
    for (int d = 0; fits && d < x->rank; d++) {
        int64_t size = result->shape[d + result->rank - x->rank];
        fits = x->shape[d] == size || x->shape[d] == 1;
        result->sparse &= x->shape[d] == size;
    }
    return fits ? SPMX_OK
                : spmx_fail(SPMX_INVALID, "%s does not broadcast to %s", spmx_type_text(x).text,
                            spmx_list_text(result->shape, result->rank).text);
}

static spmx_status expand_broadcast(spmx_expansion *e, spmx_value **result) {
    const spmx_type *type = &e->node->type;
    *result = e->operands[0];
    if (spmx_same_shape(type, &(*result)->type))
        return SPMX_OK;
    spmx_factor_map map = spmx_broadcast_factors(&(*result)->type, type), all = spmx_factors_except(0);
    SPMX_TRY(spmx_lay_out(e, &map, &all, result));
    spmx_value *x = e->operands[0];
    spmx_strided walk = {.rank = type->rank};
    int64_t strides[SPMX_MAX_RANK];
    memcpy(walk.extent, spmx_extents(*result), sizeof walk.extent);
    spmx_row_major(spmx_extents(x), x->type.rank, strides);
    for (int d = 0; d < x->type.rank; d++)
        walk.strides[d + type->rank - x->type.rank] = map.of[d] == SPMX_WHOLE ? 0 : strides[d];
    return spmx_emit_strided(e, walk, x, result);
}

SPMX_REGISTER_OP(broadcast_to, "broadcast_to", "x, shape: ints", .type = type_broadcast,
                 .carry = spmx_carry_trailing, .expand = expand_broadcast,
                 .summary = "x repeated to fill a shape, by NumPy's rule.",
                 .sparse_summary = "Sparse along new leading axes. Otherwise falls back to the dense form.");
SPMX_REGISTER_GRADIENT(broadcast_to, "broadcast_to", "d_x = d_result");
