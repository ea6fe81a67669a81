/* Concatenation: its type for all operands, and its dense form. */
#include "expanders/dense/dense.h"
#include "expanders/dense/fused_map.h"
#include "expanders/sparse/sparse.h"
#include "registry/gradient.h"

SPMX_BUILTIN(dense_concat);

static spmx_status type_concat(const spmx_node *node, spmx_type *result) {
    const spmx_type *first = &node->operands[0]->type;
    int axis = 0;
    SPMX_TRY(spmx_check_one_dtype(node));
    SPMX_TRY(spmx_node_axis(node, "axis", first->rank, &axis));
    *result = *first;
    for (int i = 1; i < node->operand_count; i++) {
        spmx_type other = node->operands[i]->type;
        if (__builtin_add_overflow(result->shape[axis], other.shape[axis], &result->shape[axis]))
            return spmx_fail(SPMX_INVALID, "the size along axis %d does not fit in 64 bits", axis);
        other.shape[axis] = first->shape[axis];
        if (!spmx_same_shape(first, &other))
            return spmx_fail(SPMX_INVALID, "%s and %s may differ only along axis %d",
                             spmx_type_text(first).text, spmx_type_text(&node->operands[i]->type).text, axis);
        result->sparse &= other.sparse;
    }
    return SPMX_OK;
}

/* A row is all that follows one position in the dimensions before the axis. */
typedef struct concat_params {
    int64_t rows, row_bytes, task_rows;
    struct concat_operand {
        int64_t bytes; /* of a row */
        int64_t placed;
    } operands[];
} concat_params;

typedef struct concat_job {
    const spmx_call *call;
    spmx_concat_piece *pieces;
} concat_job;

static void join_rows(void *context, int64_t task, int thread) {
    (void)thread;
    const concat_job *job = context;
    const spmx_call *call = job->call;
    const concat_params *p = call->params;
    int64_t first_row = task * p->task_rows, end_row = spmx_min(first_row + p->task_rows, p->rows);
    char *to = call->out->values;
    for (int first = 0, end = 0; first < call->input_count; first = end) {
        int64_t bytes = 0;
        for (; end < call->input_count && p->operands[end].placed == p->operands[first].placed; end++)
            bytes += p->operands[end].bytes;
        if (!p->operands[first].placed)
            call->kernels->concat(to, (size_t)p->row_bytes, job->pieces + first, end - first, first_row,
                                  end_row);
        to += bytes;
    }
}

static spmx_status run_concat(spmx_call *call) {
    const concat_params *p = call->params;
    concat_job job = {.call = call};
    if (call->out->count == 0)
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(call->scratch, job.pieces, call->input_count));
    for (int i = 0; i < call->input_count; i++) {
        size_t bytes = (size_t)p->operands[i].bytes;
        job.pieces[i] = (spmx_concat_piece){call->in[i]->values, bytes, bytes};
    }
    spmx_call_parallel(call, spmx_divide_up(p->rows, p->task_rows), join_rows, &job);
    return SPMX_OK;
}

/* The layout that keeps the axis split, if the result is wanted so or most of the operands' bytes lie so. */
static const spmx_layout *split_along(const spmx_expansion *e, int axis, spmx_layout *layout) {
    const spmx_value *largest = NULL;
    double lead = 0;
    if (e->wanted)
        return e->wanted->dim[axis].count ? e->wanted : NULL;
    for (int i = 0; i < e->node->operand_count; i++) {
        const spmx_value *value = e->operands[i];
        bool split = value->layout.dim[axis].count;
        lead += split ? value->entries : spmx_layout_axes(&value->layout) ? -value->entries : 0;
        largest = split && (!largest || value->entries > largest->entries) ? value : largest;
    }
    if (!largest || lead <= 0)
        return NULL;
    *layout = largest->layout;
    layout->dim[axis].bounds = NULL;
    return layout;
}

static spmx_status lay_out(spmx_expansion *e, int axis, spmx_value **result) {
    const spmx_type *type = &e->node->type;
    spmx_layout room;
    const spmx_layout *layout = split_along(e, axis, &room);
    if (!layout) {
        spmx_factor_map *maps = NULL;
        SPMX_TRY(SPMX_POOL_NEW(e->pool, maps, e->node->operand_count));
        for (int i = 0; i < e->node->operand_count; i++)
            maps[i] = spmx_factors_except(1U << axis);
        return spmx_lay_out(e, maps, maps, result);
    }
    for (int64_t i = 0, start = 0; i < e->node->operand_count; start += e->operands[i++]->type.shape[axis]) {
        spmx_layout part = *layout;
        SPMX_TRY(spmx_split_window(e, &part.dim[axis], type->shape[axis], start,
                                   e->operands[i]->type.shape[axis]));
        SPMX_TRY(spmx_relayout(e, &e->operands[i], &part));
    }
    e->reason = (spmx_label){"the axis stays split, and each operand goes to its place in the result"};
    return spmx_new_value(e, type, layout, result);
}

static bool place(const spmx_expansion *e, int i, spmx_value *whole, int64_t column) {
    const spmx_node *node = e->node->operands[i];
    const spmx_step *maker = e->operands[i]->maker;
    return node->placed && maker && maker->source == node && !spmx_has_epilogue(maker) &&
           spmx_place(e->operands[i], whole, column);
}

static spmx_status expand_concat(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"concat", run_concat, 0};
    const spmx_type *type = &e->node->type;
    int axis = 0, count = e->node->operand_count, placed = 0;
    *result = e->operands[0];
    if (count == 1)
        return SPMX_OK;
    SPMX_TRY(spmx_node_axis(e->node, "axis", type->rank, &axis));
    SPMX_TRY(lay_out(e, axis, result));
    concat_params *p = NULL;
    size_t params_size = sizeof *p + (size_t)count * sizeof *p->operands;
    int64_t size = (int64_t)spmx_dtype_size(type->dtype);
    SPMX_TRY(spmx_pool_take(e->pool, &p, 1, params_size));
    p->rows = spmx_product(spmx_extents(*result), axis);
    for (int i = 0; i < count; i++) {
        p->operands[i].bytes = p->rows ? e->operands[i]->block.count / p->rows * size : 0;
        p->operands[i].placed = axis == type->rank - 1 && place(e, i, *result, p->row_bytes / size);
        p->row_bytes += p->operands[i].bytes;
        placed += (int)p->operands[i].placed;
    }
    p->task_rows = spmx_max(SPMX_TASK_ELEMENTS / spmx_max(p->row_bytes / size, 1), 1);
    if (placed)
        spmx_label_add(&e->reason, "%s%d of %d operands are written straight into it",
                       e->reason.text[0] ? "; " : "", placed, count);
    return spmx_emit(e, &kind, p, params_size, e->operands, count, result);
}

SPMX_REGISTER_OP(concat, "concat", "operands..., axis: int = 0", .type = type_concat,
                 .carry = spmx_carry_other_axes, .expand = expand_concat,
                 .summary = "One or more tensors of any one dtype, joined along an axis.",
                 .sparse_summary = "Sparse if all are. With dense ones among them the result is dense.");

static spmx_status cut_apart(spmx_backward *b, spmx_node **gradient) {
    int axis = 0;
    int64_t start = 0;
    SPMX_TRY(spmx_node_axis(b->node, "axis", b->node->type.rank, &axis));
    for (int i = 0; i < b->operand; i++)
        start += b->node->operands[i]->type.shape[axis];
    return spmx_formula(&b->scope, gradient, "slice(d_result, axis, %" PRId64 ", %" PRId64 ")", start,
                        start + b->node->operands[b->operand]->type.shape[axis]);
}

SPMX_REGISTER_GRADIENT(concat, "concat", "", .rule = cut_apart);

static spmx_status mark_placed(spmx_nodes *nodes, spmx_node *node) {
    (void)nodes;
    int axis = 0;
    SPMX_TRY(spmx_node_axis(node, "axis", node->type.rank, &axis));
    for (int i = 0; i < node->operand_count && axis == node->type.rank - 1; i++)
        node->operands[i]->placed = node->operands[i]->uses == 1;
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(
    write_into_concat, "concat", mark_placed, .priority = -200,
    .summary = "Bags and lookups are written straight into the concat that alone reads them.");
