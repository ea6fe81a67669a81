/* One count of the memory that the ranks of a node hold. Work whose size only shows while it runs cannot stop
 * to ask the other ranks, and would otherwise take what they have taken already. */
#ifndef SPMX_CORE_NODE_MEMORY_H
#define SPMX_CORE_NODE_MEMORY_H

#include <stdint.h>

/* Shares the count with the processes that bring the same `token`. A process joins once, for good; until
 * then, or if the system gives it no shared memory, the count is its own. */
void spmx_node_join(uint64_t token);
/* Removes the count's name from the system, once all have joined. */
void spmx_node_close_entry(uint64_t token);

/* Adds `bytes`, which may be negative, and returns what the node's other ranks hold. */
int64_t spmx_node_enter(int64_t bytes);

#endif
