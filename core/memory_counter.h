/* A separate count of the memory that one piece of work holds, such as a rank that is only simulated. */
#ifndef SPMX_CORE_MEMORY_COUNTER_H
#define SPMX_CORE_MEMORY_COUNTER_H

#include <stdint.h>

typedef struct spmx_memory_counter {
    int64_t held, peak;
    int64_t
        limit; /* if not 0, it takes the place of spmx_memory_limit for allocations that are counted here */
} spmx_memory_counter;

/* From now on, counts what this thread allocates and frees in `counter`, which may be NULL. Returns the
 * previous counter. While one is set, spmx_memory_in_use gives its count. */
spmx_memory_counter *spmx_memory_counter_switch(spmx_memory_counter *counter);

#endif
