/* With `s` sparse, `s * E` and `s / E` compute E at the entries of `s` only.
 *
 * The mask goes down through E. An element-wise op becomes `.map_entries`, a product becomes sampled_matmul,
 * and a transpose transposes the mask. It stops at what is small, or is needed whole anyway.
 *
 * No node has its operands refreshed during this rewrite, so the facts of the old graph hold throughout. */
#include "expanders/attributes.h"
#include "expanders/rewrites/chains.h"
#include "expanders/rewrites/einsums.h"
#include "expanders/rewrites/mask_facts.h"

#include <string.h>

SPMX_BUILTIN(rewrites_masks);

/* This bounds the recursion. What lies deeper is computed whole. */
enum { DEEPEST = 1000 };

/* A pattern, transposed by `perm`. Each such pair has one node. */
typedef struct mask {
    spmx_node *node, *pattern;
    int perm[SPMX_MAX_RANK];
    struct mask *next;
} mask;

/* What a node has become under one mask. */
typedef struct masked {
    const mask *mask;
    spmx_node *node;
    struct masked *next;
} masked;

typedef struct masking {
    spmx_pool *pool;
    spmx_mask_facts *facts; /* by node, as are the next two */
    mask **masks;
    masked **done;
    int depth;
} masking;

static spmx_status under_mask(masking *m, const mask *k, spmx_node *x, spmx_node **made);

static spmx_status transposed(masking *m, const spmx_node *origin, spmx_node *x, const int *perm,
                              spmx_node **made) {
    int64_t list[SPMX_MAX_RANK];
    bool changes = false;
    for (int d = 0; d < x->type.rank; d++) {
        list[d] = perm[d];
        changes |= perm[d] != d;
    }
    *made = x;
    return changes ? SPMX_REWRITE(m->pool, origin, x, NULL, made, "transpose(x, %s)",
                                  spmx_list_text(list, x->type.rank).text)
                   : SPMX_OK;
}

static spmx_status find_mask(masking *m, const spmx_node *origin, spmx_node *pattern, const int *perm,
                             const mask **found) {
    size_t bytes = (size_t)pattern->type.rank * sizeof *perm;
    for (*found = m->masks[pattern->index]; *found; *found = (*found)->next)
        if (memcmp((*found)->perm, perm, bytes) == 0)
            return SPMX_OK;
    mask *made = NULL;
    SPMX_TRY(SPMX_POOL_NEW(m->pool, made, 1));
    *made = (mask){.pattern = pattern, .next = m->masks[pattern->index]};
    memcpy(made->perm, perm, bytes);
    *found = m->masks[pattern->index] = made;
    return transposed(m, origin, pattern, perm, &made->node);
}

static spmx_status mask_of(masking *m, const spmx_node *origin, const spmx_node *sparse, const mask **found) {
    static const int in_order[SPMX_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    return find_mask(m, origin, m->facts[sparse->index].pattern, in_order, found);
}

/* Makes a sparse `*x` that broadcasts to the mask either have its shape, or be dense. */
static spmx_status fit(masking *m, const mask *k, const spmx_node *origin, spmx_node **x) {
    const spmx_type *type = &k->node->type;
    spmx_node *repeated = NULL;
    if (!(*x)->type.sparse || spmx_same_shape(&(*x)->type, type))
        return SPMX_OK;
    SPMX_TRY(SPMX_REWRITE(m->pool, origin, *x, NULL, &repeated, "broadcast_to(x, %s)",
                          spmx_list_text(type->shape, type->rank).text));
    if (!repeated->type.sparse)
        return SPMX_REWRITE(m->pool, origin, *x, NULL, x, "to_dense(x)");
    *x = repeated;
    return SPMX_OK;
}

/* Gives `*x` exactly the mask's pattern. */
static spmx_status onto_mask(masking *m, const mask *k, const spmx_node *origin, spmx_node **x) {
    if (spmx_node_is(*x, ".map_entries") && (*x)->operands[(*x)->operand_count - 1] == k->node)
        return SPMX_OK;
    SPMX_TRY(fit(m, k, origin, x));
    return SPMX_REWRITE(m->pool, origin, k->node, *x, x, "_at_entries(x, y)");
}

/* The element-wise op `x` of `operands`, at the mask's entries. */
static spmx_status map_entries(masking *m, const mask *k, const spmx_node *x, spmx_node **operands,
                               spmx_node **made) {
    spmx_chain chain;
    for (int i = 0; i < x->operand_count; i++)
        SPMX_TRY(fit(m, k, x, &operands[i]));
    *made = operands[0];
    return spmx_chain_of_any_node(x, &chain) ? spmx_chain_node(m->pool, x, &chain, operands, k->node, made)
                                             : SPMX_OK;
}

/* Whether the mask picks single elements of `x`, a product that sampled_matmul can do for it. */
static bool samples(const spmx_type *type, const spmx_node *x) {
    if (!spmx_node_is(x, "matmul") || x->operands[0]->type.rank < 2 || x->operands[1]->type.rank < 2)
        return false;
    for (int d = 1; d <= 2; d++)
        if (x->type.shape[x->type.rank - d] != type->shape[type->rank - d])
            return false;
    return type->rank == 2 || !spmx_node_has_sparse_operand(x);
}

static spmx_status sample_product(masking *m, spmx_node *factors, const spmx_node *product, int line,
                                  spmx_node **made) {
    return spmx_make_node(
        m->pool, "sampled_matmul", (spmx_node *[]){factors, product->operands[0], product->operands[1]}, 3,
        SPMX_ATTRIBUTES(
            SPMX_BOOL_ATTRIBUTE("transpose_a", spmx_node_attribute(product, "transpose_a")->integer),
            SPMX_BOOL_ATTRIBUTE("transpose_b", spmx_node_attribute(product, "transpose_b")->integer)),
        line, made);
}

static spmx_status through_product(masking *m, const mask *k, spmx_node *x, spmx_node **made) {
    spmx_node *ones = NULL;
    if (!samples(&k->node->type, x))
        return SPMX_OK;
    SPMX_TRY(SPMX_REWRITE(m->pool, x, k->node, NULL, &ones, "cast(pattern(x), \"%s\")",
                          spmx_dtype_name(x->type.dtype)));
    return sample_product(m, ones, x, x->line, made);
}

/* `x` is the transpose of `source` by `own`, and `through` takes a mask into that. */
static spmx_status turn_mask(masking *m, const mask *k, const spmx_node *x, const int *own, spmx_node *source,
                             spmx_status (*through)(masking *, const mask *, spmx_node *, spmx_node **),
                             spmx_node **made) {
    int forth[SPMX_MAX_RANK] = {0}, back[SPMX_MAX_RANK] = {0};
    int rank = k->node->type.rank, added = rank - x->type.rank;
    const mask *inner = NULL;
    for (int d = 0; d < rank; d++) {
        forth[d] = d < added ? d : own[d - added] + added;
        back[forth[d]] = k->perm[d];
    }
    SPMX_TRY(find_mask(m, x, k->pattern, back, &inner));
    *made = source;
    SPMX_TRY(through(m, inner, source, made));
    if (!x->type.sparse)
        SPMX_TRY(onto_mask(m, inner, x, made));
    return transposed(m, x, *made, forth, made);
}

static spmx_status through_transpose(masking *m, const mask *k, spmx_node *x, spmx_node **made) {
    int perm[SPMX_MAX_RANK];
    SPMX_TRY(spmx_permutation(x, perm));
    return turn_mask(m, k, x, perm, x->operands[0], under_mask, made);
}

static spmx_status through_einsum(masking *m, const mask *k, spmx_node *x, spmx_node **made) {
    int perm[SPMX_MAX_RANK];
    spmx_node *product = NULL;
    SPMX_TRY(spmx_einsum_as_product(m->pool, x, &product, perm));
    return product ? turn_mask(m, k, x, perm, product, through_product, made) : SPMX_OK;
}

/* The mask repeats a smaller one, which is enough for `x`. */
static spmx_status through_repeats(masking *m, const mask *k, spmx_node *x, spmx_node **made) {
    const mask *inner = NULL;
    SPMX_TRY(mask_of(m, x, k->node->operands[0], &inner));
    SPMX_TRY(under_mask(m, inner, x, made));
    return *made == x ? SPMX_OK : onto_mask(m, inner, x, made);
}

/* A sparse op stays what it is. Where it has dense operands, it is the mask of those. */
static spmx_status through_sparse_op(masking *m, const mask *k, spmx_node *x, spmx_node **made) {
    SPMX_TRY(spmx_copy_node(m->pool, x, made));
    spmx_node **operands = (*made)->operands;
    for (int i = 0; i < x->operand_count; i++) {
        spmx_node *operand = operands[i];
        SPMX_TRY(under_mask(m, k, operand, &operands[i]));
        if (operand->type.sparse || operands[i] == operand)
            continue;
        SPMX_TRY(onto_mask(m, k, x, &operands[i]));
        if (spmx_node_is(x, "div"))
            (*made)->op = spmx_find_op(".div_entries");
        else if (spmx_node_is(x, "floormod"))
            operands[i] = operand;
    }
    return SPMX_OK;
}

static spmx_status pass_through(masking *m, const mask *k, spmx_node *x, spmx_node **made) {
    bool same_shape = spmx_same_shape(&x->type, &k->node->type);
    spmx_node *operands[SPMX_CHAIN_INPUTS] = {0};
    if (k->node == k->pattern && spmx_node_is(k->node, "broadcast_to") && !same_shape &&
        x->type.rank <= k->node->operands[0]->type.rank)
        return through_repeats(m, k, x, made);
    if (x->type.sparse && !same_shape)
        return SPMX_OK;
    if (x->kind == SPMX_NODE_LAYOUT || SPMX_NODE_IS_ANY(x, "broadcast_to", "to_dense", ".spread"))
        return under_mask(m, k, x->operands[0], made);
    if (spmx_node_is(x, "matmul"))
        return through_product(m, k, x, made);
    if (spmx_node_is(x, "einsum"))
        return through_einsum(m, k, x, made);
    if (spmx_node_is(x, "transpose"))
        return through_transpose(m, k, x, made);
    if (x->type.sparse)
        return through_sparse_op(m, k, x, made);
    if (spmx_node_is(x, "dropout") && !same_shape) /* The copies of an element must share its fate. */
        return SPMX_OK;
    for (int i = 0; i < x->operand_count; i++)
        SPMX_TRY(under_mask(m, k, x->operands[i], &operands[i]));
    if (!spmx_node_is(x, "dropout"))
        return map_entries(m, k, x, operands, made);
    SPMX_TRY(onto_mask(m, k, x, operands));
    SPMX_TRY(spmx_copy_node(m->pool, x, made));
    (*made)->operands[0] = operands[0];
    (*made)->type.sparse = true;
    return SPMX_OK;
}

/* Makes a node that has the values of `x` at the mask's entries, where an absent entry counts as 0. For a
 * sparse `x` of the mask's shape, the same ones are absent. It is `x` itself if the mask cannot pass. */
static spmx_status under_mask(masking *m, const mask *k, spmx_node *x, spmx_node **made) {
    const spmx_mask_facts *facts = &m->facts[x->index];
    masked *done = m->done[x->index];
    while (done && done->mask != k)
        done = done->next;
    *made = done ? done->node : x;
    if (done || facts->whole || m->depth == DEEPEST ||
        !(facts->inflated || spmx_same_shape(&x->type, &k->node->type)))
        return SPMX_OK;
    m->depth++;
    SPMX_TRY(pass_through(m, k, x, made));
    m->depth--;
    SPMX_TRY(SPMX_POOL_NEW(m->pool, done, 1));
    *done = (masked){k, *made, m->done[x->index]};
    m->done[x->index] = done;
    return SPMX_OK;
}

/* `node` reads one operand only at the entries of the other, which is number `side`. */
static spmx_status apply_mask(masking *m, spmx_node *node, int side) {
    spmx_node *operands[] = {node->operands[0], node->operands[1]}, *x = operands[!side];
    const mask *k = NULL;
    if (spmx_node_is(node, "mul") && samples(&node->type, x) &&
        !(m->facts[x->index].whole && spmx_node_has_sparse_operand(x)))
        return sample_product(m, operands[side], x, node->line, &node->replacement);
    SPMX_TRY(mask_of(m, node, operands[side], &k));
    SPMX_TRY(under_mask(m, k, x, &operands[!side]));
    if (spmx_node_is(node, ".at_entries") || (spmx_node_is(node, "mul") && !x->type.sparse &&
                                              operands[!side] != x && spmx_stores_ones(operands[side]))) {
        node->replacement = operands[!side];
        return onto_mask(m, k, node, &node->replacement);
    }
    if (operands[!side] == x)
        return SPMX_OK;
    if (!x->type.sparse)
        return map_entries(m, k, node, operands, &node->replacement);
    SPMX_TRY(spmx_copy_node(m->pool, node, &node->replacement));
    node->replacement->operands[!side] = operands[!side];
    return SPMX_OK;
}

static spmx_status apply_masks(spmx_nodes *nodes, spmx_node *none) {
    masking m = {.pool = nodes->pool};
    (void)none;
    SPMX_TRY(spmx_find_mask_facts(nodes, &m.facts));
    SPMX_TRY(spmx_pool_take(m.pool, &m.masks, nodes->count, sizeof(mask *)));
    SPMX_TRY(spmx_pool_take(m.pool, &m.done, nodes->count, sizeof(masked *)));
    for (int n = 0; n < nodes->count; n++)
        if (m.facts[n].mask >= 0)
            SPMX_TRY(apply_mask(&m, nodes->order[n], m.facts[n].mask));
    return SPMX_OK;
}

/* It comes before constants are set apart and equal nodes are merged, so that those see what it makes. */
SPMX_REGISTER_REWRITE(masks, NULL, apply_masks, .priority = 991,
                      .summary = "s * E and s / E with a sparse s compute E at the entries of s only.");
