/* top_k and argtop_k. If the last axis is cut, each rank picks its own k best as candidates, only those
 * travel, and the same steps then pick the k best of all candidates. */
#include "expanders/dense/dense.h"
#include "registry/gradient.h"

#include <math.h>
#include <string.h>

SPMX_BUILTIN(dense_top_k);

/* Stands where a rank has fewer than k elements to offer. */
enum { NO_PLACE = -1 };

static const bool gives_values = true, gives_places = false;

static spmx_status type_top(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type;
    int64_t k = spmx_node_attribute(node, "k")->integer;
    SPMX_TRY(spmx_check_computes(node, false));
    if (!x->rank || k < 0 || k > x->shape[x->rank - 1])
        return spmx_fail(SPMX_INVALID, "the last axis of %s does not have k = %" PRId64 " elements",
                         spmx_type_text(x).text, k);
    *result = *x;
    result->sparse = false;
    result->dtype = node->op->config == &gives_values ? x->dtype : SPMX_I64;
    result->shape[x->rank - 1] = k;
    return SPMX_OK;
}

typedef struct candidate {
    int64_t key, place;
} candidate;

/* An integer that sorts as the element does. NaN is the largest, as for argmax, and -0 equals 0. */
static int64_t key_of(spmx_dtype dtype, const void *values, int64_t i) {
    if (!spmx_dtype_is_float(dtype))
        return dtype == SPMX_I32 ? ((const int32_t *)values)[i] : ((const int64_t *)values)[i];
    double value = dtype == SPMX_F32 ? ((const float *)values)[i] : ((const double *)values)[i];
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? INT64_MAX : bits < 0 ? INT64_MIN - bits : bits;
}

static bool is_worse(candidate a, candidate b) {
    return a.key < b.key || (a.key == b.key && a.place > b.place);
}

/* Puts `c` in place of heap[at], in a binary heap whose top is the worst. */
static void sift_down(candidate *heap, int64_t count, int64_t at, candidate c) {
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], c))
            break;
        heap[at] = heap[child];
    }
    heap[at] = c;
}

/* Writes the places of the k best of a row, falling. `offered` is NULL, or has NO_PLACE for each element that
 * does not count. */
static void select_in_row(const spmx_call *call, const char *row, const int64_t *offered, candidate *heap,
                          int64_t *places) {
    const spmx_block *x = call->in[0];
    int64_t n = x->extent[x->rank - 1], k = call->out->extent[x->rank - 1], count = 0, i = 0;
    int64_t size = (int64_t)spmx_dtype_size(x->dtype);
    for (; i < n && count < k; i++)
        if (!offered || offered[i] != NO_PLACE)
            heap[count++] = (candidate){key_of(x->dtype, row, i), i};
    for (int64_t at = count / 2 - 1; at >= 0; at--)
        sift_down(heap, count, at, heap[at]);
    for (; i < n; i++) {
        i += call->kernels->first_above[x->dtype](row + i * size, n - i, row + heap[0].place * size);
        if (i < n && (!offered || offered[i] != NO_PLACE))
            sift_down(heap, count, 0, (candidate){key_of(x->dtype, row, i), i});
    }
    for (int64_t at = count; at < k; at++)
        places[at] = NO_PLACE;
    while (count--) {
        places[count] = heap[0].place;
        sift_down(heap, count, 0, heap[count]);
    }
}

typedef struct selection {
    const spmx_call *call;
    candidate *heaps; /* k for each thread */
    int64_t rows, n, k, task_rows;
} selection;

static void select_in_rows(void *context, int64_t task, int thread) {
    const selection *s = context;
    const spmx_block *x = s->call->in[0];
    const int64_t *offered = s->call->input_count > 1 ? s->call->in[1]->values : NULL;
    for (int64_t r = task * s->task_rows; r < spmx_min((task + 1) * s->task_rows, s->rows); r++)
        select_in_row(s->call,
                      s->n ? (const char *)x->values + (size_t)(r * s->n) * spmx_dtype_size(x->dtype) : NULL,
                      offered ? offered + r * s->n : NULL, s->heaps + thread * s->k,
                      (int64_t *)s->call->out->values + r * s->k);
}

static spmx_status run_select(spmx_call *call) {
    int last = call->out->rank - 1;
    selection s = {call, .n = call->in[0]->extent[last], .k = call->out->extent[last]};
    if (!call->out->count)
        return SPMX_OK;
    s.rows = call->out->count / s.k;
    s.task_rows = spmx_max(SPMX_TASK_ELEMENTS / spmx_max(s.n, 1), 1);
    SPMX_TRY(SPMX_TAKE(call->scratch, s.heaps, call->threads * s.k));
    spmx_call_parallel(call, spmx_divide_up(s.rows, s.task_rows), select_in_rows, &s);
    return SPMX_OK;
}

/* Inputs: places in the rows of a block, and that block. */
static spmx_status run_pick(spmx_call *call) {
    static const int64_t nothing = 0;
    const int64_t *places = call->in[0]->values;
    const spmx_block *from = call->in[1], *out = call->out;
    int64_t n = from->extent[from->rank - 1], k = out->extent[out->rank - 1];
    size_t size = spmx_dtype_size(out->dtype);
    for (int64_t i = 0, row = 0; i < out->count; row += n)
        for (int64_t end = i + k; i < end; i++)
            if (places[i] == NO_PLACE)
                spmx_copy_element(out->values, i, &nothing, 0, size);
            else
                spmx_copy_element(out->values, i, from->values, row + places[i], size);
    return SPMX_OK;
}

/* Inputs: places in the rows of a block, and the outline of that block. */
static spmx_status run_make_global(spmx_call *call) {
    const int64_t *places = call->in[0]->values, offset = call->in[1]->offset[call->in[1]->rank - 1];
    for (int64_t i = 0; i < call->out->count; i++)
        ((int64_t *)call->out->values)[i] = places[i] == NO_PLACE ? NO_PLACE : offset + places[i];
    return SPMX_OK;
}

/* The places of each rank's k best, side by side along the last axis. `offered` may be NULL. */
static spmx_status emit_select(spmx_expansion *e, spmx_value *x, spmx_value *offered, spmx_value **places) {
    static const spmx_step_kind kind = {"select largest", run_select, SPMX_SHARED};
    spmx_type type = e->node->type;
    spmx_layout layout = x->layout;
    int64_t k = type.shape[type.rank - 1];
    type.dtype = SPMX_I64;
    type.shape[type.rank - 1] *= spmx_split_parts(e->mesh, &layout.dim[type.rank - 1]);
    layout.dim[type.rank - 1].bounds = NULL;
    SPMX_TRY(spmx_new_value(e, &type, &layout, places));
    return spmx_emit(e, &kind, &k, sizeof k, (spmx_value *[]){x, offered}, offered ? 2 : 1, places);
}

static spmx_status emit_pick(spmx_expansion *e, spmx_value *places, spmx_value *from, spmx_value **picked) {
    static const spmx_step_kind kind = {"pick", run_pick, SPMX_SHARED};
    SPMX_TRY(spmx_new_like(e, places, from->type.dtype, picked));
    return SPMX_EMIT_PLAIN(e, &kind, picked, places, from);
}

/* Replaces `*x` by the candidates of all ranks, whose places in it are `*offered`. They stay in the order of
 * the ranks, so the earlier of two equal candidates is the one with the earlier place. */
static spmx_status gather_candidates(spmx_expansion *e, spmx_value **x, spmx_value **offered) {
    static const spmx_step_kind kind = {"global places", run_make_global, SPMX_SHARED};
    spmx_value *places = NULL, *outline = NULL;
    SPMX_TRY(emit_select(e, *x, NULL, &places));
    SPMX_TRY(spmx_new_outline(e, *x, &outline));
    SPMX_TRY(spmx_new_like(e, places, SPMX_I64, offered));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &kind, offered, places, outline));
    SPMX_TRY(emit_pick(e, places, *x, x));
    spmx_factor_map maps[2];
    spmx_value *both[] = {*x, *offered};
    spmx_layout layout;
    maps[0] = maps[1] = spmx_factors_except(1U << (e->node->type.rank - 1));
    e->reason = (spmx_label){"each rank offers its own k best"};
    SPMX_TRY(spmx_align(e, both, maps, 2, &e->node->type, maps, &layout));
    *x = both[0];
    *offered = both[1];
    return SPMX_OK;
}

static spmx_status expand_top(spmx_expansion *e, spmx_value **result) {
    const spmx_type *type = &e->node->type;
    int last = type->rank - 1;
    spmx_value *x = e->operands[0], *offered = NULL, *places = NULL;
    int parts = spmx_split_parts(e->mesh, &x->layout.dim[last]);
    if (parts > 1 && type->shape[last] < x->type.shape[last] / parts) {
        SPMX_TRY(spmx_keep_layout(e, &x));
        SPMX_TRY(gather_candidates(e, &x, &offered));
    } else {
        spmx_factor_map map = spmx_factors_except(1U << last);
        spmx_layout layout;
        SPMX_TRY(spmx_align(e, &x, &map, 1, type, &map, &layout));
    }
    SPMX_TRY(emit_select(e, x, offered, &places));
    spmx_value *from = e->node->op->config == &gives_values ? x : offered;
    *result = places;
    return from ? emit_pick(e, places, from, result) : SPMX_OK;
}

SPMX_REGISTER_OP(top_k, "top_k", "x, k: int", .type = type_top, .carry = spmx_carry_rows,
                 .expand = expand_top, .config = &gives_values,
                 .summary = "The k largest along the last axis, falling. NaN counts as the largest.",
                 .sparse_summary = "Falls back to the dense form.");
SPMX_REGISTER_OP(argtop_k, "argtop_k", "x, k: int", .type = type_top, .carry = spmx_carry_rows,
                 .expand = expand_top, .config = &gives_places,
                 .summary = "The places of top_k(x, k), as i64. Of equal elements, the earlier comes first.",
                 .sparse_summary = "Falls back to the dense form.");
SPMX_REGISTER_GRADIENT(top_k, "top_k", "d_x = _put_back(x, argtop_k(x, k), d_result)");

static spmx_status type_put_back(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->sparse = false;
    return SPMX_OK;
}

static spmx_status run_put_back(spmx_call *call) {
    const spmx_block *places = call->in[0], *out = call->out;
    int last = out->rank - 1;
    int64_t n = out->extent[last], k = places->extent[last];
    size_t size = spmx_dtype_size(out->dtype);
    if (out->count)
        memset(out->values, 0, (size_t)out->count * size);
    for (int64_t i = 0; i < places->count; i++) {
        int64_t column = ((const int64_t *)places->values)[i] - out->offset[last];
        if (column >= 0 && column < n)
            spmx_copy_element(out->values, i / k * n + column, call->in[1]->values, i, size);
    }
    return SPMX_OK;
}

static spmx_status expand_put_back(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"put back", run_put_back, 0};
    spmx_factor_map maps[3];
    maps[0] = spmx_factors_except(0);
    maps[1] = maps[2] = spmx_factors_except(1U << (e->node->type.rank - 1));
    SPMX_TRY(spmx_lay_out(e, maps, maps, result));
    return SPMX_EMIT_PLAIN(e, &kind, result, e->operands[1], e->operands[2]);
}

/* Zeros in the shape of `like`, with `values` at `places` along the last axis. */
SPMX_REGISTER_OP(put_back, ".put_back", "like, places, values", .type = type_put_back,
                 .carry = spmx_carry_rows, .expand = expand_put_back);
