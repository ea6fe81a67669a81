/* Programs, from text or from C calls. Included by spmx.h. Nothing here is collective or needs MPI. */
#ifndef SPMX_GRAPH_H
#define SPMX_GRAPH_H

#include "spmx/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spmx_graph spmx_graph;
typedef struct spmx_expr spmx_expr;

typedef enum spmx_role { SPMX_CONST = 0, SPMX_INPUT = 1, SPMX_VAR = 2 } spmx_role;

/* Each makes a graph that the caller owns, or sets `*graph` to NULL. `file` is the name that messages give
 * the program; NULL for "<program>". */
SPMX_API spmx_status spmx_graph_create(const char *file, spmx_graph **graph);
SPMX_API spmx_status spmx_graph_parse(const char *text, size_t size, const char *file, spmx_graph **graph);
SPMX_API spmx_status spmx_graph_read(const char *path, spmx_graph **graph);
SPMX_API void spmx_graph_destroy(spmx_graph *graph);

/* Statements. Each adds one to the end of the program and counts as one line in messages; a failure leaves
 * the program as it was. Texts are copied. A mesh is written as "x=*, y=2", a type as "sparse f32[n, 3]", and
 * a layout as "x.y, _", or NULL to let spmx choose. */
SPMX_API spmx_status spmx_graph_set_mesh(spmx_graph *graph, const char *mesh);
SPMX_API spmx_status spmx_graph_declare(spmx_graph *graph, spmx_role role, const char *name, const char *type,
                                        const char *layout);
SPMX_API spmx_status spmx_graph_assign(spmx_graph *graph, const char *name, const spmx_expr *value,
                                       const char *layout);
SPMX_API spmx_status spmx_graph_update(spmx_graph *graph, const char *name, const spmx_expr *value);
SPMX_API spmx_status spmx_graph_output(spmx_graph *graph, const char *name);
/* `dim NAME = SIZE`. A size is written as in a type: "16" or "2 * n". */
SPMX_API spmx_status spmx_graph_dimension(spmx_graph *graph, const char *name, const char *size);
/* Declares a var that has a first value. */
SPMX_API spmx_status spmx_graph_declare_var(spmx_graph *graph, const char *name, const char *type,
                                            const char *layout, const spmx_expr *first_value);
/* `names` are the `count` vars after `over`; with a count of 0 there is no `over`. `optimizer` is a call,
 * such as one of "adam". */
SPMX_API spmx_status spmx_graph_minimize(spmx_graph *graph, const spmx_expr *loss, int count,
                                         const char *const *names, const spmx_expr *optimizer);

/* Blocks. The statements that follow a beginning are its block, up to the matching spmx_graph_end. A
 * signature is written as "f(a, b=1)", and `range` is a call of "range". `result` is what a function returns,
 * and NULL for a loop. */
SPMX_API spmx_status spmx_graph_begin_function(spmx_graph *graph, const char *signature);
SPMX_API spmx_status spmx_graph_begin_loop(spmx_graph *graph, const char *name, const spmx_expr *range);
SPMX_API spmx_status spmx_graph_end(spmx_graph *graph, const spmx_expr *result);

/* Expressions, which the graph owns. Each gives NULL on failure or if given NULL, and the statement that
 * receives the NULL reports the first such failure, so calls can be nested with no checks between them. An
 * expression used twice is as if written twice. */
SPMX_API const spmx_expr *spmx_expr_name(spmx_graph *graph, const char *name);
SPMX_API const spmx_expr *spmx_expr_integer(spmx_graph *graph, int64_t value);
SPMX_API const spmx_expr *spmx_expr_real(spmx_graph *graph, double value);
SPMX_API const spmx_expr *spmx_expr_bool(spmx_graph *graph, bool value);
SPMX_API const spmx_expr *spmx_expr_string(spmx_graph *graph, const char *bytes, size_t size);
SPMX_API const spmx_expr *spmx_expr_list(spmx_graph *graph, int count, const spmx_expr *const *items);
/* Calls the function `op` if there is one, and else the op. `keywords` is NULL, or has one for each argument,
 * NULL for a positional one. The operators are the ops matmul, add, sub, mul, div, floormod, neg, pow, less,
 * less_equal, greater, greater_equal, equal and not_equal. */
SPMX_API const spmx_expr *spmx_expr_call(spmx_graph *graph, const char *op, int count,
                                         const spmx_expr *const *arguments, const char *const *keywords);

/* The mesh that the program states, as "x=*,y=2", or NULL. The graph owns the text. */
SPMX_API const char *spmx_graph_mesh(const spmx_graph *graph);
/* The name of output `index`, from 0, or NULL past the last. The graph owns the text. */
SPMX_API const char *spmx_graph_output_name(const spmx_graph *graph, int index);

/* A const, an input or a var, as it is declared. The graph owns the texts. This struct never changes. */
typedef struct spmx_declaration {
    const char *name;
    spmx_role role;
    spmx_type type; /* with -1 for each size that is not written as a number */
    /* The name of each dimension that the program leaves to the sources or the caller, and NULL for the
     * others.
     */
    const char *dimensions[SPMX_MAX_RANK];
} spmx_declaration;

/* Declarations are numbered from 0, in the order of the program. SPMX_NOT_FOUND past the last. */
SPMX_API spmx_status spmx_graph_declaration(const spmx_graph *graph, int index,
                                            spmx_declaration *declaration);
/* The layout that a name's declaration or last assignment states, as "x.y,_", or NULL. The graph owns the
 * text.
 */
SPMX_API const char *spmx_graph_layout(const spmx_graph *graph, const char *name);

/* Writes text that parses to the same graph. As with snprintf, `text` gets what fits in `capacity` bytes,
 * with a NUL, and `*size` the length of the whole; `text` may be NULL if `capacity` is 0, and `size` may be
 * NULL. */
SPMX_API spmx_status spmx_graph_print(const spmx_graph *graph, char *text, size_t capacity, size_t *size);

#ifdef __cplusplus
}
#endif
#endif
