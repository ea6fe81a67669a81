/* How an op carries the order of a dimension: which of its dimensions may be renumbered, if all are alike. An
 * op that has no such rule gets its operands, and gives its result, in the caller's numbering. */
#ifndef SPMX_REGISTRY_CARRY_H
#define SPMX_REGISTRY_CARRY_H

#include "graph/node.h"

enum { SPMX_THE_RESULT = -1, SPMX_MOST_LETTERS = 2 * SPMX_MAX_RANK + 2 };

/* Of one operand or of the result. Dimensions that must have the same order have the same letter, as in an
 * einsum. Letters count from 1, and 0 says that the dimension must keep the caller's numbering. */
typedef struct spmx_letters {
    int8_t of[SPMX_MAX_RANK];
    int8_t values; /* if the operand holds dense ids: the letter of the dimension that they name */
} spmx_letters;

static inline const spmx_type *spmx_type_at(const spmx_node *node, int operand) {
    return operand == SPMX_THE_RESULT ? &node->type : &node->operands[operand]->type;
}

/* Rules that many ops share. Dimensions line up at the end, as they do in a broadcast; or at the start; or at
 * the start, but the order matters in the last dimension of the tensors that have the most; or it matters
 * along the attribute `axis`. */
spmx_letters spmx_carry_trailing(const spmx_node *node, int operand);
spmx_letters spmx_carry_leading(const spmx_node *node, int operand);
spmx_letters spmx_carry_rows(const spmx_node *node, int operand);
spmx_letters spmx_carry_other_axes(const spmx_node *node, int operand);

/* The letters of [batch..., rows, columns], where the batch dimensions have the letters from 4 on. */
enum { SPMX_PRODUCT_ROWS = 1, SPMX_PRODUCT_INNER, SPMX_PRODUCT_COLUMNS };
spmx_letters spmx_matrix_letters(const spmx_type *type, int rows, int columns);
/* The rule of an op whose last two operands are the factors of a product, transposed if it has attributes
 * that say so. An operand before them broadcasts to the product. */
spmx_letters spmx_carry_product(const spmx_node *node, int operand);

/* The tensors of a lookup along the `axis` of a table. In bags, the last dimension of the ids is summed over.
 */
typedef enum spmx_lookup_role {
    SPMX_ROLE_TABLE,
    SPMX_ROLE_IDS,
    SPMX_ROLE_WEIGHTS,
    SPMX_ROLE_ROWS
} spmx_lookup_role;
spmx_letters spmx_lookup_letters(const spmx_type *table, const spmx_type *ids, int axis, bool bags,
                                 spmx_lookup_role role);

/* What the op's rule says, without the dimensions that cannot be renumbered anyway. */
spmx_letters spmx_letters_of(const spmx_node *node, int operand);

#endif
