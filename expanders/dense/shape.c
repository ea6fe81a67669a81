/* transpose, slice and reshape. Each is a view wherever the elements already lie in order. */
#include "expanders/attributes.h"
#include "expanders/dense/dense.h"
#include "expanders/sparse/sparse.h"
#include "registry/gradient.h"

#include <string.h>

SPMX_BUILTIN(dense_shape);

static spmx_status type_transpose(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type;
    int perm[SPMX_MAX_RANK];
    SPMX_TRY(spmx_permutation(node, perm));
    *result = *x;
    for (int d = 0; d < x->rank; d++)
        result->shape[d] = x->shape[perm[d]];
    return SPMX_OK;
}

static spmx_status expand_transpose(spmx_expansion *e, spmx_value **result) {
    const spmx_type *type = &e->node->type;
    int perm[SPMX_MAX_RANK], previous = -1;
    bool in_order = true;
    spmx_factor_map map = spmx_factors_except(0), result_map = map;
    spmx_layout layout;
    SPMX_TRY(spmx_permutation(e->node, perm));
    for (int d = 0; d < type->rank; d++) {
        result_map.of[d] = (int8_t)perm[d];
        in_order &= type->shape[d] == 1 || perm[d] > previous;
        previous = type->shape[d] == 1 ? previous : perm[d];
    }
    SPMX_TRY(spmx_align(e, e->operands, &map, 1, type, &result_map, &layout));
    if (in_order)
        return spmx_emit_view(e, e->operands[0], type, &layout, result);
    SPMX_TRY(spmx_new_value(e, type, &layout, result));
    spmx_strided walk = {.rank = type->rank};
    int64_t strides[SPMX_MAX_RANK];
    spmx_row_major(spmx_extents(e->operands[0]), type->rank, strides);
    for (int d = 0; d < type->rank; d++) {
        walk.extent[d] = spmx_extents(*result)[d];
        walk.strides[d] = strides[perm[d]];
    }
    return spmx_emit_strided(e, walk, e->operands[0], result);
}

static spmx_letters carry_transpose(const spmx_node *node, int operand) {
    spmx_letters letters = spmx_carry_leading(node, operand);
    int perm[SPMX_MAX_RANK];
    if (spmx_permutation(node, perm) != SPMX_OK)
        return (spmx_letters){0};
    for (int d = 0; operand == SPMX_THE_RESULT && d < node->type.rank; d++)
        letters.of[d] = (int8_t)(perm[d] + 1);
    return letters;
}

static spmx_status transpose_back(spmx_backward *b, spmx_node **gradient) {
    int perm[SPMX_MAX_RANK], rank = b->node->type.rank;
    int64_t inverse[SPMX_MAX_RANK];
    SPMX_TRY(spmx_permutation(b->node, perm));
    for (int d = 0; d < rank; d++)
        inverse[perm[d]] = d;
    return spmx_formula(&b->scope, gradient, "transpose(d_result, %s)", spmx_list_text(inverse, rank).text);
}

static spmx_status type_slice(const spmx_node *node, spmx_type *result) {
    int axis = 0;
    int64_t start = 0, stop = 0;
    SPMX_TRY(spmx_slice_range(node, &axis, &start, &stop));
    *result = node->operands[0]->type;
    result->shape[axis] = stop - start;
    return SPMX_OK;
}

static spmx_status run_view_from(spmx_call *call) {
    int64_t first = *(const int64_t *)call->params;
    call->out->values = (char *)call->in[0]->values + (size_t)first * spmx_dtype_size(call->out->dtype);
    return SPMX_OK;
}

/* An axis that is split stays so, and each rank keeps what it has of the slice. */
static spmx_status lay_out_slice(spmx_expansion *e, int axis, int64_t start, spmx_value **result) {
    const spmx_type *type = &e->node->type;
    spmx_factor_map map = spmx_factors_except(1U << axis);
    if (!e->operands[0]->layout.dim[axis].count)
        return spmx_lay_out(e, &map, &map, result);
    SPMX_TRY(spmx_keep_layout(e, e->operands));
    spmx_layout layout = e->operands[0]->layout;
    SPMX_TRY(
        spmx_split_window(e, &layout.dim[axis], e->operands[0]->type.shape[axis], start, type->shape[axis]));
    e->reason = (spmx_label){"each rank keeps what it has of the slice"};
    return spmx_new_value(e, type, &layout, result);
}

static spmx_status expand_slice(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind view = {"view", run_view_from, SPMX_VIEWS};
    const spmx_type *type = &e->node->type;
    int axis = 0;
    int64_t start = 0, stop = 0;
    SPMX_TRY(spmx_slice_range(e->node, &axis, &start, &stop));
    *result = e->operands[0];
    if (spmx_same_shape(type, &(*result)->type))
        return SPMX_OK;
    SPMX_TRY(lay_out_slice(e, axis, start, result));
    spmx_value *x = e->operands[0];
    spmx_strided walk = {.rank = type->rank};
    memcpy(walk.extent, spmx_extents(*result), sizeof walk.extent);
    spmx_row_major(spmx_extents(x), type->rank, walk.strides);
    if ((*result)->block.count)
        walk.offset = ((*result)->block.offset[axis] + start - x->block.offset[axis]) * walk.strides[axis];
    /* A contiguous slice is a view, except of a constant: the view would keep the whole of that in memory. */
    if (spmx_product(type->shape, axis) == 1 && !x->constant)
        return SPMX_EMIT(e, &view, &walk.offset, result, x);
    return spmx_emit_strided(e, walk, x, result);
}

/* The zeros around the slice take their shape, and their pattern if they are sparse, from the rest of x. */
static spmx_status pad_slice(spmx_backward *b, spmx_node **gradient) {
    int axis = 0;
    int64_t start = 0, stop = 0;
    spmx_node *zeros = NULL;
    SPMX_TRY(spmx_slice_range(b->node, &axis, &start, &stop));
    for (int after = 0; after < 2; after++) {
        SPMX_TRY(spmx_formula(&b->scope, &zeros, "zeros_like(cast(slice(x, axis, %s=%" PRId64 "), \"%s\"))",
                              after ? "start" : "stop", after ? stop : start,
                              spmx_dtype_name(b->cotangent->type.dtype)));
        spmx_scope_name(&b->scope, after ? "after" : "before", zeros);
    }
    return spmx_formula(&b->scope, gradient, "concat(before, d_result, after, axis=axis)");
}

static spmx_status type_reshape(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type;
    const spmx_literal *shape = spmx_node_attribute(node, "shape");
    if (shape->count > SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "a shape has %d dimensions at most", SPMX_MAX_RANK);
    int64_t given[SPMX_MAX_RANK], count = spmx_product(x->shape, x->rank);
    int unknown = -1;
    *result = (spmx_type){.dtype = x->dtype, .rank = (int)shape->count};
    for (int d = 0; d < result->rank; d++) {
        given[d] = shape->items[d].integer;
        if (given[d] < -1 || (given[d] == -1 && unknown >= 0))
            return spmx_fail(SPMX_INVALID, "a shape may hold one -1, and no other negative size");
        unknown = given[d] == -1 ? d : unknown;
        result->shape[d] = given[d] == -1 ? 1 : given[d];
    }
    if (count == INT64_MAX)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory: the dense form of %s needs %s",
                         spmx_type_text(x).text, spmx_bytes_text(spmx_type_dense_bytes(x)).text);
    int64_t known = spmx_product(result->shape, result->rank);
    if (unknown >= 0 && known)
        result->shape[unknown] = count / known;
    if (spmx_product(result->shape, result->rank) != count || (unknown >= 0 && !known))
        return spmx_fail(SPMX_INVALID, "%s has %" PRId64 " elements, which %s the shape %s",
                         spmx_type_text(x).text, count,
                         count || known ? "do not make" : "do not settle the -1 in",
                         spmx_list_text(given, result->rank).text);
    return SPMX_OK;
}

/* A reshape groups the dimensions of both shapes into runs with equal products: [6, 4] to [2, 3, 4] has the
 * runs 6 = 2 * 3 and 4 = 4. `flat` has one dimension for each run. Only the first dimension of a run can be
 * split between ranks. */
typedef struct runs {
    spmx_type flat;
    int first[2][SPMX_MAX_RANK]; /* in the operand and in the result */
} runs;

static runs find_runs(const spmx_type *const types[2]) {
    runs r = {.flat.dtype = types[0]->dtype};
    for (int at[2] = {0, 0};; r.flat.rank++) {
        int64_t sizes[2] = {0, 0};
        for (int side = 0; side < 2; side++) {
            while (at[side] < types[side]->rank && types[side]->shape[at[side]] == 1)
                at[side]++;
            if (at[side] == types[side]->rank)
                return r;
            r.first[side][r.flat.rank] = at[side];
            sizes[side] = types[side]->shape[at[side]++];
        }
        while (sizes[0] != sizes[1]) {
            int side = sizes[1] < sizes[0];
            sizes[side] *= types[side]->shape[at[side]++];
        }
        r.flat.shape[r.flat.rank] = sizes[0];
    }
}

/* Scales the boundaries of `split` from a dimension of `size` to one of `new_size`; one size divides the
 * other. If a boundary would not be a whole number, the dimension is cut evenly instead. */
static spmx_status rescale(spmx_expansion *e, spmx_split *split, int64_t size, int64_t new_size) {
    if (!split->count || size == new_size)
        return SPMX_OK;
    int parts = spmx_split_parts(e->mesh, split);
    int64_t *bounds = NULL, up = spmx_max(new_size / size, 1), down = spmx_max(size / new_size, 1);
    bool whole = true;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, bounds, parts + 1));
    for (int part = 0; part <= parts; part++) {
        int64_t bound = spmx_split_bound(e->mesh, split, size, part);
        whole &= bound % down == 0;
        bounds[part] = bound / down * up;
    }
    split->bounds = whole ? bounds : NULL;
    return SPMX_OK;
}

static spmx_status align_runs(spmx_expansion *e, const runs *r) {
    spmx_factor_map map = spmx_factors_except(~0U);
    spmx_layout wanted = {0}, layout;
    const spmx_layout *stated = e->wanted;
    for (int run = 0; run < r->flat.rank; run++) {
        map.of[r->first[0][run]] = (int8_t)run;
        wanted.dim[r->first[0][run]] = stated ? stated->dim[r->first[1][run]] : (spmx_split){0};
        wanted.dim[r->first[0][run]].bounds = NULL;
    }
    e->wanted = stated ? &wanted : NULL;
    spmx_status status = spmx_align(e, e->operands, &map, 1, &e->operands[0]->type, &map, &layout);
    e->wanted = stated;
    return status;
}

static spmx_status expand_reshape(spmx_expansion *e, spmx_value **result) {
    const spmx_type *type = &e->node->type, *old = &e->node->operands[0]->type;
    spmx_layout layout = {0}, before = {0}, after = {0};
    *result = e->operands[0];
    if (spmx_same_shape(type, old))
        return SPMX_OK;
    if (spmx_product(type->shape, type->rank) == 0)
        return spmx_emit_zeros(e, &layout, result);
    runs r = find_runs((const spmx_type *[]){old, type});
    SPMX_TRY(align_runs(e, &r));
    for (int run = 0; run < r.flat.rank; run++) {
        int from = r.first[0][run], to = r.first[1][run];
        before.dim[run] = e->operands[0]->layout.dim[from];
        SPMX_TRY(rescale(e, &before.dim[run], old->shape[from], r.flat.shape[run]));
        layout.dim[to] = before.dim[run];
        SPMX_TRY(rescale(e, &layout.dim[to], r.flat.shape[run], type->shape[to]));
        if (old->shape[from] < spmx_split_parts(e->mesh, &layout.dim[to]))
            layout.dim[to].bounds = NULL; /* cut evenly, or ranks with empty blocks would stay idle */
        after.dim[run] = layout.dim[to];
        SPMX_TRY(rescale(e, &after.dim[run], type->shape[to], r.flat.shape[run]));
    }
    spmx_value *flat = e->operands[0];
    if (!spmx_layout_equal(e->mesh, &r.flat, &before, &after)) {
        SPMX_TRY(spmx_emit_view(e, flat, &r.flat, &before, &flat));
        SPMX_TRY(spmx_relayout(e, &flat, &after));
        spmx_label_add(&e->reason, "; elements then move to the new boundaries");
    }
    return spmx_emit_view(e, flat, type, &layout, result);
}

static spmx_status reshape_back(spmx_backward *b, spmx_node **gradient) {
    const spmx_type *x = &b->node->operands[0]->type;
    return spmx_formula(&b->scope, gradient, "reshape(d_result, %s)", spmx_list_text(x->shape, x->rank).text);
}

/* A dimension outlasts a reshape if the result has one of its size, after equally many elements. */
static spmx_letters carry_reshape(const spmx_node *node, int operand) {
    const spmx_type *x = &node->operands[0]->type, *y = &node->type;
    spmx_letters letters = {0};
    for (int d = 0; d < x->rank; d++)
        for (int r = 0; r < y->rank; r++)
            if (x->shape[d] == y->shape[r] && spmx_product(x->shape, d) == spmx_product(y->shape, r) &&
                spmx_product(x->shape, x->rank) > 0)
                letters.of[operand == SPMX_THE_RESULT ? r : d] = (int8_t)(d + 1);
    return letters;
}

SPMX_REGISTER_OP(
    transpose, "transpose", "x, perm?: ints", .type = type_transpose, .carry = carry_transpose,
    .expand = expand_transpose,
    .summary = "Dimension d of the result is perm[d] of x; without `perm`, the dimensions are reversed.",
    .sparse_summary = "The same entries, transposed.");
SPMX_REGISTER_OP(slice, "slice", "x, axis: int, start?: int, stop?: int", .type = type_slice,
                 .carry = spmx_carry_other_axes, .expand = expand_slice,
                 .summary = "Python's start:stop on one axis.",
                 .sparse_summary = "The entries that lie in the slice.");
SPMX_REGISTER_OP(reshape, "reshape", "x, shape: ints", .type = type_reshape, .carry = carry_reshape,
                 .expand = expand_reshape,
                 .summary = "The same elements in row-major order, in another shape; one size may be -1.",
                 .sparse_summary = "Falls back to the dense form.");
SPMX_REGISTER_GRADIENT(transpose, "transpose", "", .rule = transpose_back);
SPMX_REGISTER_GRADIENT(slice, "slice", "", .rule = pad_slice);
SPMX_REGISTER_GRADIENT(reshape, "reshape", "", .rule = reshape_back);
