/* One step of an optimizer on the rows of a var that lists of rows name. It stands for `.optimize` of their
 * sum:
 *
 *     .optimize_rows(x, rate, slots..., lists..., uses=[...], sizes=[...], optimizer="adagrad", ...)
 *
 * Each list is the operands of a `.table_gradient`. `sizes` counts them, and `uses` has its spmx_row_use. */
#include "expanders/gather/optimizer.h"
#include "expanders/gather/row_list.h"
#include "spmx/spmx.h"

#include <string.h>

SPMX_BUILTIN(gather_optimize_rows);

enum { TRAINED, RATE, SLOTS };

typedef struct row_update {
    spmx_optimizer_settings optimizer;
    spmx_value *x;
    spmx_row_list *lists;
    int count;
} row_update;

static spmx_status read_lists(spmx_expansion *e, row_update *u) {
    const spmx_literal *uses = spmx_node_attribute(e->node, "uses"),
                       *sizes = spmx_node_attribute(e->node, "sizes");
    spmx_value **next = e->operands + SLOTS + u->optimizer.slot_count;
    u->count = (int)uses->count;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, u->lists, u->count));
    for (int i = 0; i < u->count; next += sizes->items[i++].integer)
        u->lists[i] =
            spmx_read_row_list(next, (int)sizes->items[i].integer, (spmx_row_use)uses->items[i].integer);
    return SPMX_OK;
}

static bool needs_whole_rows(const row_update *u) {
    return u->optimizer.rule == SPMX_ROWWISE_ADAGRAD &&
           spmx_layout_split_axes(&u->x->layout, 1, u->x->type.rank);
}

/* Every copy of a var needs every list's rows from every rank. For a small one, its share of the step's one
 * all-reduce costs less. And the kernel takes a rank's part of a row only as one run of its elements. */
static bool is_better_dense(const spmx_expansion *e, const row_update *u) {
    /* With neither of these, Adagrad divides 0 by 0 in the rows that no id names. */
    bool spares_rows =
        u->optimizer.rule == SPMX_SGD || (float)u->optimizer.epsilon > 0 || u->optimizer.initial > 0;
    const spmx_value *x = u->x;
    bool has_copies = spmx_mesh_span(e->mesh, spmx_layout_axes(&x->layout)) < e->mesh->size;
    return !u->optimizer.lazy &&
           ((has_copies && spares_rows && spmx_is_small(&x->type)) ||
            (needs_whole_rows(u) && spmx_layout_split_axes(&x->layout, 2, x->type.rank)));
}

static spmx_status emit_dense_gradient(spmx_expansion *e, const row_update *u, spmx_value **gradient) {
    spmx_value **terms = NULL;
    SPMX_TRY(spmx_pool_take(e->pool, &terms, u->count, sizeof(spmx_value *)));
    for (int i = 0; i < u->count; i++)
        SPMX_TRY(spmx_emit_table_gradient(e, &u->lists[i], &u->x->type, &terms[i]));
    *gradient = terms[0];

    return u->count > 1 ? spmx_emit_op(e, "add_n", terms, u->count, NULL, gradient) : SPMX_OK;
}

static spmx_status expand_densely(spmx_expansion *e, const row_update *u, spmx_value **result) {
    spmx_value *operands[SPMX_TRAINED_SLOTS + SPMX_MOST_SLOTS] = {u->x};
    spmx_expansion dense = *e;
    spmx_node *node = NULL;
    SPMX_TRY(emit_dense_gradient(e, u, &operands[SPMX_TRAINED_GRADIENT]));
    memcpy(operands + SPMX_TRAINED_RATE, e->operands + RATE,
           (size_t)(1 + u->optimizer.slot_count) * sizeof(spmx_value *));
    SPMX_TRY(SPMX_POOL_NEW(e->pool, node, 1));
    *node = *e->node;
    node->operand_count = SPMX_TRAINED_SLOTS + u->optimizer.slot_count;
    dense.node = node;
    dense.operands = operands;
    dense.reason = (spmx_label){""};
    SPMX_TRY(spmx_find_op(".optimize")->expand(&dense, result));
    e->reason = dense.reason;
    return SPMX_OK;
}

/* Whether the reverse of the plan gives each owner of a row of the var all of that row's terms. */
static bool reaches_owners(const spmx_expansion *e, const spmx_gathering *g, const spmx_value *x) {
    const spmx_layout *planned = &g->table->layout;
    return !spmx_partial_axes(g) && spmx_layout_equal(e->mesh, &g->table->type, planned, &x->layout) &&
           spmx_layout_axes(planned) == spmx_layout_axes(&x->layout) &&
           (x->type.rank == 2 || !spmx_layout_split_axes(&x->layout, 1, x->type.rank));
}

/* The strategy that gathers all rows would count them all as touched. */
static spmx_status plan_halo(spmx_expansion *e, const row_update *u, spmx_halo *halo, spmx_scatter *scatter) {
    spmx_gathering g;
    if (u->count == 1 && u->lists->use != SPMX_USE_MAX && !needs_whole_rows(u) &&
        e->plan->exchange != SPMX_EXCHANGE_GATHER) {
        SPMX_TRY(spmx_find_forward_plan(e, u->lists, &g, scatter));
        *halo = g.halo;
        if (reaches_owners(e, &g, u->x))
            return SPMX_OK;
    }
    e->reason = (spmx_label){"one halo plan for all lists of rows"};
    return spmx_join_lists(e, u->lists, u->count, u->x, needs_whole_rows(u), halo, scatter);
}

static spmx_status expand_rows(spmx_expansion *e, spmx_value **result) {
    row_update u = {spmx_optimizer_of(e->node), .x = e->operands[TRAINED]};
    const spmx_block *block = &u.x->block;
    spmx_value *slots[SPMX_MOST_SLOTS] = {0};
    spmx_scatter scatter;
    spmx_halo halo;
    memcpy(slots, e->operands + SLOTS, (size_t)u.optimizer.slot_count * sizeof(spmx_value *));
    SPMX_TRY(spmx_place_slots(e, u.x, slots, u.optimizer.slot_count));
    SPMX_TRY(read_lists(e, &u));
    if (is_better_dense(e, &u))
        return expand_densely(e, &u, result);
    SPMX_TRY(plan_halo(e, &u, &halo, &scatter));
    scatter.tiling_width = 0;
    SPMX_TRY(spmx_emit_reverse(e, &halo, 0, &scatter));
    SPMX_TRY(spmx_emit_arrivals(e, &halo, &scatter));
    spmx_training training = {u.optimizer,
                              e->operands[RATE],
                              *result = u.x,
                              slots[0],
                              slots[1],
                              slots[2],
                              .width = spmx_product(block->extent + 1, block->rank - 1)};
    if (needs_whole_rows(&u))
        training.column = block->offset[1] * spmx_product(block->extent + 2, block->rank - 2);
    SPMX_TRY(spmx_detach(e, &training.rate));
    spmx_label_add(&e->reason, "; %s changes the touched rows in place",
                   spmx_node_attribute(e->node, "optimizer")->text);
    return spmx_commit_training(e, &scatter, &training);
}

static spmx_status type_rows(const spmx_node *node, spmx_type *result) {
    *result = node->operands[TRAINED]->type;
    return SPMX_OK;
}

/* The lists share the var's letters. Of its own, each list gets one for its first dimension, while they last.
 */
static spmx_letters carry_rows(const spmx_node *node, int operand) {
    const spmx_literal *uses = spmx_node_attribute(node, "uses"), *sizes = spmx_node_attribute(node, "sizes");
    spmx_letters letters = spmx_carry_leading(node, operand);
    bool keeps_rows = false;
    int first = SLOTS + spmx_optimizer_of(node).slot_count, own = SPMX_MAX_RANK + 1;
    for (int i = 0; i < uses->count; first += (int)sizes->items[i++].integer) {
        spmx_row_use use = (spmx_row_use)uses->items[i].integer;
        keeps_rows |= !spmx_row_list_letters(node->operands + first, use, 0).of[0];
        if (operand < first || operand >= first + sizes->items[i].integer)
            continue;
        letters = spmx_row_list_letters(node->operands + first, use, operand - first);
        for (int d = 0; d < SPMX_MAX_RANK; d++)
            if (letters.of[d] >= own)
                letters.of[d] = (int8_t)(letters.of[d] == own && own + i < SPMX_MOST_LETTERS ? own + i : 0);
    }
    for (int d = 0; keeps_rows && d < SPMX_MAX_RANK; d++)
        if (letters.of[d] == 1)
            letters.of[d] = letters.values = 0;
    return letters;
}

SPMX_REGISTER_OP(optimize_rows, ".optimize_rows",
                 "x, rest..., uses: ints, sizes: ints, " SPMX_OPTIMIZER_ATTRIBUTES, .type = type_rows,
                 .carry = carry_rows, .expand = expand_rows);
SPMX_REGISTER_SPARSE(optimize_rows_of_sparse_ids, ".optimize_rows", expand_rows, .priority = 0);
