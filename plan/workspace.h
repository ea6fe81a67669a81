/* What plugins' kernels leave behind during one run: named temporaries, and writes to variables that wait for
 * the run to succeed. */
#ifndef SPMX_PLAN_WORKSPACE_H
#define SPMX_PLAN_WORKSPACE_H

#include "plan/build.h"

/* Ends a run, and keeps spmx's own memory for the next. */
void spmx_workspace_clear(spmx_workspace *workspace);
void spmx_workspace_release(spmx_workspace *workspace);

/* Notes that call->step wants `write` done to `variable` with a copy of `value`. */
spmx_status spmx_defer_write(spmx_call *call, const spmx_value *variable, const spmx_block *value,
                             spmx_write_function *write, const void *data);
/* Emits the steps that apply kernels' writes to `variable`. If every such kernel sees it in its own layout,
 * they are commits in place, and `*next` is the variable. Otherwise they write to a copy, `*next`, which the
 * caller must commit. */
spmx_status spmx_emit_writes(spmx_expansion *e, spmx_value *variable, spmx_value **next);

#endif
