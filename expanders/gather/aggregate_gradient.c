/* The gradients of a minimum or maximum of dense rows. Telling the winners takes the rows themselves, so they
 * are pulled, and their gradients go back by the same halo plan. */
#include "expanders/dense/dense.h"
#include "expanders/gather/aggregate.h"
#include "expanders/gather/rows.h"

#include <string.h>

SPMX_BUILTIN(gather_aggregate_gradient);

enum { MATRIX, PLACES, ROWS, COTANGENT };
/* Threads that add into the same rows take different columns, a whole number of cache lines each. */
enum { COLUMNS_AT_ONCE = 16 };

typedef struct job {
    const spmx_call *call;
    spmx_segments entries; /* of each stored row of the matrix */
    spmx_ties ties;
    int64_t tasks;
} job;

static void run_task(void *context, int64_t task, int thread) {
    const job *j = context;
    const spmx_dtype dtype = j->call->out->dtype;
    spmx_ties t = j->ties;
    (void)thread;
    if (t.by_weights) {
        t.gather.first = spmx_segments_cut(&j->entries, j->entries.count, task, j->tasks);
        t.gather.last = spmx_segments_cut(&j->entries, j->entries.count, task + 1, j->tasks);
    } else {
        int64_t groups = spmx_divide_up(t.gather.width, COLUMNS_AT_ONCE);
        int64_t first = spmx_share(groups, task, j->tasks) * COLUMNS_AT_ONCE,
                skipped = first * (int64_t)spmx_dtype_size(dtype);
        t.gather.width =
            spmx_min(spmx_share(groups, task + 1, j->tasks) * COLUMNS_AT_ONCE, t.gather.width) - first;
        t.gather.from = (const char *)t.gather.from + skipped;
        t.gather.to = (char *)t.gather.to + skipped;
        t.gradient = (char *)t.gradient + skipped;
    }
    j->call->kernels->ties[((const spmx_semiring *)j->call->params)->reduction][dtype](&t);
}

static spmx_status share_among_ties(spmx_call *call) {
    const spmx_semiring *semiring = call->params;
    const spmx_block *a = call->in[MATRIX];
    const int64_t width = call->in[ROWS]->extent[1];
    job j = {call, .entries = {.count = a->rows,
                               .terms = a->count,
                               .start = a->row_start,
                               .source = call->in[PLACES]->values}};
    if (!call->out->sparse && call->step->output->grows)
        SPMX_TRY(spmx_reserve_rows_like(call->out, call->in[ROWS]));
    if (call->out->count)
        memset(call->out->values, 0, (size_t)call->out->count * spmx_dtype_size(a->dtype));
    if (!a->count || !width)
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(call->scratch, j.entries.target, a->rows));
    for (int64_t row = 0; row < a->rows; row++)
        j.entries.target[row] = (uint32_t)(a->row_coords[row] - a->offset[0]);
    j.ties = (spmx_ties){spmx_gather_of(&j.entries, call->in[ROWS], semiring->weighted ? a : NULL, width),
                         call->out->values, call->out->sparse};
    j.ties.gather.last = a->rows;
    j.ties.gather.to = call->in[COTANGENT]->values;
    j.ties.gather.adds_weights = semiring->adds_weights;
    j.tasks = spmx_segments_tasks(&j.entries, a->rows, width);
    if (!j.ties.by_weights)
        j.tasks = spmx_min(j.tasks, spmx_min(call->threads, spmx_divide_up(width, COLUMNS_AT_ONCE)));
    call->flops = 4 * (double)a->count * (double)width;
    return spmx_call_parallel(call, j.tasks, run_task, &j);
}

static spmx_status type_gradient(const spmx_node *node, spmx_type *result) {
    *result = node->operands[!spmx_node_attribute(node, "by_a")->integer]->type;
    return SPMX_OK;
}

static spmx_status expand_gradient(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"share among ties", share_among_ties, 0};
    const spmx_semiring semiring = spmx_semiring_of(e->node);
    spmx_value *in[] = {[MATRIX] = e->operands[0], [COTANGENT] = e->operands[2]}, *rows = NULL;
    const spmx_layout *layout = NULL;
    if (e->operands[1]->type.sparse)
        return SPMX_DECLINED;
    SPMX_TRY(spmx_emit_gather(e, &in[MATRIX], e->operands[1], SPMX_WHOLE_PATTERN_ROWS, &in[ROWS], &in[PLACES],
                              &layout));
    SPMX_TRY(spmx_relayout(e, &in[COTANGENT], layout));
    if (e->node->type.sparse) {
        SPMX_TRY(spmx_new_like(e, in[MATRIX], e->node->type.dtype, result));
        (*result)->layout.partial = spmx_split_axes(&layout->dim[1]);
        return spmx_emit(e, &kind, &semiring, sizeof semiring, in, COTANGENT + 1, result);
    }
    SPMX_TRY(spmx_new_rows_like(e, in[ROWS], e->node->type.dtype, &rows));
    SPMX_TRY(spmx_emit(e, &kind, &semiring, sizeof semiring, in, COTANGENT + 1, &rows));
    return spmx_emit_scatter_reduce(e, rows, SPMX_REDUCE_SUM, result);
}

static spmx_letters carry_gradient(const spmx_node *node, int operand) {
    static const int8_t letters[][2] = {{SPMX_PRODUCT_ROWS, SPMX_PRODUCT_INNER},
                                        {SPMX_PRODUCT_INNER, SPMX_PRODUCT_COLUMNS},
                                        {SPMX_PRODUCT_ROWS, SPMX_PRODUCT_COLUMNS}};
    int like = operand == SPMX_THE_RESULT ? !spmx_node_attribute(node, "by_a")->integer : operand;
    return spmx_matrix_letters(spmx_type_at(node, operand), letters[like][0], letters[like][1]);
}

SPMX_REGISTER_OP(aggregate_gradient, ".aggregate_gradient",
                 "a, b, cotangent, reduce: str, combine: str, by_a: bool", .type = type_gradient,
                 .carry = carry_gradient);
SPMX_REGISTER_SPARSE(ties_of_dense_rows, ".aggregate_gradient", expand_gradient, .priority = 0);
