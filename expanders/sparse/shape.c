/* Transposes and slices of sparse tensors. Neither moves anything between ranks. */
#include "core/entries.h"
#include "expanders/attributes.h"
#include "expanders/sparse/sparse.h"
#include "expanders/sparse/transpose_matrix.h"

#include <string.h>

SPMX_BUILTIN(sparse_shape);

/* A transpose uses a counting sort if there are at most this many columns for each entry, and otherwise a
 * general sort. */
enum { COLUMNS_PER_ENTRY = 4 };

typedef struct permutation {
    int from[SPMX_MAX_RANK];
} permutation;

static spmx_status transpose_entries(spmx_call *call) {
    const permutation *p = call->params;
    const spmx_block *in = call->in[0];
    if (in->rank == 2 && in->extent[1] <= COLUMNS_PER_ENTRY * in->count)
        return spmx_transpose_matrix(in, call->out, call->scratch);
    spmx_entries entries;
    SPMX_TRY(spmx_block_entries(in, call->scratch, &entries));
    for (int64_t i = 0; i < entries.count; i++) {
        int64_t old[SPMX_MAX_SPARSE_RANK], *coords = entries.coords + i * in->rank;
        memcpy(old, coords, (size_t)in->rank * sizeof *old);
        for (int d = 0; d < in->rank; d++)
            coords[d] = old[p->from[d]];
    }
    return spmx_block_from_entries(call->out, &entries, SPMX_REPEATS_MERGE, call->scratch);
}

static spmx_status expand_transpose(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"sparse transpose", transpose_entries, SPMX_SHARED};
    int rank = e->node->type.rank;
    permutation p = {0};
    SPMX_TRY(spmx_permutation(e->node, p.from));
    bool changes = false;
    for (int d = 0; d < rank; d++)
        changes |= p.from[d] != d;
    *result = e->operands[0];
    if (!changes)
        return SPMX_OK;
    if (e->wanted && e->operands[0]->open) {
        spmx_layout before = {0};
        for (int d = 0; d < rank; d++)
            before.dim[p.from[d]] = e->wanted->dim[d];
        SPMX_TRY(spmx_relayout(e, &e->operands[0], &before));
    }
    spmx_rearrangement how = {&kind, &p, sizeof p, .entries = e->operands[0]->entries};
    for (int d = 0; d < rank; d++)
        how.layout.dim[d] = e->operands[0]->layout.dim[p.from[d]];
    return spmx_emit_rearrangement(e, &how, e->operands, 1, result);
}

SPMX_REGISTER_SPARSE(transpose_entries, "transpose", expand_transpose, .priority = 0);

typedef struct window {
    int64_t axis, start, stop;
} window;

/* The entries of a row that lie in the window. */
static void clip_row(const spmx_block *in, const window *w, int64_t row, int64_t *first, int64_t *last) {
    int64_t start = in->row_start[row], count = in->row_start[row + 1] - start;
    if (w->axis == in->rank - 1) {
        *first = start + spmx_lower_bound(in->columns + start, count, w->start);
        *last = start + spmx_lower_bound(in->columns + start, count, w->stop);
        return;
    }
    int64_t coord = spmx_row_coords(in, row)[w->axis];
    *first = start;
    *last = coord >= w->start && coord < w->stop ? start + count : start;
}

static spmx_status slice_entries(spmx_call *call) {
    const window *w = call->params;
    const spmx_block *in = call->in[0];
    size_t size = spmx_dtype_size(in->dtype);
    int leading = in->rank - 1;
    int64_t count = 0, first = 0, last = 0;
    for (int64_t row = 0; row < in->rows; row++) {
        clip_row(in, w, row, &first, &last);
        count += last - first;
    }
    SPMX_TRY(spmx_begin_rows(call->out, spmx_min(in->rows, count), count));
    for (int64_t row = 0; row < in->rows; row++) {
        clip_row(in, w, row, &first, &last);
        if (first == last)
            continue;
        int64_t coords[SPMX_MAX_RANK] = {0};
        memcpy(coords, spmx_row_coords(in, row), (size_t)leading * sizeof *coords);
        coords[w->axis] -= w->start;
        spmx_append_entries(call->out, in, first, last, coords[leading], size);
        spmx_end_row(call->out, coords);
    }
    return SPMX_OK;
}

static spmx_status expand_slice(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"sparse slice", slice_entries, SPMX_SHARED};
    spmx_value *x = e->operands[0];
    int axis = 0;
    window w = {0};
    SPMX_TRY(spmx_slice_range(e->node, &axis, &w.start, &w.stop));
    w.axis = axis;
    int64_t size = x->type.shape[axis], length = w.stop - w.start;
    *result = x;
    if (length == size)
        return SPMX_OK;
    spmx_rearrangement how = {&kind, &w, sizeof w, x->layout, x->entries * (double)length / (double)size};
    SPMX_TRY(spmx_split_window(e, &how.layout.dim[axis], size, w.start, length));
    return spmx_emit_rearrangement(e, &how, e->operands, 1, result);
}

SPMX_REGISTER_SPARSE(slice_entries, "slice", expand_slice, .priority = 0);
