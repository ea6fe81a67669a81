#include "expanders/gather/product_gradient.h"

static bool transposes(const spmx_node *product, int side) {
    return spmx_node_attribute(product, side ? "transpose_b" : "transpose_a")->integer;
}

static spmx_status apply(spmx_scope *scope, spmx_node **node, const char *op, const int64_t *list,
                         int count) {
    spmx_scope_name(scope, "x", *node);
    return spmx_formula(scope, node, "%s(x, %s)", op, spmx_list_text(list, count).text);
}

/* Swaps the last two dimensions, if `wanted`. */
static spmx_status swap(spmx_scope *scope, bool wanted, spmx_node **node) {
    int rank = (*node)->type.rank;
    int64_t perm[SPMX_MAX_RANK];
    for (int d = 0; d < rank; d++)
        perm[d] = d < rank - 2 ? d : 2 * rank - 3 - d;
    return wanted ? apply(scope, node, "transpose", perm, rank) : SPMX_OK;
}

/* The size of batch dimension `d` of a product of `rank`, in one of its operands. */
static int64_t batch_size(const spmx_type *type, int d, int rank) {
    return d < rank - type->rank ? 1 : type->shape[d - rank + type->rank];
}

/* The gradient by a sparse matrix sums over the batch dimensions along which that was broadcast. This moves
 * them into the columns of a dense stack of matrices, where an SDDMM sums over them anyway. */
static spmx_status fold_batch(spmx_scope *scope, const spmx_type *matrix, int rank, spmx_node **dense) {
    const spmx_type type = (*dense)->type;
    int64_t perm[SPMX_MAX_RANK], shape[SPMX_MAX_RANK], columns = type.shape[type.rank - 1];
    int placed = 0, kept = 0, absent = rank - type.rank;
    for (int d = 0; d < rank - 2; d++) {
        bool folds = batch_size(matrix, d, rank) == 1;
        if (d >= rank - matrix->rank && d >= absent)
            shape[kept++] = folds ? 1 : batch_size(&type, d, rank);
        if (d >= absent && !folds)
            perm[placed++] = d - absent;
        columns *= folds ? batch_size(&type, d, rank) : 1;
    }
    if (columns == type.shape[type.rank - 1] && type.rank <= matrix->rank)
        return SPMX_OK;
    perm[placed++] = type.rank - 2;
    for (int d = absent; d < rank - 2; d++)
        if (batch_size(matrix, d, rank) == 1)
            perm[placed++] = d - absent;
    perm[placed] = type.rank - 1;
    shape[kept++] = type.shape[type.rank - 2];
    shape[kept++] = columns;
    SPMX_TRY(apply(scope, dense, "transpose", perm, type.rank));
    return apply(scope, dense, "reshape", shape, kept);
}

/* Either side, with any transposes, is `matrix @ table`, or the transpose of that. */
static spmx_status spmm_gradient(spmx_scope *scope, const spmx_node *product, int side, spmx_node *rows,
                                 spmx_node **gradient) {
    bool swapped = product->operands[1]->type.sparse;
    bool swaps_matrix = transposes(product, swapped) != swapped,
         swaps_table = transposes(product, !swapped) != swapped;
    spmx_node *matrix = product->operands[swapped], *table = product->operands[!swapped];
    SPMX_TRY(swap(scope, swapped, &rows));
    SPMX_TRY(swap(scope, swaps_table, &table));
    if (side == swapped) {
        SPMX_TRY(fold_batch(scope, &matrix->type, product->type.rank, &rows));
        SPMX_TRY(fold_batch(scope, &matrix->type, product->type.rank, &table));
    } else {
        SPMX_TRY(swap(scope, swaps_matrix, &matrix));
    }
    spmx_scope_name(scope, "matrix", matrix);
    spmx_scope_name(scope, "table", table);
    spmx_scope_name(scope, "rows", rows);
    if (side == swapped)
        return spmx_formula(scope, gradient, "sampled_matmul(pattern(matrix), %s, transpose_b=true)",
                            swaps_matrix ? "table, rows" : "rows, table");
    SPMX_TRY(spmx_formula(scope, gradient, "_table_gradient(table, rows, matrix, use=\"product\")"));
    return swap(scope, swaps_table, gradient);
}

spmx_status spmx_product_gradient(spmx_pool *pool, spmx_node *product, int side, spmx_node *cotangent,
                                  spmx_node **gradient) {
    /* By the operand, and by whether the product reads it transposed. */
    static const char *const formulas[2][2] = {{"matmul(d, b, false, %s)", "matmul(b, d, %s, true)"},
                                               {"matmul(a, d, %s, false)", "matmul(d, a, true, %s)"}};
    spmx_scope scope = {.pool = pool, .origin = product};
    bool own = transposes(product, side), other = transposes(product, !side);
    if (product->operands[0]->type.sparse != product->operands[1]->type.sparse)
        return spmm_gradient(&scope, product, side, cotangent, gradient);
    spmx_scope_name(&scope, "a", product->operands[0]);
    spmx_scope_name(&scope, "b", product->operands[1]);
    spmx_scope_name(&scope, "d", cotangent);
    return spmx_formula(&scope, gradient, formulas[side][own], own == other ? "true" : "false");
}
