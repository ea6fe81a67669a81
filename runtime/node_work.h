/* The work of a plan, grouped by the node of the program that it serves. */
#ifndef SPMX_RUNTIME_NODE_WORK_H
#define SPMX_RUNTIME_NODE_WORK_H

#include "plan/plan.h"

typedef struct spmx_step_list {
    const spmx_step **items;
    int count;
} spmx_step_list;

typedef struct spmx_node_work {
    const spmx_choice *choice; /* NULL unless the node is an op */
    spmx_step_list steps;      /* as they were emitted */
    spmx_step_list exchanges;  /* of a run, in its order */
} spmx_node_work;

/* `*work` is by the index of a node, in the plan's pool. */
spmx_status spmx_group_by_node(spmx_plan *plan, spmx_node_work **work);

#endif
