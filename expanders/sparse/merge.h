/* Two sparse tensors brought onto one pattern. */
#ifndef SPMX_EXPANDERS_SPARSE_MERGE_H
#define SPMX_EXPANDERS_SPARSE_MERGE_H

#include "expanders/sparse/sparse.h"

typedef enum spmx_merge { SPMX_UNION, SPMX_INTERSECTION } spmx_merge;

/* Replaces two sparse values of one shape by two that share a pattern, with zeros in the entries they gain.
 */
spmx_status spmx_emit_merge(spmx_expansion *e, spmx_merge merge, spmx_value *pair[2]);

/* Replaces a sparse value by one with the pattern of `mask`, which has its shape and layout. It has zeros in
 * the entries that it gains. */
spmx_status spmx_emit_onto_pattern(spmx_expansion *e, spmx_value *mask, spmx_value **value);

#endif
