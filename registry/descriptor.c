#include "registry/descriptor.h"

#include "core/memory.h"
#include "core/options.h"

static const struct {
    size_t first, today;
} sizes[] = {[SPMX_REGISTERS_OP] = {SPMX_FIRST_OP_SIZE, sizeof(spmx_op)},
             [SPMX_REGISTERS_SPARSE] = {SPMX_FIRST_SPARSE_SIZE, sizeof(spmx_sparse_expander)},
             [SPMX_REGISTERS_OPAQUE] = {SPMX_FIRST_OPAQUE_SIZE, sizeof(spmx_opaque)},
             [SPMX_REGISTERS_GRADIENT] = {SPMX_FIRST_GRADIENT_SIZE, sizeof(spmx_gradient)}};

typedef union any_descriptor {
    size_t struct_size;
    spmx_op op;
    spmx_sparse_expander expander;
    spmx_opaque opaque;
    spmx_gradient gradient;
} any_descriptor;

/* Guarded by the registry's lock. */
static spmx_pool copies;

static size_t size_of(const spmx_registration *r) {
    return *(const size_t *)r->descriptor;
}

spmx_status spmx_check_descriptor(const spmx_registration *r) {
    any_descriptor known;
    if (r->abi != SPMX_PLUGIN_ABI)
        return spmx_fail(SPMX_UNSUPPORTED, "it was built for plugin ABI %d, and this spmx has ABI %d", r->abi,
                         SPMX_PLUGIN_ABI);
    if (r->kind < 0 || r->kind > SPMX_REGISTERS_GRADIENT)
        return spmx_fail(SPMX_UNSUPPORTED, "it registers a kind of thing that this spmx does not know");
    if (!r->descriptor || size_of(r) < sizes[r->kind].first)
        return spmx_fail(SPMX_UNSUPPORTED, "its structs are too short for plugin ABI %d", SPMX_PLUGIN_ABI);
    return spmx_read_options(&known, sizes[r->kind].today, r->descriptor);
}

spmx_status spmx_widen_descriptor(spmx_registration *r) {
    any_descriptor *copy = NULL;
    if (size_of(r) >= sizes[r->kind].today)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_NEW(&copies, copy, 1));
    SPMX_TRY(spmx_read_options(copy, sizes[r->kind].today, r->descriptor));
    copy->struct_size = sizes[r->kind].today;
    r->descriptor = copy;
    return SPMX_OK;
}
