/* The typed graph: global ops with known shapes, and no notion of ranks. */
#ifndef SPMX_GRAPH_NODE_H
#define SPMX_GRAPH_NODE_H

#include "core/memory.h"
#include "core/ordering.h"
#include "core/type.h"
#include "spmx/plugin.h"

typedef enum spmx_literal_kind {
    SPMX_ABSENT, /* an optional attribute that was left out */
    SPMX_INTEGER,
    SPMX_REAL,
    SPMX_BOOL,
    SPMX_STRING,
    SPMX_LIST
} spmx_literal_kind;

typedef struct spmx_literal {
    spmx_literal_kind kind;
    bool rounded;     /* a real that stands for a product of integers past 64 bits */
    int64_t integer;  /* also a bool's value */
    double real;      /* also an integer's value */
    const char *text; /* with a NUL after its `count` bytes */
    int64_t count;    /* of a string or a list; an `ints`, `reals` or `strs` attribute is always a list */
    const struct spmx_literal *items;
} spmx_literal;

typedef struct spmx_attribute {
    const char *name;
    spmx_literal value;
} spmx_attribute;

typedef enum spmx_node_kind {
    SPMX_NODE_OP,
    SPMX_NODE_DECLARED, /* the const, input or var of `statement` */
    SPMX_NODE_NUMBER,   /* a tensor of rank 0 that holds `number` */
    SPMX_NODE_LAYOUT    /* its one operand, under the `layout` that `statement` or the caller states */
} spmx_node_kind;

/* One expanded call of a function of the program. */
typedef struct spmx_call_site {
    const char *function;
    int line;
    const struct spmx_call_site *caller; /* NULL outside functions */
} spmx_call_site;

struct spmx_node {
    spmx_node_kind kind;
    const spmx_op *op;
    int operand_count, attribute_count; /* an optional operand that was left out is not counted */
    spmx_node **operands;
    spmx_attribute *attributes; /* all of the signature's, defaults filled in */
    spmx_type type;
    int line, statement;
    const spmx_call_site *site; /* the call of the function that `line` is in, or NULL */
    const char *layout;         /* that is stated for a declared or assigned value, or NULL */
    spmx_literal number;
    int stream;        /* of a random op: which of the program's random calls it is, from 1 */
    const char *alias; /* what messages call it, if not by its op */
    /* Of the result, as runtime/carry_orders.c left it. The nodes that later rewrites make have none. */
    spmx_ordering ordering;

    bool constant;      /* depends on constants alone */
    bool placed;        /* may write its result straight into that of its one user */
    bool adds_in_place; /* only adds to operand 0, and does so in place if that is the var which it updates */
    spmx_node *replacement; /* set by a rewrite; takes this node's place everywhere */
    int uses;               /* as an operand or a root */
    int index;              /* in spmx_nodes.order */
    int visit, next_operand;
};

/* The nodes that a program's outputs and updates need. Starts as all zeros, but for the pool. */
typedef struct spmx_nodes {
    spmx_pool *pool;
    int count, root_count, visit;
    int first_root;    /* `order` visits the roots from this one on, and wraps around */
    spmx_node **order; /* operands first */
    spmx_node **roots;
    int update_count;
    int *updated; /* for each root that is an update: the statement that declares its var */
    int loss_count;
    int *
        loss_lines; /* for each root that is a loss to watch, after the updates: the line of its `minimize` */
    int gradient_count; /* the roots after the losses, which only spmx_instance_backward computes */
    int64_t more_steps; /* that are expected after the first */
} spmx_nodes;

spmx_status spmx_nodes_add_root(spmx_nodes *nodes, spmx_node *root);
/* Adds the root that is the next value of the declared node `var`. */
spmx_status spmx_nodes_add_update(spmx_nodes *nodes, const spmx_node *var, spmx_node *value);

/* What follows "FILE:" in a message: "3", or "3: in f, called on line 9 in g, called on line 12". */
spmx_label spmx_place_text(int line, const spmx_call_site *site);

/* After a rewrite: substitutes each node's `replacement`, drops the nodes that no root needs, and works out
 * `order`, `index` and `uses` again. A new node takes the `site` of the node of its line that it replaces or
 * serves. */
spmx_status spmx_nodes_settle(spmx_nodes *nodes);

/* Puts the replacements of the operands in place. */
void spmx_node_refresh(spmx_node *node);

/* An attribute of the node's signature. */
const spmx_literal *spmx_node_attribute(const spmx_node *node, const char *name);
/* The attribute `name`, an `int`, as an axis of a tensor of `rank`, counted from the end if negative. */
spmx_status spmx_node_axis(const spmx_node *node, const char *name, int rank, int *axis);
bool spmx_node_is(const spmx_node *node, const char *op);
/* What messages call the node. */
const char *spmx_node_name(const spmx_node *node);
bool spmx_node_is_stateful(const spmx_node *node);
/* Whether its value may change from step to step even if its operands do not. */
bool spmx_node_varies(const spmx_node *node);
bool spmx_node_has_sparse_operand(const spmx_node *node);
/* These two look at the op and its attributes, or at the number, and not at the operands. The hash is the
 * same in every process. */
uint64_t spmx_node_hash(const spmx_node *node);
bool spmx_node_alike(const spmx_node *a, const spmx_node *b);

#endif
