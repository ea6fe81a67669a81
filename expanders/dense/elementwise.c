/* The element-wise ops. */
#include "expanders/dense/elementwise.h"
#include "expanders/dense/dense.h"
#include "expanders/dense/numbers.h"

SPMX_BUILTIN(dense_elementwise);

/* Which sparse operands give a sparse result. */
typedef enum sparsity {
    NEVER,
    IF_ALL,  /* all operands, of one shape */
    IF_ANY,  /* any operands that have the result's shape */
    IF_FIRST /* the first alone, with the result's shape */
} sparsity;

typedef struct rule {
    uint8_t code;
    sparsity sparse;
} rule;

spmx_operation spmx_operation_of(const spmx_node *node) {
    const rule *r = node->op->config;
    return (spmx_operation){r->code, (uint8_t)node->operands[0]->type.dtype, (uint8_t)node->type.dtype};
}

static spmx_status broadcast(const spmx_type *a, const spmx_type *b, spmx_type *result) {
    const spmx_type *shorter = a->rank < b->rank ? a : b;
    *result = a->rank < b->rank ? *b : *a;
    for (int d = 0; d < shorter->rank; d++)
        if (!spmx_broadcast_size(&result->shape[d + result->rank - shorter->rank], shorter->shape[d]))
            return spmx_fail(SPMX_INVALID, "%s and %s do not broadcast", spmx_type_text(a).text,
                             spmx_type_text(b).text);
    return SPMX_OK;
}

static spmx_status settle_sparsity(const spmx_node *node, spmx_type *result) {
    sparsity when = ((const rule *)node->op->config)->sparse;
    int sparse = 0;
    bool whole = true;
    for (int i = 0; i < node->operand_count; i++) {
        const spmx_type *type = &node->operands[i]->type;
        sparse += type->sparse;
        whole &= !type->sparse || spmx_same_shape(type, result);
    }
    result->sparse =
        whole && ((when == IF_ALL && sparse == node->operand_count) || (when == IF_ANY && sparse) ||
                  (when == IF_FIRST && sparse == 1 && node->operands[0]->type.sparse));
    return SPMX_OK;
}

static spmx_status type_arithmetic(const spmx_node *node, spmx_type *result) {
    int code = ((const rule *)node->op->config)->code;
    SPMX_TRY(spmx_check_computes(node, code == SPMX_DIV || (code >= SPMX_SQRT && code <= SPMX_LOG)));
    SPMX_TRY(broadcast(&node->operands[0]->type, &node->operands[node->operand_count - 1]->type, result));
    return settle_sparsity(node, result);
}

static spmx_status type_add_n(const spmx_node *node, spmx_type *result) {
    SPMX_TRY(spmx_check_computes(node, false));
    *result = node->operands[0]->type;
    for (int i = 1; i < node->operand_count; i++)
        if (!spmx_same_shape(result, &node->operands[i]->type))
            return spmx_fail(SPMX_INVALID, "%s and %s differ in shape", spmx_type_text(result).text,
                             spmx_type_text(&node->operands[i]->type).text);
    return settle_sparsity(node, result);
}

static spmx_status type_zeros_like(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    return SPMX_OK;
}

static spmx_status type_cast(const spmx_node *node, spmx_type *result) {
    const char *name = spmx_node_attribute(node, "dtype")->text;
    spmx_dtype from = node->operands[0]->type.dtype;
    *result = node->operands[0]->type;
    if (!spmx_dtype_parse(name, &result->dtype))
        return spmx_fail(SPMX_INVALID, "there is no dtype '%s'", name);
    if ((from == SPMX_STR) != (result->dtype == SPMX_STR))
        return spmx_fail(SPMX_INVALID, "cannot turn %s into %s", spmx_dtype_name(from), name);
    return SPMX_OK;
}

static spmx_status fold(const spmx_node *node, const spmx_literal *numbers, spmx_literal *result) {
    int code = ((const rule *)node->op->config)->code;
    *result = numbers[0];
    if (!spmx_operation_is_binary((spmx_operation){.code = (uint8_t)code}))
        return spmx_fold_numbers(code, numbers[0], numbers[0], result);
    for (int i = 1; i < node->operand_count; i++)
        SPMX_TRY(spmx_fold_numbers(code, *result, numbers[i], result));
    return SPMX_OK;
}

static spmx_status lay_out(spmx_expansion *e, spmx_value **result) {
    const spmx_type *type = &e->node->type;
    spmx_factor_map *maps = NULL, result_map = spmx_factors_except(0);
    SPMX_TRY(SPMX_POOL_NEW(e->pool, maps, e->node->operand_count));
    for (int i = 0; i < e->node->operand_count; i++)
        maps[i] = spmx_broadcast_factors(&e->operands[i]->type, type);
    return spmx_lay_out(e, maps, &result_map, result);
}

/* An operand whose step could run this node as its epilogue, or -1. */
static int operand_to_finish(const spmx_expansion *e) {
    for (int i = 0; i < e->node->operand_count; i++) {
        const spmx_node *operand = e->node->operands[i];
        const spmx_step *maker = e->operands[i]->maker;
        if (operand->uses == 1 && maker && maker->node == operand &&
            maker->kind->flags & SPMX_TAKES_EPILOGUE && !e->operands[i]->constant &&
            spmx_same_shape(&operand->type, &e->node->type))
            return i;
    }
    return -1;
}

spmx_status spmx_expand_chain(spmx_expansion *e, const spmx_chain *chain, spmx_value **result) {
    SPMX_TRY(lay_out(e, result));
    return spmx_emit_chain(e, chain, e->operands, operand_to_finish(e), result);
}

static spmx_chain chain_of_sum(spmx_operation add, int terms) {
    spmx_chain chain = {.length = terms - 1, .input_count = terms};
    for (int i = 1; i < terms; i++)
        chain.links[i - 1] = (struct spmx_link){add, i == 1 ? 0 : SPMX_POP, (int8_t)i};
    return chain;
}

static spmx_status expand(spmx_expansion *e, spmx_value **result) {
    spmx_operation operation = spmx_operation_of(e->node);
    spmx_chain chain = spmx_chain_of(operation);
    *result = e->operands[0];
    if (operation.code == SPMX_CAST && operation.from == operation.to)
        return SPMX_OK;
    return spmx_expand_chain(e, &chain, result);
}

static spmx_status expand_add_n(spmx_expansion *e, spmx_value **result) {
    int count = e->node->operand_count;
    *result = e->operands[0];
    if (count == 1)
        return SPMX_OK;
    SPMX_TRY(lay_out(e, result));
    for (int first = 0;; first += SPMX_CHAIN_INPUTS - 1) {
        int terms = (int)spmx_min(count - first, SPMX_CHAIN_INPUTS);
        spmx_chain chain = chain_of_sum(spmx_operation_of(e->node), terms);
        SPMX_TRY(spmx_emit_chain(e, &chain, e->operands + first, -1, result));
        if (first + terms == count)
            return SPMX_OK;
        e->operands[first + terms - 1] = *result;
        SPMX_TRY(spmx_new_like(e, *result, (*result)->type.dtype, result));
    }
}

static spmx_status expand_zeros_like(spmx_expansion *e, spmx_value **result) {
    return spmx_emit_zeros(e, e->wanted ? e->wanted : &e->operands[0]->layout, result);
}

bool spmx_chain_of_node(const spmx_node *node, spmx_chain *chain) {
    if (node->kind != SPMX_NODE_OP || (node->op->expand != expand && node->op->expand != expand_add_n) ||
        spmx_node_has_sparse_operand(node))
        return false;
    spmx_operation operation = spmx_operation_of(node);
    if (node->op->expand == expand) {
        *chain = spmx_chain_of(operation);
        return operation.code != SPMX_CAST || operation.from != operation.to;
    }
    if (node->operand_count < 2 || node->operand_count > SPMX_CHAIN_INPUTS)
        return false;
    *chain = chain_of_sum(operation, node->operand_count);
    return true;
}

#define ARITHMETIC(name, signature, code, sparse, what, with_sparse)                                         \
    static const rule name##_rule = {code, sparse};                                                          \
    SPMX_REGISTER_OP(name, #name, signature, .type = type_arithmetic, .expand = expand, .fold = fold,        \
                     .config = &name##_rule, .summary = what, .sparse_summary = with_sparse)

#define UNION "Two of one shape give the union of their patterns; with a dense operand the result is dense."
#define LEFT "Sparse on the left and dense on the right keeps the pattern."
#define KEEPS "Keeps the pattern."
#define FALLS_BACK "Falls back to the dense form."

ARITHMETIC(add, "a, b", SPMX_ADD, IF_ALL, "a + b, broadcast. Integers wrap.", UNION);
ARITHMETIC(sub, "a, b", SPMX_SUB, IF_ALL, "a - b, broadcast. Integers wrap.", UNION);
ARITHMETIC(mul, "a, b", SPMX_MUL, IF_ANY, "a * b, broadcast. Integers wrap.",
           "Two of one shape give the intersection of their patterns; a dense operand broadcasts to the "
           "sparse one, whose pattern is kept.");
ARITHMETIC(div, "a, b", SPMX_DIV, IF_FIRST, "a / b, broadcast, for floats.", LEFT);
ARITHMETIC(
    floormod, "a, b", SPMX_FLOORMOD, IF_FIRST,
    "a % b, broadcast, with the divisor's sign. By zero it is NaN for floats and an error for integers.",
    LEFT);
ARITHMETIC(maximum, "a, b", SPMX_MAXIMUM, NEVER, "The larger of a and b, broadcast. NaN wins.", FALLS_BACK);
ARITHMETIC(neg, "x", SPMX_NEG, IF_ALL, "-x.", KEEPS);
ARITHMETIC(relu, "x", SPMX_RELU, IF_ALL, "The larger of x and 0. NaN stays NaN.", KEEPS);
ARITHMETIC(sqrt, "x", SPMX_SQRT, IF_ALL, "The square root, for floats.", KEEPS);
ARITHMETIC(rsqrt, "x", SPMX_RSQRT, NEVER, "1 / sqrt(x), for floats.", FALLS_BACK);
ARITHMETIC(sigmoid, "x", SPMX_SIGMOID, NEVER, "1 / (1 + exp(-x)), for floats.", FALLS_BACK);
ARITHMETIC(exp, "x", SPMX_EXP, NEVER, "e to the power of x, for floats.", FALLS_BACK);
ARITHMETIC(log, "x", SPMX_LOG, NEVER, "The natural logarithm, for floats.", FALLS_BACK);

SPMX_REGISTER_GRADIENT(add, "add", "d_a = d_result; d_b = d_result");
SPMX_REGISTER_GRADIENT(mul, "mul", "d_a = d_result * b; d_b = d_result * a");

static const rule add_n_rule = {SPMX_ADD, IF_ALL}, zeros_rule = {SPMX_ZERO, IF_ALL},
                  cast_rule = {SPMX_CAST, IF_ALL};

SPMX_REGISTER_OP(add_n, "add_n", "terms...", .type = type_add_n, .expand = expand_add_n, .fold = fold,
                 .config = &add_n_rule,
                 .summary = "The sum of tensors of one shape, added from left to right.",
                 .sparse_summary = "If all are sparse, the union of their patterns.");
SPMX_REGISTER_OP(zeros_like, "zeros_like", "x", .type = type_zeros_like, .expand = expand_zeros_like,
                 .fold = fold, .config = &zeros_rule, .summary = "Zeros with the type of x.",
                 .sparse_summary = KEEPS);
SPMX_REGISTER_OP(cast, "cast", "x, dtype: str", .type = type_cast, .expand = expand, .config = &cast_rule,
                 .summary =
                     "x in another dtype. Floats round to nearest even, float to integer truncates, and "
                     "a value that an integer dtype cannot hold is an error.",
                 .sparse_summary = KEEPS);
