/* Sums, means and softmax over the entries of a sparse tensor. */
#include "expanders/attributes.h"
#include "expanders/sparse/at_entries.h"
#include "registry/gradient.h"

#include <string.h>

SPMX_BUILTIN(sparse_reduce);

typedef struct reduction {
    int64_t reduced; /* bit 1 << d for each dimension */
    double divisor;
} reduction;

/* Sums run in 64 bits, so that a long column of f32 loses nothing. */
typedef union total {
    double real;
    uint64_t integer;
} total;

static inline __attribute__((always_inline)) void add_to(total *sum, spmx_dtype dtype, const void *values,
                                                         int64_t i) {
    if (dtype == SPMX_F32)
        sum->real += ((const float *)values)[i];
    else if (dtype == SPMX_F64)
        sum->real += ((const double *)values)[i];
    else
        sum->integer += dtype == SPMX_I32 ? ((const uint32_t *)values)[i] : ((const uint64_t *)values)[i];
}

/* Several partial sums hide the latency of adding floats. */
static inline __attribute__((always_inline)) void add_row(total *to, spmx_dtype dtype, const void *values,
                                                          int64_t i, int64_t end) {
    total sum = *to;
    if (dtype == SPMX_F32 && end - i >= 16) {
        double parts[8] = {0};
        for (; i + 8 <= end; i += 8)
#pragma GCC unroll 8
            for (int j = 0; j < 8; j++)
                parts[j] += ((const float *)values)[i + j];
        sum.real +=
            ((parts[0] + parts[1]) + (parts[2] + parts[3])) + ((parts[4] + parts[5]) + (parts[6] + parts[7]));
    }
    for (; i < end; i++)
        add_to(&sum, dtype, values, i);
    *to = sum;
}

/* `strides` lead from a dimension of the operand into `totals`, and are 0 where it is reduced. */
static inline __attribute__((always_inline)) void add_entries(const spmx_block *in, spmx_dtype dtype,
                                                              const int64_t *strides, total *totals) {
    int last = in->rank - 1;
    const int64_t *columns = in->columns, offset = in->offset[last];
    const void *values = in->values;
    bool as_one_row = strides[last]; /* whether all rows add to the same sums */
    for (int d = 0; d < last; d++)
        as_one_row &= !strides[d] || in->extent[d] == 1;
    const int64_t step = as_one_row ? in->rows : 1;
    for (int64_t row = 0; row < in->rows; row += step) {
        total *sums = totals;
        for (int d = 0; d < last; d++)
            sums += (spmx_row_coords(in, row)[d] - in->offset[d]) * strides[d];
        int64_t first = in->row_start[row], end = in->row_start[row + step];
        if (strides[last]) {
            for (int64_t i = first; i < end; i++)
                add_to(&sums[columns[i] - offset], dtype, values, i);
        } else {
            add_row(sums, dtype, values, first, end);
        }
    }
}

static spmx_status sum_entries(spmx_call *call) {
    const reduction *r = call->params;
    const spmx_block *in = call->in[0];
    spmx_block *out = call->out;
    if (!out->count)
        return SPMX_OK;
    int64_t strides[SPMX_MAX_RANK] = {0}, stride = 1;
    for (int d = in->rank - 1; d >= 0; d--)
        if (!(r->reduced >> d & 1)) {
            strides[d] = stride;
            stride *= in->extent[d];
        }
    total *totals = out->values;
    if (spmx_dtype_size(out->dtype) != sizeof *totals)
        SPMX_TRY(SPMX_TAKE(call->scratch, totals, out->count));
    memset(totals, 0, (size_t)out->count * sizeof *totals);
    if (in->dtype == SPMX_F32) {
        add_entries(in, SPMX_F32, strides, totals);
        for (int64_t i = 0; i < out->count; i++)
            ((float *)out->values)[i] = (float)(totals[i].real / r->divisor);
    } else if (in->dtype == SPMX_F64) {
        add_entries(in, SPMX_F64, strides, totals);
        for (int64_t i = 0; i < out->count && r->divisor != 1; i++)
            totals[i].real /= r->divisor;
    } else if (in->dtype == SPMX_I32) {
        add_entries(in, SPMX_I32, strides, totals);
        for (int64_t i = 0; i < out->count; i++)
            ((uint32_t *)out->values)[i] = (uint32_t)totals[i].integer;
    } else {
        add_entries(in, SPMX_I64, strides, totals);
    }
    call->flops = (double)in->count;
    return SPMX_OK;
}

static spmx_status expand_sum(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"sum entries", sum_entries, SPMX_SHARED};
    const spmx_type *type = &e->operands[0]->type;
    unsigned axes = 0;
    SPMX_TRY(spmx_reduced_axes(e->node, &axes));
    reduction r = {axes, 1};
    spmx_factor_map map = spmx_factors_except(0), result_map = spmx_factors_except(~0U);
    for (int d = 0, kept = 0; d < type->rank; d++) {
        if (!(r.reduced >> d & 1)) {
            result_map.of[kept++] = (int8_t)d;
            continue;
        }
        kept += e->node->type.rank == type->rank;
        r.divisor *= *(const bool *)e->config ? (double)type->shape[d] : 1;
    }
    spmx_layout layout;
    SPMX_TRY(spmx_align(e, e->operands, &map, 1, &e->node->type, &result_map, &layout));
    SPMX_TRY(spmx_new_value(e, &e->node->type, &layout, result));
    return SPMX_EMIT(e, &kind, &r, result, e->operands[0]);
}

static const bool divides = true, only_adds = false;
SPMX_REGISTER_SPARSE(sum_entries, "reduce_sum", expand_sum, .config = &only_adds);
SPMX_REGISTER_SPARSE(mean_of_entries, "reduce_mean", expand_sum, .config = &divides);

static spmx_status softmax_type(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    if (result->dtype != SPMX_F32 && result->dtype != SPMX_F64)
        return spmx_fail(SPMX_INVALID, "the operand must hold f32 or f64, not %s",
                         spmx_dtype_name(result->dtype));
    return SPMX_OK;
}

static void softmax_rows(spmx_call *call, int64_t first, int64_t last) {
    const spmx_block *in = call->in[0];
    call->kernels->segment_softmax[in->dtype](&(spmx_segmented){
        .first = first, .last = last, .start = in->row_start, .from = in->values, .to = call->out->values});
}

static spmx_status softmax_entries(spmx_call *call) {
    spmx_for_rows(call, call->in[0], softmax_rows);
    return SPMX_OK;
}

static void combine(const spmx_call *call, spmx_operator code, spmx_map map, spmx_map_operand a,
                    spmx_map_operand b) {
    map.a = a;
    map.b = b;
    call->kernels->map[code][call->out->dtype](&map);
}

/* For each entry of the rows: with one input, the sum of its row. With two, y and d, it is y * (d - s), where
 * s is the row's sum of y * d. A few rows go through all passes while they are in the cache. */
static void spread_sums(spmx_call *call, int64_t first, int64_t last) {
    enum { ROWS = 64 };
    const spmx_dtype dtype = call->out->dtype;
    const size_t size = spmx_dtype_size(dtype);
    const bool of_softmax = call->input_count == 2;
    char *to = call->out->values;
    union {
        float f32[ROWS];
        double f64[ROWS];
    } sums;
    for (; first < last; first += ROWS) {
        spmx_segmented rows = {.last = spmx_min(ROWS, last - first),
                               .start = call->out->row_start + first,
                               .from = of_softmax ? to : call->in[0]->values,
                               .to = &sums};
        size_t at = (size_t)rows.start[0] * size;
        spmx_map map = {.rows = 1, .width = rows.start[rows.last] - rows.start[0], .to = to + at};
        spmx_map_operand y = {(const char *)call->in[0]->values + at, 0, 1}, made = {map.to, 0, 1},
                         d = {(const char *)call->in[of_softmax]->values + at, 0, 1};
        if (of_softmax)
            combine(call, SPMX_MUL, map, y, d);
        call->kernels->segment_sum[dtype](&rows);
        for (int64_t r = 0; r < rows.last; r++)
            if (dtype == SPMX_F32)
                spmx_fill_elements(to, rows.start[r], rows.start[r + 1], rows.start[rows.last], &sums.f32[r],
                                   sizeof(float));
            else
                spmx_fill_elements(to, rows.start[r], rows.start[r + 1], rows.start[rows.last], &sums.f64[r],
                                   sizeof(double));
        if (of_softmax) {
            combine(call, SPMX_SUB, map, d, made);
            combine(call, SPMX_MUL, map, y, made);
        }
    }
}

static spmx_status sum_rows(spmx_call *call) {
    spmx_for_rows(call, call->in[0], spread_sums);
    return SPMX_OK;
}

/* The config is a step that needs whole rows, and keeps the pattern. */
static spmx_status expand_by_rows(spmx_expansion *e, spmx_value **result) {
    spmx_factor_map map = spmx_factors_except(1U << (e->node->type.rank - 1));
    spmx_layout layout;
    SPMX_TRY(spmx_align(e, e->operands, &map, 1, &e->node->type, &map, &layout));
    SPMX_TRY(spmx_align_to_mask(e, e->operands, e->operands + 1, e->node->operand_count - 1));
    SPMX_TRY(spmx_new_like(e, e->operands[0], e->node->type.dtype, result));
    return spmx_emit(e, e->config, NULL, 0, e->operands, e->node->operand_count, result);
}

static spmx_status expand_dense_softmax(spmx_expansion *e, spmx_value **result) {
    return spmx_emit_op_with(e, "softmax", e->operands, 1, SPMX_NO_ATTRIBUTES, result);
}

static spmx_status pull_back_softmax(spmx_backward *b, spmx_node **gradient) {
    return spmx_formula(&b->scope, gradient, "%s",
                        b->node->type.sparse
                            ? "_softmax_gradient(result, d_result)"
                            : "result * (d_result - reduce_sum(d_result * result, axis=-1, keepdims=true))");
}

static const spmx_step_kind softmax_step = {"sparse_softmax", softmax_entries, SPMX_SHARED},
                            row_sums_step = {"row sums", sum_rows, SPMX_SHARED};

SPMX_REGISTER_OP(
    sparse_softmax, "sparse_softmax", "x", .type = softmax_type, .carry = spmx_carry_trailing,
    .expand = expand_dense_softmax,
    .summary =
        "Softmax over the stored entries of each row, along the last axis. Of a dense tensor it is softmax.",
    .sparse_summary = "Keeps the pattern; absent entries take no share, and an empty row stays empty.");
SPMX_REGISTER_SPARSE(softmax_entries, "sparse_softmax", expand_by_rows, .config = &softmax_step);
SPMX_REGISTER_GRADIENT(sparse_softmax, "sparse_softmax", "", .rule = pull_back_softmax);

/* Each entry of a sparse tensor becomes the sum of its row. Unlike reduce_sum, it spends nothing on empty
 * rows. */
SPMX_REGISTER_OP(row_sums, ".row_sums", "x", .type = softmax_type, .carry = spmx_carry_trailing);
SPMX_REGISTER_SPARSE(row_sums, ".row_sums", expand_by_rows, .config = &row_sums_step);
SPMX_REGISTER_GRADIENT(row_sums, ".row_sums", "d_x = _row_sums(d_result)");

/* The gradient of a sparse softmax, from its result `y` and that one's cotangent `d`. It has the pattern of
 * `y`. */
SPMX_REGISTER_OP(softmax_gradient, ".softmax_gradient", "y, d", .type = softmax_type,
                 .carry = spmx_carry_trailing);
SPMX_REGISTER_SPARSE(softmax_gradient, ".softmax_gradient", expand_by_rows, .config = &row_sums_step);
SPMX_REGISTER_GRADIENT(softmax_gradient, ".softmax_gradient",
                       "d_y = d_result * (d - _row_sums(d * y)) - d * _row_sums(d_result * y); d_d = "
                       "_softmax_gradient(y, d_result)");
