/* take from a sparse matrix. The ids become a selection matrix, with one entry in the row of each, and the
 * rows that it names are fetched as they are for SpGEMM. */
#include "expanders/gather/gather.h"
#include "expanders/sparse/spgemm.h"

#include <math.h>

SPMX_BUILTIN(gather_take_sparse);

static spmx_status type_selection(const spmx_node *node, spmx_type *result) {
    *result = (spmx_type){
        SPMX_U8, true, 2, {node->operands[0]->type.shape[0], spmx_node_attribute(node, "size")->integer}};
    return SPMX_OK;
}

static spmx_status select_ids(spmx_call *call) {
    const spmx_block *ids = call->in[0];
    spmx_block *out = call->out;
    SPMX_TRY(spmx_check_ids(ids->values, ids->dtype, ids->count, out->extent[1]));
    SPMX_TRY(spmx_begin_rows(out, ids->count, ids->count));
    for (int64_t i = 0; i < ids->count; i++) {
        int64_t id = spmx_id_at(ids->values, ids->dtype, i);
        if (id == SPMX_PADDING)
            continue;
        out->columns[out->count] = id;
        ((uint8_t *)out->values)[out->count++] = 1;
        spmx_end_row(out, &(int64_t){ids->offset[0] + i});
    }
    return SPMX_OK;
}

static spmx_status expand_selection(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"select ids", select_ids, SPMX_SHARED};
    spmx_value *ids = e->operands[0];
    SPMX_TRY(spmx_new_sparse(e, &e->node->type, &ids->layout, ids->entries, result));
    return SPMX_EMIT_PLAIN(e, &kind, result, ids);
}

/* A sparse matrix with `size` columns that has a 1 at [i, ids[i]]. */
SPMX_REGISTER_OP(selection, ".selection", "ids, size: int", .type = type_selection,
                 .expand = expand_selection);

/* Inputs: the selection, and a block that has all the rows which that names. */
static spmx_status take_rows(spmx_call *call) {
    const spmx_block *selection = call->in[0], *from = call->in[1];
    int64_t *stored = NULL, count = 0;
    SPMX_TRY(SPMX_TAKE(call->scratch, stored, selection->rows));
    for (int64_t i = 0; i < selection->rows; i++) {
        int64_t row = spmx_lower_bound(from->row_coords, from->rows, selection->columns[i]);
        stored[i] = row < from->rows && from->row_coords[row] == selection->columns[i] ? row : -1;
        count += stored[i] < 0 ? 0 : from->row_start[row + 1] - from->row_start[row];
    }
    SPMX_TRY(spmx_begin_rows(call->out, selection->rows, count));
    for (int64_t i = 0; i < selection->rows; i++) {
        if (stored[i] < 0)
            continue;
        spmx_append_entries(call->out, from, from->row_start[stored[i]], from->row_start[stored[i] + 1], 0,
                            spmx_dtype_size(from->dtype));
        spmx_end_row(call->out, &selection->row_coords[i]);
    }
    return SPMX_OK;
}

/* The matrix stays where it is. The ids are cut over the axes that cut its rows, and over none of its
 * columns'. */
static spmx_status emit_rows(spmx_expansion *e, spmx_value *matrix, spmx_value *ids, spmx_value **result) {
    static const spmx_step_kind kind = {"take sparse rows", take_rows, SPMX_SHARED};
    spmx_layout layout = ids->layout;
    spmx_value *selection = NULL, *index = NULL;
    spmx_node *node = NULL;
    matrix->open = false;
    SPMX_TRY(spmx_split_coarsen(e->mesh, &layout.dim[0], spmx_split_axes(&matrix->layout.dim[1]), e->pool));
    SPMX_TRY(spmx_split_refine(e->mesh, &layout.dim[0],
                               spmx_split_axes(&matrix->layout.dim[0]) & ~spmx_layout_axes(&layout),
                               e->pool));
    SPMX_TRY(spmx_relayout(e, &ids, &layout));
    SPMX_TRY(spmx_emit_op_with(
        e, ".selection", &ids, 1,
        SPMX_ATTRIBUTES({"size", SPMX_ATTRIBUTE_INT, .integer = matrix->type.shape[0]}), &selection));
    layout.dim[1] = matrix->layout.dim[1];
    spmx_rearrangement how = {&kind, .layout = layout,
                              .entries =
                                  matrix->entries * ids->entries / fmax(1, (double)matrix->type.shape[0])};
    if (matrix->layout.dim[0].count) {
        SPMX_TRY(spmx_emit_column_index(e, selection, &index));
        SPMX_TRY(spmx_emit_ghost_matrix(e, index, &matrix));
    }
    SPMX_TRY(SPMX_POOL_NEW(e->pool, node, 1));
    *node = *e->node;
    node->type = matrix->type;
    node->type.shape[0] = ids->type.shape[0];
    spmx_expansion inner = *e;
    inner.node = node;
    return spmx_emit_rearrangement(&inner, &how, SPMX_INPUTS(selection, matrix), result);
}

static spmx_status expand_take(spmx_expansion *e, spmx_value **result) {
    int axis = 0;
    if (!e->node->type.sparse)
        return SPMX_DECLINED;
    SPMX_TRY(spmx_node_axis(e->node, "axis", 2, &axis));
    if (axis)
        SPMX_TRY(spmx_emit_swap(e, &e->operands[0]));
    SPMX_TRY(emit_rows(e, e->operands[0], e->operands[1], result));
    return axis ? spmx_emit_swap(e, result) : SPMX_OK;
}

SPMX_REGISTER_SPARSE(take_sparse_rows, "take", expand_take, .priority = 0);
