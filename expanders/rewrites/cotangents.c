/* Keeps the backward pass of a masked expression sparse.
 *
 * The gradient by a dense tensor that only a mask reads is zero outside that mask. The backward pass gives it
 * the dense type with `.spread`, and this rewrite moves each `.spread` past the ops that read it, until a sum
 * or a product takes its place. Unlike the zeros of to_dense, those of `.spread` stay zeros whatever
 * multiplies them, since they stand for elements that were never computed. */
#include "expanders/attributes.h"
#include "expanders/rewrites/einsums.h"

SPMX_BUILTIN(rewrites_cotangents);

static spmx_node *spread_from(const spmx_node *node) {
    return spmx_node_is(node, ".spread") ? node->operands[0] : NULL;
}

/* Whether the node is zero wherever its operand `i` is. */
static bool is_linear_in(const spmx_node *node, int i) {
    if (spmx_node_is(node, "where")) {
        const spmx_node *other = node->operands[i ? 3 - i : 0];
        return i && other->kind == SPMX_NODE_NUMBER && other->number.real == 0;
    }
    return SPMX_NODE_IS_ANY(node, "mul", "neg", "cast", "dropout") ||
           (i == 0 && SPMX_NODE_IS_ANY(node, "div", ".div_entries")) ||
           (i == 1 && spmx_node_is(node, ".if_positive"));
}

/* A copy of the node that reads the sparse tensors themselves. */
static spmx_status unspread(spmx_pool *pool, const spmx_node *node, spmx_node **made) {
    SPMX_TRY(spmx_copy_node(pool, node, made));
    for (int i = 0; i < node->operand_count; i++)
        if (spread_from(node->operands[i]))
            (*made)->operands[i] = spread_from(node->operands[i]);
    return node->op->type(*made, &(*made)->type);
}

/* A sum that leaves whole matrices, as one over the heads does, could be as large as a dense mask. */
static spmx_status pass_sum(spmx_pool *pool, const spmx_node *node, spmx_node **made) {
    spmx_node *x = spread_from(node->operands[0]);
    int64_t groups[SPMX_MAX_RANK], same[SPMX_MAX_RANK];
    int rank = x->type.rank;
    unsigned axes = 0;
    SPMX_TRY(spmx_reduced_axes(node, &axes));
    if (rank <= 2 || axes >> (rank - 2))
        return unspread(pool, node, made);
    for (int d = 0, kept = 0; d < rank; d++) {
        same[d] = d;
        groups[d] = axes >> d & 1 ? -1 : kept;
        kept += groups[d] >= 0 || node->type.rank == rank;
    }
    return SPMX_REWRITE(pool, node, x, NULL, made, "_regroup(x, %d, %s, %s)", node->type.rank,
                        spmx_list_text(groups, rank).text, spmx_list_text(same, rank).text);
}

/* Sets `*made` to the node's value, sparse or dense, if that can be had without any `.spread` among its
 * operands being written out. */
static spmx_status pass_node(spmx_pool *pool, const spmx_node *node, int spread, spmx_node **made) {
    int first = 0;
    while (!spread_from(node->operands[first]))
        first++;
    spmx_node *sparse = spread_from(node->operands[first]), *copy = NULL;
    if (spmx_node_is(node, "reduce_sum"))
        return pass_sum(pool, node, made);
    if (spmx_node_is(node, "einsum") && spread == 1 && !spmx_node_has_sparse_operand(node)) {
        SPMX_TRY(unspread(pool, node, &copy));
        return spmx_lower_sparse_einsum(pool, copy, made);
    }
    if (spmx_node_is(node, "matmul") && (node->type.rank == 2 || !spmx_node_has_sparse_operand(node)) &&
        spread == 1)
        return unspread(pool, node, made);
    for (int i = 0; i < node->operand_count; i++)
        if (!spmx_same_shape(&node->operands[i]->type, &sparse->type) && spread > 1)
            return SPMX_OK;
    if (spread == node->operand_count && SPMX_NODE_IS_ANY(node, "add", "sub", "add_n", "transpose"))
        return unspread(pool, node, made);
    if (!is_linear_in(node, first) || !spmx_same_shape(&node->type, &sparse->type))
        return SPMX_OK;
    SPMX_TRY(spmx_copy_node(pool, node, &copy));
    return SPMX_REWRITE(pool, node, sparse, copy, made, "_at_entries(x, y)");
}

/* The gradients of a product of a sparse and a dense matrix, whose own cotangent is spread. */
static spmx_status pass_product_gradient(spmx_pool *pool, spmx_node *node, spmx_node **made) {
    if (node->operands[0]->type.rank != 2 || node->operands[1]->type.rank != 2 ||
        node->operands[2]->type.rank != 2)
        return SPMX_OK;
    if (spmx_is_product_gradient(node) && spread_from(node->operands[1]))
        return SPMX_REWRITE(pool, node, node->operands[2], spread_from(node->operands[1]), made,
                            "transpose(x) @ y");
    bool one_factor = !spread_from(node->operands[1]) != !spread_from(node->operands[2]);
    if (one_factor && node->type.sparse && !spread_from(node->operands[0]) &&
        !node->operands[1]->type.sparse && !node->operands[2]->type.sparse)
        return unspread(pool, node, made);
    return SPMX_OK;
}

static spmx_status move_spreads(spmx_nodes *nodes, spmx_node *none) {
    (void)none;
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n], *made = NULL;
        int spread = 0;
        spmx_node_refresh(node);
        for (int i = 0; i < node->operand_count; i++)
            spread += spread_from(node->operands[i]) != NULL;
        if (spread && SPMX_NODE_IS_ANY(node, "sampled_matmul", ".table_gradient"))
            SPMX_TRY(pass_product_gradient(nodes->pool, node, &made));
        else if (spread && node->kind == SPMX_NODE_OP && !node->type.sparse)
            SPMX_TRY(pass_node(nodes->pool, node, spread, &made));
        if (made && made->type.sparse && !node->type.sparse)
            SPMX_TRY(SPMX_REWRITE(nodes->pool, node, made, NULL, &made, "_spread(x)"));
        node->replacement = made;
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(
    sparse_cotangents, NULL, move_spreads, .priority = 994,
    .summary = "The gradients of a masked expression are computed at the mask's entries only.");

/* Whether it can change an output that operand `i` of the node stores a zero, rather than nothing. `shows`
 * says that of the node itself. */
static bool zeros_show(const spmx_node *node, int i, bool shows) {
    if (SPMX_NODE_IS_ANY(node, ".spread", "reduce_sum") || (i == 1 && spmx_node_is(node, ".at_entries")))
        return false;
    if (is_linear_in(node, i) || SPMX_NODE_IS_ANY(node, "matmul", "transpose", "add", "sub", "add_n"))
        return shows && node->type.sparse;
    return true;
}

/* The gradient by a sparse tensor has its whole pattern, with zeros where no mask read it. For a product of
 * sparse matrices that would take the very product that the mask avoids, so those zeros are left out. */
static spmx_status drop_padding(spmx_nodes *nodes, spmx_node *none) {
    bool *of_product = NULL, *shows = NULL;
    (void)none;
    SPMX_TRY(spmx_find_sparse_products(nodes, &of_product));
    SPMX_TRY(SPMX_POOL_NEW(nodes->pool, shows, nodes->count));
    for (int r = 0; r < nodes->root_count; r++)
        shows[nodes->roots[r]->index] = true;
    for (int n = nodes->count - 1; n >= 0; n--) {
        spmx_node *node = nodes->order[n];
        bool drops = !shows[n] && spmx_node_is(node, ".at_entries") && of_product[node->operands[0]->index] &&
                     node->operands[1]->type.sparse;
        for (int i = 0; i < node->operand_count; i++)
            shows[node->operands[i]->index] |= zeros_show(node, i, shows[n]);
        if (drops)
            SPMX_TRY(SPMX_REWRITE(nodes->pool, node, node->operands[0], node->operands[1], &node->replacement,
                                  "y * cast(pattern(x), \"%s\")", spmx_dtype_name(node->type.dtype)));
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(
    unpadded_cotangents, NULL, drop_padding, .priority = 993,
    .summary = "The gradient by a masked product of sparse matrices has the mask's entries only.");
