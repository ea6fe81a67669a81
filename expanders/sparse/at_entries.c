#include "expanders/sparse/at_entries.h"

#include "expanders/sparse/merge.h"

SPMX_BUILTIN(sparse_at_entries);

/* A block that is the same for all rows needs no loop over them. */
static inline __attribute__((always_inline)) void sample(const spmx_block *mask, const spmx_block *dense,
                                                         int64_t first, int64_t end, void *restrict to,
                                                         size_t size) {
    const int last = mask->rank - 1;
    int64_t strides[SPMX_MAX_RANK] = {0}, stride = 1;
    for (int d = dense->rank - 1; d >= 0; stride *= dense->extent[d--])
        strides[d + mask->rank - dense->rank] = dense->extent[d] == 1 ? 0 : stride;
    const int64_t *restrict columns = mask->columns;
    const void *restrict from = dense->values;
    const bool one_row = dense->count == (strides[last] ? mask->extent[last] : 1);
    int64_t row = spmx_lower_bound(mask->row_start, mask->rows, first + 1) - 1;
    for (int64_t i = first; i < end; row++) {
        int64_t base = -mask->offset[last] * strides[last];
        int64_t stop = one_row ? end : spmx_min(end, mask->row_start[row + 1]);
        for (int d = 0; d < last; d++)
            base += (spmx_row_coords(mask, row)[d] - mask->offset[d]) * strides[d];
        if (strides[last])
#pragma GCC unroll 4
            for (; i < stop; i++)
                spmx_copy_element(to, i - first, from, base + columns[i], size);
        else
            spmx_fill_elements(to, i - first, stop - first, end - first,
                               (const char *)from + (size_t)base * size, size);
        i = stop;
    }
}

void spmx_sample_dense(const spmx_block *mask, const spmx_block *dense, int64_t first, int64_t end,
                       void *to) {
    size_t size = spmx_dtype_size(dense->dtype);
    if (size == 4)
        sample(mask, dense, first, end, to, 4);
    else if (size == 8)
        sample(mask, dense, first, end, to, 8);
    else
        sample(mask, dense, first, end, to, size);
}

static void sample_rows(spmx_call *call, int64_t first, int64_t last) {
    const spmx_block *out = call->out;
    char *to = (char *)out->values + (size_t)out->row_start[first] * spmx_dtype_size(out->dtype);
    spmx_sample_dense(out, call->in[0], out->row_start[first], out->row_start[last], to);
}

static spmx_status sample_dense(spmx_call *call) {
    spmx_for_rows(call, call->out, sample_rows);
    return SPMX_OK;
}

spmx_status spmx_emit_sampled(spmx_expansion *e, spmx_value *mask, spmx_value **dense) {
    static const spmx_step_kind kind = {"sample dense", sample_dense, SPMX_SHARED};
    spmx_value *whole = *dense;
    SPMX_TRY(spmx_new_like(e, mask, whole->type.dtype, dense));
    return SPMX_EMIT_PLAIN(e, &kind, dense, whole, mask->pattern);
}

/* Moving the mask to a dense value of its own shape is usually far cheaper than the other way round. */
static spmx_status place_mask(spmx_expansion *e, spmx_value **mask, spmx_value **values, int count) {
    const spmx_type type = (*mask)->type;
    for (int i = 0; i < count; i++) {
        if (values[i]->type.sparse || !spmx_same_shape(&values[i]->type, &type))
            continue;
        spmx_factor_map maps[] = {spmx_factors_except(0), spmx_factors_except(0)};
        spmx_value *pair[] = {*mask, values[i]};
        SPMX_TRY(spmx_align(e, pair, maps, 2, &type, maps, &(spmx_layout){0}));
        *mask = pair[0];
        break;
    }
    return spmx_keep_layout(e, mask);
}

spmx_status spmx_align_to_mask(spmx_expansion *e, spmx_value **mask, spmx_value **values, int count) {
    SPMX_TRY(place_mask(e, mask, values, count));
    const spmx_type *whole = &(*mask)->type;
    for (int i = 0; i < count; i++) {
        spmx_layout layout = {0};
        for (int d = 0, same = whole->rank - values[i]->type.rank; same < whole->rank; d++, same++)
            if (values[i]->type.shape[d] == whole->shape[same])
                layout.dim[d] = (*mask)->layout.dim[same];
        SPMX_TRY(spmx_relayout(e, &values[i], &layout));
        if (values[i]->type.sparse)
            SPMX_TRY(spmx_emit_onto_pattern(e, *mask, &values[i]));
    }
    return SPMX_OK;
}

static spmx_status type_at_entries(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->dtype = node->operands[1]->type.dtype;
    return SPMX_OK;
}

static spmx_status expand_at_entries(spmx_expansion *e, spmx_value **result) {
    *result = e->operands[1];
    SPMX_TRY(spmx_align_to_mask(e, &e->operands[0], result, 1));
    return (*result)->type.sparse ? SPMX_OK : spmx_emit_sampled(e, e->operands[0], result);
}

/* The result has the pattern of the sparse `mask`, and there the values of `x`, which is dense and broadcasts
 * to the mask, or is sparse with the mask's shape and is 0 where it has no entry. */
SPMX_REGISTER_OP(at_entries, ".at_entries", "mask, x", .type = type_at_entries, .carry = spmx_carry_trailing);
SPMX_REGISTER_SPARSE(at_entries, ".at_entries", expand_at_entries, .priority = 0);
SPMX_REGISTER_GRADIENT(at_entries, ".at_entries", "d_mask = 0; d_x = d_result");
