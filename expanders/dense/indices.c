/* arange and one_hot, which turn places into values and values into places. */
#include "expanders/attributes.h"
#include "expanders/dense/dense.h"
#include "kernels/segments.h"

#include <string.h>

SPMX_BUILTIN(dense_indices);

static spmx_status type_arange(const spmx_node *node, spmx_type *result) {
    int64_t n = spmx_node_attribute(node, "n")->integer;
    *result = (spmx_type){.rank = 1, .shape = {n}};
    SPMX_TRY(spmx_numeric_dtype(node, &result->dtype));
    if (n > 0 && spmx_dtype_is_integer(result->dtype) && !spmx_dtype_holds(result->dtype, n - 1))
        return spmx_fail(SPMX_INVALID, "%s cannot hold %" PRId64, spmx_dtype_name(result->dtype), n - 1);
    return SPMX_OK;
}

static spmx_status count_up(spmx_call *call) {
    enum { PIECE = 1024 };
    const spmx_block *out = call->out;
    int64_t numbers[PIECE], size = (int64_t)spmx_dtype_size(out->dtype);
    for (int64_t first = 0; first < out->count; first += PIECE) {
        for (int i = 0; i < PIECE; i++)
            numbers[i] = out->offset[0] + first + i;
        call->kernels->cast(out->dtype, (char *)out->values + first * size, SPMX_I64, numbers,
                            spmx_min(PIECE, out->count - first));
    }
    return SPMX_OK;
}

static spmx_status expand_arange(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"arange", count_up, 0};
    spmx_layout layout = e->wanted ? *e->wanted : spmx_default_layout(e->mesh, &e->node->type);
    SPMX_TRY(spmx_new_value(e, &e->node->type, &layout, result));
    return spmx_emit(e, &kind, NULL, 0, NULL, 0, result);
}

SPMX_REGISTER_OP(arange, "arange", "n: int, dtype: str = \"i64\"", .type = type_arange,
                 .expand = expand_arange, .summary = "The vector 0, 1, ..., n - 1.");

static spmx_status type_one_hot(const spmx_node *node, spmx_type *result) {
    const spmx_type *ids = &node->operands[0]->type;
    if (ids->dtype != SPMX_I32 && ids->dtype != SPMX_I64)
        return spmx_fail(SPMX_INVALID, "ids must be i32 or i64, not %s", spmx_dtype_name(ids->dtype));
    if (ids->rank == SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "the result would have more than %d dimensions", SPMX_MAX_RANK);
    *result = *ids;
    result->sparse = false;
    result->shape[result->rank++] = spmx_node_attribute(node, "n")->integer;
    return spmx_numeric_dtype(node, &result->dtype);
}

static int64_t rows_in_a_task(const spmx_block *out) {
    return spmx_max(SPMX_TASK_ELEMENTS / out->extent[out->rank - 1], 1);
}

static void set_ones(void *context, int64_t task, int thread) {
    (void)thread;
    const spmx_call *call = context;
    const spmx_block *ids = call->in[0], *out = call->out;
    int64_t width = out->extent[out->rank - 1], first = task * rows_in_a_task(out), one = 0;
    int64_t end = spmx_min(first + rows_in_a_task(out), ids->count);
    size_t size = spmx_dtype_size(out->dtype);
    spmx_store_integer(out->dtype, &one, 0, 1);
    memset((char *)out->values + (size_t)(first * width) * size, 0, (size_t)((end - first) * width) * size);
    for (int64_t i = first; i < end; i++) {
        int64_t column = spmx_id_at(ids->values, ids->dtype, i) - out->offset[out->rank - 1];
        if (column >= 0 && column < width)
            spmx_copy_element(out->values, i * width + column, &one, 0, size);
    }
}

static spmx_status run_one_hot(spmx_call *call) {
    const spmx_block *ids = call->in[0];
    int64_t n = call->step->output->type.shape[ids->rank];
    for (int64_t i = 0; i < ids->count; i++) {
        int64_t id = spmx_id_at(ids->values, ids->dtype, i);
        if (id < SPMX_PADDING || id >= n)
            return spmx_fail(SPMX_INVALID, "id %" PRId64 " is neither -1 nor one of the %" PRId64 " classes",
                             id, n);
    }
    if (call->out->count)
        spmx_call_parallel(call, spmx_divide_up(ids->count, rows_in_a_task(call->out)), set_ones, call);
    return SPMX_OK;
}

static spmx_status expand_one_hot(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"one_hot", run_one_hot, 0};
    spmx_factor_map map = spmx_factors_except(0);
    SPMX_TRY(spmx_lay_out(e, &map, &map, result));
    return SPMX_EMIT_PLAIN(e, &kind, result, e->operands[0]);
}

SPMX_REGISTER_OP(
    one_hot, "one_hot", "ids, n: int, dtype: str = \"f32\"", .type = type_one_hot, .carry = spmx_carry_rows,
    .expand = expand_one_hot,
    .summary = "For each id, a dense row of n zeros with a 1 at that place. Id -1 gives only zeros.",
    .sparse_summary = "The ids must be dense.");
