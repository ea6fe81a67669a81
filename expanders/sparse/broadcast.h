/* A sparse tensor repeated along its leading dimensions. */
#ifndef SPMX_EXPANDERS_SPARSE_BROADCAST_H
#define SPMX_EXPANDERS_SPARSE_BROADCAST_H

#include "expanders/sparse/sparse.h"

/* Replaces `*value` by its broadcast to the shape of `type`, which has the same last dimension. `layout` is
 * the result's, and must cut the dimensions that are not broadcast as they are cut already. */
spmx_status spmx_emit_repeated(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                               spmx_value **value);

#endif
