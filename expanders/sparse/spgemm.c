/* Sparse @ sparse: the layouts. The result has the rows of the left operand and the columns of the right. */
#include "expanders/sparse/spgemm.h"

#include <math.h>

SPMX_BUILTIN(sparse_spgemm);

/* Axes that cut the columns go to the rows, as do those of `more`. */
static spmx_status move_to_rows(spmx_expansion *e, spmx_layout *layout, spmx_axes axes, spmx_axes more) {
    axes &= spmx_split_axes(&layout->dim[1]);
    SPMX_TRY(spmx_split_coarsen(e->mesh, &layout->dim[1], axes, e->pool));
    return spmx_split_refine(e->mesh, &layout->dim[0], axes | more, e->pool);
}

static spmx_status lay_out(spmx_expansion *e, spmx_value **a, spmx_value **b) {
    spmx_layout left = (*a)->layout, right = (*b)->layout;
    spmx_axes idle = spmx_mesh_axes(e->mesh) & ~spmx_layout_axes(&left) & ~spmx_split_axes(&right.dim[1]);
    if (e->wanted)
        idle &= spmx_layout_axes(e->wanted);
    SPMX_TRY(move_to_rows(e, &left, spmx_mesh_axes(e->mesh), idle));
    SPMX_TRY(spmx_relayout(e, a, &left));
    right = (*b)->layout; /* An open value on both sides has just taken its layout. */
    SPMX_TRY(move_to_rows(e, &right, spmx_split_axes(&left.dim[0]), 0));
    return spmx_relayout(e, b, &right);
}

static spmx_status expand_spgemm(spmx_expansion *e, spmx_value **result) {
    static const char *const transposes[] = {"transpose_a", "transpose_b"};
    if (!e->node->type.sparse || e->node->type.rank != 2)
        return SPMX_DECLINED;
    for (int i = 0; i < 2; i++)
        if (spmx_node_attribute(e->node, transposes[i])->integer)
            SPMX_TRY(spmx_emit_op_with(e, "transpose", SPMX_INPUTS(e->operands[i]), SPMX_NO_ATTRIBUTES,
                                       &e->operands[i]));
    spmx_value *a = e->operands[0], *b = e->operands[1];
    SPMX_TRY(lay_out(e, &a, &b));
    spmx_layout layout = {.dim = {a->layout.dim[0], b->layout.dim[1]}};
    double entries = a->entries * fmax(1, b->entries / fmax(1, (double)b->type.shape[0]));
    if (b->layout.dim[0].count) {
        spmx_value *index = NULL;
        SPMX_TRY(spmx_emit_column_index(e, a, &index));
        SPMX_TRY(spmx_emit_ghost_matrix(e, index, &b));
        spmx_label_add(&e->reason, "each rank fetches the rows of the right operand that it names");
    }
    return spmx_emit_local_spgemm(e, a, b, &layout, entries, result);
}

SPMX_REGISTER_SPARSE(sparse_times_sparse, "matmul", expand_spgemm, .priority = 0);
