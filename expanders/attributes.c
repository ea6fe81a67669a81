#include "expanders/attributes.h"

/* Counts `given` from the end if it is negative, and enters it in `seen`. */
static spmx_status take_axis(int64_t given, int rank, unsigned *seen, int *axis) {
    if (given < -rank || given >= rank)
        return spmx_fail(SPMX_INVALID, "axis %" PRId64 " is out of range for a tensor of rank %d", given,
                         rank);
    *axis = (int)(given < 0 ? given + rank : given);
    if (*seen >> *axis & 1)
        return spmx_fail(SPMX_INVALID, "axis %d is named twice", *axis);
    *seen |= 1U << *axis;
    return SPMX_OK;
}

spmx_status spmx_reduced_axes(const spmx_node *node, unsigned *axes) {
    const spmx_literal *given = spmx_node_attribute(node, "axis");
    int rank = node->operands[0]->type.rank, axis = 0;
    *axes = given->kind == SPMX_ABSENT ? (1U << rank) - 1 : 0;
    if (given->kind == SPMX_INTEGER)
        return take_axis(given->integer, rank, axes, &axis);
    for (int64_t i = 0; given->kind == SPMX_LIST && i < given->count; i++)
        SPMX_TRY(take_axis(given->items[i].integer, rank, axes, &axis));
    return SPMX_OK;
}

spmx_status spmx_permutation(const spmx_node *node, int perm[SPMX_MAX_RANK]) {
    const spmx_literal *given = spmx_node_attribute(node, "perm");
    int rank = node->operands[0]->type.rank;
    unsigned seen = 0;
    if (given->kind != SPMX_ABSENT && given->count != rank)
        return spmx_fail(SPMX_INVALID, "perm must name each of the %d axes of %s, but has %" PRId64, rank,
                         spmx_type_text(&node->operands[0]->type).text, given->count);
    for (int d = 0; d < rank; d++)
        SPMX_TRY(take_axis(given->kind == SPMX_ABSENT ? rank - 1 - d : given->items[d].integer, rank, &seen,
                           &perm[d]));
    return SPMX_OK;
}

static int64_t position(const spmx_literal *given, int64_t size, int64_t otherwise) {
    if (given->kind == SPMX_ABSENT)
        return otherwise;
    return spmx_clamp(given->integer < 0 ? given->integer + size : given->integer, 0, size);
}

spmx_status spmx_slice_range(const spmx_node *node, int *axis, int64_t *start, int64_t *stop) {
    const spmx_type *type = &node->operands[0]->type;
    SPMX_TRY(spmx_node_axis(node, "axis", type->rank, axis));
    int64_t size = type->shape[*axis];
    *start = position(spmx_node_attribute(node, "start"), size, 0);
    *stop = spmx_max(position(spmx_node_attribute(node, "stop"), size, size), *start);
    return SPMX_OK;
}

spmx_status spmx_numeric_dtype(const spmx_node *node, spmx_dtype *dtype) {
    const char *name = spmx_node_attribute(node, "dtype")->text;
    if (!spmx_dtype_parse(name, dtype) || *dtype >= SPMX_STR)
        return spmx_fail(SPMX_INVALID, "\"%s\" is not a dtype of numbers, such as \"f32\"", name);
    return SPMX_OK;
}
