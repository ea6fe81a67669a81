/* The minimum or maximum of sparse rows, and its gradients. The rows are fetched, and the result's pattern is
 * found, as for SpGEMM. */
#include "expanders/gather/aggregate.h"
#include "expanders/gather/sparse_table.h"

#include <math.h>
#include <string.h>

SPMX_BUILTIN(gather_aggregate_sparse);

/* The values of PATTERN, the result's, are the places of its columns in B_INDEX. */
enum { A, B, A_INDEX, B_INDEX, PATTERN, COTANGENT };

typedef enum product { EXTREMES, GRADIENT_BY_A, GRADIENT_BY_B } product;

typedef struct params {
    spmx_semiring semiring;
    product product;
} params;

typedef union number {
    double real;
    int64_t integer;
} number;

/* A column of the row that is being made. It has no ties between rows. */
typedef struct cell {
    number extreme;
    double ties, share;
} cell;

typedef struct job {
    const spmx_call *call;
    params how;
    spmx_segments rows;       /* of `a` */
    spmx_entry_range *named;  /* by distinct column of `a`: the entries of that row of `b` */
    const uint32_t *a_places; /* by entry: its column's place among the distinct ones */
    const uint32_t *b_places;
    int64_t columns, tasks;
    cell *cells; /* [threads][columns] */
} job;

#define INLINE static inline __attribute__((always_inline))
#define COMBINE(T)                                                                                           \
    (!s.weighted      ? ((const T *)b)[at]                                                                   \
     : s.adds_weights ? ((const T *)a)[i] + ((const T *)b)[at]                                               \
                      : ((const T *)a)[i] * ((const T *)b)[at])

/* Of entry `i` of `a` and entry `at` of `b`. */
INLINE number term_of(spmx_dtype dtype, spmx_semiring s, const void *a, int64_t i, const void *b,
                      int64_t at) {
    if (spmx_dtype_is_float(dtype))
        return (number){.real = dtype == SPMX_F32 ? COMBINE(float) : COMBINE(double)};
    return (number){.integer = dtype == SPMX_I32 ? (int32_t)COMBINE(uint32_t) : (int64_t)COMBINE(uint64_t)};
}

INLINE bool is_same(double x, double y) {
    return x == y || (x != x && y != y);
}

INLINE void find_extremes(spmx_dtype dtype, const job *j, int64_t row, cell *cells) {
    const spmx_semiring s = j->how.semiring;
    const void *a = j->call->in[A]->values, *b = j->call->in[B]->values;
    const bool most = s.reduction == SPMX_REDUCE_MAX;
    for (int64_t i = j->rows.start[row]; i < j->rows.start[row + 1]; i++)
        for (spmx_entry_range r = j->named[j->a_places[i]]; r.first < r.end; r.first++) {
            cell *c = &cells[j->b_places[r.first]];
            const number x = term_of(dtype, s, a, i, b, r.first), y = c->extreme;
            const bool beats = spmx_dtype_is_float(dtype)
                                   ? y.real == y.real && !(most ? x.real <= y.real : x.real >= y.real)
                               : most ? x.integer > y.integer
                                      : x.integer < y.integer;
            const bool wins = beats || c->ties == 0;
            c->ties = wins ? 1 : c->ties + is_same(x.real, y.real);
            c->extreme = wins ? x : y;
        }
}

static void share_among_ties(const job *j, int64_t row, const cell *cells) {
    const spmx_semiring s = j->how.semiring;
    const spmx_block *out = j->call->out;
    const void *a = j->call->in[A]->values, *b = j->call->in[B]->values;
    const bool by_a = j->how.product == GRADIENT_BY_A;
    for (int64_t i = j->rows.start[row]; i < j->rows.start[row + 1]; i++)
        for (spmx_entry_range r = j->named[j->a_places[i]]; r.first < r.end; r.first++) {
            const cell *c = &cells[j->b_places[r.first]];
            const int64_t own = by_a ? i : r.first, other = by_a ? r.first : i;
            if (!is_same(term_of(out->dtype, s, a, i, b, r.first).real, c->extreme.real))
                continue;
            double slope =
                s.weighted && !s.adds_weights ? spmx_load_real(out->dtype, by_a ? b : a, other) : 1;
            spmx_store_real(out->dtype, out->values, own,
                            spmx_load_real(out->dtype, out->values, own) + slope * c->share);
        }
}

INLINE void make_row(spmx_dtype dtype, const job *j, int64_t row, int64_t out_row, cell *cells) {
    const spmx_block *pattern = j->call->in[PATTERN];
    void *values = j->call->out->values;
    find_extremes(dtype, j, row, cells);
    for (int64_t i = pattern->row_start[out_row]; i < pattern->row_start[out_row + 1]; i++) {
        cell *c = &cells[((const uint32_t *)pattern->values)[i]];
        if (j->how.product != EXTREMES)
            c->share = spmx_load_real(dtype, j->call->in[COTANGENT]->values, i) / c->ties;
        else if (spmx_dtype_is_float(dtype))
            spmx_store_real(dtype, values, i, c->extreme.real);
        else
            spmx_store_integer(dtype, values, i, c->extreme.integer);
        c->ties = 0;
    }
    if (j->how.product != EXTREMES)
        share_among_ties(j, row, cells);
}

static void run_task(void *context, int64_t task, int thread) {
    const job *j = context;
    const spmx_block *a = j->call->in[A], *pattern = j->call->in[PATTERN];
    const int64_t first = spmx_segments_cut(&j->rows, a->rows, task, j->tasks),
                  last = spmx_segments_cut(&j->rows, a->rows, task + 1, j->tasks);
    int64_t out_row =
        first < last ? spmx_lower_bound(pattern->row_coords, pattern->rows, a->row_coords[first]) : 0;
    cell *cells = j->cells + thread * j->columns;
    for (int64_t row = first; row < last && out_row < pattern->rows; row++) {
        if (pattern->row_coords[out_row] != a->row_coords[row])
            continue;
        if (a->dtype == SPMX_F32)
            make_row(SPMX_F32, j, row, out_row++, cells);
        else if (a->dtype == SPMX_F64)
            make_row(SPMX_F64, j, row, out_row++, cells);
        else
            make_row(a->dtype, j, row, out_row++, cells);
    }
}

static spmx_status run_rows(spmx_call *call) {
    const spmx_block *a = call->in[A], *b = call->in[B];
    const spmx_column_index *a_index = call->in[A_INDEX]->values, *b_index = call->in[B_INDEX]->values;
    job j = {call,
             *(const params *)call->params,
             {.count = a->rows, .terms = a->count, .start = a->row_start},
             .a_places = a_index->of,
             b_index->of,
             b_index->count};
    if (!call->out->count)
        return SPMX_OK;
    SPMX_TRY(spmx_find_named_rows(a_index, b, call->scratch, &j.named));
    SPMX_TRY(SPMX_TAKE(call->scratch, j.cells, call->threads * j.columns));
    memset(j.cells, 0, (size_t)(call->threads * j.columns) * sizeof *j.cells);
    if (j.how.product != EXTREMES)
        memset(call->out->values, 0, (size_t)call->out->count * spmx_dtype_size(a->dtype));
    /* Any row of `a` may add to any entry of the gradient by `b`, so that takes one task. */
    j.tasks = j.how.product == GRADIENT_BY_B
                  ? 1
                  : spmx_segments_tasks(&j.rows, a->rows, 16 * (b->count / spmx_max(b->rows, 1) + 1));
    return spmx_call_parallel(call, j.tasks, run_task, &j);
}

/* A rank has whole rows of `a`, so that it can count ties, and fetches the rows of `b` that those name. */
static spmx_status lay_out(spmx_expansion *e, spmx_value **in, spmx_layout *result) {
    spmx_layout left = {.dim[0] = in[A]->layout.dim[0]}, right = in[B]->layout;
    spmx_axes of_columns = spmx_split_axes(&right.dim[1]);
    SPMX_TRY(spmx_split_refine(e->mesh, &left.dim[0], spmx_split_axes(&in[A]->layout.dim[1]), e->pool));
    spmx_axes contested = of_columns & spmx_split_axes(&left.dim[0]);
    SPMX_TRY(spmx_split_coarsen(e->mesh, &right.dim[1], contested, e->pool));
    SPMX_TRY(spmx_split_refine(e->mesh, &right.dim[0], contested, e->pool));
    SPMX_TRY(spmx_relayout(e, &in[A], &left));
    SPMX_TRY(spmx_relayout(e, &in[B], &right));
    *result = (spmx_layout){.dim = {left.dim[0], right.dim[1]}};
    SPMX_TRY(spmx_emit_column_index(e, in[A], &in[A_INDEX]));
    if (right.dim[0].count)
        SPMX_TRY(spmx_emit_ghost_matrix(e, in[A_INDEX], &in[B]));
    return spmx_emit_column_index(e, in[B], &in[B_INDEX]);
}

/* Nothing reads the values of the product, so they are never made. */
static spmx_status emit_pattern(spmx_expansion *e, spmx_value **in, const spmx_layout *layout) {
    spmx_expansion inner = *e;
    spmx_node *node = NULL;
    spmx_value *values = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, node, 1));
    *node = *e->node;
    node->type.shape[0] = in[A]->type.shape[0];
    node->type.shape[1] = in[B]->type.shape[1];
    inner.node = node;
    SPMX_TRY(spmx_emit_local_spgemm(
        &inner, in[A], in[B], layout,
        in[A]->entries * fmax(1, in[B]->entries / fmax(1, (double)in[B]->type.shape[0])), &values));
    in[PATTERN] = values->pattern;
    return SPMX_OK;
}

static spmx_status expand_sparse_rows(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"aggregate sparse rows", run_rows, 0};
    spmx_value *in[COTANGENT + 1] = {e->operands[0], e->operands[1]};
    params how = {spmx_semiring_of(e->node), EXTREMES};
    spmx_layout layout;
    if (!in[B]->type.sparse)
        return SPMX_DECLINED;
    SPMX_TRY(lay_out(e, in, &layout));
    SPMX_TRY(emit_pattern(e, in, &layout));
    if (spmx_node_is(e->node, ".aggregate")) {
        SPMX_TRY(spmx_new_like(e, in[PATTERN], e->node->type.dtype, result));
        return spmx_emit(e, &kind, &how, sizeof how, in, COTANGENT, result);
    }
    bool by_a = spmx_node_attribute(e->node, "by_a")->integer;
    how.product = by_a ? GRADIENT_BY_A : GRADIENT_BY_B;
    in[COTANGENT] = e->operands[2];
    SPMX_TRY(spmx_relayout(e, &in[COTANGENT], &layout));
    SPMX_TRY(spmx_new_partial_like(e, in[by_a ? A : B], spmx_split_axes(&layout.dim[by_a]), result));
    return spmx_emit(e, &kind, &how, sizeof how, in, COTANGENT + 1, result);
}

SPMX_REGISTER_SPARSE(extremes_of_sparse_rows, ".aggregate", expand_sparse_rows, .priority = 0);
SPMX_REGISTER_SPARSE(ties_of_sparse_rows, ".aggregate_gradient", expand_sparse_rows, .priority = 0);
