/* A collective along mesh axes (mesh/axis_collective.h) as steps. Each hop is an ordinary exchange of known
 * size, so it needs no agreement, and shares its round with the others that are as deep. */
#ifndef SPMX_PLAN_HOPS_H
#define SPMX_PLAN_HOPS_H

#include "plan/build.h"

/* Makes `*to`, which is new, from the same tensor under another layout, in `hops` as spmx_collective_hops
 * gave them. */
spmx_status spmx_emit_hops(spmx_expansion *e, int hops, spmx_value *from, spmx_value **to);

#endif
