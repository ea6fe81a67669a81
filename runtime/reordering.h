/* Reordering: choosing inner orders (mesh/order.h) for a function's dimensions, carrying them through its
 * ops, and converting the tensors that callers give and get. */
#ifndef SPMX_RUNTIME_REORDERING_H
#define SPMX_RUNTIME_REORDERING_H

#include "mesh/partition/partition.h"
#include "runtime/function.h"

/* What became of one constant matrix, for `explain`. */
typedef struct spmx_reordering {
    int statement;
    const char *refusal; /* why it was left alone, or NULL */
    spmx_product_cost before, after;
} spmx_reordering;

/* The dimensions of a typed graph, in groups that ops tie together. All of a group can share one order. */
typedef struct spmx_groups {
    int *parents;        /* by node index * SPMX_MAX_RANK + dimension, as in a union-find structure */
    spmx_order **orders; /* by group; NULL until the caller sets them */
} spmx_groups;

spmx_status spmx_find_groups(const spmx_nodes *nodes, int first_update, spmx_groups *groups);
int spmx_group_of(const spmx_groups *groups, const spmx_node *node, int dimension);

/* Collective, once the sparse constants are loaded. Sets the function's orders and the orderings of its
 * slots, and converts the constants that it holds. */
spmx_status spmx_choose_orders(spmx_function *function);

/* Gives each node its `ordering`, starting from those of the declared nodes, and inserts conversions where
 * one differs from what its reader needs. Updates get the orderings of their variables, and with `lazy` the
 * outputs stay as they come. The other roots get what `by_root` has, which afterwards has the orderings of
 * all. */
spmx_status spmx_carry_orders(const spmx_function *function, const spmx_ordering *by_statement, bool lazy,
                              spmx_ordering *by_root, spmx_nodes *nodes);

/* Collective over `mesh`: a new tensor with the same values in another ordering. `layout` is NULL for one
 * with the axes that `tensor` has. */
spmx_status spmx_tensor_reorder(spmx_mesh *mesh, const spmx_tensor *tensor, const spmx_ordering *ordering,
                                const spmx_layout *layout, spmx_tensor **reordered);
/* The same in place of the caller's reference. It does nothing if the tensor has that ordering. */
spmx_status spmx_reorder_in_place(spmx_mesh *mesh, spmx_tensor **tensor, const spmx_ordering *ordering,
                                  const spmx_layout *layout);

#endif
