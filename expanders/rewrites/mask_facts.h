/* What the rewrite of masks must know of each node before it changes any. */
#ifndef SPMX_EXPANDERS_REWRITES_MASK_FACTS_H
#define SPMX_EXPANDERS_REWRITES_MASK_FACTS_H

#include "expanders/rewrites/nodes.h"

typedef struct spmx_mask_facts {
    bool passes;        /* a mask can pass through it, to its operands or into its product */
    bool whole;         /* something needs all of it, so no mask does */
    bool inflated;      /* its dense form is larger than what it is computed from */
    int mask;           /* the operand at whose entries alone it reads the other one, or -1 */
    spmx_node *pattern; /* if it is sparse: the earliest node that is known to have its pattern */
} spmx_mask_facts;

/* Makes an array by node. */
spmx_status spmx_find_mask_facts(const spmx_nodes *nodes, spmx_mask_facts **facts);

#endif
