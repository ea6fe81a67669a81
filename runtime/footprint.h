/* The memory that a run of a sketched function would hold. */
#ifndef SPMX_RUNTIME_FOOTPRINT_H
#define SPMX_RUNTIME_FOOTPRINT_H

#include "core/memory_counter.h"
#include "runtime/function.h"

/* The bytes of one rank. The peak is the sum of the others, or what loading and planning take if more. */
typedef struct spmx_footprint {
    int64_t sources, constants, buffers, peak;
} spmx_footprint;

/* Counts what lasts from run to run. It must come before any step is rehearsed. */
void spmx_footprint_begin(const spmx_function *function, const spmx_memory_counter *counter,
                          spmx_footprint *mine);
/* Collective: adds the buffers that grow, whose bytes by value are `grown` where known, and gives rank 0 the
 * footprints of all ranks. */
spmx_status spmx_footprint_finish(spmx_function *function, const int64_t *grown, spmx_footprint *mine,
                                  spmx_footprint **ranks);

#endif
