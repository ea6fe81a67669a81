/* A separate count of the memory that one piece of work holds, such as a rank that is only imitated. */
#ifndef SPMX_CORE_MEMORY_COUNTER_H
#define SPMX_CORE_MEMORY_COUNTER_H

#include <stdint.h>

typedef struct spmx_ledger {
    int64_t held, peak;
} spmx_ledger;

/* Enters what this thread allocates and frees from now on in `ledger`, which may be NULL, and returns the one
 * that it replaces. Meanwhile spmx_memory_in_use gives the ledger's count. */
spmx_ledger *spmx_ledger_switch(spmx_ledger *ledger);

#endif
