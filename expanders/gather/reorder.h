/* The op that takes a tensor between the inner and the outer order. */
#ifndef SPMX_EXPANDERS_GATHER_REORDER_H
#define SPMX_EXPANDERS_GATHER_REORDER_H

#include "expanders/gather/id_maps.h"

/* Renumbers the dimensions that `ordering` has. The result is cut over the same axes as `*x`, which it
 * replaces. */
spmx_status spmx_emit_reorder(spmx_expansion *e, const spmx_ordering *ordering, bool to_inner,
                              spmx_value **x);
/* Its sparse form, which gives a result that is cut along one dimension. */
spmx_status spmx_emit_reordered_entries(spmx_expansion *e, const spmx_ordering *ordering, bool to_inner,
                                        spmx_value **x);
/* Adjusts the bounds of a layout for the result. */
spmx_status spmx_reordered_layout(spmx_expansion *e, const spmx_ordering *ordering, bool to_inner,
                                  spmx_layout *layout);

#endif
