/* The step that all random ops share. */
#ifndef SPMX_EXPANDERS_RANDOM_DRAW_H
#define SPMX_EXPANDERS_RANDOM_DRAW_H

#include "registry/registry.h"

/* Emits the step that fills `*result`, a new value, as `how` says; only its distribution and parameters are
 * read. `operand` is NULL, or for dropout a value with the layout and the pattern of the result. */
spmx_status spmx_emit_draw(spmx_expansion *e, spmx_random how, spmx_value *operand, spmx_value **result);

#endif
