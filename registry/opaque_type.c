/* Opaque types. An spmx_type of one has rank 0, and a digest of its name where the first size would be. */
#include "registry/registry.h"

#include <string.h>
#include <xxhash.h>

static spmx_type type_named(const char *name) {
    return (spmx_type){.dtype = SPMX_OPAQUE, .shape = {(int64_t)XXH3_64bits(name, strlen(name))}};
}

const spmx_opaque *spmx_find_opaque(const spmx_type *type) {
    for (const spmx_opaque *o = NULL; type->dtype == SPMX_OPAQUE && (o = spmx_next_opaque(o));) {
        spmx_type its = type_named(o->name);
        if (spmx_same_type(&its, type))
            return o;
    }
    return NULL;
}

spmx_status spmx_opaque_type(const char *name, spmx_type *type) {
    SPMX_REQUIRE(name);
    SPMX_REQUIRE(type);
    *type = type_named(name);
    return spmx_find_opaque(type) ? SPMX_OK : spmx_fail(SPMX_NOT_FOUND, "there is no opaque type %s", name);
}

const char *spmx_opaque_name(const spmx_type *type) {
    const spmx_opaque *opaque = type ? spmx_find_opaque(type) : NULL;
    return opaque ? opaque->name : NULL;
}

spmx_status spmx_check_result_type(const spmx_type *type) {
    if (type->dtype != SPMX_OPAQUE)
        return spmx_type_check(type);
    return spmx_find_opaque(type) ? SPMX_OK
                                  : spmx_fail(SPMX_INVALID, "an opaque type must come from spmx_opaque_type");
}

spmx_status spmx_reserve_opaque(spmx_block *block, const spmx_type *type) {
    const spmx_opaque *opaque = spmx_find_opaque(type);
    return spmx_block_reserve_object(block, &(void *){NULL}, opaque->size, opaque->release);
}
