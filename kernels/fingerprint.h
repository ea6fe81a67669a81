/* FarmHash, whose library is optional, and C++ only. */
#ifndef SPMX_KERNELS_FINGERPRINT_H
#define SPMX_KERNELS_FINGERPRINT_H

#include "spmx/types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t spmx_hasher(const char *bytes, size_t size);

/* NULL in a build without FarmHash. */
extern spmx_hasher *const spmx_fingerprint64;

static inline spmx_status spmx_require_farmhash(void) {
    if (spmx_fingerprint64)
        return SPMX_OK;
    return spmx_fail(SPMX_UNSUPPORTED, "this spmx was built without the FarmHash library; use the hash xxh3, "
                                       "or install FarmHash and build spmx again");
}

#ifdef __cplusplus
}
#endif
#endif
