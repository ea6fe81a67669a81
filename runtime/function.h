/* A compiled function, and the passes that plan it. */
#ifndef SPMX_RUNTIME_FUNCTION_H
#define SPMX_RUNTIME_FUNCTION_H

#include "graph/program.h"
#include "io/stream/stream.h"
#include "plan/plan.h"
#include "runtime/context.h"
#include "runtime/titles.h"

enum { SPMX_PORT_KINDS = SPMX_RESULT + 1 };

/* What is bound to one statement of the program. */
typedef struct spmx_slot {
    const char *source;
    const char *layout;  /* the binding's or else a declaration's, or NULL */
    spmx_tensor *tensor; /* a const's value, or an input's first argument */
    spmx_variable *variable;
    int port;   /* among the arguments or the variables */
    int result; /* its port among the results, if it is an output */
    bool is_batched;
    spmx_ordering ordering;  /* of a const or a var between runs */
    _Atomic unsigned warned; /* the kinds of warnings that its source has given */
} spmx_slot;

/* Nothing here but the stream and `warned` changes once it is compiled, so instances on different threads can
 * share it. */
struct spmx_function {
    spmx_context *context;
    spmx_graph *graph;
    spmx_pool pool;
    spmx_compile_options options; /* without the bindings and dimensions */
    spmx_slot *slots;             /* by statement */
    int64_t *sizes;               /* by dimension, as compiled */
    int64_t *stated_sizes;        /* by dimension: the caller's, the number of its `dim`, or -1 */
    int port_counts[SPMX_PORT_KINDS];
    int *port_statements[SPMX_PORT_KINDS];
    spmx_port *ports[SPMX_PORT_KINDS];
    spmx_variable **variables; /* by port */
    spmx_index variable_names; /* of the vars that the caller bound, by the variable's address */
    spmx_plan plan;
    int batch_dimension, batched_count, *batched; /* the last lists the statements that are read in batches */
    spmx_stream *stream;                          /* of those, or NULL */
    int *differentiated;                          /* the statement of each of the option `gradients` */
    int order_count, reordering_count;
    spmx_order **orders;
    struct spmx_reordering *reorderings;
    int densified_count;
    const char **densified;
    double load_seconds, compile_seconds;
    bool sketch; /* see spmx_sketch */
};

/* Collective: makes a sketch, a function that is explained but never run. It has the plan that spmx_compile
 * would make. Its dense sources are not loaded, nor its variables made, unless spmx_load_late asks for them.
 */
spmx_status spmx_sketch(spmx_context *context, const spmx_graph *graph, const spmx_compile_options *options,
                        spmx_function **function);

/* The declared type of a statement, given the sizes of the dimensions. */
spmx_type spmx_declared_type(const spmx_statement *statement, const int64_t *sizes);
/* Puts "FILE:LINE: NAME: " before the message of a failure. */
spmx_status spmx_fail_at_statement(spmx_status status, const spmx_function *function, int statement);

/* The two halves of setting up the ports: before planning, and after. */
spmx_status spmx_function_number_ports(spmx_function *function);
spmx_status spmx_function_describe_ports(spmx_function *function);

/* Types the program, and expands its gradients. The roots are the outputs, the updates, the losses, the
 * gradients that the options ask for, and then the calls of stateful ops. */
spmx_status spmx_type_program(const spmx_function *function, const int64_t *sizes, spmx_nodes *nodes);

/* Collective: rewrites and expands the typed program into `plan`, which starts as all zeros. `given` has, by
 * statement, the tensor whose layout an input or var has; where it is NULL the plan chooses. */
spmx_status spmx_plan_function(const spmx_function *function, spmx_mesh *mesh, const int64_t *sizes,
                               const spmx_tensor *const *given, spmx_plan *plan);
/* Collective: the same for the first values of `count` vars, in the layouts that the function's plan has for
 * those. They are the results, and are all made by the time this returns. */
spmx_status spmx_plan_first_values(const spmx_function *function, const int *statements, int count,
                                   spmx_plan *plan);

#endif
