/* Who expands a node: its sparse expanders in turn, and in the end its dense form. */
#include "registry/registry.h"

#include <string.h>

enum { DEEPEST_EXPANSION = 32 };

spmx_status spmx_refuse_local(const spmx_value *value, const char *what) {
    if (!value || !value->local)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID,
                     "%s cannot be gathered rows: their size differs between ranks, so only kernels and "
                     "spmx_emit_scatter_reduce take them",
                     what);
}

/* Each attempt gets operands of its own to change. */
static spmx_status attempt(const spmx_expansion *e, spmx_expand_function *expand, const void *config,
                           spmx_choice *choice) {
    spmx_expansion own = *e;
    size_t bytes = (size_t)e->node->operand_count * sizeof(spmx_value *);
    own.config = config;
    own.reason.text[0] = '\0';
    SPMX_TRY(spmx_pool_take(e->pool, &own.operands, 1, bytes));
    memcpy(own.operands, e->operands, bytes);
    choice->result = NULL;
    int writers = e->plan->writer_count;
    spmx_status status = expand(&own, &choice->result);
    if (status != SPMX_OK) {
        e->plan->writer_count = writers; /* Nothing else that it emitted is needed, and so would run. */
        return status;
    }
    SPMX_TRY(spmx_refuse_local(choice->result, "an expander's result"));
    if (!choice->result || !spmx_same_type(&choice->result->type, &e->node->type))
        return spmx_fail(SPMX_INVALID, "the expander %s gave %s, not %s", choice->expander,
                         choice->result ? spmx_type_text(&choice->result->type).text : "no result",
                         spmx_type_text(&e->node->type).text);
    return spmx_pool_copy(e->pool, &choice->reason, own.reason.text, strlen(own.reason.text));
}

spmx_status spmx_refuse_to_fill_in(const spmx_node *node) {
    for (int i = 0; i < node->operand_count; i++) {
        const spmx_type *type = &node->operands[i]->type;
        if (type->sparse && spmx_dtype_is_integer(type->dtype))
            return spmx_fail(
                SPMX_INVALID,
                "this would fill in the absent entries of a %s as if they were id 0; use "
                "pattern(x) to reach the stored entries only, as in ids + 100 * pattern(ids), or "
                "to_dense(x) if zeros are meant",
                spmx_type_text(type).text);
    }
    return SPMX_OK;
}

static spmx_status check_fallback(const spmx_expansion *e, double *bytes) {
    const spmx_op *op = e->node->op;
    SPMX_TRY(spmx_refuse_to_fill_in(e->node));
    *bytes = 0;
    for (int i = 0; i < e->node->operand_count; i++) {
        const spmx_type *type = &e->operands[i]->type;
        *bytes += type->sparse ? spmx_type_dense_bytes(type) : 0;
    }
    if (e->plan->no_densify)
        return spmx_fail(SPMX_INVALID,
                         "it has no sparse form for these operands, and --no-densify forbids making "
                         "them dense (%s)%s%s",
                         spmx_bytes_text(*bytes).text, op->fallback_hint ? "; " : "",
                         op->fallback_hint ? op->fallback_hint : "");
    return SPMX_OK;
}

/* The dense form sees a node whose operands and result are all dense. */
static spmx_status fall_back(const spmx_expansion *e, spmx_choice *choice) {
    SPMX_TRY(check_fallback(e, &choice->densified_bytes));
    spmx_expansion dense = *e;
    spmx_node *node = NULL, *leaves = NULL;
    int count = e->node->operand_count;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, node, 1));
    SPMX_TRY(SPMX_POOL_NEW(e->pool, leaves, count));
    *node = *e->node;
    node->type.sparse = false;
    SPMX_TRY(spmx_pool_take(e->pool, &node->operands, count, sizeof(spmx_node *)));
    SPMX_TRY(spmx_pool_take(e->pool, &dense.operands, count, sizeof(spmx_value *)));
    for (int i = 0; i < count; i++) {
        leaves[i] = *e->node->operands[i];
        leaves[i].type.sparse = false;
        node->operands[i] = &leaves[i];
        dense.operands[i] = e->operands[i];
        if (e->operands[i]->type.sparse)
            SPMX_TRY(spmx_emit_op_with(&dense, "to_dense", &e->operands[i], 1, SPMX_NO_ATTRIBUTES,
                                       &dense.operands[i]));
    }
    dense.node = node;
    SPMX_TRY(attempt(&dense, node->op->expand, node->op->config, choice));
    spmx_value *result = choice->result;
    return e->node->type.sparse
               ? spmx_emit_op_with(&dense, "to_sparse", &result, 1, SPMX_NO_ATTRIBUTES, &choice->result)
               : SPMX_OK;
}

/* An expander that outranks the built-in ones can build on them, by emitting the op that it was asked for. */
static bool stands_aside(const spmx_expansion *e, const spmx_sparse_expander *expander) {
    for (const spmx_expansion *outer = e->outer; outer && expander->priority > 0; outer = outer->outer)
        if (outer->expander == expander)
            return true;
    return false;
}

static spmx_status choose(const spmx_expansion *e, spmx_choice *choice) {
    const spmx_op *op = e->node->op;
    bool sparse = spmx_node_has_sparse_operand(e->node);
    for (const spmx_sparse_expander *x = NULL; sparse && (x = spmx_next_sparse_expander(op->name, x));) {
        if (stands_aside(e, x))
            continue;
        spmx_expansion asked = *e;
        asked.expander = x;
        choice->expander = x->name;
        spmx_status status = attempt(&asked, x->expand, x->config, choice);
        if (status != SPMX_DECLINED)
            return status;
    }
    choice->expander = sparse ? "dense fallback" : "dense";
    spmx_status status = !op->expand ? SPMX_DECLINED
                         : sparse    ? fall_back(e, choice)
                                     : attempt(e, op->expand, op->config, choice);
    return status == SPMX_DECLINED
               ? spmx_fail(SPMX_UNSUPPORTED, "no expander takes these operands%s",
                           op->expand || sparse ? "" : ": all are dense, and the op has no dense form")
               : status;
}

spmx_status spmx_expand(spmx_expansion *e, spmx_value **result) {
    spmx_plan *plan = e->plan;
    for (int i = 0; i < e->node->operand_count; i++) {
        SPMX_TRY(spmx_settle(e, &e->operands[i]));
        /* An operand that comes twice must not change its layout under the expander's eyes. */
        for (int other = 0; other < i && e->operands[i]->open; other++)
            e->operands[i]->open = e->operands[other] != e->operands[i];
    }
    spmx_choice choice = {.node = e->node, .operands = e->operands, .densified_bytes = -1};
    SPMX_TRY(choose(e, &choice));
    *result = choice.result;
    if (e->node != e->source && choice.densified_bytes < 0)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_EXTEND(e->pool, plan->choices, plan->choice_count));
    plan->choices[plan->choice_count++] = choice;
    return SPMX_OK;
}

/* Expands a node that an expander has made. Its leaves stand for `values`, by their `index`. It has other
 * nodes between it and the leaves if its op was lowered. */
static spmx_status expand_tree(const spmx_expansion *e, const spmx_node *node, spmx_value *const *values,
                               spmx_value **result) {
    if (node->kind == SPMX_NODE_DECLARED) {
        *result = values[node->index];
        return SPMX_OK;
    }
    spmx_expansion inner = {
        .plan = e->plan, .mesh = e->mesh, .pool = e->pool, .node = node, .source = e->source, .outer = e};
    SPMX_TRY(spmx_pool_take(e->pool, &inner.operands, node->operand_count, sizeof(spmx_value *)));
    for (int i = 0; i < node->operand_count; i++)
        SPMX_TRY(expand_tree(e, node->operands[i], values, &inner.operands[i]));
    return spmx_expand(&inner, result);
}

spmx_status spmx_emit_op_with(spmx_expansion *e, const char *op, spmx_value *const *operands, int count,
                              const spmx_op_attribute *attributes, int attribute_count, spmx_value **result) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(op);
    SPMX_REQUIRE(result);
    int depth = 0;
    if (count > 0)
        SPMX_REQUIRE(operands);
    if (attribute_count > 0)
        SPMX_REQUIRE(attributes);
    if (count < 0 || attribute_count < 0)
        return spmx_fail(SPMX_INVALID, "the count of operands or attributes for %s is negative", op);
    for (const spmx_expansion *outer = e; outer; outer = outer->outer)
        if (++depth > DEEPEST_EXPANSION)
            return spmx_fail(SPMX_INVALID, "expanders go on emitting %s, %d levels deep", op,
                             DEEPEST_EXPANSION);
    spmx_node *leaves = NULL, **links = NULL, *node = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, leaves, count));
    SPMX_TRY(spmx_pool_take(e->pool, &links, count, sizeof(spmx_node *)));
    for (int i = 0; i < count; i++) {
        if (!operands[i])
            return spmx_fail(SPMX_INVALID, "operand %d of %s is null", i, op);
        SPMX_TRY(spmx_fail_at(spmx_refuse_local(operands[i], "an operand"), "%s", op));
        leaves[i] = (spmx_node){.kind = SPMX_NODE_DECLARED,
                                .type = operands[i]->type,
                                .constant = operands[i]->constant,
                                .index = i};
        links[i] = &leaves[i];
    }
    SPMX_TRY(spmx_make_node(e->pool, op, links, count, attributes, attribute_count, e->node->line, &node));
    return expand_tree(e, node, operands, result);
}

spmx_status spmx_emit_op(spmx_expansion *e, const char *op, spmx_value *const *operands, int count,
                         const char *attributes, spmx_value **result) {
    SPMX_REQUIRE(e);
    spmx_op_attribute *typed = NULL;
    int attribute_count = 0;
    SPMX_TRY(spmx_parse_attributes(e->pool, attributes, &typed, &attribute_count));
    return spmx_emit_op_with(e, op, operands, count, typed, attribute_count, result);
}
