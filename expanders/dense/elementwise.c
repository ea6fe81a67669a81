/* How element-wise ops are typed and expanded; and add_n, zeros_like and cast, which have rules of their own.
 */
#include "expanders/dense/elementwise.h"
#include "expanders/dense/dense.h"
#include "expanders/dense/numbers.h"

#include <string.h>

SPMX_BUILTIN(dense_elementwise);

static int code_of(const spmx_node *node) {
    return ((const spmx_elementwise *)node->op->config)->code;
}

spmx_operation spmx_operation_of(const spmx_node *node) {
    spmx_operation operation = {.code = (uint8_t)code_of(node),
                                .from = (uint8_t)node->operands[node->operand_count - 1]->type.dtype,
                                .to = (uint8_t)node->type.dtype,
                                .has_constant = node->attribute_count && code_of(node) != SPMX_CAST};
    if (operation.has_constant) {
        double constant = 0;
        spmx_store_real(operation.from, &constant, 0, node->attributes[0].value.real);
        memcpy(operation.constant, &constant, sizeof constant);
    }
    return operation;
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
    spmx_sparsity when = ((const spmx_elementwise *)node->op->config)->sparse;
    int sparse = 0;
    bool whole = true;
    for (int i = 0; i < node->operand_count; i++) {
        const spmx_type *type = &node->operands[i]->type;
        sparse += type->sparse;
        whole &= !type->sparse || spmx_same_shape(type, result);
    }
    result->sparse =
        whole && ((when == SPMX_SPARSE_IF_ALL && sparse == node->operand_count) ||
                  (when == SPMX_SPARSE_IF_ANY && sparse) ||
                  (when == SPMX_SPARSE_IF_FIRST && sparse == 1 && node->operands[0]->type.sparse));
    return SPMX_OK;
}

/* The test of `where` may have a dtype of its own. */
static spmx_status check_dtypes(const spmx_node *node) {
    if (code_of(node) != SPMX_WHERE)
        return spmx_check_computes(node, spmx_operator_needs_floats(code_of(node)));
    SPMX_TRY(spmx_check_computes(&(spmx_node){.operands = node->operands, .operand_count = 1}, false));
    return spmx_check_computes(&(spmx_node){.operands = node->operands + 1, .operand_count = 2}, false);
}

spmx_status spmx_type_elementwise(const spmx_node *node, spmx_type *result) {
    const spmx_node *last = node->operands[node->operand_count - 1];
    SPMX_TRY(check_dtypes(node));
    *result = node->operands[0]->type;
    for (int i = 1; i < node->operand_count; i++) {
        spmx_type so_far = *result;
        SPMX_TRY(broadcast(&so_far, &node->operands[i]->type, result));
    }
    result->dtype = last->type.dtype;
    if (code_of(node) == SPMX_POW && spmx_dtype_is_integer(result->dtype) && last->kind == SPMX_NODE_NUMBER &&
        last->number.integer < 0)
        return spmx_fail(SPMX_INVALID, "%s has no negative powers; cast it to a float first",
                         spmx_dtype_name(result->dtype));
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

spmx_status spmx_fold_elementwise(const spmx_node *node, const spmx_literal *numbers, spmx_literal *result) {
    int code = code_of(node);
    *result = numbers[code != SPMX_WHERE ? 0 : numbers[0].real != 0 ? 1 : 2];
    if (spmx_operation_arity((spmx_operation){.code = (uint8_t)code}) == 1 || node->attribute_count)
        return spmx_fold_numbers(code, numbers[0],
                                 node->attribute_count ? node->attributes[0].value : numbers[0], result);
    for (int i = 1; i < node->operand_count && code != SPMX_WHERE; i++)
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
        chain.links[i - 1] = (struct spmx_link){add, {i == 1 ? 0 : SPMX_POP, (int8_t)i}};
    return chain;
}

/* For any op but add_n. A test of another dtype first becomes 1 or 0, which all dtypes hold. */
static spmx_chain chain_of_op(const spmx_node *node) {
    spmx_operation operation = spmx_operation_of(node);
    uint8_t test = (uint8_t)node->operands[0]->type.dtype;
    if (test == operation.from)
        return spmx_chain_of(operation);
    return (spmx_chain){3,
                        3,
                        {{{.code = SPMX_NOT_EQUAL, .from = test, .to = test, .has_constant = true}, {0}},
                         {{.code = SPMX_CAST, .from = test, .to = operation.from}, {SPMX_POP}},
                         {operation, {SPMX_POP, 1, 2}}}};
}

spmx_status spmx_expand_elementwise(spmx_expansion *e, spmx_value **result) {
    spmx_operation operation = spmx_operation_of(e->node);
    spmx_chain chain = chain_of_op(e->node);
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
    return !spmx_node_has_sparse_operand(node) && spmx_chain_of_any_node(node, chain);
}

bool spmx_chain_of_any_node(const spmx_node *node, spmx_chain *chain) {
    if (node->kind != SPMX_NODE_OP ||
        (node->op->expand != spmx_expand_elementwise && node->op->expand != expand_add_n))
        return false;
    spmx_operation operation = spmx_operation_of(node);
    if (node->op->expand == spmx_expand_elementwise) {
        *chain = chain_of_op(node);
        return operation.code != SPMX_CAST || operation.from != operation.to;
    }
    if (node->operand_count < 2 || node->operand_count > SPMX_CHAIN_INPUTS)
        return false;
    *chain = chain_of_sum(operation, node->operand_count);
    return true;
}

static const spmx_elementwise add_n_rule = {SPMX_ADD, SPMX_SPARSE_IF_ALL},
                              zeros_rule = {SPMX_ZERO, SPMX_SPARSE_IF_ALL},
                              cast_rule = {SPMX_CAST, SPMX_SPARSE_IF_ALL};

SPMX_REGISTER_OP(add_n, "add_n", "terms...", .type = type_add_n, .carry = spmx_carry_trailing,
                 .expand = expand_add_n, .fold = spmx_fold_elementwise, .config = &add_n_rule,
                 .summary = "The sum of tensors of one shape, added from left to right.",
                 .sparse_summary = "If all are sparse, the union of their patterns.");
SPMX_REGISTER_OP(zeros_like, "zeros_like", "x", .type = type_zeros_like, .carry = spmx_carry_trailing,
                 .expand = expand_zeros_like, .fold = spmx_fold_elementwise, .config = &zeros_rule,
                 .summary = "Zeros with the type of x.", .sparse_summary = SPMX_KEEPS_PATTERN);
SPMX_REGISTER_OP(cast, "cast", "x, dtype: str", .type = type_cast, .carry = spmx_carry_trailing,
                 .expand = spmx_expand_elementwise, .config = &cast_rule,
                 .summary =
                     "x in another dtype. Floats round to nearest even, float to integer truncates, and "
                     "a value that an integer dtype cannot hold is an error.",
                 .sparse_summary = SPMX_KEEPS_PATTERN);

SPMX_REGISTER_GRADIENT(add_n, "add_n", "d_terms = d_result");
SPMX_REGISTER_GRADIENT(zeros_like, "zeros_like", "d_x = 0");
SPMX_REGISTER_GRADIENT(cast, "cast", "d_x = d_result");
