/* sampled_matmul with a sparse factor: the layouts. A rank has whole rows of the mask and the same rows of
 * the left factor, and fetches the columns of the right factor that its part of the mask names. */
#include "expanders/sparse/at_entries.h"
#include "expanders/sparse/spgemm.h"

SPMX_BUILTIN(sparse_masked_product);

static spmx_status list_all_places(spmx_call *call) {
    spmx_block *out = call->out;
    int64_t rows = out->extent[1] ? out->extent[0] : 0, width = out->extent[1];
    SPMX_TRY(spmx_begin_rows(out, rows, rows * width));
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t c = 0; c < width; c++) {
            ((uint8_t *)out->values)[out->count] = 1;
            out->columns[out->count++] = out->offset[1] + c;
        }
        spmx_end_row(out, &(int64_t){out->offset[0] + row});
    }
    return SPMX_OK;
}

/* A dense factor counts as a sparse one that stores every element. */
static spmx_status store_all(spmx_expansion *e, spmx_value **value) {
    static const spmx_step_kind kind = {"list all places", list_all_places, SPMX_SHARED};
    spmx_type type = (*value)->type;
    spmx_value *pattern = NULL;
    if (type.sparse)
        return SPMX_OK;
    type.sparse = true;
    type.dtype = SPMX_U8;
    SPMX_TRY(spmx_new_sparse(e, &type, &(*value)->layout, (*value)->entries, &pattern));
    SPMX_TRY(spmx_emit(e, &kind, NULL, 0, NULL, 0, &pattern));
    return spmx_emit_sampled(e, pattern, value);
}

/* Whole rows, cut by all the axes that cut the matrix now, and by `more`. */
static spmx_status cut_by_rows(spmx_expansion *e, spmx_value **value, spmx_axes more) {
    spmx_layout layout = {.dim[0] = (*value)->layout.dim[0]};
    more = (more | spmx_layout_axes(&(*value)->layout)) & ~spmx_layout_axes(&layout);
    if (!layout.dim[0].count && (*value)->type.shape[0] == (*value)->type.shape[1] &&
        more == spmx_split_axes(&(*value)->layout.dim[1]))
        layout.dim[0] = (*value)->layout.dim[1];
    else
        SPMX_TRY(spmx_split_refine(e->mesh, &layout.dim[0], more, e->pool));
    return spmx_relayout(e, value, &layout);
}

/* Leaves the rows of the left factor in `*a`, and the columns of the right one as the rows of `*b`. */
static spmx_status bring_factors(spmx_expansion *e, spmx_value *mask, spmx_value **a, spmx_value **b) {
    spmx_value *index = NULL;
    if (spmx_node_attribute(e->node, "transpose_a")->integer)
        SPMX_TRY(spmx_emit_op(e, "transpose", a, 1, NULL, a));
    if (!spmx_node_attribute(e->node, "transpose_b")->integer)
        SPMX_TRY(spmx_emit_op(e, "transpose", b, 1, NULL, b));
    SPMX_TRY(spmx_relayout(e, a, &(spmx_layout){.dim[0] = mask->layout.dim[0]}));
    SPMX_TRY(cut_by_rows(e, b, 0));
    SPMX_TRY(store_all(e, a));
    SPMX_TRY(store_all(e, b));
    if (!(*b)->layout.dim[0].count)
        return SPMX_OK;
    SPMX_TRY(spmx_emit_column_index(e, mask, &index));
    return spmx_emit_ghost_matrix(e, index, b);
}

static spmx_status expand_masked_product(spmx_expansion *e, spmx_value **result) {
    spmx_value *mask = e->operands[0], *a = e->operands[1], *b = e->operands[2], *met = NULL;
    bool both_sparse = a->type.sparse && b->type.sparse;
    if (!mask->type.sparse || !(a->type.sparse || b->type.sparse) || mask->type.rank != 2 ||
        a->type.rank != 2 || b->type.rank != 2 ||
        mask->type.shape[0] != a->type.shape[spmx_node_attribute(e->node, "transpose_a")->integer] ||
        mask->type.shape[1] != b->type.shape[!spmx_node_attribute(e->node, "transpose_b")->integer])
        return SPMX_DECLINED;
    SPMX_TRY(cut_by_rows(e, &mask, spmx_mesh_axes(e->mesh)));
    SPMX_TRY(bring_factors(e, mask, &a, &b));
    spmx_label_add(&e->reason, "a dot product for each entry of the mask, which walks the shorter side");
    SPMX_TRY(spmx_emit_sparse_dots(e, mask, a, b, result, both_sparse ? &met : NULL));
    SPMX_TRY(spmx_emit_op(e, "mul", SPMX_INPUTS(mask, *result), NULL, result));
    if (!both_sparse)
        return SPMX_OK;
    SPMX_TRY(spmx_emit_op(e, "to_sparse", &met, 1, NULL, &met));
    met->entries = mask->entries;
    return spmx_emit_op(e, ".at_entries", SPMX_INPUTS(met, *result), NULL, result);
}

SPMX_REGISTER_SPARSE(sparse_dots, "sampled_matmul", expand_masked_product, .priority = 0);
