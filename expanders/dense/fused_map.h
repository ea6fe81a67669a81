/* Fused maps: chains of element-wise operations that are run tile by tile. Nothing here holds a
 * pointer, so all of it may be part of a step's parameters. */
#ifndef SPMX_EXPANDERS_DENSE_FUSED_MAP_H
#define SPMX_EXPANDERS_DENSE_FUSED_MAP_H

#include "plan/build.h"

/* Operations beside the spmx_operators. */
enum { SPMX_CAST = SPMX_OPERATOR_COUNT, SPMX_ZERO, SPMX_WHERE };

/* It has no padding. */
typedef struct spmx_operation {
    uint8_t code;      /* an spmx_operator, SPMX_CAST, SPMX_ZERO or SPMX_WHERE */
    uint8_t from, to;  /* the dtypes of the operands and of the result */
    bool has_constant; /* the operator's second operand is `constant`, an element of the dtype `from` */
    uint8_t constant[8];
} spmx_operation;

typedef struct spmx_elements {
    const void *values;
    bool single; /* one element, which meets all of the other side's */
} spmx_elements;

/* to[i] = a[i] OPERATION b[i] for i < count, on the step's threads; `b` is ignored where there is one
 * operand, and there are never three. Except in a cast, `to` may be either operand. Adds to call->flops, and
 * fails on a zero divisor or a value that does not fit. */
spmx_status spmx_operation_apply(spmx_call *call, spmx_operation operation, void *to, spmx_elements a,
                                 spmx_elements b, int64_t count);

enum { SPMX_CHAIN_INPUTS = 12, SPMX_CHAIN_LENGTH = 16, SPMX_MOST_SOURCES = 3, SPMX_POP = -1 };

/* Operations in postfix order. Each pushes its result, and the last one's is the chain's. */
typedef struct spmx_chain {
    int length, input_count;
    struct spmx_link {
        spmx_operation operation;
        int8_t sources[SPMX_MOST_SOURCES]; /* each an input or SPMX_POP, and 0 if unused; the last is popped
                                              first */
    } links[SPMX_CHAIN_LENGTH];
} spmx_chain;

/* Runs a chain that cannot fail on plain arrays of at most 1024 elements. Any thread may call it. */
void spmx_chain_run(const spmx_kernels *kernels, const spmx_chain *chain, const void *const *inputs,
                    int64_t count, void *to);

/* A chain, and how its inputs broadcast to one block. It has at least two dimensions. */
typedef struct spmx_fused_map {
    spmx_chain chain;
    int rank;
    int8_t size, sizes[SPMX_CHAIN_INPUTS]; /* of an element of the result, and of each input */
    int64_t count, extent[SPMX_MAX_RANK];
    int64_t strides[SPMX_CHAIN_INPUTS][SPMX_MAX_RANK];
} spmx_fused_map;

/* Element-wise ops that a step runs on its dense output while that is still in the cache.
 *
 * A step offers this by having SPMX_TAKES_EPILOGUE among its flags, a zeroed spmx_epilogue as the first of
 * its parameters, and calling spmx_epilogue_run once on every element of its output. Element-wise ops that
 * alone read that output then emit the step again, with the epilogue filled in and more inputs after its own.
 * Such a step is neither SPMX_IN_PLACE nor SPMX_SHARED. */
typedef struct spmx_epilogue {
    spmx_fused_map fused;              /* of length 0 if there is nothing to do */
    int32_t inputs[SPMX_CHAIN_INPUTS]; /* among the step's; -1 for its output */
} spmx_epilogue;

static inline bool spmx_has_epilogue(const spmx_step *step) {
    return step->kind->flags & SPMX_TAKES_EPILOGUE &&
           ((const spmx_epilogue *)step->params)->fused.chain.length;
}

/* Finishes the output's elements from `first` up to `end`, in row-major order. Any thread may call it. */
void spmx_epilogue_run(const spmx_call *call, int64_t first, int64_t end);

/* An operand of the epilogue that is laid out like the output, and so is worth prefetching; or NULL. */
const void *spmx_epilogue_operand(const spmx_call *call);

/* How many tensors it takes. */
static inline int spmx_operation_arity(spmx_operation operation) {
    if (operation.code == SPMX_WHERE)
        return 3;
    return 1 +
           (operation.code >= SPMX_ADD && operation.code < SPMX_OPERATOR_COUNT && !operation.has_constant);
}

/* Whether some data makes it fail. Such an operation stays a chain of its own. */
bool spmx_operation_can_fail(spmx_operation operation);
/* The operation on the first inputs, in their order. */
spmx_chain spmx_chain_of(spmx_operation operation);

/* Makes `*result` from `inputs`, which are arrays with the given strides along its `extent`; a stride of 0
 * broadcasts. */
spmx_status spmx_emit_fused_map(spmx_expansion *e, spmx_fused_map *fused, spmx_value *const *inputs,
                                spmx_value **result);
/* The same for tensors that broadcast to `*result` and are laid out to match. Where `finished` is not -1,
 * nothing else reads that input, and the step that makes it runs the chain if it can. */
spmx_status spmx_emit_chain(spmx_expansion *e, const spmx_chain *chain, spmx_value *const *inputs,
                            int finished, spmx_value **result);

#endif
