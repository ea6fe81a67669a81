/* A change of layout for a sparse tensor whose pattern is constant: only the values travel. */
#ifndef SPMX_PLAN_VALUES_ONLY_H
#define SPMX_PLAN_VALUES_ONLY_H

#include "plan/build.h"

/* `from` holds numbers and no pending sum; `pattern` is its pattern under the new layout. */
spmx_status spmx_emit_values_move(spmx_expansion *e, spmx_value *from, spmx_value *pattern, spmx_value **to);

#endif
