#include "registry/carry.h"

spmx_letters spmx_carry_trailing(const spmx_node *node, int operand) {
    spmx_letters letters = {0};
    for (int d = 0, rank = spmx_type_at(node, operand)->rank; d < rank; d++)
        letters.of[d] = (int8_t)(rank - d);
    return letters;
}

spmx_letters spmx_carry_leading(const spmx_node *node, int operand) {
    spmx_letters letters = {0};
    for (int d = 0; d < spmx_type_at(node, operand)->rank; d++)
        letters.of[d] = (int8_t)(d + 1);
    return letters;
}

spmx_letters spmx_carry_rows(const spmx_node *node, int operand) {
    spmx_letters letters = spmx_carry_leading(node, operand);
    letters.of[spmx_max(spmx_max(node->type.rank, node->operands[0]->type.rank) - 1, 0)] = 0;
    return letters;
}

spmx_letters spmx_carry_other_axes(const spmx_node *node, int operand) {
    spmx_letters letters = spmx_carry_leading(node, operand);
    int axis = 0, rank = node->operands[0]->type.rank;
    if (spmx_node_axis(node, "axis", rank, &axis) != SPMX_OK)
        return (spmx_letters){0};
    letters.of[axis] = 0;
    for (int d = axis; d < spmx_type_at(node, operand)->rank && spmx_type_at(node, operand)->rank < rank; d++)
        letters.of[d] = (int8_t)(d + 2);
    return letters;
}

spmx_letters spmx_matrix_letters(const spmx_type *type, int rows, int columns) {
    spmx_letters letters = {.of = {(int8_t)rows}};
    for (int d = 0; d < type->rank && type->rank > 1; d++)
        letters.of[d] = (int8_t)(d == type->rank - 1   ? columns
                                 : d == type->rank - 2 ? rows
                                                       : type->rank - d + 1);
    return letters;
}

spmx_letters spmx_carry_product(const spmx_node *node, int operand) {
    const spmx_type *type = spmx_type_at(node, operand);
    int side = operand - (node->operand_count - 2);
    if (operand == SPMX_THE_RESULT || side < 0)
        return spmx_matrix_letters(type,
                                   operand >= 0 && type->rank == 1 ? SPMX_PRODUCT_COLUMNS : SPMX_PRODUCT_ROWS,
                                   SPMX_PRODUCT_COLUMNS);
    const spmx_literal *flag = spmx_node_attribute(node, side ? "transpose_b" : "transpose_a");
    int transposed = flag && flag->integer;
    return spmx_matrix_letters(type, SPMX_PRODUCT_ROWS + side + transposed,
                               SPMX_PRODUCT_INNER + side - transposed);
}

/* The table's dimensions have the first letters. Sparse ids are not translated, so the rows that they name
 * keep the caller's numbering. */
spmx_letters spmx_lookup_letters(const spmx_type *table, const spmx_type *ids, int axis, bool bags,
                                 spmx_lookup_role role) {
    spmx_letters letters = {.values = (int8_t)(role == SPMX_ROLE_IDS && !ids->sparse ? axis + 1 : 0)};
    int count = 0;
    for (int d = 0; d < table->rank; d++) {
        if (role == SPMX_ROLE_TABLE)
            letters.of[count++] = (int8_t)(d == axis && ids->sparse ? 0 : d + 1);
        else if (d != axis && role == SPMX_ROLE_ROWS)
            letters.of[count++] = (int8_t)(d + 1);
        else
            for (int i = 0; d == axis && i < ids->rank - bags; i++)
                letters.of[count++] = (int8_t)(SPMX_MAX_RANK + 1 + i);
    }
    return letters;
}

static bool holds_numbers(const spmx_type *type) {
    return type->dtype != SPMX_STR && type->dtype != SPMX_OPAQUE;
}

spmx_letters spmx_letters_of(const spmx_node *node, int operand) {
    const spmx_type *type = spmx_type_at(node, operand);
    bool carries = node->kind == SPMX_NODE_LAYOUT || (node->kind == SPMX_NODE_OP && node->op->carry);
    for (int i = SPMX_THE_RESULT; i < node->operand_count && carries && i < 2; i++)
        carries = holds_numbers(spmx_type_at(node, i));
    if (!carries)
        return (spmx_letters){0};
    spmx_letters letters =
        (node->kind == SPMX_NODE_OP ? node->op->carry : spmx_carry_trailing)(node, operand);
    for (int d = 0; d < SPMX_MAX_RANK; d++)
        if (d >= type->rank || type->shape[d] < 2)
            letters.of[d] = 0;
    return letters;
}
