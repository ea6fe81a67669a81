/* Fibers: coroutines that take turns on one thread, and on which the simulated ranks run. Each has its own
 * error message and memory counter. */
#ifndef SPMX_MESH_FIBERS_H
#define SPMX_MESH_FIBERS_H

#include "core/status.h"

typedef struct spmx_fibers spmx_fibers;
typedef spmx_status spmx_fiber_body(void *context, spmx_fibers *fibers, int index);

/* Runs `count` bodies to their end, and gives the status and message of the first. If all that are left are
 * waiting, that is a deadlock: this fails, and their memory is not freed. */
spmx_status spmx_fibers_run(int count, spmx_fiber_body *body, void *context);
/* Lets the others run until one of them has brought `*pending` to 0. */
void spmx_fibers_wait(spmx_fibers *fibers, const int *pending);
/* Gives each of the others one turn. */
void spmx_fibers_yield(spmx_fibers *fibers);

#endif
