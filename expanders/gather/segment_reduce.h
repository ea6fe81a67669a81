/* The steps that run the gather-reduce kernel. */
#ifndef SPMX_EXPANDERS_GATHER_SEGMENT_REDUCE_H
#define SPMX_EXPANDERS_GATHER_SEGMENT_REDUCE_H

#include "kernels/segments.h"
#include "registry/registry.h"

typedef struct spmx_segment_reduce {
    spmx_value *from;  /* rows of `width` */
    spmx_value *lists; /* an object that has an spmx_segments at `offset` */
    size_t offset;
    int64_t width;
    bool max;       /* in place of the sum */
    bool has_start; /* is known of the lists, which may then be rearranged if they are constant */
    /* Each may be NULL. */
    spmx_value *weights;
    spmx_value *onto; /* what the result starts from */
    /* By row of the result. A row is divided by its own, unless `max` is set, and is zeros where that is 0.
     */
    spmx_value *divisors;
    spmx_value *after; /* is not read; the step runs while this travels */
} spmx_segment_reduce;

/* Makes `*result`, which is dense or a buffer. One that grows gets a row for each sum. */
spmx_status spmx_emit_segment_reduce(spmx_expansion *e, const spmx_segment_reduce *how, spmx_value **result);
/* The same as a change to the variable `how->onto`. */
spmx_status spmx_commit_segment_reduce(spmx_expansion *e, const spmx_segment_reduce *how);

/* Within a step: makes the rows of its output that `sums` has. `weights` may be NULL. */
void spmx_sum_rows(spmx_call *call, const spmx_segments *sums, const spmx_block *from,
                   const spmx_block *weights, int64_t width, bool max);

typedef struct spmx_row_ids {
    int64_t count;
    const int64_t *ids; /* ascending and distinct */
} spmx_row_ids;

typedef struct spmx_depositing {
    spmx_value *ids;  /* an object that starts with an spmx_row_ids */
    spmx_value *rows; /* a buffer, with a row for each */
    spmx_value *into; /* only its type and layout count */
    spmx_axes among;  /* ranks that differ on these bring different rows; with none, each has only its own */
    bool every_row;   /* there is a sum for each row, also for one that nothing comes to */
} spmx_depositing;

/* Brings rows to the ranks that hold their places, and describes the sums that are then left to do. */
spmx_status spmx_emit_deposit(spmx_expansion *e, const spmx_depositing *how, spmx_segment_reduce *summing);

/* Sets `*(const T **)out` to the object if it is a constant, which it then makes, and else to NULL. */
spmx_status spmx_known_object(spmx_expansion *e, spmx_value *object, void *out);

#endif
