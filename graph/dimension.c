#include "graph/dimension.h"

#include "graph/syntax.h"

#include <string.h>

static bool is_arithmetic(const spmx_expr *expr) {
    const spmx_infix *sign = spmx_operator_of(expr);
    return sign && sign->precedence != SPMX_BINDS_COMPARISON && strcmp(sign->op, "matmul") != 0;
}

spmx_status spmx_check_size(const spmx_expr *formula) {
    if (formula->terms > SPMX_MAX_SIZE_TERMS)
        return spmx_fail(SPMX_UNSUPPORTED, "a size has more than %d terms", SPMX_MAX_SIZE_TERMS);
    bool valid = formula->kind != SPMX_EXPR_INTEGER || formula->integer >= 0;
    for (int e = spmx_first_serial(formula); valid && e <= formula->serial; e++) {
        const spmx_expr *expr = formula->graph->exprs[e];
        valid = expr->kind == SPMX_EXPR_INTEGER || expr->kind == SPMX_EXPR_NAME || is_arithmetic(expr);
    }
    return valid
               ? SPMX_OK
               : spmx_fail(
                     SPMX_INVALID,
                     "expected a size (a whole number from 0, a name, or + - * / %% ** on those), found '%s'",
                     spmx_formula_text(formula).text);
}

spmx_status spmx_refuse_unknown_size(const char *name) {
    return spmx_fail(SPMX_INVALID, "nothing gives the size of %s; state it, as in --dim %s=1000", name, name);
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *power) {
    /* From 64 on, a power either overflows or depends only on whether the exponent is odd. */
    exponent = exponent < 64 ? exponent : 64 + exponent % 2;
    for (*power = 1; exponent > 0; exponent--)
        if (__builtin_mul_overflow(*power, base, power))
            return true;
    return false;
}

/* Returns false if the result is no whole number of 64 bits. */
static bool combine(const char *symbol, int64_t a, int64_t b, int64_t *result) {
    if (strcmp(symbol, "**") == 0)
        return b >= 0 && !power_overflows(a, b, result);
    if (*symbol == '+')
        return !__builtin_add_overflow(a, b, result);
    if (*symbol == '-')
        return !__builtin_sub_overflow(a, b, result);
    if (*symbol == '*')
        return !__builtin_mul_overflow(a, b, result);
    if (b == 0 || (b == -1 && a == INT64_MIN))
        return false;
    int64_t rest = a % b;
    *result = *symbol == '/' ? a / b : rest && (rest < 0) != (b < 0) ? rest + b : rest;
    return *symbol == '%' || !rest;
}

static spmx_status evaluate(const spmx_expr *expr, const int64_t *sizes, int64_t *value) {
    int64_t operands[2] = {0, 0}; /* -x is 0 - x */
    *value =
        expr->kind == SPMX_EXPR_NAME ? sizes[expr->graph->symbols[expr->index].dimension] : expr->integer;
    if (expr->kind != SPMX_EXPR_CALL)
        return expr->kind == SPMX_EXPR_NAME && *value < 0 ? spmx_refuse_unknown_size(expr->text) : SPMX_OK;
    for (int i = 0; i < expr->count; i++)
        SPMX_TRY(evaluate(expr->items[i], sizes, &operands[2 - expr->count + i]));
    const char *symbol = spmx_operator_of(expr)->symbol;
    if (combine(symbol, operands[0], operands[1], value))
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID,
                     "the size %s is %" PRId64 " %s %" PRId64 ", which is not a whole number of 64 bits",
                     spmx_formula_text(expr).text, operands[0], symbol, operands[1]);
}

spmx_status spmx_work_out_size(const spmx_expr *formula, const int64_t *sizes, int64_t *size) {
    SPMX_TRY(evaluate(formula, sizes, size));
    return *size >= 0 ? SPMX_OK
                      : spmx_fail(SPMX_INVALID, "the size %s is negative: %" PRId64,
                                  spmx_formula_text(formula).text, *size);
}
