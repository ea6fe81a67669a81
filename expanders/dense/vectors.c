/* matmul of vectors, as in NumPy: a vector is a row on the left and a column on the right, and the result
 * lacks that dimension. */
#include "registry/formula.h"

SPMX_BUILTIN(dense_vectors);

static spmx_status multiply_as_matrices(spmx_nodes *nodes, spmx_node *node) {
    static const char *const names[] = {"a", "b"}, *const flags[] = {"transpose_a", "transpose_b"};
    spmx_scope scope = {.pool = nodes->pool, .origin = node};
    spmx_node *matrix = NULL, *product = NULL;
    bool vector[2], transposed[2];
    for (int side = 0; side < 2; side++) {
        const spmx_type *type = &node->operands[side]->type;
        vector[side] = type->rank == 1;
        transposed[side] = !vector[side] && spmx_node_attribute(node, flags[side])->integer;
        spmx_scope_name(&scope, names[side], node->operands[side]);
        if (!vector[side])
            continue;
        SPMX_TRY(spmx_formula(&scope, &matrix,
                              side ? "reshape(b, [%" PRId64 ", 1])" : "reshape(a, [1, %" PRId64 "])",
                              type->shape[0]));
        spmx_scope_name(&scope, names[side], matrix);
    }
    SPMX_TRY(spmx_formula(&scope, &product, "matmul(a, b, %s, %s)", transposed[0] ? "true" : "false",
                          transposed[1] ? "true" : "false"));
    spmx_type type = product->type;
    if (vector[0])
        type.shape[type.rank - 2] = type.shape[type.rank - 1];
    spmx_scope_name(&scope, "product", product);
    return spmx_formula(&scope, &node->replacement, "reshape(product, %s)",
                        spmx_list_text(type.shape, type.rank - vector[0] - vector[1]).text);
}

SPMX_REGISTER_REWRITE(vectors_as_matrices, "matmul", multiply_as_matrices, .lowers = true,
                      .summary = "A product takes a vector as a matrix of one row or one column.");
