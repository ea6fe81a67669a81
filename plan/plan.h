/* A plan: values, and the steps that make them. Every rank builds the same values and steps in the same
 * order; only their sizes and parameters differ.
 *
 * A step whose inputs are all constant is constant too: it runs once, while the plan is made. So an expander
 * that emits its work on a pattern as one step, and its work on values as another, serves `const` and `input`
 * alike. */
#ifndef SPMX_PLAN_PLAN_H
#define SPMX_PLAN_PLAN_H

#include "core/block.h"
#include "core/index.h"
#include "graph/node.h"
#include "kernels/kernels.h"
#include "mesh/exchange.h"
#include "mesh/tensor.h"
#include "plan/decoy.h"

typedef struct spmx_step spmx_step;

typedef enum spmx_origin {
    SPMX_MADE,        /* by a step, or by an expander while planning */
    SPMX_OF_ARGUMENT, /* `port` says which */
    SPMX_OF_VARIABLE,
    SPMX_OUTLINE,
    SPMX_EXTERNAL /* whoever runs the plan points its block at memory, which a step may then write */
} spmx_origin;

struct spmx_value {
    spmx_type type;
    spmx_layout layout;
    double entries;      /* of the whole tensor: an estimate if it is sparse, but the same on every rank */
    spmx_value *pattern; /* sparse: the value that first had this pattern, maybe this one, maybe constant */
    bool constant;
    bool open; /* an input or var that will take the first layout asked of it; `layout` is the default */

    /* The rest is for plan/ and the executor. */
    int id, port;
    spmx_origin origin;
    spmx_step *maker;
    bool local;       /* an object or a buffer: no part of a global tensor */
    bool grows;       /* its size depends on the data, so it is not in the arena */
    spmx_block block; /* this rank's outline, and the data of a constant that is `ready` */
    bool ready, donated;
    bool kept;          /* made in every run, even if nothing reads it */
    bool saved;         /* the backward pass reads it, and does not make it */
    bool updated;       /* a variable that has an update statement */
    bool sees_variable; /* it is a variable, or may point into one */
    uint64_t key;       /* equal for constants that hold the same */
    int readers;
    int run_reads;  /* how often a run reads it or gives it as a result; 0 if no run needs it */
    bool pending;   /* a constant that spmx_evaluate is about to make */
    int references; /* to a constant; its memory is freed when they reach 0 */
    spmx_value *original, *next_conversion; /* the same tensor under other layouts */
    spmx_value *home;                       /* see spmx_place */
    int64_t home_column;
    const struct spmx_row_source *row_source; /* of rows that spmx_emit_gather gave, or that are like them */
    const struct spmx_gathering *gatherings;  /* those that have this tensor as their ids, the latest first */
    int64_t arena_offset;                     /* -1 if it is not in the arena */
    spmx_value *storage_of; /* the first of the growing values that share its storage, or NULL */
};

enum spmx_step_flags {
    /* The output starts as a copy of input 0, both dense; the copy costs nothing if that is its last use. */
    SPMX_UPDATES = 1,
    /* The output may share its memory with a dense input that has as many elements of the same size. */
    SPMX_IN_PLACE = 2,
    /* The output may point into the inputs. That is taken for granted of strings, and of a shared pattern. */
    SPMX_BORROWS = 4,
    /* The output has no memory: the step only points it into input 0, and cannot fail. */
    SPMX_VIEWS = 8,
    /* The step writes rows `out_stride` apart. */
    SPMX_STRIDES = 16,
    /* The parameters are the same on every rank and have no padding, so that equal steps can be one. */
    SPMX_SHARED = 32,
    /* The step runs the element-wise ops that follow it: see expanders/dense/fused_map.h. */
    SPMX_TAKES_EPILOGUE = 64,
    /* The step is not constant, whatever its inputs are. */
    SPMX_STATEFUL = 128,
    /* The step reads `step_number`, so it is not constant either, but it has no effect beyond its output. */
    SPMX_VARIES = 256
};

/* A dense output has its memory before `run`, and a sparse one with a shared pattern has the pattern and room
 * for its values. Other outputs reserve their own (core/block.h), in storage that other values use before and
 * after them. So an object may hold what an equal step left in it, and its step sets all of it again. Only
 * the objects of stateful steps and of plugins are their own from run to run. */
typedef struct spmx_step_kind {
    const char *name;
    spmx_status (*run)(spmx_call *call);
    unsigned flags;
} spmx_step_kind;

struct spmx_step {
    const spmx_step_kind *kind;
    const void *params;
    size_t params_size;
    int input_count;
    spmx_value **inputs;
    spmx_value *output;
    int need_count;          /* the inputs, and after them the pattern that the output shares, if it does */
    const spmx_node *node;   /* whose expansion emitted it */
    const spmx_node *source; /* the node of the program that this serves */
    int level;               /* the rounds of exchange that must come before it; -1 if nothing needs it */
    bool backward;           /* only the gradients among the results need it */
};

/* See plan/workspace.h. Starts as all zeros. */
typedef struct spmx_workspace {
    struct spmx_temporary *temporaries;
    spmx_buffer writes;
    int write_count, write_capacity;
    spmx_decoy decoy;
} spmx_workspace;

struct spmx_call {
    const void *params;
    int input_count;
    const spmx_block *const *in;
    spmx_block *out;
    int64_t out_stride; /* elements from one row of the output to the next, under SPMX_STRIDES */
    const spmx_step *step;
    const spmx_kernels *kernels;
    spmx_mesh *mesh;       /* to look at: steps do not communicate */
    spmx_scratch *scratch; /* emptied for each step */
    spmx_workspace *workspace;
    int threads;
    int64_t step_number;                   /* of the run that this is part of */
    double flops;                          /* for the step to set */
    spmx_round *round;                     /* under way meanwhile, or NULL */
    struct spmx_tensor *const *cotangents; /* in a backward pass: by output, or NULL for zeros */
};

/* A change to a variable, made only once the whole step has succeeded: `step` has the variable as its output,
 * and cannot fail. Those of its inputs that are variables are slots, which it changes too. */
typedef struct spmx_commit {
    int port;
    spmx_step *step;
    bool swaps; /* it assigns a value that has memory of its own, which can change places with the variable's
                 */
} spmx_commit;

/* A plugin's kernel that may write a variable: see plan/workspace.h. */
typedef struct spmx_writer {
    const spmx_step *step;
    const spmx_value *seen; /* its input: the variable, maybe in another layout */
} spmx_writer;

/* Why an op was expanded as it was. */
typedef struct spmx_choice {
    const spmx_node *node;
    spmx_value **operands, *result;
    const char *expander;
    const char *reason;
    double densified_bytes; /* negative unless the op fell back to its dense form */
} spmx_choice;

/* Exchanges that travel together, around the local steps that need none of them. Positions are into `order`.
 */
typedef struct spmx_stage {
    int first, end; /* the exchanges, which start at `first` */
    int finish;     /* the first step that must wait for them */
    int inboxes;    /* how many of the exchanges are sparse all-to-alls */
    bool fixed;     /* their sizes are known in advance, so the round needs no agreement */
} spmx_stage;

/* Hashes of the plan so far, which must be equal on all ranks. */
typedef struct spmx_digest {
    uint64_t structure; /* steps, types and layouts; a difference is an error */
    uint64_t details;   /* SPMX_SHARED parameters and estimates of entries; test builds assert these equal */
    int step_count;     /* the steps that have been hashed */
} spmx_digest;

typedef struct spmx_plan {
    spmx_pool pool;
    spmx_mesh *mesh;
    const spmx_kernels *kernels;
    const char *file; /* NULL if the plan is not that of a program */
    int threads;
    int exchange;  /* an spmx_exchange_strategy */
    uint64_t seed; /* of the random ops */
    bool no_densify;
    bool once;   /* it is made and never run, so what varies from step to step is constant, as in step 0 */
    bool sketch; /* it will not run, so large constants are made only if planning looks at them */
    spmx_order *const *orders;     /* that its nodes name by number */
    const struct spmx_plan *donor; /* a plan of the same function, whose constants need not be made again */

    int value_count, step_count, result_count, commit_count, writer_count, choice_count;
    spmx_value **values;
    spmx_step **steps;
    spmx_value **declared;    /* by statement; NULL for an assignment */
    spmx_value **results;     /* of a program: its outputs, the losses that it minimizes, and its gradients */
    spmx_ordering *orderings; /* by result, of a program */
    spmx_commit *commits;
    spmx_writer *writers;
    spmx_workspace workspace; /* of the constants */
    spmx_choice *choices;
    spmx_nodes nodes;         /* as rewritten */
    spmx_value **node_values; /* by node */
    spmx_digest digest;

    /* What the builder looks up: steps that are SPMX_SHARED, outlines, and the bounds of layouts. */
    spmx_index shared_steps, outlines, bounds;

    /* Set by spmx_plan_finish. */
    spmx_index constants; /* those that are ready, by key */
    int order_count, stage_count;
    spmx_step **order; /* the steps of one run */
    spmx_stage *stages;
    int forward_steps, forward_stages; /* those that come before the backward pass; all if there is none */
    int64_t arena_bytes;
    int64_t swapped_bytes; /* for the commits that swap; offsets from `arena_bytes` on lie in those */
} spmx_plan;

/* Collective: checks that all ranks have built the same plan, makes the constants that the results and
 * commits need, orders the other steps and lays out the arena. */
spmx_status spmx_plan_finish(spmx_plan *plan);
/* Collective: runs a step whose inputs are ready as if it were constant. */
spmx_status spmx_plan_make(spmx_plan *plan, const spmx_step *step);
/* Makes a tensor of result `index`, which is a constant. It takes the result's memory if no other result can
 * need it. */
spmx_status spmx_take_result(spmx_plan *plan, int index, spmx_tensor **tensor);
void spmx_plan_release(spmx_plan *plan);

#endif
