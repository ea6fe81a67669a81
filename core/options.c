#include "core/options.h"

#include <string.h>

spmx_status spmx_read_options(void *options, size_t size, const void *given) {
    if (!given)
        return SPMX_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > 4096)
        return spmx_fail(SPMX_INVALID, "set struct_size to the size of the options struct; it is %zu",
                         given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return spmx_fail(SPMX_UNSUPPORTED, "the options set a member that spmx %s does not know",
                             PACKAGE_VERSION);
    memcpy(options, given, size < given_size ? size : given_size);
    return SPMX_OK;
}
