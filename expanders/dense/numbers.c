#include "expanders/dense/numbers.h"

#include <math.h>

/* Returns whether the result overflowed. */
static bool fold_integers(int code, int64_t a, int64_t b, int64_t *result) {
    switch (code) {
    case SPMX_NEG:
        return __builtin_sub_overflow(0, a, result);
    case SPMX_ADD:
        return __builtin_add_overflow(a, b, result);
    case SPMX_SUB:
        return __builtin_sub_overflow(a, b, result);
    case SPMX_MUL:
        return __builtin_mul_overflow(a, b, result);
    case SPMX_FLOORMOD:
        *result = b == -1 || b == 0 ? 0 : a % b;
        *result += *result != 0 && (*result < 0) != (b < 0) ? b : 0;
        return false;
    default:
        *result = code == SPMX_ZERO ? 0 : spmx_max(a, code == SPMX_RELU ? 0 : b);
        return false;
    }
}

static double real_modulo(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double fold_reals(int code, double a, double b) {
    switch (code) {
    case SPMX_NEG:
        return -a;
    case SPMX_RELU:
        return a < 0 ? 0 : a;
    case SPMX_SQRT:
        return sqrt(a);
    case SPMX_RSQRT:
        return 1 / sqrt(a);
    case SPMX_SIGMOID:
        return a < 0 ? exp(a) / (1 + exp(a)) : 1 / (1 + exp(-a));
    case SPMX_EXP:
        return exp(a);
    case SPMX_LOG:
        return log(a);
    case SPMX_ADD:
        return a + b;
    case SPMX_SUB:
        return a - b;
    case SPMX_MUL:
        return a * b;
    case SPMX_MAXIMUM:
        return a > b || isnan(a) ? a : b;
    case SPMX_FLOORMOD:
        return real_modulo(a, b);
    case SPMX_DIV:
        return a / b;
    default:
        return 0;
    }
}

static double real_of(spmx_literal number) {
    return number.kind == SPMX_REAL ? number.real : (double)number.integer;
}

static bool is_whole(spmx_literal number) {
    return number.kind != SPMX_REAL || number.rounded;
}

spmx_status spmx_fold_numbers(int code, spmx_literal a, spmx_literal b, spmx_literal *result) {
    bool is_function = code >= SPMX_SQRT && code <= SPMX_LOG;
    if ((code == SPMX_DIV || code == SPMX_FLOORMOD) && real_of(b) == 0)
        return spmx_fail(SPMX_INVALID, "%s by zero", code == SPMX_DIV ? "division" : "modulo");
    bool whole = is_whole(a) && is_whole(b) && !is_function && code != SPMX_DIV;
    int64_t integer = 0;
    if (whole && !a.rounded && !b.rounded && !fold_integers(code, a.integer, b.integer, &integer)) {
        *result = (spmx_literal){.kind = SPMX_INTEGER, .integer = integer, .real = (double)integer};
        return SPMX_OK;
    }
    /* The product of a sparse tensor's sizes may pass 64 bits, so a product goes on as a real. Other
     * operations are refused, since a difference could expose the rounding. */
    if (whole && code != SPMX_MUL)
        return spmx_fail(SPMX_INVALID, "integer overflow: the result does not fit in 64 bits");
    double real = fold_reals(code, real_of(a), real_of(b));
    if (is_function && isfinite(real_of(a)) && !isfinite(real))
        return spmx_fail(SPMX_INVALID, "has no finite value at %g", real_of(a));
    *result = (spmx_literal){.kind = SPMX_REAL, .rounded = whole, .real = real};
    return SPMX_OK;
}
