/* The text of an op's signature, and of attributes. */
#ifndef SPMX_REGISTRY_SIGNATURE_H
#define SPMX_REGISTRY_SIGNATURE_H

#include "graph/node.h"

enum { SPMX_MAX_PARAMETERS = 32, SPMX_PARAMETER_NAME_SIZE = 48 };

typedef struct spmx_parameter {
    char name[SPMX_PARAMETER_NAME_SIZE];
    spmx_literal_kind kind; /* of the attribute or its items; SPMX_ABSENT for a tensor */
    bool list, optional, variadic;
    const char *fallback; /* where the default starts, or NULL */
} spmx_parameter;

typedef struct spmx_signature {
    int count;
    spmx_parameter parameters[SPMX_MAX_PARAMETERS];
} spmx_signature;

spmx_status spmx_signature_parse(const char *text, spmx_signature *signature);

/* Each reads what starts at `*text`, and moves that past it and any spaces. */
bool spmx_read_word(const char **text, char word[SPMX_PARAMETER_NAME_SIZE]);
bool spmx_read_mark(const char **text, const char *mark);
/* A number, true, false, a "string" with no escapes, or a [list] of those. With no pool it is only checked.
 */
spmx_status spmx_read_literal(const char **text, spmx_pool *pool, spmx_literal *literal);

#endif
