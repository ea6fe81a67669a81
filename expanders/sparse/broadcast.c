#include "expanders/sparse/broadcast.h"

SPMX_BUILTIN(sparse_broadcast);

/* The first row whose leading `count` coordinates come after `coords`, or, unless `after`, equal them. */
static int64_t find_row(const spmx_block *block, const int64_t *coords, int count, bool after) {
    int64_t low = 0;
    for (int64_t high = block->rows; low < high;) {
        int64_t middle = (low + high) / 2;
        if (spmx_compare_coords(spmx_row_coords(block, middle), coords, count) < after)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The parameter counts the result's leading dimensions, up to the last one that is broadcast. */
static spmx_status repeat_entries(spmx_call *call) {
    const spmx_block *in = call->in[0];
    spmx_block *out = call->out;
    spmx_box batch = spmx_block_box(out), at = batch;
    batch.rank = *(const int *)call->params;
    int added = out->rank - in->rank, own = batch.rank - added;
    int64_t places = in->rows ? spmx_box_count(&batch) : 0,
            repeats = places / spmx_max(spmx_product(in->extent, own), 1);
    if ((double)repeats * (double)in->count > 0x1p62)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory for %" PRId64 " copies of %" PRId64 " entries",
                         repeats, in->count);
    SPMX_TRY(spmx_begin_rows(out, in->rows * repeats, in->count * repeats));
    for (int64_t m = 0; m < places; m++, spmx_box_next(&batch, at.offset)) {
        int64_t source[SPMX_MAX_RANK] = {0};
        for (int d = 0; d < own; d++)
            source[d] = in->extent[d] == 1 ? in->offset[d] : at.offset[d + added];
        int64_t end = find_row(in, source, own, true);
        for (int64_t row = find_row(in, source, own, false); row < end; row++) {
            for (int d = own; d < in->rank - 1; d++)
                at.offset[d + added] = spmx_row_coords(in, row)[d];
            spmx_append_entries(out, in, in->row_start[row], in->row_start[row + 1], 0,
                                spmx_dtype_size(in->dtype));
            spmx_end_row(out, at.offset);
        }
    }
    return SPMX_OK;
}

spmx_status spmx_emit_repeated(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                               spmx_value **value) {
    static const spmx_step_kind kind = {"repeat entries", repeat_entries, SPMX_SHARED};
    const spmx_type *own = &(*value)->type;
    int added = type->rank - own->rank, leading = 0;
    spmx_rearrangement how = {&kind, &leading, sizeof leading, *layout, (*value)->entries};
    for (int d = 0; d < type->rank; d++)
        if (d < added || own->shape[d - added] != type->shape[d]) {
            how.entries *= (double)type->shape[d];
            leading = d + 1;
        }
    if (!leading)
        return SPMX_OK;
    spmx_node *node = NULL;
    SPMX_TRY(spmx_pool_copy(e->pool, &node, e->node, sizeof *node));
    node->type = *type;
    node->type.dtype = own->dtype;
    node->type.sparse = true;
    spmx_expansion inner = *e;
    inner.node = node;
    return spmx_emit_rearrangement(&inner, &how, SPMX_INPUTS(*value), value);
}

static spmx_status expand_broadcast(spmx_expansion *e, spmx_value **result) {
    spmx_layout layout = {0};
    if (!e->node->type.sparse)
        return SPMX_DECLINED;
    *result = e->operands[0];
    SPMX_TRY(spmx_keep_layout(e, result));
    for (int d = 0, rank = (*result)->type.rank; d < rank; d++)
        layout.dim[d + e->node->type.rank - rank] = (*result)->layout.dim[d];
    return spmx_emit_repeated(e, &e->node->type, &layout, result);
}

SPMX_REGISTER_SPARSE(repeat_entries, "broadcast_to", expand_broadcast, .priority = 0);
