/* A counter, in shared memory, of the bytes that all ranks of a node hold. A step that learns its size only
 * while it runs cannot communicate, so it looks here to see how much memory is left. */
#ifndef SPMX_CORE_NODE_MEMORY_H
#define SPMX_CORE_NODE_MEMORY_H

#include <stdint.h>

/* Shares the count with the processes that bring the same `token`. A process joins once, for good; until
 * then, or if the system gives it no shared memory, the count is its own. */
void spmx_node_join(uint64_t token);
/* Unlinks the shared memory's name. Call it once all have joined. */
void spmx_node_unlink(uint64_t token);

/* Adds `bytes`, which may be negative, and returns what the node's other ranks hold. */
int64_t spmx_node_count(int64_t bytes);

#endif
