/* The matrix product: its type for all operands, its dense form, and transposes that become its flags. */
#include "expanders/attributes.h"
#include "expanders/dense/equation.h"
#include "expanders/gather/product_gradient.h"

#include <string.h>

SPMX_BUILTIN(dense_matmul);

enum { MOST_RANK = 5, FACTOR_M = MOST_RANK, FACTOR_K, FACTOR_N };

static bool transposes(const spmx_node *node, int side) {
    return spmx_node_attribute(node, side ? "transpose_b" : "transpose_a")->integer;
}

/* The dimensions of an operand that is summed over, and that the result keeps. */
static int inner_dimension(const spmx_node *node, int side) {
    return (int)spmx_max(node->operands[side]->type.rank - 1 - (transposes(node, side) != side), 0);
}

static int outer_dimension(const spmx_node *node, int side) {
    return node->operands[side]->type.rank - 1 - (transposes(node, side) == side);
}

static spmx_status type_matmul(const spmx_node *node, spmx_type *result) {
    const spmx_type *a = &node->operands[0]->type, *b = &node->operands[1]->type;
    spmx_label both = {""};
    spmx_label_add(&both, "%s%s by %s%s", spmx_type_text(a).text, transposes(node, 0) ? " transposed" : "",
                   spmx_type_text(b).text, transposes(node, 1) ? " transposed" : "");
    SPMX_TRY(spmx_check_computes(node, false));
    if (spmx_min(a->rank, b->rank) < 1 || spmx_max(a->rank, b->rank) > MOST_RANK)
        return spmx_fail(SPMX_INVALID, "cannot multiply %s: each must have rank 1 to %d", both.text,
                         MOST_RANK);
    int64_t a_inner = a->shape[inner_dimension(node, 0)], b_inner = b->shape[inner_dimension(node, 1)];
    if (a_inner != b_inner)
        return spmx_fail(SPMX_INVALID,
                         "cannot multiply %s: the inner sizes %" PRId64 " and %" PRId64 " differ", both.text,
                         a_inner, b_inner);
    const spmx_type *shorter = a->rank < b->rank ? a : b;
    if (shorter->rank == 1)
        return SPMX_DECLINED; /* See vectors.c. */
    *result = a->rank < b->rank ? *b : *a;
    for (int d = 0; d < shorter->rank - 2; d++)
        if (!spmx_broadcast_size(&result->shape[d + result->rank - shorter->rank], shorter->shape[d]))
            return spmx_fail(SPMX_INVALID, "cannot multiply %s: the batch dimensions do not broadcast",
                             both.text);
    result->shape[result->rank - 2] = a->shape[outer_dimension(node, 0)];
    result->shape[result->rank - 1] = b->shape[outer_dimension(node, 1)];
    result->sparse = a->sparse && b->sparse && result->rank == 2;
    return SPMX_OK;
}

/* The product as the equation of an einsum, without its letters and sizes. */
static spmx_equation equation_of(const spmx_node *node) {
    const spmx_type *type = &node->type;
    spmx_equation q = {.maps[SPMX_OUTPUT_TERM] = spmx_factors_except(0),
                       .ranks[SPMX_OUTPUT_TERM] = type->rank};
    q.maps[SPMX_OUTPUT_TERM].of[type->rank - 2] = FACTOR_M;
    q.maps[SPMX_OUTPUT_TERM].of[type->rank - 1] = FACTOR_N;
    for (int side = 0; side < 2; side++) {
        const spmx_type *operand = &node->operands[side]->type;
        q.ranks[side] = operand->rank;
        for (int d = 0, factor = type->rank - operand->rank; d < operand->rank - 2; d++, factor++)
            q.maps[side].of[d] = (int8_t)(operand->shape[d] == type->shape[factor] ? factor : SPMX_WHOLE);
        q.maps[side].of[inner_dimension(node, side)] = FACTOR_K;
        q.maps[side].of[outer_dimension(node, side)] = side ? FACTOR_N : FACTOR_M;
    }
    return q;
}

static spmx_status expand_matmul(spmx_expansion *e, spmx_value **result) {
    spmx_equation q = equation_of(e->node);
    SPMX_TRY(spmx_lay_out(e, q.maps, &q.maps[SPMX_OUTPUT_TERM], result));
    spmx_value *a = e->operands[0], *b = e->operands[1];
    int rank = e->node->type.rank;
    spmx_products shape = {.m = spmx_extents(*result)[rank - 2],
                           .k = spmx_extents(a)[inner_dimension(e->node, 0)],
                           .n = spmx_extents(*result)[rank - 1],
                           .a_stride = spmx_extents(a)[a->type.rank - 1],
                           .b_stride = spmx_extents(b)[b->type.rank - 1],
                           .transpose_a = transposes(e->node, 0),
                           .transpose_b = transposes(e->node, 1),
                           .batch_rank = rank - 2};
    memcpy(shape.batch, spmx_extents(*result), (size_t)(rank - 2) * sizeof *shape.batch);
    for (int side = 0; side < 2; side++) {
        const spmx_type *type = &e->operands[side]->type;
        int64_t strides[SPMX_MAX_RANK];
        spmx_row_major(spmx_extents(e->operands[side]), type->rank, strides);
        for (int d = 0; d < type->rank - 2; d++)
            shape.next[side][d + rank - type->rank] = type->shape[d] == 1 ? 0 : strides[d];
    }
    /* A batch dimension of size 1 may be split, and leave some ranks no `b` at all. */
    bool one_b = spmx_product(b->type.shape, b->type.rank - 2) == 1 &&
                 !spmx_layout_split_axes(&b->layout, 0, b->type.rank - 2);
    return spmx_emit_products(e, shape, a, b, one_b, result);
}

SPMX_REGISTER_OP(matmul, "matmul", "a, b, transpose_a: bool = false, transpose_b: bool = false",
                 .type = type_matmul, .carry = spmx_carry_product, .expand = expand_matmul,
                 .summary = "The matrix product a @ b, for ranks 1 to 5, as in NumPy: batch dimensions "
                            "broadcast, and a vector is a row on the left and a column on the right.",
                 .sparse_summary =
                     "One sparse operand gives a dense result (SpMM), with any transposes. Two, of rank "
                     "2, give a sparse one (SpGEMM).");

static spmx_status multiply_back(spmx_backward *b, spmx_node **gradient) {
    const spmx_type *type = &b->node->type, *x = &b->node->operands[b->operand]->type;
    /* The gradient by a matrix that a batch shares is summed as it is made, and not kept for each member. */
    if (!spmx_node_has_sparse_operand(b->node) &&
        spmx_product(x->shape, x->rank - 2) != spmx_product(type->shape, type->rank - 2)) {
        spmx_equation q = equation_of(b->node);
        return spmx_contract_back(b, &q, gradient);
    }
    return spmx_product_gradient(b->scope.pool, b->node, b->operand, b->cotangent, gradient);
}

SPMX_REGISTER_GRADIENT(matmul, "matmul", "", .rule = multiply_back);

static bool swaps_last_two(const spmx_node *node) {
    int perm[SPMX_MAX_RANK], rank = node->type.rank;
    if (rank < 2 || !spmx_node_is(node, "transpose") || spmx_permutation(node, perm) != SPMX_OK)
        return false;
    for (int d = 0; d < rank - 2; d++)
        if (perm[d] != d)
            return false;
    return perm[rank - 1] == rank - 2;
}

/* Turns a transpose of either matrix, the last two operands, into a flag of the product. A constant's
 * transpose stays, since it is computed only once. */
static spmx_status absorb_transposes(spmx_nodes *nodes, spmx_node *node) {
    spmx_node *operands[3];
    int count = node->operand_count;
    bool flags[2], changed = false;
    memcpy(operands, node->operands, (size_t)count * sizeof(spmx_node *));
    for (int side = 0; side < 2; side++) {
        spmx_node **operand = &operands[count - 2 + side];
        flags[side] = transposes(node, side);
        for (; swaps_last_two(*operand) && (node->constant || !(*operand)->constant); changed = true) {
            *operand = (*operand)->operands[0];
            flags[side] = !flags[side];
        }
    }
    if (!changed)
        return SPMX_OK;
    return spmx_make_node(nodes->pool, node->op->name, operands, count,
                          SPMX_ATTRIBUTES(SPMX_BOOL_ATTRIBUTE("transpose_a", flags[0]),
                                          SPMX_BOOL_ATTRIBUTE("transpose_b", flags[1])),
                          node->line, &node->replacement);
}

/* The gradient by an operand that was transposed has this form. */
static spmx_status swap_factors(spmx_nodes *nodes, spmx_node *node) {
    const spmx_node *product = node->operands[0];
    if (!swaps_last_two(node) || !spmx_node_is(product, "matmul") || product->uses > 1 ||
        spmx_node_has_sparse_operand(product) || !transposes(product, 0) || transposes(product, 1))
        return SPMX_OK;
    return spmx_make_node(nodes->pool, "matmul", (spmx_node *[]){product->operands[1], product->operands[0]},
                          2, SPMX_ATTRIBUTES(SPMX_BOOL_ATTRIBUTE("transpose_a", true)), product->line,
                          &node->replacement);
}

SPMX_REGISTER_REWRITE(transpose_of_matmul, "transpose", swap_factors, .priority = 40,
                      .summary = "The transpose of transpose(a) @ b is made as transpose(b) @ a.");
SPMX_REGISTER_REWRITE(transpose_into_matmul, "matmul", absorb_transposes, .priority = 50,
                      .summary = "A product reads an operand transposed, and no copy is made.");
SPMX_REGISTER_REWRITE(transpose_into_sampled_matmul, "sampled_matmul", absorb_transposes, .priority = 50,
                      .summary = "A sampled product reads a dense operand transposed, and no copy is made.");
