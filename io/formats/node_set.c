#include "io/formats/node_set.h"

#include "mesh/merge_bits.h"

enum { BITS = 64 };

static spmx_status list_share(const spmx_mesh *mesh, const uint64_t *words, const int64_t *before,
                              int64_t size, spmx_list *share) {
    int64_t first = spmx_share(before[size], mesh->rank, mesh->size);
    int64_t end = spmx_share(before[size], mesh->rank + 1, mesh->size);
    SPMX_TRY(spmx_list_reserve(share, end - first));
    for (int64_t w = 0; w < size && before[w] < end; w++) {
        int64_t place = before[w];
        for (uint64_t bits = before[w + 1] > first ? words[w] : 0; bits && place < end; bits &= bits - 1)
            if (place++ >= first)
                ((int64_t *)share->entries.values)[share->entries.count++] = w * BITS + __builtin_ctzll(bits);
    }
    return SPMX_OK;
}

spmx_status spmx_node_set_number(spmx_mesh *mesh, int64_t *labels, int64_t count, int64_t highest,
                                 int64_t *total, spmx_list *share) {
    int64_t size = highest / BITS + 1, *before = NULL; /* the bits that are set in earlier words */
    uint64_t *words = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(SPMX_NEW(words, size));
    SPMX_TRY_DONE(SPMX_NEW(before, size + 1));
    for (int64_t i = 0; i < count; i++)
        words[(uint64_t)labels[i] / BITS] |= UINT64_C(1) << (uint64_t)labels[i] % BITS;
    SPMX_TRY_DONE(spmx_merge_bits(mesh, words, size));
    for (int64_t w = 0; w < size; w++)
        before[w + 1] = before[w] + __builtin_popcountll(words[w]);
    *total = before[size];
    for (int64_t i = 0; i < count; i++) {
        uint64_t w = (uint64_t)labels[i] / BITS, below = (UINT64_C(1) << (uint64_t)labels[i] % BITS) - 1;
        labels[i] = before[w] + __builtin_popcountll(words[w] & below);
    }
    status = share ? list_share(mesh, words, before, size, share) : SPMX_OK;
done:
    spmx_free(words);
    spmx_free(before);
    return status;
}
