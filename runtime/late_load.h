/* A sketch of a function loads a dense source only when planning has to look at its values. */
#ifndef SPMX_RUNTIME_LATE_LOAD_H
#define SPMX_RUNTIME_LATE_LOAD_H

#include "runtime/function.h"

/* Collective: points `block` at what a declaration of a sketch starts as, under the layout of `value`. */
spmx_status spmx_load_late(const spmx_function *function, int statement, const spmx_value *value,
                           spmx_block *block);

#endif
