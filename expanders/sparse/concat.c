/* Concatenation with sparse operands. */
#include "expanders/sparse/sparse.h"

#include <math.h>
#include <string.h>

SPMX_BUILTIN(sparse_concat);

/* The layouts of only so many operands are tried, so that planning stays linear in their number. */
enum { MOST_CANDIDATES = 8 };

typedef struct cursor {
    const spmx_block *block;
    int64_t row;
    int64_t shift[SPMX_MAX_SPARSE_RANK];
    int64_t coords[SPMX_MAX_SPARSE_RANK]; /* of `row`, in the result */
} cursor;

static void move_to(cursor *c, int64_t row) {
    c->row = row;
    for (int d = 0; d < c->block->rank - 1 && row < c->block->rows; d++)
        c->coords[d] = spmx_row_coords(c->block, row)[d] + c->shift[d];
}

static void merge_rows(cursor *cursors, int count, spmx_block *out) {
    size_t size = spmx_dtype_size(out->dtype);
    int leading = out->rank - 1;
    for (;;) {
        cursor *least = NULL;
        for (cursor *c = cursors; c < cursors + count; c++)
            if (c->row < c->block->rows &&
                (!least || spmx_compare_coords(c->coords, least->coords, leading) < 0))
                least = c;
        if (!least)
            return;
        int64_t coords[SPMX_MAX_SPARSE_RANK];
        memcpy(coords, least->coords, sizeof coords);
        for (cursor *c = least; c < cursors + count; c++)
            if (c->row < c->block->rows && spmx_compare_coords(c->coords, coords, leading) == 0) {
                const int64_t *start = c->block->row_start + c->row;
                spmx_append_entries(out, c->block, start[0], start[1], c->shift[leading], size);
                move_to(c, c->row + 1);
            }
        spmx_end_row(out, coords);
    }
}

static spmx_status concat_entries(spmx_call *call) {
    int axis = *(const int *)call->params;
    int64_t rows = 0, count = 0, shift = 0;
    cursor *cursors = NULL;
    SPMX_TRY(SPMX_TAKE(call->scratch, cursors, call->input_count));
    for (int i = 0; i < call->input_count; i++) {
        cursors[i] = (cursor){.block = call->in[i]};
        cursors[i].shift[axis] = shift;
        move_to(&cursors[i], 0);
        shift += call->step->inputs[i]->type.shape[axis];
        rows += call->in[i]->rows;
        count += call->in[i]->count;
    }
    SPMX_TRY(spmx_begin_rows(call->out, rows, count));
    int together = axis == 0 ? 1 : call->input_count;
    for (int i = 0; i < call->input_count; i += together)
        merge_rows(cursors + i, together, call->out);
    return SPMX_OK;
}

/* Moves the sparse operands to where their entries lie in a result under `layout`. With a `cost`, only works
 * out what that would take. */
static spmx_status bring_operands(spmx_expansion *e, int axis, const spmx_layout *layout, double *cost) {
    int64_t start = 0;
    for (int i = 0; i < e->node->operand_count; i++) {
        spmx_layout part = *layout;
        int64_t length = e->operands[i]->type.shape[axis];
        SPMX_TRY(spmx_split_window(e, &part.dim[axis], e->node->type.shape[axis], start, length));
        if (cost)
            *cost += spmx_relayout_cost(e, e->operands[i], &part);
        else
            SPMX_TRY(spmx_relayout(e, &e->operands[i], &part));
        start += length;
    }
    return SPMX_OK;
}

static spmx_status choose_layout(spmx_expansion *e, int axis, spmx_layout *best) {
    double least = INFINITY;
    if (e->wanted) {
        *best = *e->wanted;
        return SPMX_OK;
    }
    for (int i = 0; i < e->node->operand_count && i < MOST_CANDIDATES; i++) {
        spmx_layout candidate = e->operands[i]->layout;
        candidate.dim[axis].bounds = NULL;
        double cost = 0;
        SPMX_TRY(bring_operands(e, axis, &candidate, &cost));
        if (i == 0 || cost < least) {
            least = cost;
            *best = candidate;
        }
    }
    return SPMX_OK;
}

static spmx_status expand_sparse(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"sparse concat", concat_entries, SPMX_SHARED};
    if (!e->node->type.sparse)
        return SPMX_DECLINED;
    *result = e->operands[0];
    if (e->node->operand_count == 1)
        return SPMX_OK;
    int axis = 0;
    SPMX_TRY(spmx_node_axis(e->node, "axis", e->node->type.rank, &axis));
    spmx_rearrangement how = {&kind, &axis, sizeof axis, .entries = 0};
    SPMX_TRY(choose_layout(e, axis, &how.layout));
    SPMX_TRY(bring_operands(e, axis, &how.layout, NULL));
    for (int i = 0; i < e->node->operand_count; i++)
        how.entries += e->operands[i]->entries;
    return spmx_emit_rearrangement(e, &how, e->operands, e->node->operand_count, result);
}

/* The sparse operands become dense where the largest dense one lies. The result holds all of them anyway. */
static spmx_status expand_mixed(spmx_expansion *e, spmx_value **result) {
    SPMX_TRY(spmx_refuse_to_fill_in(e->node));
    int axis = 0, count = e->node->operand_count;
    SPMX_TRY(spmx_node_axis(e->node, "axis", e->node->type.rank, &axis));
    spmx_value *largest = NULL;
    for (int i = 0; i < count; i++)
        if (!e->operands[i]->type.sparse && (!largest || e->operands[i]->entries > largest->entries))
            largest = e->operands[i];
    if (!largest)
        return SPMX_DECLINED;
    spmx_layout layout = largest->layout;
    layout.dim[axis].bounds = NULL;
    for (int i = 0; i < count; i++) {
        spmx_value **operand = &e->operands[i];
        if (!(*operand)->type.sparse)
            continue;
        if (spmx_layout_axes(&layout) && !largest->open) {
            SPMX_TRY(spmx_relayout(e, operand, &layout));
            SPMX_TRY(spmx_emit_dense_form(e, operand));
        } else {
            SPMX_TRY(spmx_emit_op_with(e, "to_dense", SPMX_INPUTS(*operand), SPMX_NO_ATTRIBUTES, operand));
        }
    }
    return spmx_emit_op_with(e, "concat", e->operands, count,
                             SPMX_ATTRIBUTES(SPMX_INT_ATTRIBUTE("axis", axis)), result);
}

SPMX_REGISTER_SPARSE(concat_entries, "concat", expand_sparse, .priority = 0);
SPMX_REGISTER_SPARSE(concat_mixed, "concat", expand_mixed, .priority = -1);
