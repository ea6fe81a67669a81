/* The rewrites that keep a table's gradient a list of rows, where an optimizer or an update leaves the other
 * rows as they are. See optimize_rows.c. */
#include "expanders/dense/optimize.h"
#include "expanders/gather/embedding.h"
#include "expanders/rewrites/nodes.h"

#include <string.h>

SPMX_BUILTIN(gather_touched_rows);

/* A gradient that is nested deeper, or has more terms, stays dense. */
enum { DEEPEST = 8, MOST_LISTS = 1 << 16 };

/* The arguments of an `.optimize_rows`, as they are collected. */
typedef struct collector {
    spmx_pool *pool;
    spmx_node *x;
    spmx_argument *arguments;
    spmx_literal *uses, *sizes;
    int count, list_count;
    bool dense; /* some term of the gradient is no list of the var's rows */
} collector;

static spmx_status add_argument(collector *c, spmx_argument argument) {
    SPMX_TRY(SPMX_POOL_EXTEND(c->pool, c->arguments, c->count));
    c->arguments[c->count++] = argument;
    return SPMX_OK;
}

static spmx_literal integer(int value) {
    return (spmx_literal){.kind = SPMX_INTEGER, .integer = value, .real = value};
}

/* A product reads a vector as a matrix of one column, and the list then has rows of that shape. */
static spmx_status add_list(collector *c, const spmx_node *list) {
    spmx_row_use use = spmx_use_named(spmx_node_attribute(list, "use"));
    const spmx_type *x = &c->x->type;
    bool is_column = x->rank == 1 && list->type.rank == 2 && list->type.shape[0] == x->shape[0];
    c->dense |= list->operands[0]->type.sparse ||
                !(is_column ? use != SPMX_USE_MAX : spmx_same_shape(&list->type, x)) ||
                (use == SPMX_USE_PRODUCT && list->type.rank != 2) || c->list_count == MOST_LISTS;
    if (c->dense)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_EXTEND(c->pool, c->uses, c->list_count));
    SPMX_TRY(SPMX_POOL_EXTEND(c->pool, c->sizes, c->list_count));
    c->uses[c->list_count] = integer(use);
    c->sizes[c->list_count++] = integer(list->operand_count);
    for (int i = 0; i < list->operand_count; i++)
        SPMX_TRY(add_argument(c, (spmx_argument){.node = list->operands[i]}));
    return SPMX_OK;
}

static spmx_status add_lists(collector *c, const spmx_node *gradient, int depth) {
    if (spmx_node_is(gradient, ".table_gradient"))
        return add_list(c, gradient);
    bool passes = gradient->kind == SPMX_NODE_LAYOUT || SPMX_NODE_IS_ANY(gradient, "add", "add_n") ||
                  (spmx_node_is(gradient, "reshape") && c->x->type.rank == 1);
    c->dense |= !passes || depth == DEEPEST ||
                spmx_product(gradient->type.shape, gradient->type.rank) !=
                    spmx_product(c->x->type.shape, c->x->type.rank);
    for (int i = 0; i < gradient->operand_count && !c->dense; i++)
        SPMX_TRY(add_lists(c, gradient->operands[i], depth + 1));
    return SPMX_OK;
}

/* `like` is an `.optimize`, or stands in for one. Replaces `node` if the gradient is all lists of rows. */
static spmx_status replace(spmx_pool *pool, spmx_node *node, const spmx_node *like) {
    collector c = {pool, .x = like->operands[SPMX_TRAINED]};
    spmx_argument made = {0};
    for (int i = 0; i < like->operand_count; i++)
        if (i != SPMX_TRAINED_GRADIENT)
            SPMX_TRY(add_argument(&c, (spmx_argument){.node = like->operands[i]}));
    SPMX_TRY(add_lists(&c, like->operands[SPMX_TRAINED_GRADIENT], 0));
    if (c.dense)
        return SPMX_OK;
    SPMX_TRY(add_argument(
        &c, (spmx_argument){"uses", .literal = {SPMX_LIST, .count = c.list_count, .items = c.uses}}));
    SPMX_TRY(add_argument(
        &c, (spmx_argument){"sizes", .literal = {SPMX_LIST, .count = c.list_count, .items = c.sizes}}));
    for (const spmx_attribute *a = like->attributes; a < like->attributes + like->attribute_count; a++)
        SPMX_TRY(add_argument(&c, (spmx_argument){a->name, .literal = a->value}));
    SPMX_TRY(spmx_apply(pool, ".optimize_rows", c.arguments, c.count, node->line, &made));
    node->replacement = made.node;
    return SPMX_OK;
}

static spmx_status optimize_touched_rows(spmx_nodes *nodes, spmx_node *node) {
    spmx_optimizer_settings o = spmx_optimizer_of(node);
    bool moves_all_rows = o.weight_decay != 0 || o.rule == SPMX_MOMENTUM || (o.rule == SPMX_ADAM && !o.lazy);
    return moves_all_rows ? SPMX_OK : replace(nodes->pool, node, node);
}

SPMX_REGISTER_REWRITE(
    optimize_touched_rows, ".optimize", optimize_touched_rows, .priority = 970,
    .summary = "Plain sgd, the Adagrads and lazy_adam change only the rows of a table that a step names.");

static bool updates(const spmx_nodes *nodes, const spmx_node *node, const spmx_node *var) {
    spmx_node *const *roots =
        nodes->roots + nodes->first_root - nodes->gradient_count - nodes->loss_count - nodes->update_count;
    for (int u = 0; u < nodes->update_count && var->kind == SPMX_NODE_DECLARED; u++)
        if (roots[u] == node && nodes->updated[u] == var->statement)
            return node->uses == 1;
    return false;
}

/* Moves the scalar factors and signs around `*gradient` into `*rate`, an f64. */
static spmx_status take_out_scalars(spmx_pool *pool, spmx_node **gradient, spmx_node **rate) {
    for (int depth = 0; depth < DEEPEST; depth++) {
        const spmx_node *node = *gradient;
        int scalar = spmx_node_is(node, "mul") && node->operands[0]->type.rank == 0 ? 0 : 1;
        if (SPMX_NODE_IS_ANY(node, "mul", "div") && node->operands[scalar]->type.rank == 0)
            SPMX_TRY(SPMX_REWRITE(pool, node, *rate, node->operands[scalar], rate, "%s(x, cast(y, \"f64\"))",
                                  node->op->name));
        else if (spmx_node_is(node, "neg"))
            SPMX_TRY(SPMX_REWRITE(pool, node, *rate, NULL, rate, "-x"));
        else if (node->kind != SPMX_NODE_LAYOUT)
            break;
        *gradient = node->operands[!scalar];
    }
    return SPMX_OK;
}

/* `update t -= rate * gradient` is plain sgd. */
static spmx_status update_touched_rows(spmx_nodes *nodes, spmx_node *node) {
    bool adds = spmx_node_is(node, "add");
    int side = adds && updates(nodes, node, node->operands[1]);
    spmx_node *operands[SPMX_TRAINED_SLOTS] = {node->operands[side], node->operands[!side]};
    spmx_attribute sgd = {"optimizer", {SPMX_STRING, .text = "sgd", .count = strlen("sgd")}};
    if (!spmx_dtype_is_float(node->type.dtype) || !updates(nodes, node, operands[SPMX_TRAINED]))
        return SPMX_OK;
    SPMX_TRY(
        SPMX_REWRITE(nodes->pool, node, NULL, NULL, &operands[SPMX_TRAINED_RATE], adds ? "-1.0" : "1.0"));
    SPMX_TRY(take_out_scalars(nodes->pool, &operands[SPMX_TRAINED_GRADIENT], &operands[SPMX_TRAINED_RATE]));
    return replace(nodes->pool, node,
                   &(spmx_node){.operands = operands,
                                .operand_count = SPMX_TRAINED_SLOTS,
                                .attributes = &sgd,
                                .attribute_count = 1});
}

#define UPDATES_ROWS                                                                                         \
    .priority = 970,                                                                                         \
    .summary = "An update by a scalar times a table's gradient changes only the rows that a step names."

SPMX_REGISTER_REWRITE(subtract_from_touched_rows, "sub", update_touched_rows, UPDATES_ROWS);
SPMX_REGISTER_REWRITE(add_to_touched_rows, "add", update_touched_rows, UPDATES_ROWS);
