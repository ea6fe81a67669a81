/* A rank's threads. */
#ifndef SPMX_CORE_PARALLEL_H
#define SPMX_CORE_PARALLEL_H

#include <stdint.h>

/* `thread` is below the number of threads asked for; thread 0 is the caller, the only one that may call MPI.
 */
typedef void spmx_task(void *context, int64_t task, int thread);

/* Runs tasks 0 to count - 1 in any order. Cut the work without regard to `threads`, so that the result has
 * the same bits on any number of them. */
void spmx_parallel(int threads, int64_t count, spmx_task *run, void *context);

/* How many processors' worth of time the cgroups around this process allow; infinite if they set no quota. */
double spmx_processor_quota(void);

#endif
