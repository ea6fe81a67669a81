/* The memory that a run of a sketched function would hold. */
#ifndef SPMX_RUNTIME_FOOTPRINT_H
#define SPMX_RUNTIME_FOOTPRINT_H

#include "runtime/rehearsal.h"

/* The bytes of one rank. The peak is the sum of the others, or what loading and planning take if more. */
typedef struct spmx_footprint {
    int64_t sources, constants, buffers, peak;
    bool floor; /* some sizes depend on data that was not at hand, and count as 0; the same on all ranks */
} spmx_footprint;

/* Counts what lasts from run to run. It must come before the rehearsal. */
void spmx_footprint_begin(const spmx_function *function, const spmx_memory_counter *counter,
                          spmx_footprint *mine);
/* Collective: adds what depends on the data, and gives rank 0 the footprints of all ranks. */
spmx_status spmx_footprint_finish(spmx_function *function, const spmx_rehearsal *rehearsal,
                                  spmx_footprint *mine, spmx_footprint **ranks);

#endif
