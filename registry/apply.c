/* From a call's arguments to a typed node. */
#include "registry/registry.h"
#include "registry/signature.h"

#include <math.h>
#include <string.h>

typedef struct binding {
    spmx_signature signature;
    const spmx_argument *given[SPMX_MAX_PARAMETERS]; /* for a variadic parameter, the first of `repeats` */
    int repeats;
} binding;

static bool is_number(const spmx_literal *literal) {
    return literal->kind == SPMX_INTEGER || literal->kind == SPMX_REAL;
}

spmx_literal spmx_literal_of(const spmx_expr *expr) {
    if (expr->kind == SPMX_EXPR_INTEGER)
        return (spmx_literal){.kind = SPMX_INTEGER, .integer = expr->integer, .real = (double)expr->integer};
    if (expr->kind == SPMX_EXPR_REAL)
        return (spmx_literal){.kind = SPMX_REAL, .real = expr->real};
    if (expr->kind == SPMX_EXPR_BOOL)
        return (spmx_literal){.kind = SPMX_BOOL, .integer = expr->integer};
    return (spmx_literal){.kind = SPMX_STRING, .text = expr->text, .count = expr->size};
}

spmx_status spmx_list_of(spmx_pool *pool, const spmx_argument *items, int count, spmx_literal *list) {
    spmx_literal *literals = NULL;
    SPMX_TRY(SPMX_POOL_NEW(pool, literals, count));
    for (int i = 0; i < count; i++) {
        if (items[i].node || items[i].literal.kind == SPMX_LIST)
            return spmx_fail(SPMX_INVALID, "a list holds numbers or strings, not tensors or lists");
        literals[i] = items[i].literal;
    }
    *list = (spmx_literal){.kind = SPMX_LIST, .count = count, .items = literals};
    return SPMX_OK;
}

static const char *describe(const spmx_argument *argument) {
    static const char *const kinds[] = {"nothing", "an integer", "a real number",
                                        "a bool",  "a string",   "a list"};
    return argument->node ? "a tensor" : kinds[argument->literal.kind];
}

/* With `tensors_only`, positional arguments pass over the attributes. */
static spmx_status match(const spmx_op *op, const spmx_argument *arguments, int count, bool tensors_only,
                         binding *b) {
    const spmx_parameter *parameters = b->signature.parameters;
    for (int a = 0, position = 0; a < count; a++) {
        const char *keyword = arguments[a].keyword;
        while (tensors_only && position < b->signature.count && parameters[position].kind != SPMX_ABSENT)
            position++;
        int p = keyword ? 0 : position;
        while (keyword && p < b->signature.count &&
               (parameters[p].variadic || strcmp(parameters[p].name, keyword) != 0))
            p++;
        if (p == b->signature.count && keyword)
            return spmx_fail(SPMX_INVALID, "no parameter is named %s in (%s)", keyword, op->signature);
        if (p == b->signature.count)
            return spmx_fail(SPMX_INVALID, "too many arguments for (%s)", op->signature);
        if (b->given[p] && !parameters[p].variadic)
            return spmx_fail(SPMX_INVALID, "%s is given twice", parameters[p].name);
        b->given[p] = b->given[p] ? b->given[p] : &arguments[a];
        b->repeats += parameters[p].variadic;
        position += !keyword && !parameters[p].variadic;
    }
    for (int p = 0; p < b->signature.count; p++)
        if (!b->given[p] && !parameters[p].optional && !parameters[p].fallback)
            return spmx_fail(SPMX_INVALID, "%s is missing from (%s)", parameters[p].name, op->signature);
    return SPMX_OK;
}

static bool suits(const spmx_literal *literal, spmx_literal_kind kind) {
    return literal->kind == kind || (kind == SPMX_REAL && literal->kind == SPMX_INTEGER);
}

static spmx_status bind_attribute(spmx_pool *pool, const spmx_parameter *parameter,
                                  const spmx_argument *given, spmx_attribute *attribute) {
    spmx_argument argument = given ? *given : (spmx_argument){0};
    const char *fallback = parameter->fallback;
    SPMX_TRY(spmx_pool_copy(pool, &attribute->name, parameter->name, strlen(parameter->name)));
    if (!given && !fallback)
        return SPMX_OK;
    if (!given)
        SPMX_TRY(spmx_read_literal(&fallback, pool, &argument.literal));
    spmx_literal *value = &attribute->value;
    *value = argument.literal;
    bool fits =
        !argument.node && (suits(value, parameter->kind) || (parameter->list && value->kind == SPMX_LIST));
    for (int64_t i = 0; fits && value->kind == SPMX_LIST && i < value->count; i++)
        fits = suits(&value->items[i], parameter->kind);
    if (!fits)
        return spmx_fail(SPMX_INVALID, "%s must be %s%s, not %s%s", parameter->name,
                         describe(&(spmx_argument){.literal.kind = parameter->kind}),
                         parameter->list ? " or a list of those" : "", describe(&argument),
                         parameter->list && value->kind == SPMX_LIST ? " of other things" : "");
    if (parameter->list && value->kind != SPMX_LIST) {
        spmx_literal *only = NULL;
        SPMX_TRY(SPMX_POOL_NEW(pool, only, 1));
        *only = *value;
        *value = (spmx_literal){.kind = SPMX_LIST, .count = 1, .items = only};
    }
    return SPMX_OK;
}

/* A number for a parameter named `ids` is an i64, whatever the dtypes of the other operands. */
static spmx_status bind_operand(spmx_pool *pool, const spmx_parameter *parameter, const spmx_argument *given,
                                int line, spmx_argument *operand) {
    *operand = given->node ? (spmx_argument){.node = given->node} : *given;
    if (given->node)
        return SPMX_OK;
    if (!is_number(&given->literal))
        return spmx_fail(SPMX_INVALID, "%s must be a tensor or a number, not %s", parameter->name,
                         describe(given));
    if (strcmp(parameter->name, "ids") != 0)
        return SPMX_OK;
    if (given->literal.real != floor(given->literal.real))
        return spmx_fail(SPMX_INVALID, "ids must be whole numbers, not %g", given->literal.real);
    return spmx_number_node(pool, &given->literal, SPMX_I64, line, &operand->node);
}

/* Fills in the attributes, and lists the arguments that are operands. */
static spmx_status bind(spmx_pool *pool, const binding *b, spmx_node *node, spmx_argument **operands) {
    SPMX_TRY(SPMX_POOL_NEW(pool, node->attributes, b->signature.count));
    SPMX_TRY(SPMX_POOL_NEW(pool, *operands, b->signature.count + b->repeats));
    for (int p = 0; p < b->signature.count; p++) {
        const spmx_parameter *parameter = &b->signature.parameters[p];
        if (parameter->kind != SPMX_ABSENT) {
            SPMX_TRY(
                bind_attribute(pool, parameter, b->given[p], &node->attributes[node->attribute_count++]));
            continue;
        }
        for (int i = 0; b->given[p] && i < (parameter->variadic ? b->repeats : 1); i++)
            SPMX_TRY(bind_operand(pool, parameter, &b->given[p][i], node->line,
                                  &(*operands)[node->operand_count++]));
    }
    return SPMX_OK;
}

spmx_status spmx_number_node(spmx_pool *pool, const spmx_literal *number, spmx_dtype dtype, int line,
                             spmx_node **node) {
    spmx_literal value = *number;
    if (!spmx_dtype_is_float(dtype) && !spmx_dtype_is_integer(dtype))
        return spmx_fail(SPMX_INVALID, "a number cannot take the dtype %s", spmx_dtype_name(dtype));
    if (spmx_dtype_is_integer(dtype) && value.kind == SPMX_REAL) {
        if (value.real != floor(value.real) || !(value.real >= -0x1p63 && value.real < 0x1p63))
            return spmx_fail(SPMX_INVALID,
                             "%g meets a tensor of %s, which cannot hold it; nothing is promoted, so "
                             "use cast",
                             value.real, spmx_dtype_name(dtype));
        value = (spmx_literal){.kind = SPMX_INTEGER, .integer = (int64_t)value.real, .real = value.real};
    }
    if (spmx_dtype_is_integer(dtype) && !spmx_dtype_holds(dtype, value.integer))
        return spmx_fail(SPMX_INVALID,
                         "%" PRId64 " meets a tensor of %s, which cannot hold it; nothing is promoted, "
                         "so use cast",
                         value.integer, spmx_dtype_name(dtype));
    SPMX_TRY(SPMX_POOL_NEW(pool, *node, 1));
    **node = (spmx_node){
        .kind = SPMX_NODE_NUMBER, .type.dtype = dtype, .line = line, .number = value, .constant = true};
    return SPMX_OK;
}

static spmx_status fold(spmx_pool *pool, const spmx_node *node, const spmx_argument *operands,
                        spmx_literal *result) {
    spmx_literal *numbers = NULL;
    SPMX_TRY(SPMX_POOL_NEW(pool, numbers, node->operand_count));
    for (int i = 0; i < node->operand_count; i++)
        numbers[i] = operands[i].literal;
    SPMX_TRY(node->op->fold(node, numbers, result));
    if (result->kind == SPMX_INTEGER)
        result->real = (double)result->integer;
    return SPMX_OK;
}

static spmx_status meet_opaque_operands(spmx_node *node, const spmx_argument *operands) {
    bool opaque = false;
    for (int i = 0; i < node->operand_count; i++)
        opaque |= operands[i].node && operands[i].node->type.dtype == SPMX_OPAQUE;
    if (!opaque || strchr(node->op->name + 1, '.'))
        return SPMX_OK;
    spmx_label name = {SPMX_OPAQUE_FORM};
    spmx_label_add(&name, "%s", node->op->name);
    node->op = spmx_find_op(name.text);
    return node->op ? SPMX_OK : spmx_fail(SPMX_INVALID, "it takes no opaque values");
}

static spmx_status lower(spmx_pool *pool, spmx_node *node, spmx_node **result) {
    for (const spmx_rewrite *r = spmx_next_rewrite(NULL); r; r = spmx_next_rewrite(r))
        if (r->lowers && spmx_node_is(node, r->op)) {
            SPMX_TRY(r->rewrite(&(spmx_nodes){.pool = pool}, node));
            *result = node->replacement;
            return SPMX_OK;
        }
    return spmx_fail(SPMX_INVALID, "it does not take these operands");
}

static spmx_status type_call(spmx_pool *pool, spmx_node *node, const spmx_argument *operands,
                             spmx_argument *result) {
    const spmx_node *tensor = NULL;
    bool any_real = false;
    for (int i = node->operand_count - 1; i >= 0; i--) {
        const spmx_node *operand = operands[i].node; /* An id has a node too, but lends no dtype. */
        if (operand && operand->type.dtype != SPMX_OPAQUE && !is_number(&operands[i].literal))
            tensor = operand;
        any_real |= operands[i].literal.kind == SPMX_REAL;
    }
    SPMX_TRY(meet_opaque_operands(node, operands));
    if (!tensor && node->op->fold) {
        spmx_status folded = fold(pool, node, operands, &result->literal);
        if (folded != SPMX_DECLINED)
            return folded;
    }
    spmx_dtype dtype = tensor ? tensor->type.dtype : any_real ? SPMX_F64 : SPMX_I64;
    SPMX_TRY(spmx_pool_take(pool, &node->operands, node->operand_count, sizeof(spmx_node *)));
    node->constant = !spmx_node_varies(node);
    for (int i = 0; i < node->operand_count; i++)
        node->operands[i] = operands[i].node;
    for (int i = 0; i < node->operand_count; i++) {
        if (!operands[i].node)
            SPMX_TRY(spmx_number_node(pool, &operands[i].literal,
                                      node->op->number_dtype ? node->op->number_dtype(node, i) : dtype,
                                      node->line, &node->operands[i]));
        node->constant &= node->operands[i]->constant;
    }
    spmx_status typed = node->op->type(node, &node->type);
    if (typed == SPMX_DECLINED)
        return lower(pool, node, &result->node);
    SPMX_TRY(typed);
    result->node = node;
    return spmx_check_result_type(&node->type);
}

static spmx_status apply(spmx_pool *pool, const spmx_op *op, const spmx_argument *arguments, int count,
                         bool tensors_only, int line, spmx_argument *result) {
    binding b = {0};
    spmx_node *node = NULL;
    spmx_argument *operands = NULL;
    SPMX_TRY(spmx_signature_parse(op->signature, &b.signature));
    SPMX_TRY(match(op, arguments, count, tensors_only, &b));
    SPMX_TRY(SPMX_POOL_NEW(pool, node, 1));
    *node = (spmx_node){.kind = SPMX_NODE_OP, .op = op, .line = line};
    SPMX_TRY(bind(pool, &b, node, &operands));
    *result = (spmx_argument){0};
    return type_call(pool, node, operands, result);
}

/* Whether one slip of the hand turns `typed` into `name`. */
static bool is_near(const char *typed, const char *name) {
    while (*typed && *typed == *name) {
        typed++;
        name++;
    }
    return (*name && strcmp(typed, name + 1) == 0) || (*typed && strcmp(typed + 1, name) == 0) ||
           (*typed && *name && strcmp(typed + 1, name + 1) == 0);
}

static spmx_status refuse_unknown(const char *name) {
    for (const spmx_op *op = spmx_next_op(NULL); op; op = spmx_next_op(op))
        if (is_near(name, op->name))
            return spmx_fail(SPMX_INVALID, "there is no op %s; did you mean %s?", name, op->name);
    return spmx_fail(SPMX_INVALID, "there is no op %s; %s", name,
                     strchr(name, '.') ? "is its plugin loaded?" : "`spmx ops` lists them");
}

spmx_status spmx_apply_op(spmx_pool *pool, const spmx_op *op, const spmx_argument *arguments, int count,
                          int line, spmx_argument *result) {
    return spmx_fail_at(apply(pool, op, arguments, count, false, line, result), "%s", op->name);
}

spmx_status spmx_apply(spmx_pool *pool, const char *op, const spmx_argument *arguments, int count, int line,
                       spmx_argument *result) {
    const spmx_op *found = spmx_find_op(op);
    return found ? spmx_apply_op(pool, found, arguments, count, line, result) : refuse_unknown(op);
}

spmx_status spmx_make_node(spmx_pool *pool, const char *op, spmx_node *const *operands, int count,
                           const spmx_op_attribute *attributes, int attribute_count, int line,
                           spmx_node **node) {
    spmx_argument *arguments = NULL, result = {0};
    int total = count + attribute_count;
    SPMX_TRY(SPMX_POOL_NEW(pool, arguments, total));
    for (int i = 0; i < count; i++)
        arguments[i].node = operands[i];
    for (int a = 0; a < attribute_count; a++) {
        spmx_argument *argument = &arguments[count + a];
        argument->keyword = attributes[a].name;
        if (!argument->keyword)
            return spmx_fail(SPMX_INVALID, "%s: attribute %d has no name", op, a);
        SPMX_TRY(spmx_fail_at(spmx_attribute_literal(pool, &attributes[a], &argument->literal), "%s: %s", op,
                              argument->keyword));
    }
    const spmx_op *found = spmx_find_op(op);
    if (!found)
        return refuse_unknown(op);
    SPMX_TRY(spmx_fail_at(apply(pool, found, arguments, total, true, line, &result), "%s", op));
    *node = result.node;
    return SPMX_OK;
}
