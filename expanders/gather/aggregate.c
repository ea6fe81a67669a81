/* aggregate: a product over another semiring. */
#include "expanders/gather/aggregate.h"

#include "expanders/dense/dense.h"
#include "registry/formula.h"

#include <string.h>

SPMX_BUILTIN(gather_aggregate);

static bool says(const spmx_node *node, const char *attribute, const char *word) {
    const spmx_literal *text = spmx_node_attribute(node, attribute);
    return (size_t)text->count == strlen(word) && strcmp(text->text, word) == 0;
}

static bool is_extreme(const spmx_node *node) {
    return says(node, "reduce", "max") || says(node, "reduce", "min");
}

spmx_semiring spmx_semiring_of(const spmx_node *node) {
    return (spmx_semiring){says(node, "reduce", "max") ? SPMX_REDUCE_MAX : SPMX_REDUCE_MIN,
                           !says(node, "combine", "second"), says(node, "combine", "add")};
}

static spmx_status check_words(const spmx_node *node) {
    if (!is_extreme(node) && !says(node, "reduce", "sum") && !says(node, "reduce", "mean"))
        return spmx_fail(SPMX_INVALID, "reduce must be \"sum\", \"mean\", \"max\" or \"min\", not \"%s\"",
                         spmx_node_attribute(node, "reduce")->text);
    if (!says(node, "combine", "mul") && !says(node, "combine", "add") && !says(node, "combine", "second"))
        return spmx_fail(SPMX_INVALID, "combine must be \"mul\", \"add\" or \"second\", not \"%s\"",
                         spmx_node_attribute(node, "combine")->text);
    return SPMX_OK;
}

/* It declines all that is right, which is then lowered. */
static spmx_status type_aggregate(const spmx_node *node, spmx_type *result) {
    const spmx_type *a = &node->operands[0]->type, *b = &node->operands[1]->type;
    (void)result;
    SPMX_TRY(check_words(node));
    if (!a->sparse || a->rank != 2)
        return spmx_fail(SPMX_INVALID, "a must be a sparse matrix, not %s%s", spmx_type_text(a).text,
                         a->rank == 2 ? "; to_sparse() makes one" : "");
    if (b->rank < 1 + b->sparse || b->rank > 2 || b->shape[0] != a->shape[1])
        return spmx_fail(SPMX_INVALID,
                         "b must be a matrix or a dense vector with a row for each column of %s, not %s",
                         spmx_type_text(a).text, spmx_type_text(b).text);
    if (!spmx_dtype_computes(b->dtype) || (says(node, "reduce", "mean") && !spmx_dtype_is_float(b->dtype)))
        return spmx_fail(SPMX_INVALID, "cannot take the %s of %s; use cast",
                         spmx_node_attribute(node, "reduce")->text, spmx_type_text(b).text);
    if (!says(node, "combine", "second"))
        SPMX_TRY(spmx_check_one_dtype(node));
    return SPMX_DECLINED;
}

/* Builds a formula, and names it for those that follow. */
static spmx_status define(spmx_scope *scope, const char *name, const char *formula, spmx_node **node) {
    SPMX_TRY(spmx_formula(scope, node, "%s", formula));
    spmx_scope_name(scope, name, *node);
    return SPMX_OK;
}

static spmx_status lower_sparse(spmx_scope *scope, const spmx_node *node, spmx_node **y) {
    if (is_extreme(node))
        return define(scope, "y", "_aggregate(a, b, reduce, combine)", y);
    SPMX_TRY(define(scope, "y", says(node, "combine", "add") ? "a @ pattern(b) + ones @ b" : "a @ b", y));
    return says(node, "reduce", "mean") ? define(scope, "y", "_div_entries(y, ones @ pattern(b))", y)
                                        : SPMX_OK;
}

static spmx_status lower_dense(spmx_scope *scope, const spmx_node *node, spmx_node **y) {
    const char *sum =
        says(node, "combine", "add") ? "ones @ b + reduce_sum(a, axis=1, keepdims=true)" : "a @ b";
    SPMX_TRY(define(scope, "count", "reduce_sum(ones, axis=1, keepdims=true)", y));
    SPMX_TRY(define(scope, "y", is_extreme(node) ? "_aggregate(a, b, reduce, combine)" : sum, y));
    if (says(node, "reduce", "mean"))
        SPMX_TRY(define(scope, "y", "y / maximum(count, 1)", y));
    if (is_extreme(node) || spmx_node_attribute(node, "empty")->real != 0)
        SPMX_TRY(define(scope, "y", "where(count, y, empty)", y));
    return SPMX_OK;
}

static spmx_status lower_aggregate(spmx_nodes *nodes, spmx_node *node) {
    const spmx_type *a = &node->operands[0]->type, *b = &node->operands[1]->type;
    spmx_scope scope = {.pool = nodes->pool, .origin = node};
    spmx_node *ones = NULL, **y = &node->replacement;
    for (int i = 0; i < node->attribute_count; i++)
        scope.names[scope.count++] =
            (spmx_argument){node->attributes[i].name, .literal = node->attributes[i].value};
    spmx_scope_name(&scope, "a", node->operands[0]);
    spmx_scope_name(&scope, "b", node->operands[1]);
    SPMX_TRY(spmx_formula(&scope, &ones, a->dtype == b->dtype ? "pattern(a)" : "cast(pattern(a), \"%s\")",
                          spmx_dtype_name(b->dtype)));
    spmx_scope_name(&scope, "ones", ones);
    if (says(node, "combine", "second"))
        spmx_scope_name(&scope, "a", ones);
    if (b->rank == 2)
        return (b->sparse ? lower_sparse : lower_dense)(&scope, node, y);
    SPMX_TRY(spmx_formula(&scope, y, "reshape(b, [%" PRId64 ", 1])", b->shape[0]));
    spmx_scope_name(&scope, "b", *y);
    SPMX_TRY(lower_dense(&scope, node, y));
    return spmx_formula(&scope, y, "reshape(y, [%" PRId64 "])", a->shape[0]);
}

SPMX_REGISTER_OP(
    aggregate, "aggregate", "a, b, reduce: str = \"sum\", combine: str = \"mul\", empty: real = 0",
    .type = type_aggregate,
    .summary = "out[i, k] reduces combine(a[i, j], b[j, k]) over the stored entries of row i of the sparse "
               "matrix a. reduce is \"sum\", \"mean\", \"max\" or \"min\". combine is \"mul\", \"add\", or "
               "\"second\" for b alone, and a may then have another dtype. A dense b, matrix or vector, "
               "gives a dense result, with empty in the rows that have no entries. NaN wins a maximum or a "
               "minimum, and ties share its gradient evenly.",
    .sparse_summary = "A sparse b gives a sparse result, over the pairs that are both stored.");
SPMX_REGISTER_REWRITE(
    aggregate_as_product, "aggregate", lower_aggregate, .lowers = true,
    .summary =
        "Sums and means become products. A maximum or a minimum runs on a product's kernel and halo plan.");

static spmx_status type_extreme(const spmx_node *node, spmx_type *result) {
    *result = node->operands[1]->type;
    result->shape[0] = node->operands[0]->type.shape[0];
    return SPMX_OK;
}

static spmx_status expand_extreme(spmx_expansion *e, spmx_value **result) {
    spmx_semiring semiring = spmx_semiring_of(e->node);
    spmx_gathering g = {.ids = e->operands[0],
                        .weights = semiring.weighted ? e->operands[0] : NULL,
                        .table = e->operands[1],
                        .by_columns = true,
                        .leading = 1,
                        .type = e->node->type,
                        .wanted = e->wanted,
                        .reduction = semiring.reduction,
                        .adds_weights = semiring.adds_weights};
    return g.type.sparse ? SPMX_DECLINED : spmx_emit_product(e, &g, result);
}

/* With a dense `b`, a row that has no entries gets the reduction's identity. */
SPMX_REGISTER_OP(extreme, ".aggregate", "a, b, reduce: str, combine: str", .type = type_extreme,
                 .carry = spmx_carry_product);
SPMX_REGISTER_SPARSE(extremes_of_dense_rows, ".aggregate", expand_extreme, .priority = 0);
SPMX_REGISTER_GRADIENT(extreme, ".aggregate",
                       "d_a = _aggregate_gradient(a, b, d_result, reduce, combine, by_a=true);"
                       "d_b = _aggregate_gradient(a, b, d_result, reduce, combine, by_a=false)");
