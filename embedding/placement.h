/* The planner. It communicates nothing, and gives every rank the same answer. */
#ifndef SPMX_EMBEDDING_PLACEMENT_H
#define SPMX_EMBEDDING_PLACEMENT_H

#include "embedding/table.h"

/* Sets the shards, bounds and shardings of configured tables. `budgets` has each rank's bytes. */
spmx_status spmx_place_tables(spmx_table *tables, int count, const int64_t *budgets, int ranks);

#endif
