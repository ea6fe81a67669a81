/* The parts of spmx_plan_finish, in their order. */
#ifndef SPMX_PLAN_PASSES_H
#define SPMX_PLAN_PASSES_H

#include "plan/lifetime.h"

/* Sets each step's level and the order of a run, and counts in `run_reads` what a run reads. */
spmx_status spmx_plan_order(spmx_plan *plan);
/* Collective: fails unless all ranks have the same steps in the same order. */
spmx_status spmx_plan_compare(spmx_plan *plan);
/* Collective: makes the constants that a run reads, and frees the others as soon as they have served. */
spmx_status spmx_plan_make_constants(spmx_plan *plan);
/* These two give memory to the values of a run: the first sets `arena_offset`, and the second `storage_of`.
 */
spmx_status spmx_plan_lay_out_arena(spmx_plan *plan, const spmx_lifetimes *lifetimes);
spmx_status spmx_plan_share_storage(spmx_plan *plan, const spmx_lifetimes *lifetimes);
/* Takes the new values of large variables out of the arena, where that costs no memory. */
void spmx_plan_set_swaps_apart(spmx_plan *plan, const spmx_lifetimes *lifetimes);
/* Collective: asserts what the passes promise. It does nothing unless the build checks assertions. */
spmx_status spmx_plan_assert_invariants(spmx_plan *plan);

/* Collective, while the plan is still being built: fails unless all ranks have the same steps so far, and
 * want the same value made. It can meet spmx_plan_compare on another rank, and then both fail. */
spmx_status spmx_plan_compare_so_far(spmx_plan *plan, const spmx_value *wanted);

#endif
