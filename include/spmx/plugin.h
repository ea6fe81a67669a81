/* New ops, and sparse expanders for existing ones. The built-in ops register through the same macros. */
#ifndef SPMX_PLUGIN_H
#define SPMX_PLUGIN_H

#include "spmx/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a plugin built against an older header could not work. */
#define SPMX_PLUGIN_ABI 1

typedef struct spmx_node spmx_node;           /* one use of an op: its operands' types, and its attributes */
typedef struct spmx_value spmx_value;         /* a sharded tensor in a plan */
typedef struct spmx_expansion spmx_expansion; /* the expansion of one node */
typedef struct spmx_call spmx_call;           /* one run of a kernel */

struct spmx_literal;

/* Runs on every rank, and must decide alike on all of them. */
typedef spmx_status spmx_expand_function(spmx_expansion *expansion, spmx_value **result);

typedef struct spmx_op {
    size_t struct_size;
    const char *name; /* a plugin's has a dot: "vendor.op" */
    /* The parameters, as in "table, ids, weights?, combiner: str = \"mean\"". One with no type is a tensor;
     * `?` makes one optional, and `...` after the last tensor takes one or more. The types are int, real,
     * bool, str, ints (a number or a list of them), reals and strs. */
    const char *signature;
    /* Checks the operands and attributes, and gives the type of the result. */
    spmx_status (*type)(const spmx_node *node, spmx_type *result);
    /* The dense form, which also takes sparse operands that no sparse expander would, made dense. */
    spmx_expand_function *expand;
    const void *config;
    const char *summary;        /* what the op does, in a sentence */
    const char *sparse_summary; /* what it does with sparse operands */
    const char *fallback_hint;  /* added to the warning when it falls back to its dense form */
    /* Works the op out on numbers alone, where it can be; for built-in ops. */
    spmx_status (*fold)(const spmx_node *node, const struct spmx_literal *numbers,
                        struct spmx_literal *result);
} spmx_op;

/* Asked only when an operand is sparse, from the highest priority down; the built-in ones have 0 or less. It
 * may return SPMX_DECLINED. */
typedef struct spmx_sparse_expander {
    size_t struct_size;
    const char *name, *op;
    spmx_expand_function *expand;
    int priority;
    const void *config;
} spmx_sparse_expander;

/* SPMX_REGISTER_OP(identifier, "vendor.op", "x, k: int", .type = f, .expand = g); */
#define SPMX_REGISTER_OP(identifier, ...)                                                                    \
    static const spmx_op spmx_op_##identifier = {sizeof(spmx_op), __VA_ARGS__};                              \
    SPMX_LINK(op_##identifier, SPMX_REGISTERS_OP, &spmx_op_##identifier)

/* SPMX_REGISTER_SPARSE(name, "matmul", expand, .priority = 10, .config = &c); */
#define SPMX_REGISTER_SPARSE(name, ...)                                                                      \
    static const spmx_sparse_expander spmx_sparse_##name = {sizeof(spmx_sparse_expander), #name,             \
                                                            __VA_ARGS__};                                    \
    SPMX_LINK(sparse_##name, SPMX_REGISTERS_SPARSE, &spmx_sparse_##name)

/* What the macros are made of. */
enum { SPMX_REGISTERS_OP = 0, SPMX_REGISTERS_SPARSE = 1, SPMX_REGISTERS_REWRITE = 2 };

typedef struct spmx_registration {
    int abi, kind;
    const void *descriptor;
    struct spmx_registration *next;
} spmx_registration;

SPMX_API void spmx_register(spmx_registration *registration);

#define SPMX_LINK(identifier, kind, descriptor)                                                              \
    static spmx_registration spmx_link_##identifier = {SPMX_PLUGIN_ABI, kind, descriptor, NULL};             \
    __attribute__((constructor)) static void spmx_register_##identifier(void) {                              \
        spmx_register(&spmx_link_##identifier);                                                              \
    }                                                                                                        \
    struct spmx_link_needs_a_semicolon

#ifdef __cplusplus
}
#endif
#endif
