/* What lookups and bags share with their gradients. */
#ifndef SPMX_EXPANDERS_GATHER_EMBEDDING_H
#define SPMX_EXPANDERS_GATHER_EMBEDDING_H

#include "expanders/gather/gather.h"

/* How an op uses the rows of a table: in bags with one of the four combiners, one by one, or in an SpMM. */
typedef enum spmx_row_use {
    SPMX_USE_SUM,
    SPMX_USE_MEAN,
    SPMX_USE_SQRTN,
    SPMX_USE_MAX,
    SPMX_USE_LOOKUP,
    SPMX_USE_PRODUCT,
    SPMX_USE_COUNT
} spmx_row_use;

extern const char *const spmx_use_names[SPMX_USE_COUNT];
/* SPMX_USE_COUNT if there is none of that name. */
spmx_row_use spmx_use_named(const spmx_literal *name);

/* Gives sparse weights the pattern of the ids, whose layout they have. A run fails if theirs differs. */
spmx_status spmx_match_weights(spmx_expansion *e, spmx_gathering *g);
/* A new buffer with a divisor for each bag: see spmx_find_divisors. */
spmx_status spmx_emit_divisors(spmx_expansion *e, const spmx_gathering *g, spmx_row_use use,
                               spmx_value **divisors);

#endif
