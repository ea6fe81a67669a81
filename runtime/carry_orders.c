/* The pass that carries orders through a graph. An order spreads forward from the declared tensors that have
 * it. A tensor that lacks it is converted only where it meets one that has it. */
#include "registry/carry.h"
#include "registry/registry.h"
#include "runtime/reordering.h"

typedef struct carrying {
    const spmx_function *function;
    spmx_nodes *nodes;
    spmx_groups groups;
    const spmx_ordering **required; /* by node: the ordering of the variable that it becomes, or NULL */
    spmx_index conversions;         /* by the address of their operand */
} carrying;

static int64_t number_of(const carrying *c, const spmx_order *order) {
    int64_t number = order ? 0 : -1;
    while (order && c->function->orders[number] != order)
        number++;
    return number;
}

/* Replaces `*node` by a call of `op` on it, of which all readers share one. */
static spmx_status wrap(carrying *c, const char *op, const spmx_op_attribute *attributes, int count,
                        const spmx_node *reader, spmx_node **node) {
    spmx_node *made = NULL, *earlier = NULL;
    SPMX_TRY(spmx_make_node(c->nodes->pool, op, node, 1, attributes, count, reader->line, &made));
    made->ordering = (*node)->ordering;
    made->site = reader->site;
    for (int64_t at = 0; (earlier = spmx_index_next(&c->conversions, (uintptr_t)*node, &at));)
        if (spmx_node_alike(earlier, made)) {
            *node = earlier;
            return SPMX_OK;
        }
    SPMX_TRY(spmx_index_add(&c->conversions, c->nodes->pool, (uintptr_t)*node, made));
    *node = made;
    return SPMX_OK;
}

/* First undoes the orders that are not wanted, and then applies those that are. */
static spmx_status convert(carrying *c, const spmx_ordering *wanted, const spmx_node *reader,
                           spmx_node **node) {
    for (int to_inner = 0; to_inner < 2; to_inner++) {
        spmx_ordering next = (*node)->ordering;
        int64_t numbers[SPMX_MAX_RANK];
        for (int d = 0; d < SPMX_MAX_RANK; d++) {
            bool differs = next.of[d] != wanted->of[d];
            numbers[d] = differs ? number_of(c, to_inner ? wanted->of[d] : next.of[d]) : -1;
            next.of[d] = differs && !to_inner ? NULL : wanted->of[d];
        }
        if (spmx_same_ordering(&next, &(*node)->ordering))
            continue;
        SPMX_TRY(
            wrap(c, ".reorder",
                 SPMX_ATTRIBUTES({"orders", SPMX_ATTRIBUTE_INTS, (*node)->type.rank, .integers = numbers},
                                 SPMX_BOOL_ATTRIBUTE("to_inner", to_inner)),
                 reader, node));
        (*node)->ordering = next;
    }
    return SPMX_OK;
}

/* A letter takes the order of any operand that has one. A dimension that no operand has, as that of a random
 * tensor, takes its group's. An update follows its variable, which it may change in place. */
static void choose(const carrying *c, const spmx_node *node, spmx_order *chosen[SPMX_MOST_LETTERS]) {
    spmx_letters result = spmx_letters_of(node, SPMX_THE_RESULT);
    bool read[SPMX_MOST_LETTERS] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        spmx_letters letters = spmx_letters_of(node, i);
        for (int d = 0; d < SPMX_MAX_RANK; d++) {
            read[letters.of[d]] = true;
            if (!chosen[letters.of[d]])
                chosen[letters.of[d]] = node->operands[i]->ordering.of[d];
        }
    }
    for (int d = 0; d < SPMX_MAX_RANK; d++)
        if (c->required[node->index])
            chosen[result.of[d]] = c->required[node->index]->of[d];
        else if (!read[result.of[d]])
            chosen[result.of[d]] = c->groups.orders[spmx_group_of(&c->groups, node, d)];
    chosen[0] = NULL;
}

static spmx_status carry_through(carrying *c, spmx_node *node) {
    spmx_order *chosen[SPMX_MOST_LETTERS] = {0};
    choose(c, node, chosen);
    for (int i = node->operand_count - 1; i >= SPMX_THE_RESULT; i--) {
        spmx_letters letters = spmx_letters_of(node, i);
        spmx_ordering wanted;
        for (int d = 0; d < SPMX_MAX_RANK; d++)
            wanted.of[d] = chosen[letters.of[d]];
        if (i == SPMX_THE_RESULT) {
            node->ordering = wanted;
            break;
        }
        SPMX_TRY(convert(c, &wanted, node, &node->operands[i]));
        if (!chosen[letters.values])
            continue;
        SPMX_TRY(wrap(
            c, ".inner_ids",
            SPMX_ATTRIBUTES({"order", SPMX_ATTRIBUTE_INT, .integer = number_of(c, chosen[letters.values])}),
            node, &node->operands[i]));
        /* A bad id is found there, and its message should name the op that the program calls. */
        if (!node->operands[i]->alias)
            node->operands[i]->alias = spmx_node_name(node);
    }
    return SPMX_OK;
}

spmx_status spmx_carry_orders(const spmx_function *function, const spmx_ordering *by_statement, bool lazy,
                              spmx_ordering *by_root, spmx_nodes *nodes) {
    static const spmx_ordering outer = {0};
    carrying c = {function, .nodes = nodes};
    int first_update = function->graph->output_count;
    SPMX_TRY(spmx_find_groups(nodes, first_update, &c.groups));
    SPMX_TRY(spmx_pool_take(nodes->pool, &c.required, nodes->count, sizeof(spmx_ordering *)));
    for (int r = 0; r < nodes->root_count; r++) {
        bool updates = r >= first_update && r - first_update < nodes->update_count;
        if (updates)
            by_root[r] = by_statement[nodes->updated[r - first_update]];
        if (updates || spmx_is_reordered(&by_root[r]))
            c.required[nodes->roots[r]->index] = &by_root[r];
    }
    for (int n = 0; n < nodes->count; n++) {
        spmx_node *node = nodes->order[n];
        node->ordering = node->kind == SPMX_NODE_DECLARED ? by_statement[node->statement] : outer;
        for (int d = 0; d < node->type.rank; d++)
            if (node->ordering.of[d])
                c.groups.orders[spmx_group_of(&c.groups, node, d)] = node->ordering.of[d];
    }
    for (int n = 0; n < nodes->count; n++)
        if (nodes->order[n]->kind != SPMX_NODE_DECLARED)
            SPMX_TRY(carry_through(&c, nodes->order[n]));
    for (int r = 0; r < nodes->root_count; r++) {
        if (lazy && r < first_update)
            by_root[r] = nodes->roots[r]->ordering;
        SPMX_TRY(convert(&c, &by_root[r], nodes->roots[r], &nodes->roots[r]));
    }
    return spmx_nodes_settle(nodes);
}
