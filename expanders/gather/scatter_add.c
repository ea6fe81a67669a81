/* Rows added into a tensor. Each rank first sums its own repeats, so that an id travels once. */
#include "expanders/gather/segment_reduce.h"

#include <string.h>

SPMX_BUILTIN(gather_scatter_add);

static spmx_status type_scatter_add(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type, *ids = &node->operands[1]->type;
    spmx_type rows = node->operands[2]->type,
              expected = {x->dtype, rows.sparse, ids->rank + x->rank - 1, {0}};
    if (x->rank == 0 || !spmx_dtype_computes(x->dtype))
        return spmx_fail(SPMX_INVALID, "cannot add rows to %s", spmx_type_text(x).text);
    if ((ids->dtype != SPMX_I32 && ids->dtype != SPMX_I64) || expected.rank > SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "the ids must be i32 or i64 of rank %d at most, not %s",
                         SPMX_MAX_RANK + 1 - x->rank, spmx_type_text(ids).text);
    for (int d = 0; d < expected.rank; d++)
        expected.shape[d] = d < ids->rank ? ids->shape[d] : x->shape[d - ids->rank + 1];
    if (!spmx_same_type(&rows, &expected))
        return spmx_fail(SPMX_INVALID, "the rows for %s and ids of %s must be %s, not %s",
                         spmx_type_text(x).text, spmx_type_text(ids).text, spmx_type_text(&expected).text,
                         spmx_type_text(&rows).text);
    *result = *x;
    result->sparse = false;
    return SPMX_OK;
}

typedef struct grouped {
    spmx_row_ids rows;
    spmx_segments sums; /* one for each of them, of the rows that this rank was given */
    spmx_buffer ids;
} grouped;

static void release_grouped(void *object) {
    grouped *g = object;
    spmx_segments_release(&g->sums);
    spmx_buffer_release(&g->ids);
}

/* Inputs: the ids, and the outline of the tensor. The parameter says that each rank takes its own rows only.
 */
static spmx_status group_ids(spmx_call *call) {
    const spmx_block *in = call->in[0];
    bool own_only = *(const bool *)call->params;
    int64_t size = call->step->inputs[1]->type.shape[0], *ids = NULL;
    int64_t first = own_only ? call->in[1]->offset[0] : 0,
            end = own_only ? first + call->in[1]->extent[0] : size;
    grouped *g = NULL;
    spmx_numbering distinct;
    SPMX_TRY(spmx_block_reserve_object(call->out, &g, sizeof *g, release_grouped));
    SPMX_TRY(spmx_check_ids(in->values, in->dtype, in->count, size));
    SPMX_TRY(SPMX_TAKE(call->scratch, ids, in->count));
    for (int64_t i = 0; i < in->count; i++) {
        int64_t id = spmx_id_at(in->values, in->dtype, i);
        ids[i] = id >= first && id < end ? id : SPMX_PADDING;
    }
    SPMX_TRY(spmx_number_ids(ids, in->count, size, call->scratch, &distinct));
    SPMX_TRY(SPMX_RESERVE(&g->ids, ids, distinct.count));
    g->rows = (spmx_row_ids){distinct.count, memcpy(ids, distinct.ids, (size_t)distinct.count * sizeof *ids)};
    return spmx_segments_group(&g->sums, distinct.count, distinct.numbers, in->count, 0);
}

/* The tensor stays where it is, and so do the rows, but for the cuts of their width. */
static spmx_status lay_out(spmx_expansion *e, spmx_value *x, spmx_value **ids, spmx_value **rows) {
    int leading = (*ids)->type.rank;
    spmx_layout layout = {0};
    spmx_axes width_axes = spmx_layout_split_axes(&x->layout, 1, x->type.rank);
    for (int d = 0; d < leading; d++) {
        layout.dim[d] = ((*rows)->open && !(*ids)->open ? *ids : *rows)->layout.dim[d];
        SPMX_TRY(spmx_split_coarsen(e->mesh, &layout.dim[d], width_axes, e->pool));
    }
    spmx_axes freed = spmx_layout_axes(&(*rows)->layout) & ~width_axes & ~spmx_layout_axes(&layout);
    if (leading)
        SPMX_TRY(spmx_split_refine(e->mesh, &layout.dim[0], freed, e->pool));
    SPMX_TRY(spmx_relayout(e, ids, &layout));
    for (int d = 1; d < x->type.rank; d++)
        layout.dim[leading + d - 1] = x->layout.dim[d];
    return spmx_relayout(e, rows, &layout);
}

static spmx_status expand_scatter_add(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind grouping = {"group ids", group_ids, SPMX_SHARED};
    spmx_value *x = e->operands[0], *ids = e->operands[1], *rows = e->operands[2], *outline = NULL;
    SPMX_TRY(spmx_new_outline(e, x, &outline));
    SPMX_TRY(lay_out(e, x, &ids, &rows));
    spmx_depositing deposit = {.into = x, .among = spmx_layout_axes(&ids->layout)};
    bool own_only = !deposit.among;
    const grouped *known = NULL;
    SPMX_TRY(spmx_new_object(e, &deposit.ids));
    SPMX_TRY(SPMX_EMIT(e, &grouping, &own_only, &deposit.ids, ids, outline));
    SPMX_TRY(spmx_known_object(e, deposit.ids, &known));
    spmx_segment_reduce summing = {.from = rows,
                                   .lists = deposit.ids,
                                   .offset = offsetof(grouped, sums),
                                   .width = spmx_product(x->block.extent + 1, x->type.rank - 1)};
    SPMX_TRY(
        spmx_new_buffer(e, x->type.dtype, known ? known->rows.count * summing.width : -1, &deposit.rows));
    SPMX_TRY(spmx_emit_segment_reduce(e, &summing, &deposit.rows));
    SPMX_TRY(spmx_emit_deposit(e, &deposit, &summing));
    summing.onto = *result = x;
    if (e->replaces == x) {
        spmx_label_add(&e->reason, "changes the touched rows of the variable in place");
        return spmx_commit_segment_reduce(e, &summing);
    }
    SPMX_TRY(spmx_new_like(e, x, x->type.dtype, result));
    return spmx_emit_segment_reduce(e, &summing, result);
}

SPMX_REGISTER_OP(scatter_add, "scatter_add", "x, ids, rows", .type = type_scatter_add,
                 .expand = expand_scatter_add,
                 .summary = "x with rows[i] added to row ids[i]. Repeats add up, and id -1 adds nothing. In "
                            "`update t = scatter_add(t, ...)` it costs the touched rows only.");
