/* Ops, sparse expanders, gradients and rewrites by name. */
#ifndef SPMX_REGISTRY_REGISTRY_H
#define SPMX_REGISTRY_REGISTRY_H

#include "graph/program.h"
#include "plan/build.h"
#include "registry/attributes.h"
#include "registry/carry.h"

/* Built-ins register apart from plugins, and never with another copy of spmx in the process. */
void spmx_register_builtin(spmx_registration *registration);
#undef SPMX_REGISTRAR
#define SPMX_REGISTRAR spmx_register_builtin

enum { SPMX_REGISTERS_REWRITE = -1 };

/* Two passes come between the rewrites, whose priority says which they precede. The ops that a rewrite makes
 * need a rule for each pass that is still to come. */
typedef enum spmx_rewrite_phase {
    SPMX_BEFORE_EXPANSION,
    SPMX_BEFORE_REORDERING = 900,
    SPMX_BEFORE_GRADIENTS = 2000
} spmx_rewrite_phase;

/* `file` is the program's, for messages. */
spmx_status spmx_run_rewrites(spmx_nodes *nodes, spmx_rewrite_phase phase, const char *file);

/* Looks at one node, or with a NULL `op` at the whole graph and no node. It changes a node by giving it a
 * `replacement` of the same type. Rewrites run one after the other, from the highest priority down, each over
 * the nodes in order, operands first; `uses` is as it was before this rewrite began. */
typedef struct spmx_rewrite {
    const char *name, *op;
    spmx_status (*rewrite)(spmx_nodes *nodes, spmx_node *node);
    int priority;
    const char *summary;
    /* Such a rewrite runs only while the node is made, if the op's type rule declines the operands. Its
     * replacement is then the result, so that no gradient, rewrite or expander ever sees the node. */
    bool lowers;
} spmx_rewrite;

/* SPMX_REGISTER_REWRITE(name, "mul", rewrite, .priority = 10, .summary = "..."); */
#define SPMX_REGISTER_REWRITE(name, ...)                                                                     \
    static const spmx_rewrite spmx_rewrite_##name = {#name, __VA_ARGS__};                                    \
    SPMX_LINK(rewrite_##name, SPMX_REGISTERS_REWRITE, &spmx_rewrite_##name)

/* Once in each file under expanders/ that registers anything, as FOLDER_FILE. The build lists these, so that
 * a static link keeps the file. */
#define SPMX_BUILTIN(file) const char spmx_builtin_##file = 0

/* Takes in the built-ins and the linked-in plugins that have registered since the last call. A fault among
 * them fails every call. */
spmx_status spmx_registry_accept(void);
/* Until called with NULL, sends what registers on this thread to `list`. */
void spmx_registry_divert(spmx_registration **list);
/* Refuses a plugin's list with a duplicate name or another ABI in it. `digest` is of its names. */
spmx_status spmx_registry_check(const spmx_registration *list, uint64_t *digest);
/* Takes in all of a plugin's list and empties it, or takes none. */
spmx_status spmx_registry_add(spmx_registration **list);
/* Of all that plugins have added. */
uint64_t spmx_registry_digest(void);
/* Whether a plugin has added a sparse expander to a built-in op. */
bool spmx_plugin_expands_builtin(void);

/* Ops whose names start with a dot are made by rewrites and gradients only, and are not listed. */
const spmx_op *spmx_find_op(const char *name);
const spmx_gradient *spmx_find_gradient(const char *op);
/* Each gives the one after `previous`, the first after NULL, and NULL at the end: ops by name, the others
 * from the highest priority down. */
const spmx_op *spmx_next_op(const spmx_op *previous);
const spmx_sparse_expander *spmx_next_sparse_expander(const char *op, const spmx_sparse_expander *previous);
const spmx_rewrite *spmx_next_rewrite(const spmx_rewrite *previous);
const spmx_opaque *spmx_next_opaque(const spmx_opaque *previous);

/* A built-in op refuses opaque operands, unless an op has its name after this prefix. */
#define SPMX_OPAQUE_FORM ".opaque "
/* NULL if `type` is no registered opaque type. */
const spmx_opaque *spmx_find_opaque(const spmx_type *type);
/* spmx_type_check, but a registered opaque type passes. */
spmx_status spmx_check_result_type(const spmx_type *type);
/* spmx_block_reserve_object for an opaque type. */
spmx_status spmx_reserve_opaque(spmx_block *block, const spmx_type *type);

/* One argument of a call: a node, or else a literal. */
typedef struct spmx_argument {
    const char *keyword; /* NULL if positional */
    spmx_node *node;
    spmx_literal literal;
} spmx_argument;

/* The value of a number, a bool or a string as it is written. A string's bytes are not copied. */
spmx_literal spmx_literal_of(const spmx_expr *expr);
/* A list of the items, which must be neither tensors nor lists. */
spmx_status spmx_list_of(spmx_pool *pool, const spmx_argument *items, int count, spmx_literal *list);

/* Matches arguments to the op's signature and types the call. The result is a new node or, where the op was
 * worked out on numbers, a literal. */
spmx_status spmx_apply(spmx_pool *pool, const char *op, const spmx_argument *arguments, int count, int line,
                       spmx_argument *result);
/* The same for an op that need not be registered. */
spmx_status spmx_apply_op(spmx_pool *pool, const spmx_op *op, const spmx_argument *arguments, int count,
                          int line, spmx_argument *result);
/* A number as a tensor of rank 0. */
spmx_status spmx_number_node(spmx_pool *pool, const spmx_literal *number, spmx_dtype dtype, int line,
                             spmx_node **node);
/* A new node, typed. Attributes that are left out take their defaults. */
spmx_status spmx_make_node(spmx_pool *pool, const char *op, spmx_node *const *operands, int count,
                           const spmx_op_attribute *attributes, int attribute_count, int line,
                           spmx_node **node);

/* An error if the node, by making an integer operand dense, would turn absent entries into id 0. */
spmx_status spmx_refuse_to_fill_in(const spmx_node *node);
/* An error, which names `what`, if the value is no tensor that all ranks share, as gathered rows are not. */
spmx_status spmx_refuse_local(const spmx_value *value, const char *what);
/* Expands e->node: by the first sparse expander that takes it, or by its dense form. */
spmx_status spmx_expand(spmx_expansion *e, spmx_value **result);

#endif
