/* The executor: one instance's buffers for one plan, and a run through its steps. */
#ifndef SPMX_RUNTIME_FRAME_H
#define SPMX_RUNTIME_FRAME_H

#include "mesh/discovery.h"
#include "plan/workspace.h"
#include "runtime/context.h"
#include "runtime/profile.h"

typedef struct spmx_frame {
    const spmx_plan *plan;
    spmx_mesh *mesh;
    spmx_pool pool;
    spmx_scratch *scratch;
    spmx_workspace workspace; /* for the caller to clear after the commits */
    char *arena;
    spmx_block *spares; /* by commit that swaps: the memory in which its value is made */
    char **addresses;   /* by value: of those in the arena, unless spmx_frame_point has put one elsewhere */
    spmx_block *blocks; /* by value; the caller points those of arguments and variables at their data */
    const spmx_block ***inputs; /* by position in the order, and after that by commit */
    spmx_block **outputs;       /* by position */
    spmx_transfer *transfers;   /* by position */
    spmx_round *rounds;         /* by stage */
    spmx_discovery discovery;   /* for each round that has a sparse all-to-all */
    double *costs;              /* by position: seconds on one thread; NULL if every step runs inline */
    int threads;
    spmx_profile *profile;          /* or NULL */
    spmx_counter *counters;         /* by position, with a profile */
    int64_t step_number;            /* for the caller to set before a run */
    spmx_tensor *const *cotangents; /* for the caller to set before a backward pass */
    int failed_at;                  /* the position at which this rank failed in the last run */
} spmx_frame;

/* Local. `scratch` and `profile` outlast the frame. Before it runs, a frame moves into an arena that has room
 * for its plan. */
spmx_status spmx_frame_init(spmx_frame *frame, const spmx_plan *plan, spmx_mesh *mesh,
                            const spmx_context *context, spmx_scratch *scratch, spmx_profile *profile);
void spmx_frame_move_in(spmx_frame *frame, char *arena);
/* Gives a value of the arena other memory, or with NULL its own again. */
void spmx_frame_point(spmx_frame *frame, const spmx_value *value, char *memory);
/* Gives back the buffers that runs have grown. The frame then has to move in again. */
void spmx_frame_shrink(spmx_frame *frame);
void spmx_frame_release(spmx_frame *frame);

const spmx_block *spmx_frame_block(const spmx_frame *frame, const spmx_value *value);

/* Collective, with no agreement at its start or its end: a rank that fails goes on taking part in the
 * exchanges, and then returns its own status for the caller to agree on, in the order of `failed_at`. */
spmx_status spmx_frame_run(spmx_frame *frame);
/* The same for the backward pass, after a run that has succeeded. */
spmx_status spmx_frame_run_backward(spmx_frame *frame);
/* Local: applies a commit to `variable`, a block with the variable's value. */
void spmx_frame_commit(spmx_frame *frame, int commit, spmx_block *variable);
/* The same for a commit that swaps, after all others. The block must own its values, and share them with no
 * other. */
void spmx_frame_swap(spmx_frame *frame, int commit, spmx_block *variable);

#endif
