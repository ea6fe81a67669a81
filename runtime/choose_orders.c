/* Decides which constant matrices are reordered. A trial pass with stand-ins for the orders tells what each
 * would cost in conversions. Everything is estimated from sizes and patterns, in nanoseconds of a typical
 * core. */
#include "registry/registry.h"
#include "runtime/reordering.h"

#include <math.h>

enum {
    MANY_STEPS = 100,       /* from here on, any gain is worth having */
    MOST_IDS_AN_ENTRY = 16, /* an order is as long as its dimension, so a hypersparse matrix gets none */
    SPARSE_ROW_BYTES = 64   /* what a row of a sparse operand counts as */
};

/* For each entry or row, or for each of their bytes. */
static const double entry_time = 0.5, term_byte_time = 0.012, miss_time = 4, miss_byte_time = 0.02,
                    ghost_byte_time = 0.3, moved_byte_time = 0.3;
static const double ordering_time = 120, whole_graph_time = 400, ordering_start_time = 2e6;
/* The share of a step's cost that is too little for the estimates to tell. Traffic is counted exactly, and
 * networks differ, so a smaller gain will do if a clear share of the traffic goes. */
static const double least_gain = 0.1, least_gain_in_traffic = 0.01, clear_share = 0.1;

typedef struct candidate {
    const spmx_node *node;
    int64_t entries;
    double products,
        row_bytes;      /* in a step: the products with its pattern, and the sum of their rows' bytes */
    double moved_bytes; /* in a step, by conversions */
    bool multiplied;    /* in a step or in a constant */
    spmx_order stand_ins[2];
    int order_count; /* that it makes: 1 if its rows and columns share one, and 0 if another matrix gives them
                      */
} candidate;

typedef struct choosing {
    spmx_function *function;
    spmx_nodes nodes;
    spmx_groups groups;
    int count;
    candidate *candidates;
    spmx_ordering *by_statement;
} choosing;

static bool is_large_constant(const spmx_node *node) {
    return node->kind == SPMX_NODE_DECLARED && node->constant && node->type.sparse && node->type.rank == 2 &&
           node->type.dtype != SPMX_STR && spmx_min(node->type.shape[0], node->type.shape[1]) > 1 &&
           node->type.shape[0] < UINT32_MAX - node->type.shape[1];
}

/* Whether `x` is a sparse matrix, or a stack of them, over the candidate's rows and columns. */
static bool spans(const choosing *c, const candidate *m, const spmx_node *x) {
    if (!x->type.sparse)
        return false;
    int rows = spmx_group_of(&c->groups, x, x->type.rank - 2),
        columns = spmx_group_of(&c->groups, x, x->type.rank - 1);
    int own_rows = spmx_group_of(&c->groups, m->node, 0), own_columns = spmx_group_of(&c->groups, m->node, 1);
    return (rows == own_rows && columns == own_columns) || (rows == own_columns && columns == own_rows);
}

/* A product is an op that is not element-wise, and reads such a matrix and another operand along its sides.
 */
static void count_product(const choosing *c, candidate *m, const spmx_node *node) {
    int matrix = 0;
    double row_bytes = 0;
    if (node->kind != SPMX_NODE_OP || !node->op->carry || node->op->carry == spmx_carry_trailing)
        return;
    while (matrix < node->operand_count && !spans(c, m, node->operands[matrix]))
        matrix++;
    for (int i = 0; i < node->operand_count && matrix < node->operand_count; i++) {
        const spmx_type *type = &node->operands[i]->type;
        for (int d = 0; d < type->rank && i != matrix; d++) {
            int group = spmx_group_of(&c->groups, node->operands[i], d);
            if (group == spmx_group_of(&c->groups, m->node, 0) ||
                group == spmx_group_of(&c->groups, m->node, 1))
                row_bytes =
                    fmax(row_bytes, type->sparse ? SPARSE_ROW_BYTES
                                                 : spmx_type_dense_bytes(type) / (double)type->shape[d]);
        }
    }
    m->multiplied |= row_bytes > 0;
    m->products += row_bytes > 0 && !node->constant;
    m->row_bytes += node->constant ? 0 : row_bytes;
}

/* Square matrices come first, since the graph that they describe matters most; then those with more entries.
 */
static bool comes_before(const candidate *a, const candidate *b) {
    return a->order_count != b->order_count ? a->order_count < b->order_count : a->entries > b->entries;
}

static spmx_status list_candidates(choosing *c) {
    for (int n = 0; n < c->nodes.count; n++) {
        candidate m = {.node = c->nodes.order[n]};
        if (!is_large_constant(m.node))
            continue;
        SPMX_TRY(spmx_tensor_count(c->function->slots[m.node->statement].tensor, &m.entries));
        for (int other = n; other < c->nodes.count; other++)
            count_product(c, &m, c->nodes.order[other]);
        if (!m.multiplied || !m.entries ||
            m.node->type.shape[0] + m.node->type.shape[1] > MOST_IDS_AN_ENTRY * (m.entries + 64))
            continue;
        m.order_count = 1 + (spmx_group_of(&c->groups, m.node, 0) != spmx_group_of(&c->groups, m.node, 1));
        SPMX_TRY(SPMX_POOL_EXTEND(c->nodes.pool, c->candidates, c->count));
        int at = c->count++;
        for (; at && comes_before(&m, &c->candidates[at - 1]); at--)
            c->candidates[at] = c->candidates[at - 1];
        c->candidates[at] = m;
    }
    return SPMX_OK;
}

/* Variables stay in the caller's order if another function shares one, a plugin may write one, or one is a
 * result that has to be ready when a run ends. */
static bool may_reorder_variables(const choosing *c) {
    const spmx_function *function = c->function;
    for (int s = 0; s < function->graph->statement_count; s++)
        if (function->slots[s].variable)
            return false;
    for (int o = 0; o < function->graph->output_count && !function->options.lazy_results; o++)
        if (!c->nodes.roots[o]->constant && c->nodes.roots[o]->kind == SPMX_NODE_DECLARED)
            return false;
    return c->nodes.first_root == c->nodes.root_count;
}

/* Gives the constants and the variables the stand-ins of their groups. */
static spmx_status hand_out_stand_ins(choosing *c) {
    spmx_function *function = c->function;
    SPMX_TRY(SPMX_POOL_NEW(c->nodes.pool, c->by_statement, function->graph->statement_count));
    SPMX_TRY(spmx_pool_take(&function->pool, &function->orders, 2 * (int64_t)c->count, sizeof(spmx_order *)));
    for (candidate *m = c->candidates; m < c->candidates + c->count; m++) {
        int groups[] = {spmx_group_of(&c->groups, m->node, 0), spmx_group_of(&c->groups, m->node, 1)};
        if (c->groups.orders[groups[0]] || c->groups.orders[groups[1]])
            m->order_count = 0;
        for (int side = 0; side < m->order_count; side++)
            function->orders[2 * (m - c->candidates) + side] = c->groups.orders[groups[side]] =
                &m->stand_ins[side];
    }
    bool variables = may_reorder_variables(c);
    for (int n = 0; n < c->nodes.count; n++) {
        const spmx_node *node = c->nodes.order[n];
        if (node->kind != SPMX_NODE_DECLARED || node->type.dtype == SPMX_STR)
            continue;
        spmx_role role = function->graph->statements[node->statement].role;
        for (int d = 0; d < node->type.rank && (role == SPMX_CONST || (role == SPMX_VAR && variables)); d++)
            c->by_statement[node->statement].of[d] = c->groups.orders[spmx_group_of(&c->groups, node, d)];
    }
    for (int u = 0; u < c->nodes.update_count; u++) {
        const spmx_node *update = c->nodes.roots[function->graph->output_count + u];
        for (int d = 0; d < update->type.rank; d++)
            if (!spmx_letters_of(update, SPMX_THE_RESULT).of[d])
                c->by_statement[c->nodes.updated[u]].of[d] = NULL;
    }
    return SPMX_OK;
}

static spmx_status try_stand_ins(choosing *c) {
    const spmx_function *function = c->function;
    spmx_ordering *by_root = NULL;
    SPMX_TRY(SPMX_POOL_NEW(c->nodes.pool, by_root, c->nodes.root_count));
    SPMX_TRY(
        spmx_carry_orders(function, c->by_statement, function->options.lazy_results, by_root, &c->nodes));
    for (int n = 0; n < c->nodes.count; n++) {
        const spmx_node *node = c->nodes.order[n];
        const spmx_literal *numbers =
            spmx_node_is(node, ".reorder") && !node->constant ? spmx_node_attribute(node, "orders") : NULL;
        for (int d = 0; numbers && d < numbers->count; d++) {
            candidate *m =
                numbers->items[d].integer < 0 ? NULL : &c->candidates[numbers->items[d].integer / 2];
            if (m)
                m->moved_bytes += node->type.sparse ? SPARSE_ROW_BYTES * (double)m->entries
                                                    : spmx_type_dense_bytes(&node->type);
        }
    }
    return SPMX_OK;
}

/* Of one step, summed over the ranks. */
static double step_time(const candidate *m, const spmx_product_cost *cost) {
    return m->products * ((double)cost->entries * entry_time + (double)cost->misses * miss_time) +
           m->row_bytes * ((double)cost->entries * term_byte_time + (double)cost->misses * miss_byte_time +
                           (double)cost->ghost_rows * ghost_byte_time);
}

/* Why going from one cost to the other is not worth the work, or NULL. */
static const char *refusal_of(const choosing *c, const candidate *m, const spmx_product_cost *before,
                              const spmx_product_cost *after, bool paid) {
    const spmx_compile_options *options = &c->function->options;
    int ranks = c->function->context->mesh->size;
    double now = step_time(m, before), gain = now - step_time(m, after);
    double size = (double)(m->entries + m->node->type.shape[0] + m->node->type.shape[1]);
    double price = size * ordering_time + ranks * ordering_start_time +
                   (ranks > 1 ? ranks * fmin(size, SPMX_WHOLE_GRAPH) * whole_graph_time : 0);
    double least = (double)after->ghost_rows < (1 - clear_share) * (double)before->ghost_rows
                       ? least_gain_in_traffic
                       : least_gain;
    if (options->reorder == SPMX_REORDER_ALWAYS)
        return NULL;
    if (gain <= least * now)
        return "it would gain too little";
    gain -= m->moved_bytes * moved_byte_time * (ranks > 1 ? 1.5 : 0.5);
    if (gain <= least * now)
        return "converting inputs and results in each step would cost what it gains";
    /* Before the work, `after` is the best case. Half of that gain is taken as likely. */
    return paid || options->expected_steps >= MANY_STEPS || (double)options->expected_steps * gain / 2 > price
               ? NULL
               : "the run has too few steps to repay it";
}

/* Collective. `*orders` is the caller's to release. */
static spmx_status consider(choosing *c, const candidate *m, spmx_ordering *orders, spmx_reordering *report) {
    spmx_function *function = c->function;
    spmx_tensor **matrix = &function->slots[m->node->statement].tensor, *reordered = NULL;
    int64_t row_bytes = m->products ? (int64_t)(m->row_bytes / m->products) : SPARSE_ROW_BYTES;
    *report = (spmx_reordering){.statement = m->node->statement};
    SPMX_TRY(spmx_measure_product(*matrix, row_bytes, &report->before));
    if ((report->refusal =
             refusal_of(c, m, &report->before, &(spmx_product_cost){.entries = m->entries}, false)))
        return SPMX_OK;
    SPMX_TRY(spmx_order_matrix(*matrix, m->order_count == 1, SPMX_WHOLE_GRAPH, function->context->kernels,
                               orders));
    SPMX_TRY(spmx_tensor_reorder((*matrix)->mesh, *matrix, orders, NULL, &reordered));
    spmx_status status = spmx_measure_product(reordered, row_bytes, &report->after);
    if (status != SPMX_OK || (report->refusal = refusal_of(c, m, &report->before, &report->after, true))) {
        spmx_tensor_release(reordered);
        return status;
    }
    spmx_tensor_release(*matrix);
    *matrix = reordered;
    return SPMX_OK;
}

/* Puts the candidate's orders, or none, in place of its stand-ins. */
static spmx_status decide(choosing *c, const candidate *m) {
    spmx_function *function = c->function;
    spmx_reordering *report = &function->reorderings[function->reordering_count++];
    spmx_ordering orders = {0};
    spmx_status status = consider(c, m, &orders, report);
    for (int side = 0; side < 2; side++) {
        spmx_order *order =
            status == SPMX_OK && !report->refusal && side < m->order_count ? orders.of[side] : NULL;
        if (order)
            function->orders[function->order_count++] = spmx_order_retain(order);
        for (int s = 0; s < function->graph->statement_count; s++)
            for (int d = 0; d < SPMX_MAX_RANK; d++)
                if (c->by_statement[s].of[d] == &m->stand_ins[side])
                    function->slots[s].ordering.of[d] = order;
        spmx_order_release(orders.of[side]);
    }
    return status;
}

static spmx_status choose(choosing *c) {
    spmx_function *function = c->function;
    SPMX_TRY(spmx_type_program(function, function->sizes, &c->nodes));
    SPMX_TRY(spmx_run_rewrites(&c->nodes, SPMX_BEFORE_REORDERING, function->graph->file));
    SPMX_TRY(spmx_find_groups(&c->nodes, function->graph->output_count, &c->groups));
    SPMX_TRY(list_candidates(c));
    if (!c->count)
        return SPMX_OK;
    SPMX_TRY(hand_out_stand_ins(c));
    SPMX_TRY(try_stand_ins(c));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, function->reorderings, c->count));
    for (const candidate *m = c->candidates; m < c->candidates + c->count; m++)
        if (m->order_count)
            SPMX_TRY(spmx_fail_at_statement(decide(c, m), function, m->node->statement));
    for (int s = 0; s < function->graph->statement_count; s++) {
        spmx_slot *slot = &function->slots[s];
        if (slot->tensor && function->graph->statements[s].role == SPMX_CONST)
            SPMX_TRY(spmx_fail_at_statement(
                spmx_reorder_in_place(function->context->mesh, &slot->tensor, &slot->ordering, NULL),
                function, s));
    }
    return SPMX_OK;
}

spmx_status spmx_choose_orders(spmx_function *function) {
    const spmx_compile_options *options = &function->options;
    bool any = false;
    for (int s = 0; s < function->graph->statement_count; s++)
        any |= function->slots[s].tensor && function->slots[s].tensor->type.sparse;
    /* A plugin is given the caller's numbering, and the built-in ops may call on its expanders at any point.
     */
    if (!any || spmx_plugin_expands_builtin() || options->reorder == SPMX_REORDER_NEVER ||
        (options->reorder == SPMX_REORDER_AUTO && options->expected_steps < 2))
        return SPMX_OK;
    spmx_pool pool = {0};
    spmx_status status = choose(&(choosing){function, .nodes.pool = &pool});
    spmx_pool_release(&pool);
    return status;
}
