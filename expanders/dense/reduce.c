/* Sums, means, minima and maxima along axes. An operand stays where it is: each rank reduces its own block
 * first. */
#include "expanders/attributes.h"
#include "expanders/dense/along.h"
#include "registry/gradient.h"

#include <string.h>

SPMX_BUILTIN(dense_reduce);

typedef struct reduction {
    spmx_axis_work work;
    bool mean;
} reduction;

static bool keeps_dimensions(const spmx_node *node) {
    const reduction *how = node->op->config;
    return how->work != SPMX_ARGMAX && spmx_node_attribute(node, "keepdims")->integer;
}

static spmx_status type_reduction(const spmx_node *node, spmx_type *result) {
    const reduction *how = node->op->config;
    const spmx_type *x = &node->operands[0]->type;
    unsigned axes = 0;
    SPMX_TRY(spmx_check_computes(node, how->mean));
    SPMX_TRY(spmx_reduced_axes(node, &axes));
    *result = (spmx_type){.dtype = how->work == SPMX_ARGMAX ? SPMX_I64 : x->dtype};
    for (int d = 0; d < x->rank; d++) {
        bool reduced = axes >> d & 1;
        if (reduced && how->work == SPMX_ARGMAX && x->shape[d] == 0)
            return spmx_fail(SPMX_INVALID, "axis %d of %s is empty", d, spmx_type_text(x).text);
        if (!reduced || keeps_dimensions(node))
            result->shape[result->rank++] = reduced ? 1 : x->shape[d];
    }
    return SPMX_OK;
}

static spmx_factor_map result_factors(const spmx_node *node, unsigned axes) {
    spmx_factor_map map = {0};
    for (int d = 0, rank = 0; d < node->operands[0]->type.rank; d++)
        if (!(axes >> d & 1) || keeps_dimensions(node))
            map.of[rank++] = (int8_t)(axes >> d & 1 ? SPMX_WHOLE : d);
    return map;
}

static spmx_letters carry_reduction(const spmx_node *node, int operand) {
    spmx_letters letters = spmx_carry_leading(node, operand);
    unsigned axes = 0;
    if (spmx_reduced_axes(node, &axes) != SPMX_OK)
        return (spmx_letters){0};
    return operand == SPMX_THE_RESULT ? spmx_letters_of_factors(result_factors(node, axes)) : letters;
}

/* Reduces this rank's block, in one step for each run of neighbouring axes. */
static spmx_status reduce_block(spmx_expansion *e, reduction how, unsigned axes, spmx_value *x,
                                spmx_value **result) {
    int rank = x->type.rank;
    int64_t extent[SPMX_MAX_RANK];
    double terms = 1;
    memcpy(extent, spmx_extents(x), sizeof extent);
    for (spmx_value *from = x;;) {
        int first = __builtin_ctz(axes), end = first + __builtin_ctz(~(axes >> first));
        spmx_axis_step step = spmx_axis_step_of(how.work, extent, rank, first, end);
        for (int d = first; d < end; d++) {
            terms *= (double)x->type.shape[d];
            extent[d] = 1;
        }
        axes &= ~0U << end;
        if (!axes) {
            step.divides = how.mean;
            step.divisor = how.mean ? terms : 0;
            step.first_index = how.work == SPMX_ARGMAX ? x->block.offset[first] : 0;
            return spmx_emit_along(e, &step, from, result);
        }
        spmx_value *to = NULL;
        SPMX_TRY(spmx_new_buffer(e, x->type.dtype, spmx_product(extent, rank), &to));
        SPMX_TRY(spmx_emit_along(e, &step, from, &to));
        from = to;
    }
}

/* The blocks' own results as one tensor, which has an element for each part of a reduced axis. */
static spmx_status reduce_parts(spmx_expansion *e, spmx_axis_work work, unsigned axes, spmx_value **parts) {
    spmx_value *x = e->operands[0];
    spmx_type type = x->type;
    spmx_layout layout = x->layout;
    type.dtype = work == SPMX_ARGMAX ? SPMX_I64 : type.dtype;
    for (int d = 0; d < type.rank; d++)
        if (axes >> d & 1) {
            type.shape[d] = spmx_split_parts(e->mesh, &layout.dim[d]);
            layout.dim[d].bounds = NULL;
        }
    SPMX_TRY(spmx_new_value(e, &type, &layout, parts));
    return reduce_block(e, (reduction){.work = work}, axes, x, parts);
}

/* The last step of an argmax over a split axis. Input 0 says which part holds the maximum, and input 1 has
 * each part's own argmax. An empty part is picked only if it is the first and all values are the least
 * possible; its index, 0, is then the right answer. */
static spmx_status run_pick(spmx_call *call) {
    const spmx_axis_step *along = call->params;
    const int64_t *winners = call->in[0]->values, *indices = call->in[1]->values;
    int64_t *to = call->out->values;
    for (int64_t row = 0, i = 0; i < call->out->count; row++)
        for (int64_t column = 0; column < along->inner; column++, i++)
            to[i] = indices[(row * along->n + winners[i]) * along->inner + column];
    return SPMX_OK;
}

static spmx_status finish_argmax(spmx_expansion *e, unsigned axes, const spmx_factor_map *result_map,
                                 spmx_value **result) {
    static const spmx_step_kind pick = {"pick", run_pick, 0};
    spmx_value *parts[2] = {NULL}, *winners = NULL;
    spmx_factor_map maps[] = {spmx_factors_except(axes), spmx_factors_except(axes)};
    spmx_layout layout;
    SPMX_TRY(reduce_parts(e, SPMX_MAX, axes, &parts[0]));
    SPMX_TRY(reduce_parts(e, SPMX_ARGMAX, axes, &parts[1]));
    e->reason = (spmx_label){"only the maxima of the blocks are exchanged"};
    SPMX_TRY(spmx_align(e, parts, maps, 2, &e->node->type, result_map, &layout));
    SPMX_TRY(spmx_new_value(e, &e->node->type, &layout, result));
    int axis = __builtin_ctz(axes);
    spmx_axis_step along =
        spmx_axis_step_of(SPMX_ARGMAX, spmx_extents(parts[0]), parts[0]->type.rank, axis, axis + 1);
    SPMX_TRY(spmx_new_like(e, *result, SPMX_I64, &winners));
    SPMX_TRY(spmx_emit_along(e, &along, parts[0], &winners));
    return SPMX_EMIT(e, &pick, &along, result, winners, parts[1]);
}

static spmx_status expand_reduction(spmx_expansion *e, spmx_value **result) {
    const reduction *how = e->node->op->config;
    unsigned axes = 0;
    SPMX_TRY(spmx_reduced_axes(e->node, &axes));
    *result = e->operands[0];
    if (!axes)
        return SPMX_OK;
    spmx_factor_map map = spmx_factors_except(0), result_map = result_factors(e->node, axes);
    spmx_layout layout;
    SPMX_TRY(spmx_align(e, e->operands, &map, 1, &e->node->type, &result_map, &layout));
    if (layout.partial && how->work == SPMX_ARGMAX)
        return finish_argmax(e, axes, &result_map, result);
    if (layout.partial && how->work != SPMX_SUM)
        layout.reduction = how->work == SPMX_MAX ? SPMX_REDUCE_MAX : SPMX_REDUCE_MIN;
    SPMX_TRY(spmx_new_value(e, &e->node->type, &layout, result));
    return reduce_block(e, *how, axes, e->operands[0], result);
}

static const reduction sum = {SPMX_SUM, false}, mean = {SPMX_SUM, true}, maximum = {SPMX_MAX, false},
                       minimum = {SPMX_MIN, false}, place = {SPMX_ARGMAX, false};

#define SIGNATURE "x, axis?: ints, keepdims: bool = false"
#define FROM_ENTRIES "A dense result, from the stored entries."
#define FALLS_BACK "Falls back to the dense form."

SPMX_REGISTER_OP(reduce_sum, "reduce_sum", SIGNATURE, .type = type_reduction, .carry = carry_reduction,
                 .expand = expand_reduction, .config = &sum,
                 .summary = "The sum along an axis or a list of axes; without `axis`, all.",
                 .sparse_summary = FROM_ENTRIES);
SPMX_REGISTER_OP(reduce_mean, "reduce_mean", SIGNATURE, .type = type_reduction, .carry = carry_reduction,
                 .expand = expand_reduction, .config = &mean,
                 .summary = "The mean along an axis or a list of axes; without `axis`, all. For floats.",
                 .sparse_summary = "A dense result, from the stored entries; absent ones count as zeros.");
SPMX_REGISTER_OP(reduce_max, "reduce_max", SIGNATURE, .type = type_reduction, .carry = carry_reduction,
                 .expand = expand_reduction, .config = &maximum,
                 .summary =
                     "The maximum along an axis or a list of axes; without `axis`, all. NaN wins, and an "
                     "empty axis gives -inf or the least integer.",
                 .sparse_summary = FALLS_BACK);
SPMX_REGISTER_OP(reduce_min, "reduce_min", SIGNATURE, .type = type_reduction, .carry = carry_reduction,
                 .expand = expand_reduction, .config = &minimum,
                 .summary =
                     "The minimum along an axis or a list of axes; without `axis`, all. NaN wins, and an "
                     "empty axis gives inf or the greatest integer.",
                 .sparse_summary = FALLS_BACK);
SPMX_REGISTER_OP(argmax, "argmax", "x, axis: int = -1", .type = type_reduction,
                 .carry = spmx_carry_other_axes, .expand = expand_reduction, .config = &place,
                 .summary = "The place of the first maximum along an axis, or of the first NaN, as i64.",
                 .sparse_summary = FALLS_BACK);

/* Puts the reduced axes back into the tensor `name`, which has the result's shape, as axes of one element. */
static spmx_status restore_axes(spmx_backward *b, const char *name, spmx_node **restored) {
    spmx_type kept = b->node->operands[0]->type;
    unsigned axes = 0;
    SPMX_TRY(spmx_reduced_axes(b->node, &axes));
    for (int d = 0; d < kept.rank; d++)
        kept.shape[d] = axes >> d & 1 ? 1 : kept.shape[d];
    if (!b->node->type.rank || b->node->type.rank == kept.rank)
        return spmx_formula(&b->scope, restored, "%s", name);
    return spmx_formula(&b->scope, restored, "reshape(%s, %s)", name,
                        spmx_list_text(kept.shape, kept.rank).text);
}

static spmx_status pull_back_sum(spmx_backward *b, spmx_node **gradient) {
    return restore_axes(b, "d_result", gradient);
}

static spmx_status pull_back_mean(spmx_backward *b, spmx_node **gradient) {
    const spmx_type *x = &b->node->operands[0]->type;
    unsigned axes = 0;
    double terms = 1;
    SPMX_TRY(spmx_reduced_axes(b->node, &axes));
    for (int d = 0; d < x->rank; d++)
        terms *= axes >> d & 1 ? (double)x->shape[d] : 1;
    SPMX_TRY(pull_back_sum(b, gradient));
    spmx_scope_name(&b->scope, "d", *gradient);
    return spmx_formula(&b->scope, gradient, "d / %.17e", terms);
}

/* Ties share evenly. The absent entries of a sparse operand are zeros, and take their shares too. */
static spmx_status pull_back_extremum(spmx_backward *b, spmx_node **gradient) {
    spmx_node *node = NULL;
    SPMX_TRY(restore_axes(b, "result", &node));
    spmx_scope_name(&b->scope, "extremum", node);
    SPMX_TRY(spmx_formula(&b->scope, &node, "equal(%s, extremum)",
                          b->node->operands[0]->type.sparse ? "to_dense(x)" : "x"));
    spmx_scope_name(&b->scope, "ties", node);
    SPMX_TRY(pull_back_sum(b, &node));
    spmx_scope_name(&b->scope, "d", node);
    return spmx_formula(&b->scope, gradient, "ties * (d / reduce_sum(ties, axis=axis, keepdims=true))");
}

SPMX_REGISTER_GRADIENT(reduce_sum, "reduce_sum", "", .rule = pull_back_sum);
SPMX_REGISTER_GRADIENT(reduce_mean, "reduce_mean", "", .rule = pull_back_mean);
SPMX_REGISTER_GRADIENT(reduce_max, "reduce_max", "", .rule = pull_back_extremum);
SPMX_REGISTER_GRADIENT(reduce_min, "reduce_min", "", .rule = pull_back_extremum);
