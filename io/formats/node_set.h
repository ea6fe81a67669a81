/* Numbers the labels of a graph by a bit for each number up to the highest. Where that takes little memory
 * beside the edges, it is several times faster than a hash table and a sort. */
#ifndef SPMX_IO_FORMATS_NODE_SET_H
#define SPMX_IO_FORMATS_NODE_SET_H

#include "io/formats/list.h"

/* Collective. Replaces `labels`, which are from 0 to `highest` on all ranks, with their places in rising
 * order, of which there are `*total`. If `share` is not NULL, it is an empty list of i64, and gets this
 * rank's share of the distinct labels in that order. */
spmx_status spmx_node_set_number(spmx_mesh *mesh, int64_t *labels, int64_t count, int64_t highest,
                                 int64_t *total, spmx_list *share);

#endif
