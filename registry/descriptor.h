/* A plugin's descriptors, which have the size of the release that it was built against. */
#ifndef SPMX_REGISTRY_DESCRIPTOR_H
#define SPMX_REGISTRY_DESCRIPTOR_H

#include "spmx/plugin.h"

#define SPMX_SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

/* The size of each in the first release that had it. These never change. */
enum {
    SPMX_FIRST_OP_SIZE = SPMX_SIZE_THROUGH(spmx_op, fold),
    SPMX_FIRST_SPARSE_SIZE = SPMX_SIZE_THROUGH(spmx_sparse_expander, config),
    SPMX_FIRST_OPAQUE_SIZE = SPMX_SIZE_THROUGH(spmx_opaque, add),
    SPMX_FIRST_GRADIENT_SIZE = SPMX_SIZE_THROUGH(spmx_gradient, rule)
};

/* Refuses another ABI, a descriptor that is shorter than any release's, and one that sets unknown members.
 * After it, the members of the first release can be read. */
spmx_status spmx_check_descriptor(const spmx_registration *r);
/* Replaces a checked descriptor that is shorter than today's by a full copy, with zeros for the members that
 * it lacks. The copy lasts as long as the process, as a plugin does. */
spmx_status spmx_widen_descriptor(spmx_registration *r);

#endif
