/* Between sparse and dense, and sparse tensors made from nothing but a pattern. */
#include "expanders/attributes.h"
#include "expanders/sparse/sparse.h"

#include <string.h>

SPMX_BUILTIN(sparse_convert);

static spmx_status to_dense_type(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->sparse = false;
    return SPMX_OK;
}

static spmx_status scatter_entries(spmx_call *call) {
    const spmx_block *in = call->in[0];
    spmx_block *out = call->out;
    size_t size = spmx_dtype_size(out->dtype);
    int last = out->rank - 1;
    if (out->count)
        memset(out->values, 0, (size_t)out->count * size);
    spmx_box rows = spmx_block_box(out);
    rows.rank = last;
    for (int64_t row = 0; row < in->rows; row++) {
        int64_t base =
            spmx_box_index(&rows, spmx_row_coords(in, row)) * out->extent[last] - out->offset[last];
        for (int64_t i = in->row_start[row], end = in->row_start[row + 1]; i < end; i++)
            spmx_copy_element(out->values, base + in->columns[i], in->values, i, size);
    }
    return SPMX_OK;
}

spmx_status spmx_emit_dense_form(spmx_expansion *e, spmx_value **value) {
    static const spmx_step_kind kind = {"to_dense", scatter_entries, SPMX_SHARED};
    spmx_value *sparse = *value;
    spmx_type type = sparse->type;
    type.sparse = false;
    spmx_status status = spmx_new_value(e, &type, &sparse->layout, value);
    if (status == SPMX_NO_MEMORY && type.shape[type.rank - 1] == SPMX_NOMINAL_WIDTH)
        return spmx_fail(status, "%s; if it comes from split, give that a width", spmx_error_message());
    SPMX_TRY(status);
    return SPMX_EMIT_PLAIN(e, &kind, value, sparse);
}

/* The layout for the dense result. The operand is moved there while it is still sparse, which sends fewer
 * bytes. */
static spmx_layout dense_layout(const spmx_expansion *e) {
    if (e->wanted)
        return *e->wanted;
    spmx_layout layout = e->operands[0]->layout;
    if (spmx_is_small(&e->node->type))
        return layout;
    if (spmx_layout_axes(&layout) != spmx_mesh_axes(e->mesh))
        return spmx_layout_spread(e->mesh, &e->node->type);
    for (int d = 0; d < e->node->type.rank; d++)
        layout.dim[d].bounds = NULL;
    return layout;
}

static spmx_status expand_to_dense(spmx_expansion *e, spmx_value **result) {
    spmx_layout layout = dense_layout(e);
    *result = e->operands[0];
    SPMX_TRY(spmx_relayout(e, result, &layout));
    return spmx_emit_dense_form(e, result);
}

static spmx_status expand_to_itself(spmx_expansion *e, spmx_value **result) {
    *result = e->operands[0];
    return SPMX_OK;
}

SPMX_REGISTER_OP(to_dense, "to_dense", "x", .type = to_dense_type, .carry = spmx_carry_trailing,
                 .expand = expand_to_itself,
                 .summary = "The dense form of x, with zeros or empty strings in its absent entries.",
                 .sparse_summary = "No warning, and allowed under --no-densify.");
SPMX_REGISTER_SPARSE(scatter_entries, "to_dense", expand_to_dense, .priority = 0);
SPMX_REGISTER_GRADIENT(to_dense, "to_dense", "d_x = d_result");

/* to_dense, for a gradient: see expanders/rewrites/cotangents.c. */
SPMX_REGISTER_OP(spread, ".spread", "x", .type = to_dense_type, .carry = spmx_carry_trailing);
SPMX_REGISTER_SPARSE(spread_entries, ".spread", expand_to_dense, .priority = 0);
SPMX_REGISTER_GRADIENT(spread, ".spread", "d_x = d_result");

static spmx_status to_sparse_type(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->sparse = true;
    return spmx_type_check(result);
}

static inline bool is_nonzero(spmx_dtype dtype, const void *values, int64_t i) {
    switch (dtype) {
    case SPMX_F32:
        return ((const float *)values)[i] != 0;
    case SPMX_STR:
        return ((const spmx_string *)values)[i].size != 0;
    default:
        return spmx_load_real(dtype, values, i) != 0;
    }
}

static spmx_status keep_nonzeros(spmx_call *call) {
    const spmx_block *in = call->in[0];
    spmx_block *out = call->out;
    size_t size = spmx_dtype_size(in->dtype);
    int last = in->rank - 1;
    int64_t count = 0, width = in->extent[last];
    for (int64_t i = 0; i < in->count; i++)
        count += is_nonzero(in->dtype, in->values, i);
    int64_t rows = in->sparse ? in->rows : count ? in->count / width : 0;
    SPMX_TRY(spmx_begin_rows(out, spmx_min(rows, count), count));
    spmx_box box = spmx_block_box(in), at = box;
    box.rank = last;
    for (int64_t row = 0; row < rows; row++, spmx_box_next(&box, at.offset)) {
        int64_t first = in->sparse ? in->row_start[row] : row * width;
        int64_t end = in->sparse ? in->row_start[row + 1] : first + width;
        for (int64_t i = first; i < end; i++)
            if (is_nonzero(in->dtype, in->values, i)) {
                out->columns[out->count] = in->sparse ? in->columns[i] : in->offset[last] + i - first;
                spmx_copy_element(out->values, out->count++, in->values, i, size);
            }
        spmx_end_row(out, in->sparse ? spmx_row_coords(in, row) : at.offset);
    }
    return SPMX_OK;
}

static spmx_status expand_to_sparse(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"to_sparse", keep_nonzeros, SPMX_SHARED};
    const double assumed_density = 0.1;
    spmx_value *x = e->operands[0];
    double entries = x->type.sparse ? x->entries : x->entries * assumed_density;
    SPMX_TRY(spmx_new_sparse(e, &e->node->type, &x->layout, entries, result));
    return SPMX_EMIT_PLAIN(e, &kind, result, x);
}

SPMX_REGISTER_OP(to_sparse, "to_sparse", "x", .type = to_sparse_type, .carry = spmx_carry_trailing,
                 .expand = expand_to_sparse,
                 .summary = "A sparse tensor that stores the non-zeros of x, or its non-empty strings.",
                 .sparse_summary = "Drops the stored zeros.");
SPMX_REGISTER_SPARSE(drop_zeros, "to_sparse", expand_to_sparse, .priority = 0);
SPMX_REGISTER_GRADIENT(to_sparse, "to_sparse", "d_x = d_result");

static spmx_status pattern_type(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    if (!result->sparse)
        return spmx_fail(SPMX_INVALID,
                         "the operand must be sparse, not %s; to_sparse(x) stores its non-zeros",
                         spmx_type_text(result).text);
    if (result->dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID,
                         "the operand must hold numbers, not str; hash_bucket keeps its pattern");
    return SPMX_OK;
}

static spmx_status expand_pattern(spmx_expansion *e, spmx_value **result) {
    return spmx_emit_filled(e, e->operands[0], 1, result);
}

SPMX_REGISTER_OP(pattern, "pattern", "x", .type = pattern_type, .carry = spmx_carry_trailing,
                 .expand = expand_pattern,
                 .summary = "1 at each stored entry of the sparse tensor x, in its dtype, as in ids + 100 * "
                            "pattern(ids) or pattern(a + transpose(a)).",
                 .sparse_summary = "Keeps the pattern, stored zeros included.");
SPMX_REGISTER_SPARSE(ones_on_pattern, "pattern", expand_pattern, .priority = 0);
SPMX_REGISTER_GRADIENT(pattern, "pattern", "d_x = 0");

static spmx_status eye_type(const spmx_node *node, spmx_type *result) {
    int64_t n = spmx_node_attribute(node, "n")->integer;
    *result = (spmx_type){.sparse = true, .rank = 2, .shape = {n, n}};
    SPMX_TRY(spmx_numeric_dtype(node, &result->dtype));
    return spmx_type_check(result);
}

static spmx_status write_diagonal(spmx_call *call) {
    spmx_block *out = call->out;
    int64_t first = spmx_max(out->offset[0], out->offset[1]);
    int64_t end = spmx_min(out->offset[0] + out->extent[0], out->offset[1] + out->extent[1]);
    int64_t count = spmx_max(end - first, 0);
    SPMX_TRY(spmx_block_reserve_sparse(out, count, count));
    for (int64_t i = 0; i < count; i++) {
        out->row_coords[i] = out->columns[i] = first + i;
        out->row_start[i + 1] = i + 1;
        spmx_store_integer(out->dtype, out->values, i, 1);
    }
    return SPMX_OK;
}

static spmx_status expand_eye(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"eye", write_diagonal, 0};
    spmx_layout layout = e->wanted ? *e->wanted : spmx_layout_along(e->mesh, 0);
    SPMX_TRY(spmx_new_sparse(e, &e->node->type, &layout, (double)e->node->type.shape[0], result));
    return spmx_emit(e, &kind, NULL, 0, NULL, 0, result);
}

static spmx_letters carry_diagonal(const spmx_node *node, int operand) {
    (void)node, (void)operand;
    return (spmx_letters){.of = {1, 1}};
}

SPMX_REGISTER_OP(eye, "eye", "n: int, dtype: str = \"f32\"", .type = eye_type, .carry = carry_diagonal,
                 .expand = expand_eye, .summary = "The n by n identity, as a sparse matrix.");
