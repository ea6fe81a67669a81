/* Counts the nodes that appear in an edge list, in 128 KiB however large it is. The count is exact up to 2^20
 * nodes. Past that, it is taken over evenly spaced groups of 64 nodes. */
#ifndef SPMX_IO_FORMATS_CENSUS_H
#define SPMX_IO_FORMATS_CENSUS_H

#include "core/memory.h"
#include "mesh/mesh.h"

typedef struct spmx_census {
    uint64_t *groups; /* a bit for each node of every 2^level-th group */
    int level;
} spmx_census;

spmx_status spmx_census_start(spmx_census *census, spmx_pool *pool);
void spmx_census_add(spmx_census *census, const int64_t *nodes, int64_t count);
/* Collective: how many of the nodes below `size` were watched, and how many of those no rank has added. */
spmx_status spmx_census_finish(spmx_census *census, spmx_mesh *mesh, int64_t size, int64_t *watched,
                               int64_t *absent);

#endif
