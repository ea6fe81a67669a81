/* The layouts that a program or its caller states for assigned values. Messages here name no place. */
#ifndef SPMX_RUNTIME_STATED_LAYOUT_H
#define SPMX_RUNTIME_STATED_LAYOUT_H

#include "runtime/evaluation.h"

/* Refuses a layout that the value cannot have. NULL passes. */
spmx_status spmx_check_stated_layout(const spmx_evaluation *evaluation, const spmx_argument *value,
                                     const char *layout);
/* Puts a tensor under a node with that layout, if the layout is not NULL. A number stays as it is. */
spmx_status spmx_state_layout(const spmx_evaluation *evaluation, int statement, const char *layout,
                              spmx_argument *value);
/* The caller's layout is for a name's last value, and which is the last shows only at the end. So each value
 * gets it, and this gives one that is being assigned over the layout of its own statement back. */
spmx_status spmx_withdraw_layout(const spmx_evaluation *evaluation, const spmx_global *global);

#endif
