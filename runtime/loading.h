/* Loads the source of a declaration, in the order that its slot has. */
#ifndef SPMX_RUNTIME_LOADING_H
#define SPMX_RUNTIME_LOADING_H

#include "runtime/function.h"

/* Collective: loads an open source, and closes it. `layout` is as for spmx_source_load, with the bounds of
 * the inner order where the slot has one. */
spmx_status spmx_load_declared(const spmx_function *function, int statement, spmx_source **source,
                               const spmx_layout *layout, spmx_tensor **tensor);

/* Collective: points `block` at what a declaration of a sketch starts as, under the layout of `value`. A
 * sketch loads a dense source only when planning has to look at its values. */
spmx_status spmx_load_late(const spmx_function *function, int statement, const spmx_value *value,
                           spmx_block *block);

#endif
