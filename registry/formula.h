/* Formulas: expressions of the language with which gradients and rewrites build nodes. */
#ifndef SPMX_REGISTRY_FORMULA_H
#define SPMX_REGISTRY_FORMULA_H

#include "registry/registry.h"
#include "registry/signature.h"

/* What the names in a formula mean, and where its nodes go. */
typedef struct spmx_scope {
    spmx_pool *pool;
    const spmx_node *origin; /* the new nodes take its line and, if they are random, its stream */
    int count;
    spmx_argument names[SPMX_MAX_PARAMETERS + 8]; /* each under its `keyword` */
} spmx_scope;

/* Gives a node a name, which hides any earlier use of that name. The text is not copied. */
void spmx_scope_name(spmx_scope *scope, const char *name, spmx_node *node);

/* Builds the nodes of the formula that printf would write. A call of `_op` is one of the unlisted op `.op`.
 * A formula of numbers alone gives an f64 of rank 0. */
spmx_status spmx_formula(const spmx_scope *scope, spmx_node **node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Only checks the syntax of the `size` bytes at `text`. */
spmx_status spmx_check_formula(const char *text, size_t size);

#endif
