/* Chooses between (a @ b) @ c and a @ (b @ c) by what each costs a step. That moves a sparse product to the
 * narrower side, where it also has the least traffic, and makes constant factors meet, so that their product
 * is computed once. A longer chain is regrouped three factors at a time, from the inside out. */
#include "expanders/dense/optimize.h"
#include "expanders/rewrites/nodes.h"

#include <math.h>

SPMX_BUILTIN(rewrites_product_order);

/* Costs count the multiplications of a dense product. A sparse matrix is taken to have so many entries in a
 * row or in a column, each of whose terms costs so many. */
enum { ENTRIES_IN_A_ROW = 16, SPARSE_TERM_COST = 8, LEAST_COST = 1 << 20 };
static const double least_gain = 0.1;

typedef struct factor {
    double rows, columns;
    bool sparse, constant;
    bool trained; /* a backward pass is still to come, and will compute its gradient */
} factor;

typedef struct regrouping {
    spmx_nodes *nodes;
    bool *trained; /* by node, as is the next */
    bool *lazy;    /* a var whose optimizer leaves alone the rows that no sparse product names */
} regrouping;

static bool is_plain_product(const spmx_node *node) {
    return spmx_node_is(node, "matmul") && node->type.rank == 2 && !node->operands[1]->type.sparse &&
           !spmx_node_attribute(node, "transpose_a")->integer &&
           !spmx_node_attribute(node, "transpose_b")->integer;
}

static factor factor_of(const regrouping *r, const spmx_node *node) {
    return (factor){(double)node->type.shape[0], (double)node->type.shape[1], node->type.sparse,
                    node->constant, r->trained[node->index]};
}

static factor product_of(factor a, factor b) {
    return (factor){a.rows, b.columns, false, a.constant && b.constant, a.trained || b.trained};
}

static double cost_of(const regrouping *r, double entries, factor a, factor b) {
    double terms = a.rows * a.columns;
    if (a.sparse)
        terms = SPARSE_TERM_COST * fmin(terms, entries);
    double once = terms * b.columns;
    return a.constant && b.constant ? once / ((double)r->nodes->more_steps + 1)
                                    : once * (1 + a.trained + b.trained);
}

/* Whether a chain that is grouped on `side` costs clearly less the other way, if a sparse `a` has that many
 * entries. */
static bool gains(const regrouping *r, factor a, factor b, factor c, int side, double entries) {
    double costs[] = {cost_of(r, entries, a, b) + cost_of(r, entries, product_of(a, b), c),
                      cost_of(r, entries, b, c) + cost_of(r, entries, a, product_of(b, c))};
    return costs[side] >= LEAST_COST && costs[!side] <= (1 - least_gain) * costs[side];
}

/* `side` is the operand of `node` that is a product itself. */
static spmx_status regroup(const regrouping *r, spmx_node *node, int side) {
    spmx_node *inner = node->operands[side], *other = node->operands[!side], *made = NULL;
    if (!is_plain_product(inner) || inner->uses > 1 || (side && inner->operands[0]->type.sparse))
        return SPMX_OK;
    spmx_node *chain[] = {side ? other : inner->operands[0], inner->operands[!side],
                          side ? inner->operands[1] : other};
    factor a = factor_of(r, chain[0]), b = factor_of(r, chain[1]), c = factor_of(r, chain[2]);
    factor middles[] = {product_of(a, b), product_of(b, c)};
    double largest = fmax(b.rows * b.columns, middles[side].rows * middles[side].columns);
    /* A wide matrix may be a batch that names few rows of a table, or the transpose of a tall one. */
    if (!gains(r, a, b, c, side, ENTRIES_IN_A_ROW * a.rows) ||
        !gains(r, a, b, c, side, ENTRIES_IN_A_ROW * a.columns) ||
        middles[!side].rows * middles[!side].columns > largest || (a.sparse && r->lazy[chain[1]->index]))
        return SPMX_OK;
    SPMX_TRY(SPMX_REWRITE(r->nodes->pool, inner, chain[!side], chain[1 + !side], &made, "x @ y"));
    /* Both nodes change in place, so that they keep their numbers. */
    inner->operands = made->operands;
    inner->type = made->type;
    inner->constant = made->constant;
    r->trained[inner->index] = middles[!side].trained;
    node->operands[!side] = inner;
    node->operands[side] = chain[side ? 2 : 0];
    return SPMX_DECLINED;
}

/* What `grad` differentiates by, and all that is computed from that. */
static void mark_trained(const regrouping *r) {
    const spmx_nodes *nodes = r->nodes;
    for (int n = 0; n < nodes->count; n++)
        if (spmx_node_is(nodes->order[n], "grad"))
            r->trained[nodes->order[n]->operands[1]->index] = true;
    for (int n = 0; n < nodes->count; n++)
        for (int i = 0; i < nodes->order[n]->operand_count; i++)
            r->trained[n] |= r->trained[nodes->order[n]->operands[i]->index];
}

/* Which rows of those a step touches depends on the grouping. */
static void mark_lazy(const regrouping *r) {
    const spmx_nodes *nodes = r->nodes;
    for (int n = 0; n < nodes->count; n++)
        if (spmx_node_is(nodes->order[n], ".optimize") && spmx_optimizer_of(nodes->order[n]).lazy)
            r->lazy[nodes->order[n]->operands[SPMX_TRAINED]->index] = true;
    for (int n = 0; n < nodes->count; n++)
        if (nodes->order[n]->kind == SPMX_NODE_LAYOUT)
            r->lazy[n] = r->lazy[nodes->order[n]->operands[0]->index];
}

static spmx_status order_products(spmx_nodes *nodes, spmx_node *none) {
    regrouping r = {.nodes = nodes};
    (void)none;
    SPMX_TRY(SPMX_POOL_NEW(nodes->pool, r.trained, nodes->count));
    SPMX_TRY(SPMX_POOL_NEW(nodes->pool, r.lazy, nodes->count));
    mark_trained(&r);
    mark_lazy(&r);
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n];
        spmx_status status = SPMX_OK;
        for (int side = 0; side < 2 && status == SPMX_OK && is_plain_product(node); side++)
            status = regroup(&r, node, side);
        SPMX_TRY(status == SPMX_DECLINED ? SPMX_OK : status);
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(
    order_products, NULL, order_products, .priority = SPMX_BEFORE_GRADIENTS,
    .summary = "A chain of products is grouped so that it costs least, backward pass included, and "
               "so that constant factors are multiplied once.");
SPMX_REGISTER_REWRITE(
    order_products_again, NULL, order_products, .priority = 985,
    .summary =
        "Groups the chains of products that gradients and other rewrites have made, as order_products does.");
