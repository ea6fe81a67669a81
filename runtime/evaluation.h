/* Going through a program's statements in order, which expands its functions and loops and makes its nodes.
 */
#ifndef SPMX_RUNTIME_EVALUATION_H
#define SPMX_RUNTIME_EVALUATION_H

#include "registry/registry.h"
#include "runtime/function.h"

/* What a name stands for outside functions. */
typedef struct spmx_global {
    spmx_argument value; /* with no node and an absent literal until it is given */
    int statement;       /* that gave the value */
} spmx_global;

/* Starts as all zeros but for the first three. Everything is in the pool. */
typedef struct spmx_evaluation {
    const spmx_function *function;
    const int64_t *sizes;
    spmx_pool *pool;
    spmx_argument *values; /* by expression; in a function or a loop, the last that it had */
    spmx_global *globals;  /* by symbol, after the last statement */
    spmx_node **stateful;  /* the calls of stateful ops, in order */
    int stateful_count;
} spmx_evaluation;

/* Its messages name their place. */
spmx_status spmx_evaluate_program(spmx_evaluation *evaluation);

static inline bool spmx_has_value(const spmx_argument *argument) {
    return argument->node || argument->literal.kind != SPMX_ABSENT;
}

static inline spmx_argument spmx_integer_argument(int64_t value) {
    return (spmx_argument){.literal = {.kind = SPMX_INTEGER, .integer = value, .real = (double)value}};
}

/* The values of the arguments of an evaluated call, with their keywords. */
spmx_status spmx_call_arguments(const spmx_evaluation *evaluation, const spmx_expr *call,
                                spmx_argument **arguments);
/* A number becomes an f64 or an i64 of rank 0. */
spmx_status spmx_as_tensor(spmx_pool *pool, const spmx_argument *argument, int line, spmx_node **node);

#endif
