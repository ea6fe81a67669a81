/* Which dimensions of a graph have to be renumbered together. */
#include "registry/carry.h"
#include "runtime/reordering.h"

static int find(const spmx_groups *groups, int member) {
    while (groups->parents[member] != member)
        member = groups->parents[member] = groups->parents[groups->parents[member]];
    return member;
}

int spmx_group_of(const spmx_groups *groups, const spmx_node *node, int dimension) {
    return find(groups, node->index * SPMX_MAX_RANK + dimension);
}

static void join(spmx_groups *groups, int a, int b) {
    a = find(groups, a);
    b = find(groups, b);
    groups->parents[spmx_max(a, b)] = (int)spmx_min(a, b);
}

static void join_by_letters(spmx_groups *groups, const spmx_node *node) {
    int first[SPMX_MOST_LETTERS] = {0}; /* by letter: a group that has it, plus 1 */
    for (int i = SPMX_THE_RESULT; i < node->operand_count; i++) {
        spmx_letters letters = spmx_letters_of(node, i);
        for (int d = 0; d < SPMX_MAX_RANK; d++) {
            int letter = (uint8_t)letters.of[d],
                group = spmx_group_of(groups, i < 0 ? node : node->operands[i], d);
            if (letter && first[letter])
                join(groups, first[letter] - 1, group);
            first[letter] = group + 1;
        }
    }
}

/* The rows and columns of a square constant are taken to be the same things, as in a graph. */
spmx_status spmx_find_groups(const spmx_nodes *nodes, int first_update, spmx_groups *groups) {
    int64_t count = (int64_t)nodes->count * SPMX_MAX_RANK, statements = 0;
    int *updates = NULL; /* by statement: the root, plus 1 */
    for (int u = 0; u < nodes->update_count; u++)
        statements = spmx_max(statements, nodes->updated[u] + 1);
    SPMX_TRY(SPMX_POOL_NEW(nodes->pool, updates, statements));
    SPMX_TRY(SPMX_POOL_NEW(nodes->pool, groups->parents, count));
    SPMX_TRY(spmx_pool_take(nodes->pool, &groups->orders, count, sizeof(spmx_order *)));
    for (int member = 0; member < count; member++)
        groups->parents[member] = member;
    for (int u = 0; u < nodes->update_count; u++)
        updates[nodes->updated[u]] = first_update + u + 1;
    for (int n = 0; n < nodes->count; n++) {
        const spmx_node *node = nodes->order[n];
        join_by_letters(groups, node);
        if (node->kind != SPMX_NODE_DECLARED)
            continue;
        if (node->constant && node->type.sparse && node->type.rank == 2 &&
            node->type.shape[0] == node->type.shape[1])
            join(groups, spmx_group_of(groups, node, 0), spmx_group_of(groups, node, 1));
        if (node->statement >= statements || !updates[node->statement])
            continue;
        const spmx_node *update = nodes->roots[updates[node->statement] - 1];
        for (int d = 0; d < node->type.rank; d++)
            join(groups, spmx_group_of(groups, node, d), spmx_group_of(groups, update, d));
    }
    return SPMX_OK;
}
