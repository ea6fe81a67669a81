/* Running one step: the same for a constant, made once, and for a step of every run. */
#ifndef SPMX_PLAN_STEP_H
#define SPMX_PLAN_STEP_H

#include "plan/plan.h"

/* An exchange's inputs are its schedule and what it sends, and its parameter is the size_t unit. A sparse
 * all-to-all has the outbox as its input. Neither has a `run`. */
extern const spmx_step_kind spmx_exchange_step, spmx_all_to_all_step;

/* Points its output at all of input 0. */
extern const spmx_step_kind spmx_view_step;
/* Copies input 0, which is dense. */
extern const spmx_step_kind spmx_assign_step;

static inline bool spmx_step_exchanges(const spmx_step *step) {
    return !step->kind->run;
}

/* Whether the output may point into input `i`, which must then last as long. */
bool spmx_step_borrows(const spmx_step *step, int i);

/* Runs the local step call->step, given its `in`, `out` and surroundings; a dense output has its memory. */
spmx_status spmx_step_run(spmx_call *call);
/* The transfer of an exchange or of a sparse all-to-all. It reserves `out` where that grows. */
spmx_status spmx_step_transfer(const spmx_step *step, const spmx_block *const *in, spmx_block *out,
                               spmx_transfer *transfer);
/* The bytes in the output of a step that packs for a sparse all-to-all, or receives from one. */
spmx_status spmx_reserve_peer_bytes(spmx_block *block, spmx_peer_bytes **payload);
/* The object in the output of a step that schedules an exchange. */
spmx_status spmx_reserve_schedule(spmx_block *block, spmx_schedule **schedule);

/* Puts the place of `node` before the message of a failure. */
spmx_status spmx_fail_at_node(spmx_status status, const spmx_plan *plan, const spmx_node *node);

#endif
