/* The engine's two plans, for the lookup and for training. Each covers all tables, so they share its rounds
 * of exchange, and runs on the executor that programs run on. What differs from batch to batch is external to
 * it. */
#ifndef SPMX_EMBEDDING_PASS_H
#define SPMX_EMBEDDING_PASS_H

#include "embedding/table.h"
#include "runtime/frame.h"

/* The external values that a plan may have for each table. The parts of the table come first. */
typedef enum spmx_table_port {
    SPMX_PORT_LEAVES = SPMX_PART_COUNT,
    SPMX_PORT_ROOTS,
    SPMX_PORT_BAGS, /* a row for each: the activations or their gradients */
    /* The lookup's. */
    SPMX_PORT_LOCAL_BAGS, /* the same memory, before the ghost rows are added */
    SPMX_PORT_WEIGHTS,
    SPMX_PORT_PUSHED_WEIGHTS,
    SPMX_PORT_DIVISORS,
    /* Those of training. */
    SPMX_PORT_REVERSE,
    SPMX_PORT_GHOST_WEIGHTS,
    SPMX_PORT_LOCAL_WEIGHTS,
    SPMX_PORT_ARRIVED_WEIGHTS,
    SPMX_PORT_RATE,
    SPMX_TABLE_PORTS
} spmx_table_port;

/* Starts as all zeros, and does not move. */
typedef struct spmx_pass {
    spmx_op op; /* Its name is what messages call the pass. */
    spmx_node node;
    spmx_plan plan;
    spmx_frame frame;
    spmx_buffer arena;
    spmx_scratch scratch;
    spmx_value *(*ports)[SPMX_TABLE_PORTS]; /* by table */
} spmx_pass;

/* Both are collective. Training has a commit for each table, in their order. */
spmx_status spmx_plan_lookup(spmx_pass *pass, const spmx_context *context, const spmx_table *tables,
                             int count);
spmx_status spmx_plan_training(spmx_pass *pass, const spmx_context *context, const spmx_table *tables,
                               int count);
void spmx_pass_release(spmx_pass *pass);

/* Points a port at an object, or at an array. `count` is wanted of the bags and of the parts. */
void spmx_pass_point(spmx_pass *pass, int table, int port, const void *values, int64_t count);
/* The same for all parts that the table has now. */
void spmx_pass_point_parts(spmx_pass *pass, int index, const spmx_table *table);

#endif
