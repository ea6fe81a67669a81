/* Strings hashed to ids. */
#ifndef SPMX_KERNELS_HASH_BUCKET_H
#define SPMX_KERNELS_HASH_BUCKET_H

#include "kernels/fingerprint.h"
#include "spmx/types.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* For a string that is not empty. `reciprocal` is UINT64_MAX / buckets, which gives a quotient that is at
 * most 1 short. */
static inline uint64_t spmx_hash_to_bucket(spmx_string s, bool farmhash, uint64_t buckets,
                                           uint64_t reciprocal) {
    size_t size = (size_t)s.size;
    uint64_t hash = farmhash ? spmx_fingerprint64(s.bytes, size) : XXH3_64bits(s.bytes, size);
    uint64_t rest = hash - (uint64_t)((__uint128_t)hash * reciprocal >> 64) * buckets;
    return rest < buckets ? rest : rest - buckets;
}

#endif
