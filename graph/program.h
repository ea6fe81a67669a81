/* A program as written: statements over expression trees, with no types or sizes worked out. The parser and a
 * caller in C build it through the same functions of spmx/graph.h, so both meet the same checks. */
#ifndef SPMX_GRAPH_PROGRAM_H
#define SPMX_GRAPH_PROGRAM_H

#include "core/memory.h"
#include "core/type.h"
#include "graph/names.h"
#include "spmx/graph.h"

enum { SPMX_MAX_PROGRAM_BYTES = 64 << 20, SPMX_MAX_TERMS = 4000000, SPMX_MAX_NESTING = 500 };

typedef enum spmx_expr_kind {
    SPMX_EXPR_INTEGER,
    SPMX_EXPR_REAL,
    SPMX_EXPR_BOOL,
    SPMX_EXPR_STRING,
    SPMX_EXPR_LIST,
    SPMX_EXPR_NAME,      /* `index` is the statement that gives the name */
    SPMX_EXPR_DIMENSION, /* `index` is into the graph's dimensions */
    SPMX_EXPR_CALL       /* operators too: matmul, add, sub, mul, div, floormod, neg */
} spmx_expr_kind;

struct spmx_expr {
    spmx_expr_kind kind;
    int line;
    int serial; /* its place in spmx_graph.exprs, which is after that of all its items */
    int index;
    int64_t integer; /* also a bool's value */
    double real;
    const char *text; /* a string's bytes, with a NUL after them, or the op of a call */
    int64_t size;     /* of a string */
    int count;        /* items of a list, arguments of a call */
    const spmx_expr **items;
    const char **keywords; /* of a call: [count], NULL for each positional argument; those come first */

    const spmx_graph *graph;
    int terms;   /* expressions in this one, itself included */
    int nesting; /* of brackets and signs, when it is printed */
};

/* A size in a declaration: the dimension `index`, or `size` where index is -1. */
typedef struct spmx_extent {
    int index;
    int64_t size;
} spmx_extent;

/* A declaration or an assignment: what gives a name. */
typedef struct spmx_statement {
    const char *name;
    int line;
    const spmx_expr *value; /* NULL in a declaration, which has the next five */
    spmx_role role;
    spmx_dtype dtype;
    bool sparse;
    int rank;
    spmx_extent shape[SPMX_MAX_RANK];
    const spmx_expr *update; /* of a var, or NULL; `v += x` is stored as `add(v, x)` */
    const char *layout;      /* as in --layout, "x.y,_"; NULL if none is stated; "" for `on []` */
    bool output;
} spmx_statement;

struct spmx_graph {
    spmx_pool pool;
    const char *file; /* for messages */
    int line;         /* given to whatever is added next; C calls count one line for each statement */
    const char *mesh; /* as in --mesh, "x=*,y=2"; NULL if none is stated */
    int mesh_line;
    int statement_count, dimension_count, output_count, expr_count;
    spmx_statement *statements;
    const char **dimensions;
    int *outputs;            /* statements, each once */
    const spmx_expr **exprs; /* those that statements use, in the order written; each is used once */
    int update_count;
    int *updates; /* statements, in the order of their updates */
    spmx_names statement_names, dimension_names;
    bool free_names;     /* it holds formulas, whose names need no statement: their `text` has them */
    spmx_status failure; /* of the first expression to fail in a C call, until a statement reports it */
    char failure_message[SPMX_MESSAGE_SIZE];
};

/* Each gives an index, or -1. */
int spmx_graph_find_statement(const spmx_graph *graph, const char *name);
int spmx_graph_find_dimension(const spmx_graph *graph, const char *name);

/* Puts "FILE:LINE: " before the message of a failure. */
spmx_status spmx_graph_fail_here(const spmx_graph *graph, spmx_status status);

/* A copy that shares nothing with `graph`, with the same lines. */
spmx_status spmx_graph_copy(const spmx_graph *graph, spmx_graph **copy);
/* Equal for graphs that say the same, whatever their file, comments and spacing. */
uint64_t spmx_graph_hash(const spmx_graph *graph);

#endif
