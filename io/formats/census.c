#include "io/formats/census.h"

#include "core/type.h"
#include "mesh/merge_bits.h"

enum { GROUPS = 1 << 14, GROUP_BITS = 6, GROUP_SIZE = 1 << GROUP_BITS };

spmx_status spmx_census_start(spmx_census *census, spmx_pool *pool) {
    census->level = 0;
    return SPMX_POOL_NEW(pool, census->groups, GROUPS);
}

/* Drops every other group until those that are left reach as far as `node`. */
static inline void reach(spmx_census *census, int64_t node) {
    for (; node >> GROUP_BITS >> census->level >= GROUPS; census->level++)
        for (int64_t g = 0; g < GROUPS; g++)
            census->groups[g] = g < GROUPS / 2 ? census->groups[2 * g] : 0;
}

void spmx_census_add(spmx_census *census, const int64_t *nodes, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        reach(census, nodes[i]);
        int64_t group = nodes[i] >> GROUP_BITS, place = group >> census->level;
        census->groups[place] |= (uint64_t)(place << census->level == group) << (nodes[i] % GROUP_SIZE);
    }
}

spmx_status spmx_census_finish(spmx_census *census, spmx_mesh *mesh, int64_t size, int64_t *watched,
                               int64_t *absent) {
    reach(census, size - 1);
    int64_t last = (size - 1) >> GROUP_BITS >> census->level;
    SPMX_TRY(spmx_merge_bits(mesh, census->groups, last + 1));
    *absent = *watched =
        last * GROUP_SIZE + spmx_min(size - (last << census->level << GROUP_BITS), GROUP_SIZE);
    for (int64_t g = 0; g <= last; g++)
        *absent -= __builtin_popcountll(census->groups[g]);
    return SPMX_OK;
}
