/* The steps that run the gather-reduce kernel on segments. */
#ifndef SPMX_EXPANDERS_GATHER_SEGMENT_REDUCE_H
#define SPMX_EXPANDERS_GATHER_SEGMENT_REDUCE_H

#include "kernels/segments.h"
#include "registry/registry.h"

/* Whether rows that are stored as one dtype and reduced to another are 8-bit rows, each with its scale. */
static inline bool spmx_is_quantized(spmx_dtype stored, spmx_dtype result) {
    return stored == SPMX_U8 && result == SPMX_F32;
}

typedef struct spmx_segment_reduce {
    spmx_value *from;  /* rows of `width` */
    spmx_value *lists; /* an object that has an spmx_segments at `offset` */
    size_t offset;
    int64_t width;
    /* If not 0, constant segments are tiled for rows of this width, and must have a `start`. It is close to
     * `width`, but the same on every rank, so that all ranks merge the same steps. */
    int64_t tiling_width;
    spmx_reduction reduction;
    bool adds_weights; /* as in spmx_gather */
                       /* Each may be NULL. */
    spmx_value *weights;
    spmx_value *onto; /* what the result starts from */
    /* One for each row of the result. A sum is divided by it. Under any reduction, 0 makes the row zeros. */
    spmx_value *divisors;
    spmx_value *after; /* is not read; the step runs while this travels */
} spmx_segment_reduce;

/* Makes `*result`, which is dense or a buffer. One that grows gets a row for each segment. */
spmx_status spmx_emit_segment_reduce(spmx_expansion *e, const spmx_segment_reduce *how, spmx_value **result);

/* Within a step: makes the rows of its output that `segments` has. `weights` may be NULL. */
void spmx_reduce_segments(spmx_call *call, const spmx_segments *segments, const spmx_block *from,
                          const spmx_block *weights, int64_t width, spmx_reduction reduction,
                          bool adds_weights);
/* The same for segments of one term each. */
static inline void spmx_copy_segments(spmx_call *call, const spmx_segments *segments, const spmx_block *from,
                                      int64_t width) {
    spmx_reduce_segments(call, segments, from, NULL, width, SPMX_REDUCE_SUM, false);
}
/* The weight of the segments' first term, or NULL if `weights` is. */
const void *spmx_weights_of(const spmx_segments *segments, const spmx_block *weights);
/* The kernel's arguments, but for the range of segments and `to`. `width` is not 0. */
spmx_gather spmx_gather_of(const spmx_segments *segments, const spmx_block *from, const spmx_block *weights,
                           int64_t width);

/* Sets `*(const T **)out` to the object if it is a constant, which it then makes, and else to NULL. */
spmx_status spmx_known_object(spmx_expansion *e, spmx_value *object, void *out);
/* A new buffer with the dtype and the size of another. */
spmx_status spmx_new_buffer_like(spmx_expansion *e, const spmx_value *like, spmx_value **buffer);

#endif
