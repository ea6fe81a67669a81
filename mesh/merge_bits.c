/* A transport has no reduction by or. So the bits are summed, each in a counter of `width` bits, which holds
 * the number of ranks. Sum `s` of half a word has the counters of its bits s, s + width, s + 2 * width and so
 * on. */
#include "mesh/merge_bits.h"

#include "core/memory.h"
#include "core/type.h"

enum { HALF = 32, CHUNK = 1 << 14 };

static spmx_status merge_chunk(spmx_mesh *mesh, uint64_t *words, int64_t count, int width, int64_t *sums) {
    uint64_t ones = 0;
    int64_t *sum = sums;
    for (int bit = 0; bit < HALF; bit += width)
        ones |= UINT64_C(1) << bit;
    for (int64_t half = 0; half < 2 * count; half++)
        for (int s = 0; s < width; s++)
            *sum++ = (int64_t)((uint32_t)(words[half / 2] >> half % 2 * HALF) >> s & ones);
    SPMX_TRY(spmx_reduce(mesh, sums, (int)(sum - sums), SPMX_REDUCE_SUM));
    for (int64_t half = 0; half < 2 * count; half++)
        for (int s = 0; s < width; s++, sums++)
            for (int bit = 0; bit < width; bit++)
                words[half / 2] |= ((uint64_t)*sums >> bit & ones) << s << half % 2 * HALF;
    return SPMX_OK;
}

spmx_status spmx_merge_bits(spmx_mesh *mesh, uint64_t *words, int64_t count) {
    int width = HALF - __builtin_clz((unsigned)mesh->size);
    int64_t *sums = NULL;
    if (mesh->size == 1)
        return spmx_agree(mesh, SPMX_OK);
    spmx_status status = spmx_allocate(&sums, 2 * spmx_min(count, CHUNK) * width, sizeof *sums);
    for (int64_t first = 0; status == SPMX_OK && first < count; first += CHUNK)
        status = merge_chunk(mesh, words + first, spmx_min(count - first, CHUNK), width, sums);
    spmx_free(sums);
    return status;
}
