#include "expanders/dense/dense.h"

#include <string.h>

spmx_status spmx_check_one_dtype(const spmx_node *node) {
    const spmx_type *first = &node->operands[0]->type;
    for (int i = 1; i < node->operand_count; i++)
        if (node->operands[i]->type.dtype != first->dtype)
            return spmx_fail(SPMX_INVALID, "%s and %s differ in dtype; nothing is promoted, so cast one",
                             spmx_type_text(first).text, spmx_type_text(&node->operands[i]->type).text);
    return SPMX_OK;
}

spmx_status spmx_check_computes(const spmx_node *node, bool floats_only) {
    SPMX_TRY(spmx_check_one_dtype(node));
    spmx_dtype dtype = node->operands[0]->type.dtype;
    if (spmx_dtype_computes(dtype) && (!floats_only || spmx_dtype_is_float(dtype)))
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "needs %s, not %s%s", floats_only ? "f32 or f64" : "f32, f64, i32 or i64",
                     spmx_dtype_name(dtype), dtype == SPMX_STR ? "" : "; cast it first");
}

bool spmx_broadcast_size(int64_t *size, int64_t other) {
    if (*size == 1)
        *size = other;
    return other == *size || other == 1;
}

spmx_type spmx_dense_type(const spmx_node *node) {
    spmx_type type = node->type;
    type.sparse = false;
    return type;
}

spmx_factor_map spmx_factors_except(unsigned whole) {
    spmx_factor_map map = {0};
    for (int d = 0; d < SPMX_MAX_RANK; d++)
        map.of[d] = (int8_t)(whole >> d & 1 ? SPMX_WHOLE : d);
    return map;
}

spmx_factor_map spmx_broadcast_factors(const spmx_type *operand, const spmx_type *result) {
    spmx_factor_map map = {0};
    for (int d = 0, factor = result->rank - operand->rank; d < operand->rank; d++, factor++)
        map.of[d] = (int8_t)(operand->shape[d] == result->shape[factor] ? factor : SPMX_WHOLE);
    return map;
}

spmx_status spmx_lay_out(spmx_expansion *e, const spmx_factor_map *maps, const spmx_factor_map *result_map,
                         spmx_value **result) {
    spmx_type type = spmx_dense_type(e->node);
    spmx_layout layout;
    SPMX_TRY(spmx_align(e, e->operands, maps, e->node->operand_count, &type, result_map, &layout));
    return spmx_new_value(e, &type, &layout, result);
}

spmx_status spmx_keep_layout(spmx_expansion *e, spmx_value **value) {
    spmx_layout layout = (*value)->layout;
    return spmx_relayout(e, value, &layout);
}

static spmx_status run_zeros(spmx_call *call) {
    if (call->out->count)
        memset(call->out->values, 0, (size_t)call->out->count * spmx_dtype_size(call->out->dtype));
    return SPMX_OK;
}

spmx_status spmx_emit_zeros(spmx_expansion *e, const spmx_layout *layout, spmx_value **result) {
    static const spmx_step_kind zeros = {"zeros", run_zeros, 0};
    spmx_type type = spmx_dense_type(e->node);
    SPMX_TRY(spmx_new_value(e, &type, layout, result));
    return spmx_emit(e, &zeros, NULL, 0, NULL, 0, result);
}

void spmx_row_major(const int64_t *extent, int rank, int64_t *strides) {
    for (int d = 0; d < rank; d++)
        strides[d] = spmx_product(extent, rank) ? spmx_product(extent + d + 1, rank - d - 1) : 0;
}

static void move_dimension(int64_t *extent, int64_t (*strides)[SPMX_MAX_RANK], int count, int to, int from) {
    extent[to] = from < 0 ? 1 : extent[from];
    for (int i = 0; i < count; i++)
        strides[i][to] = from < 0 ? 0 : strides[i][from];
}

int spmx_merge_dimensions(int rank, int64_t *extent, int64_t (*strides)[SPMX_MAX_RANK], int count,
                          int least) {
    bool empty = spmx_product(extent, rank) == 0;
    int merged = 0;
    for (int d = 0; d < rank && !empty; d++) {
        if (extent[d] == 1)
            continue;
        bool joins = merged > 0;
        for (int i = 0; i < count && joins; i++)
            joins = strides[i][merged - 1] == strides[i][d] * extent[d];
        if (joins)
            extent[d] *= extent[--merged];
        move_dimension(extent, strides, count, merged++, d);
    }
    for (int d = least - 1; d >= 0 && merged < least; d--)
        move_dimension(extent, strides, count, d, d - (least - merged));
    if (empty)
        extent[0] = 0;
    return merged < least ? least : merged;
}
