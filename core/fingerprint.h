/* FarmHash, whose library is C++ only. */
#ifndef SPMX_CORE_FINGERPRINT_H
#define SPMX_CORE_FINGERPRINT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

uint64_t spmx_fingerprint64(const char *bytes, size_t size);

#ifdef __cplusplus
}
#endif
#endif
