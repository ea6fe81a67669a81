#include "io/formats/census.h"

#include "core/type.h"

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

/* The ranks' bits are merged by a sum, in which each has a counter that is wide enough for all ranks. Sum `s`
 * of a group counts its nodes s, s + width, s + 2 * width and so on. */
spmx_status spmx_census_finish(spmx_census *census, spmx_mesh *mesh, int64_t size, int64_t *watched,
                               int64_t *absent) {
    enum { HALF = GROUP_SIZE / 2 }; /* a word holds half a group's counters, so no sum overflows */
    reach(census, size - 1);
    int width = 32 - __builtin_clz((unsigned)mesh->size);
    int64_t groups = ((size - 1) >> GROUP_BITS >> census->level) + 1, count = 2 * groups * width,
            *sums = NULL;
    uint64_t ones = 0, full = (UINT64_C(1) << width) - 1;
    for (int bit = 0; bit < HALF; bit += width)
        ones |= UINT64_C(1) << bit;
    SPMX_TRY(SPMX_NEW(sums, count));
    for (int64_t i = 0; i < count; i++) {
        uint32_t half = (uint32_t)(census->groups[i / width / 2] >> (i / width % 2 * HALF));
        sums[i] = (int64_t)(half >> i % width & ones);
    }
    spmx_status status = spmx_reduce(mesh, sums, (int)count, SPMX_REDUCE_SUM);
    int64_t last = (groups - 1) << census->level << GROUP_BITS;
    *absent = *watched = (groups - 1) * GROUP_SIZE + spmx_min(size - last, GROUP_SIZE);
    for (int64_t i = 0; i < count; i++)
        for (int bit = 0; bit < HALF; bit += width)
            *absent -= ((uint64_t)sums[i] >> bit & full) != 0;
    spmx_free(sums);
    return status;
}
