/* A separate count of the memory that one piece of work holds, such as a rank that is only simulated. */
#ifndef SPMX_CORE_MEMORY_COUNTER_H
#define SPMX_CORE_MEMORY_COUNTER_H

#include <stdint.h>

typedef struct spmx_memory_counter {
    int64_t held, peak;
} spmx_memory_counter;

/* Enters what this thread allocates and frees from now on in `counter`, which may be NULL, and returns the
 * one that it replaces. Meanwhile spmx_memory_in_use gives the counter's count. */
spmx_memory_counter *spmx_memory_counter_switch(spmx_memory_counter *counter);

#endif
