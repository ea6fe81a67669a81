/* Adding terms up before their sums over the ranks are taken. */
#ifndef SPMX_EXPANDERS_DENSE_PENDING_SUMS_H
#define SPMX_EXPANDERS_DENSE_PENDING_SUMS_H

#include "plan/build.h"

/* Before an add_n is expanded: each rank adds up those operands that have the same pending sum, so that one
 * travels in place of many. The gradient of a weight that is used more than once is such an add_n. It may
 * give `e` a node with fewer operands. */
spmx_status spmx_merge_pending_sums(spmx_expansion *e);

#endif
