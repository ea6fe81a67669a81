/* The rewrite that joins element-wise ops into chains, and the op that it makes. */
#include "expanders/rewrites/chains.h"
#include "registry/registry.h"

#include <string.h>

SPMX_BUILTIN(rewrites_fuse);

typedef struct fused {
    spmx_chain chain;
    spmx_node *inputs[SPMX_CHAIN_INPUTS];
    bool overflows;
} fused;

static spmx_node *mask_of(const spmx_node *node) {
    return spmx_node_is(node, ".map_entries") ? node->operands[node->operand_count - 1] : NULL;
}

bool spmx_is_dense_elementwise(const spmx_node *node) {
    spmx_chain chain;
    return spmx_node_is(node, ".chain") || spmx_chain_of_node(node, &chain);
}

static bool fusible_chain(const spmx_node *node, spmx_chain *chain) {
    if (spmx_node_is(node, ".chain") || mask_of(node))
        *chain = *spmx_stored_chain(node);
    else if (!spmx_chain_of_node(node, chain))
        return false;
    return !spmx_operation_can_fail(chain->links[0].operation);
}

static int8_t input_of(fused *f, spmx_node *node) {
    int i = 0;
    while (i < f->chain.input_count && f->inputs[i] != node)
        i++;
    f->overflows |= i == SPMX_CHAIN_INPUTS;
    if (i == f->chain.input_count && !f->overflows)
        f->inputs[f->chain.input_count++] = node;
    return (int8_t)i;
}

/* Appends the links of `node`. Each of its operands in the set `taken` is worked out just before its use. */
static void append(fused *f, const spmx_node *node, unsigned taken) {
    spmx_chain chain;
    fusible_chain(node, &chain);
    for (int i = 0; i < chain.length && !f->overflows; i++) {
        struct spmx_link link = chain.links[i];
        for (int side = 0; side < spmx_operation_arity(link.operation); side++) {
            int8_t *source = &link.sources[side];
            if (*source == SPMX_POP)
                continue;
            if (taken >> *source & 1) {
                append(f, node->operands[*source], 0);
                *source = SPMX_POP;
            } else {
                *source = input_of(f, node->operands[*source]);
            }
        }
        f->overflows |= f->chain.length == SPMX_CHAIN_LENGTH;
        if (!f->overflows)
            f->chain.links[f->chain.length++] = link;
    }
}

/* Whether `operand` can join the chain of `node`. One that is broadcast cannot, since the chain would compute
 * it again for each copy. Nor can a constant join a chain that runs in every step. */
static bool can_take(const spmx_node *node, const spmx_node *operand) {
    spmx_chain chain;
    return operand->uses == 1 && operand->constant == node->constant && mask_of(operand) == mask_of(node) &&
           spmx_same_shape(&operand->type, &node->type) && fusible_chain(operand, &chain);
}

spmx_status spmx_chain_node(spmx_pool *pool, const spmx_node *like, const spmx_chain *chain,
                            spmx_node *const *inputs, spmx_node *mask, spmx_node **made) {
    spmx_node *node = NULL, *operands[SPMX_CHAIN_INPUTS + 1] = {0};
    memcpy(operands, inputs, (size_t)chain->input_count * sizeof(spmx_node *));
    operands[chain->input_count] = mask;
    SPMX_TRY(spmx_pool_copy(pool, &node, like, sizeof *like));
    node->op = spmx_find_op(mask ? ".map_entries" : ".chain");
    node->operand_count = chain->input_count + (mask != NULL);
    node->attribute_count = 1;
    node->replacement = NULL;
    node->type = mask ? mask->type : like->type;
    node->type.dtype = like->type.dtype;
    SPMX_TRY(spmx_pool_copy(pool, &node->operands, operands, sizeof operands));
    SPMX_TRY(SPMX_POOL_NEW(pool, node->attributes, 1));
    *node->attributes = (spmx_attribute){"links", {.kind = SPMX_STRING, .count = sizeof *chain}};
    *made = node;
    return spmx_pool_copy(pool, &node->attributes->value.text, chain, sizeof *chain);
}

static spmx_status fuse_chains(spmx_nodes *nodes, spmx_node *none) {
    (void)none;
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n];
        fused best;
        unsigned taken = 0;
        spmx_node_refresh(node);
        if (!fusible_chain(node, &best.chain))
            continue;
        for (int i = 0, inputs = best.chain.input_count; i < inputs; i++) {
            if (!can_take(node, node->operands[i]))
                continue;
            fused tried = {0};
            append(&tried, node, taken | 1U << i);
            if (!tried.overflows) {
                best = tried;
                taken |= 1U << i;
            }
        }
        if (taken)
            SPMX_TRY(spmx_chain_node(nodes->pool, node, &best.chain, best.inputs, mask_of(node),
                                     &node->replacement));
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(fuse_elementwise, NULL, fuse_chains, .priority = -100,
                      .summary =
                          "Element-wise ops in a row make one pass over memory, within the product before "
                          "them if there is one.");

spmx_status spmx_type_chain(const spmx_node *node, spmx_type *result) {
    (void)node;
    (void)result;
    return spmx_fail(SPMX_INVALID, "only a rewrite makes chains");
}

static spmx_status expand_chain(spmx_expansion *e, spmx_value **result) {
    const spmx_chain *chain = spmx_stored_chain(e->node);
    spmx_label_add(&e->reason, "%d element-wise ops in one pass", chain->length);
    return spmx_expand_chain(e, chain, result);
}

SPMX_REGISTER_OP(chain, ".chain", "inputs..., links: str", .type = spmx_type_chain, .expand = expand_chain);
