/* For how long a run needs the memory of each value. */
#ifndef SPMX_PLAN_LIFETIME_H
#define SPMX_PLAN_LIFETIME_H

#include "plan/plan.h"

/* Step p of the order runs at time 2p. A round that ends after it ends at 2p + 1. */
typedef struct spmx_lifetime {
    int last;               /* the last time that its memory is read; INT_MAX if that is after the run */
    int lent_until;         /* the last time that it is read through a value that points into it */
    spmx_value *next_dying; /* another value whose lifetime ends at the same step */
} spmx_lifetime;

typedef struct spmx_lifetimes {
    spmx_lifetime *of;  /* by value */
    spmx_value **dying; /* by position: the first of the values that are not needed after that step */
} spmx_lifetimes;

/* The plan has its order. */
spmx_status spmx_find_lifetimes(spmx_plan *plan, spmx_lifetimes *lifetimes);
/* Whether the step at position `at` may write its output over input `i`: its flags allow that, and nothing
 * reads the input later. */
bool spmx_may_overwrite(const spmx_lifetimes *lifetimes, const spmx_step *step, int at, int i);

#endif
