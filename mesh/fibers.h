/* Many flows of control that take turns on one thread. Each has an error message and a memory counter of its
 * own. */
#ifndef SPMX_MESH_FIBERS_H
#define SPMX_MESH_FIBERS_H

#include "core/status.h"

typedef struct spmx_fibers spmx_fibers;
typedef spmx_status spmx_fiber_body(void *context, spmx_fibers *fibers, int index);

/* Runs `count` bodies to their end, and gives the status and message of the first. Fails, losing what they
 * hold, if all that are left wait. */
spmx_status spmx_fibers_run(int count, spmx_fiber_body *body, void *context);
/* Lets the others run until one of them has brought `*pending` to 0. */
void spmx_fibers_wait(spmx_fibers *fibers, const int *pending);
/* Gives each of the others one turn. */
void spmx_fibers_yield(spmx_fibers *fibers);

#endif
