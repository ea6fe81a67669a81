/* A program as written: statements over expression trees, with no types or sizes worked out. The parser and a
 * caller in C build it through the same functions of spmx/graph.h, so both meet the same checks. */
#ifndef SPMX_GRAPH_PROGRAM_H
#define SPMX_GRAPH_PROGRAM_H

#include "core/memory.h"
#include "core/type.h"
#include "graph/names.h"
#include "spmx/graph.h"

enum {
    SPMX_MAX_PROGRAM_BYTES = 64 << 20,
    SPMX_MAX_TERMS = 4000000,
    SPMX_MAX_NESTING = 500,
    SPMX_MAX_DEPTH = 200,         /* of loops and calls of functions inside one another */
    SPMX_MAX_EXPANSION = 1000000, /* terms that loops and functions expand to */
    SPMX_MAX_FUNCTION_PARAMETERS = 100,
    SPMX_MAX_SIZE_TERMS = 100 /* of arithmetic in a dimension */
};

typedef enum spmx_expr_kind {
    SPMX_EXPR_INTEGER,
    SPMX_EXPR_REAL,
    SPMX_EXPR_BOOL,
    SPMX_EXPR_STRING,
    SPMX_EXPR_LIST,
    SPMX_EXPR_NAME, /* `index` is its symbol */
    SPMX_EXPR_CALL  /* operators too; `index` is the statement that defines the function, or -1 for an op */
} spmx_expr_kind;

struct spmx_expr {
    spmx_expr_kind kind;
    int line;
    int serial;       /* its place in spmx_graph.exprs, which is after that of all its items */
    int index;        /* set when a statement takes the expression in */
    bool is_operator; /* written as one, so that no function hides its op */
    int64_t integer;  /* also a bool's value */
    double real;
    const char *text; /* a string's bytes, with a NUL after them, a name, or the op of a call */
    int64_t size;     /* of a string */
    int count;        /* items of a list, arguments of a call */
    const spmx_expr **items;
    const char **keywords; /* of a call: [count], NULL for each positional argument; those come first */

    const spmx_graph *graph;
    int terms;   /* expressions in this one, itself included */
    int nesting; /* of brackets and signs, when it is printed */
};

/* The expressions of a tree are consecutive in spmx_graph.exprs, from this one to the root's `serial`. */
static inline int spmx_first_serial(const spmx_expr *root) {
    return root->serial - root->terms + 1;
}

/* A size in a declaration: the dimension `index`, or `size` where index is -1. Arithmetic, as in `2 * h`, has
 * a dimension of its own, which no program can name. */
typedef struct spmx_extent {
    int index;
    int64_t size;
    const spmx_expr *formula; /* the arithmetic, or NULL */
} spmx_extent;

typedef enum spmx_statement_kind {
    SPMX_DECLARATION,
    SPMX_ASSIGNMENT,
    SPMX_DIMENSION, /* `value` is its size */
    SPMX_UPDATE,    /* `v += x` is stored as `add(v, x)` */
    SPMX_MINIMIZE,  /* `value` is the loss */
    SPMX_FUNCTION,  /* `value` is the signature, as a call: names, and then keywords with their defaults */
    SPMX_RETURN,    /* under the name of its function */
    SPMX_LOOP       /* `value` is the call of range */
} spmx_statement_kind;

typedef struct spmx_statement {
    spmx_statement_kind kind;
    const char *name;
    int symbol; /* of the name */
    int line;
    int parent;             /* the function or loop whose block this is in, or -1 */
    int end;                /* the first statement after this one and its block */
    const spmx_expr *value; /* NULL only in a declaration, which has the next seven */
    spmx_role role;
    spmx_dtype dtype;
    bool sparse;
    int rank;
    spmx_extent shape[SPMX_MAX_RANK];
    const spmx_expr *first_value; /* of a var, or NULL */
    int update_line;              /* of the update or the `over` that names this var, or 0 */
    int trained_by,
        first_slot; /* once compiled: the `minimize` that updates this var, or 0, and its first slot */
    const spmx_expr *over, *optimizer; /* of `minimize`: a list of names or NULL, and a call */
    const char *layout;                /* as in --layout, "x.y,_"; NULL if none is stated; "" for `on []` */
    bool output;
} spmx_statement;

/* All that one name stands for. Each index is -1 where there is none. */
typedef struct spmx_symbol {
    const char *name;
    int given_by; /* the first statement outside functions that gives it to a tensor, a number or a dimension
                   */
    int dimension;
    int function; /* the statement that defines it; functions share the namespace of ops */
    int local_to; /* the last function that has it as a parameter or assigns it */
    int loops;    /* how many open loops count with it */
} spmx_symbol;

struct spmx_graph {
    spmx_pool pool;
    const char *file; /* for messages */
    int line;         /* given to whatever is added next; C calls count one line for each statement */
    const char *mesh; /* as in --mesh, "x=*,y=2"; NULL if none is stated */
    int mesh_line;
    int statement_count, symbol_count, dimension_count, output_count, expr_count;
    spmx_statement *statements; /* in the order written, those in blocks too */
    int slot_count;             /* the last statements, which compiling has added: see spmx_add_slot */
    spmx_symbol *symbols;
    spmx_names symbol_names;
    const char **dimensions; /* each one's name, or its arithmetic as text */
    int *outputs;            /* statements, each once */
    const spmx_expr **exprs; /* those that statements use, in the order written; each is used once */
    int open_block, open_function,
        depth; /* the statements that the next one goes into, or -1; how many are open */
    int kept_exprs, kept_dimensions; /* the counts before the statement that is being added */
    bool free_names;                 /* names need no statement, as in a formula: their `text` has them */
    spmx_status failure; /* of the first expression to fail in a C call, until a statement reports it */
    char failure_message[SPMX_MESSAGE_SIZE];
};

/* Finds the name's symbol, or adds one that stands for nothing yet. */
spmx_status spmx_graph_intern(spmx_graph *graph, const char *name, int *symbol);
/* For a name that the graph has not met, a symbol that stands for nothing. */
const spmx_symbol *spmx_graph_symbol(const spmx_graph *graph, const char *name);
/* Fails, naming the place, if C calls have left a function or a loop without its end. */
spmx_status spmx_graph_check_complete(const spmx_graph *graph);

/* Each gives an index, or -1. A name that is assigned again goes by its first assignment. */
int spmx_graph_find_statement(const spmx_graph *graph, const char *name);
int spmx_graph_find_dimension(const spmx_graph *graph, const char *name);

/* Puts "FILE:LINE: " before the message of a failure. */
spmx_status spmx_graph_fail_here(const spmx_graph *graph, spmx_status status);

/* A copy that shares nothing with `graph`, with the same lines. */
spmx_status spmx_graph_copy(const spmx_graph *graph, spmx_graph **copy);
/* Equal for graphs that say the same, whatever their file, comments and spacing. */
uint64_t spmx_graph_hash(const spmx_graph *graph);

#endif
