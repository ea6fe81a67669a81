/* Ops, sparse expanders and rewrites by name. */
#ifndef SPMX_REGISTRY_REGISTRY_H
#define SPMX_REGISTRY_REGISTRY_H

#include "plan/build.h"

/* Looks at one node, or with a NULL `op` at the whole graph and no node. It changes a node by giving it a
 * `replacement` of the same type. Rewrites run one after the other, from the highest priority down, each over
 * the nodes in order, operands first; `uses` is as it was before this rewrite began. */
typedef struct spmx_rewrite {
    const char *name, *op;
    spmx_status (*rewrite)(spmx_nodes *nodes, spmx_node *node);
    int priority;
    const char *summary;
} spmx_rewrite;

/* SPMX_REGISTER_REWRITE(name, "mul", rewrite, .priority = 10, .summary = "..."); */
#define SPMX_REGISTER_REWRITE(name, ...)                                                                     \
    static const spmx_rewrite spmx_rewrite_##name = {#name, __VA_ARGS__};                                    \
    SPMX_LINK(rewrite_##name, SPMX_REGISTERS_REWRITE, &spmx_rewrite_##name)

/* Once in each file of the library that registers anything. The build lists these, so that a static link
 * keeps the file. */
#define SPMX_BUILTIN(file) const char spmx_builtin_##file = 0

/* Takes in what has registered since the last call: all of it or, with a duplicate name or another ABI among
 * it, none. */
spmx_status spmx_registry_accept(void);
/* Forgets what has registered and not been taken in; until then, accepting fails again. */
void spmx_registry_discard(void);

/* Ops whose names start with a dot are made by rewrites only, and are not listed. */
const spmx_op *spmx_find_op(const char *name);
/* Each gives the one after `previous`, the first after NULL, and NULL at the end: ops by name, the others
 * from the highest priority down. */
const spmx_op *spmx_next_op(const spmx_op *previous);
const spmx_sparse_expander *spmx_next_sparse_expander(const char *op, const spmx_sparse_expander *previous);
const spmx_rewrite *spmx_next_rewrite(const spmx_rewrite *previous);

/* One argument of a call: a node, or else a literal. */
typedef struct spmx_argument {
    const char *keyword; /* NULL if positional */
    spmx_node *node;
    spmx_literal literal;
} spmx_argument;

/* Matches arguments to the op's signature and types the call. The result is a new node or, where the op was
 * worked out on numbers, a literal. */
spmx_status spmx_apply(spmx_pool *pool, const char *op, const spmx_argument *arguments, int count, int line,
                       spmx_argument *result);
/* A number as a tensor of rank 0. */
spmx_status spmx_number_node(spmx_pool *pool, const spmx_literal *number, spmx_dtype dtype, int line,
                             spmx_node **node);
/* A new node, with its attributes as text: "axis=-1, perm=[1, 0], combiner=\"sum\"". */
spmx_status spmx_make_node(spmx_pool *pool, const char *op, spmx_node *const *operands, int count,
                           const char *attributes, int line, spmx_node **node);

/* Expands e->node: by the first sparse expander that takes it, or by its dense form. */
spmx_status spmx_expand(spmx_expansion *e, spmx_value **result);
/* Expands an op as part of another's expansion: spmx_emit_op(e, "add", SPMX_INPUTS(a, b), "", &sum). */
SPMX_API spmx_status spmx_emit_op(spmx_expansion *e, const char *op, spmx_value *const *operands, int count,
                                  const char *attributes, spmx_value **result);

#endif
