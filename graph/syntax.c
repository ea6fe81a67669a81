#include "graph/syntax.h"

#include <math.h>
#include <string.h>

static const spmx_infix operators[] = {
    {"+", "add", SPMX_BINDS_SUM},
    {"-", "sub", SPMX_BINDS_SUM},
    {"*", "mul", SPMX_BINDS_PRODUCT},
    {"/", "div", SPMX_BINDS_PRODUCT},
    {"@", "matmul", SPMX_BINDS_PRODUCT},
    {"%", "floormod", SPMX_BINDS_PRODUCT},
    {"-", "neg", SPMX_BINDS_SIGN},
    {"**", "pow", SPMX_BINDS_POWER},
    {"<", "less", SPMX_BINDS_COMPARISON},
    {"<=", "less_equal", SPMX_BINDS_COMPARISON},
    {">", "greater", SPMX_BINDS_COMPARISON},
    {">=", "greater_equal", SPMX_BINDS_COMPARISON},
    {"==", "equal", SPMX_BINDS_COMPARISON},
    {"!=", "not_equal", SPMX_BINDS_COMPARISON},
};
enum { OPERATOR_COUNT = sizeof operators / sizeof *operators };

const spmx_infix *spmx_operator_find(const char *symbol, spmx_precedence precedence) {
    for (int i = 0; i < OPERATOR_COUNT; i++)
        if (operators[i].precedence == precedence && strcmp(operators[i].symbol, symbol) == 0)
            return &operators[i];
    return NULL;
}

static bool is_number(const spmx_expr *expr) {
    return expr->kind == SPMX_EXPR_INTEGER || expr->kind == SPMX_EXPR_REAL;
}

const spmx_infix *spmx_operator_of(const spmx_expr *expr) {
    if (expr->kind != SPMX_EXPR_CALL || expr->index >= 0 || !expr->count || expr->keywords[expr->count - 1])
        return NULL;
    /* neg(1) stays a call, since -1 would be parsed as one number; if a function hides neg, it is -(1). */
    if (expr->count == 1 && is_number(expr->items[0]) &&
        spmx_graph_symbol(expr->items[0]->graph, "neg")->function < 0)
        return NULL;
    for (int i = 0; i < OPERATOR_COUNT; i++)
        if (strcmp(operators[i].op, expr->text) == 0)
            return expr->count == (operators[i].precedence == SPMX_BINDS_SIGN ? 1 : 2) ? &operators[i] : NULL;
    return NULL;
}

bool spmx_needs_parentheses(const spmx_expr *operation, int operand) {
    const spmx_expr *item = operation->items[operand];
    const spmx_infix *outer = spmx_operator_of(operation), *inner = spmx_operator_of(item);
    if (outer->precedence == SPMX_BINDS_POWER)
        return operand ? inner && inner->precedence < SPMX_BINDS_SIGN
                       : inner || item->integer < 0 || signbit(item->real);
    if (outer->precedence == SPMX_BINDS_SIGN && is_number(item))
        return true;
    bool chains = !operand && outer->precedence != SPMX_BINDS_COMPARISON;
    return inner && (chains ? inner->precedence < outer->precedence : inner->precedence <= outer->precedence);
}

const char *spmx_role_word(spmx_role role) {
    return role == SPMX_CONST ? "const" : role == SPMX_INPUT ? "input" : "var";
}

spmx_status spmx_check_spelling(const char *name, bool dotted) {
    if (!name)
        return spmx_fail(SPMX_INVALID, "a name is NULL");
    for (const char *c = name; spmx_is_name_character(*c) && !spmx_is_digit(*c); c++) {
        while (spmx_is_name_character(*c))
            c++;
        if (!*c)
            return SPMX_OK;
        if (!dotted || *c != '.')
            break;
    }
    return spmx_fail(SPMX_INVALID, "'%s' is not a name: use ASCII letters, digits and _, with no digit first",
                     name);
}

spmx_status spmx_check_nesting(int nesting) {
    if (nesting <= SPMX_MAX_NESTING)
        return SPMX_OK;
    return spmx_fail(SPMX_UNSUPPORTED,
                     "brackets and signs nest more than %d deep; give a part a name of its own",
                     SPMX_MAX_NESTING);
}

spmx_status spmx_check_depth(int depth) {
    if (depth <= SPMX_MAX_DEPTH)
        return SPMX_OK;
    return spmx_fail(SPMX_UNSUPPORTED, "loops and calls of functions nest more than %d deep", SPMX_MAX_DEPTH);
}
