/* Memory that stands in for the arrays of a sparse block that has not been reserved. A plugin's kernel that
 * writes to them all the same then harms nothing, and is found out. */
#ifndef SPMX_PLAN_DECOY_H
#define SPMX_PLAN_DECOY_H

#include "core/status.h"

/* Starts as all zeros. Its pages take no memory until they are written to. */
typedef struct spmx_decoy {
    char *memory;
    size_t bytes;
} spmx_decoy;

/* Makes `block` empty, with arrays that can absorb `entries` entries. A write past those stops at a guard
 * page. */
spmx_status spmx_decoy_set(spmx_decoy *decoy, spmx_block *block, int64_t entries);
/* Whether the start of any of the arrays has been written to since then. */
bool spmx_decoy_was_written(const spmx_decoy *decoy);
void spmx_decoy_release(spmx_decoy *decoy);

#endif
