#include "expanders/dense/numbers.h"

#include <math.h>

/* By squaring, for b >= 0. Returns whether the result overflowed. */
static bool integer_power(int64_t a, int64_t b, int64_t *result) {
    for (*result = 1; b; b >>= 1)
        if ((b & 1 && __builtin_mul_overflow(*result, a, result)) ||
            (b > 1 && __builtin_mul_overflow(a, a, &a)))
            return true;
    return false;
}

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
    case SPMX_POW:
        return integer_power(a, b, result);
    case SPMX_ABS:
        return __builtin_mul_overflow(a, a < 0 ? -1 : 1, result);
    case SPMX_FLOOR:
    case SPMX_MINIMUM:
        *result = spmx_min(a, b);
        return false;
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

static double fold_function(int code, double a) {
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
    case SPMX_ABS:
        return fabs(a);
    case SPMX_FLOOR:
        return floor(a);
    case SPMX_SIGN:
        return (a > 0) - (a < 0);
    case SPMX_TANH:
        return tanh(a);
    case SPMX_LOG1P:
        return log1p(a);
    case SPMX_SOFTPLUS:
        return fmax(a, 0) + log1p(exp(-fabs(a)));
    case SPMX_ELU:
        return a > 0 ? a : expm1(a);
    case SPMX_ELU_SLOPE:
        return a > 0 ? 1 : exp(a);
    default:
        return 0;
    }
}

static double fold_reals(int code, double a, double b) {
    switch (code) {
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
    case SPMX_MINIMUM:
        return a < b || isnan(a) ? a : b;
    case SPMX_POW:
        return pow(a, b);
    case SPMX_LEAKY_RELU:
        return a > 0 ? a : a * b;
    case SPMX_LEAKY_SLOPE:
        return a > 0 ? 1 : b;
    case SPMX_IF_POSITIVE:
        return a <= 0 ? 0 : b;
    default:
        return fold_function(code, a);
    }
}

static double real_of(spmx_literal number) {
    return number.kind == SPMX_REAL ? number.real : (double)number.integer;
}

static bool is_whole(spmx_literal number) {
    return number.kind != SPMX_REAL || number.rounded;
}

static spmx_literal integer_literal(int64_t integer) {
    return (spmx_literal){.kind = SPMX_INTEGER, .integer = integer, .real = (double)integer};
}

/* A long double holds every integer and every real exactly. */
static bool compare(int code, spmx_literal first, spmx_literal second) {
    long double a = first.kind == SPMX_REAL ? (long double)first.real : (long double)first.integer;
    long double b = second.kind == SPMX_REAL ? (long double)second.real : (long double)second.integer;
    const bool holds[] = {
        [SPMX_LESS] = (a < b),           [SPMX_LESS_EQUAL] = (a <= b), [SPMX_GREATER] = (a > b),
        [SPMX_GREATER_EQUAL] = (a >= b), [SPMX_EQUAL] = (a == b),      [SPMX_NOT_EQUAL] = (a != b)};
    return holds[code];
}

static spmx_status fold_to_real(int code, double a, double b, spmx_literal *result) {
    double real = fold_reals(code, a, b);
    if (code < SPMX_ADD && isfinite(a) && !isfinite(real))
        return spmx_fail(SPMX_INVALID, "has no finite value at %g", a);
    if (code == SPMX_POW && isfinite(a) && isfinite(b) && !isfinite(real))
        return spmx_fail(SPMX_INVALID, "%g to the power of %g has no finite real value", a, b);
    /* As in Python, a floor is an integer, and so can serve as a size. */
    *result = code == SPMX_FLOOR && fabs(real) < 0x1p63 ? integer_literal((int64_t)real)
                                                        : (spmx_literal){.kind = SPMX_REAL, .real = real};
    return SPMX_OK;
}

spmx_status spmx_fold_numbers(int code, spmx_literal a, spmx_literal b, spmx_literal *result) {
    if (code >= SPMX_LESS && code <= SPMX_NOT_EQUAL) {
        *result = integer_literal(compare(code, a, b));
        return SPMX_OK;
    }
    if ((code == SPMX_DIV || code == SPMX_FLOORMOD) && real_of(b) == 0)
        return spmx_fail(SPMX_INVALID, "%s by zero", code == SPMX_DIV ? "division" : "modulo");
    bool whole = is_whole(a) && is_whole(b) && !spmx_operator_needs_floats(code) &&
                 (code != SPMX_POW || real_of(b) >= 0);
    int64_t integer = 0;
    if (whole && !a.rounded && !b.rounded && !fold_integers(code, a.integer, b.integer, &integer)) {
        *result = integer_literal(integer);
        return SPMX_OK;
    }
    /* The product of a sparse tensor's sizes may pass 64 bits, so a product or a power goes on as a real.
     * Other operations are refused, since a difference could expose the rounding. */
    if (whole && code != SPMX_MUL && code != SPMX_POW)
        return spmx_fail(SPMX_INVALID, "integer overflow: the result does not fit in 64 bits");
    SPMX_TRY(fold_to_real(code, real_of(a), real_of(b), result));
    result->rounded = whole;
    return SPMX_OK;
}
