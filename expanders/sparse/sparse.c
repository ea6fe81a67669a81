#include "expanders/sparse/sparse.h"

#include <math.h>

/* An entry's number has its operand above these bits and its position within them. */
enum { POSITION_BITS = 40, ENTRIES_IN_A_TASK = 1 << 14 };

spmx_status spmx_new_sparse(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                            double entries, spmx_value **value) {
    double elements = 1;
    for (int d = 0; d < type->rank; d++)
        elements *= (double)type->shape[d];
    SPMX_TRY(spmx_new_value(e, type, layout, value));
    (*value)->entries = fmin(entries, elements);
    return SPMX_OK;
}

static spmx_status number_entries(spmx_call *call) {
    int64_t first = *(const int64_t *)call->params, *numbers = call->out->values;
    for (int64_t i = 0; i < call->out->count; i++)
        numbers[i] = first + i;
    return SPMX_OK;
}

static void fetch_rows(spmx_call *call, int64_t first, int64_t last) {
    const int64_t *numbers = call->in[0]->values, mask = (INT64_C(1) << POSITION_BITS) - 1;
    const spmx_block *const *operands = call->in + 1;
    size_t size = spmx_dtype_size(call->out->dtype);
    void *to = call->out->values;
    for (int64_t i = call->out->row_start[first], end = call->out->row_start[last]; i < end; i++)
        spmx_copy_element(to, i, operands[numbers[i] >> POSITION_BITS]->values, numbers[i] & mask, size);
}

static spmx_status fetch_values(spmx_call *call) {
    spmx_for_rows(call, call->out, fetch_rows);
    return SPMX_OK;
}

spmx_status spmx_emit_rearrangement(spmx_expansion *e, const spmx_rearrangement *how,
                                    spmx_value *const *operands, int count, spmx_value **result) {
    static const spmx_step_kind numbering = {"number entries", number_entries, SPMX_SHARED};
    static const spmx_step_kind fetching = {"fetch values", fetch_values, SPMX_SHARED};
    bool patterns_constant = true, values_constant = true;
    for (int i = 0; i < count; i++) {
        patterns_constant &= operands[i]->pattern->constant;
        values_constant &= operands[i]->constant;
    }
    spmx_type type = e->node->type;
    if (values_constant || !patterns_constant) {
        SPMX_TRY(spmx_new_sparse(e, &type, &how->layout, how->entries, result));
        return spmx_emit(e, how->kind, how->params, how->params_size, operands, count, result);
    }
    spmx_value **inputs = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, inputs, count + 1));
    for (int i = 0; i < count; i++) {
        int64_t first = (int64_t)i << POSITION_BITS;
        SPMX_TRY(spmx_new_like(e, operands[i]->pattern, SPMX_I64, &inputs[i + 1]));
        SPMX_TRY(SPMX_EMIT(e, &numbering, &first, &inputs[i + 1], operands[i]->pattern));
    }
    type.dtype = SPMX_I64;
    SPMX_TRY(spmx_new_sparse(e, &type, &how->layout, how->entries, &inputs[0]));
    SPMX_TRY(spmx_emit(e, how->kind, how->params, how->params_size, inputs + 1, count, &inputs[0]));
    for (int i = 0; i < count; i++)
        inputs[i + 1] = operands[i];
    SPMX_TRY(spmx_new_like(e, inputs[0], e->node->type.dtype, result));
    return spmx_emit(e, &fetching, NULL, 0, inputs, count + 1, result);
}

static spmx_status fill_entries(spmx_call *call) {
    spmx_block *out = call->out;
    size_t size = spmx_dtype_size(out->dtype);
    spmx_string element = {0};
    if (out->dtype != SPMX_STR)
        spmx_store_integer(out->dtype, &element, 0, *(const int64_t *)call->params);
    for (int64_t i = 0, count = out->count; i < count; i++)
        spmx_copy_element(out->values, i, &element, 0, size);
    return SPMX_OK;
}

spmx_status spmx_emit_filled(spmx_expansion *e, spmx_value *like, int64_t number, spmx_value **result) {
    static const spmx_step_kind kind = {"fill entries", fill_entries, SPMX_SHARED};
    SPMX_TRY(spmx_new_like(e, like, like->type.dtype, result));
    return SPMX_EMIT(e, &kind, &number, result, like->pattern);
}

spmx_status spmx_split_window(spmx_expansion *e, spmx_split *split, int64_t size, int64_t start,
                              int64_t length) {
    if (!split->count || length == size)
        return SPMX_OK;
    int parts = spmx_split_parts(e->mesh, split);
    int64_t *bounds = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, bounds, parts + 1));
    for (int part = 0; part <= parts; part++)
        bounds[part] = spmx_clamp(spmx_split_bound(e->mesh, split, size, part) - start, 0, length);
    split->bounds = bounds;
    return SPMX_OK;
}

typedef struct row_work {
    spmx_call *call;
    const spmx_block *block;
    void (*work)(spmx_call *call, int64_t first, int64_t last);
} row_work;

static void run_rows(void *context, int64_t task, int thread) {
    const row_work *w = context;
    (void)thread;
    int64_t first = spmx_lower_bound(w->block->row_start, w->block->rows, task * ENTRIES_IN_A_TASK);
    int64_t last = spmx_lower_bound(w->block->row_start, w->block->rows, (task + 1) * ENTRIES_IN_A_TASK);
    w->work(w->call, first, last);
}

void spmx_for_rows(spmx_call *call, const spmx_block *block,
                   void (*work)(spmx_call *call, int64_t first, int64_t last)) {
    row_work w = {call, block, work};
    spmx_call_parallel(call, spmx_divide_up(block->count, ENTRIES_IN_A_TASK), run_rows, &w);
}

spmx_status spmx_begin_rows(spmx_block *block, int64_t most_rows, int64_t most_entries) {
    SPMX_TRY(spmx_block_reserve_sparse(block, most_rows, most_entries));
    block->rows = block->count = 0;
    return SPMX_OK;
}
