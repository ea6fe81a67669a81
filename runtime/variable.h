/* State that lasts between runs, and the one order in which all ranks use it. */
#ifndef SPMX_RUNTIME_VARIABLE_H
#define SPMX_RUNTIME_VARIABLE_H

#include "mesh/tensor.h"
#include "runtime/context.h"

/* Collective. Takes a reference of its own to the dense `tensor`, which is written in place only while that
 * is the only one. */
spmx_status spmx_variable_new(spmx_context *context, spmx_tensor *tensor, spmx_variable **variable);
spmx_variable *spmx_variable_retain(spmx_variable *variable);
spmx_context *spmx_variable_context(const spmx_variable *variable);
SPMX_API void spmx_variable_release(spmx_variable *variable);
/* Collective: fails unless all ranks bring the same variable. With different ones they would wait for turns
 * that never come. */
spmx_status spmx_variable_check_same(spmx_mesh *mesh, const spmx_variable *variable);

/* Collective over `mesh`, which is the caller's own. Waits until it is the caller's turn on all the distinct
 * `variables`; every rank gives turns in the same order. `tickets` is room for `count` numbers. After a
 * failure the caller holds no turn. Allocates nothing. */
spmx_status spmx_variables_acquire(spmx_mesh *mesh, spmx_variable *const *variables, int count,
                                   int64_t *tickets);
/* Whether ranks have to communicate for a turn. spmx_variables_acquire then begins with an agreement. */
bool spmx_variables_contended(const spmx_mesh *mesh, spmx_variable *const *variables, int count);
/* The rest of spmx_variables_acquire, for a caller that has just come from that agreement. */
void spmx_variables_take_turn(spmx_mesh *mesh, spmx_variable *const *variables, int count, int64_t *tickets);
void spmx_variables_yield(spmx_variable *const *variables, int count);

/* These two are for the caller whose turn it is. The tensor is borrowed; replacing takes over the caller's
 * reference. */
spmx_tensor *spmx_variable_tensor(const spmx_variable *variable);
void spmx_variable_replace(spmx_variable *variable, spmx_tensor *tensor);
/* Collective, for the caller whose turn it is: puts the value into an ordering, if it has another. A variable
 * stays in the one that its last user needed. `layout` is as for spmx_tensor_reorder. */
spmx_status spmx_variable_reorder(spmx_mesh *mesh, spmx_variable *variable, const spmx_ordering *ordering,
                                  const spmx_layout *layout);
/* Local: a new reference to the value as it is between turns, waiting for a turn under way to end. */
spmx_tensor *spmx_variable_snapshot(spmx_variable *variable);

#endif
