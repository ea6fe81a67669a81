/* The heads of a sparse broadcast_to share one pattern.
 *
 * A block has a column for each of its entries, so a stack of H matrices would hold the pattern H times, and
 * so would every plan that is made from it. Instead, an op that treats the heads of such a stack alike
 * becomes H ops on stacks of one. Those all have the same pattern, so their halo plans are one, and their
 * exchanges travel in one round. The values of a single head are also more likely to stay in cache from one
 * op to the next. */
#include "expanders/attributes.h"
#include "expanders/rewrites/nodes.h"

SPMX_BUILTIN(rewrites_heads);

/* A larger stack stays whole, so that the plan stays short. */
enum { MOST_HEADS = 64 };

typedef struct splitting {
    spmx_pool *pool;
    spmx_node ***heads; /* by node: its slices along the first dimension, or NULL */
} splitting;

static bool has_heads(const spmx_type *type, const spmx_type *stack) {
    return type->rank == stack->rank && type->shape[0] == stack->shape[0];
}

/* Whether each head of the result is made from the same head of the operands. */
static bool treats_heads_alike(const spmx_node *node, const spmx_type *stack) {
    int perm[SPMX_MAX_RANK];
    unsigned axes = 0;
    if (SPMX_NODE_IS_ANY(node, "reduce_sum", "reduce_mean"))
        return spmx_reduced_axes(node, &axes) == SPMX_OK && !(axes & 1);
    if (!has_heads(&node->type, stack))
        return false;
    /* A head draws by the caller's number for it, which an inner order hides. */
    if (spmx_node_varies(node) && node->ordering.of[0])
        return false;
    if (spmx_node_is(node, "transpose"))
        return spmx_permutation(node, perm) == SPMX_OK && perm[0] == 0;
    if (spmx_node_is(node, ".table_gradient"))
        return spmx_is_product_gradient(node);
    if (spmx_node_is(node, "matmul"))
        return node->operands[0]->type.sparse != node->operands[1]->type.sparse;
    return node->type.sparse && (spmx_keeps_pattern(node) ||
                                 SPMX_NODE_IS_ANY(node, ".map_entries", ".at_entries", "sampled_matmul"));
}

/* The type of the node's operands that are split, if the node can be split too. Else NULL. */
static const spmx_type *stack_of(const splitting *s, const spmx_node *node) {
    const spmx_type *stack = NULL;
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i]->type.sparse && s->heads[node->operands[i]->index])
            stack = &node->operands[i]->type;
    for (int i = 0; stack && i < node->operand_count; i++) {
        const spmx_node *operand = node->operands[i];
        if (operand->type.sparse && has_heads(&operand->type, stack) && !s->heads[operand->index])
            return NULL;
    }
    return stack && treats_heads_alike(node, stack) ? stack : NULL;
}

static spmx_status new_heads(const splitting *s, const spmx_node *node) {
    return spmx_pool_take(s->pool, &s->heads[node->index], node->type.shape[0], sizeof(spmx_node *));
}

static spmx_status slice_heads(const splitting *s, const spmx_node *origin, spmx_node *dense) {
    SPMX_TRY(new_heads(s, dense));
    for (int k = 0; k < dense->type.shape[0]; k++) {
        spmx_node **head = &s->heads[dense->index][k];
        SPMX_TRY(SPMX_REWRITE(s->pool, origin, dense, NULL, head, "slice(x, axis=0, start=%d, stop=%d)", k,
                              k + 1));
        (*head)->constant = dense->constant;
    }
    return SPMX_OK;
}

static spmx_status split_broadcast(const splitting *s, const spmx_node *node) {
    spmx_type one = node->type;
    spmx_node *head = NULL;
    one.shape[0] = 1;
    SPMX_TRY(SPMX_REWRITE(s->pool, node, node->operands[0], NULL, &head, "broadcast_to(x, %s)",
                          spmx_list_text(one.shape, one.rank).text));
    head->constant = node->constant;
    SPMX_TRY(new_heads(s, node));
    for (int k = 0; k < node->type.shape[0]; k++)
        s->heads[node->index][k] = head;
    return SPMX_OK;
}

/* Random values depend on the coordinates, so a head must know its own: see spmx_emit_draw. */
static spmx_status number_head(spmx_pool *pool, spmx_node *head, int k) {
    const spmx_attribute *own = head->attributes;
    SPMX_TRY(SPMX_POOL_NEW(pool, head->attributes, head->attribute_count + 1));
    for (int a = 0; a < head->attribute_count; a++)
        head->attributes[a] = own[a];
    head->attributes[head->attribute_count++] =
        (spmx_attribute){"head", {.kind = SPMX_INTEGER, .integer = k, .real = k}};
    return SPMX_OK;
}

static spmx_status split_op(const splitting *s, spmx_node *node, const spmx_type *stack) {
    SPMX_TRY(new_heads(s, node));
    spmx_node **heads = s->heads[node->index];
    for (int k = 0; k < stack->shape[0]; k++) {
        SPMX_TRY(spmx_copy_node(s->pool, node, &heads[k]));
        heads[k]->type.shape[0] = 1;
        if (node->op->random)
            SPMX_TRY(number_head(s->pool, heads[k], k));
        for (int i = 0; i < node->operand_count; i++) {
            spmx_node *operand = node->operands[i];
            if (!has_heads(&operand->type, stack))
                continue;
            if (!s->heads[operand->index])
                SPMX_TRY(slice_heads(s, node, operand));
            heads[k]->operands[i] = s->heads[operand->index][k];
        }
    }
    SPMX_TRY(spmx_make_node(s->pool, "concat", heads, (int)stack->shape[0],
                            SPMX_ATTRIBUTES(SPMX_INT_ATTRIBUTE("axis", 0)), node->line, &node->replacement));
    node->replacement->constant = node->constant;
    return SPMX_OK;
}

/* Operands are not refreshed here, so they keep their indices. A concat that only split ops would read is
 * dropped. */
static spmx_status split_heads(spmx_nodes *nodes, spmx_node *none) {
    splitting s = {.pool = nodes->pool};
    (void)none;
    SPMX_TRY(spmx_pool_take(s.pool, &s.heads, nodes->count, sizeof(spmx_node **)));
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n];
        const spmx_type *type = &node->type, *stack = stack_of(&s, node);
        if (stack)
            SPMX_TRY(split_op(&s, node, stack));
        else if (spmx_node_is(node, "broadcast_to") && type->sparse && type->rank > 2 &&
                 type->rank > node->operands[0]->type.rank && type->shape[0] > 1 &&
                 type->shape[0] <= MOST_HEADS)
            SPMX_TRY(split_broadcast(&s, node));
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(
    split_heads, NULL, split_heads, .priority = -110,
    .summary = "The heads of a sparse broadcast_to share one pattern, one halo plan and one exchange.");
