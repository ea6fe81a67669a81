/* Where the caller's gradient by an output enters the backward pass: see spmx_instance_backward. */
#ifndef SPMX_EXPANDERS_REWRITES_OUTPUT_GRADIENT_H
#define SPMX_EXPANDERS_REWRITES_OUTPUT_GRADIENT_H

#include "plan/plan.h"

/* The number of the output whose cotangent the step gives, in the layout of its own output; or -1. */
int spmx_cotangent_of(const spmx_step *step);

#endif
