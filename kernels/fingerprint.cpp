#include "kernels/fingerprint.h"

#ifdef HAVE_FARMHASH
#include <farmhash.h>

spmx_hasher *const spmx_fingerprint64 = util::Fingerprint64;
#else
spmx_hasher *const spmx_fingerprint64 = nullptr;
#endif
